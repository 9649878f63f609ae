//! Which values may be changed to fit a table's column.

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::config::ConfigOptions;
use photic::txlog::same_name;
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
    Ansi {
        zone: String,
        /// Whether a struct's fields go into the column's in their order, and not by their names.
        is_by_position: bool,
    },
}

impl Policy {
    pub(super) fn of(options: &ConfigOptions) -> Self {
        match SqlDialect::of(options) {
            SqlDialect::DataFusion => Self::Strict,
            SqlDialect::Spark => {
                Self::Ansi { zone: time_zone(options).into(), is_by_position: false }
            }
        }
    }

    /// For an insert that goes by the order of its columns.
    pub(super) fn by_position(self) -> Self {
        match self {
            Self::Ansi { zone, .. } => Self::Ansi { zone, is_by_position: true },
            Self::Strict => self,
        }
    }

    /// `values`, cast to `to` if the policy allows that.
    pub(super) fn apply(&self, values: &ArrayRef, to: &DataType) -> Result<ArrayRef, Error> {
        let Self::Ansi { zone, is_by_position } = self else { return Ok(values.clone()) };
        match assigned_type(values.data_type(), to, *is_by_position) {
            same if same == *values.data_type() => Ok(values.clone()),
            assigned => Ok(cast(values, &assigned, zone).map_err(to_host)?),
        }
    }
}

/// `from`, with those of its parts as they are in `to` that Spark would cast.
fn assigned_type(from: &DataType, to: &DataType, is_by_position: bool) -> DataType {
    use DataType::{List, Map, Struct};
    let like = |given: &Field, wanted: &Field, is_by_position| {
        given.clone().with_data_type(assigned_type(
            given.data_type(),
            wanted.data_type(),
            is_by_position,
        ))
    };
    match (from, to) {
        (List(item), List(wanted)) => List(like(item, wanted, is_by_position).into()),
        (Map(entries, is_sorted), Map(wanted, _))
            if let (Struct(given), Struct(wanted)) = (entries.data_type(), wanted.data_type()) =>
        {
            let sides = given.iter().zip(wanted).map(|(side, to)| like(side, to, is_by_position));
            Map(Field::clone(entries).with_data_type(Struct(sides.collect())).into(), *is_sorted)
        }
        (Struct(given), Struct(wanted)) if is_by_position && given.len() == wanted.len() => Struct(
            given
                .iter()
                .zip(wanted)
                .map(|(it, to)| like(it, to, true).with_name(to.name()))
                .collect(),
        ),
        (Struct(given), Struct(wanted)) => {
            let namesake = |it: &Field| wanted.iter().find(|to| same_name(to.name(), it.name()));
            Struct(given.iter().map(|it| like(it, namesake(it).unwrap_or(it), false)).collect())
        }
        _ if is_assignable(plain(from), to) => to.clone(),
        _ => from.clone(),
    }
}

fn is_assignable(from: &DataType, to: &DataType) -> bool {
    use DataType::{Date32, Timestamp};
    match (from, to) {
        (Date32 | Timestamp(..), Date32) => true,
        (_, Timestamp(..)) => from.is_string() || matches!(from, Date32 | Timestamp(..)),
        _ if from.is_string() => to.is_numeric() || matches!(to, Date32 | DataType::Boolean),
        _ if to.is_string() => {
            from.is_primitive() || from.is_nested() || *from == DataType::Boolean
        }
        _ => [from, to].iter().all(|it| it.is_numeric() || **it == DataType::Boolean),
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
