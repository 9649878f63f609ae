//! ```sql
//! DESCRIBE HISTORY {name | 'location'} [LIMIT n]
//! DESCRIBE DETAIL  {name | 'location'}
//! ```
//!
//! The results' columns have the names that Delta on Spark gives them, where it has them.

use std::sync::Arc;

use datafusion::arrow::array::{BooleanArray, Int32Array, RecordBatch};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use photic::{HistoryEntry, TableDetail};
use serde_json::Value;

use super::name_or_path::NameOrPath;
use super::results::{batch, counts, lists, maps, texts, times};
use crate::sql::error::Error;
use crate::sql::execution::Execution;
use crate::sql::rows::Rows;
use crate::sql::syntax::words::{Parsed, parse_word};

pub(crate) struct Describe {
    table: NameOrPath,
    aspect: Aspect,
}

enum Aspect {
    History { limit: Option<usize> },
    Detail,
}

impl Describe {
    pub(super) fn parse(parser: &mut Parser) -> Parsed<Self> {
        if parser.parse_one_of_keywords(&[Keyword::DESCRIBE, Keyword::DESC]).is_none() {
            return Ok(None);
        }
        let is_history = parse_word(parser, "HISTORY");
        if !is_history && !parse_word(parser, "DETAIL") {
            return Ok(None);
        }
        if !matches!(parser.peek_token_ref().token, Token::SingleQuotedString(_) | Token::Word(_)) {
            // That word was a table's name.
            return Ok(None);
        }
        let table = NameOrPath::parse(parser)?;
        let has_limit = is_history && parser.parse_keyword(Keyword::LIMIT);
        let limit = has_limit.then(|| parser.parse_literal_uint()).transpose()?;
        let limit = limit.and_then(|limit| limit.try_into().ok());
        let aspect = if is_history { Aspect::History { limit } } else { Aspect::Detail };
        Ok(Some(Self { table, aspect }))
    }

    pub(super) async fn run(self, execution: &mut Execution<'_>) -> Result<Rows, Error> {
        let table = self.table.to_read(execution).await?;
        Ok(execution.rows(match self.aspect {
            Aspect::History { limit } => history(&table.history(limit).await?)?,
            Aspect::Detail => detail(table.detail().await?)?,
        }))
    }
}

fn history(entries: &[HistoryEntry]) -> Result<RecordBatch, Error> {
    let infos = entries.iter().map(|entry| serde_json::from_str(entry.json()).unwrap_or_default());
    let infos: Vec<Value> = infos.collect();
    let each = || entries.iter();
    let field = |name: &'static str| infos.iter().map(move |info| &info[name]);
    let is_blind_append = BooleanArray::from_iter(field("isBlindAppend").map(Value::as_bool));
    batch(vec![
        ("version", counts(each().map(|entry| Some(entry.version())))),
        ("timestamp", times(each().map(|entry| Some(entry.timestamp())))),
        ("userName", texts(each().map(HistoryEntry::user))),
        ("operation", texts(each().map(HistoryEntry::operation))),
        ("operationParameters", maps(each().map(HistoryEntry::parameters))?),
        ("readVersion", counts(field("readVersion").map(Value::as_u64))),
        ("isolationLevel", texts(field("isolationLevel").map(Value::as_str))),
        ("isBlindAppend", Arc::new(is_blind_append)),
        ("operationMetrics", maps(each().map(HistoryEntry::metrics))?),
        ("userMetadata", texts(field("userMetadata").map(Value::as_str))),
        ("engineInfo", texts(each().map(HistoryEntry::engine))),
        ("tablesRead", lists(each().map(tables_read))),
    ])
}

/// Each as `location@v3`.
fn tables_read(entry: &HistoryEntry) -> Vec<String> {
    entry
        .tables_read()
        .iter()
        .map(|table| format!("{}@v{}", table.location, table.version))
        .collect()
}

fn detail(table: TableDetail) -> Result<RecordBatch, Error> {
    let protocol = |version| Arc::new(Int32Array::from(vec![i32::try_from(version).ok()]));
    batch(vec![
        ("format", texts([Some("delta")])),
        ("id", texts([Some(table.id)])),
        ("name", texts([table.name])),
        ("description", texts([table.description])),
        ("location", texts([Some(table.location)])),
        ("version", counts([Some(table.version)])),
        ("createdAt", times([table.created_at])),
        ("lastModified", times([Some(table.last_modified)])),
        ("partitionColumns", lists([table.partition_columns])),
        ("clusteringColumns", lists([table.clustering_columns])),
        ("numFiles", counts([Some(table.files)])),
        ("sizeInBytes", counts([Some(table.bytes)])),
        ("numRows", counts([table.rows])),
        ("properties", maps([table.properties])?),
        ("minReaderVersion", protocol(table.min_reader_version)),
        ("minWriterVersion", protocol(table.min_writer_version)),
        ("tableFeatures", lists([table.features])),
    ])
}
