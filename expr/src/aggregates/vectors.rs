//! The sum and the mean of arrays of floats, item by item. As in Spark, they are kept in 32 bits.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, ListArray};
use arrow::datatypes::DataType::{self, Float32, Int64};
use arrow::datatypes::{Field, Float32Type, Int64Type};
use photic_kernels::{Error, Result};

use super::arrow_aggregate::{ArrowAggregate, implement};
use super::function::AggregateFunction;
use super::lists::check_length;
use crate::compute::collections::list_of;

pub(super) fn entries() -> Vec<AggregateFunction> {
    let entry = |kind: Kind, summary| {
        let function = AggregateFunction::new(
            kind.name(),
            "array of FLOAT",
            summary,
            move |arguments| {
                let [vector] = arguments else { return Ok(None) };
                let takes = matches!(vector.data_type(), DataType::List(item) if *item.data_type() == Float32);
                takes.then(|| implement(Arc::new(kind), arguments)).transpose()
            },
        );
        function.skips_nulls().ignores_order()
    };
    vec![
        entry(Kind::Sum, "The sum, item by item, of the vectors that have no NULL."),
        entry(Kind::Mean, "The mean, item by item, of the vectors that have no NULL."),
    ]
}

#[derive(Clone, Copy)]
enum Kind {
    Sum,
    Mean,
}

/// The result so far, and of how many vectors it is.
type Running = (Vec<f32>, i64);

impl Kind {
    /// Adds each of `vectors`, which stands for `count` of its row.
    fn add(
        self,
        states: &mut [Running],
        groups: &[usize],
        vectors: &ArrayRef,
        count: impl Fn(usize) -> i64,
    ) -> Result<()> {
        let vectors = vectors.as_list::<i32>();
        let (items, offsets) = (vectors.values().as_primitive::<Float32Type>(), vectors.offsets());
        for (row, &group) in groups.iter().enumerate().filter(|(row, _)| vectors.is_valid(*row)) {
            let range = offsets[row] as usize..offsets[row + 1] as usize;
            if items.null_count() > 0 && range.clone().any(|at| items.is_null(at)) {
                continue;
            }
            let ((own, total), vector) = (&mut states[group], &items.values()[range]);
            if *total == 0 {
                (*own, *total) = (vector.to_vec(), count(row));
                continue;
            } else if own.len() != vector.len() {
                let cause = format!(
                    "{} has vectors of {} and {} items",
                    self.name(),
                    own.len(),
                    vector.len()
                );
                return Err(Error::InvalidValue(format!("{cause}; give as many in each")));
            }
            *total += count(row);
            let (pairs, share) = (own.iter_mut().zip(vector), count(row) as f32 / *total as f32);
            match self {
                Self::Sum => pairs.for_each(|(sum, item)| *sum += item),
                Self::Mean => pairs.for_each(|(mean, item)| *mean += (item - *mean) * share),
            }
        }
        Ok(())
    }
}

impl ArrowAggregate for Kind {
    type State = Running;

    fn name(&self) -> &str {
        match self {
            Self::Sum => "vector_sum",
            Self::Mean => "vector_avg",
        }
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(list_of(&Float32))
    }

    fn state_fields(&self, _: &[DataType]) -> Vec<Field> {
        vec![Field::new("vector", list_of(&Float32), true), Field::new("count", Int64, false)]
    }

    fn update(
        &self,
        states: &mut [Running],
        groups: &[usize],
        arguments: &[ArrayRef],
    ) -> Result<()> {
        self.add(states, groups, &arguments[0], |_| 1)
    }

    fn merge(&self, states: &mut [Running], groups: &[usize], columns: &[ArrayRef]) -> Result<()> {
        let counts = columns[1].as_primitive::<Int64Type>();
        self.add(states, groups, &columns[0], |row| counts.value(row))
    }

    fn to_columns(&self, states: Vec<Running>, _: &[Field]) -> Result<Vec<ArrayRef>> {
        check_length(states.iter().map(|(vector, _)| vector.len()).sum())?;
        let counts = Int64Array::from_iter_values(states.iter().map(|(_, count)| *count));
        let vectors = states
            .into_iter()
            .map(|(vector, count)| (count > 0).then(|| vector.into_iter().map(Some)));
        let vectors = ListArray::from_iter_primitive::<Float32Type, _, _>(vectors);
        Ok(vec![Arc::new(vectors), Arc::new(counts)])
    }

    fn finish(&self, columns: &[ArrayRef]) -> Result<ArrayRef> {
        Ok(columns[0].clone())
    }

    fn heap_bytes(&self, (vector, _): &Running) -> usize {
        size_of_val(&vector[..])
    }
}
