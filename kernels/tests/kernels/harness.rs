//! Seeded properties, and short ways to run one expression.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use photic_kernels::context::{Context, Switches};
use photic_kernels::expr::{Evaluator, Predicate};
use photic_kernels::vector::{Batch, Vector};
use photic_kernels::{Expr, Result, SimdLevel};
use photic_reference::{Value, rows_of};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use rand::SeedableRng;
use rand::rngs::StdRng;

/// Checks `property` on the same `cases` values every time, or on `PROPTEST_CASES` of them.
pub(crate) fn check<S: Strategy>(cases: u32, strategy: S, property: impl Fn(S::Value)) {
    let mut config =
        Config { failure_persistence: None, rng_seed: RngSeed::Fixed(1), ..Config::default() };
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = cases;
    }
    let outcome = TestRunner::new(config).run(&strategy, |value| {
        property(value);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

/// [`check`], for inputs that are easier to draw than to describe. A failure names its seed.
pub(crate) fn check_seeds(cases: u32, property: impl Fn(&mut StdRng)) {
    check(cases, any::<u64>().no_shrink(), |seed| property(&mut StdRng::seed_from_u64(seed)));
}

pub(crate) fn switches(level: SimdLevel) -> Switches {
    let mut switches = Switches::default();
    switches.simd = level;
    switches
}

pub(crate) fn array(array: impl arrow::array::Array + 'static) -> ArrayRef {
    Arc::new(array)
}

pub(crate) fn table<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

pub(crate) fn import(cx: &Context, table: &RecordBatch) -> Batch {
    let columns = table.columns().iter().map(|array| Vector::import(cx, array).unwrap());
    Batch { columns: columns.collect(), len: table.num_rows(), selection: None }
}

pub(crate) fn values_of(array: &ArrayRef) -> Vec<Value> {
    rows_of(&[table([("value", array.clone())])]).into_iter().flatten().collect()
}

/// The values of `expr` as Arrow prints them, with commas between.
pub(crate) fn evaluate(table: &RecordBatch, expr: Expr) -> Result<String> {
    let (cx, expr, mut out) = (Context::default(), expr.bind(&table.schema())?, Vec::new());
    Evaluator::new(std::slice::from_ref(&expr))?.evaluate(&cx, &import(&cx, table), &mut out)?;
    let result = out[0].flatten(&cx)?.export(&cx, expr.data_type())?;
    let options = arrow::util::display::FormatOptions::new().with_null("NULL");
    let formatter = arrow::util::display::ArrayFormatter::try_new(&result, &options)?;
    Ok((0..result.len()).map(|row| formatter.value(row).to_string()).collect::<Vec<_>>().join(", "))
}

/// The rows for which `expr` is TRUE.
pub(crate) fn select(table: &RecordBatch, expr: Expr) -> Result<Vec<usize>> {
    let cx = Context::default();
    Ok(Predicate::new(&expr.bind(&table.schema())?)?
        .select(&cx, &import(&cx, table))?
        .ones()
        .collect())
}
