//! The bounds of floats as Parquet's `TYPE_ORDER` has them, which is the order that we declare.
//!
//! No bound is NaN, and a zero bound covers both zeros: `-0.0` as a minimum, `+0.0` as a maximum.

use std::ops::Neg;

use parquet::column::writer::ColumnCloseResult;
use parquet::data_type::AsBytes;
use parquet::errors::Result;
use parquet::file::metadata::ColumnIndexBuilder;
use parquet::file::page_index::column_index::{ColumnIndexMetaData, PrimitiveColumnIndex};
use parquet::file::statistics::{Statistics, ValueStatistics};

pub(super) trait Float: Copy + Default + PartialEq + Neg<Output = Self> + AsBytes {}

impl Float for f32 {}
impl Float for f64 {}

/// The bounds to write for a least and a greatest value, neither of which is NaN.
pub(super) fn bounds<F: Float>((min, max): (F, F)) -> (F, F) {
    let zero = F::default();
    (if min == zero { -zero } else { min }, if max == zero { zero } else { max })
}

/// Restates the bounds of a chunk of the Arrow writer's, which are in IEEE 754's total order.
pub(super) fn in_type_order(mut summary: ColumnCloseResult) -> Result<ColumnCloseResult> {
    let statistics = match summary.metadata.statistics() {
        Some(Statistics::Float(all)) => Statistics::Float(of_chunk(all)),
        Some(Statistics::Double(all)) => Statistics::Double(of_chunk(all)),
        _ => return Ok(summary),
    };
    let index = ColumnIndexBuilder::new(statistics.physical_type());
    summary.column_index = match summary.column_index {
        _ if statistics.nan_count_opt() > Some(0) => None,
        Some(ColumnIndexMetaData::FLOAT(pages)) => Some(of_pages(&pages, index)?),
        Some(ColumnIndexMetaData::DOUBLE(pages)) => Some(of_pages(&pages, index)?),
        _ => None,
    };
    summary.metadata = summary.metadata.into_builder().set_statistics(statistics).build()?;
    Ok(summary)
}

/// Parquet's bounds leave NaN out, and count it instead. Spark and deltalake know no such count,
/// so they would skip a chunk whose only match for `x > 1` is a NaN. Such a chunk gets no bounds.
fn of_chunk<F: Float>(all: &ValueStatistics<F>) -> ValueStatistics<F> {
    let (nulls, nans) = (all.null_count_opt(), all.nan_count_opt());
    let extremes = all.min_opt().copied().zip(all.max_opt().copied());
    let (min, max) = extremes.filter(|_| nans <= Some(0)).map(bounds).unzip();
    ValueStatistics::new(min, max, None, nulls, false).with_nan_count(nans)
}

fn of_pages<F: Float>(
    pages: &PrimitiveColumnIndex<F>,
    mut index: ColumnIndexBuilder,
) -> Result<ColumnIndexMetaData> {
    for (page, (min, max)) in pages.min_values_iter().zip(pages.max_values_iter()).enumerate() {
        let (min, max) = min.copied().zip(max.copied()).map(bounds).unzip();
        let bytes = |bound: Option<F>| bound.map(|it| it.as_bytes().to_vec()).unwrap_or_default();
        let nulls = pages.null_count(page).unwrap_or(0);
        index.append(min.is_none(), bytes(min), bytes(max), nulls, Some(0));
    }
    index.build()
}
