//! Kinds of fault that other engines have shipped, and the limits that users run into.

use std::sync::{Arc, Mutex};

use arrow::array::{
    ArrayRef, AsArray, Date32Array, Decimal128Array, DictionaryArray, Float32Array, Float64Array,
    Int8Array, Int32Array, Int64Array, RecordBatch, StringArray, TimestampSecondArray,
};
use arrow::datatypes::{DataType, Int32Type, Schema, TimeUnit};
use photic_expr::{Dialect, Expr, Op, Scalar, ScalarFunction, TypedExpr, col, lit};
use photic_kernels::{Error, Result};

use crate::harness::{array, evaluate, select, table};

fn ints(values: &[i32]) -> ArrayRef {
    array(Int32Array::from(values.to_vec()))
}

fn texts(values: &[&str]) -> RecordBatch {
    table([("s", array(StringArray::from(values.to_vec())))])
}

fn dictionary(codes: &[i32], entries: ArrayRef) -> RecordBatch {
    table([("d", array(DictionaryArray::new(Int32Array::from(codes.to_vec()), entries)))])
}

#[test]
fn zeros_are_equal_and_nan_is_greatest() {
    let input =
        table([("x", array(Float64Array::from(vec![0.0, -0.0, -f64::NAN, f64::INFINITY])))]);
    assert_eq!(select(&input, col("x").eq(lit(-0.0))).unwrap(), [0, 1]);
    assert_eq!(select(&input, col("x").lt(lit(0.0))).unwrap(), [0; 0]);
    assert_eq!(select(&input, col("x").gt(lit(2.0))).unwrap(), [2, 3]);
    assert_eq!(select(&input, col("x").gt(lit(f64::INFINITY))).unwrap(), [2]);
    assert_eq!(select(&input, col("x").in_list([f64::NAN, 0.0])).unwrap(), [0, 1, 2]);
}

#[test]
fn a_constant_is_not_narrowed_to_its_columns_type() {
    let input = table([("x", array(Float32Array::from(vec![0.1])))]);
    assert_eq!(select(&input, col("x").gt(lit(0.1))).unwrap(), [0]);
    assert_eq!(select(&input, col("x").eq(lit(0.1))).unwrap(), [0; 0]);
}

#[test]
fn overflow_is_an_error_in_the_declared_type() {
    let nines = Decimal128Array::from(vec![10i128.pow(38) - 1]).with_precision_and_scale(38, 0);
    let input = table([
        ("tiny", array(Int8Array::from(vec![100]))),
        ("least", array(Int64Array::from(vec![i64::MIN]))),
        ("nines", array(nines.unwrap())),
    ]);
    for (expr, expected) in [
        (col("tiny") + col("tiny"), "addition overflows Int8"),
        (col("least") / lit(-1), "division overflows Int64"),
        (col("least").abs(), "abs overflows Int64"),
        (col("least").cast(DataType::Int32), "a cast overflows Int32"),
        (col("nines") + lit(1), "addition overflows Decimal128(38, 0)"),
        (col("tiny") % lit(0), "division by zero"),
    ] {
        let error = evaluate(&input, expr).unwrap_err().to_string();
        assert!(error.starts_with(expected), "{error}");
    }
    assert_eq!(evaluate(&input, col("least") % lit(-1)).unwrap(), "0");
    assert_eq!(evaluate(&input, col("nines") / col("nines")).unwrap(), "1.0000");
}

#[test]
fn a_shared_subexpression_stays_in_its_case() {
    let input = table([("a", ints(&[8, 8])), ("b", ints(&[0, 2]))]);
    let guarded =
        |otherwise| Expr::case([(col("b").gt(lit(0)), col("a") / col("b"))], lit(otherwise));
    assert_eq!(evaluate(&input, guarded(1) + guarded(2)).unwrap(), "3, 8");
    assert!(matches!(
        evaluate(&input, guarded(1) + col("a") / col("b")),
        Err(Error::DivisionByZero)
    ));
    assert_eq!(evaluate(&input, col("a").coalesce(lit(1) / lit(0))).unwrap(), "8, 8");
}

#[test]
fn a_fallible_term_never_sees_removed_rows() {
    let input = texts(&["123", "pony"]);
    let (digits, large) = (col("s").like(lit("1%")), col("s").cast(DataType::Int32).gt(lit(100)));
    assert_eq!(select(&input, digits.clone().and(large.clone())).unwrap(), [0]);
    assert_eq!(select(&input, large.clone().and(digits)).unwrap(), [0]);
    let error = select(&input, large).unwrap_err().to_string();
    assert!(error.contains("pony") && error.contains("TRY_CAST"), "{error}");
}

#[test]
fn a_row_that_any_term_rules_out_fails_in_none() {
    let input = table([("a", ints(&[8, 8])), ("b", ints(&[1, 3]))]);
    let costly_guard = (col("b") % col("a") % col("a")).gt(lit(1));
    let guarded = (col("a") / (col("b") - lit(1))).eq(lit(4));
    assert_eq!(select(&input, costly_guard.clone().and(guarded.clone())).unwrap(), [1]);
    assert_eq!(select(&input, guarded.clone().and(costly_guard.clone())).unwrap(), [1]);
    assert_eq!(evaluate(&input, guarded.clone().or(!costly_guard.clone())).unwrap(), "true, true");
    assert!(matches!(select(&input, guarded.and(!costly_guard)), Err(Error::DivisionByZero)));
}

#[test]
fn unused_dictionary_entries_never_raise() {
    let entries = ints(&[0, 5]);
    assert_eq!(
        evaluate(&dictionary(&[1, 1, 1], entries.clone()), lit(10) / col("d")).unwrap(),
        "2, 2, 2"
    );
    assert!(matches!(
        evaluate(&dictionary(&[1, 0, 1], entries), lit(10) / col("d")),
        Err(Error::DivisionByZero)
    ));
}

#[test]
fn a_null_dictionary_entry_is_null() {
    let input = dictionary(&[0, 1, 1], array(StringArray::from(vec![Some("a"), None])));
    assert_eq!(select(&input, col("d").is_null()).unwrap(), [1, 2]);
    assert_eq!(evaluate(&input, col("d").not_eq(lit("a"))).unwrap(), "false, NULL, NULL");
}

#[test]
fn not_in_a_list_with_null_is_never_true() {
    let input = table([("a", ints(&[1, 2]))]);
    assert_eq!(evaluate(&input, !col("a").in_list([Some(2), None])).unwrap(), "NULL, false");
}

#[test]
fn inline_strings_are_ordered_by_their_bytes() {
    let input = texts(&["bar", "bar\0", "bara", "é"]);
    assert_eq!(select(&input, col("s").lt(lit("bar\0"))).unwrap(), [0]);
    assert_eq!(select(&input, col("s").gt(lit("bar\0"))).unwrap(), [2, 3]);
    assert_eq!(select(&input, col("s").like(lit("bar\0%"))).unwrap(), [1]);
}

#[test]
fn like_fast_paths_keep_its_meaning() {
    let like = |values, pattern| select(&texts(values), col("s").like(lit(pattern))).unwrap();
    assert_eq!(like(&["first\nsecond"], "%sec_nd"), [0]);
    assert_eq!(like(&["ba%", "bar"], "%a\\%"), [0]);
    assert_eq!(
        like(&["a long value ends in nee", "dle starts the next value"], "%needle%"),
        [0; 0]
    );
    assert_eq!(like(&["the hit that spans: a", "aa hides one in this row"], "%aa%"), [1]);
    assert_eq!(like(&["aba", "abba"], "ab%ba"), [1]);
    assert_eq!(like(&["end\\"], "%\\"), [0]);
}

#[test]
fn case_follows_unicode() {
    let input = texts(&["Straße", "ΟΔΟΣ"]);
    assert_eq!(evaluate(&input, col("s").upper()).unwrap(), "STRASSE, ΟΔΟΣ");
    assert_eq!(evaluate(&input, col("s").lower()).unwrap(), "straße, οδος");
    assert_eq!(
        select(&input, col("s").ilike(lit("stra_e")).or(col("s").ilike(lit("%ος")))).unwrap(),
        [0, 1]
    );
}

#[test]
fn dates_take_intervals_and_subtract() {
    let input = table([("day", array(Date32Array::from(vec![30])))]);
    assert_eq!(
        evaluate(&input, col("day") + lit(Scalar::interval(1, 0, 0))).unwrap(),
        "1970-02-28"
    );
    assert_eq!(
        evaluate(&input, col("day") - lit(Scalar::interval(0, 31, 0))).unwrap(),
        "1969-12-31"
    );
    assert_eq!(evaluate(&input, col("day") + lit(1) - lit(Scalar::date(1))).unwrap(), "30");
}

#[test]
fn long_lists_and_long_chains_work() {
    let input = table([("a", ints(&[-7, 0, 7, 8, 699_993, 700_000])), ("b", ints(&[0; 6]))]);
    assert_eq!(select(&input, col("a").in_list((0..100_000).map(|n| n * 7))).unwrap(), [1, 2, 4]);
    assert_eq!(
        select(&input, col("a").in_list((0..100_000i64).map(|n| n * 700_000))).unwrap(),
        [1, 5]
    );
    let names = (0..100_000).map(|n| format!("a long name, number {n}"));
    assert_eq!(
        select(&texts(&["a", "a long name, number 99999"]), col("s").in_list(names)).unwrap(),
        [1]
    );

    let any = |term: &dyn Fn(i32) -> Expr| (0..1000).map(term).reduce(Expr::or).unwrap();
    assert_eq!(select(&input, any(&|n| col("a").eq(lit(n * 7)))).unwrap(), [1, 2]);
    assert_eq!(
        select(&input, any(&|n| col("a").eq(lit(n)).and(col("b").eq(lit(n % 2))))).unwrap(),
        [1, 3]
    );
}

#[test]
fn the_deepest_tree_fits_a_small_stack() {
    let work = || {
        let input = dictionary(&[0, 0], ints(&[1]));
        let sum = (0..250).fold(col("d"), |sum, _| sum + lit(1));
        assert_eq!(evaluate(&input, sum).unwrap(), "251, 251");
        let nested = (0..250)
            .fold(col("d"), |inner, n| Expr::case([(col("d").not_eq(lit(-n)), inner)], lit(0)));
        assert_eq!(evaluate(&input, nested).unwrap(), "1, 1");
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(work).unwrap().join().unwrap();
}

/// Returns its argument as `reply` leaves it, and keeps every value that it was given.
#[derive(Debug)]
struct Spy {
    seen: Mutex<Vec<i32>>,
    reply: fn(&ArrayRef) -> ArrayRef,
    is_volatile: bool,
}

impl Spy {
    fn new(reply: fn(&ArrayRef) -> ArrayRef, is_volatile: bool) -> Arc<Self> {
        Arc::new(Self { seen: Mutex::default(), reply, is_volatile })
    }
}

impl ScalarFunction for Spy {
    fn name(&self) -> &str {
        "spy"
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Int32)
    }

    fn invoke(&self, arguments: &[ArrayRef], _: usize) -> Result<ArrayRef> {
        self.seen.lock().unwrap().extend(arguments[0].as_primitive::<Int32Type>().values());
        Ok((self.reply)(&arguments[0]))
    }

    fn is_volatile(&self) -> bool {
        self.is_volatile
    }
}

#[test]
fn a_function_sees_exactly_the_needed_rows() {
    let spy = Spy::new(Arc::clone, false);
    let call = Expr::call(spy.clone(), [col("d").cast(DataType::Int32)]);
    let input = dictionary(&[0, 1, 2, 1, 0], ints(&[1, 2, 3, 4]));
    assert_eq!(select(&input, call.lt(lit(3)).and(col("d").gt(lit(1)))).unwrap(), [1, 3]);
    assert_eq!(*spy.seen.lock().unwrap(), [2, 3, 2]);
}

#[test]
fn equal_calls_are_made_once_unless_volatile() {
    for (is_volatile, calls) in [(false, 1), (true, 2)] {
        let spy = Spy::new(Arc::clone, is_volatile);
        let call = Expr::call(spy.clone(), [col("a")]);
        assert_eq!(evaluate(&table([("a", ints(&[4]))]), call.clone() + call).unwrap(), "8");
        assert_eq!(spy.seen.lock().unwrap().len(), calls);
    }
}

#[test]
fn a_function_that_breaks_its_word_is_named() {
    let replies: [fn(&ArrayRef) -> ArrayRef; 2] =
        [|values| values.slice(0, 1), |_| array(Int64Array::from(vec![1, 2]))];
    for reply in replies {
        let call = Expr::call(Spy::new(reply, false), [col("a")]);
        let error = evaluate(&table([("a", ints(&[1, 2]))]), call).unwrap_err().to_string();
        assert!(error.starts_with("function `spy` returned"), "{error}");
    }
}

#[test]
fn text_is_read_in_the_zone_of_the_timestamp_that_it_meets() {
    let zoned = |zone: &str| DataType::Timestamp(TimeUnit::Second, Some(zone.into()));
    let times = || TimestampSecondArray::from(vec![0, 9 * 3600]);
    let input = table([
        ("utc", array(times().with_timezone("UTC"))),
        ("tokyo", array(times().with_timezone("Asia/Tokyo"))),
    ]);
    let nine = "1970-01-01 09:00:00";
    for (time, row) in [
        (col("tokyo"), 0),
        (col("utc").cast(zoned("Asia/Tokyo")), 0),
        (col("tokyo").cast(zoned("UTC")), 1),
    ] {
        assert_eq!(select(&input, time.clone().eq(lit(nine))).unwrap(), [row], "{time}");
        assert_eq!(select(&input, lit(nine).eq(time.clone())).unwrap(), [row], "{time}");
        assert_eq!(select(&input, time.clone().in_list([nine])).unwrap(), [row], "{time}");
    }
}

#[test]
fn text_keeps_digits_that_the_timestamp_it_meets_lacks() {
    let input = table([("t", array(TimestampSecondArray::from(vec![0, 1])))]);
    let half = "1970-01-01 00:00:00.5";
    assert_eq!(select(&input, col("t").gt_eq(lit(half))).unwrap(), [1]);
    assert_eq!(select(&input, lit(half).gt(col("t"))).unwrap(), [0]);
    assert_eq!(select(&input, col("t").in_list([half, "1970-01-01 00:00:01.000"])).unwrap(), [1]);
}

#[test]
fn a_value_that_is_compared_twice_is_held_once() {
    let input = table([("x", ints(&[1, 5, 9]))]);
    let first = col("x").between(lit(2), lit(6));
    let nested = (0..18).fold(first, |value, _| value.between(lit(true), lit(true)));
    assert!(nested.name().len() < 1000);
    assert!(!nested.bind(&input.schema()).unwrap().is_larger_than(100));
    assert_eq!(select(&input, nested).unwrap(), [1]);
}

#[test]
fn a_csv_field_that_spark_reads_unevenly_is_refused() {
    let parsed = |record: &str| {
        let call = Expr::function("from_csv", [lit(record), lit("a string")]);
        let bound = call.bind_in(&Dialect::spark(), &Schema::empty())?;
        evaluate(&table([("x", ints(&[0]))]), bound.into())
    };
    assert_eq!(parsed(r#""a"b"#).unwrap(), r#"{a: "a"b}"#);
    assert!(parsed(r#""a"b"c""#).unwrap_err().to_string().contains("quote the whole field"));
}

#[test]
fn a_handler_computes_the_batches_in_which_a_value_fails() {
    let caught = |divisors: &[i32], handler: Expr| {
        let input = table([("x", ints(divisors))]);
        let args = [lit(6) / col("x"), handler].map(|it| it.bind(&input.schema()).unwrap());
        evaluate(&input, TypedExpr::call(Op::Catch, args.into())?.into())
    };
    let guarded = || Expr::case([(col("x").not_eq(lit(0)), lit(6) / col("x"))], lit(-1));
    assert_eq!(caught(&[2, 0, 3], guarded()).unwrap(), "3, -1, 2");
    let failing = || col("x") * lit(i32::MAX);
    assert_eq!(caught(&[2, 3], failing()).unwrap(), "3, 2");
    assert!(matches!(caught(&[2, 0], failing()), Err(Error::Overflow { .. })));
}
