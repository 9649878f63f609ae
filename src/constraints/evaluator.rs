//! What gives meaning to the SQL of a table's rules.

use std::fmt::Debug;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use photic_expr::{Binder, Definition, Dialect, Expr, Param, TypedExpr, plain};
use photic_sql::Compiler;

/// Gives meaning to the SQL of a table's CHECK constraints, generated columns and defaults.
///
/// Writes use [`Dialect::spark`] unless their options name another: a dialect with ANSI mode off, a
/// time zone or more functions, or a compiler of your own.
pub trait RuleEvaluator: Debug + Send + Sync {
    /// Turns an expression in Spark's SQL into one over `columns`, or says why it cannot. It must
    /// refuse what it would compute unlike Spark, since every writer has to agree.
    fn compile(
        &self,
        sql: &str,
        columns: &SchemaRef,
    ) -> Result<Expr, Box<dyn std::error::Error + Send + Sync>>;
}

impl RuleEvaluator for Dialect {
    fn compile(
        &self,
        sql: &str,
        columns: &SchemaRef,
    ) -> Result<Expr, Box<dyn std::error::Error + Send + Sync>> {
        if !self.flavor().is_spark() {
            return Err("a table's rules are in Spark's SQL; give a Spark dialect".into());
        }
        let compiler = Compiler::new(self, columns);
        let as_in_spark = compiler.through(alike_for_every_writer).compile(sql);
        // Stored tables have rules such as `shipped - ordered <= 30`, to which Spark gives no meaning.
        let in_days = with_long_counts_of_days(self);
        let in_days = Compiler::new(&in_days, columns)
            .through(|node| alike_for_every_writer(with_days_counted(node)?));
        match (as_in_spark, in_days.compile(sql)) {
            (Ok(rule), Ok(_)) if rule.contains(&mut converts_days) => {
                Err("a difference of dates is converted, and may be days or an interval; write datediff".into())
            }
            (Ok(rule), _) if !is_interval(&rule) => Ok(rule.into()),
            (as_in_spark, in_days) => Ok(in_days.or(as_in_spark)?.into()),
        }
    }
}

/// Stored tables also have rules that move a date by a `BIGINT`, where Spark takes only an `INT`.
fn with_long_counts_of_days(dialect: &Dialect) -> Dialect {
    let [date, days] = [("date", Param::Date), ("days", Param::Long)];
    let forms = [("+", [date, days], 1), ("+", [days, date], 0), ("-", [date, days], 1)];
    forms.into_iter().fold(dialect.clone(), |wider, (operator, params, at)| {
        let spark = dialect.clone();
        wider.with_function(Definition::named(operator, "").takes(params).expands(
            move |_, mut args| {
                args[at] = spark.cast(args[at].clone(), &DataType::Int32)?;
                spark.call(operator, args)
            },
        ))
    })
}

fn is_interval(node: &TypedExpr) -> bool {
    matches!(node.data_type(), DataType::Duration(_))
}

fn is_difference_of_dates(node: &TypedExpr) -> bool {
    let dates = node.args().iter().filter(|it| *plain(it.data_type()) == DataType::Date32);
    is_interval(node) && dates.count() == 2
}

/// The difference of two dates as a `BIGINT` of days, and any other node as it is.
fn with_days_counted(node: TypedExpr) -> photic_expr::Result<TypedExpr> {
    if is_difference_of_dates(&node) {
        Dialect::spark().cast(node, &DataType::Int64)
    } else {
        Ok(node)
    }
}

/// Whether `node` makes a text or a number of such a difference, other than its count of days.
fn converts_days(node: &TypedExpr) -> bool {
    let (result, is_of_dates) =
        (node.data_type(), |it: &TypedExpr| it.contains(&mut is_difference_of_dates));
    let is_count = |arg| result.is_integer() && is_difference_of_dates(arg);
    (result.is_numeric() || result.is_string())
        && node.args().iter().any(|arg| is_interval(arg) && is_of_dates(arg) && !is_count(arg))
}

/// The functions that print the floats they are given, as a cast to text does.
const PRINTERS: [&str; 5] = ["CAST", "TRY_CAST", "format_string", "to_csv", "to_json"];

/// Refuses a node that two writers could compute differently, or that has such an argument.
fn alike_for_every_writer(node: TypedExpr) -> photic_expr::Result<TypedExpr> {
    let holds = |value: &TypedExpr, test: fn(&DataType) -> bool| {
        let whole = Schema::new(vec![Field::new("", value.data_type().clone(), true)]);
        whole.flattened_fields().iter().any(|part| test(part.data_type()))
    };
    // Java before 19 prints more digits for some floats.
    let prints_float = |it: &TypedExpr| {
        it.op().function().is_some_and(|function| PRINTERS.contains(&function.name()))
            && holds(it, DataType::is_string)
            && !holds(it, DataType::is_floating)
            && it.args().iter().any(|arg| holds(arg, DataType::is_floating))
    };
    let fault = if node.is_volatile() {
        "a rule must give the same for a row each time; leave out what is random"
    } else if prints_float(&node) || node.args().iter().any(prints_float) {
        "the text of a float depends on the version of Java; cast it to a decimal first"
    } else {
        return Ok(node);
    };
    Err(photic_expr::Error::Unsupported(fault.into()))
}
