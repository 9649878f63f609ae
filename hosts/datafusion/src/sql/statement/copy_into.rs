//! ```sql
//! COPY INTO name [(column, ...)] FROM {'path' | (SELECT ... FROM 'path')} [FILEFORMAT = format]
//!     [FILES = ('name', ...) | PATTERN = 'glob'] [FORMAT_OPTIONS ('key' = 'value', ...)]
//!     [COPY_OPTIONS ('force' = 'true', 'mergeSchema' = 'true')]
//! ```
//!
//! It appends the rows of each file that the table has not had. [`Load`] says how that is known.

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Fields;
use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::ast::{Expr, Ident, Query, SelectItem, SetExpr, TableFactor};
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use futures::StreamExt;
use photic::host::allowing_nulls;
use photic::txlog::same_name;
use photic::{ErrorKind, Location, Table, WriteMode};
use photic_formats::{FileReader, Input, Load};

use super::insert::named;
use super::properties::parse_property;
use super::results::{batch, counts};
use crate::sql::assignment;
use crate::sql::assignment_policy::Policy;
use crate::sql::error::Error;
use crate::sql::execution::Execution;
use crate::sql::rows::Rows;
use crate::sql::syntax::build::{private_name, select_all, select_of};
use crate::sql::syntax::markers::parse_text;
use crate::sql::syntax::paths::{PathName, WITH_METADATA};
use crate::sql::syntax::words::{
    Parsed, expect_words, parse_any, parse_list, parse_string, parse_word, parse_words,
};
use crate::sql::tables::DeltaTable;

/// Each attempt that is lost has left fewer files to load, unless other changes keep coming between.
const MAX_ATTEMPTS: usize = 50;

pub(crate) struct CopyInto {
    target: DeltaTable,
    columns: Option<Vec<String>>,
    path: String,
    /// Its table is replaced by the files that are to be loaded.
    query: Box<Query>,
    /// Whether the query is the statement's own, whose columns need not be the files'.
    is_computed: bool,
    files: Vec<String>,
    pattern: Option<String>,
    options: Vec<(String, String)>,
    is_forced: bool,
    merges_schema: bool,
}

impl CopyInto {
    pub(super) fn parse(parser: &mut Parser, state: &SessionState) -> Parsed<Box<Self>> {
        if !parse_words(parser, &["COPY", "INTO"]) {
            return Ok(None);
        }
        let target = DeltaTable::named(&parser.parse_object_name(false)?, state)?;
        let has_columns = *parser.peek_token_ref() == Token::LParen;
        let columns = has_columns
            .then(|| parse_list(parser, |it| Ok(it.parse_identifier()?.value)))
            .transpose()?;
        parse_words(parser, &["BY", "NAME"]);
        expect_words(parser, &["FROM"])?;
        let is_computed = parser.consume_token(&Token::LParen);
        let mut query = match is_computed {
            true => parser
                .parse_query()
                .and_then(|query| parser.expect_token(&Token::RParen).map(|_| query))?,
            false => select_all(Ident::with_quote('\'', parse_text(parser, state)?).into())?,
        };
        let path = match source_of(&mut query) {
            Some(TableFactor::Table { name, args: None, .. })
                if let Some(it) = PathName::even_if_named(name, state) =>
            {
                it.path
            }
            _ => {
                return Err(Error::invalid(
                    "COPY INTO loads one path; write (SELECT ... FROM 'path'), with no join or LIMIT",
                ));
            }
        };
        let (files, pattern, options, is_forced, merges_schema) = Default::default();
        let mut copy = Self {
            target,
            columns,
            path,
            query,
            is_computed,
            files,
            pattern,
            options,
            is_forced,
            merges_schema,
        };
        while copy.parse_clause(parser)? {}
        Ok(Some(copy.into()))
    }

    fn parse_clause(&mut self, parser: &mut Parser) -> Result<bool, Error> {
        if let Some(word) = parse_any(parser, &["FILEFORMAT", "FILES", "PATTERN"]) {
            parser.expect_token(&Token::Eq)?;
            match word {
                "FILEFORMAT" => {
                    self.options.push(("format".into(), parser.parse_identifier()?.value))
                }
                "FILES" => self.files = parse_list(parser, parse_string)?,
                _ => self.pattern = Some(parse_string(parser)?),
            }
        } else if parse_word(parser, "FORMAT_OPTIONS") {
            self.options.extend(parse_list(parser, parse_property)?);
        } else if parse_word(parser, "COPY_OPTIONS") {
            for (key, value) in parse_list(parser, parse_property)? {
                match (key.to_lowercase().as_str(), value.to_lowercase().parse()) {
                    ("force", Ok(is_so)) => self.is_forced = is_so,
                    ("mergeschema", Ok(is_so)) => self.merges_schema = is_so,
                    _ => {
                        return Err(Error::invalid(format!(
                            "COPY INTO has no option `{key}` = {value:?}; give force or mergeSchema as true or false"
                        )));
                    }
                }
            }
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    pub(super) async fn run(self, execution: &mut Execution<'_>) -> Result<Rows, Error> {
        let (session, mut table) = (execution.session(), execution.target(&self.target).await?);
        let reader = session.file_reader();
        let given = reader.options().clone();
        let given = if self.merges_schema { given.merge_schema(true) } else { given };
        let mut options =
            self.options.iter().try_fold(given, |all, (key, value)| all.set(key, value))?;
        let all = table.schema().fields().iter().map(|it| it.name().clone()).collect();
        if !self.is_computed {
            options = options.names(self.columns.clone().unwrap_or(all));
        }
        let reader = reader.with_options(options);
        let location = session.locate(&self.path)?;
        let found = match reader.find(&location).await {
            Ok(Input::Files(files)) => match (&self.pattern, &self.files[..]) {
                (None, []) => Ok(files),
                (Some(glob), []) => files.matching(glob),
                (None, names) => files.named(names),
                _ => return Err(Error::invalid("COPY INTO has both FILES and PATTERN; keep one")),
            },
            Ok(Input::Table(_)) => {
                return Err(Error::invalid(format!(
                    "{} is a Delta table; write INSERT INTO, or run a stream",
                    self.path
                )));
            }
            Err(error) => Err(error),
        };
        let files = match found {
            // A scheduled load often finds nothing. Only a disk can tell that from a wrong path.
            Err(nothing)
                if nothing.kind() == ErrorKind::NotFound
                    && self.files.is_empty()
                    && is_folder(&location) =>
            {
                execution.note([format!("{} has no file to load", self.path)]);
                return Ok(execution.rows(report(0, (0, 0))?));
            }
            found => found?,
        };
        let mut attempts = 1..MAX_ATTEMPTS;
        loop {
            let load = Load::new(&table, &files, self.is_forced).await?;
            let rows = match self.attempt(&load, &mut table, &reader, execution).await {
                Err(lost) if lost.kind() == ErrorKind::Conflict && attempts.next().is_some() => {
                    None
                }
                outcome => {
                    Some(outcome?).filter(|rows| rows.written().is_none_or(|it| !it.is_duplicate()))
                }
            };
            if let Some(rows) = rows {
                self.target.move_to(table);
                execution.note(load.notes());
                let inserted = rows.written().map_or(0, |it| it.rows());
                return Ok(rows.reporting(report(inserted, load.counts())?));
            }
            table.refresh().await?;
        }
    }

    /// Whether the files' column of this name goes into the table's as it is, and so is read in its type.
    fn copies(&self, column: &str) -> bool {
        let is_it = |name: &Ident| same_name(&name.value, column);
        let is_copy = |item: &SelectItem| match item {
            SelectItem::Wildcard(options) => options.to_string().is_empty(),
            SelectItem::UnnamedExpr(Expr::Identifier(name)) => is_it(name),
            _ => false,
        };
        let mut items = self.query.body.as_select().into_iter().flat_map(|it| &it.projection);
        !self.is_computed || self.columns.is_none() && items.any(is_copy)
    }

    async fn attempt(
        &self,
        load: &Load,
        table: &mut Table,
        reader: &FileReader,
        execution: &mut Execution<'_>,
    ) -> Result<Rows, Error> {
        let Some(files) = load.files() else { return Ok(execution.no_rows()) };
        let known = table.schema().fields().iter().filter(|it| self.copies(it.name()));
        let known: Fields = known.cloned().collect();
        let key = format!("{}loaded files", if self.is_computed { WITH_METADATA } else { "" });
        let reader = reader.clone().with_guess(execution.guess().filter(|_| !self.is_computed));
        execution.add_files(&key, reader.read_like(files.clone(), &known).await?)?;
        let mut query = self.query.clone();
        if let Some(TableFactor::Table { name, .. }) = source_of(&mut query) {
            *name = private_name(&key);
        }
        let mut rows = execution.query(query).await?;
        let (own, all) = (rows.schema().fields(), table.schema().fields());
        let is_new =
            |name: &String| self.merges_schema && !all.iter().any(|it| same_name(it.name(), name));
        let new = own.iter().filter(|it| is_new(it.name())).map(allowing_nulls);
        let all: Fields = all.iter().cloned().chain(new).collect();
        let is_named = self.columns.is_none() || !self.is_computed;
        if let Some(new) = own
            .iter()
            .find(|it| is_named && !all.iter().any(|old| same_name(old.name(), it.name())))
        {
            let cause =
                format!("the files have the column `{}`, and the table does not", new.name());
            return Err(Error::invalid(format!(
                "{cause}; add COPY_OPTIONS ('mergeSchema' = 'true')"
            )));
        }
        let columns = match &self.columns {
            Some(listed) if self.is_computed => named(&all, listed.iter())?,
            _ => named(&all, own.iter().map(|it| it.name()))?,
        };
        let policy = if self.is_computed { execution.policy() } else { Policy::Strict };
        let assigned = |batch| assignment::by_position(&batch, &columns, &policy);
        let schema = assigned(RecordBatch::new_empty(rows.schema().clone()))?.schema();
        execution.note_filled(&columns);
        let options =
            execution.audited(execution.session().write_options()).merge_schema(self.merges_schema);
        let options = load.marking(options).input_reads_table(false);
        let written = table
            .write(WriteMode::Append, &schema, (&mut rows).map(|batch| assigned(batch?)), &options)
            .await?;
        Ok(rows.wrote(written))
    }
}

fn report(inserted: u64, (loaded, skipped): (usize, usize)) -> Result<RecordBatch, Error> {
    let figures = [
        ("num_affected_rows", inserted),
        ("num_inserted_rows", inserted),
        ("num_loaded_files", loaded as u64),
        ("num_skipped_files", skipped as u64),
    ];
    batch(figures.map(|(name, it)| (name, counts([Some(it)]))).into())
}

fn is_folder(location: &Location) -> bool {
    location.disk_path(location.root()).is_some_and(|it| it.is_dir())
}

/// The one table of a query, if the query keeps or drops each of its rows by itself.
fn source_of(query: &mut Query) -> Option<&mut TableFactor> {
    let is_plain = matches!(*query.body, SetExpr::Select(_))
        && query.limit_clause.is_none()
        && query.with.is_none();
    match &mut is_plain.then(|| select_of(query))?.from[..] {
        [only] if only.joins.is_empty() => Some(&mut only.relation),
        _ => None,
    }
}
