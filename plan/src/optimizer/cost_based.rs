//! Cost-based optimization. One walk from the scans up estimates each node, and settles each group
//! of joins once its inputs are known.

use photic_kernels::context::{ExecutionOptions, FastPath};

use super::cost_model::{ColumnEstimate, Estimate, Statistics, storing, weight};
use super::eager_aggregation::aggregate_early;
use super::join_order::{Region, order_joins};
use super::tree::{Columns, Grouping, Id, Query, Rel};
use crate::Result;

/// The most rows that a shared subplan is expected to keep in memory: some tens of megabytes.
const MAX_SHARED_ROWS: f64 = 2e6;

/// How many times more it costs to keep more rows than that, which may well be spilled.
const LARGE_SHARED_PENALTY: f64 = 2.0;

/// A guess at the length of a list.
const ITEMS_A_LIST: f64 = 4.0;

/// Orders the query's joins, and gives the work that it is then expected to take.
pub(super) fn plan(query: &mut Query, options: &ExecutionOptions) -> Result<f64> {
    let statistics = Statistics::gather(query);
    let (mut columns, shared_count) = (std::mem::take(&mut query.columns), query.shared.len());
    let mut planner = Planner { columns: &mut columns, statistics, shared: Vec::new(), options };
    let mut cost = 0.0;
    for (index, rel) in query.trees_mut().enumerate() {
        let estimate = planner.plan(rel)?;
        cost += estimate.cost;
        if index < shared_count {
            let penalty = if estimate.rows <= MAX_SHARED_ROWS { 1.0 } else { LARGE_SHARED_PENALTY };
            cost += penalty * storing(estimate.rows, estimate.width);
            planner.shared.push(estimate.sealed());
        }
    }
    query.columns = columns;
    Ok(cost)
}

struct Planner<'a> {
    columns: &'a mut Columns,
    statistics: Statistics,
    shared: Vec<Estimate>,
    options: &'a ExecutionOptions,
}

impl Planner<'_> {
    fn plan(&mut self, rel: &mut Rel) -> Result<Estimate> {
        Ok(match rel {
            Rel::OneRow => Estimate::default().with_rows(1.0),
            Rel::Scan(scan) => self.statistics.scan(scan, self.columns),
            Rel::Filter { input, terms } => self.plan(input)?.filter(terms),
            Rel::Compute { input, exprs } => self.plan(input)?.compute(exprs),
            Rel::Aggregate { input, grouping } if matches!(**input, Rel::Join { .. }) => {
                let (region, grouping) = (self.region(input.take())?, grouping.clone());
                let estimate;
                (*rel, estimate) = self.aggregate_joins(region, grouping)?;
                estimate
            }
            Rel::Aggregate { input, grouping } => self.plan(input)?.aggregate(grouping),
            Rel::Join { .. } => {
                let estimate;
                (*rel, estimate) = order_joins(self.region(rel.take())?);
                estimate
            }
            Rel::Sort { input, limit, .. } => self.plan(input)?.sort(*limit),
            Rel::Window { input, columns, .. } => {
                self.plan(input)?.sort(None).with_columns(columns.iter().copied())
            }
            Rel::Unnest { input, items, .. } => {
                let input = self.plan(input)?;
                let rows = input.rows * ITEMS_A_LIST;
                input.with_rows(rows).with_columns(items.iter().map(|(id, _)| *id))
            }
            Rel::Limit { input, fetch, .. } => {
                let input = self.plan(input)?;
                let rows = input.rows.min(fetch.map_or(f64::MAX, |fetch| fetch as f64));
                input.with_rows(rows).sealed()
            }
            Rel::Union { inputs, columns } => {
                let estimates = inputs.iter_mut().map(|input| self.plan(&mut input.rel));
                let estimates = estimates.collect::<Result<Vec<_>>>()?;
                let inputs: Vec<_> = inputs.iter().zip(estimates).collect();
                Estimate::union(&inputs, columns, self.columns)
            }
            Rel::Shared { index, columns } => self.read_shared(*index, columns),
            Rel::Opaque { inputs, columns, .. } => {
                // For want of better, it returns as many rows as it reads.
                let (mut rows, mut cost) = (0.0, 0.0);
                for input in inputs {
                    let input = self.plan(&mut input.rel)?;
                    (rows, cost) = (rows + input.rows, cost + input.cost);
                }
                let width =
                    columns.iter().map(|id| weight(self.columns.field(*id).data_type())).sum();
                Estimate { cost, width, ..Estimate::default() }.with_rows(rows).sealed()
            }
        })
    }

    fn region(&mut self, joins: Rel) -> Result<Region> {
        // With nothing to go by, the written order is a better guess than ours.
        let reorders = self.options.allows(FastPath::JoinOrder) && self.statistics.knows_a_size;
        Region::new(joins, reorders, &mut |leaf| self.plan(leaf))
    }

    fn aggregate_joins(&mut self, region: Region, grouping: Grouping) -> Result<(Rel, Estimate)> {
        let early = match self.options.allows(FastPath::EagerAggregation) {
            true => aggregate_early(&region, &grouping, self.columns)?,
            false => None,
        };
        let (joins, input) = order_joins(region);
        let late = input.aggregate(&grouping);
        let early = early.filter(|(_, early)| early.cost < late.cost);
        Ok(early.unwrap_or_else(|| (joins.aggregate(grouping), late)))
    }

    fn read_shared(&self, index: usize, copies: &[(Id, Id)]) -> Estimate {
        let Estimate { rows, columns, .. } = &self.shared[index];
        let values =
            |original| columns.get(original).copied().unwrap_or(ColumnEstimate::unknown(*rows));
        let columns = copies.iter().map(|(id, original)| (*id, values(original))).collect();
        let width = copies.iter().map(|(id, _)| weight(self.columns.field(*id).data_type())).sum();
        Estimate { rows: *rows, cost: *rows, floor: *rows, width, columns }
    }
}
