//! Time travel clauses: `t VERSION AS OF 3` and `t TIMESTAMP AS OF '2026-01-31 12:00:00'`.
//!
//! DataFusion's dialect lacks these, so a clause takes two steps. Before parsing, its tokens become
//! an argument of the table, `t("version as of" => 3)`, which every dialect reads. Before planning,
//! that becomes the name of a table that only this statement's catalog has.

use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    Expr, FunctionArg, FunctionArgExpr, ObjectName, TableAlias, TableFactor, VisitorMut,
};
use datafusion::sql::sqlparser::dialect::Dialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use super::build::private_name;
use super::walk::{CONTINUE, walk};
use super::words::is_word;
use crate::sql::error::Error;

pub(crate) const BY_VERSION: &str = "VERSION AS OF";

pub(crate) const BY_TIME: &str = "TIMESTAMP AS OF";

/// The words that start a clause, with SQL's own spellings, and what each chooses by.
const STARTS: [(&str, &str); 4] = [
    ("VERSION", BY_VERSION),
    ("SYSTEM_VERSION", BY_VERSION),
    ("TIMESTAMP", BY_TIME),
    ("SYSTEM_TIME", BY_TIME),
];

/// The first step: rewrites each clause among `tokens` as an argument.
pub(crate) fn as_arguments(
    mut tokens: Vec<TokenWithSpan>,
    dialect: &dyn Dialect,
) -> Result<Vec<TokenWithSpan>, Error> {
    let is_code = |at: &usize| !matches!(tokens[*at].token, Token::Whitespace(_));
    let code: Vec<usize> = (0..tokens.len()).filter(is_code).collect();
    // From the end, so that the positions of the clauses still to come stay true.
    for window in code.windows(5).rev() {
        let [before, start, is, of, value] = std::array::from_fn(|at| &tokens[window[at]].token);
        if !is_word(of, "OF") || !is_word(is, "AS") {
            continue;
        }
        let Some((_, clause)) = STARTS.iter().find(|(word, _)| is_word(start, word)) else {
            continue;
        };
        // In `SELECT version AS of FROM t` they are a column and its alias.
        let is_alias = is_word(value, "FROM")
            || matches!(value, Token::Comma | Token::RParen | Token::SemiColon);
        // In `RESTORE t TO VERSION AS OF 3` they belong to the statement.
        if is_alias
            || is_word(&tokens[code[0]].token, "RESTORE")
            || !matches!(before, Token::Word(_) | Token::SingleQuotedString(_))
        {
            continue;
        }
        let first = if is_word(before, "FOR") { window[0] } else { window[1] };
        let rest = tokens[window[4]..].to_vec();
        let mut parser = Parser::new(dialect).with_tokens_with_locations(rest);
        parser.parse_expr()?;
        let (end, span) = ((window[4] + parser.index()).min(tokens.len()), tokens[first].span);
        let open = [Token::LParen, Token::make_word(clause, Some('"')), Token::RArrow];
        tokens.insert(end, TokenWithSpan::new(Token::RParen, span));
        tokens.splice(first..=window[3], open.map(|token| TokenWithSpan::new(token, span)));
    }
    Ok(tokens)
}

/// Reads a clause after the first step, where no query is.
pub(crate) fn parse_argument(parser: &mut Parser) -> Result<(&'static str, Expr), Error> {
    parser.expect_token(&Token::LParen)?;
    let word = parser.next_token();
    let is_named = |by: &&str| matches!(&word.token, Token::Word(it) if it.value == *by);
    let Some(clause) = [BY_VERSION, BY_TIME].into_iter().find(is_named) else {
        return Ok(parser.expected("VERSION AS OF or TIMESTAMP AS OF", word)?);
    };
    parser.expect_token(&Token::RArrow)?;
    let value = parser.parse_expr()?;
    parser.expect_token(&Token::RParen)?;
    Ok((clause, value))
}

/// The second step: makes each clause the name of a table that is yet to be opened, and gives them.
pub(crate) fn take_clauses(statement: &mut Statement) -> Vec<TimeTravelClause> {
    let mut clauses = Clauses::default();
    walk(statement, &mut clauses);
    clauses.0
}

pub(crate) struct TimeTravelClause {
    pub(crate) table: ObjectName,
    pub(crate) clause: &'static str,
    pub(crate) value: Expr,
    /// The name that the statement now reads.
    pub(crate) stand_in: String,
}

#[derive(Default)]
struct Clauses(Vec<TimeTravelClause>);

impl VisitorMut for Clauses {
    type Break = Infallible;

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Infallible> {
        if let TableFactor::Table { name, alias, args, .. } = factor
            && let Some([FunctionArg::Named { name: word, arg, .. }]) =
                args.as_ref().map(|args| &args.args[..])
            && let FunctionArgExpr::Expr(value) = arg
            && let Some(clause) = [BY_VERSION, BY_TIME].into_iter().find(|by| word.value == *by)
            && let Some(own_name) = name.0.last().and_then(|part| part.as_ident()).cloned()
        {
            let stand_in = format!("{}@{}", own_name.value.to_lowercase(), self.0.len());
            let table = std::mem::replace(name, private_name(&stand_in));
            self.0.push(TimeTravelClause { table, clause, value: value.clone(), stand_in });
            let columns = Vec::new();
            alias.get_or_insert(TableAlias { explicit: true, name: own_name, columns, at: None });
            *args = None;
        }
        CONTINUE
    }
}

/// Whether these arguments of a table are a clause, after the first step.
pub(crate) fn is_clause(arguments: &[FunctionArg]) -> bool {
    matches!(arguments, [FunctionArg::Named { name, .. }] if [BY_VERSION, BY_TIME].contains(&&*name.value))
}
