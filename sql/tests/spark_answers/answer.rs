//! An expression's value, in the form in which `tests/spark_sql` records Spark's.

use arrow::datatypes::{DataType, Schema, TimeUnit};
use photic_expr::{Binder, Dialect, Evaluator, Result, Scalar, TypedExpr};
use photic_kernels::context::Context;
use photic_kernels::vector::Batch;
use photic_sql::Compiler;

pub(crate) fn compiled(dialect: &Dialect, sql: &str) -> Result<TypedExpr> {
    Compiler::new(dialect, &Schema::empty()).compile(sql)
}

/// The type and the text of a value. Arrow's types do not say which fields an interval has, so
/// one is shown as its microseconds, or if it has months as where it leads from the year 2000.
pub(crate) fn answer(dialect: &Dialect, value: TypedExpr) -> Result<String> {
    let (name, value) = match value.data_type() {
        DataType::Duration(_) => (
            "duration".into(),
            value.cast(&DataType::Duration(TimeUnit::Microsecond))?.cast(&DataType::Int64)?,
        ),
        DataType::Interval(_) => {
            let start =
                dialect.cast(TypedExpr::literal("2000-01-01".into()), &dialect.timestamp_type())?;
            ("interval".into(), dialect.call("+", vec![start, value])?)
        }
        DataType::Binary => ("binary".into(), dialect.call("hex", vec![value])?),
        _ => {
            let name = dialect.call("typeof", vec![value.clone()])?;
            (name.as_literal().and_then(Scalar::as_text).unwrap_or_default().to_owned(), value)
        }
    };
    let (cx, mut out) = (Context::default(), Vec::new());
    let text = dialect.cast(value, &DataType::Utf8)?;
    Evaluator::new(&[text])?.evaluate(&cx, &Batch { len: 1, ..Batch::default() }, &mut out)?;
    let text = Scalar::new(DataType::Utf8, out[0].flatten(&cx)?.value(0));
    Ok(format!("{name} {text}").replace('\n', "\\n").replace('\r', "\\r"))
}
