//! Places rows on a curve by the ranks of their values, so that each column weighs the same
//! whatever its type and however skewed it is. The ranks are those of a sample.

use std::cmp::Ordering;
use std::hash::BuildHasher;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, UInt32Array, new_empty_array};
use arrow::compute::{cast, concat, take};
use arrow::datatypes::{DataType, Float64Type};
use arrow::error::ArrowError;
use foldhash::fast::FixedState;
use futures::TryStreamExt;
use photic_operators::{QueryStream, ScalarFunction};

use super::curve::Curve;
use crate::constraints::masked;

type Result<T, E = ArrowError> = std::result::Result<T, E>;

/// A key has at most this many bits, and a rank at most [`RANK_BITS`] of them.
const KEY_BITS: u32 = 60;

/// Enough for thousands of files along one axis, and the bounds still fit the L1 cache.
const RANK_BITS: u32 = 12;

/// The most columns that leave each a few bits.
pub(super) const MAX_COLUMNS: usize = 15;

/// A row's key on a curve, as a function of the columns that its paths start at.
#[derive(Debug)]
pub(super) struct CurveKey {
    curve: Curve,
    paths: Vec<Vec<String>>,
    ranks: Vec<Ranks>,
    bits: u32,
}

impl CurveKey {
    /// Ranks by one row in each `stride` of `columns`, and returns the sample's sorted keys too.
    pub(super) async fn from_sample(
        curve: Curve,
        paths: &[Vec<String>],
        mut columns: QueryStream,
        stride: usize,
    ) -> crate::Result<(Self, Vec<i64>)> {
        let none = |(field, path): (&arrow::datatypes::FieldRef, &Vec<String>)| {
            Ok(vec![comparable(&new_empty_array(field.data_type()), path)?])
        };
        let pieces = columns.schema().fields().iter().zip(paths).map(none);
        let mut pieces = pieces.collect::<Result<Vec<_>>>()?;
        let (mut seen, mut taken) = (0, 0);
        // A fixed place in each stretch could fall in step with values that come in cycles.
        let place =
            |nth: usize| nth * stride + FixedState::default().hash_one(nth) as usize % stride;
        while let Some(batch) = columns.try_next().await? {
            let rows = (taken..).map(place).take_while(|&row| row < seen + batch.num_rows());
            let rows = UInt32Array::from(rows.map(|row| (row - seen) as u32).collect::<Vec<_>>());
            (seen, taken) = (seen + batch.num_rows(), taken + rows.len());
            for ((pieces, column), path) in pieces.iter_mut().zip(batch.columns()).zip(paths) {
                pieces.push(comparable(&take(column, &rows, None)?, path).map(with_own_bytes)?);
            }
        }
        let whole =
            |pieces: &Vec<ArrayRef>| concat(&Vec::from_iter(pieces.iter().map(AsRef::as_ref)));
        let sample = pieces.iter().map(whole).collect::<Result<Vec<_>>>()?;
        let bits = RANK_BITS.min(KEY_BITS / paths.len() as u32);
        let ranks = sample.iter().map(|values| Ranks::new(values, bits)).collect();
        let key = Self { curve, paths: paths.to_vec(), ranks, bits };
        let mut keys = key.keys(&sample);
        keys.sort_unstable();
        Ok((key, keys))
    }

    fn keys(&self, columns: &[ArrayRef]) -> Vec<i64> {
        let axes = self.ranks.iter().zip(columns).map(|(ranks, values)| ranks.of(values));
        self.curve.keys(axes.collect(), self.bits)
    }
}

impl ScalarFunction for CurveKey {
    fn name(&self) -> &str {
        "curve_key"
    }

    fn return_type(&self, _: &[DataType]) -> photic_operators::Result<DataType> {
        Ok(DataType::Int64)
    }

    fn invoke(&self, arguments: &[ArrayRef], _: usize) -> photic_operators::Result<ArrayRef> {
        let columns = arguments.iter().zip(&self.paths).map(|(it, path)| comparable(it, path));
        Ok(Arc::new(Int64Array::from(self.keys(&columns.collect::<Result<Vec<_>>>()?))))
    }
}

/// The values at `path` in `column`, as bytes or as floats. A float may round, but keeps the order.
fn comparable(column: &ArrayRef, path: &[String]) -> Result<ArrayRef> {
    use DataType::*;
    let mut values = column.clone();
    for name in &path[1..] {
        let member = values.as_struct().column_by_name(name).expect("the path was checked");
        values = masked(member, values.as_struct())?;
    }
    match values.data_type() {
        Utf8 | Utf8View | Binary | BinaryView => cast(&values, &BinaryView),
        Date32 => cast(&cast(&values, &Int32)?, &Float64),
        Timestamp(..) => cast(&cast(&values, &Int64)?, &Float64),
        _ => cast(&values, &Float64),
    }
}

/// A sample must not keep alive the batches that it came from.
fn with_own_bytes(values: ArrayRef) -> ArrayRef {
    values.as_binary_view_opt().map_or(values.clone(), |bytes| Arc::new(bytes.gc()))
}

#[derive(Debug)]
enum Ranks {
    Numbers(Quantiles<f64>),
    Bytes(Quantiles<Vec<u8>>),
}

impl Ranks {
    fn new(sample: &ArrayRef, bits: u32) -> Self {
        match sample.as_binary_view_opt() {
            Some(bytes) => {
                let values = bytes.iter().flatten().map(<[u8]>::to_vec).collect();
                Self::Bytes(Quantiles::new(values, sample.len(), bits, Ord::cmp))
            }
            None => {
                let numbers = sample.as_primitive::<Float64Type>().iter().flatten();
                let values = numbers.map(|number| number.min(f64::INFINITY)).collect();
                Self::Numbers(Quantiles::new(values, sample.len(), bits, f64::total_cmp))
            }
        }
    }

    /// NULL has the lowest rank, and NaN the highest.
    fn of(&self, values: &ArrayRef) -> Vec<u32> {
        match self {
            Self::Bytes(all) => {
                let rank = |value: &[u8]| all.rank(|bound| bound.as_slice() < value);
                values.as_binary_view().iter().map(|value| value.map_or(0, rank)).collect()
            }
            Self::Numbers(all) => {
                let rank = |value: f64| {
                    let value = value.min(f64::INFINITY);
                    all.rank(|&bound| bound < value)
                };
                values.as_primitive::<Float64Type>().iter().map(|it| it.map_or(0, rank)).collect()
            }
        }
    }
}

/// Invariant: `bounds` ascend, and `ranks` has one more, for the values above them all.
#[derive(Debug)]
struct Quantiles<T> {
    bounds: Vec<T>,
    ranks: Vec<u32>,
}

impl<T: Clone> Quantiles<T> {
    /// `values` are those of a sample of `rows` rows that are not NULL.
    fn new(mut values: Vec<T>, rows: usize, bits: u32, order: impl Fn(&T, &T) -> Ordering) -> Self {
        values.sort_unstable_by(&order);
        let (mut bounds, mut ranks, mut below) = (Vec::new(), Vec::new(), rows - values.len());
        for run in values.chunk_by(|a, b| order(a, b).is_eq()) {
            // The middle of the run, so that a column of two values uses its highest bit.
            let rank = (((2 * below + run.len()) << bits) / (2 * rows)) as u32;
            if ranks.last() == Some(&rank) {
                bounds.pop();
            } else {
                ranks.push(rank);
            }
            bounds.push(run[0].clone());
            below += run.len();
        }
        ranks.push((1 << bits) - 1);
        Self { bounds, ranks }
    }

    fn rank(&self, is_below: impl Fn(&T) -> bool) -> u32 {
        self.ranks[self.bounds.partition_point(is_below)]
    }
}
