//! SQL in the time zone of a Spark session.
//!
//! Arrow reads text, dates and local times in the zone of the timestamp that they meet, and takes
//! days and hours from a timestamp in its own zone. So the table's timestamps are labelled with the
//! session's zone, and the type `TIMESTAMP` is an instant in it, as in Spark.

use std::sync::Arc;

use photic::arrow::array::timezone::Tz;
use photic::arrow::datatypes::{DataType, Field, FieldRef, Schema, TimeUnit};
use photic::expr::{Op, TypedExpr, Value};
use photic::{Comparison, Expr, Plan, Scalar, col, lit};
use photic_datafusion::Session;
use photic_datafusion::datafusion::error::DataFusionError;
use photic_datafusion::datafusion::execution::SessionStateBuilder;
use photic_datafusion::datafusion::logical_expr::planner::TypePlanner;
use photic_datafusion::datafusion::sql::sqlparser::ast::{self, TimezoneInfo};

use crate::error::{Error, Result};
use crate::nested::with_leaves;

#[derive(Clone, Debug)]
pub(crate) struct Zone(Arc<str>);

impl Zone {
    pub(crate) fn new(name: &str) -> Result<Self> {
        let remedy = "give one such as Asia/Tokyo or +09:00";
        let unknown = |_| Error::invalid(format!("there is no time zone {name:?}; {remedy}"));
        name.parse::<Tz>().map(|_| Self(name.into())).map_err(unknown)
    }

    /// The furthest offsets that Java allows, and one between so that each date is among theirs.
    pub(crate) fn extremes() -> Vec<Self> {
        ["-18:00", "UTC", "+18:00"].map(|name| Self(name.into())).into()
    }

    pub(crate) fn apply(&self, session: &Session) {
        let shared = session.context().state_ref();
        let mut state = shared.read().clone();
        state.config_mut().options_mut().execution.time_zone = self.0.parse().ok();
        let options = state.config_options().clone();
        let mut builder = SessionStateBuilder::new_from_existing(state);
        for function in builder.scalar_functions().iter_mut().flatten() {
            if let Some(updated) = function.inner().with_updated_config(&options) {
                *function = Arc::new(updated);
            }
        }
        let types = Types { zone: self.clone(), others: builder.type_planner().take() };
        *shared.write() = builder.with_type_planner(Arc::new(types)).build();
    }

    /// The same instants, labelled with this zone.
    pub(crate) fn rows(&self, rows: Plan) -> Result<Plan> {
        let (own, labelled) = (rows.schema().clone(), self.columns(rows.schema()));
        if own.fields() == labelled.fields() {
            return Ok(rows);
        }
        let columns = own.fields().iter().zip(labelled.fields()).map(|(own, to)| match own == to {
            true => col(own.name()),
            false => col(own.name()).cast(to.data_type().clone()).alias(own.name()),
        });
        Ok(rows.project(columns).map_err(photic::Error::from)?)
    }

    fn columns(&self, schema: &Schema) -> Schema {
        let label = |leaf: &DataType| match leaf {
            DataType::Timestamp(unit, Some(_)) => {
                Some(DataType::Timestamp(*unit, Some(self.0.clone())))
            }
            _ => None,
        };
        Schema::new(Vec::from_iter(schema.fields().iter().map(|it| with_leaves(it, &label))))
    }

    /// The condition `sql`, on the columns of `schema` as they are labelled here.
    pub(crate) async fn predicate(
        &self,
        session: Session,
        schema: &Schema,
        sql: &str,
    ) -> Result<TypedExpr> {
        self.apply(&session);
        let columns = Arc::new(self.columns(schema));
        Ok(session.predicate(&columns, sql).await?.bind(&columns).map_err(photic::Error::from)?)
    }
}

#[derive(Debug)]
struct Types {
    zone: Zone,
    others: Option<Arc<dyn TypePlanner>>,
}

impl TypePlanner for Types {
    fn plan_type_field(&self, sql: &ast::DataType) -> Result<Option<FieldRef>, DataFusionError> {
        use TimezoneInfo::{Tz, WithTimeZone};
        if let ast::DataType::Timestamp(None | Some(6), TimezoneInfo::None | Tz | WithTimeZone) =
            sql
        {
            let instant = DataType::Timestamp(TimeUnit::Microsecond, Some(self.zone.0.clone()));
            return Ok(Some(Arc::new(Field::new("", instant, true))));
        }
        self.others.as_ref().map_or(Ok(None), |others| others.plan_type_field(sql))
    }
}

/// A condition on the table's own `schema`, for pruning. `readings` are one predicate as each of some
/// zones reads it, and the condition holds wherever it does in those zones or any between them.
pub(crate) fn covering(readings: &[&TypedExpr], schema: &Schema) -> Option<Expr> {
    let first = *readings.first()?;
    if readings.iter().any(|it| it.op() != first.op() || it.args().len() != first.args().len()) {
        return None;
    }
    let argument = |at: usize| Vec::from_iter(readings.iter().map(|it| &it.args()[at]));
    let terms = (0..first.args().len()).map(|at| covering(&argument(at), schema));
    let mut is_relabelled = |it: &TypedExpr| {
        it.as_column().is_some_and(|column| schema.field(column).data_type() != it.data_type())
    };
    match first.op() {
        Op::And => terms.flatten().reduce(Expr::and),
        Op::Or => terms.collect::<Option<Vec<_>>>()?.into_iter().reduce(Expr::or),
        _ if readings.iter().all(|it| *it == first) && !first.contains(&mut is_relabelled) => {
            Some(first.clone().into())
        }
        Op::Compare(comparison) => {
            let column = first.args()[0].as_column()?;
            let field = Some(schema.field(column)).filter(|it| it.data_type().is_temporal())?;
            let time = |reading: &&TypedExpr| match reading.args()[1].as_literal()?.value() {
                Value::Int(time) if reading.args()[0].as_column() == Some(column) => Some(*time),
                _ => None,
            };
            let times = readings.iter().map(time).collect::<Option<Vec<_>>>()?;
            let bound =
                |time: &i128| lit(Scalar::new(field.data_type().clone(), Value::Int(*time)));
            let (low, high) = (bound(times.iter().min()?), bound(times.iter().max()?));
            let column = col(field.name());
            match comparison {
                Comparison::Eq => Some(column.between(low, high)),
                Comparison::Lt => Some(column.lt(high)),
                Comparison::LtEq => Some(column.lt_eq(high)),
                Comparison::Gt => Some(column.gt(low)),
                Comparison::GtEq => Some(column.gt_eq(low)),
                Comparison::NotEq => None,
            }
        }
        _ => None,
    }
}
