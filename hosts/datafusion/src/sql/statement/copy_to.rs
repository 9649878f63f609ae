//! ```sql
//! COPY {name | (query)} TO 'file' [[WITH] (FORMAT format, HEADER false, DELIMITER ';')]
//! ```
//!
//! It writes one file. With `STORED AS`, `PARTITIONED BY` or `OPTIONS`, or for a folder, the statement
//! is DataFusion's.

use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, UInt64Array};
use datafusion::sql::sqlparser::ast::Query;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use photic_formats::{ExportOptions, FileFormat, export};

use crate::sql::error::Error;
use crate::sql::execution::Execution;
use crate::sql::rows::Rows;
use crate::sql::syntax::build::select_all;
use crate::sql::syntax::words::{Parsed, is_at_end, parse_list, parse_string, parse_word};

pub(crate) struct CopyTo {
    query: Box<Query>,
    path: String,
    options: ExportOptions,
}

impl CopyTo {
    pub(super) fn parse(parser: &mut Parser) -> Parsed<Self> {
        if !parse_word(parser, "COPY") {
            return Ok(None);
        }
        let query = match parser.consume_token(&Token::LParen) {
            true => parser
                .parse_query()
                .and_then(|query| parser.expect_token(&Token::RParen).map(|_| query))?,
            false => select_all(parser.parse_object_name(false)?)?,
        };
        let Some(Ok(path)) = parse_word(parser, "TO").then(|| parse_string(parser)) else {
            return Ok(None);
        };
        let has_options = parse_word(parser, "WITH") || *parser.peek_token_ref() == Token::LParen;
        let given = if has_options { parse_list(parser, parse_option)? } else { Vec::new() };
        let options = given
            .iter()
            .try_fold(ExportOptions::new(), |all, (name, value)| all.set(name, value))?;
        let is_ours = has_options || is_at_end(parser) && FileFormat::of_file_name(&path).is_some();
        Ok(is_ours.then_some(Self { query, path, options }))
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

/// A name with no value is true.
fn parse_option(parser: &mut Parser) -> Result<(String, String), Error> {
    let name = parser.parse_identifier()?.value;
    let _ = parser.consume_token(&Token::Eq);
    let is_bare = matches!(parser.peek_token_ref().token, Token::Comma | Token::RParen);
    Ok((name, if is_bare { "true".into() } else { parser.parse_identifier()?.value }))
}
