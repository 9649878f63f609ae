//! Result types, coercions, what can fail, and the errors for calls that make no sense.

use arrow::array::new_empty_array;
use arrow::compute::kernels::numeric;
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{Field, Schema, TimeUnit};
use photic_expr::{Arithmetic, Binder, Dialect, TypedExpr};
use photic_expr::{DatePart, Expr, Scalar, col, lit};
use photic_kernels::Error;
use photic_reference::random::list_type;

fn schema() -> Schema {
    let columns = [
        ("tiny", Int8),
        ("int", Int32),
        ("long", Int64),
        ("unsigned", UInt64),
        ("single", Float32),
        ("price", Decimal128(15, 2)),
        ("huge", Decimal128(38, 20)),
        ("day", Date32),
        ("time", Timestamp(TimeUnit::Microsecond, None)),
        ("name", Utf8View),
        ("list", list_type()),
    ];
    Schema::new(columns.map(|(name, data_type)| Field::new(name, data_type, true)).to_vec())
}

fn bound(expr: &Expr) -> TypedExpr {
    expr.bind(&schema()).unwrap()
}

#[test]
fn decimal_results_have_arrows_types() {
    let types = [
        Decimal128(15, 2),
        Decimal128(38, 10),
        Decimal128(1, 0),
        Decimal128(9, -2),
        Decimal128(7, 7),
    ];
    for (left, right) in types.iter().flat_map(|left| types.iter().map(move |right| (left, right)))
    {
        let (a, b) = (new_empty_array(left), new_empty_array(right));
        for (operator, result) in [
            (Arithmetic::Add, numeric::add(&a, &b)),
            (Arithmetic::Multiply, numeric::mul(&a, &b)),
            (Arithmetic::Divide, numeric::div(&a, &b)),
            (Arithmetic::Remainder, numeric::rem(&a, &b)),
        ] {
            let args = [left, right].map(|t| TypedExpr::column(0, t.clone())).to_vec();
            let ours = Dialect::default().call(operator.symbol(), args).unwrap();
            assert_eq!(ours.data_type(), result.unwrap().data_type(), "{left} {operator} {right}");
        }
    }
}

#[test]
fn mixed_types_meet_in_a_common_one() {
    let cases: [(Expr, DataType); 8] = [
        (col("tiny") + col("int"), Int32),
        (col("unsigned") - col("int"), Decimal128(21, 0)),
        (col("single") * col("long"), Float32),
        (col("price") * (lit(1i64) - col("price")), Decimal128(38, 4)),
        (col("day") - col("day"), Int64),
        (lit(Scalar::interval(1, 0, 0)) + col("day"), Date32),
        (col("int").coalesce(col("price")), Decimal128(15, 2)),
        (col("name").length(), Int32),
    ];
    for (expr, expected) in cases {
        assert_eq!(*bound(&expr).data_type(), expected, "{expr}");
    }
}

#[test]
fn a_constant_takes_the_columns_type_only_if_it_stays_the_same_value() {
    for (expr, expected) in [
        (col("tiny").lt(lit(100i64)), "tiny < 100"),
        (col("tiny").lt(lit(300)), "CAST(tiny AS Int32) < 300"),
        (col("int").cast(Int64).eq(lit(7i64)), "int = 7"),
        (col("price").gt(lit(24)), "price > 24.00"),
        (col("price").gt(lit(0.05)), "price > 0.05"),
        (col("price").gt(lit(0.055)), "CAST(price AS Float64) > 0.055"),
        (col("single").eq(lit(0.1)), "CAST(single AS Float64) = 0.1"),
        (lit("1995-03-15").lt_eq(col("day")), "'1995-03-15' <= day"),
        (col("time").lt(lit(Scalar::date(1))), "time < '1970-01-02T00:00:00'"),
        (col("NAME").in_list(["it's", "b"]), "name IN ('it''s', 'b')"),
    ] {
        assert_eq!(bound(&expr).display(&schema()).to_string(), expected);
    }
}

#[test]
fn failure_is_ruled_out_where_types_allow() {
    let safe = [
        col("int").cast(Int64) * col("int"),
        col("int").cast(Decimal128(12, 2)),
        col("price") * (lit(1) - col("price")),
        col("long") / lit(7),
        col("long") % lit(-1),
        col("single") / col("single"),
        -col("price"),
        col("name").try_cast(Int32),
        col("name").substring(col("int"), lit(2)),
        col("time").date_part(DatePart::Year),
    ];
    let fallible = [
        col("int") + lit(1),
        col("long").cast(Int32),
        col("huge") + col("huge"),
        col("price") / col("price"),
        col("long") / lit(-1),
        -col("int"),
        col("name").cast(Int32),
        col("name").substring(lit(1), col("int")),
    ];
    safe.iter().for_each(|expr| assert!(!bound(expr).can_fail(), "{expr}"));
    fallible.iter().for_each(|expr| assert!(bound(expr).can_fail(), "{expr}"));
}

#[test]
fn folding_computes_constants_and_keeps_their_errors() {
    let last_quarter = lit(Scalar::date(365)) - lit(Scalar::interval(3, 0, 0));
    for (expr, expected) in [
        (col("day").lt(last_quarter), "day < '1970-10-01'"),
        (col("tiny").eq(lit(2) * lit(3)).and(lit(1).lt(lit(2))), "tiny = 6"),
        (col("int").is_null().or(lit("a").like(lit("_"))), "true"),
        (col("int") + lit(1) / lit(0), "int + 1 / 0"),
        (lit(i32::MAX) + lit(1), "2147483647 + 1"),
    ] {
        assert_eq!(bound(&expr).folded().display(&schema()).to_string(), expected);
    }
}

#[test]
fn mistakes_are_named() {
    for (expr, expected) in [
        (col("nmae"), "no column `nmae`; choose one of tiny, int,"),
        (col("day") + col("name"), "in `day + name`: expected a number but found STRING; cast it"),
        (col("int").and(lit(true)), "expected a boolean but found INT"),
        (col("int").like(lit("1%")), "expected a string but found INT"),
        (col("day").lt(lit("soon")), "in `day < 'soon'`: Date32 and Utf8 have no common type"),
    ] {
        let error = expr.bind(&schema()).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn what_a_host_might_run_is_unsupported_rather_than_invalid() {
    let deep = (0..300).fold(col("long"), |sum, _| sum + lit(1));
    for expr in
        [col("list").eq(col("list")), col("huge") * col("huge"), lit(true).cast(Date32), deep]
    {
        assert!(matches!(expr.bind(&schema()), Err(Error::Unsupported(_))), "{expr}");
    }
}
