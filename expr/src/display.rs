//! Expressions as SQL text, for `EXPLAIN` and for the names of computed columns.

use std::fmt::{self, Display, Formatter};

use arrow::datatypes::Schema;
use arrow::util::display::array_value_to_string;

use crate::coerce::plain;
use crate::{Arithmetic, Op, Scalar, TypedExpr};

/// The most values of an IN list that are written out.
const LISTED_VALUES: usize = 12;

/// A node of either kind of tree, bound or not.
pub(crate) trait Sql: Display {
    /// The node's operation, unless it is a name.
    fn op(&self) -> Option<&Op>;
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
    fn op(&self) -> Option<&Op> {
        Some(self.expr.op())
    }
}

impl Display for Named<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some(field) = self.expr.as_column().and_then(|at| self.input.fields().get(at)) {
            return f.write_str(field.name());
        }
        let args = self.expr.args().iter().map(|expr| Named { expr, input: self.input });
        write_call(f, self.expr.op(), &args.collect::<Vec<_>>())
    }
}

/// How tightly an operation holds its arguments. Calls and leaves never need parentheses.
fn precedence(op: Option<&Op>) -> u8 {
    match op {
        Some(Op::Or) => 0,
        Some(Op::And) => 1,
        Some(Op::Not) => 2,
        Some(Op::Compare(_) | Op::NotDistinct | Op::InList(_) | Op::IsNull | Op::Like { .. }) => 3,
        Some(Op::Between) => 3,
        Some(Op::Arithmetic(Arithmetic::Add | Arithmetic::Subtract)) => 4,
        Some(Op::Arithmetic(_)) => 5,
        Some(Op::Negate) => 6,
        _ => 7,
    }
}

pub(crate) fn write_call<A: Sql>(f: &mut Formatter<'_>, op: &Op, args: &[A]) -> fmt::Result {
    let operand = |at: usize| {
        let (outer, inner) = (precedence(Some(op)), precedence(args[at].op()));
        let leans_left = at == 0 && matches!(op, Op::Arithmetic(_));
        let is_bare = inner > outer || inner == outer && leans_left;
        fmt::from_fn(move |f| if is_bare { args[at].fmt(f) } else { write!(f, "({})", args[at]) })
    };
    let operands = || (0..args.len()).map(operand);
    let call = |f: &mut Formatter<'_>, name: &str| write!(f, "{name}({})", joined(args, ", "));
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
        Op::Arithmetic(operator) => write!(f, "{} {operator} {}", operand(0), operand(1)),
        Op::Negate => write!(f, "-{}", operand(0)),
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
        Op::Like { ignore_case: false } => write!(f, "{} LIKE {}", operand(0), operand(1)),
        Op::Like { ignore_case: true } => write!(f, "{} ILIKE {}", operand(0), operand(1)),
        Op::Abs => call(f, "abs"),
        Op::Coalesce => call(f, "coalesce"),
        Op::NullIf => call(f, "nullif"),
        Op::Upper => call(f, "upper"),
        Op::Lower => call(f, "lower"),
        Op::Length => call(f, "length"),
        Op::ByteLength => call(f, "octet_length"),
        Op::Substring => call(f, "substring"),
        Op::DatePart(part) => call(f, &format!("{part:?}").to_lowercase()),
        Op::Function(function) => call(f, function.name()),
    }
}

fn joined(items: &[impl Display], separator: &str) -> impl Display {
    fmt::from_fn(move |f| {
        let mut items = items.iter().enumerate();
        items.try_for_each(|(at, item)| write!(f, "{}{item}", if at == 0 { "" } else { separator }))
    })
}

impl Display for Scalar {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.is_null() {
            return f.write_str("NULL");
        }
        let data_type = plain(self.data_type());
        match self.to_array().and_then(|array| Ok(array_value_to_string(&array, 0)?)) {
            Ok(text) if data_type.is_string() || data_type.is_temporal() => {
                write!(f, "'{}'", text.replace('\'', "''"))
            }
            Ok(text) => f.write_str(&text),
            Err(_) => write!(f, "{:?}", self.value()),
        }
    }
}

impl Display for Arithmetic {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
        })
    }
}
