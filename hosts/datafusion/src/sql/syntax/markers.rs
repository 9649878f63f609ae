//! Parameter markers: `:name`, `$1` and `?`.

use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use super::words::parse_string;
use crate::sql::error::Error;
use crate::sql::settings::SparkSettings;

/// Makes the first `?` into `$1`, and so on.
pub(crate) fn number(tokens: &mut [TokenWithSpan]) {
    let markers = tokens.iter_mut().filter(|it| {
        matches!(&it.token, Token::Placeholder(it) if it == "?") || it.token == Token::Question
    });
    markers.zip(1..).for_each(|(marker, nth)| marker.token = Token::Placeholder(format!("${nth}")));
}

/// Reads a string, or a marker whose value is one.
pub(crate) fn parse_text(parser: &mut Parser, state: &SessionState) -> Result<String, Error> {
    let marker = match parser.peek_token().token {
        Token::Colon => format!("{}{}", parser.next_token(), parser.next_token()),
        Token::Placeholder(_) => parser.next_token().to_string(),
        _ => return parse_string(parser),
    };
    let text =
        SparkSettings::parameter(state.config_options(), &marker).and_then(|it| it.try_as_str()?);
    let missing = || Error::invalid(format!("the parameter {marker} is a path; give it a string"));
    text.map(str::to_owned).ok_or_else(missing)
}

/// Reads the rest of a statement for the names of its markers.
pub(crate) fn of(parser: &mut Parser) -> Vec<String> {
    let (mut names, mut before) = (Vec::new(), TokenWithSpan::new_eof());
    loop {
        let token = parser.next_token();
        // In `raw:store`, the colon is part of a path.
        let is_path = before.span.end == token.span.start
            && matches!(before.token, Token::Word(_) | Token::RParen | Token::RBracket);
        let name = match (&token.token, &parser.peek_token_ref().token) {
            (Token::EOF, _) => return names,
            (Token::Placeholder(marker), _) => marker.get(1..).map(str::to_owned),
            (Token::Colon, Token::Word(name)) if !is_path => Some(name.value.to_lowercase()),
            _ => None,
        };
        names.extend(name.filter(|it| !names.contains(it)));
        before = token;
    }
}
