//! The Spark dialect gives Spark's answers, with ANSI mode on and off.
//!
//! `spark_answers.txt` has an expression a line, then what Spark gave with ANSI mode on, and then
//! what it gave with it off if that differs. `tests/interop/spark_answers.py` fills those in.

use photic::RuleEvaluator;
use photic::arrow::datatypes::{DataType, Field, Schema};
use photic::expr::{Binder, Dialect, Evaluator, Flavor, Scalar, TypedExpr};
use photic::kernels::context::Context;
use photic::kernels::vector::Batch;

use super::*;

const ANSWERS: &str = include_str!("spark_answers.txt");
const SEPARATOR: &str = "  =>  ";
const ZONE: &str = "America/Los_Angeles";

fn cases() -> impl Iterator<Item = &'static str> {
    ANSWERS.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

fn sparks_name(data_type: &DataType) -> String {
    match data_type {
        DataType::Null => "void".into(),
        DataType::Int8 => "tinyint".into(),
        DataType::Int16 => "smallint".into(),
        DataType::Int32 => "int".into(),
        DataType::Int64 => "bigint".into(),
        DataType::Float32 => "float".into(),
        DataType::Float64 => "double".into(),
        DataType::Decimal128(precision, scale) => format!("decimal({precision},{scale})"),
        DataType::Utf8 => "string".into(),
        DataType::Date32 => "date".into(),
        DataType::Timestamp(_, Some(_)) => "timestamp".into(),
        DataType::Timestamp(_, None) => "timestamp_ntz".into(),
        other => other.to_string().to_lowercase(),
    }
}

/// The type and the text of an expression's value.
fn answer(
    dialect: &Dialect,
    sql: &str,
) -> Result<String, Box<dyn std::error::Error + Send + Sync>> {
    let value = dialect.compile(sql, &Schema::empty().into())?.bind(&Schema::empty())?;
    let text: TypedExpr = dialect.cast(value.clone(), &DataType::Utf8)?;
    let (cx, mut out) = (Context::default(), Vec::new());
    Evaluator::new(&[text])?.evaluate(&cx, &Batch { len: 1, ..Batch::default() }, &mut out)?;
    let text = Scalar::new(DataType::Utf8, out[0].flatten(&cx)?.value(0));
    Ok(format!("{} {text}", sparks_name(value.data_type())))
}

#[test]
fn expressions_have_sparks_types_and_values() {
    let mut wrong = Vec::new();
    for case in cases() {
        let fields: Vec<_> = case.split(SEPARATOR).collect();
        let (sql, answers) = (fields[0], [fields[1], fields[fields.len() - 1]]);
        for (&flavor, sparks) in Flavor::SPARK.iter().zip(answers) {
            let ours = answer(&Dialect::of(flavor).with_time_zone(ZONE).unwrap(), sql);
            if ours.as_deref().unwrap_or("error") != sparks {
                wrong.push(format!("{sql} in {flavor:?} is {sparks}, not {ours:?}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_function_has_a_case() {
    // A constant cannot be a struct, so the rules below reach a field.
    for name in Dialect::spark().functions().flat_map(|it| it.names()).filter(|it| *it != ".") {
        let is_called = |case: &str| {
            [format!("{name}("), format!(" {name} ")].iter().any(|call| case.contains(call))
        };
        assert!(cases().any(is_called), "add a call of `{name}` to spark_answers.txt");
    }
}

#[test]
fn an_operand_is_not_doubled_at_each_level() {
    let columns = Schema::new(vec![
        Field::new("b", DataType::Boolean, true),
        Field::new("i", DataType::Int32, true),
    ]);
    let nested = (0..40).fold("i".to_owned(), |inner, _| format!("nullif({inner}, 1e0)"));
    for sql in [format!("b{}", " in (b, not b)".repeat(40)), nested] {
        let error = Dialect::spark().compile(&sql, &columns.clone().into()).unwrap_err();
        assert!(error.to_string().contains("very large"), "{error}");
    }
}

#[test]
fn a_long_chain_of_conditions_is_compiled_and_a_deep_one_refused() {
    let chain = |operator: &str| {
        (0..20_000).map(|n| format!("({n} = 7)")).collect::<Vec<_>>().join(operator)
    };
    assert_eq!(answer(&Dialect::spark(), &chain(" or ")).unwrap(), "boolean 'true'");
    for deep in [chain(" = "), format!("{}1{}", "(".repeat(9999), ")".repeat(9999))] {
        let error = answer(&Dialect::spark(), &deep).unwrap_err().to_string();
        assert!(error.contains("nested over") || error.contains("recursion limit"), "{error}");
    }
}
