//! Spark's shorthands, which the parser lacks. Each is written out among the tokens.
//!
//! | Written | Read as |
//! | --- | --- |
//! | `t@v3`, `t@20260131120000000` | `t VERSION AS OF 3`, `t TIMESTAMP AS OF '2026-01-31 12:00:00.000'` |
//! | `VALUES 1, 2` | `VALUES (1), (2)` |
//! | `TABLE t` | `SELECT * FROM t` |
//! | `EXPLAIN FORMATTED`, `EXPLAIN EXTENDED` | `EXPLAIN` |
//! | `(DESCRIBE HISTORY t)`, `(SHOW TABLES)` | A query of [`ROWS_OF`], given the statement's text |

use std::ops::Range;

use chrono::NaiveDateTime;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use photic_sql::SparkGrammar;

use super::spark_text::text_of;
use super::words::{closing, is_word};
use crate::sql::error::Error;

/// The table function that gives the rows of a statement.
pub(crate) const ROWS_OF: &str = "rows of";

/// Some tokens, and what is to stand in their place.
type Rewrite = (Range<usize>, Vec<Token>);

pub(crate) fn written_out(mut tokens: Vec<TokenWithSpan>) -> Result<Vec<TokenWithSpan>, Error> {
    for at in (0..tokens.len()).rev() {
        let is = |word| is_word(&tokens[at].token, word);
        let rewrite = match at.checked_sub(1).map(|before| &tokens[before].token) {
            Some(Token::Word(_)) if tokens[at] == Token::AtSign => time_travel(&tokens, at)?,
            Some(Token::LParen) if is("DESCRIBE") || is("DESC") || is("SHOW") => {
                subquery(&tokens, at)
            }
            Some(before)
                if at == 1 && is_word(before, "EXPLAIN") && (is("FORMATTED") || is("EXTENDED")) =>
            {
                Some((1..2, Vec::new()))
            }
            None | Some(Token::LParen) if is("TABLE") && is_word_at(&tokens, at + 1) => {
                Some((at..at + 1, select_all().into()))
                    .filter(|_| at == 0 || !is_definition(&tokens))
            }
            before if is("VALUES") && starts_bare_rows(before, &tokens, at) => rows(&tokens, at),
            _ => None,
        };
        if let Some((old, new)) = rewrite {
            let span = tokens[at].span;
            tokens.splice(old, new.into_iter().map(|token| TokenWithSpan::new(token, span)));
        }
    }
    // As a table, it may have an alias.
    if tokens.first().is_some_and(|it| is_word(&it.token, "VALUES")) {
        let span = tokens[0].span;
        tokens.splice(..0, select_all().map(|token| TokenWithSpan::new(token, span)));
    }
    Ok(tokens)
}

fn select_all() -> [Token; 3] {
    [Token::make_keyword("SELECT"), Token::Mul, Token::make_keyword("FROM")]
}

fn is_word_at(tokens: &[TokenWithSpan], at: usize) -> bool {
    matches!(tokens.get(at).map(|it| &it.token), Some(Token::Word(_)))
}

/// In these, `(table STRING)` is a column.
fn is_definition(tokens: &[TokenWithSpan]) -> bool {
    ["CREATE", "ALTER", "REPLACE"].iter().any(|verb| is_word(&tokens[0].token, verb))
}

fn time_travel(tokens: &[TokenWithSpan], at: usize) -> Result<Option<Rewrite>, Error> {
    let Some(written) = tokens.get(at + 1).map(ToString::to_string) else { return Ok(None) };
    let (by, value) = match written.strip_prefix(['v', 'V']) {
        Some(digits) if digits.parse::<u64>().is_ok() => {
            ("VERSION", Token::Number(digits.into(), false))
        }
        _ if let Ok(time) = NaiveDateTime::parse_from_str(&written, "%Y%m%d%H%M%S%3f") => {
            ("TIMESTAMP", Token::SingleQuotedString(time.to_string()))
        }
        _ => {
            let remedy = "write t@v3, or a time as t@20260131120000000";
            return Err(Error::invalid(format!("`@{written}` is no version of a table; {remedy}")));
        }
    };
    let words = [by, "AS", "OF"].map(Token::make_keyword);
    Ok(Some((at..at + 2, words.into_iter().chain([value]).collect())))
}

fn subquery(tokens: &[TokenWithSpan], at: usize) -> Option<Rewrite> {
    // Elsewhere, these may be the names of columns.
    let before = &tokens[at.checked_sub(2)?].token;
    let is_query = ["FROM", "JOIN", "AS", "USING"].iter().any(|word| is_word(before, word));
    let end = closing(tokens, at - 1).filter(|_| is_query && is_word_at(tokens, at + 1))?;
    let statement: Vec<_> = tokens[at..end].iter().map(|it| it.token.clone()).collect();
    let (function, text) =
        (Token::make_word(ROWS_OF, Some('`')), Token::SingleQuotedString(text_of(&statement)));
    Some((at..end, vec![Token::make_keyword("FROM"), function, Token::LParen, text, Token::RParen]))
}

/// `values` may also be the name of a table or a column.
fn starts_bare_rows(before: Option<&Token>, tokens: &[TokenWithSpan], at: usize) -> bool {
    let token = |at: usize| tokens.get(at).map_or(&Token::EOF, |it| &it.token);
    let is_constant = match token(at + 1) {
        Token::Number(..) | Token::SingleQuotedString(_) | Token::HexStringLiteral(_) => true,
        next => ["NULL", "TRUE", "FALSE"].iter().any(|word| is_word(next, word)),
    };
    let is_table = before.is_none_or(|it| is_word(it, "FROM") || is_word(it, "JOIN"));
    let is_expression = *token(at + 1) == Token::Minus
        || is_word_at(tokens, at + 1)
            && matches!(token(at + 2), Token::LParen | Token::SingleQuotedString(_))
            && !["WHERE", "ON", "USING", "JOIN"].iter().any(|word| is_word(token(at + 1), word));
    is_constant || is_table && is_expression
}

fn rows(tokens: &[TokenWithSpan], at: usize) -> Option<Rewrite> {
    let (rest, mut rows) = (&tokens[at + 1..], Vec::new());
    let mut parser = Parser::new(&SparkGrammar).with_tokens_with_locations(rest.to_vec());
    loop {
        let start = parser.index();
        parser.parse_expr().ok()?;
        let cell = rest[start..parser.index().min(rest.len())].iter().map(|it| it.token.clone());
        rows.extend([Token::LParen].into_iter().chain(cell).chain([Token::RParen]));
        if !parser.consume_token(&Token::Comma) {
            return Some((at + 1..at + 1 + parser.index().min(rest.len()), rows));
        }
        rows.push(Token::Comma);
    }
}
