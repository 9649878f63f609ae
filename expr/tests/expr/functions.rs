//! Functions of the caller's own, and their errors by row.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, DictionaryArray, Int32Array, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Int32Type};
use photic_expr::{Definition, Dialect, Error, Expr, Param, Result, ScalarFunction, TextWriter};
use photic_expr::{col, lit};

use crate::harness::{array, evaluate, select, table};

fn input() -> RecordBatch {
    let words: DictionaryArray<Int32Type> =
        [Some("ab"), None, Some("é"), Some("ab")].into_iter().collect();
    table([
        ("word", array(words)),
        ("n", array(Int32Array::from(vec![Some(2), Some(1), Some(-1), None]))),
    ])
}

fn bound(dialect: &Dialect, expr: Expr) -> Result<Expr> {
    expr.bind_in(dialect, &input().schema()).map(Expr::from)
}

#[test]
fn a_closure_is_a_function_of_nulls_constants_and_dictionaries() {
    let repeat = Definition::named("repeat", "")
        .takes([("text", Param::Text), ("count", Param::Integer)])
        .by_row(|out: &mut TextWriter, text: &str, count: i64| {
            (0..count).for_each(|_| out.push(text))
        });
    let dialect = Dialect::default().with_function(repeat);
    let repeat = |text, count| bound(&dialect, Expr::function("REPEAT", [text, count])).unwrap();
    assert_eq!(evaluate(&input(), repeat(col("word"), col("n"))).unwrap(), "abab, NULL, , NULL");
    assert_eq!(evaluate(&input(), repeat(col("word"), lit(2))).unwrap(), "abab, NULL, éé, abab");
    assert_eq!(evaluate(&input(), repeat(lit("x"), col("n"))).unwrap(), "xx, x, , NULL");
    assert!(!repeat(col("word"), col("n")).bind(&input().schema()).unwrap().can_fail());
}

#[test]
fn a_closures_return_type_says_whether_it_can_fail() {
    let root = Definition::named("root", "").takes([("x", Param::Double)]).by_row(|x: f64| {
        if x < 0.0 {
            Err(Error::InvalidValue(format!("{x} has no root")))
        } else {
            Ok(x.sqrt().round())
        }
    });
    let narrow = Definition::named("narrow", "").takes([("x", Param::Integer)]);
    let narrow = narrow.returns(DataType::Int8).by_row(|x: i64| (x != 1).then_some(x * 100));
    let dialect = Dialect::default().with_function(root).with_function(narrow);
    for (name, error, or_null) in [
        ("root", "-1 has no root", "1.0, 1.0, NULL, NULL"),
        ("narrow", "a function overflows Int8", "NULL, NULL, -100, NULL"),
    ] {
        let call = bound(&dialect, Expr::function(name, [col("n")])).unwrap();
        assert!(evaluate(&input(), call.clone()).unwrap_err().to_string().starts_with(error));
        assert_eq!(evaluate(&input(), call.or_null()).unwrap(), or_null);
    }
}

#[test]
fn a_wrong_call_or_closure_is_named_when_it_is_bound() {
    let confused = Definition::named("confused", "").takes([("x", Param::Text)]).by_row(|x: f64| x);
    let dialect = Dialect::default().with_function(confused);
    for (call, expected) in [
        (Expr::function("confused", [col("word")]), "unlike its signature"),
        (Expr::function("uper", [col("word")]), "there is no function `uper`"),
        (Expr::function("substr", [col("word")]), "call it as substring(text, start[, count])"),
        (Expr::function("upper", [col("n")]), "expected a string but found INT"),
    ] {
        let error = bound(&dialect, call).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_closure_is_given_neither_a_null_nor_a_truncated_integer() {
    let next = Definition::named("next", "").takes([("x", Param::Number)]).handles_nulls();
    let dialect = Dialect::default().with_function(next.by_row(|x: i64| x + 1));
    let next = |x| bound(&dialect, Expr::function("next", [x]));
    assert_eq!(evaluate(&input(), next(col("n")).unwrap()).unwrap(), "3, 2, 0, NULL");
    let error = next(col("word").cast(DataType::UInt64)).unwrap_err().to_string();
    assert!(error.contains("cannot hold UInt64"), "{error}");
}

#[test]
fn long_values_are_made_a_few_rows_at_a_time() {
    let padded = |length: i32| {
        let padded = Expr::function("lpad", [col("n"), lit(length), lit("x".repeat(1000))]);
        evaluate(&input(), bound(&Dialect::spark(), padded.byte_length()).unwrap())
    };
    assert_eq!(padded(9_000_000).unwrap(), "9000000, 9000000, 9000000, NULL");
    assert!(padded(i32::MAX).unwrap_err().to_string().contains("over 1 GiB"));
}

/// Fails a whole batch that has a negative number, by an error or by a panic.
#[derive(Debug)]
struct Fussy {
    panics: bool,
}

impl ScalarFunction for Fussy {
    fn name(&self) -> &str {
        "fussy"
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Int32)
    }

    fn invoke(&self, arguments: &[ArrayRef], _: usize) -> Result<ArrayRef> {
        let is_fine =
            arguments[0].as_primitive::<Int32Type>().iter().all(|n| n >= Some(0) || n.is_none());
        assert!(is_fine || !self.panics, "a negative number");
        if is_fine { Ok(arguments[0].clone()) } else { Err(Error::external("a negative number")) }
    }
}

#[test]
fn the_rows_at_fault_are_found_when_a_udf_fails_a_batch() {
    let fussy = Expr::call(Arc::new(Fussy { panics: false }), [col("n")]);
    assert_eq!(evaluate(&input(), fussy.clone().or_null()).unwrap(), "2, 1, NULL, NULL");
    let guard = (lit(2) / col("n")).gt(lit(0));
    assert_eq!(select(&input(), fussy.clone().gt(lit(1)).and(guard.clone())).unwrap(), [0]);
    let error = select(&input(), fussy.gt(lit(1)).and(!guard)).unwrap_err();
    assert_eq!(error.to_string(), "a negative number");
}

#[test]
fn an_early_filter_outlives_any_fault_of_a_udf() {
    for panics in [false, true] {
        let test = Expr::call(Arc::new(Fussy { panics }), [col("n")]).gt(lit(1));
        let early = || test.bind(&input().schema()).unwrap().as_early_filter().unwrap().into();
        assert_eq!(select(&input(), early()).unwrap(), [0, 1, 2, 3]);
        assert_eq!(select(&input().slice(0, 2), early()).unwrap(), [0]);
    }
}

#[test]
fn a_value_that_try_shares_still_fails_outside_it() {
    let input = table([("s", array(StringArray::from(vec!["1", "pony"])))]);
    let number = col("s").cast(DataType::Int32);
    let lenient = number.clone().or_null().coalesce(lit(0));
    assert_eq!(evaluate(&input, lenient.clone() + lenient.clone()).unwrap(), "2, 0");
    assert!(evaluate(&input, lenient + number.clone()).unwrap_err().to_string().contains("pony"));
    assert_eq!(evaluate(&input, number.is_null().or_null()).unwrap(), "false, NULL");
}
