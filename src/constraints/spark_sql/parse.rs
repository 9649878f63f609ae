//! Spark's grammar for expressions, where the parser's own Spark dialect departs from it.

use photic_expr::{Error, Result};
use sqlparser::ast::Expr;
use sqlparser::dialect::{Dialect, Precedence};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, Tokenizer};

/// The stack for each token, in bytes. The parser makes `a OR b OR c` a tree as deep as it is long,
/// and dropping one recurses.
const STACK_PER_TOKEN: usize = 256;

/// The stack for a tree of the greatest depth that is compiled.
const LEAST_STACK: usize = 8 << 20;

#[derive(Debug)]
struct SparkGrammar;

impl Dialect for SparkGrammar {
    fn is_delimited_identifier_start(&self, character: char) -> bool {
        character == '`'
    }

    fn is_identifier_start(&self, character: char) -> bool {
        character.is_alphabetic() || character == '_'
    }

    fn is_identifier_part(&self, character: char) -> bool {
        character.is_alphanumeric() || character == '_'
    }

    fn supports_string_literal_backslash_escape(&self) -> bool {
        true
    }

    fn supports_bang_not_operator(&self) -> bool {
        true
    }

    fn supports_long_type_as_bigint(&self) -> bool {
        true
    }

    fn supports_nested_comments(&self) -> bool {
        true
    }

    /// `||` binds as `+` does, and not as `*`.
    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        let is_concat = parser.peek_token_ref().token == Token::StringConcat;
        is_concat.then(|| Ok(self.prec_value(Precedence::PlusMinus)))
    }
}

/// Parses `sql` and hands the tree to `read`. Strings and quoted names keep their escapes.
pub(super) fn with_parsed<T>(sql: &str, read: impl FnOnce(&Expr) -> Result<T>) -> Result<T> {
    let invalid = |cause| Error::InvalidPlan(format!("{cause}; correct the SQL"));
    let tokens = Tokenizer::new(&SparkGrammar, sql).with_unescape(false).tokenize();
    let tokens = with_suffixed_numbers(tokens.map_err(|cause| invalid(ParserError::from(cause)))?);
    stacker::grow(LEAST_STACK + STACK_PER_TOKEN * tokens.len(), || {
        let mut parser = Parser::new(&SparkGrammar).with_tokens(tokens);
        let tree = parser.parse_expr().map_err(invalid)?;
        parser.expect_token(&Token::EOF).map_err(invalid)?;
        read(&tree)
    })
}

/// Makes one token of a number and the letters of its type, as in `1.5BD`.
fn with_suffixed_numbers(mut tokens: Vec<Token>) -> Vec<Token> {
    tokens.dedup_by(|next, number| match (number, next) {
        (Token::Number(digits, false), Token::Word(word)) if word.quote_style.is_none() => {
            let suffix = word.value.to_ascii_uppercase();
            let is_suffix = ["Y", "S", "L", "F", "D", "BD"].contains(&&*suffix);
            digits.push_str(if is_suffix { &suffix } else { "" });
            is_suffix
        }
        _ => false,
    });
    tokens
}
