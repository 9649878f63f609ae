//! Delta's statements, which DataFusion's dialect lacks.
//!
//! Each has a file with its syntax, a `parse` and a `run`, and a line in each `match` here. `parse`
//! gives None if the text is some other statement, and the last to be tried is DataFusion's own.
//! A query inside a statement is run by [`Execution::query`], as any other is.

mod alter;
pub(super) mod chains;
mod columns;
mod create;
mod describe;
mod edit;
mod insert;
mod literals;
mod properties;
mod subject;
mod upkeep;

use datafusion::execution::SessionState;
use datafusion::sql::parser::{self, DFParser, DFParserBuilder};
use datafusion::sql::sqlparser::dialect::{GenericDialect, dialect_from_str};
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};

pub(super) use self::columns::data_type;
pub(super) use self::edit::{EditRows, parse_with};
pub(super) use self::literals::with_table_timestamps;
use self::{
    alter::AlterTable, create::CreateTable, describe::Describe, insert::Insert, upkeep::Upkeep,
};
use super::execution::Execution;
use super::{Error, Rows, time_travel};

type Parsed<T> = Result<Option<T>, Error>;

pub(super) enum Statement {
    CreateTable(CreateTable),
    Describe(Describe),
    Insert(Insert),
    EditRows(Box<EditRows>),
    AlterTable(AlterTable),
    Upkeep(Upkeep),
    Host(parser::Statement),
}

impl Statement {
    pub(super) fn parse(sql: &str, state: &SessionState) -> Result<Self, Error> {
        parse_all(sql, state, |host| {
            let parser = &mut host.parser;
            attempt(parser, |p| refuse_explained_edit(p, state))?;
            Ok(if let Some(create) = attempt(parser, |p| CreateTable::parse(p, state))? {
                Self::CreateTable(create)
            } else if let Some(describe) = attempt(parser, Describe::parse)? {
                Self::Describe(describe)
            } else if let Some(insert) = attempt(parser, |p| Insert::parse(p, state))? {
                Self::Insert(insert)
            } else if let Some(edit) = attempt(parser, |p| EditRows::parse(p, state))? {
                Self::EditRows(edit)
            } else if let Some(alter) = attempt(parser, |p| AlterTable::parse(p, state))? {
                Self::AlterTable(alter)
            } else if let Some(upkeep) = attempt(parser, Upkeep::parse)? {
                Self::Upkeep(upkeep)
            } else {
                Self::Host(create::in_memory(host.parse_statement()?)?)
            })
        })
    }

    pub(super) async fn run(self, execution: &mut Execution<'_>) -> Result<Rows, Error> {
        match self {
            Self::CreateTable(create) => create.run(execution).await,
            Self::Describe(describe) => describe.run(execution).await,
            Self::Insert(insert) => insert.run(execution).await,
            Self::EditRows(edit) => edit.run(execution).await,
            Self::AlterTable(alter) => alter.run(execution).await,
            Self::Upkeep(upkeep) => upkeep.run(execution).await,
            Self::Host(statement) => execution.host(statement).await,
        }
    }
}

/// DataFusion would take it for a statement of its own, and say that the table cannot be changed.
fn refuse_explained_edit(parser: &mut Parser, state: &SessionState) -> Parsed<()> {
    if !parse_word(parser, "EXPLAIN") {
        return Ok(None);
    }
    while parse_word(parser, "ANALYZE") || parse_word(parser, "VERBOSE") {}
    EditRows::parse(parser, state)?.map_or(Ok(None), |_| {
        Err(Error::invalid("a change cannot be explained; EXPLAIN a SELECT of its rows instead"))
    })
}

/// Reads all of `sql` with `parse`, in the session's dialect.
pub(super) fn parse_all<T>(
    sql: &str,
    state: &SessionState,
    parse: impl FnOnce(&mut DFParser) -> Result<T, Error>,
) -> Result<T, Error> {
    let options = &state.config_options().sql_parser;
    let dialect = dialect_from_str(options.dialect).unwrap_or(Box::new(GenericDialect));
    let tokens = Tokenizer::new(&*dialect, sql).tokenize_with_location();
    let tokens = tokens.map_err(ParserError::from)?;
    chains::check(&tokens)?;
    let tokens = time_travel::as_arguments(tokens, &*dialect)?;
    let builder = DFParserBuilder::new(tokens).with_dialect(&*dialect);
    let mut host = builder.with_recursion_limit(options.recursion_limit.get()).build()?;

    let skip_semicolons = |parser: &mut Parser| {
        std::iter::from_fn(|| parser.consume_token(&Token::SemiColon).then_some(())).count()
    };
    skip_semicolons(&mut host.parser);
    let parsed = parse(&mut host)?;
    let is_ended = skip_semicolons(&mut host.parser) > 0;
    match host.parser.peek_token() {
        next if next == Token::EOF => Ok(parsed),
        _ if is_ended => Err(Error::invalid("there are several statements; run each by itself")),
        next => Ok(host.parser.expected("end of statement", next)?),
    }
}

/// Runs `parse`, and goes back to where it began if the text is some other statement.
pub(super) fn attempt<T>(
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

/// Takes `word` if it is next. The parser has keywords for only some of Delta's words.
pub(super) fn parse_word(parser: &mut Parser, word: &str) -> bool {
    parse_words(parser, &[word])
}

/// Takes all of `words` if they are next, and else none.
pub(super) fn parse_words(parser: &mut Parser, words: &[&str]) -> bool {
    let is_next = |(at, word): (usize, &&str)| is_word(&parser.peek_nth_token_ref(at).token, word);
    let are_next = words.iter().enumerate().all(is_next);
    words.iter().filter(|_| are_next).for_each(|_| parser.advance_token());
    are_next
}

pub(super) fn expect_words(parser: &mut Parser, words: &[&str]) -> Result<(), Error> {
    match parse_words(parser, words) {
        true => Ok(()),
        false => Ok(parser.expected(&words.join(" "), parser.peek_token())?),
    }
}

/// Reads `name.name`, of any length.
pub(super) fn parse_path(parser: &mut Parser) -> Result<Vec<String>, Error> {
    let mut names = vec![parser.parse_identifier()?.value];
    while parser.consume_token(&Token::Period) {
        names.push(parser.parse_identifier()?.value);
    }
    Ok(names)
}

pub(super) fn is_word(token: &Token, word: &str) -> bool {
    matches!(token, Token::Word(found)
        if found.quote_style.is_none() && found.value.eq_ignore_ascii_case(word))
}

/// Reads `(item, ...)`.
fn parse_list<T>(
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

fn parse_string(parser: &mut Parser) -> Result<String, Error> {
    let next = parser.next_token();
    match next.token {
        Token::SingleQuotedString(text) => Ok(text),
        _ => Ok(parser.expected("a string in single quotes", next)?),
    }
}
