//! Wrong answers that engines are prone to, each as the smallest query that shows it.
//!
//! The answers are written out, so these tests check the row executor as well.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, BooleanArray, Date32Array, Decimal128Array, DictionaryArray, Float32Array,
    Float64Array, Int8Array, Int64Array, StringArray, StringViewArray,
};
use arrow::datatypes::{DataType, Int64Type};
use photic_expr::source::Statistics;
use photic_kernels::context::ExecutionOptions;
use photic_operators::{Expr, JoinKind, JoinOn, Plan, avg, col, count, count_all, lit, sum};
use photic_plan::{Join, Node, Side};
use photic_reference::Row;

use crate::harness::{self, Way};
use crate::zealous::Zealous;

fn table<const N: usize>(columns: [(&str, ArrayRef); N]) -> Plan {
    Zealous::scan(&harness::table(columns), Statistics::default(), true)
}

fn ints(values: impl Into<Int64Array>) -> ArrayRef {
    Arc::new(values.into())
}

fn floats(values: impl Into<Float64Array>) -> ArrayRef {
    Arc::new(values.into())
}

fn strings(values: impl Into<StringViewArray>) -> ArrayRef {
    Arc::new(values.into())
}

fn decimals(values: Vec<i128>, digits: u8) -> ArrayRef {
    Arc::new(Decimal128Array::from(values).with_precision_and_scale(digits, 0).unwrap())
}

/// Each way to run `plan`, with each choice of build side if it ends in a join.
fn variants(plan: &Plan) -> Vec<(Way, Plan)> {
    let plans = match plan.node() {
        Node::Join(join) => [Side::Left, Side::Right]
            .map(|build| Plan::new(Node::Join(Join { build, ..join.clone() })).unwrap())
            .to_vec(),
        _ => vec![plan.clone()],
    };
    let mut variants = Vec::new();
    for (threads, batch_rows) in [(1, 1), (3, 2), (2, 4096)] {
        let mut options = ExecutionOptions::default();
        options.batch_rows = batch_rows;
        for optimize in [false, true] {
            let way = Way { threads, options, optimize };
            variants.extend(plans.iter().map(|plan| (way, plan.clone())));
        }
    }
    variants
}

/// Checks the rows against their text, in ascending order unless the plan ends in a sort.
#[track_caller]
fn assert_rows(plan: photic_operators::Result<Plan>, expected: &str) {
    let plan = plan.unwrap();
    let text = |mut rows: Vec<Row>| {
        if !matches!(plan.node(), Node::Sort { .. }) {
            rows.sort();
        }
        rows.iter().map(|row| format!("{row:?}")).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(text(photic_reference::run(&plan).unwrap()), expected, "the row executor");
    for (way, plan) in variants(&plan) {
        assert_eq!(text(way.run(&plan).unwrap()), expected, "{way:?}\n{plan}");
    }
}

#[track_caller]
fn assert_fails(plan: photic_operators::Result<Plan>, cause: &str) {
    let plan = plan.unwrap();
    let ours = variants(&plan).into_iter().map(|(way, plan)| way.run(&plan));
    for result in ours.chain([photic_reference::run(&plan)]) {
        let message = result.expect_err("the query has no answer").to_string();
        assert!(message.contains(cause), "{message}");
    }
}

fn on_keys() -> JoinOn {
    JoinOn::keys([(col("a"), col("b"))])
}

#[test]
fn signed_zeros_and_nans_are_one_key_each() {
    let values = || floats(vec![0.0, -0.0, f64::NAN, -f64::NAN]);
    let (left, right) = (table([("a", values())]), table([("b", values())]));
    assert_rows(left.clone().aggregate([], [count(col("a")).distinct()]), "[2]");
    let groups = left.clone().aggregate([col("a")], [count_all().alias("rows")]).unwrap();
    assert_rows(groups.project([col("rows")]), "[2] [2]");
    let pairs = left.join(right, JoinKind::Inner, on_keys()).unwrap();
    assert_rows(pairs.aggregate([], [count_all()]), "[8]");
}

#[test]
fn nan_is_above_every_number() {
    let numbers = table([("x", floats(vec![-f64::NAN, 1.0, f64::INFINITY]))]);
    assert_rows(numbers.clone().filter(col("x").gt(lit(2.0))), "[inf] [NaN]");
    assert_rows(numbers.clone().sort([col("x").desc()]), "[NaN] [inf] [1.0]");
    assert_rows(numbers.sort([col("x").desc()]).unwrap().limit(1), "[NaN]");
}

#[test]
fn a_top_k_bound_keeps_nulls_that_come_first() {
    let numbers = table([("x", ints(vec![Some(1), Some(2), Some(3), Some(4), None]))]);
    assert_rows(numbers.sort([col("x").asc().nulls_first()]).unwrap().limit(1), "[NULL]");
}

#[test]
fn a_runtime_filter_respects_not_in() {
    let not_in = |left: Vec<Option<i64>>, right: Vec<Option<i64>>| {
        let (left, right) = (table([("a", ints(left))]), table([("b", ints(right))]));
        left.join(right, JoinKind::NullAwareAnti, on_keys())
    };
    assert_rows(not_in(vec![Some(1), Some(2), Some(3)], vec![Some(2), None]), "");
    assert_rows(not_in(vec![Some(5), None], vec![Some(2), Some(3)]), "[5]");
    assert_rows(not_in(vec![Some(5), None], vec![]), "[NULL] [5]");
}

#[test]
fn a_runtime_filter_keeps_nulls_that_are_equal() {
    let left = table([("a", ints(vec![Some(1), None]))]);
    let right = table([("b", ints(vec![Some(2), None]))]);
    assert_rows(left.join(right, JoinKind::Semi, on_keys().nulls_equal()), "[NULL]");
}

#[test]
fn a_key_range_may_span_every_integer() {
    let extremes = |name| table([(name, ints(vec![i64::MIN, i64::MAX]))]);
    let (min, max) = (i64::MIN, i64::MAX);
    let pairs = extremes("a").join(extremes("b"), JoinKind::Inner, on_keys());
    assert_rows(pairs, &format!("[{min}, {min}] [{max}, {max}]"));
    let groups = extremes("a").aggregate([col("a")], [count_all()]);
    assert_rows(groups, &format!("[{min}, 1] [{max}, 1]"));
}

#[test]
fn a_sum_that_overflows_is_an_error() {
    let largest = 10i128.pow(38) - 1;
    // Four of these wrap 128 bits round to a number that looks valid.
    for values in
        [decimals(vec![largest; 2], 38), decimals(vec![largest; 4], 38), ints(vec![i64::MAX; 2])]
    {
        let values = table([("x", values)]);
        assert_fails(values.clone().aggregate([], [sum(col("x"))]), "overflows");
        assert_fails(values.aggregate([col("x")], [sum(col("x"))]), "overflows");
    }
}

#[test]
fn a_sum_that_fits_may_overflow_on_the_way() {
    let values = table([("x", ints(vec![i64::MAX, i64::MAX, -i64::MAX, -i64::MAX, 7]))]);
    assert_rows(values.aggregate([], [sum(col("x"))]), "[7]");
    let large = 10i128.pow(38) - 1;
    let values = table([("x", decimals(vec![large, large, -large, -large, 7], 38))]);
    assert_rows(values.aggregate([], [sum(col("x"))]), "[7]");
}

#[test]
fn an_average_has_room_for_its_sum() {
    let values = table([("x", decimals(vec![99_999; 21_476], 5))]);
    assert_rows(values.aggregate([], [avg(col("x"))]), "[999990000]");
}

#[test]
fn a_sliced_array_keeps_its_nulls() {
    let values = ints((0..200).map(|x| (x % 3 != 0).then_some(x)).collect::<Vec<_>>());
    for start in 1..=65 {
        let kept = (start..start + 70).filter(|x| x % 3 != 0 && *x > 5);
        let expected = format!("[{}, {}]", kept.clone().count(), kept.sum::<usize>());
        let rows = table([("x", values.slice(start, 70))]).filter(col("x").gt(lit(5))).unwrap();
        assert_rows(rows.aggregate([], [count_all(), sum(col("x"))]), &expected);
    }
}

#[test]
fn a_shared_subexpression_stays_in_its_case() {
    let guarded =
        |otherwise: i64| Expr::case([(col("b").gt(lit(0)), col("a") / col("b"))], lit(otherwise));
    let rows = table([("a", ints(vec![6, 1])), ("b", ints(vec![2, 0]))]);
    assert_rows(rows.project([guarded(-1), guarded(-2)]), "[-1, -2] [3, 3]");
}

#[test]
fn a_row_that_was_filtered_out_raises_no_error() {
    let flat = strings(vec!["123", "pony"]);
    let coded: DictionaryArray<arrow::datatypes::Int8Type> =
        ["123", "pony"].repeat(50).into_iter().collect();
    for (words, expected) in [(flat, "[1]"), (Arc::new(coded) as ArrayRef, "[50]")] {
        let digits = table([("s", words)]).filter(col("s").lt(lit("a"))).unwrap();
        let large = digits.filter(col("s").cast(DataType::Int64).gt(lit(100))).unwrap();
        assert_rows(large.aggregate([], [count_all()]), expected);
    }
}

#[test]
fn a_conjunct_that_can_fail_runs_last() {
    let rows = table([("a", ints(vec![6, 1])), ("b", ints(vec![2, 0]))]);
    let unguarded = (col("a") / col("b")).gt(lit(1));
    let plan = rows.clone().filter(unguarded.clone().and(col("b").not_eq(lit(0)))).unwrap();
    for (way, plan) in variants(&plan) {
        assert_eq!(format!("{:?}", way.run(&plan).unwrap()), "[[6, 2]]", "{way:?}");
    }
    assert_fails(rows.filter(unguarded), "division by zero");
}

#[test]
fn try_hides_no_error_of_an_earlier_step() {
    let rows = table([("n", ints(vec![1, 0]))]).project([(lit(10) / col("n")).alias("q")]).unwrap();
    let tried = (col("q") + lit(1)).or_null();
    assert_fails(rows.clone().project([tried.clone()]), "division by zero");
    let failed = rows.filter(tried.is_null()).unwrap();
    assert_fails(failed.aggregate([], [count_all()]), "division by zero");
}

/// False for every number, except that it fails a whole batch that has a negative one.
#[derive(Debug)]
struct Picky;

impl photic_operators::ScalarFunction for Picky {
    fn name(&self) -> &str {
        "picky"
    }

    fn return_type(&self, _: &[DataType]) -> photic_operators::Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn invoke(&self, arguments: &[ArrayRef], rows: usize) -> photic_operators::Result<ArrayRef> {
        match arguments[0].as_primitive::<Int64Type>().values().iter().any(|n| *n < 0) {
            true => Err(photic_operators::Error::external("a negative number")),
            false => Ok(Arc::new(BooleanArray::from(vec![false; rows]))),
        }
    }
}

#[test]
fn an_early_filter_leaves_no_part_of_a_group() {
    let rows = table([("k", ints(vec![-1, 7, -1, -1, 7, 7, 8, 8]))]);
    let groups = rows.aggregate([col("k")], [count_all().alias("n")]).unwrap();
    let shares =
        groups.project([col("k"), (lit(10) / (col("n") - lit(1))).alias("share")]).unwrap();
    let joined =
        shares.join(table([("d", ints(vec![7]))]), JoinKind::Inner, [(col("k"), col("d"))]);
    assert_rows(joined.unwrap().filter(Expr::call(Arc::new(Picky), [col("k")])), "");
}

#[test]
fn a_row_without_a_match_raises_no_error() {
    let left = || table([("a", ints(vec![1, 2])), ("divisor", ints(vec![5, 0]))]);
    let right = || table([("b", ints(vec![1, 3]))]);
    let divides = || (lit(10) / col("divisor")).gt(lit(1));
    let join = |kind| left().join(right(), kind, on_keys().filter(divides()));
    assert_rows(join(JoinKind::Inner), "[1, 5, 1]");
    assert_rows(join(JoinKind::Left), "[1, 5, 1] [2, 0, NULL]");
    assert_rows(join(JoinKind::Anti), "[2, 0]");
    let pairs = left().join(right(), JoinKind::Inner, on_keys()).unwrap();
    assert_rows(pairs.filter(divides()), "[1, 5, 1]");
}

#[test]
fn an_aggregate_filter_guards_its_argument() {
    let rows = table([("a", ints(vec![6, 1])), ("b", ints(vec![2, 0]))]);
    let guarded = sum(col("a") / col("b")).filter(col("b").gt(lit(0)));
    assert_rows(rows.aggregate([], [guarded, count_all()]), "[3, 2]");
}

#[test]
fn one_rows_matches_may_span_batches() {
    let left = || table([("a", ints(vec![1, 1, 1])), ("x", ints(vec![0, 4, 9]))]);
    let right = || table([("b", ints(vec![1; 5])), ("y", ints(vec![0, 1, 2, 3, 4]))]);
    let join = |kind| left().join(right(), kind, on_keys().filter(col("x").eq(col("y") + lit(0))));
    assert_rows(join(JoinKind::Anti), "[1, 9]");
    assert_rows(join(JoinKind::Semi), "[1, 0] [1, 4]");
    assert_rows(join(JoinKind::Mark), "[1, 0, true] [1, 4, true] [1, 9, false]");
    assert_rows(join(JoinKind::Left), "[1, 0, 1, 0] [1, 4, 1, 4] [1, 9, NULL, NULL]");
}

#[test]
fn a_limit_does_not_make_matched_rows_unmatched() {
    let left = table([("a", ints(vec![1, 2, 3, 4]))]);
    let right = table([("b", ints(vec![1, 2, 3, 4])), ("y", ints(vec![5; 4]))]);
    let pairs = left.join(right, JoinKind::Left, on_keys()).unwrap();
    let Node::Join(join) = pairs.node() else { panic!("{pairs} is not a join") };
    let pairs = Plan::new(Node::Join(Join { build: Side::Left, ..join.clone() })).unwrap();
    // Only a row without a partner would divide by zero, and there is none.
    let divisor = Expr::case([(col("y").is_null(), lit(0))], col("y"));
    assert_rows(pairs.project([lit(10) / divisor]).and_then(|rows| rows.limit(1)), "[2]");
}

#[test]
fn a_constant_is_not_narrowed_to_its_column() {
    let tenth = table([("x", Arc::new(Float32Array::from(vec![0.1])) as ArrayRef)]);
    let matches = |condition| tenth.clone().filter(condition)?.aggregate([], [count_all()]);
    let widened = || col("x").cast(DataType::Float64);
    assert_rows(matches(widened().gt(lit(0.1))), "[1]");
    assert_rows(matches(widened().eq(lit(0.1))), "[0]");
}

#[test]
fn a_null_dictionary_entry_is_null() {
    let coded = |name| {
        let codes = Int8Array::from(vec![Some(0), Some(1), None]);
        let entries = Arc::new(StringArray::from(vec![Some("x"), None]));
        table([(name, Arc::new(DictionaryArray::new(codes, entries)) as ArrayRef)])
    };
    let counts = coded("a").aggregate([col("a")], [count_all(), count(col("a"))]);
    assert_rows(counts, "[NULL, 2, 0] ['x', 1, 1]");
    assert_rows(coded("a").filter(col("a").is_null()), "[NULL] [NULL]");
    assert_rows(coded("a").join(coded("b"), JoinKind::Inner, on_keys()), "['x', 'x']");
}

#[test]
fn keys_whose_codes_agree_by_chance_stay_apart() {
    let entries = strings(vec!["x", "y"]);
    let coded = |codes: [i8; 2]| {
        Arc::new(DictionaryArray::new(Int8Array::from(codes.to_vec()), entries.clone())) as ArrayRef
    };
    // Row by row, `c` has the code of `a` and then that of `b`.
    let rows = table([("a", coded([0, 0])), ("b", coded([1, 1])), ("c", coded([0, 1]))]);
    assert_rows(rows.aggregate(["a", "b", "c"].map(col), []), "['x', 'y', 'x'] ['x', 'y', 'y']");
}

#[test]
fn an_aggregate_without_keys_has_one_row_however_many_tables_fed_it() {
    let rows = table([("x", ints(vec![1, 1, 2]))]);
    let counts = (1..9).map(|n: i64| count(col("x") * lit(n)).distinct());
    assert_rows(rows.aggregate([], counts), "[2, 2, 2, 2, 2, 2, 2, 2]");
}

#[test]
fn try_cast_gives_null_for_a_date_that_cannot_be_printed() {
    let days = table([("day", Arc::new(Date32Array::from(vec![0, i32::MAX])) as ArrayRef)]);
    assert_rows(days.project([col("day").try_cast(DataType::Utf8)]), "[NULL] ['1970-01-01']");
}

#[test]
fn inline_strings_order_by_their_bytes() {
    let words = table([("s", strings(vec!["bara", "bar\0", "bar"]))]);
    assert_rows(words.clone().sort([col("s")]), r"['bar'] ['bar\x00'] ['bara']");
    assert_rows(words.clone().filter(col("s").gt(lit("bar"))), r"['bar\x00'] ['bara']");
    assert_rows(words.aggregate([], [count(col("s")).distinct()]), "[3]");
}

#[test]
fn like_fast_paths_match_what_like_does() {
    let like = |words: Vec<&str>, pattern: &str| {
        let words = table([("s", Arc::new(StringArray::from(words)) as ArrayRef)]);
        words.project([col("s").like(lit(pattern))])
    };
    assert_rows(like(vec!["x\nab"], "%a_"), "[true]");
    assert_rows(like(vec!["ba%"], r"%a\%"), "[true]");
    let halves = vec!["a long row that ends in pho", "tic begins the next long row"];
    assert_rows(like(halves, "%photic%"), "[false] [false]");
}

#[test]
fn a_sort_keeps_its_rows_while_buffers_are_reused() {
    let computed = table([("x", ints((0..300).rev().collect::<Vec<_>>()))])
        .project([(col("x") + lit(1000)).cast(DataType::Utf8View).alias("s"), col("x") * lit(2)]);
    let expected: Vec<_> = (0..300).map(|x| format!("['{}', {}]", x + 1000, 2 * x)).collect();
    assert_rows(computed.unwrap().sort([col("s")]), &expected.join(" "));
}

#[test]
fn a_scalar_subquery_has_at_most_one_row() {
    let with = |values: Vec<i64>| {
        let parameter = photic_expr::TypedExpr::parameter(0, DataType::Int64);
        let input = table([("x", ints(vec![1]))]).project([parameter.into()])?;
        Plan::new(Node::WithParameter { id: 0, value: table([("v", ints(values))]), input })
    };
    assert_rows(with(vec![]), "[NULL]");
    assert_rows(with(vec![7]), "[7]");
    assert_fails(with(vec![7, 7]), "scalar subquery");
}

#[test]
fn optimized_plans_keep_their_own_shared_rows_and_parameters() {
    let executor = crate::harness::executor(2);
    let one = |value: i64| table([("v", ints(vec![value]))]);
    let shared = |value| Plan::new(Node::Shared { id: 0, input: one(value) });
    let with_parameter = |value| {
        let parameter = photic_expr::TypedExpr::parameter(0, DataType::Int64);
        let input = one(0).project([(col("v") + parameter.into()).alias("v")])?;
        Plan::new(Node::WithParameter { id: 0, value: one(value), input })
    };
    let values = |plan: Plan| {
        let mut values = photic_reference::rows_of(&executor.collect(&plan).unwrap()).concat();
        values.sort();
        values
    };
    for make in [&shared as &dyn Fn(i64) -> photic_operators::Result<Plan>, &with_parameter] {
        let [a, b, c] = [1, 2, 3].map(|value| executor.optimize(&make(value).unwrap()).unwrap());
        let expected = [1, 2, 3].map(photic_reference::Value::Int);
        let union = a.clone().union(b.clone().union(c.clone()).unwrap());
        assert_eq!(values(union.unwrap()), expected);
        assert_eq!(values(a.cross_join(b).unwrap().cross_join(c).unwrap()), expected);
    }
}
