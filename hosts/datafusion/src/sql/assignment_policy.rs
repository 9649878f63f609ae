//! Which values may be changed to fit a table's column.

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::config::ConfigOptions;
use photic_expr::{Binder, Dialect, Evaluator, TypedExpr, plain};
use photic_kernels::context::Context;
use photic_kernels::vector::{Batch, Vector};

use super::dialect::{SqlDialect, time_zone};
use super::error::Error;
use crate::embed::error::to_host;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Policy {
    /// None: a value is stored as it is, or refused.
    Strict,
    /// Spark's, with ANSI mode on or off. A number is rounded, and its overflow is an error. A time
    /// is read in the session's `zone`, and any plain value may become text.
    Ansi { zone: String },
}

impl Policy {
    pub(super) fn of(options: &ConfigOptions) -> Self {
        match SqlDialect::of(options) {
            SqlDialect::DataFusion => Self::Strict,
            SqlDialect::Spark => Self::Ansi { zone: time_zone(options).into() },
        }
    }

    /// `values`, cast to `to` if the policy allows that.
    pub(super) fn apply(&self, values: &ArrayRef, to: &DataType) -> Result<ArrayRef, Error> {
        match self {
            Self::Ansi { zone } if is_assignable(plain(values.data_type()), to) => {
                Ok(cast(values, to, zone).map_err(to_host)?)
            }
            _ => Ok(values.clone()),
        }
    }
}

fn is_assignable(from: &DataType, to: &DataType) -> bool {
    use DataType::{Date32, List, Timestamp};
    match (from, to) {
        _ if from == to => false,
        (List(item), List(wanted)) => is_assignable(item.data_type(), wanted.data_type()),
        (Date32 | Timestamp(..), Date32) => true,
        (_, Timestamp(..)) => from.is_string() || matches!(from, Date32 | Timestamp(..)),
        _ if to.is_string() => from.is_primitive() || *from == DataType::Boolean,
        _ => from.is_numeric() && to.is_numeric(),
    }
}

fn cast(values: &ArrayRef, to: &DataType, zone: &str) -> photic_expr::Result<ArrayRef> {
    let given = TypedExpr::column(0, values.data_type().clone());
    let stored = Dialect::spark().with_time_zone(zone)?.cast(given, to)?.cast(to)?;
    let (cx, mut out) = (Context::default(), Vec::new());
    let batch =
        Batch { columns: vec![Vector::import(&cx, values)?], len: values.len(), selection: None };
    Evaluator::new(&[stored])?.evaluate(&cx, &batch, &mut out)?;
    out[0].flatten(&cx)?.export(&cx, to)
}
