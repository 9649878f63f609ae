//! One logical node, over inputs that are already Photic plans.

use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{FieldRef, Schema};
use datafusion::common::{DFSchema, DFSchemaRef, ScalarValue};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{
    Distinct, Expr, FetchType, LogicalPlan, SkipType, Sort, TableScan, Values,
};
use photic_plan::{Aggregate, Node, Operands, Plan};

use super::attempt::{Attempt, decline};
use super::join_keys;
use super::scalar_ops::cast;
use super::translator::Translator;
use super::unnest::unnest;
use crate::embed::fragment::nullable;
use crate::embed::shared::SharedRows;
use crate::embed::table::PhoticTable;

impl Translator<'_> {
    pub(super) fn node(&mut self, node: &LogicalPlan, inputs: Vec<Plan>) -> Attempt<Plan> {
        let schema = node.schema();
        let plan = match (node, inputs.first().cloned()) {
            (LogicalPlan::TableScan(scan), _) => self.scan(scan)?,
            (LogicalPlan::EmptyRelation(empty), _) if !empty.produce_one_row => {
                Plan::from_batches(nullable(schema), Vec::new())?
            }
            (LogicalPlan::EmptyRelation(_), _) if schema.fields().is_empty() => one_row()?,
            (LogicalPlan::Values(values), _) => self.values(values)?,
            (LogicalPlan::SubqueryAlias(_), Some(input)) => input,
            (LogicalPlan::Filter(filter), Some(input)) => {
                let predicate = self.predicate(&filter.predicate, filter.input.schema())?;
                self.relies_on_guards |= join_keys::needs_guard(&predicate);
                join_keys::filter(input, predicate)?
            }
            (LogicalPlan::Projection(projection), Some(input)) => {
                let exprs = self.exprs(&projection.expr, projection.input.schema())?;
                named(conform(Plan::new(Node::Project { input, exprs })?, schema)?, schema)?
            }
            (LogicalPlan::Aggregate(aggregate), Some(input)) => {
                named(conform(self.aggregate(aggregate, input)?, schema)?, schema)?
            }
            (LogicalPlan::Distinct(Distinct::All(_)), Some(input)) => {
                Aggregate { keys: input.columns(), input, calls: Vec::new() }.into_plan()?
            }
            (LogicalPlan::Join(join), Some(left)) => self.join(join, left, inputs[1].clone())?,
            (LogicalPlan::Sort(sort), Some(input)) => self.sort(sort, input)?,
            (LogicalPlan::Limit(node), Some(input)) => {
                match (node.get_skip_type()?, node.get_fetch_type()?) {
                    (SkipType::Literal(skip), FetchType::Literal(fetch)) => {
                        limit(input, skip, fetch)?
                    }
                    _ => return decline("its bounds are not constants"),
                }
            }
            (LogicalPlan::Union(_), _) => {
                let inputs = inputs.into_iter().map(|input| conform(input, schema));
                Plan::new(Node::Union(inputs.collect::<Attempt<_>>()?))?
            }
            (LogicalPlan::Window(window), Some(input)) => {
                named(conform(self.window(window, input)?, schema)?, schema)?
            }
            (LogicalPlan::Unnest(node), Some(input)) => {
                named(conform(unnest(node, input)?, schema)?, schema)?
            }
            (_, Some(input)) if let Some(shared) = SharedRows::of(node) => {
                let id = *self.shared_ids.entry(shared.id).or_insert(self.next_id);
                self.next_id += 1;
                Plan::new(Node::Shared { id, input })?
            }
            _ => return decline("Photic has no such operator"),
        };
        conform(plan, schema)
    }

    fn scan(&mut self, scan: &TableScan) -> Attempt<Plan> {
        let provider = source_as_provider(&scan.source)?;
        let Some(table) = provider.downcast_ref::<PhoticTable>() else {
            return decline("the table is not Photic's");
        };
        let mut input = table.plan.clone().numbered_from(&mut self.next_id)?;
        if !scan.filters.is_empty() {
            // They may read columns that the projection drops.
            let schema = DFSchema::try_from(input.schema().clone())?;
            for filter in &scan.filters {
                let predicate = self.predicate(&unnormalize_col(filter.clone()), &schema)?;
                input = Plan::new(Node::Filter { input, predicate })?;
            }
        }
        if let Some(projection) = &scan.projection {
            let exprs = projection.iter().map(|&column| input.column(column)).collect();
            input = Plan::new(Node::Project { input, exprs })?;
        }
        limit(input, scan.skip.unwrap_or(0), scan.fetch)
    }

    fn values(&mut self, Values { schema, values: rows }: &Values) -> Attempt<Plan> {
        let literals = |(column, field): (usize, &FieldRef)| {
            let values = rows.iter().map(|row| row[column].as_literal().cloned());
            let array = ScalarValue::iter_to_array(values.collect::<Option<Vec<_>>>()?).ok()?;
            (array.data_type() == field.data_type()).then_some(array)
        };
        if let Some(arrays) = schema.fields().iter().enumerate().map(literals).collect() {
            let batch = RecordBatch::try_new(nullable(schema), arrays)?;
            return Ok(Plan::from_batches(batch.schema(), vec![batch])?);
        }
        let row = |row: &Vec<Expr>| {
            let exprs = self.exprs(row, &DFSchema::empty())?;
            conform(Plan::new(Node::Project { input: one_row()?, exprs })?, schema)
        };
        named(Plan::new(Node::Union(rows.iter().map(row).collect::<Attempt<_>>()?))?, schema)
    }

    fn sort(&mut self, sort: &Sort, input: Plan) -> Attempt<Plan> {
        let (mut operands, mut keys) = (Operands::new(input), Vec::new());
        for key in &sort.expr {
            keys.push(operands.sort_key(
                self.expr(&key.expr, sort.input.schema())?,
                !key.asc,
                key.nulls_first,
            )?);
        }
        Ok(operands.under(|input| Node::Sort { input, keys, limit: sort.fetch })?)
    }
}

fn limit(input: Plan, skip: usize, fetch: Option<usize>) -> Attempt<Plan> {
    Ok(if skip == 0 && fetch.is_none() {
        input
    } else {
        Plan::new(Node::Limit { input, skip, fetch })?
    })
}

fn one_row() -> Attempt<Plan> {
    let options = RecordBatchOptions::new().with_row_count(Some(1));
    let batch = RecordBatch::try_new_with_options(Arc::new(Schema::empty()), Vec::new(), &options)?;
    Ok(Plan::from_batches(batch.schema(), vec![batch])?)
}

/// `input` under the host's names, for `EXPLAIN`.
fn named(input: Plan, schema: &DFSchemaRef) -> Attempt<Plan> {
    Ok(input.with_schema(nullable(schema))?)
}

/// `input` cast to the types that the host expects.
fn conform(input: Plan, schema: &DFSchema) -> Attempt<Plan> {
    let types = || schema.fields().iter().map(|field| field.data_type());
    if input.data_types().eq(types()) {
        return Ok(input);
    }
    if input.width() != schema.fields().len() {
        return decline("it has columns that Photic does not compute");
    }
    let exprs = input.columns().into_iter().zip(types()).map(|(expr, to)| cast(expr, to));
    Ok(Plan::new(Node::Project { exprs: exprs.collect::<Attempt<_>>()?, input })?)
}
