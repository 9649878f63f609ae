//! From a statement's text to a parser over its tokens.

use datafusion::execution::SessionState;
use datafusion::sql::parser::{DFParser, DFParserBuilder};
use datafusion::sql::sqlparser::dialect::{Dialect, GenericDialect, dialect_from_str};
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};
use photic_sql::SparkGrammar;

use super::{as_of, chains, identifier_clause, markers, shorthand};
use crate::sql::dialect;
use crate::sql::error::Error;
use crate::sql::settings::SparkSettings;

/// Reads all of `sql` with `parse`, in the session's dialect.
pub(crate) fn parse_all<T>(
    sql: &str,
    state: &SessionState,
    parse: impl FnOnce(&mut DFParser) -> Result<T, Error>,
) -> Result<T, Error> {
    let options = &state.config_options().sql_parser;
    let spark =
        SparkSettings::of(state.config_options()).zip(dialect::spark(state.config_options())?);
    let (dialect, mut tokens): (Box<dyn Dialect>, _) = match spark {
        Some(_) => (Box::new(SparkGrammar), photic_sql::tokens(sql)?),
        None => {
            let dialect = dialect_from_str(options.dialect).unwrap_or(Box::new(GenericDialect));
            let tokens = Tokenizer::new(&*dialect, sql).tokenize_with_location();
            (dialect, tokens.map_err(ParserError::from)?)
        }
    };
    chains::check(&tokens)?;
    markers::number(&mut tokens);
    if let Some((settings, meanings)) = spark {
        let parameters = settings.parameters.iter().map(|(name, it)| (format!(":{name}"), it));
        let variables: Vec<_> = settings
            .variables
            .iter()
            .map(|(name, it)| (name.clone(), &it.value))
            .chain(parameters)
            .collect();
        tokens =
            shorthand::written_out(identifier_clause::resolved(tokens, &meanings, &variables)?)?;
    }
    let tokens = as_of::as_arguments(tokens, &*dialect)?;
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
