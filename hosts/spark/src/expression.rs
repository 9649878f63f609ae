//! Binds Spark's expressions, in Spark's dialect.
//!
//! Spark has resolved them already, so any result whose type is not the one that Spark gives is refused.
//! An expression that can fail is wrapped in a `CATCH` that has Spark compute it for the batch. So the
//! user gets Spark's own exception, and a value that only Photic refuses still has its result.

use std::cell::Cell;

use arrow::datatypes::DataType;
use photic_expr::{Binder, Comparison, Dialect, Failure, Flavor, Op, Scalar, TypedExpr};
use photic_kernels::context::Context;
use photic_kernels::{Error, Result};

use crate::functions;
use crate::task::Task;
use crate::wire::rows;
use crate::wire::steps::{Expr, Function, Root};
use crate::wire::types::{Type, is_same_type};

/// The expressions of one task.
pub(crate) struct Expressions {
    /// Spark's, with the functions that only its plans have.
    internal: Dialect,
    /// The partition that each step computes. They differ on the two sides of a union.
    partitions: Vec<i32>,
    /// The step whose expressions are being bound.
    step: i32,
    is_running: bool,
    can_fail: Cell<bool>,
}

impl Expressions {
    pub(crate) fn new(task: &Task, partitions: Vec<i32>) -> Self {
        Self {
            internal: functions::dialect(task),
            partitions,
            step: 0,
            is_running: task.is_running(),
            can_fail: false.into(),
        }
    }

    /// Moves on to the expressions of this step.
    pub(crate) fn begin(&mut self, step: usize) {
        self.step = step as i32;
    }

    /// Whether any that have been bound can fail.
    pub(crate) fn can_fail(&self) -> bool {
        self.can_fail.get()
    }

    pub(crate) fn bind_all(&self, roots: &[Root], input: &[TypedExpr]) -> Result<Vec<TypedExpr>> {
        roots.iter().map(|root| self.bind(root, input)).collect()
    }

    /// `root` over an input whose columns are these expressions.
    pub(crate) fn bind(&self, root: &Root, input: &[TypedExpr]) -> Result<TypedExpr> {
        let data_type = root.of.arrow();
        let by_spark = || {
            let first = [Scalar::null(data_type.clone()), self.step.into(), root.id.into()];
            let read = root.reads.iter().map(|&column| input[column].clone());
            let args = first.map(TypedExpr::literal).into_iter().chain(read).collect();
            self.internal.call(functions::BY_SPARK, args)
        };
        match self.bind_part(&root.expr, input).and_then(|expr| as_sparks(expr, &data_type)) {
            Ok(expr) if !expr.can_fail() || root.is_column() || numbers_rows(&expr) => Ok(expr),
            Ok(expr) => {
                self.can_fail.set(self.can_fail() || can_fail_in_spark(&expr));
                TypedExpr::call(Op::Catch, vec![expr, by_spark()?])
            }
            // The check did not know the values of subqueries, such as a pattern that Photic refuses.
            Err(_) if self.is_running => by_spark(),
            Err(refusal) => Err(refusal),
        }
    }

    fn bind_part(&self, expr: &Expr, input: &[TypedExpr]) -> Result<TypedExpr> {
        match expr {
            Expr::Column(column) => Ok(input[*column].clone()),
            Expr::Literal(of, row) => literal(of, &row.0),
            Expr::Parameter(of) => Ok(TypedExpr::parameter(0, of.arrow())),
            Expr::Call(function) => {
                let args = function.args.iter().map(|arg| self.bind_part(arg, input));
                let call = self.call(function, args.collect::<Result<_>>()?)?;
                function.of.iter().try_fold(call, |call, of| as_sparks(call, &of.arrow()))
            }
        }
    }

    fn call(&self, function: &Function, mut args: Vec<TypedExpr>) -> Result<TypedExpr> {
        let mut dialect = dialect(function.is_ansi);
        if let Some(zone) = &function.zone {
            dialect = dialect.with_time_zone(zone)?;
        }
        let result = || function.of.as_ref().map_or(DataType::Null, Type::arrow);
        let partition = || TypedExpr::literal(self.partitions[self.step as usize].into());
        let op = match function.name.as_str() {
            "spark_partition_id" => return Ok(partition()),
            functions::ROW_ID => {
                let [null, step] =
                    [Scalar::null(result()), self.step.into()].map(TypedExpr::literal);
                return self.internal.call(functions::ROW_ID, vec![null, step, partition()]);
            }
            "and" => return in_turn(&Op::And, args),
            "or" => return in_turn(&Op::Or, args),
            "=" => Op::Compare(Comparison::Eq),
            "<>" => Op::Compare(Comparison::NotEq),
            "<" => Op::Compare(Comparison::Lt),
            "<=" => Op::Compare(Comparison::LtEq),
            ">" => Op::Compare(Comparison::Gt),
            ">=" => Op::Compare(Comparison::GtEq),
            "<=>" => Op::NotDistinct,
            "not" => Op::Not,
            "isnull" => Op::IsNull,
            "case" => Op::Case,
            "coalesce" => Op::Coalesce,
            "cast" => Op::Cast(result()),
            "try_cast" => Op::TryCast(result()),
            "concat_ws" => {
                let texts = DataType::new_list(DataType::Utf8, true);
                let as_text = |it: TypedExpr| match it.data_type().is_nested() {
                    true => it.cast(&texts),
                    false => Ok(it),
                };
                let args = args.into_iter().map(as_text).collect::<Result<_>>()?;
                return dialect.call("concat_ws", args);
            }
            name if name.starts_with('$') => {
                args.insert(0, TypedExpr::literal(Scalar::null(result())));
                return self.internal.call(name, args);
            }
            name => return dialect.call(name, args),
        };
        dialect.apply(op, args)
    }
}

/// Whether `expr` is `monotonically_increasing_id()`, which is never part of another.
pub(crate) fn numbers_rows(expr: &TypedExpr) -> bool {
    expr.op().function().is_some_and(|function| function.name() == functions::ROW_ID)
}

/// Whether `expr` could fail other than for text that is not UTF-8, which is no fault to Spark.
pub(crate) fn can_fail_in_spark(expr: &TypedExpr) -> bool {
    match expr.op() {
        _ if !expr.can_fail() => false,
        Op::Catch => can_fail_in_spark(&expr.args()[0]),
        Op::Call(function) if function.name() == functions::TEXT => {
            can_fail_in_spark(&expr.args()[0])
        }
        _ => expr.root_failure() != Failure::Never || expr.args().iter().any(can_fail_in_spark),
    }
}

pub(crate) fn dialect(is_ansi: bool) -> Dialect {
    Dialect::of(if is_ansi { Flavor::SparkAnsi } else { Flavor::SparkLegacy })
}

/// `expr` in the spelling that plans have for the type that Spark gives it.
pub(crate) fn as_sparks(expr: TypedExpr, wanted: &DataType) -> Result<TypedExpr> {
    let own = expr.data_type();
    if wanted.is_string() && own.is_binary() {
        return functions::as_string(expr);
    }
    if !own.is_null() && !is_same_type(own, wanted) {
        return Err(Error::Unsupported(format!("Photic gives {own} where Spark gives {wanted}")));
    }
    expr.cast(wanted)
}

fn literal(of: &Type, row: &[u8]) -> Result<TypedExpr> {
    let (cx, data_type) = (Context::default(), of.arrow());
    let value = rows::read(&cx, row, std::slice::from_ref(&data_type))?.columns[0].flatten(&cx)?;
    Ok(TypedExpr::literal(Scalar::new(data_type, value.value(0))))
}

/// An AND or OR in which a term fails whatever the later ones say, as in Spark. Photic's own would
/// forget its error if another term decided the row.
fn in_turn(op: &Op, mut terms: Vec<TypedExpr>) -> Result<TypedExpr> {
    let decider = TypedExpr::literal((*op == Op::Or).into());
    let last = terms.pop().expect("a connective has terms");
    terms.into_iter().try_rfold(last, |rest, term| {
        let both = TypedExpr::call(op.clone(), vec![term.clone(), rest])?;
        match term.can_fail() {
            true => {
                TypedExpr::call(Op::SimpleCase, vec![term, decider.clone(), decider.clone(), both])
            }
            false => Ok(both),
        }
    })
}
