//! ```sql
//! COPY {name | (query)} TO 'file' [[WITH] (FORMAT format, HEADER false, DELIMITER ';')]
//! ```
//!
//! It writes one file, and takes DataFusion's `STORED AS` and `OPTIONS` for that too. A folder, Arrow's
//! format and Parquet's options are left to DataFusion.

use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, UInt64Array};
use datafusion::execution::SessionState;
use datafusion::sql::parser::CopyToStatement;
use datafusion::sql::sqlparser::ast::Query;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use photic_formats::{ExportOptions, export};

use crate::sql::error::Error;
use crate::sql::execution::Execution;
use crate::sql::rows::Rows;
use crate::sql::syntax::build::select_all;
use crate::sql::syntax::markers::parse_text;
use crate::sql::syntax::words::{Parsed, is_at_end, parse_list, parse_word, parse_words};

pub(crate) struct CopyTo {
    query: Box<Query>,
    path: String,
    options: ExportOptions,
}

impl CopyTo {
    pub(super) fn parse(parser: &mut Parser, state: &SessionState) -> Parsed<Self> {
        if !parse_word(parser, "COPY") {
            return Ok(None);
        }
        let query = match parser.consume_token(&Token::LParen) {
            true => parser
                .parse_query()
                .and_then(|query| parser.expect_token(&Token::RParen).map(|_| query))?,
            false => select_all(parser.parse_object_name(false)?)?,
        };
        let Some(Ok(path)) = parse_word(parser, "TO").then(|| parse_text(parser, state)) else {
            return Ok(None);
        };
        let is_ours = parse_word(parser, "WITH") || *parser.peek_token_ref() == Token::LParen;
        let mut given = if is_ours { parse_list(parser, parse_option)? } else { Vec::new() };
        if !is_ours {
            let name = path.rsplit('/').next().unwrap_or_default();
            let mut format = name.rsplit('.').find(|it| *it != "gz").unwrap_or_default().to_owned();
            if parse_words(parser, &["STORED", "AS"]) {
                format = parser.parse_identifier()?.value;
                given.push(("format".into(), format.clone()));
            }
            let has_options = parse_word(parser, "OPTIONS");
            let is = |other: &str| format.eq_ignore_ascii_case(other);
            if !name.contains('.') || is("arrow") || has_options && is("parquet") {
                return Ok(None);
            }
            let Ok(more) = has_options.then(|| parse_list(parser, parse_option)).transpose() else {
                return Ok(None);
            };
            given.extend(more.unwrap_or_default());
            if !is_at_end(parser) {
                return Ok(None);
            }
        }
        let set = |all: ExportOptions, (name, value): &(String, String)| {
            all.set(name.trim_start_matches("format.").trim_start_matches("has_"), value)
        };
        Ok(Some(Self { query, path, options: given.iter().try_fold(ExportOptions::new(), set)? }))
    }

    pub(super) async fn run(self, execution: &mut Execution<'_>) -> Result<Rows, Error> {
        let (location, mut rows) =
            (execution.session().locate(&self.path)?, execution.query(self.query).await?);
        let columns = rows.schema().clone();
        execution.note_exported(&location, &columns);
        let count = export(&location, &columns, &mut rows, &self.options).await?;
        let count =
            RecordBatch::try_from_iter([("count", Arc::new(UInt64Array::from(vec![count])) as _)])?;
        Ok(rows.reporting(count))
    }
}

/// DataFusion would add its files to those of an earlier export, whose rows would then be read twice.
pub(super) fn check_folder(copy: &CopyToStatement) -> Result<(), Error> {
    let path = copy.target.strip_prefix("file://").unwrap_or(&copy.target);
    match std::fs::read_dir(path).is_ok_and(|mut files| files.next().is_some()) {
        true => Err(Error::invalid(format!(
            "{path} has files already; empty it, or choose a new folder"
        ))),
        false => Ok(()),
    }
}

/// A name with no value is true.
fn parse_option(parser: &mut Parser) -> Result<(String, String), Error> {
    let name = parser.parse_identifier()?.value;
    let _ = parser.consume_token(&Token::Eq);
    let is_bare = matches!(parser.peek_token_ref().token, Token::Comma | Token::RParen);
    Ok((name, if is_bare { "true".into() } else { parser.parse_identifier()?.value }))
}
