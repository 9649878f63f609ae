//! Tables that an embedder supplies as Arrow batches, and what a query pushes down into them.

use std::fmt::Debug;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::stream::BoxStream;
use photic_expr::{Op, Scalar, TypedExpr};
use photic_kernels::{Comparison, Error, Result};

/// A stream of Arrow batches.
pub type BatchStream = BoxStream<'static, Result<RecordBatch>>;

/// A table of the embedder's own.
pub trait Source: Debug + Send + Sync {
    /// Every column of the table.
    fn schema(&self) -> SchemaRef;

    /// Starts a read of the given columns, in the given order. With no columns, batches must
    /// still carry their row counts.
    ///
    /// The stream is polled on the query's threads, which may have no async runtime. It should
    /// return `Pending` rather than block, and is dropped as soon as the query needs no more.
    fn scan(&self, columns: &[usize]) -> Result<BatchStream>;

    /// How much of `filter` the source would apply. It is asked about each condition of a scan's
    /// AND that cannot fail.
    fn filter_pushdown(&self, _filter: &SourceFilter) -> FilterPushdown {
        FilterPushdown::Unsupported
    }

    /// Starts a read as [`Self::scan`] does, with filters and a limit pushed down. This is what
    /// Photic calls. A source that accepts a filter must implement it.
    fn scan_with(&self, pushdown: &Pushdown) -> Result<BatchStream> {
        if !pushdown.filters.is_empty() {
            let cause = format!("source `{}` accepts a filter and cannot apply it", self.name());
            return Err(Error::InvalidPlan(format!("{cause}; implement its `scan_with`")));
        }
        self.scan(&pushdown.columns)
    }

    /// What `EXPLAIN` and errors call the source.
    fn name(&self) -> String {
        "arrow".into()
    }

    /// About how many rows there are. It guides the order of joins.
    fn estimated_rows(&self) -> Option<u64> {
        None
    }

    /// Whether filters, projections and limits must keep the rows in the order of the stream.
    fn is_ordered(&self) -> bool {
        false
    }
}

/// How much of a filter a [`Source`] applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FilterPushdown {
    /// None of it. Photic tests every row.
    Unsupported,
    /// It returns every row that passes, and maybe others. Photic tests them again.
    Inexact,
    /// It returns just the rows for which the filter is true, so none for which it is NULL.
    Exact,
}

/// What a query needs of a [`Source`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Pushdown {
    /// The columns to return, in this order. One that only exact filters read is not among them.
    pub columns: Vec<usize>,
    /// The filters that the source accepted. A row must pass them all.
    pub filters: Vec<SourceFilter>,
    /// Only this many of the first rows that pass will be read. The source may return more.
    pub limit: Option<usize>,
}

impl Pushdown {
    /// A read of every row of the given columns.
    pub fn of_columns(columns: &[usize]) -> Self {
        Self { columns: columns.to_vec(), ..Self::default() }
    }
}

/// A condition on the rows of a [`Source`]. Its columns are numbered as in the source's schema.
#[derive(Clone, Debug, PartialEq)]
pub struct SourceFilter(pub(crate) TypedExpr);

impl SourceFilter {
    /// The whole condition.
    pub fn expr(&self) -> &TypedExpr {
        &self.0
    }

    /// Its parts, if it compares a bare column with a constant of its type that is not NULL. The
    /// column comes first, so `5 < x` is given as `x > 5`.
    pub fn as_comparison(&self) -> Option<(usize, Comparison, &Scalar)> {
        let (Op::Compare(comparison), [a, b]) = (self.0.op(), self.0.args()) else { return None };
        let (column, comparison, constant) = match a.as_literal() {
            Some(constant) => (b, comparison.mirrored(), constant),
            None => (a, *comparison, b.as_literal()?),
        };
        // Decimals are compared without being brought to one scale.
        let is_plain = constant.data_type() == column.data_type() && !constant.is_null();
        is_plain.then_some((column.as_column()?, comparison, constant))
    }
}
