//! Random plans give the same rows rewritten as written, and fail no more often.
//!
//! The tables hold a few small integers, so joins match and divisors are often zero. Their
//! statistics are lies, so that every choice by cost goes both ways.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, RecordBatch};
use arrow::datatypes::DataType;
use photic_expr::source::{ColumnStatistics, Statistics};
use photic_expr::{TypedExpr, Value};
use photic_kernels::context::{ExecutionOptions, FastPath};
use photic_reference::{difference, run};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::described;
use photic_operators::{Expr, Result, col, count, count_all, lit, max, min, sum};
use photic_plan::optimize;
use photic_plan::{JoinKind, JoinOn, Node, Plan};

/// Plans to try, unless `PHOTIC_PLANS` asks for more.
const PLANS: u64 = 1000;

struct Generator {
    rng: StdRng,
    names: usize,
    /// Subplans made so far, to be used again.
    earlier: Vec<Plan>,
    /// The scalar subqueries that expressions can read.
    parameters: usize,
}

impl Generator {
    fn below(&mut self, bound: usize) -> usize {
        self.rng.random_range(0..bound)
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("c{}", self.names)
    }

    fn table(&mut self) -> Result<Plan> {
        let rows = self.below(12);
        let columns = [(); 3].map(|()| {
            let values = (0..rows).map(|_| Some(self.below(5) as i32).filter(|&value| value < 4));
            (Arc::new(values.collect::<Int32Array>()) as ArrayRef, self.name())
        });
        let batch = RecordBatch::try_from_iter(columns.map(|(values, name)| (name, values)))?;
        let columns = [(); 3].map(|()| ColumnStatistics {
            min: Some(Value::Int(0)),
            max: Some(Value::Int(10i128.pow(self.below(5) as u32))),
            ..ColumnStatistics::default()
        });
        let exact_rows = self.below(6) == 0;
        let rows = Some(if exact_rows { rows as u64 } else { 10u64.pow(self.below(8) as u32) });
        let scan = Plan::from_batches(batch.schema(), vec![batch])?;
        Ok(described("t", &scan, Statistics { rows, exact_rows, columns: columns.into() }))
    }

    fn column(&mut self, inputs: &[&Plan]) -> Expr {
        let input = inputs[self.below(inputs.len())];
        col(input.schema().field(self.below(input.width())).name())
    }

    fn value(&mut self, inputs: &[&Plan]) -> Expr {
        let (a, b) = (self.column(inputs), self.column(inputs));
        match self.below(20) {
            0 => lit(6) / a,
            1 => a + b,
            2 => a.coalesce(lit(1)),
            3 => Expr::case([(self.condition(inputs, 0), a)], b),
            4 => a.cast(DataType::Int64),
            5 => lit(1),
            6 if self.parameters > 0 => {
                TypedExpr::parameter(self.below(self.parameters), DataType::Int64).into()
            }
            _ => a,
        }
    }

    fn condition(&mut self, inputs: &[&Plan], depth: usize) -> Expr {
        if depth > 0 && self.below(3) > 0 {
            let [a, b, c] = [(); 3].map(|()| self.condition(inputs, depth - 1));
            return match self.below(5) {
                0 => a.or(b),
                1 => a.clone().and(b).or(a.and(c)),
                2 => !a,
                _ => a.and(b),
            };
        }
        let (a, constant) = (self.value(inputs), lit(self.below(4) as i32));
        match self.below(10) {
            0 => a.is_null(),
            1 => a.is_not_null(),
            2 | 3 => a.eq(self.value(inputs)),
            4 => a.is_not_distinct_from(self.value(inputs)),
            5 => a.lt_eq(self.value(inputs)),
            6 => a.in_list([0, 1, 3]),
            7 => a.gt_eq(constant),
            _ => a.not_eq(lit(0)),
        }
    }

    fn project(&mut self, input: Plan, width: usize) -> Result<Plan> {
        let exprs: Vec<_> = (0..width).map(|_| self.value(&[&input]).alias(self.name())).collect();
        input.project(exprs)
    }

    fn aggregate(&mut self, input: Plan) -> Result<Plan> {
        let (keys, calls) = (self.below(4), 1 + self.below(2));
        let keys: Vec<_> = (0..keys).map(|_| self.value(&[&input]).alias(self.name())).collect();
        let call = |_| {
            let argument = self.value(&[&input]);
            let call = match self.below(8) {
                0 => min(argument),
                1 => max(argument),
                2 => count(argument),
                3 => count(argument).distinct(),
                4 => count_all().filter(self.condition(&[&input], 0)),
                5 => sum(argument),
                _ => count_all(),
            };
            call.alias(self.name())
        };
        let calls: Vec<_> = (0..calls).map(call).collect();
        input.aggregate(keys, calls)
    }

    fn join(&mut self, left: Plan, right: Plan) -> Result<Plan> {
        use JoinKind::*;
        let kinds = [Left, Left, Right, Full, Semi, Anti, NullAwareAnti, Mark];
        let kind = kinds.get(self.below(16)).copied().unwrap_or(Inner);
        let keys = if kind == NullAwareAnti { 1 } else { [0, 1, 1, 1, 1, 2][self.below(6)] };
        let mut on = JoinOn::keys((0..keys).map(|_| (self.value(&[&left]), self.value(&[&right]))));
        match self.below(8) {
            _ if kind == NullAwareAnti => {}
            0 => on = on.nulls_equal(),
            1 | 2 => on = on.filter(self.condition(&[&left, &right], 1)),
            _ => {}
        }
        let mut columns: Vec<_> = names(&left).map(col).collect();
        let mut joined = left.join(right, kind, on)?;
        if kind == Mark {
            if let Some(test) = [col("mark"), !col("mark")].into_iter().nth(self.below(4)) {
                joined = joined.filter(test)?;
            }
            columns.push(col("mark").cast(DataType::Int32).alias(self.name()));
            joined = joined.project(columns)?;
        }
        Ok(joined)
    }

    fn plan(&mut self, depth: usize) -> Result<Plan> {
        if !self.earlier.is_empty() && self.below(10) == 0 {
            let at = self.below(self.earlier.len());
            let again = self.earlier[at].clone();
            let renamed: Vec<_> = names(&again).map(|name| col(name).alias(self.name())).collect();
            return again.project(renamed);
        }
        let Some(depth) = depth.checked_sub(1) else { return self.table() };
        let input = self.plan(depth)?;
        let plan = match self.below(14) {
            0..3 => {
                let condition = self.condition(&[&input], 2);
                input.filter(condition)?
            }
            3 => self.project(input, 3)?,
            4 | 5 => self.aggregate(input)?,
            6 => {
                let other = self.plan(depth / 2)?;
                let other = self.project(other, input.width())?;
                input.union(other)?
            }
            7 => {
                // Sorted by every column, so that the rows that pass the limit are determined.
                let keys: Vec<_> = names(&input).map(|name| col(name).desc()).collect();
                let sorted = self.project(input.sort(keys)?, 3)?;
                sorted.offset(self.below(2))?.limit(self.below(8))?
            }
            _ => {
                let other = self.below(depth.min(2) + 1);
                let other = self.plan(other)?;
                if self.below(3) == 0 { self.join(other, input)? } else { self.join(input, other)? }
            }
        };
        if self.parameters == 0 {
            self.earlier.push(plan.clone());
        }
        Ok(plan)
    }

    fn query(&mut self) -> Result<Plan> {
        let depth = 1 + self.below(6);
        if self.below(5) > 0 {
            let plan = self.plan(depth)?;
            return if self.below(3) == 0 { self.aggregate(plan) } else { Ok(plan) };
        }
        let rows = self.plan(2)?;
        let greatest = max(self.column(&[&rows]).cast(DataType::Int64));
        let value = rows.aggregate([], [greatest])?;
        self.parameters = 1;
        Plan::new(Node::WithParameter { id: 0, value, input: self.plan(depth)? })
    }

    fn options(&mut self) -> ExecutionOptions {
        let off = FastPath::ALL.iter().filter(|_| self.below(10) == 0);
        off.fold(ExecutionOptions::default(), |options, &fast_path| options.without(fast_path))
    }
}

fn names(plan: &Plan) -> impl Iterator<Item = &String> {
    plan.schema().fields().iter().map(|field| field.name())
}

fn run_vectorized(plan: &Plan) -> std::result::Result<Vec<photic_reference::Row>, String> {
    let batches = photic_operators::Executor::new()
        .run_as_is(plan)
        .and_then(|rows| rows.blocking().collect::<photic_operators::Result<Vec<_>>>());
    batches.map(|batches| photic_reference::rows_of(&batches)).map_err(|error| error.to_string())
}

#[test]
fn rewrites_keep_the_rows() {
    let plans = std::env::var("PHOTIC_PLANS").map_or(PLANS, |plans| plans.parse().unwrap());
    let (mut texts, mut with_rows) = (String::new(), 0);
    for seed in 0..plans {
        let rng = StdRng::seed_from_u64(seed);
        let mut generator = Generator { rng, names: 0, earlier: Vec::new(), parameters: 0 };
        let written = generator.query().unwrap();
        let once = optimize(&written, &generator.options()).unwrap();
        let twice = optimize(&once, &generator.options()).unwrap();
        let Ok(expected) = run(&written) else { continue };
        for plan in [&once, &twice] {
            assert_eq!(plan.schema(), written.schema());
            // The row executor has no states of aggregates to merge.
            let rows = if plan.to_string().contains("final ") {
                run_vectorized(plan)
            } else {
                run(plan).map_err(|error| error.to_string())
            };
            let fault = rows.map_or_else(Some, |rows| difference(&expected, &rows));
            assert_eq!(fault, None, "seed {seed}:\n{written}\nbecame\n{plan}");
        }
        with_rows += u64::from(!expected.is_empty());
        texts += &once.to_string();
    }
    assert!(with_rows > plans / 3, "only {with_rows} plans had rows");
    for sign in ["Shared", "AS partial ", "build left", "Scan memory []", "] limit"] {
        assert!(texts.contains(sign), "no plan has `{sign}`");
    }
}
