//! Small parsers for Delta's statements, of whose words the parser has keywords for only some.

use datafusion::sql::sqlparser::ast::With;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::sql::error::Error;

pub(crate) type Parsed<T> = Result<Option<T>, Error>;

/// Runs `parse`, and goes back to where it began if the text is some other statement.
pub(crate) fn attempt<T>(
    parser: &mut Parser,
    mut parse: impl FnMut(&mut Parser) -> Parsed<T>,
) -> Parsed<T> {
    let mut parsed = Ok(None);
    // The parser goes back on an error.
    let _ = parser.try_parse(|parser| {
        parsed = parse(parser);
        match parsed {
            Ok(None) => Err(ParserError::ParserError(String::new())),
            _ => Ok(()),
        }
    });
    parsed
}

/// Takes `word` if it is next.
pub(crate) fn parse_word(parser: &mut Parser, word: &str) -> bool {
    parse_words(parser, &[word])
}

/// Takes all of `words` if they are next, and else none.
pub(crate) fn parse_words(parser: &mut Parser, words: &[&str]) -> bool {
    let is_next = |(at, word): (usize, &&str)| is_word(&parser.peek_nth_token_ref(at).token, word);
    let are_next = words.iter().enumerate().all(is_next);
    words.iter().filter(|_| are_next).for_each(|_| parser.advance_token());
    are_next
}

pub(crate) fn expect_words(parser: &mut Parser, words: &[&str]) -> Result<(), Error> {
    match parse_words(parser, words) {
        true => Ok(()),
        false => Ok(parser.expected(&words.join(" "), parser.peek_token())?),
    }
}

/// Reads `name.name`, of any length.
pub(crate) fn parse_path(parser: &mut Parser) -> Result<Vec<String>, Error> {
    let mut names = vec![parser.parse_identifier()?.value];
    while parser.consume_token(&Token::Period) {
        names.push(parser.parse_identifier()?.value);
    }
    Ok(names)
}

pub(crate) fn is_word(token: &Token, word: &str) -> bool {
    matches!(token, Token::Word(found)
        if found.quote_style.is_none() && found.value.eq_ignore_ascii_case(word))
}

/// Reads `(item, ...)`.
pub(crate) fn parse_list<T>(
    parser: &mut Parser,
    mut item: impl FnMut(&mut Parser) -> Result<T, Error>,
) -> Result<Vec<T>, Error> {
    parser.expect_token(&Token::LParen)?;
    let mut items = vec![item(parser)?];
    while parser.consume_token(&Token::Comma) {
        items.push(item(parser)?);
    }
    parser.expect_token(&Token::RParen)?;
    Ok(items)
}

pub(crate) fn parse_string(parser: &mut Parser) -> Result<String, Error> {
    let next = parser.next_token();
    match next.token {
        Token::SingleQuotedString(text) => Ok(text),
        _ => Ok(parser.expected("a string in single quotes", next)?),
    }
}

pub(crate) fn parse_with(parser: &mut Parser) -> Result<With, ParserError> {
    let (with_token, recursive) = (parser.next_token().into(), parse_word(parser, "RECURSIVE"));
    Ok(With { with_token, recursive, cte_tables: parser.parse_comma_separated(Parser::parse_cte)? })
}

/// Where the bracket closes that opens at `start`. None if there is no such pair.
pub(crate) fn closing(tokens: &[TokenWithSpan], start: usize) -> Option<usize> {
    let mut depth = 0;
    let len = tokens.get(start..)?.iter().position(|it| {
        depth += i32::from(*it == Token::LParen) - i32::from(*it == Token::RParen);
        depth <= 0
    })?;
    (len > 0).then_some(start + len)
}

/// Takes the first of `words` that is next.
pub(crate) fn parse_any<'w>(parser: &mut Parser, words: &[&'w str]) -> Option<&'w str> {
    words.iter().copied().find(|word| parse_word(parser, word))
}

pub(crate) fn is_at_end(parser: &Parser) -> bool {
    matches!(parser.peek_token_ref().token, Token::SemiColon | Token::EOF)
}

/// Reads a `WITH`, if one is next and the statement has one of `verbs`. Most that start so are
/// queries, which should not be parsed twice.
pub(crate) fn parse_with_before(parser: &mut Parser, verbs: &[&str]) -> Parsed<With> {
    let has_with = is_word(&parser.peek_token_ref().token, "WITH")
        && verbs.iter().any(|verb| has_word(parser, verb));
    Ok(has_with.then(|| parse_with(parser)).transpose()?)
}

/// Whether `word` is anywhere in the rest of the statement.
pub(crate) fn has_word(parser: &Parser, word: &str) -> bool {
    let tokens = (parser.index()..).map(|at| &parser.token_at(at).token);
    tokens.take_while(|it| **it != Token::EOF).any(|it| is_word(it, word))
}
