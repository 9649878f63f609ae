//! Large queries run, and those past a limit are refused, on a thread's ordinary stack.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, StringArray};
use photic_operators::{JoinKind, Plan, Result, col, lit, max};

use crate::harness::{executor, finishes, table};

fn numbers() -> Plan {
    table([("x", Arc::new(Int64Array::from_iter_values(0..10)) as ArrayRef)])
}

fn run(plan: Result<Plan>) -> Result<Vec<RecordBatch>> {
    finishes(move || {
        let (executor, plan) = (executor(2), plan?);
        let stream = executor.run(&plan)?;
        let profile = stream.profile();
        let batches = stream.blocking().collect();
        assert!(!format!("{plan}{profile}").is_empty());
        batches
    })
}

fn count(plan: Result<Plan>) -> usize {
    run(plan).unwrap().iter().map(RecordBatch::num_rows).sum()
}

#[test]
fn a_long_list_and_a_long_chain_work() {
    assert_eq!(count(numbers().filter(col("x").in_list((0..100_000).map(|x| x * 3)))), 4);
    let terms = (0..1000).map(|x| (col("x") + lit(x)).eq(lit(2 * x + 5)));
    assert_eq!(count(numbers().filter(terms.reduce(|a, b| a.or(b)).unwrap())), 5);
}

#[test]
fn thousands_of_columns_work() {
    let wide = numbers().project((0..5000).map(|at| (col("x") + lit(at)).alias(format!("c{at}"))));
    let batches = run(wide.unwrap().sort([col("c4999").desc()])).unwrap();
    assert_eq!((batches[0].num_columns(), batches[0].num_rows()), (5000, 10));
}

#[test]
fn a_string_of_100_mb_works() {
    let long = "x".repeat(100_000_000);
    let rows = table([("s", Arc::new(StringArray::from(vec!["a", &long])) as ArrayRef)]);
    let batches = run(rows.aggregate([col("s")], []).unwrap().sort([col("s").desc()])).unwrap();
    assert!(batches[0].column(0).as_string::<i32>().value(0) == long);
}

#[test]
fn a_deep_plan_runs_and_a_deeper_one_is_refused() {
    let other = numbers().project([col("x").alias("y")]).unwrap();
    let step = |plan: Plan, number: usize| match number % 5 {
        0 => plan.aggregate([col("x")], [max(col("x")).alias("most")]),
        1 => plan.project([col("most").alias("x")]),
        2 => plan.join(other.clone(), JoinKind::Semi, [(col("x"), col("y"))]),
        3 => plan.limit(100),
        _ => plan.filter(col("x").gt_eq(lit(0))),
    };
    assert_eq!(count((0..900).try_fold(numbers(), step)), 10);
    let error = (0..100_000).try_fold(numbers(), step).unwrap_err().to_string();
    assert!(error.starts_with("a plan is over 1000 steps deep"), "{error}");
}

#[test]
fn a_deep_type_runs_and_a_deeper_one_is_refused() {
    use arrow::datatypes::DataType;
    let nested = |depth| (0..depth).fold(DataType::Int32, |item, _| DataType::new_list(item, true));
    let nulls =
        |depth| numbers().project([col("x"), lit(photic_operators::Scalar::null(nested(depth)))]);
    assert_eq!(count(nulls(100).and_then(|plan| plan.sort([col("x")]))), 10);
    assert!(nulls(101).unwrap_err().to_string().starts_with("a type is nested over 100 deep"));
}
