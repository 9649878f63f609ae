//! A plan's read of a named table.
//!
//! The plan refers to columns by their places in its own schema of the table, which may be older than
//! ours, or be that of the frame that was ingested. So the columns are matched by name first.

use datafusion_substrait::logical_plan::consumer::{
    SubstraitConsumer, from_substrait_named_struct,
};
use datafusion_substrait::substrait::proto::ReadRel;
use datafusion_substrait::substrait::proto::expression::mask_expression::StructItem;
use photic::arrow::datatypes::{DataType, Field, TimeUnit};
use photic::expr::sql_type;
use photic::txlog::same_name;
use photic_datafusion::datafusion::common::{
    Column, DFSchema, Result, TableReference, not_impl_err, substrait_err,
};
use photic_datafusion::datafusion::datasource::provider_as_source;
use photic_datafusion::datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, cast};

pub(super) async fn named_table(
    names: &[String],
    read: &ReadRel,
    consumer: &impl SubstraitConsumer,
) -> Result<LogicalPlan> {
    let name = match names {
        [table] => TableReference::bare(&**table),
        [schema, table] => TableReference::partial(&**schema, &**table),
        [catalog, schema, table] => TableReference::full(&**catalog, &**schema, &**table),
        _ => return substrait_err!("a table's name has {} parts", names.len()),
    };
    let (Some(table), Some(expected)) =
        (consumer.resolve_table_ref(&name).await?, &read.base_schema)
    else {
        return substrait_err!("it has no schema for `{name}`");
    };
    let mut plan = LogicalPlanBuilder::scan(name.clone(), provider_as_source(table), None)?;
    let expected = from_substrait_named_struct(consumer, expected)?;
    let columns = expected.fields().iter().map(|it| column(it, plan.schema(), &name));
    let columns = columns.collect::<Result<Vec<_>>>()?;
    plan = plan.project(columns)?;
    if let Some(filter) = &read.filter {
        let filter = consumer.consume_expression(filter, plan.schema()).await?;
        plan = plan.filter(filter)?;
    }
    if let Some(mask) = read.projection.as_ref().and_then(|it| it.select.as_ref()) {
        let all = plan.schema().columns();
        let chosen =
            |item: &StructItem| match usize::try_from(item.field).ok().and_then(|it| all.get(it)) {
                Some(_) if item.child.is_some() => {
                    not_impl_err!("a Substrait read of a part of a column")
                }
                Some(column) => Ok(Expr::Column(column.clone())),
                None => substrait_err!("it reads column {} of {}", item.field, all.len()),
            };
        plan = plan.project(mask.struct_items.iter().map(chosen).collect::<Result<Vec<_>>>()?)?;
    }
    plan.build()
}

fn column(expected: &Field, columns: &DFSchema, table: &TableReference) -> Result<Expr> {
    let name = expected.name();
    let Some(found) = columns.iter().find(|(_, it)| same_name(it.name(), name)) else {
        return substrait_err!("`{table}` has no column `{name}`");
    };
    let (ours, theirs) = (found.1.data_type(), expected.data_type());
    let value = Expr::Column(Column::from(found));
    let value = match (ours, theirs) {
        _ if DFSchema::datatype_is_logically_equal(ours, theirs) => value,
        // Delta has one unit of time, one zone and no unsigned integers.
        (DataType::Timestamp(_, ours), DataType::Timestamp(_, zone))
            if ours.is_some() == zone.is_some() =>
        {
            cast(value, DataType::Timestamp(TimeUnit::Microsecond, zone.clone()))
        }
        _ if ours.is_integer() && theirs.is_integer() => cast(value, theirs.clone()),
        _ => {
            let (ours, theirs) = (sql_type(ours), sql_type(theirs));
            return substrait_err!(
                "column `{name}` of `{table}` is {ours}, but {theirs} in the plan"
            );
        }
    };
    Ok(match value {
        Expr::Column(ref column) if column.name() == name => value,
        _ => value.alias_qualified(Some(table.clone()), name),
    })
}
