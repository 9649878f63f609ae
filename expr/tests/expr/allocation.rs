//! Once warm, filters and numeric arithmetic allocate nothing.

use arrow::array::{Decimal128Array, DictionaryArray, Float64Array, Int32Array, StringArray};
use arrow::datatypes::Int32Type;
use photic_expr::{Evaluator, Predicate};
use photic_expr::{Expr, col, lit};
use photic_kernels::context::Context;

use crate::harness::{array, import, table};

#[test]
fn a_warm_filter_and_projection_allocate_nothing() {
    let rows = || 0..1000;
    let prices = Decimal128Array::from_iter_values(rows().map(|n| i128::from(n) * 9999));
    let modes: DictionaryArray<Int32Type> =
        rows().map(|n| ["air", "rail", "sea"][n as usize % 3]).collect();
    let input = table([
        ("n", array(Int32Array::from_iter(rows().map(|n| (n % 9 > 0).then_some(n))))),
        ("x", array(Float64Array::from_iter_values(rows().map(f64::from)))),
        ("price", array(prices.with_precision_and_scale(15, 2).unwrap())),
        ("mode", array(modes)),
        ("note", array(StringArray::from_iter_values(rows().map(|n| format!("this is note {n}"))))),
    ]);
    let bind = |expr: Expr| expr.bind(&input.schema()).unwrap();
    let filter = col("n").between(lit(10), lit(900)).and(col("mode").in_list(["air", "sea"]));
    let filter =
        filter.and(col("note").like(lit("%note%1%"))).and((col("n") % col("n")).eq(lit(0)));
    let revenue = col("price") * (lit(1) - col("price"));
    let chosen = Expr::case([(col("x").gt(lit(500)), revenue.clone())], lit(0));
    let mut predicate = Predicate::new(&bind(filter)).unwrap();
    let mut evaluator = Evaluator::new(&[revenue, chosen, col("x") / col("n")].map(bind)).unwrap();

    let mut cx = Context::default();
    let (source, mut out) = (import(&cx, &input), Vec::new());
    let mut batch = source.clone();
    let counts = [(); 4].map(|()| {
        let allocations = allocation_counter::measure(|| {
            cx.reset_arena();
            out.clear();
            batch.reset(source.len);
            batch.columns.extend_from_slice(&source.columns);
            batch.selection = Some(predicate.select(&cx, &batch).unwrap());
            batch.compact(&cx).unwrap();
            evaluator.evaluate(&cx, &batch, &mut out).unwrap();
        });
        allocations.count_total
    });
    assert!(batch.len > 0 && counts[0] > 0, "the first batch fills the pool");
    assert_eq!(counts[2..], [0, 0]);
}
