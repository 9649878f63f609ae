//! Runs a plan by having each node lend its rows, one at a time, to the node above.

use std::sync::Arc;

use arrow::array::ArrayRef;
use futures::executor::block_on_stream;
use photic_expr::TypedExpr;
use photic_expr::source::{MorselSource, ScanRequest};
use photic_kernels::context::{Context, ExecutionOptions};
use photic_kernels::memory::FixedPool;
use photic_kernels::vector::Batch;
use photic_kernels::{Error, Result};
use photic_plan::{EmptyLists, Node, Plan, Scan};

use crate::arrays::values_of;
use crate::expr::{Expr, Parameters, evaluate_all};
use crate::scope::{Emit, Scope};
use crate::{Row, Value, aggregate, join, sort, window};

/// The rows of a plan. It blocks while it reads the plan's sources.
pub fn run(plan: &Plan) -> Result<Vec<Row>> {
    RowExecutor::load(plan)?.run()
}

/// A plan whose input is in memory as rows, so that running it can be timed alone.
pub struct RowExecutor {
    plan: Plan,
    tables: Vec<Table>,
}

impl RowExecutor {
    /// Reads the columns that the plan's scans need, unfiltered.
    pub fn load(plan: &Plan) -> Result<Self> {
        let (mut tables, mut pending) = (Vec::<Table>::new(), vec![plan]);
        while let Some(plan) = pending.pop() {
            match plan.node() {
                Node::Scan(scan) if !tables.iter().any(|table| table.serves(scan)) => {
                    tables.push(Table::load(scan)?);
                }
                node => pending.extend(node.inputs()),
            }
        }
        Ok(Self { plan: plan.clone(), tables })
    }

    /// Runs the plan.
    pub fn run(&self) -> Result<Vec<Row>> {
        self.scope().collect(&self.plan)
    }

    /// Runs the plan, and lends each row to `take` without a copy.
    pub fn for_each(&self, mut take: impl FnMut(&[Value])) -> Result<()> {
        self.scope().run(&self.plan, &mut |row| {
            take(row);
            Ok(())
        })
    }

    fn scope(&self) -> Bindings<'_> {
        Bindings { tables: &self.tables, parameters: Parameters::new() }
    }
}

/// The tables, and the values of the scalar subqueries above a node.
struct Bindings<'a> {
    tables: &'a [Table],
    parameters: Parameters,
}

impl Scope for Bindings<'_> {
    fn expr(&self, expr: &TypedExpr) -> Expr {
        Expr::new(expr, &self.parameters)
    }

    fn run(&self, plan: &Plan, emit: Emit) -> Result<()> {
        match plan.node() {
            Node::Scan(scan) => self.scan(scan, emit),
            Node::Filter { input, predicate } => {
                let predicate = self.expr(predicate);
                self.run(input, &mut |row| if predicate.holds(row)? { emit(row) } else { Ok(()) })
            }
            Node::Project { input, exprs } => {
                let exprs: Vec<_> = exprs.iter().map(|expr| self.expr(expr)).collect();
                let mut output = Row::new();
                self.run(input, &mut |row| {
                    evaluate_all(&exprs, row, &mut output)?;
                    emit(&output)
                })
            }
            Node::Aggregate(node) => aggregate::run(self, node, emit),
            Node::Join(node) => join::run(self, node, emit),
            Node::Sort { input, keys, limit } => sort::run(self, input, keys, *limit, emit),
            Node::Window { input, window } => window::run(self, input, window, emit),
            Node::Unnest { input, lists, empty } => {
                self.run(input, &mut |row| unnest(row, lists, *empty, emit))
            }
            Node::Limit { input, skip, fetch } => {
                let kept = *skip..fetch.map_or(usize::MAX, |fetch| skip.saturating_add(fetch));
                let mut position = 0;
                self.run(input, &mut |row| {
                    position += 1;
                    if kept.contains(&(position - 1)) { emit(row) } else { Ok(()) }
                })
            }
            Node::Union(inputs) => inputs.iter().try_for_each(|input| self.run(input, emit)),
            Node::WithParameter { id, value, input } => {
                let mut parameters = self.parameters.clone();
                parameters.insert(*id, self.scalar(value)?);
                Bindings { tables: self.tables, parameters }.run(input, emit)
            }
            Node::Shared { input, .. } => self.run(input, emit),
            Node::Extension { operator, .. } => Err(Error::Unsupported(format!(
                "the row executor cannot run the operator `{}`; leave it out",
                operator.name()
            ))),
        }
    }
}

impl Bindings<'_> {
    fn scan(&self, scan: &Scan, emit: Emit) -> Result<()> {
        let table = self.tables.iter().find(|table| table.serves(scan)).expect("it was loaded");
        let moved = |column| table.columns.iter().position(|&c| c == column).expect("it was read");
        let filter = scan.filter.as_ref().map(|filter| self.expr(&filter.remap(moved)));
        let width = table.columns.len();
        for row in 0..table.rows {
            let row = &table.values[row * width..][..width];
            if filter.as_ref().map_or(Ok(true), |filter| filter.holds(row))? {
                emit(&row[..scan.columns.len()])?;
            }
        }
        Ok(())
    }

    fn scalar(&self, subquery: &Plan) -> Result<Value> {
        match &self.collect(subquery)?[..] {
            [] => Ok(Value::Null),
            [row] => Ok(row[0].clone()),
            _ => Err(Error::InvalidValue("a scalar subquery has several rows; limit it".into())),
        }
    }
}

fn unnest(row: &[Value], lists: &[usize], empty: EmptyLists, emit: Emit) -> Result<()> {
    let items = |&list: &usize| if let Value::List(items) = &row[list] { &items[..] } else { &[] };
    let has_null = lists.iter().any(|&list| row[list].is_null());
    let is_kept = empty == EmptyLists::Kept || empty == EmptyLists::KeptIfNull && has_null;
    let count = lists.iter().map(|list| items(list).len()).fold(is_kept.into(), usize::max);
    (0..count).try_for_each(|at| {
        let added = lists.iter().map(|list| items(list).get(at).cloned().unwrap_or(Value::Null));
        emit(&Row::from_iter(row.iter().cloned().chain(added)))
    })
}

/// Some columns of a source, laid out row after row.
struct Table {
    source: Arc<dyn MorselSource>,
    columns: Vec<usize>,
    values: Vec<Value>,
    rows: usize,
}

impl Table {
    /// What a scan returns, then what only its filter reads.
    fn columns_for(scan: &Scan) -> Vec<usize> {
        let filtered = scan.filter.iter().flat_map(TypedExpr::columns);
        scan.columns.iter().copied().chain(filtered.filter(|c| !scan.columns.contains(c))).collect()
    }

    fn serves(&self, scan: &Scan) -> bool {
        Arc::ptr_eq(&self.source, &scan.source) && self.columns == Self::columns_for(scan)
    }

    fn load(scan: &Scan) -> Result<Self> {
        let (source, columns) = (scan.source.clone(), Self::columns_for(scan));
        let morsels = source.scan(ScanRequest {
            columns: columns.clone(),
            filter: None,
            runtime_filters: Vec::new(),
            limit: None,
            workers: 1,
            options: ExecutionOptions::default(),
            memory: FixedPool::unlimited(),
            spill_dir: None,
            counters: Arc::default(),
        })?;
        let mut table = Self { source, columns, values: Vec::new(), rows: 0 };
        let (mut cx, mut batch) = (Context::default(), Batch::default());
        for morsel in block_on_stream(morsels) {
            let mut morsel = morsel?;
            while morsel.next(&cx, &mut batch)? {
                batch.compact(&cx)?;
                table.append(&table.export(&cx, &batch)?, batch.len);
                cx.reset_arena();
            }
        }
        Ok(table)
    }

    fn export(&self, cx: &Context, batch: &Batch) -> Result<Vec<ArrayRef>> {
        let schema = self.source.schema();
        let types = self.columns.iter().map(|&c| crate::expr::plain(schema.field(c).data_type()));
        batch.columns.iter().zip(types).map(|(v, t)| v.flatten(cx)?.export(cx, &t)).collect()
    }

    fn append(&mut self, arrays: &[ArrayRef], rows: usize) {
        let columns: Vec<_> = arrays.iter().map(values_of).collect();
        for row in 0..rows {
            self.values.extend(columns.iter().map(|column| column[row].clone()));
        }
        self.rows += rows;
    }
}
