//! The built-in aggregates: their meaning in each dialect, and their states between phases.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow::array::{ArrayRef, Int64Array, StringArray};
use arrow::compute::cast;
use arrow::datatypes::DataType::{self, *};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use photic_expr::aggregates::built_in;
use photic_expr::{Dialect, Flavor};
use photic_operators::{
    AggregateExpr, Error, Expr, JoinKind, PhasedAggregate, Plan, Result, Scalar, ScalarFunction,
    avg, col, count, count_all, lit, sum,
};
use photic_plan::{AggregateCall, Phase};

use crate::harness::{executor, table, through_ipc};

const NINES: &str = "99999999999999999999999999999999999999";

/// A table of one column, `x`.
fn values(data_type: &DataType, texts: &[&str]) -> Plan {
    table([("x", cast(&StringArray::from(texts.to_vec()), data_type).unwrap())])
}

/// The one value of `plan` and its type, or "overflow".
fn outcome(plan: &Plan) -> String {
    let batches = match executor(0).collect(plan) {
        Err(Error::Overflow { .. }) => return "overflow".into(),
        batches => batches.unwrap(),
    };
    let (column, options) = (batches[0].column(0), FormatOptions::new().with_null("NULL"));
    format!(
        "{} {}",
        ArrayFormatter::try_new(column, &options).unwrap().value(0),
        column.data_type()
    )
}

/// The outcome when each value is a partial aggregate of its own, and each is merged in turn.
fn outcome_in_phases(
    flavor: Flavor,
    call: AggregateExpr,
    data_type: &DataType,
    texts: &[&str],
) -> Result<String> {
    let phases = PhasedAggregate::new(
        &values(data_type, &[]).with_dialect(Dialect::of(flavor)),
        [],
        [call],
    )?;
    let mut states = Vec::new();
    for text in texts {
        states.extend(executor(0).collect(&phases.partial(values(data_type, &[text]))?)?);
        states =
            executor(0).collect(&phases.merge(through_ipc(phases.state_schema(), &states))?)?;
    }
    Ok(outcome(&phases.finish(through_ipc(phases.state_schema(), &states))?))
}

/// Checks the outcome in each flavor, whole and in phases.
fn check(name: &str, data_type: DataType, texts: &[&str], expected: [&str; 3]) {
    for (&flavor, expected) in Flavor::ALL.iter().zip(expected) {
        let call = AggregateExpr::function(name, [col("x")]);
        let whole = values(&data_type, texts)
            .with_dialect(Dialect::of(flavor))
            .aggregate([], [call.clone()]);
        assert_eq!(outcome(&whole.unwrap()), expected, "{flavor:?} {name} of {texts:?}");
        let phased = outcome_in_phases(flavor, call, &data_type, texts).unwrap();
        assert_eq!(phased, expected, "{flavor:?} {name} of {texts:?} in phases");
    }
}

// The second and third outcomes are what Spark 4 gives, with ANSI mode on and off.
#[test]
fn spark_rounds_a_mean_of_decimals_half_up() {
    for sign in ["", "-"] {
        let (one, [cut, up]) =
            (format!("{sign}1"), ["6", "7"].map(|it| format!("{sign}0.666{it} Decimal128(24, 4)")));
        check("avg", Decimal128(20, 0), &[&one, &one, "0"], [&cut, &up, &up]);
    }
    let [zero, least] = [0, 1].map(|last| format!("0.{last:038}"));
    let [cut, up] = [&zero, &least].map(|it| format!("{it} Decimal128(38, 38)"));
    check("avg", Decimal128(38, 38), &[&least, &zero], [&cut, &up, &up]);
}

#[test]
fn overflow_is_an_error_except_in_spark_without_ansi() {
    let wrapped = format!("{} Int64", i64::MIN);
    check("sum", Int64, &[&i64::MAX.to_string(), "1"], ["overflow", "overflow", &wrapped]);
    check(
        "sum",
        Decimal128(38, 0),
        &[NINES, "1"],
        ["overflow", "overflow", "NULL Decimal128(38, 0)"],
    );
    check("avg", Decimal128(38, 0), &[NINES], ["overflow", "overflow", "NULL Decimal128(38, 4)"]);
    // The mean fits, but Spark's sum does not.
    let most = format!("0.{NINES}");
    let mean = format!("{most} Decimal128(38, 38)");
    check(
        "avg",
        Decimal128(38, 38),
        &[&most, &most],
        [&mean, "overflow", "NULL Decimal128(38, 38)"],
    );
    check("sum", Int8, &["127", "1"], ["128 Int64"; 3]);
}

#[test]
fn a_try_total_is_null_where_it_overflows() -> Result<()> {
    let most = i64::MAX.to_string();
    let cases = [
        ("try_sum", Int64, [&most[..], "1"], "NULL Int64"),
        ("try_sum", Int64, [&most[..], "-1"], "9223372036854775806 Int64"),
        ("try_avg", Decimal128(38, 0), [NINES, "1"], "NULL Decimal128(38, 4)"),
    ];
    for flavor in [Flavor::SparkAnsi, Flavor::SparkLegacy] {
        for (name, data_type, texts, expected) in &cases {
            let call = AggregateExpr::function(*name, [col("x")]);
            assert_eq!(outcome_in_phases(flavor, call, data_type, texts)?, *expected);
        }
    }
    Ok(())
}

#[test]
fn sparks_lists_have_no_nulls_and_may_be_empty() {
    check(
        "array_agg",
        Int32,
        &["null"],
        ["[NULL] List(Int32)", "[] List(Int32)", "[] List(Int32)"],
    );
    check("array_agg", Int32, &[], ["NULL List(Int32)", "[] List(Int32)", "[] List(Int32)"]);
}

#[test]
fn a_total_may_overflow_in_one_phase_and_come_back_in_another() {
    let (most, least) = (i64::MAX.to_string(), i64::MIN.to_string());
    check("sum", Int64, &[&most, &most, &least, &least], ["-2 Int64"; 3]);
    let minus = format!("-{NINES}");
    let there_and_back = [[NINES; 5], [&minus[..]; 5]].concat();
    check(
        "sum",
        Decimal128(38, 0),
        &[&there_and_back[..], &["7"]].concat(),
        ["7 Decimal128(38, 0)"; 3],
    );
    check(
        "sum",
        Decimal128(38, 0),
        &[NINES, "1", "-2"],
        [&format!("{}8 Decimal128(38, 0)", &NINES[1..])[..]; 3],
    );
    // 2^128 more than a small number, which is all that 128 bits would keep.
    let rest = "40282366920938463463374607431768211460";
    check(
        "sum",
        Decimal128(38, 0),
        &[NINES, NINES, NINES, rest],
        ["overflow", "overflow", "NULL Decimal128(38, 0)"],
    );
}

#[test]
fn every_built_in_keeps_the_promises_that_it_declares() -> Result<()> {
    for &flavor in Flavor::ALL {
        for function in built_in(flavor) {
            let run = |(data_type, arguments): &(DataType, Vec<Expr>), texts: &[&str]| {
                let call = AggregateExpr::call(function.clone(), arguments.clone());
                let rows = values(data_type, texts).with_dialect(Dialect::of(flavor));
                rows.aggregate([], [call]).map(|plan| outcome(&plan))
            };
            let shapes = [
                (Int32, vec![col("x")]),
                (Boolean, vec![col("x")]),
                (Int32, vec![col("x").cast(DataType::Utf8), lit(",")]),
                (Int32, vec![col("x"), col("x")]),
                (Int32, vec![col("x"), lit(0.5)]),
                (Int32, vec![col("x"), lit(2)]),
                (Int32, vec![col("x").cast(Utf8).cast(Binary)]),
                (Float32, vec![Expr::function("array", [col("x")])]),
            ];
            let shape = shapes.iter().find(|shape| run(shape, &[]).is_ok()).unwrap();
            let is_same =
                |texts: &[&str]| run(shape, texts).unwrap() == run(shape, &["0", "1"]).unwrap();
            let properties = function.properties();
            let skips_nulls = is_same(&["null", "0", "null", "1", "null"]);
            let promises = [
                (skips_nulls, properties.skips_nulls),
                (is_same(&["0", "1", "1", "1"]), properties.ignores_duplicates),
                (is_same(&["1", "0"]), properties.ignores_order),
                (run(shape, &["0", "1"])? == "2 Int64", properties.counts_rows),
            ];
            // Two values can agree by chance for these, so only what they promise is checked.
            let is_ambiguous = shape.1.len() > 1
                || ["first_value", "last_value", "any_value", "mode"].contains(&function.name());
            for (holds, is_promised) in promises {
                assert!(
                    holds == is_promised || holds && is_ambiguous,
                    "{function:?}: {promises:?}"
                );
            }
            for name in function.names() {
                assert_eq!(Dialect::of(flavor).aggregate(&name.to_uppercase())?, function);
            }
        }
    }
    Ok(())
}

#[test]
fn a_dialect_holds_for_the_steps_that_follow() -> Result<()> {
    let spark = values(&Int32, &["1", "2"]).with_dialect(Dialect::spark());
    let other = values(&Int32, &["1", "2"]).project([col("x").alias("y")])?;
    let joined = spark.join(other, JoinKind::Inner, [(col("x"), col("y"))])?;
    let halves = joined.clone().union(joined)?.sort([col("x") / lit(2)])?.limit(9)?;
    assert_eq!(outcome(&halves.aggregate([], [sum(col("x") / lit(2))])?), "3.0 Float64");
    Ok(())
}

/// Counts the rows that it is called on.
#[derive(Debug, Default)]
struct Tally(AtomicUsize);

impl ScalarFunction for Tally {
    fn name(&self) -> &str {
        "tally"
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(Int64)
    }

    fn invoke(&self, _: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        self.0.fetch_add(rows, Relaxed);
        Ok(Arc::new(Int64Array::from_value(1, rows)))
    }

    fn is_volatile(&self) -> bool {
        true
    }
}

#[test]
fn the_states_of_one_call_see_the_same_volatile_values() -> Result<()> {
    let tally = Arc::new(Tally::default());
    let (input, roll) = (values(&Int32, &["1", "2", "3"]), Expr::call(tally.clone(), []));
    let mean = avg(roll.clone()).filter(roll.gt(lit(0)));
    assert_eq!(outcome(&input.clone().aggregate([], [mean.clone()])?), "1.0 Float64");
    assert_eq!(tally.0.load(Relaxed), 2 * 3);
    assert!(matches!(PhasedAggregate::new(&input, [], [mean]), Err(Error::Unsupported(_))));
    Ok(())
}

#[test]
fn what_is_not_a_state_is_refused() -> Result<()> {
    let input = values(&Int32, &["1"]);
    let phases = PhasedAggregate::new(&input, [], [count_all()])?;
    let error = phases.finish(input.clone()).unwrap_err().to_string();
    assert_eq!(
        error,
        "this phase reads (Int64) and is given (Int32); give it those columns, in that order"
    );

    let nulls = input.clone().project([lit(Scalar::null(Int64))])?;
    let error = executor(0).collect(&phases.finish(nulls)?).unwrap_err().to_string();
    assert_eq!(error, "an aggregate's state has a NULL `count`; pass states on unchanged");

    let function = Dialect::default().aggregate("count")?.clone();
    let distinct = AggregateCall::new(&function, vec![input.column(0)], true, None)?;
    assert!(matches!(distinct.partial(), Err(Error::Unsupported(_))));
    assert!(matches!(distinct.finish(vec![input.column(0)]), Err(Error::InvalidPlan(_))));
    let call = AggregateCall { phase: Phase::Partial(1), distinct: false, ..distinct };
    let node = photic_plan::Aggregate { input, keys: Vec::new(), calls: vec![call] };
    assert!(Plan::new(photic_plan::Node::Aggregate(node)).is_err());
    Ok(())
}

#[test]
fn explain_shows_each_phase() -> Result<()> {
    let input = values(&Int32, &["1"]);
    let calls = [avg(col("x")).alias("m"), count(col("x")).distinct().alias("n")];
    let phases = PhasedAggregate::new(&input, [], calls)?;
    let text = phases.finish(phases.merge(phases.partial(input)?)?)?.to_string();
    let expected = [
        "Aggregate [final avg(m.count, m.sum) AS m, count(DISTINCT n.distinct0) AS n]",
        "Aggregate [merge avg.count(m.count, m.sum) AS m.count, merge avg.sum(m.count, m.sum) AS m.sum] by [n.distinct0]",
        "Aggregate [partial avg.count(x) AS m.count, partial avg.sum(x) AS m.sum] by [x AS n.distinct0]",
        "Scan memory [x]",
    ];
    assert_eq!(Vec::from_iter(text.lines().map(str::trim)), expected);
    Ok(())
}
