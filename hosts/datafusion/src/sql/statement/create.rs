//! ```sql
//! {CREATE [OR REPLACE] | REPLACE} TABLE [IF NOT EXISTS] name [(column, ...) | LIKE table] [USING DELTA]
//!     [PARTITIONED BY (name, ...) | CLUSTER BY (name, ...)] [LOCATION '...'] [COMMENT 'text']
//!     [TBLPROPERTIES (key = value, ...)] [AS query]
//! {CREATE [OR REPLACE] | REPLACE} TABLE [IF NOT EXISTS] name clone [LOCATION '...'] [TBLPROPERTIES (...)]
//! ```
//!
//! With neither columns nor a query, this names a table that exists. One with no location goes into
//! the warehouse, or else into memory. In DataFusion's SQL, one with none of Delta's clauses is DataFusion's.

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{Field, Fields, Schema};
use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::ast::{ObjectName, Query};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use futures::{StreamExt, stream};
use photic::host::allowing_nulls;
use photic::{ErrorKind, Location, Table, WriteMode, WriteOptions};
use photic_integrations::warehouse::Entry;
use photic_sql::SparkGrammar;

use super::clone::CloneSource;
use super::columns::{Columns, parse_columns};
use super::properties::parse_property;
use super::{ddl, refusals};
use crate::sql::dialect::SqlDialect;
use crate::sql::error::Error;
use crate::sql::execution::Execution;
use crate::sql::rows::{Rows, UNSAVED};
use crate::sql::syntax::build::select_all;
use crate::sql::syntax::mentions::{provider, reference};
use crate::sql::syntax::paths::{Content, PathName};
use crate::sql::syntax::words::{
    Parsed, has_word, is_word, parse_any, parse_list, parse_path, parse_string, parse_word,
    parse_words,
};
use crate::sql::tables::{DeltaTable, Refresh};
use crate::sql::{assignment, catalog, tables, warehouse};

/// The words that start a clause which only a Delta table has.
const CLAUSES: [&str; 5] = ["USING", "PARTITIONED", "CLUSTER", "LOCATION", "TBLPROPERTIES"];

pub(crate) struct CreateTable {
    name: ObjectName,
    or_replace: bool,
    if_not_exists: bool,
    columns: Columns,
    partition_by: Vec<String>,
    cluster_by: Vec<Vec<String>>,
    like: Option<ObjectName>,
    clone: Option<Box<CloneSource>>,
    location: Option<String>,
    /// Whether its name is only for the session, even if that has a warehouse.
    is_temporary: bool,
    comment: Option<String>,
    properties: Vec<(String, String)>,
    query: Option<Box<Query>>,
}

impl CreateTable {
    pub(super) fn parse(parser: &mut Parser, state: &SessionState) -> Parsed<Self> {
        let is_spark = SqlDialect::of(state.config_options()) == SqlDialect::Spark;
        let Some(verb) = parse_any(parser, &["CREATE", "REPLACE"]) else { return Ok(None) };
        let must_exist = verb == "REPLACE";
        let or_replace = must_exist || parse_words(parser, &["OR", "REPLACE"]);
        let kind =
            parse_any(parser, if is_spark { &["TEMPORARY", "TEMP", "EXTERNAL"] } else { &[] });
        // DataFusion's external table is `STORED AS` a format.
        if !parse_word(parser, "TABLE") || kind == Some("EXTERNAL") && has_word(parser, "STORED") {
            return Ok(None);
        }
        let if_not_exists = parse_words(parser, &["IF", "NOT", "EXISTS"]);
        let mut name = parser.parse_object_name(false)?;
        if tables::is_view(&name, state) {
            name = tables::qualified(&name, state);
            if tables::is_view(&name, state) {
                return Err(Error::invalid(format!(
                    "`{name}` is a view; drop it, or choose another name"
                )));
            }
        }
        must_exist.then(|| DeltaTable::named(&name, state)).transpose()?;
        let like =
            parse_word(parser, "LIKE").then(|| parser.parse_object_name(false)).transpose()?;
        let clone = CloneSource::parse(parser)?.map(Box::new);
        let is_local = reference(&name).is_ok_and(|it| state.schema_for_ref(it).is_ok());
        let is_temporary = matches!(kind, Some("TEMPORARY" | "TEMP"));
        let is_hosts =
            !is_spark && like.is_none() && clone.is_none() && is_local && !has_delta_clause(parser);
        if is_hosts && DeltaTable::find(&name, state).is_none() {
            return Ok(None);
        }
        let has_columns = *parser.peek_token_ref() == Token::LParen;
        let columns = if has_columns { parse_columns(parser)? } else { Columns::default() };
        let mut create = Self {
            or_replace,
            if_not_exists,
            columns,
            like,
            clone,
            is_temporary,
            ..Self::named(name)
        };
        while create.parse_clause(parser)? {}
        if parse_word(parser, "AS") || is_word(&parser.peek_token_ref().token, "SELECT") {
            create.query = Some(parser.parse_query()?);
        }
        if create.clone.is_some()
            && (has_columns || create.query.is_some() || create.like.is_some())
        {
            return Err(Error::invalid(
                "a clone has its source's columns and rows; give it no others",
            ));
        }
        Ok(Some(create))
    }

    fn named(name: ObjectName) -> Self {
        Self {
            name,
            or_replace: false,
            if_not_exists: false,
            columns: Columns::default(),
            partition_by: Vec::new(),
            cluster_by: Vec::new(),
            like: None,
            clone: None,
            location: None,
            is_temporary: false,
            comment: None,
            properties: Vec::new(),
            query: None,
        }
    }

    /// Takes the definition of the table after `LIKE`, wherever the statement gives none.
    async fn take_model(
        &mut self,
        model: ObjectName,
        execution: &mut Execution<'_>,
    ) -> Result<(), Error> {
        execution.open_to_read(&model).await?;
        let Some(named) = DeltaTable::find(&model, execution.state()) else {
            let rows = execution.query(select_all(model)?).await?;
            self.columns.fields =
                rows.schema().fields().iter().map(|it| Field::clone(&allowing_nulls(it))).collect();
            return Ok(());
        };
        let table = execution.version_of(&named).await?;
        let text = ddl::definition(&table);
        let parser =
            &mut Parser::new(&SparkGrammar).with_tokens_with_locations(photic_sql::tokens(&text)?);
        let mut copy = Self { columns: parse_columns(parser)?, ..Self::named(model) };
        while copy.parse_clause(parser)? {}
        if self.partition_by.is_empty() && self.cluster_by.is_empty() {
            (self.partition_by, self.cluster_by) = (copy.partition_by, copy.cluster_by);
        }
        // The text does not say which fields of a struct are NOT NULL.
        for (column, own) in copy.columns.fields.iter_mut().zip(table.schema().fields()) {
            column.set_data_type(own.data_type().clone());
        }
        self.properties.splice(..0, copy.properties);
        (self.columns, self.comment) = (copy.columns, self.comment.take().or(copy.comment));
        Ok(())
    }

    /// Reads a clause, if one is next that has not been read. They come in any order.
    fn parse_clause(&mut self, parser: &mut Parser) -> Result<bool, Error> {
        refusals::check(parser, &refusals::CLAUSES)?;
        if parse_word(parser, "USING") {
            if !parse_word(parser, "DELTA") {
                let cause = format!("Photic creates no table USING {}", parser.peek_token());
                return Err(Error::unsupported(format!("{cause}; write USING DELTA")));
            }
        } else if self.comment.is_none() && parse_word(parser, "COMMENT") {
            self.comment = Some(parse_string(parser)?);
        } else if self.partition_by.is_empty() && parse_word(parser, "PARTITIONED") {
            parser.expect_keyword_is(Keyword::BY)?;
            self.partition_by = parse_list(parser, |parser| self.parse_partition(parser))?;
        } else if self.location.is_none() && parse_word(parser, "LOCATION") {
            self.location = Some(parse_string(parser)?);
        } else if self.properties.is_empty() && parse_word(parser, "TBLPROPERTIES") {
            self.properties = parse_list(parser, parse_property)?;
        } else if self.cluster_by.is_empty() && parse_word(parser, "CLUSTER") {
            parser.expect_keyword_is(Keyword::BY)?;
            self.cluster_by = parse_list(parser, parse_path)?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Reads a partition column's name. One with a type is a further column of the table.
    fn parse_partition(&mut self, parser: &mut Parser) -> Result<String, Error> {
        if self.columns.fields.is_empty()
            || !matches!(parser.peek_nth_token_ref(1).token, Token::Word(_))
        {
            return Ok(parser.parse_identifier()?.value);
        }
        self.columns.parse_column(parser)
    }

    pub(super) async fn run(mut self, execution: &mut Execution<'_>) -> Result<Rows, Error> {
        if let Some(model) = self.like.take() {
            self.take_model(model, execution).await?;
        }
        if self.or_replace && self.if_not_exists {
            return Err(Error::invalid("OR REPLACE contradicts IF NOT EXISTS; keep one"));
        }
        let (session, spelling) = (execution.session(), self.name.clone());
        let is_no_name = |it: &PathName| it.content != Content::Any || it.path.contains(['/', '.']);
        if let Some(path) = PathName::of(&spelling, execution.state()).filter(is_no_name) {
            if path.content != Content::Delta || self.location.is_some() {
                return Err(Error::invalid(
                    "this names no new table; write delta.`path`, or a name and a LOCATION",
                ));
            }
            let location = session.locate(&path.path)?;
            let existing = at(&location, execution).await?;
            return self.make(location, existing, execution).await.map(|(_, rows)| rows);
        }
        let (name, is_kept) =
            (reference(&spelling)?, warehouse::is_kept(&spelling, execution.state()));
        // A temporary table hides the warehouse's.
        let is_taken =
            provider(&spelling, execution.state()).is_some() && !(is_kept && self.is_temporary);
        if is_taken && self.if_not_exists {
            return Ok(execution.no_rows());
        } else if is_taken && !self.or_replace {
            let remedy = "choose another name, or write CREATE OR REPLACE TABLE";
            let taken = format!("there is a table `{name}` already; {remedy}");
            return Err(photic::Error::new(ErrorKind::AlreadyExists, taken).into());
        }
        let is_remote = catalog::has_name(&spelling, session);
        if !is_remote {
            // Before anything is written, since its catalog or schema may be missing.
            session.context.table_exist(name.clone())?;
        }
        let named = match is_taken && is_kept {
            true => Some(DeltaTable::named(&spelling, execution.state())?),
            false => DeltaTable::find(&spelling, execution.state()).filter(|_| is_taken),
        };
        let is_in_memory = named.as_ref().is_none_or(|it| it.location().url().scheme() == "memory");
        if !self.is_temporary && is_in_memory && session.hides(&spelling, execution.state()) {
            let remedy = "write CREATE OR REPLACE TEMPORARY TABLE, or choose another name";
            return Err(Error::invalid(format!("`{name}` is only this session's; {remedy}")));
        }
        let is_lasting = !self.is_temporary
            && !is_taken
            && self.location.as_ref().is_none_or(|it| !it.starts_with("memory:"));
        let kept = session.kept_name(&spelling, execution.state()).filter(|_| is_lasting);
        let (replaces, if_not_exists) = (self.or_replace, self.if_not_exists);
        let is_beaten = |error: &Error| if_not_exists && error.kind() == ErrorKind::AlreadyExists;
        let (location, existing) = match (self.target(named.as_ref(), execution).await?, &kept) {
            (Some(place), _) => place,
            (None, Some((warehouse, name))) => {
                self.check_has_definition()?;
                let rows = self.rows(execution).await?;
                return match warehouse
                    .create_table(name, replaces, |place| self.write(rows, place, None, execution))
                    .await
                {
                    Err(error) if is_beaten(&error) => Ok(execution.no_rows()),
                    outcome => outcome.map(|(_, rows)| rows),
                };
            }
            (None, None) if is_remote => {
                self.check_has_definition()?;
                let rows = self.rows(execution).await?;
                let (place, required) = catalog::stage(&spelling, session).await?;
                self.properties.extend(required);
                return match self.write(rows, place, None, execution).await {
                    Err(error) if is_beaten(&error) => Ok(execution.no_rows()),
                    outcome => outcome.map(|(_, rows)| rows),
                };
            }
            (None, None) => {
                self.check_has_definition()?;
                let folder = session.locate(if self.is_temporary {
                    "memory:///temporary"
                } else {
                    UNSAVED
                })?;
                (folder.at(folder.root().clone().join(name.table())), None)
            }
        };
        if is_remote && self.or_replace && named.is_none() && existing.is_some() {
            // The catalog could refuse the name once the rows were gone.
            let remedy = "first give CREATE TABLE only the name and the LOCATION";
            return Err(Error::invalid(format!("{location} has a table already; {remedy}")));
        }
        let (table, rows) = self.make(location.clone(), existing, execution).await?;
        match (named, kept) {
            // Views hold this entry, and go on to see the new rows.
            (Some(named), _) if named.location().url() == location.url() => {
                drop(named.move_to(table))
            }
            _ if is_remote => catalog::register(&spelling, &table, session).await?,
            (_, Some((warehouse, name))) => match warehouse
                .add(&name, Entry::External(location.url().to_string()), false)
                .await
                .map_err(Error::from)
            {
                Err(error) if is_beaten(&error) => {}
                outcome => outcome?,
            },
            _ => session.name_table(name, table, Refresh::EachStatement)?,
        }
        Ok(rows)
    }

    /// The table at `location`, once the statement has done its work there.
    async fn make(
        mut self,
        location: Location,
        existing: Option<Table>,
        execution: &mut Execution<'_>,
    ) -> Result<(Table, Rows), Error> {
        match existing {
            Some(table) if self.if_not_exists => Ok((table, execution.no_rows())),
            _ if self.check_has_definition().is_ok() => {
                let rows = self.rows(execution).await?;
                self.write(rows, location, existing, execution).await
            }
            Some(table) if !self.or_replace && self.describes(&table) => {
                Ok((table, execution.no_rows()))
            }
            Some(_) => {
                let remedy = "to use it as it is, give CREATE TABLE only a name and a LOCATION";
                Err(Error::invalid(format!("{location} has a table already; {remedy}")))
            }
            None => {
                let remedy = "check the path, or give the new table columns or AS SELECT";
                Err(Error::invalid(format!("{location} is not a Delta table; {remedy}")))
            }
        }
    }

    fn check_has_definition(&self) -> Result<(), Error> {
        let has_none =
            self.columns.fields.is_empty() && self.query.is_none() && self.clone.is_none();
        let fault =
            "the table has no columns; list them, or give AS SELECT or the LOCATION of a table";
        if has_none { Err(Error::invalid(fault)) } else { Ok(()) }
    }

    /// Where the table goes, and the one that is there now. None if it is new and has no `LOCATION`.
    async fn target(
        &self,
        named: Option<&DeltaTable>,
        execution: &mut Execution<'_>,
    ) -> Result<Option<(Location, Option<Table>)>, Error> {
        let session = execution.session();
        let given = self.location.as_ref().map(|text| session.locate(text)).transpose()?;
        if let Some(named) = named {
            // Its own location, since to parse `memory://` again would make another store.
            let location = named.location();
            if given.as_ref().is_none_or(|given| given.url() == location.url()) {
                return Ok(Some((location, Some(execution.target(named).await?))));
            }
            if named.entry().is_some() || catalog::has_name(&self.name, session) {
                let cause = format!("`{}` is at {location}", self.name);
                return Err(Error::invalid(format!(
                    "{cause}; leave out LOCATION, or drop it first"
                )));
            }
        }
        let Some(location) = given else { return Ok(None) };
        at(&location, execution).await.map(|existing| Some((location, existing)))
    }

    /// Whether the layout and properties, where they are given, are those of `table`.
    fn describes(&self, table: &Table) -> bool {
        let snapshot = table.snapshot();
        let lower = |names: &[String]| names.iter().map(|n| n.to_lowercase()).collect::<Vec<_>>();
        let properties = &snapshot.metadata().configuration;
        self.properties.iter().all(|(key, value)| properties.get(key) == Some(value))
            && (self.cluster_by.is_empty()
                || lower(&self.cluster_by.concat())
                    == lower(&snapshot.clustering_columns().concat()))
            && (self.partition_by.is_empty()
                || lower(&self.partition_by) == lower(snapshot.partition_columns()))
    }

    /// Starts its query, if it has one.
    async fn rows(&mut self, execution: &mut Execution<'_>) -> Result<Rows, Error> {
        execution.will_write_query();
        match self.query.take() {
            Some(query) if self.columns.fields.is_empty() => execution.query(query).await,
            Some(query) => execution.query_for(&self.columns.fields.clone().into(), query).await,
            None => Ok(execution.no_rows()),
        }
    }

    async fn write(
        self,
        mut rows: Rows,
        location: Location,
        existing: Option<Table>,
        execution: &mut Execution<'_>,
    ) -> Result<(Table, Rows), Error> {
        let mut columns = Fields::from(self.columns.fields);
        if columns.is_empty() {
            columns = rows.schema().fields().iter().map(allowing_nulls).collect();
        }
        execution.note_filled(&columns);
        let mut options = execution.audited(execution.session().write_options());
        options = options.partition_by(self.partition_by).cluster_by(self.cluster_by);
        for (name, sql) in self.columns.constraints {
            options = options.constraint(name, sql);
        }
        for (name, sql) in self.columns.generated {
            options = options.generated(name, sql);
        }
        for (name, identity) in self.columns.identities {
            options = options.identity(name, identity);
        }
        for (name, sql) in self.columns.defaults {
            options = options.default_value(name, sql);
        }
        options = self.comment.into_iter().fold(options, WriteOptions::comment);
        for (key, value) in self.columns.keys.into_iter().chain(self.properties) {
            options = options.property(key, value);
        }
        let mode = if self.or_replace { WriteMode::Replace } else { WriteMode::ErrorIfExists };
        if let Some(source) = self.clone {
            let written = source.clone_to(location, mode, &options, execution).await?;
            return Ok((written.table().clone(), rows.wrote(written)));
        }
        let schema = Schema::new(columns.clone());
        // An empty batch comes first, so that the types are checked even if no row follows.
        let first = (!rows.schema().fields().is_empty())
            .then(|| Ok(RecordBatch::new_empty(rows.schema().clone())));
        let batches = stream::iter(first).chain(&mut rows);
        let policy = execution.policy().by_position();
        let batches = batches.map(|batch| assignment::by_position(&batch?, &columns, &policy));
        let written = match existing {
            Some(table) => {
                let (mut table, reads_table) = execution.overwritten(table).await?;
                let options = options.input_reads_table(reads_table);
                table.write(mode, &schema, batches, &options).await?
            }
            None => options.write(location, mode, &schema, batches).await?,
        };
        Ok((written.table().clone(), rows.wrote(written)))
    }
}

async fn at(location: &Location, execution: &Execution<'_>) -> Result<Option<Table>, Error> {
    match execution.session().opener().open(location).await {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        opened => Ok(Some(opened?)),
    }
}

/// Whether one of Delta's clauses follows the columns, if there are any.
fn has_delta_clause(parser: &Parser) -> bool {
    let tokens = (parser.index()..).map(|at| &parser.token_at(at).token);
    let mut depth = 0;
    let mut outside = tokens.filter(|token| {
        let was_inside = depth > 0;
        depth += i32::from(**token == Token::LParen) - i32::from(**token == Token::RParen);
        **token == Token::EOF || !was_inside && depth == 0 && !matches!(token, Token::Whitespace(_))
    });
    let next = outside.next();
    let next = if next.is_some_and(|it| is_word(it, "COMMENT")) { outside.nth(1) } else { next };
    next.is_some_and(|next| CLAUSES.iter().any(|clause| is_word(next, clause)))
}
