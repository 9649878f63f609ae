//! Makes one plan of a task's steps.
//!
//! Spark has optimized it already, so it runs as it is built, and each step keeps its own metrics.

mod aggregate;
mod builder;
mod fragment;
mod join;
mod window;

use std::sync::Arc;

use photic_expr::TypedExpr;
use photic_kernels::Result;
use photic_kernels::context::{ExecutionOptions, FastPath};
use photic_plan::{EmptyLists, Node, Operands, Plan, SortColumn};

use self::builder::Builder;
use self::fragment::Fragment;
use crate::expression::{Expressions, can_fail_in_spark, numbers_rows};
use crate::input::JvmSource;
use crate::scan;
use crate::task::Task;
use crate::wire::steps::{Root, SortKey, Step};
use crate::wire::types::arrow_types;

/// A plan, and what is known of its steps.
pub(crate) struct Built {
    pub(crate) plan: Plan,
    /// The node that gives each step's rows. It is not in the plan if the next step has no need of it.
    pub(crate) results: Vec<Plan>,
    /// Whether it has an expression that can fail in Spark.
    pub(crate) can_fail: bool,
    /// Without the runtime filters that could drop a row that Spark would count, or fail for.
    pub(crate) options: ExecutionOptions,
}

pub(crate) fn build(steps: &[Step], partitions: Vec<i32>, task: &Task) -> Result<Built> {
    let expressions = Expressions::new(task, partitions);
    let mut builder = Builder { expressions, stack: Vec::new(), results: Vec::new() };
    // For each result on the stack, whether something in it must see every row.
    let (mut needs, mut options) = (Vec::new(), ExecutionOptions::default());
    let mut steps = steps.iter().peekable();
    while let Some(step) = steps.next() {
        builder.expressions.begin(builder.results.len());
        let fragment = match (step, steps.peek()) {
            (Step::Expand(projections), Some(Step::Aggregate { keys, calls })) => {
                steps.next();
                builder.aggregate_expanded(projections, keys, calls)?
            }
            _ => builder.step(step, task)?,
        };
        let inherited = needs.drain(builder.stack.len()..).fold(false, |all, it| all | it);
        options = match step {
            Step::Join(_) if inherited => options.without(FastPath::RuntimeFilters),
            Step::Sort { limit: Some(_), .. } if inherited => options.without(FastPath::TopKBound),
            _ => options,
        };
        needs.push(inherited || fragment.needs_every_row);
        builder.results.push(fragment.plan.clone());
        builder.stack.push(fragment);
    }
    let plan = builder.input()?;
    let Builder { expressions, results, .. } = builder;
    Ok(Built { plan, results, can_fail: expressions.can_fail(), options })
}

impl Builder {
    fn step(&mut self, step: &Step, task: &Task) -> Result<Fragment> {
        let plan = match step {
            Step::Input(input) => {
                let (task, types) = (task.clone(), arrow_types(&input.types));
                let source = JvmSource { task, id: input.id, format: input.format, types };
                let plan = Plan::scan_morsels(Arc::new(source))?;
                return Ok(Fragment { needs_every_row: input.has_effects, ..plan.into() });
            }
            Step::Scan(scan) => {
                let (source, columns) = scan::source(scan, task)?;
                let plan =
                    Plan::new(Node::Scan(photic_plan::Scan { source, columns, filter: None }))?;
                return Ok(Fragment {
                    takes_filters: scan.takes_filters,
                    needs_every_row: !scan.takes_filters,
                    ..plan.into()
                });
            }
            Step::Filter(conditions) => return self.filter(conditions),
            Step::Project(roots) => return self.project(roots),
            Step::Expand(projections) => {
                let input = self.input()?;
                let projections = self.bind_projections(projections, &input)?;
                self.expand(input, projections)?
            }
            Step::Aggregate { keys, calls } => {
                let input = self.input()?;
                self.bind_aggregate(input, keys, calls)?.into_plan()?
            }
            Step::Join(join) => return self.join(join),
            Step::Sort { keys, limit } => {
                let input = self.input()?;
                let mut operands = Operands::new(input.clone());
                let keys = self.sort_keys(keys, &input, &mut operands)?;
                operands.under(|input| Node::Sort { input, keys, limit: *limit })?
            }
            Step::Window(window) => self.window(window)?,
            Step::Unnest { lists, outer } => {
                let input = self.input()?;
                let mut operands = Operands::new(input.clone());
                let lists = self.expressions.bind_all(lists, &input.columns())?;
                let lists = lists.into_iter().map(|list| operands.column(list)).collect();
                let empty = if *outer { EmptyLists::Kept } else { EmptyLists::Dropped };
                operands.under(|input| Node::Unnest { input, lists, empty })?
            }
            &Step::Limit { skip, fetch } => {
                let input = self.pop();
                let plan = Plan::new(Node::Limit { input: input.plan.clone(), skip, fetch })?;
                return Ok(input.over(plan));
            }
            Step::Union(count) => {
                let inputs = (0..*count).map(|_| self.input()).collect::<Result<Vec<_>>>()?;
                Plan::new(Node::Union(inputs.into_iter().rev().collect()))?
            }
        };
        Ok(plan.into())
    }

    fn filter(&mut self, conditions: &[Root]) -> Result<Fragment> {
        let mut rows = self.pop();
        for condition in conditions {
            rows = self.computed(rows, |column| condition.reads.contains(&column))?;
            let predicate = self.expressions.bind(condition, &rows.columns)?;
            let is_free = !predicate.can_fail() && !predicate.is_volatile();
            rows.needs_every_row |= can_fail_in_spark(&predicate);
            let plan = match rows.plan.node() {
                Node::Scan(scan) if is_free && rows.takes_filters => {
                    let predicate = predicate.remap(|column| scan.columns[column]);
                    let filter = TypedExpr::all(scan.filter.iter().cloned().chain([predicate]));
                    let scan = Node::Scan(photic_plan::Scan { filter, ..scan.clone() });
                    self.replace(&rows.plan, scan)?
                }
                _ => Plan::new(Node::Filter { input: rows.plan.clone(), predicate })?,
            };
            rows.plan = plan;
        }
        Ok(rows)
    }

    fn project(&mut self, roots: &[Root]) -> Result<Fragment> {
        let input = self.pop();
        let is_read = |column| roots.iter().any(|it| !it.is_column() && it.reads.contains(&column));
        let input = self.computed(input, is_read)?;
        let columns = self.expressions.bind_all(roots, &input.columns)?;
        let counts_rows = columns.iter().any(numbers_rows);
        let input = Fragment { needs_every_row: input.needs_every_row || counts_rows, ..input };
        // Delta has a struct of each file's metadata made for every row, and then drops it.
        let can_wait =
            |it: &TypedExpr| it.can_fail() && !numbers_rows(it) || it.data_type().is_nested();
        let can_wait: Vec<_> = columns.iter().map(can_wait).collect();
        self.reshaped(Fragment { columns, ..input }, |column| !can_wait[column])
    }

    fn bind_projections(&self, all: &[Vec<Root>], input: &Plan) -> Result<Vec<Vec<TypedExpr>>> {
        let columns = input.columns();
        all.iter().map(|roots| self.expressions.bind_all(roots, &columns)).collect()
    }

    fn expand(&self, input: Plan, projections: Vec<Vec<TypedExpr>>) -> Result<Plan> {
        let input = Plan::new(Node::Shared { id: self.first_shared_id(), input })?;
        let project = |exprs| Plan::new(Node::Project { input: input.clone(), exprs });
        Plan::new(Node::Union(projections.into_iter().map(project).collect::<Result<_>>()?))
    }

    /// The first of the ids of shared subplans that the present step may use.
    fn first_shared_id(&self) -> usize {
        self.results.len() << 32
    }

    fn sort_keys(
        &self,
        keys: &[SortKey],
        input: &Plan,
        operands: &mut Operands,
    ) -> Result<Vec<SortColumn>> {
        let columns = input.columns();
        let bind = |SortKey { key, direction }: &SortKey| {
            let key = self.expressions.bind(key, &columns)?;
            operands.sort_key(key, direction.descending, direction.nulls_first)
        };
        keys.iter().map(bind).collect()
    }
}
