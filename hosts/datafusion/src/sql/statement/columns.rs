//! Columns as Delta declares them.
//!
//! ```sql
//! name TYPE [NOT NULL] [DEFAULT value | GENERATED ALWAYS AS (value) | identity] [COMMENT 'text']
//!     [[CONSTRAINT name] {CHECK (condition) | key}]
//!
//! identity: GENERATED {ALWAYS | BY DEFAULT} AS IDENTITY [([START WITH n] [INCREMENT BY n])]
//! ```
//!
//! A constraint may also stand in the list by itself.

use datafusion::arrow::datatypes::Field;
use datafusion::sql::sqlparser::dialect::SparkSqlDialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use photic::txlog::{COMMENT, Identity};

use super::keys;
use crate::sql::error::Error;
use crate::sql::syntax::spark_text::text_of;
use crate::sql::syntax::types::parse_type;
use crate::sql::syntax::words::{
    expect_words, is_word, parse_list, parse_string, parse_word, parse_words,
};

#[derive(Default)]
pub(super) struct Columns {
    pub(super) fields: Vec<Field>,
    /// Names, and expressions in Spark's SQL.
    pub(super) constraints: Vec<(String, String)>,
    pub(super) generated: Vec<(String, String)>,
    pub(super) defaults: Vec<(String, String)>,
    pub(super) identities: Vec<(String, Identity)>,
    /// As the properties that hold them.
    pub(super) keys: Vec<(String, String)>,
}

/// Reads `(column, ...)`.
pub(super) fn parse_columns(parser: &mut Parser) -> Result<Columns, Error> {
    // Only Spark's dialect has `MAP<K, V>`, so the list goes to a parser of its own.
    let parser = &mut Parser::new(&SparkSqlDialect).with_tokens_with_locations(bracketed(parser)?);
    let mut columns = Columns::default();
    parse_list(parser, |parser| match columns.parse_constraint(parser, None)? {
        true => Ok(()),
        false => columns.parse_column(parser).map(drop),
    })?;
    Ok(columns)
}

impl Columns {
    /// Adds the column that is next, and returns its name.
    pub(super) fn parse_column(&mut self, parser: &mut Parser) -> Result<String, Error> {
        let name = parser.parse_identifier()?.value;
        let mut field = parse_type(parser, &name)?;
        while let Token::Word(option) = parser.peek_token().token {
            if parse_words(parser, &["NOT", "NULL"]) {
                field.set_nullable(false);
            } else if *parser.peek_nth_token_ref(3) == Token::LParen
                && parse_words(parser, &["GENERATED", "ALWAYS", "AS"])
            {
                self.generated.push((name.clone(), parse_rule(parser)?));
            } else if parse_word(parser, "DEFAULT") {
                self.defaults.push((name.clone(), parse_default(parser)?));
            } else if parse_word(parser, "GENERATED") {
                self.identities.push((name.clone(), parse_identity(parser)?));
            } else if !parse_comment(parser, &mut field)?
                && !parse_word(parser, "NULL")
                && !self.parse_constraint(parser, Some(&name))?
            {
                let cause = format!("column `{name}` has `{option}`, which Photic lacks");
                return Err(Error::invalid(format!("{cause}; leave it out")));
            }
        }
        self.fields.push(field);
        Ok(name)
    }

    /// Adds a constraint, if one is next. One with no name is named after its `column`.
    fn parse_constraint(
        &mut self,
        parser: &mut Parser,
        column: Option<&str>,
    ) -> Result<bool, Error> {
        if let Some(key) = keys::parse(parser, column)? {
            self.keys.push(key);
            return Ok(true);
        }
        let [first, second, third] = parser.peek_tokens();
        let name = if is_word(&first, "CHECK") && second == Token::LParen {
            format!("{}_check_{}", column.unwrap_or("table"), self.constraints.len() + 1)
        } else if is_word(&third, "CHECK") && parse_word(parser, "CONSTRAINT") {
            parser.parse_identifier()?.value
        } else {
            return Ok(false);
        };
        self.constraints.push((name, parse_check(parser)?));
        Ok(true)
    }
}

/// Reads what follows `GENERATED`.
fn parse_identity(parser: &mut Parser) -> Result<Identity, Error> {
    let allows_explicit_values = parse_words(parser, &["BY", "DEFAULT"]);
    expect_words(parser, &["ALWAYS", "AS", "IDENTITY"][usize::from(allows_explicit_values)..])?;
    let mut identity = Identity { allows_explicit_values, ..Identity::default() };
    let has_options = parser.consume_token(&Token::LParen);
    while has_options && !parser.consume_token(&Token::RParen) {
        let option = match parse_words(parser, &["START", "WITH"]) {
            true => &mut identity.start,
            false => expect_words(parser, &["INCREMENT", "BY"]).map(|()| &mut identity.step)?,
        };
        let sign = if parser.consume_token(&Token::Minus) { "-" } else { "" };
        let number = parser.next_token();
        *option =
            format!("{sign}{number}").parse().or_else(|_| parser.expected("a BIGINT", number))?;
    }
    Ok(identity)
}

/// Reads `COMMENT 'text'` into the metadata of `column`, and returns whether it was next.
pub(super) fn parse_comment(parser: &mut Parser, column: &mut Field) -> Result<bool, Error> {
    let text = parse_word(parser, "COMMENT").then(|| parse_string(parser)).transpose()?;
    Ok(text.map(|text| column.metadata_mut().insert(COMMENT.to_owned(), text)).is_some())
}

/// Reads `CHECK (condition)`.
pub(super) fn parse_check(parser: &mut Parser) -> Result<String, Error> {
    expect_words(parser, &["CHECK"])?;
    parse_rule(parser)
}

/// Reads the value after `DEFAULT`, and gives the text that the log is to hold.
pub(super) fn parse_default(parser: &mut Parser) -> Result<String, Error> {
    const ENDS: [&str; 10] = [
        "AFTER",
        "CHECK",
        "COMMENT",
        "CONSTRAINT",
        "FIRST",
        "GENERATED",
        "NOT",
        "PRIMARY",
        "REFERENCES",
        "UNIQUE",
    ];
    let mut tokens = Vec::new();
    loop {
        match &parser.peek_token_ref().token {
            Token::LParen => tokens.extend(bracketed(parser)?.into_iter().map(|it| it.token)),
            Token::Comma | Token::RParen | Token::SemiColon | Token::EOF => break,
            next if !tokens.is_empty() && ENDS.iter().any(|word| is_word(next, word)) => break,
            _ => tokens.push(parser.next_token().token),
        }
    }
    match tokens.is_empty() {
        true => Ok(parser.expected("a default value", parser.peek_token())?),
        false => Ok(text_of(&tokens)),
    }
}

/// Reads `(expression)`, and gives the text that the log is to hold.
fn parse_rule(parser: &mut Parser) -> Result<String, Error> {
    let tokens: Vec<_> = bracketed(parser)?.into_iter().map(|token| token.token).collect();
    Ok(text_of(&tokens[1..tokens.len() - 1]))
}

/// Takes the tokens from a bracket to the one that closes it.
fn bracketed(parser: &mut Parser) -> Result<Vec<TokenWithSpan>, Error> {
    let (mut tokens, mut depth) = (vec![parser.expect_token(&Token::LParen)?], 1);
    while depth > 0 {
        let next = parser.next_token();
        if next == Token::EOF {
            return Ok(parser.expected(")", next)?);
        }
        depth += i32::from(next == Token::LParen) - i32::from(next == Token::RParen);
        tokens.push(next);
    }
    Ok(tokens)
}
