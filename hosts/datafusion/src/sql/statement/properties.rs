//! The entries of `TBLPROPERTIES`.

use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;

use crate::sql::error::Error;
use crate::sql::syntax::words::{is_word, parse_path};

pub(super) fn parse_key(parser: &mut Parser) -> Result<String, Error> {
    Ok(parse_path(parser)?.join("."))
}

/// Reads `'a.key' = 'value'`. The key's quotes, the `=`, and those of a number or word are optional.
pub(super) fn parse_property(parser: &mut Parser) -> Result<(String, String), Error> {
    let key = parse_key(parser)?;
    let _ = parser.consume_token(&Token::Eq);
    let next = parser.next_token();
    let value = match next.token {
        Token::Minus if matches!(parser.peek_token_ref().token, Token::Number(..)) => {
            format!("-{}", parser.next_token())
        }
        ref word if is_word(word, "true") || is_word(word, "false") => {
            word.to_string().to_lowercase()
        }
        Token::SingleQuotedString(value) | Token::Number(value, _) => value,
        Token::Word(word) => word.value,
        _ => return Ok(parser.expected("a property's value", next)?),
    };
    Ok((key, value))
}
