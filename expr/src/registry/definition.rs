//! One entry of the registry.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::DataType;
use photic_kernels::{Error, Result};

use super::binder::Binder;
use super::signature::{Param, Signature};
use crate::function::Syntax;
use crate::scalar::Scalar;
use crate::typed::TypedExpr;
use crate::types::{mismatch, plain, unsupported};

/// Makes a call of arguments that have been cast as the signature asks.
pub(super) type Bind = dyn Fn(&dyn Binder, Vec<TypedExpr>) -> Result<TypedExpr> + Send + Sync;

/// A scalar function, as the registry holds it. Start one with [`Definition::named`].
///
/// ```
/// use photic_expr::{Definition, Dialect, Expr, Param, TextWriter, col, lit};
/// use photic_kernels::arrow::datatypes::{DataType, Field, Schema};
///
/// let repeat = Definition::named("repeat", "`text`, `count` times over.")
///     .takes([("text", Param::Text), ("count", Param::Integer)])
///     .by_row(|out: &mut TextWriter, text: &str, count: i64| -> photic_expr::Result<()> {
///         let count = if text.is_empty() { 0 } else { count.max(0) as usize };
///         out.reserve(text.len().saturating_mul(count))?;
///         (0..count).for_each(|_| out.push(text));
///         Ok(())
///     });
///
/// let dialect = Dialect::datafusion().with_function(repeat);
/// let columns = Schema::new(vec![Field::new("name", DataType::Utf8, true)]);
/// let twice = Expr::function("repeat", [col("name"), lit(2)]).bind_in(&dialect, &columns)?;
/// assert_eq!(twice.display(&columns).to_string(), "repeat(name, 2)");
/// # Ok::<(), photic_expr::Error>(())
/// ```
#[derive(Clone)]
pub struct Definition {
    /// Its own name first.
    pub(super) names: Vec<String>,
    pub(super) summary: String,
    pub(super) family: &'static str,
    pub(super) syntax: Syntax,
    pub(super) signature: Signature,
    pub(super) defaults: Vec<Scalar>,
    pub(super) bind: Arc<Bind>,
}

impl Definition {
    /// Its name, and then its aliases.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// What it gives, in a sentence or two.
    pub fn summary(&self) -> &str {
        &self.summary
    }

    /// The heading under which the manual lists it.
    pub fn family(&self) -> &str {
        self.family
    }

    /// How a call is written, as `lpad(text, length[, padding])` or `a + b`.
    pub fn usage(&self) -> String {
        let name = &self.names[0];
        match (self.syntax, &self.signature.params[..]) {
            (Syntax::Call | Syntax::Cast, _) => format!("{name}({})", self.signature),
            (_, [(left, _), (right, _)]) => format!("{left} {} {right}", name.to_uppercase()),
            _ => format!("{name}{}", self.signature),
        }
    }

    /// The same function under one other name.
    pub(crate) fn renamed(self, name: &str) -> Self {
        Self { names: vec![name.into()], ..self }
    }

    /// Whether it takes `args` as they are, or else with the casts that `binder` adds unasked.
    pub(super) fn takes(&self, args: &[TypedExpr], binder: Option<&dyn Binder>) -> bool {
        args.iter().zip(self.signature.each()).all(|(arg, param)| {
            let from = plain(arg.data_type());
            param.takes(from) || binder.is_some_and(|it| it.implicit_cast(from, param).is_some())
        })
    }

    /// Whether it takes its strings and binary values without a cast from one to the other.
    pub(super) fn keeps_bytes(&self, args: &[TypedExpr]) -> bool {
        let mut pairs = args.iter().zip(self.signature.each());
        pairs.all(|(arg, param)| {
            !matches!(param, Param::Text | Param::Binary) || param.takes(arg.data_type())
        })
    }

    pub(crate) fn call(&self, binder: &dyn Binder, mut args: Vec<TypedExpr>) -> Result<TypedExpr> {
        if binder.flavor().is_spark() {
            self.signature.check_only(&args)?;
        }
        let missing = self.signature.params.len().saturating_sub(args.len());
        let defaults = &self.defaults[self.defaults.len().saturating_sub(missing)..];
        args.extend(defaults.iter().cloned().map(TypedExpr::literal));

        let coerced = args.into_iter().zip(self.signature.each()).map(|(mut arg, param)| {
            let from = plain(arg.data_type()).clone();
            if !param.takes(&from) {
                let to = binder.implicit_cast(&from, param);
                arg = binder.cast(arg, &to.ok_or_else(|| refusal(param.description(), &from))?)?;
            } else if (param, &from) == (Param::Integer, &DataType::Int64)
                && let Some(narrow) = binder.implicit_cast(&from, param)
            {
                // Spark's parameter is an INT, so a BIGINT overflows it or wraps around.
                arg = binder.cast(arg, &narrow)?;
            }
            match param.arrives_as(arg.data_type(), binder.timestamp_type()) {
                Some(to) => binder.cast(arg, &to),
                None => Ok(arg),
            }
        });
        (self.bind)(binder, coerced.collect::<Result<_>>()?)
    }
}

/// A host may well have a function for times of day and intervals, so those are no mistake.
fn refusal(wanted: &str, found: &DataType) -> Error {
    use DataType::{Duration, Interval, Time32, Time64};
    match found {
        Time32(_) | Time64(_) | Interval(_) | Duration(_) => unsupported("such functions", found),
        _ => mismatch(wanted, found),
    }
}

impl fmt::Debug for Definition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.usage())
    }
}
