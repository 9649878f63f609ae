//! Spark's bitmaps: 4,096 bytes in which position `n` is bit `n % 8` of byte `n / 8`.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryViewArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Int64Type};
use photic_kernels::{Error, Result};

use super::arrow_aggregate::{ArrowAggregate, implement};
use super::function::AggregateFunction;
use crate::types::plain;

const BYTES: usize = 4096;

pub(super) fn entries() -> Vec<AggregateFunction> {
    let entry = |kind: Kind, parameter, summary| {
        let function = AggregateFunction::new(kind.name(), parameter, summary, move |arguments| {
            let [argument] = arguments else { return Ok(None) };
            let takes = match (kind, plain(argument.data_type())) {
                (Kind::Construct, input) => input.is_signed_integer(),
                (_, input) => input.is_binary(),
            };
            takes.then(|| implement(Arc::new(kind), arguments)).transpose()
        });
        function.skips_nulls().ignores_duplicates().ignores_order()
    };
    vec![
        entry(Kind::Construct, "position", "The bitmap of 32,768 bits in which these are set."),
        entry(Kind::Or, "bitmap", "The bits that are set in any bitmap."),
        entry(Kind::And, "bitmap", "The bits that are set in every bitmap."),
    ]
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Construct,
    Or,
    And,
}

impl Kind {
    /// The bitmap of no rows.
    fn identity(self) -> &'static [u8] {
        if self == Self::And { &[0xFF; BYTES] } else { &[0; BYTES] }
    }

    fn bitmap(self, state: &mut Option<Box<[u8]>>) -> &mut [u8] {
        state.get_or_insert_with(|| self.identity().into())
    }
}

impl ArrowAggregate for Kind {
    type State = Option<Box<[u8]>>;

    fn name(&self) -> &str {
        match self {
            Self::Construct => "bitmap_construct_agg",
            Self::Or => "bitmap_or_agg",
            Self::And => "bitmap_and_agg",
        }
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::BinaryView)
    }

    fn state_fields(&self, _: &[DataType]) -> Vec<Field> {
        vec![Field::new("bitmap", DataType::BinaryView, true)]
    }

    fn update(
        &self,
        states: &mut [Self::State],
        groups: &[usize],
        arguments: &[ArrayRef],
    ) -> Result<()> {
        if *self != Self::Construct {
            return self.merge(states, groups, &[cast(&arguments[0], &DataType::BinaryView)?]);
        }
        let positions = cast(&arguments[0], &DataType::Int64)?;
        for (&group, position) in groups.iter().zip(positions.as_primitive::<Int64Type>()) {
            let Some(position) = position else { continue };
            if !(0..8 * BYTES as i64).contains(&position) {
                let cause = format!("a bitmap has no position {position}");
                let remedy = "give one from 0 to 32767, as bitmap_bit_position does";
                return Err(Error::InvalidValue(format!("{cause}; {remedy}")));
            }
            self.bitmap(&mut states[group])[position as usize / 8] |= 1 << (position % 8);
        }
        Ok(())
    }

    /// A short bitmap is taken to end in zeros, and a long one is cut.
    fn merge(
        &self,
        states: &mut [Self::State],
        groups: &[usize],
        columns: &[ArrayRef],
    ) -> Result<()> {
        for (&group, other) in groups.iter().zip(columns[0].as_binary_view()) {
            let Some(other) = other else { continue };
            let (shared, rest) =
                self.bitmap(&mut states[group]).split_at_mut(other.len().min(BYTES));
            if *self == Self::And {
                shared.iter_mut().zip(other).for_each(|(own, other)| *own &= other);
                rest.fill(0);
            } else {
                shared.iter_mut().zip(other).for_each(|(own, other)| *own |= other);
            }
        }
        Ok(())
    }

    fn to_columns(&self, states: Vec<Self::State>, _: &[Field]) -> Result<Vec<ArrayRef>> {
        Ok(vec![Arc::new(BinaryViewArray::from_iter(states))])
    }

    fn finish(&self, columns: &[ArrayRef]) -> Result<ArrayRef> {
        let bitmaps = columns[0].as_binary_view().iter().map(|it| it.unwrap_or(self.identity()));
        Ok(Arc::new(BinaryViewArray::from_iter_values(bitmaps)))
    }

    fn heap_bytes(&self, state: &Self::State) -> usize {
        state.as_ref().map_or(0, |bitmap| bitmap.len())
    }
}
