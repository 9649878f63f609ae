//! Refuses chains of operators that are too long to plan, and balances long chains of conditions.
//!
//! The parser limits nested brackets, but makes `a + b + c` a tree as deep as it is long. Planning
//! that takes quadratic time and dropping it recurses, so chains are measured before parsing. One
//! inside brackets or a `CASE` lengthens the chain around it.

use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr, Value, VisitorMut};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use super::walk::{CONTINUE, walk};
use crate::sql::error::Error;

/// This many terms of an AND or OR keep their shape, so that `GROUP BY a OR b` still matches the
/// start of `a OR b OR c`.
const UNBALANCED_TERMS: usize = 32;

/// The kinds of chain, and the longest of each.
const LIMITS: [(&str, usize); 4] = [
    ("words and symbols in one term", 2000),
    ("conditions", 10_000),
    ("queries in set operations", 10_000),
    ("tables in a FROM or a WITH", 1000),
];
const TERM: usize = 0;
const CONDITIONS: usize = 1;
const QUERIES: usize = 2;
const TABLES: usize = 3;

/// The chains inside one pair of brackets.
#[derive(Default)]
struct Level {
    /// Of each chain that is under way, its own length, and that of the longest inside it.
    own: [usize; 4],
    inner: [usize; 4],
    longest: [usize; 4],
    is_case: bool,
    /// Whether a comma here comes between tables.
    lists_tables: bool,
}

impl Level {
    /// Lengthens one kind of chain, which ends the kinds that it is made of.
    fn link(&mut self, kind: usize) {
        self.own[kind] += 1;
        self.end(kind.min(QUERIES));
    }

    fn end(&mut self, kinds: usize) {
        self.own[..kinds].fill(0);
        self.inner[..kinds].fill(0);
    }
}

pub(crate) fn check(tokens: &[TokenWithSpan]) -> Result<(), Error> {
    use Keyword::{AND, CASE, END, EXCEPT, FROM, GROUP, INTERSECT, JOIN, MINUS, OR, ORDER};
    use Keyword::{DISTINCT, SELECT, SET, TIMESTAMP, UNION, VALUES, WHEN, WITH};
    let (mut open, mut outer, mut before) = (Level::default(), Vec::new(), Keyword::NoKeyword);
    for TokenWithSpan { token, span } in tokens {
        let keyword = if let Token::Word(word) = token { word.keyword } else { Keyword::NoKeyword };
        match (token, keyword) {
            (Token::Whitespace(_), _) => continue,
            (Token::LParen | Token::LBracket, _) | (_, CASE) => {
                open.link(TERM);
                let inner = Level { is_case: keyword == CASE, ..Level::default() };
                outer.push(std::mem::replace(&mut open, inner));
            }
            _ if matches!(token, Token::RParen | Token::RBracket)
                || keyword == END && open.is_case =>
            {
                let closed = std::mem::replace(&mut open, outer.pop().unwrap_or_default());
                open.inner = std::array::from_fn(|kind| open.inner[kind].max(closed.longest[kind]));
            }
            (_, UNION | INTERSECT | EXCEPT | MINUS) => {
                open.link(QUERIES);
                (open.own[TABLES], open.inner[TABLES]) = (0, 0);
            }
            (Token::Comma, _) if open.lists_tables => open.link(TABLES),
            (_, JOIN) => open.link(TABLES),
            (Token::Comma, _) | (_, WHEN) => open.end(QUERIES),
            (_, AND | OR) => open.link(CONDITIONS),
            _ => open.link(TERM),
        }
        open.lists_tables = match keyword {
            // Not in `IS DISTINCT FROM`, nor in `TIMESTAMP WITH TIME ZONE`.
            FROM if before != DISTINCT => true,
            WITH if before != TIMESTAMP => true,
            SELECT | GROUP | ORDER | SET | VALUES => false,
            _ => open.lists_tables,
        };
        before = keyword;
        for (kind, (parts, most)) in LIMITS.into_iter().enumerate() {
            open.longest[kind] = open.longest[kind].max(open.own[kind] + open.inner[kind]);
            if open.longest[kind] > most {
                let cause = format!("a chain of {parts} passes {most} on line {}", span.start.line);
                return Err(Error::invalid(format!("{cause}; use an IN list, or split it up")));
            }
        }
    }
    Ok(())
}

/// Makes each long AND or OR a shallow tree of the same terms, in the same order.
pub(crate) fn balance(statement: &mut Statement) {
    walk(statement, &mut Balance);
}

struct Balance;

impl VisitorMut for Balance {
    type Break = Infallible;

    /// Each new term carries as in a binary counter: `(rest OR a) OR b` becomes `rest OR (a OR b)`
    /// while `a` and `b` are equally deep.
    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Infallible> {
        let Expr::BinaryOp { left, op: op @ (BinaryOperator::And | BinaryOperator::Or), right } =
            expr
        else {
            return CONTINUE;
        };
        let take = |side: &mut Box<Expr>| std::mem::replace(side, Expr::value(Value::Null).into());
        while depth(left, op) > UNBALANCED_TERMS
            && let Expr::BinaryOp { left: rest, right: last, .. } = &mut **left
            && depth(last, op) == depth(right, op)
        {
            **right = Expr::BinaryOp { left: take(last), op: op.clone(), right: take(right) };
            *left = take(rest);
        }
        CONTINUE
    }
}

/// How many times `connective` is on the way to the first term.
fn depth(mut expr: &Expr, connective: &BinaryOperator) -> usize {
    let mut depth = 0;
    while let Expr::BinaryOp { left, op, .. } = expr
        && op == connective
    {
        (expr, depth) = (left, depth + 1);
    }
    depth
}
