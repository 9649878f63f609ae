//! ```sql
//! [WITH ...] INSERT {INTO | OVERWRITE} [TABLE] name [PARTITION (column [= value], ...)]
//!     [(column, ...) | BY NAME] [REPLACE WHERE condition] query
//! ```
//!
//! An insert into any other kind of table is DataFusion's statement.

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{Field, FieldRef, Fields};
use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::ast::{Expr, Query};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use futures::StreamExt;
use photic::WriteMode;
use photic::txlog::{DeclaredColumn, same_name};

use super::defaults;
use super::partition::FixedColumns;
use crate::sql::assignment;
use crate::sql::error::Error;
use crate::sql::execution::Execution;
use crate::sql::rows::Rows;
use crate::sql::settings::SparkSettings;
use crate::sql::syntax::mentions::provider;
use crate::sql::syntax::words::{Parsed, is_word, parse_list, parse_with_before, parse_word};
use crate::sql::tables::{DeltaTable, is_view};

pub(crate) struct Insert {
    target: DeltaTable,
    mode: WriteMode,
    /// The partition columns that are named, and the value of each that the query lacks.
    partition: Vec<(String, Option<Expr>)>,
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
        let with = parse_with_before(parser, &["INSERT"])?;
        if !parser.parse_keyword(INSERT) {
            return Ok(None);
        }
        let overwrites = parser.parse_keyword(OVERWRITE);
        let _ = (parser.parse_keyword(INTO), parser.parse_keyword(TABLE));
        let name = parser.parse_object_name(false)?;
        // DataFusion would insert into the table that a view hides, and not know `BY NAME` of a missing one.
        let is_hosts =
            provider(&name, state).is_some() || SparkSettings::of(state.config_options()).is_none();
        (is_view(&name, state) || !is_hosts)
            .then(|| DeltaTable::named(&name, state))
            .transpose()?;
        let Some(target) = DeltaTable::find(&name, state) else { return Ok(None) };
        let has_partition = parse_word(parser, "PARTITION");
        let partition =
            if has_partition { parse_list(parser, parse_partition)? } else { Vec::new() };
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
        let mut query = parser.parse_query()?;
        if let Some(mut with) = with {
            with.cte_tables.extend(query.with.take().into_iter().flat_map(|it| it.cte_tables));
            query.with = Some(with);
        }
        Ok(Some(Self { target, mode, partition, columns, replace_where, query }))
    }

    pub(super) async fn run(mut self, execution: &mut Execution<'_>) -> Result<Rows, Error> {
        let mut table = execution.target(&self.target).await?;
        let fixed = FixedColumns::of(self.partition, &table, execution).await?;
        let replaced = match self.replace_where {
            Some(condition) => {
                Some(execution.predicate(self.target.name(), table.schema(), *condition).await?)
            }
            None => fixed.condition()?.filter(|_| self.mode == WriteMode::Overwrite),
        };
        let options =
            replaced.into_iter().fold(execution.session().write_options(), |options, rows| {
                options.replace_where(rows).pinned()
            });
        // The writer puts a number in place of a NULL identity.
        let declared = table.snapshot().metadata().declared_columns().into_iter();
        let lenient = |(field, column): (&FieldRef, DeclaredColumn)| {
            Field::clone(field).with_nullable(field.is_nullable() || column.identity.is_some())
        };
        let all =
            fixed.others(&table.schema().fields().iter().zip(declared).map(lenient).collect());
        let listed = match self.columns {
            Columns::All => Some(all.clone()),
            Columns::Listed(names) => Some(named(&all, names.iter())?),
            Columns::ByName => None,
        };
        let (mut rows, columns, policy) = match listed {
            Some(columns) => {
                defaults::fill_rows(&mut self.query, &columns, &table, execution)?;
                execution.will_write_query();
                (
                    execution.query_for(&columns, self.query).await?,
                    columns,
                    execution.policy().by_position(),
                )
            }
            None => {
                execution.will_write_query();
                let rows = execution.query(self.query).await?;
                let columns = named(&all, rows.schema().fields().iter().map(|field| field.name()))?;
                (rows, columns, execution.policy())
            }
        };
        let assigned = |batch| fixed.added_to(assignment::by_position(&batch, &columns, &policy)?);
        let schema = assigned(RecordBatch::new_empty(rows.schema().clone()))?.schema();
        let batches = (&mut rows).map(|batch| assigned(batch?));
        execution.note_filled(&columns);
        let mut reads_table = execution.has_read(&table);
        if self.mode == WriteMode::Append && !reads_table {
            // It can only lose to a change of the metadata, as when another insert has numbered its rows.
            execution.allow_rerun(&table, Some(self.target.clone()));
        }
        if self.mode == WriteMode::Overwrite {
            (table, reads_table) = execution.overwritten(table).await?;
        }
        let options = execution.audited(options).input_reads_table(reads_table);
        let written = table.write(self.mode, &schema, batches, &options).await?;
        self.target.move_to(table);
        Ok(rows.wrote(written))
    }
}

fn parse_partition(parser: &mut Parser) -> Result<(String, Option<Expr>), Error> {
    let column = parser.parse_identifier()?.value;
    Ok((column, parser.consume_token(&Token::Eq).then(|| parser.parse_expr()).transpose()?))
}

/// Whether `(` is next, and opens no query.
fn starts_column_list(parser: &Parser) -> bool {
    let [open, first, second] = parser.peek_tokens_ref();
    let is_keyword = ["SELECT", "WITH", "VALUES", "FROM"].iter().any(|w| is_word(&first.token, w));
    let is_whole_name = matches!(second.token, Token::Comma | Token::RParen);
    *open == Token::LParen && *first != Token::LParen && (!is_keyword || is_whole_name)
}

pub(super) fn named<'a>(
    all: &Fields,
    names: impl Iterator<Item = &'a String>,
) -> Result<Fields, Error> {
    let mut columns: Vec<FieldRef> = Vec::new();
    for name in names {
        let Some(column) = all.iter().find(|column| same_name(column.name(), name)) else {
            let all: Vec<_> = all.iter().map(|column| column.name().as_str()).collect();
            let remedy = format!("choose one of {}", all.join(", "));
            return Err(Error::invalid(format!(
                "the table has no column `{name}` to fill; {remedy}"
            )));
        };
        if columns.contains(column) {
            return Err(Error::invalid(format!("column `{name}` is given twice; drop one")));
        }
        columns.push(column.clone());
    }
    Ok(columns.into())
}
