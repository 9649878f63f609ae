//! Zone maps: what statistics say about one column in some rows, and how far to believe them.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::ops::Bound::{self, Excluded, Included, Unbounded};
use std::sync::Arc;

use arrow::datatypes::DataType;
use parquet::basic::{ColumnOrder, Type as Physical};
use parquet::data_type::AsBytes;
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use photic_expr::Value;
use photic_kernels::vector::Layout;

use super::bloom::Bloom;
use crate::adapt::{MAX_EXACT_INTEGER, Widening};
use crate::calendar::EitherCalendar;
use crate::footer::{FileColumn, Footer};

/// Whatever a zone rules out is certain to be absent.
#[derive(Clone, Debug)]
pub(crate) struct Zone {
    /// Bounds on the values other than NaN. They need not be values of the column.
    pub(crate) min: Option<Value>,
    pub(crate) max: Option<Value>,
    pub(crate) may_have_null: bool,
    pub(crate) may_have_value: bool,
    /// Writers leave NaN out of bounds, and it is above every other value.
    pub(crate) may_have_nan: bool,
    pub(crate) bloom: Option<Arc<Bloom>>,
}

impl Zone {
    pub(crate) const UNKNOWN: Self = Self {
        min: None,
        max: None,
        may_have_null: true,
        may_have_value: true,
        may_have_nan: false,
        bloom: None,
    };

    /// The zone of `rows` rows of which `nulls` are NULL. Bounds that make no sense are dropped.
    pub(crate) fn new(
        min: Option<Value>,
        max: Option<Value>,
        nulls: Option<u64>,
        rows: Option<u64>,
    ) -> Self {
        let is_usable = |bound: &Value| match bound {
            Value::Null | Value::Opaque(_) => false,
            Value::Float(float) => !float.is_nan(),
            _ => true,
        };
        let is_nan = |bound: &Option<Value>| matches!(bound, Some(Value::Float(f)) if f.is_nan());
        let is_reversed =
            matches!((&min, &max), (Some(a), Some(b)) if a.compare(b) == Some(Greater));
        let is_sound = !is_reversed && !is_nan(&min) && !is_nan(&max);
        let [min, max] = [min, max].map(|bound| bound.filter(|bound| is_sound && is_usable(bound)));
        Self {
            may_have_null: nulls != Some(0),
            may_have_value: nulls.is_none() || nulls != rows,
            may_have_nan: matches!(min.as_ref().or(max.as_ref()), Some(Value::Float(_))),
            min,
            max,
            bloom: None,
        }
    }

    /// This zone, widened to hold its values whether or not they are rebased.
    pub(crate) fn in_either(mut self, calendars: EitherCalendar) -> Self {
        self.min = self.min.and_then(|min| calendars.widen(min, -1));
        self.max = self.max.and_then(|max| calendars.widen(max, 1));
        self
    }

    /// The zone of rows that all hold `value`.
    pub(crate) fn constant(value: Value) -> Self {
        let nulls = u64::from(value == Value::Null);
        let zone = Self::new(Some(value.clone()), Some(value), Some(nulls), Some(1));
        Self { may_have_nan: false, ..zone }
    }

    /// The zone of a column in a row group, as values of the `wanted` type.
    pub(crate) fn of_chunk(
        footer: &Footer,
        group: usize,
        column: &FileColumn,
        wanted: &DataType,
    ) -> Self {
        let chunk = column.flat_leaf().map(|leaf| footer.chunk(group, leaf));
        let Some(statistics) = chunk.and_then(|chunk| chunk.statistics()) else {
            return Self::UNKNOWN;
        };
        // The old fields were compared as signed numbers or signed bytes, whatever the type.
        let is_bytes = matches!(
            statistics.physical_type(),
            Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY
        );
        let is_misordered = statistics.is_min_max_deprecated()
            && (is_bytes || column.data_type.is_unsigned_integer());
        Stated {
            min: statistics.min_bytes_opt().filter(|_| !is_misordered),
            max: statistics.max_bytes_opt().filter(|_| !is_misordered),
            is_max_exact: statistics.max_is_exact(),
            nulls: statistics.null_count_opt(),
            nans: statistics.nan_count_opt(),
            rows: footer.rows_in(group),
        }
        .zone(footer, column, wanted)
    }

    /// The zone of one `page` of a flat column, which has `rows` rows.
    pub(crate) fn of_page(
        footer: &Footer,
        column: &FileColumn,
        wanted: &DataType,
        (index, page): (&ColumnIndexMetaData, usize),
        rows: usize,
    ) -> Self {
        use ColumnIndexMetaData::*;
        macro_rules! bounds {
            ($index:expr) => {
                [$index.min_value(page), $index.max_value(page)]
                    .map(|end| end.map(AsBytes::as_bytes))
            };
        }
        let [min, max] = match index {
            BOOLEAN(index) => bounds!(index),
            INT32(index) => bounds!(index),
            INT64(index) => bounds!(index),
            FLOAT(index) => bounds!(index),
            DOUBLE(index) => bounds!(index),
            BYTE_ARRAY(index) | FIXED_LEN_BYTE_ARRAY(index) => bounds!(index),
            INT96(_) => [None, None],
        };
        let count = |counts: Option<&Vec<i64>>| u64::try_from(*counts?.get(page)?).ok();
        let (nulls, nans) = (count(index.null_counts()), count(index.nan_counts()));
        Stated { min, max, is_max_exact: false, nulls, nans, rows }.zone(footer, column, wanted)
    }

    pub(super) fn widened(self, cast: Widening) -> Self {
        let [min, max] = [self.min, self.max].map(|bound| cast.apply(bound?));
        Self { min, max, bloom: None, ..self }
    }

    /// Whether some value may lie between `low` and `high`.
    pub(super) fn overlaps(&self, low: Bound<&Value>, high: Bound<&Value>) -> bool {
        let reaches = |min, max| !is_past(min, high, Greater) && !is_past(max, low, Less);
        let nan = Value::Float(f64::NAN);
        self.may_have_value
            && (reaches(self.min.as_ref(), self.max.as_ref())
                || self.may_have_nan && reaches(Some(&nan), Some(&nan)))
    }

    /// Whether some row may hold one of the sorted `values`.
    pub(super) fn may_have_any(&self, values: &[Value]) -> bool {
        let is_inside = |value: &&Value| self.overlaps(Included(value), Included(value));
        let first =
            values.partition_point(|value| is_past(self.min.as_ref(), Included(value), Greater));
        // A NaN sorts last, and may be inside though the values before it are not.
        let candidates = values[first..].iter().take_while(is_inside);
        let mut candidates = candidates.chain(values.last().filter(is_inside));
        candidates.any(|value| self.bloom.as_ref().is_none_or(|bloom| bloom.may_have(value)))
    }

    /// Whether some row may hold a value that is not one of `values`.
    pub(super) fn may_have_other_than(&self, values: &[Value]) -> bool {
        let equals = |a: &Value, b: &Value| a.compare(b) == Some(Equal);
        let is_only_listed = matches!((&self.min, &self.max), (Some(min), Some(max))
            if equals(min, max) && values.iter().any(|value| equals(value, min)));
        self.may_have_value && (self.may_have_nan || !is_only_listed)
    }
}

/// Whether `value` is known, and is outside `bound` on the given `side`.
fn is_past(value: Option<&Value>, bound: Bound<&Value>, side: Ordering) -> bool {
    match (value, bound) {
        (None, _) | (_, Unbounded) => false,
        (Some(value), Included(bound)) => value.compare(bound) == Some(side),
        (Some(value), Excluded(bound)) => {
            value.compare(bound).is_some_and(|order| order != side.reverse())
        }
    }
}

/// Statistics as a Parquet file has them.
struct Stated<'a> {
    min: Option<&'a [u8]>,
    max: Option<&'a [u8]>,
    is_max_exact: bool,
    nulls: Option<u64>,
    nans: Option<u64>,
    rows: usize,
}

impl Stated<'_> {
    fn zone(self, footer: &Footer, column: &FileColumn, wanted: &DataType) -> Zone {
        let Some(widening) = Widening::of_file_column(&column.data_type, wanted) else {
            return Zone::UNKNOWN;
        };
        let (file, leaf) = (footer.metadata.file_metadata(), column.leaves.start);
        let physical = file.schema_descr().columns()[leaf].physical_type();
        let order = file.column_orders().and_then(|orders| orders.get(leaf));
        let decode = |bytes: Option<&[u8]>| {
            let bytes = bytes.filter(|_| order != Some(&ColumnOrder::UNKNOWN))?;
            let bound = decode(bytes, physical, &column.data_type)?;
            // A value that a double would round is an error, which pruning must not hide.
            let is_large =
                matches!(bound, Value::Int(int) if int.unsigned_abs() > MAX_EXACT_INTEGER);
            (!is_large || widening != Widening::ToDouble).then_some(bound)
        };
        let max = match decode(self.max) {
            // A writer should round a cut maximum up. Allow for one that has not.
            Some(Value::Bytes(cut)) if !self.is_max_exact => {
                Some(Value::Bytes([&cut, &[0xff; 4][..]].concat().into()))
            }
            max => max,
        };
        // Writers differ on whether a NULL struct counts among the NULLs of its fields.
        let nulls = self.nulls.filter(|_| column.depth == 0);
        let mut zone = Zone::new(decode(self.min), max, nulls, Some(self.rows as u64));
        zone.may_have_nan &= self.nans != Some(0);
        if let Some(calendars) = column.rebase.as_ref().and(EitherCalendar::of(&column.data_type)) {
            zone = zone.in_either(calendars);
        }
        zone.widened(widening)
    }
}

/// A bound in its PLAIN encoding, as a value of `data_type`.
fn decode(bytes: &[u8], physical: Physical, data_type: &DataType) -> Option<Value> {
    let is_unsigned = data_type.is_unsigned_integer();
    Some(match physical {
        Physical::BOOLEAN => Value::Bool(*bytes.first()? != 0),
        Physical::INT32 if is_unsigned => {
            Value::Int(u32::from_le_bytes(bytes.try_into().ok()?).into())
        }
        Physical::INT64 if is_unsigned => {
            Value::Int(u64::from_le_bytes(bytes.try_into().ok()?).into())
        }
        // These are stored as days and read as milliseconds.
        Physical::INT32 if *data_type == DataType::Date64 => return None,
        Physical::INT32 => Value::Int(i32::from_le_bytes(bytes.try_into().ok()?).into()),
        Physical::INT64 => Value::Int(i64::from_le_bytes(bytes.try_into().ok()?).into()),
        Physical::FLOAT => Value::Float(f32::from_le_bytes(bytes.try_into().ok()?).into()),
        Physical::DOUBLE => Value::Float(f64::from_le_bytes(bytes.try_into().ok()?)),
        Physical::BYTE_ARRAY if Layout::of(data_type) == Layout::Bytes => {
            Value::Bytes(bytes.into())
        }
        Physical::FIXED_LEN_BYTE_ARRAY
            if Layout::of(data_type) == Layout::Int && bytes.len() <= 16 =>
        {
            let sign = i128::from(*bytes.first()? as i8 >> 7);
            Value::Int(bytes.iter().fold(sign, |int, &byte| int << 8 | i128::from(byte)))
        }
        // Writers disagree on how to order INT96, and decimals of varying length.
        _ => return None,
    })
}
