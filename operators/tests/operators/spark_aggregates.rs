//! The aggregates that only Spark has, on more rows than SQL scripts have and between phases.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array, Int64Array, RecordBatch};
use arrow::compute::concat_batches;
use arrow::datatypes::{Float64Type, Int64Type};
use photic_expr::aggregates::GroupIds;
use photic_expr::{Dialect, TypedExpr};
use photic_kernels::context::Context;
use photic_kernels::vector::Flat;
use photic_operators::{AggregateExpr, Expr, PhasedAggregate, Plan, Result, col, lit};

use crate::harness::{executor, table, through_ipc};

fn longs(values: impl IntoIterator<Item = i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(values))
}

fn call<const N: usize>(name: &str, arguments: [Expr; N]) -> AggregateExpr {
    AggregateExpr::function(name, arguments)
}

/// The groups of `g` in order: from all the `parts` at once, and from a partial aggregate of each.
fn whole_and_in_phases(parts: &[Plan], calls: &[AggregateExpr]) -> Result<[RecordBatch; 2]> {
    let spark = |plan: &Plan| plan.clone().with_dialect(Dialect::spark());
    let all = parts[1..].iter().try_fold(spark(&parts[0]), |all, part| all.union(part.clone()))?;
    let phases = PhasedAggregate::new(&all, [col("g")], calls.to_vec())?;
    let mut states = Vec::new();
    for part in parts {
        states.extend(executor(0).collect(&phases.partial(part.clone())?)?);
    }
    let sorted = |plan: Plan| -> Result<_> {
        let plan = plan.sort([col("g")])?;
        Ok(concat_batches(plan.schema(), &executor(2).collect(&plan)?)?)
    };
    let merged = phases.finish(through_ipc(phases.state_schema(), &states))?;
    Ok([sorted(all.aggregate([col("g")], calls.to_vec())?)?, sorted(merged)?])
}

#[test]
fn compaction_keeps_the_counts_and_the_best_rows() -> Result<()> {
    const ROWS: i64 = 60_000;
    // The keys are all different, since the modulus is a prime above the number of rows.
    let (value, key) = (|n: i64| (n * 31 % 1009).isqrt(), |n: i64| n * 7919 % 60_013);
    for groups in [1, 5, 700] {
        let parts = [0..ROWS / 3, ROWS / 3..ROWS].map(|rows| {
            table([
                ("g", longs(rows.clone().map(|n| n % groups))),
                ("x", longs(rows.clone().map(value))),
                ("key", longs(rows.map(key))),
            ])
        });
        let calls = [
            call("mode", [col("x"), lit(true)]),
            call("max_by", [col("x"), col("key"), lit(20)]),
            call("percentile", [col("x"), lit(1.0), col("key")]),
        ];
        for result in whole_and_in_phases(&parts, &calls)? {
            assert_eq!(result.num_rows(), groups as usize);
            for group in 0..groups as usize {
                let mut rows = Vec::from_iter((group as i64..ROWS).step_by(groups as usize));
                let mut counts = BTreeMap::<_, usize>::new();
                rows.iter().for_each(|&n| *counts.entry(value(n)).or_default() += 1);
                let mode = counts.iter().rev().max_by_key(|(_, count)| **count).unwrap().0;
                assert_eq!(result.column(1).as_primitive::<Int64Type>().value(group), *mode);

                let greatest = *counts.last_key_value().unwrap().0 as f64;
                assert_eq!(result.column(3).as_primitive::<Float64Type>().value(group), greatest);

                rows.sort_by_key(|&n| -key(n));
                let best = longs(rows[..20].iter().map(|&n| value(n)));
                assert_eq!(&result.column(2).as_list::<i32>().value(group), &best);
            }
        }
    }
    Ok(())
}

#[test]
fn a_mode_of_few_values_needs_no_room_for_its_rows() -> Result<()> {
    let (cx, values) = (Context::default(), longs((0..1000).map(|n| n % 10)));
    let argument = TypedExpr::column(0, values.data_type().clone());
    let mut accumulator =
        Dialect::spark().aggregate("mode")?.bind(&[argument])?.states()[0].accumulator();
    for _ in 0..500 {
        accumulator.update(
            &cx,
            &GroupIds::single(&cx, 1000),
            &[Flat::import(&cx, &values)?.into()],
        )?;
        // The values alone would come to 4 MB.
        assert!(accumulator.heap_bytes() < 1 << 20);
    }
    Ok(())
}

#[test]
fn the_shape_of_large_close_values_survives() -> Result<()> {
    let deviations = Vec::from_iter((0..3000).map(|n| f64::from(n % 97).powi(2) / 64.0));
    let count = deviations.len() as f64;
    let mean = deviations.iter().sum::<f64>() / count;
    let moment = |power| deviations.iter().map(|it| (it - mean).powi(power)).sum::<f64>() / count;
    let expected = [moment(3) / moment(2).powf(1.5), moment(4) / moment(2).powi(2) - 3.0];

    let parts = [&deviations[..40], &deviations[40..41], &deviations[41..]].map(|part| {
        let values = Float64Array::from_iter_values(part.iter().map(|it| it + 1e9));
        table([("g", longs(part.iter().map(|_| 0))), ("x", Arc::new(values) as _)])
    });
    let calls = [call("skewness", [col("x")]), call("kurtosis", [col("x")])];
    for result in whole_and_in_phases(&parts, &calls)? {
        for (column, expected) in result.columns()[1..].iter().zip(expected) {
            let found = column.as_primitive::<Float64Type>().value(0);
            assert!((found - expected).abs() < 1e-6, "{found} for {expected}");
        }
    }
    Ok(())
}

#[test]
fn a_histogram_keeps_the_count_and_the_sum_of_its_values() -> Result<()> {
    let parts = [0..700, 700..1000].map(|rows| {
        let values = Float64Array::from_iter_values(rows.clone().map(|n| (n * 37 % 1000) as f64));
        table([("g", longs(rows.map(|_| 0))), ("x", Arc::new(values) as _)])
    });
    for result in whole_and_in_phases(&parts, &[call("histogram_numeric", [col("x"), lit(8)])])? {
        let bins = result.column(1).as_list::<i32>().value(0);
        let [centres, heights] =
            [0, 1].map(|at| bins.as_struct().column(at).as_primitive::<Float64Type>().values());
        assert!(centres.len() == 8 && centres.is_sorted());
        assert_eq!(heights.iter().sum::<f64>(), 1000.0);
        let sum: f64 = centres.iter().zip(heights).map(|(centre, height)| centre * height).sum();
        assert!((sum - 499_500.0).abs() < 1e-6, "{sum}");
    }
    Ok(())
}
