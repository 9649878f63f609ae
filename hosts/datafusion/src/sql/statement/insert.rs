//! ```sql
//! INSERT INTO      [TABLE] name [(column, ...) | BY NAME] [REPLACE WHERE condition] query
//! INSERT OVERWRITE [TABLE] name [(column, ...) | BY NAME] query
//! ```
//!
//! An insert into any other kind of table is DataFusion's statement.

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{FieldRef, Fields};
use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::ast::{Expr, Query};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use futures::StreamExt;
use photic::WriteMode;
use photic::txlog::same_name;

use crate::sql::assignment;
use crate::sql::error::Error;
use crate::sql::execution::Execution;
use crate::sql::rows::Rows;
use crate::sql::syntax::words::{Parsed, is_word, parse_list, parse_word};
use crate::sql::tables::DeltaTable;

pub(crate) struct Insert {
    target: DeltaTable,
    mode: WriteMode,
    columns: Columns,
    replace_where: Option<Box<Expr>>,
    query: Box<Query>,
}

/// Which of the table's columns the query's go into.
enum Columns {
    All,
    Listed(Vec<String>),
    ByName,
}

impl Insert {
    pub(super) fn parse(parser: &mut Parser, state: &SessionState) -> Parsed<Self> {
        use Keyword::{BY, INSERT, INTO, NAME, OVERWRITE, REPLACE, TABLE, WHERE};
        if !parser.parse_keyword(INSERT) {
            return Ok(None);
        }
        let overwrites = parser.parse_keyword(OVERWRITE);
        let _ = (parser.parse_keyword(INTO), parser.parse_keyword(TABLE));
        let name = parser.parse_object_name(false)?;
        let Some(target) = DeltaTable::find(&name, state) else { return Ok(None) };
        if parse_word(parser, "PARTITION") {
            let remedy =
                "select the partition's columns too, and use REPLACE WHERE to overwrite it";
            return Err(Error::invalid(format!("INSERT takes no PARTITION clause; {remedy}")));
        }
        let columns = if parser.parse_keywords(&[BY, NAME]) {
            Columns::ByName
        } else if starts_column_list(parser) {
            Columns::Listed(parse_list(parser, |parser| Ok(parser.parse_identifier()?.value))?)
        } else {
            Columns::All
        };
        let replaces = !overwrites && parser.parse_keywords(&[REPLACE, WHERE]);
        let replace_where = replaces.then(|| parser.parse_expr().map(Box::new)).transpose()?;
        let mode = if overwrites || replaces { WriteMode::Overwrite } else { WriteMode::Append };
        Ok(Some(Self { target, mode, columns, replace_where, query: parser.parse_query()? }))
    }

    pub(super) async fn run(self, execution: &mut Execution<'_>) -> Result<Rows, Error> {
        let mut table = execution.target(&self.target).await?;
        let mut options = execution.session().write_options();
        if let Some(condition) = self.replace_where {
            let (name, schema) = (self.target.name(), table.schema());
            options = options
                .replace_where(execution.predicate(name, schema, *condition).await?)
                .pinned();
        }
        let all = table.schema().fields();
        let (mut rows, columns) = match self.columns {
            Columns::All => (execution.query_for(all, self.query).await?, all.clone()),
            Columns::Listed(names) => {
                let columns = named(all, names.iter())?;
                (execution.query_for(&columns, self.query).await?, columns)
            }
            Columns::ByName => {
                let rows = execution.query(self.query).await?;
                let columns = named(all, rows.schema().fields().iter().map(|field| field.name()))?;
                (rows, columns)
            }
        };
        let no_rows = RecordBatch::new_empty(rows.schema().clone());
        let policy = execution.policy();
        let schema = assignment::by_position(&no_rows, &columns, &policy)?.schema();
        let batches = (&mut rows).map(|batch| assignment::by_position(&batch?, &columns, &policy));
        execution.note_filled(&columns);
        let mut reads_table = execution.has_read(&table);
        if self.mode == WriteMode::Overwrite {
            (table, reads_table) = execution.overwritten(table).await?;
        }
        let options = execution.audited(options).input_reads_table(reads_table);
        let written = table.write(self.mode, &schema, batches, &options).await?;
        self.target.move_to(table);
        Ok(rows.wrote(written))
    }
}

/// Whether `(` is next, and opens no query.
fn starts_column_list(parser: &Parser) -> bool {
    let [open, first, second] = parser.peek_tokens_ref();
    let is_keyword = ["SELECT", "WITH", "VALUES", "FROM"].iter().any(|w| is_word(&first.token, w));
    let is_whole_name = matches!(second.token, Token::Comma | Token::RParen);
    *open == Token::LParen && *first != Token::LParen && (!is_keyword || is_whole_name)
}

fn named<'a>(all: &Fields, names: impl Iterator<Item = &'a String>) -> Result<Fields, Error> {
    let mut columns: Vec<FieldRef> = Vec::new();
    for name in names {
        let Some(column) = all.iter().find(|column| same_name(column.name(), name)) else {
            let all: Vec<_> = all.iter().map(|column| column.name().as_str()).collect();
            let remedy = format!("choose one of {}", all.join(", "));
            return Err(Error::invalid(format!("the table has no column `{name}`; {remedy}")));
        };
        if columns.contains(column) {
            return Err(Error::invalid(format!("column `{name}` is given twice; drop one")));
        }
        columns.push(column.clone());
    }
    Ok(columns.into())
}
