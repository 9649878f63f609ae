//! Expressions as SQL text, for `EXPLAIN` and for the names of computed columns.

use std::fmt::{self, Display, Formatter};

use arrow::datatypes::Schema;

use crate::function::{Precedence, Syntax};
use crate::op::Op;
use crate::typed::TypedExpr;

/// The most values of an IN list that are written out.
const LISTED_VALUES: usize = 12;

/// A node of either kind of tree, bound or not.
pub(crate) trait Sql: Display {
    fn precedence(&self) -> Precedence;
}

impl TypedExpr {
    /// The expression as SQL, with the column names of `input`.
    pub fn display<'a>(&'a self, input: &'a Schema) -> impl Display + 'a {
        Named { expr: self, input }
    }
}

struct Named<'a> {
    expr: &'a TypedExpr,
    input: &'a Schema,
}

impl Sql for Named<'_> {
    fn precedence(&self) -> Precedence {
        precedence(self.expr.op())
    }
}

impl Display for Named<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some(field) = self.expr.as_column().and_then(|at| self.input.fields().get(at)) {
            return f.write_str(field.name());
        }
        let args = self.expr.args().iter().map(|expr| Named { expr, input: self.input });
        let args: Vec<_> = args.collect();
        match self.expr.op() {
            Op::Call(cast) if cast.syntax() == Syntax::Cast => {
                write!(f, "{}({} AS {})", cast.name(), args[0], self.expr.data_type())
            }
            op => write_op(f, op, &args),
        }
    }
}

pub(crate) fn precedence(op: &Op) -> Precedence {
    match op {
        Op::Or => Precedence::Or,
        Op::And => Precedence::And,
        Op::Not => Precedence::Not,
        Op::Compare(_) | Op::NotDistinct | Op::InList(_) | Op::IsNull | Op::Between => {
            Precedence::Predicate
        }
        Op::Call(function) => function.syntax().precedence(),
        _ => Precedence::Atom,
    }
}

/// An operand, in parentheses unless it holds together more tightly than `outer`.
fn operand(arg: &impl Sql, outer: Precedence, leans_left: bool) -> impl Display {
    let is_bare = arg.precedence() > outer || arg.precedence() == outer && leans_left;
    fmt::from_fn(move |f| if is_bare { arg.fmt(f) } else { write!(f, "({arg})") })
}

pub(crate) fn write_function(
    f: &mut Formatter<'_>,
    name: &str,
    syntax: Syntax,
    args: &[impl Sql],
) -> fmt::Result {
    let outer = syntax.precedence();
    match (syntax, args) {
        (Syntax::Prefix, [value]) => write!(f, "{name}{}", operand(value, outer, false)),
        (Syntax::Predicate | Syntax::Additive | Syntax::Multiplicative, [left, right]) => {
            let left = operand(left, outer, syntax != Syntax::Predicate);
            write!(f, "{left} {} {}", name.to_uppercase(), operand(right, outer, false))
        }
        _ => write!(f, "{name}({})", joined(args, ", ")),
    }
}

pub(crate) fn write_op(f: &mut Formatter<'_>, op: &Op, args: &[impl Sql]) -> fmt::Result {
    let operand = |at: usize| operand(&args[at], precedence(op), false);
    let operands = || (0..args.len()).map(operand);
    let call = |f: &mut Formatter<'_>, name| write_function(f, name, Syntax::Call, args);
    match op {
        Op::Column(index) => write!(f, "#{index}"),
        Op::Literal(value) => value.fmt(f),
        Op::Parameter(id) => write!(f, "${id}"),
        Op::Compare(comparison) => write!(f, "{} {comparison} {}", operand(0), operand(1)),
        Op::NotDistinct => write!(f, "{} IS NOT DISTINCT FROM {}", operand(0), operand(1)),
        Op::InList(list) => {
            let (shown, rest) = list.split_at(list.len().min(LISTED_VALUES));
            write!(f, "{} IN ({}", operand(0), joined(shown, ", "))?;
            if rest.is_empty() { f.write_str(")") } else { write!(f, " and {} more)", rest.len()) }
        }
        Op::Between => write!(f, "{} BETWEEN {} AND {}", operand(0), operand(1), operand(2)),
        Op::And => joined(&operands().collect::<Vec<_>>(), " AND ").fmt(f),
        Op::Or => joined(&operands().collect::<Vec<_>>(), " OR ").fmt(f),
        Op::Not => write!(f, "NOT {}", operand(0)),
        Op::IsNull => write!(f, "{} IS NULL", operand(0)),
        Op::Case | Op::SimpleCase => {
            f.write_str("CASE")?;
            let (value, args) = args.split_at(usize::from(*op == Op::SimpleCase));
            value.iter().try_for_each(|value| write!(f, " {value}"))?;
            let (branches, otherwise) = args.as_chunks();
            branches.iter().try_for_each(|[when, then]| write!(f, " WHEN {when} THEN {then}"))?;
            otherwise.iter().try_for_each(|otherwise| write!(f, " ELSE {otherwise}"))?;
            f.write_str(" END")
        }
        Op::Cast(to) => write!(f, "CAST({} AS {to})", args[0]),
        Op::TryCast(to) => write!(f, "TRY_CAST({} AS {to})", args[0]),
        Op::Coalesce => call(f, "coalesce"),
        Op::NullIf => call(f, "nullif"),
        Op::Try => call(f, "TRY"),
        Op::Catch => call(f, "CATCH"),
        Op::MayHold => call(f, "MAY_HOLD"),
        Op::Call(function) => write_function(f, function.name(), function.syntax(), args),
    }
}

fn joined(items: &[impl Display], separator: &str) -> impl Display {
    fmt::from_fn(move |f| {
        let mut items = items.iter().enumerate();
        items.try_for_each(|(at, item)| write!(f, "{}{item}", if at == 0 { "" } else { separator }))
    })
}
