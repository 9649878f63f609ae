//! A stream whose micro-batches each go through one statement.

mod incremental;

use std::fmt;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{Fields, Schema};
use datafusion::common::TableReference;
use datafusion::sql::sqlparser::ast::{Ident, Query};
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use futures::future::BoxFuture;
use futures::stream;
use photic::host::{FEED_COLUMNS, When, allowing_nulls};
use photic::{
    ErrorKind, IntoLocation, Location, MicroBatch, StreamMode, StreamOptions, TableStream,
    WriteMode, WriteOptions, Written,
};

use self::incremental::SOURCE;
use super::error::Error;
use super::execution::Execution;
use super::rows::Rows;
use super::session::Session;
use super::statement::Statement;
use super::syntax::build::{as_statement, select_of, template};
use super::syntax::mentions::{lower_parts, relations};
use super::syntax::parser::parse_all;
use super::syntax::words::{is_word, parse_with};
use super::tables::{DeltaTable, Refresh};

const TARGET: &str = "target";

/// How many times running a micro-batch may lose to another writer of the target.
const ATTEMPTS: usize = 10;

/// Streams one Delta table into another, exactly once. See [`Session::into_stream`].
pub struct SqlStream {
    stream: TableStream,
    job: Job,
    is_caught_up: bool,
}

struct Job {
    session: Session,
    sql: String,
    name: String,
    target: Location,
    partition_by: Vec<String>,
    properties: Vec<(String, String)>,
}

impl Session {
    /// Starts a stream, or goes on with it. In `sql`, `source` is the rows of a micro-batch.
    ///
    /// `sql` is a query, whose rows are appended, or a `MERGE INTO target`. A missing target is
    /// created with the columns of the query, or of the MERGE's `USING`.
    pub async fn into_stream(
        self,
        source: impl IntoLocation,
        target: impl IntoLocation,
        sql: &str,
        options: &StreamOptions,
    ) -> Result<SqlStream, Error> {
        for name in [SOURCE, TARGET] {
            if self.context.table_exist(name)? {
                return Err(Error::invalid(format!("a stream has its own `{name}`; rename yours")));
            }
        }
        let target = target.into_location()?;
        let options = &options.clone().open_target_with(self.opener());
        let stream = self.opener().open(source).await?.stream_to(&target, options)?;
        let (sql, name) = (sql.to_owned(), options.app_id().to_owned());
        let (partition_by, properties) = Default::default();
        let job = Job { session: self, sql, name, target, partition_by, properties };
        Ok(SqlStream { stream, job, is_caught_up: false })
    }
}

impl SqlStream {
    /// Partitions the target by `columns`, if the stream creates it.
    #[must_use]
    pub fn partition_by(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.job.partition_by = columns.into_iter().map(Into::into).collect();
        self
    }

    /// Gives the target a property, if the stream creates it.
    #[must_use]
    pub fn property(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.job.properties.push((key.into(), value.into()));
        self
    }

    /// Commits the next micro-batch. None if the target has all that there is for now.
    pub async fn step(&mut self) -> Result<Option<Written>, Error> {
        self.boxed_step().await
    }

    /// Whether the last step ended the backlog, though the source may have grown since.
    pub fn is_caught_up(&self) -> bool {
        self.is_caught_up
    }

    /// Behind a box, the future is compiled once.
    fn boxed_step(&mut self) -> BoxFuture<'_, Result<Option<Written>, Error>> {
        Box::pin(async move {
            let mut attempts = 0;
            loop {
                attempts += 1;
                let Some(batch) = self.stream.next_batch().await? else {
                    self.is_caught_up = true;
                    return Ok(None);
                };
                let is_last = batch.is_last();
                match self.job.run(batch).await {
                    // Another process may have taken more of the source, or less.
                    Ok(Some(written)) if !written.is_duplicate() => {
                        self.is_caught_up = is_last;
                        return Ok(Some(written));
                    }
                    Ok(_) => {}
                    Err(error) if error.kind() == ErrorKind::Conflict && attempts < ATTEMPTS => {}
                    Err(error) => return Err(error),
                }
            }
        })
    }
}

impl Job {
    /// None if it only created the target, so that the micro-batch must come again.
    async fn run(&self, batch: MicroBatch<'_>) -> Result<Option<Written>, Error> {
        let session = &self.session;
        session.follow_warehouse().await?;
        session
            .name_provider(TableReference::bare(SOURCE), session.engine.of_plan(batch.query()))?;
        if let Some(target) = batch.target() {
            session.name_table(TableReference::bare(TARGET), target.clone(), Refresh::OnChange)?;
        } else {
            session.context.deregister_table(TARGET)?;
        }
        let mut execution = Execution::new(session);
        execution.note_stand_in(SOURCE, batch.source(), batch.source_version());
        let form = parse_all(&self.sql, execution.state(), |host| Form::parse(&mut host.parser))?;
        if let (Form::Merge(using), None) = (&form, batch.target()) {
            return self.create_target(using.clone(), &batch, &mut execution).await.map(|()| None);
        }
        execution.start_lineage(Some(&self.name), &self.sql)?;
        let outcome = match form {
            Form::Query(query) => self.append(query, batch, &mut execution).await,
            Form::Merge(_) => self.merge(batch, &mut execution).await,
        };
        Ok(execution.finish(outcome)?.written().cloned())
    }

    async fn append(
        &self,
        query: Box<Query>,
        batch: MicroBatch<'_>,
        execution: &mut Execution<'_>,
    ) -> Result<Rows, Error> {
        let (plan, names) = execution.plan(as_statement(query)).await?;
        if batch.mode() != StreamMode::Complete {
            incremental::check(&plan)?;
        }
        let mut rows = execution.start(plan, &names).await?.about(names.mentioned_columns());
        let columns: Fields = rows.schema().fields().iter().map(allowing_nulls).collect();
        execution.note_filled(&columns);
        let options = execution.audited(self.session.write_options());
        let options = match batch.target() {
            Some(target) => options.input_reads_table(execution.has_read(target)),
            None => self.defining(options),
        };
        let written = batch.write_batches(&Schema::new(columns), &mut rows, &options).await?;
        Ok(rows.wrote(written))
    }

    async fn merge(
        &self,
        batch: MicroBatch<'_>,
        execution: &mut Execution<'_>,
    ) -> Result<Rows, Error> {
        let Statement::Dml(dml) = Statement::parse(&self.sql, execution.state())? else {
            return Err(neither_form());
        };
        let sees_all = batch.mode() == StreamMode::Complete;
        if !sees_all && dml.clauses.iter().any(|clause| clause.when == When::NotMatchedBySource) {
            let cause = "NOT MATCHED BY SOURCE would see only one micro-batch at a time";
            return Err(Error::invalid(format!("{cause}; stream in the complete mode")));
        }
        // The statement's version of the target is then the one that the offset came from.
        let target = DeltaTable::named(&vec![Ident::new(TARGET)].into(), execution.state())?;
        execution.version_of(&target).await?;
        dml.run_with(batch.marking(&self.session.write_options()), execution).await
    }

    async fn create_target(
        &self,
        using: Box<Query>,
        batch: &MicroBatch<'_>,
        execution: &mut Execution<'_>,
    ) -> Result<(), Error> {
        let rows = execution.query(using).await?;
        let columns =
            rows.schema().fields().iter().filter(|it| !FEED_COLUMNS.contains(&&**it.name()));
        let schema = Schema::new(columns.map(allowing_nulls).collect::<Fields>());
        let (session, options) = (&self.session, self.defining(self.session.write_options()));
        let none = stream::empty::<RecordBatch>;

        // A MERGE that cannot run is tried in memory, so that it leaves no table of the wrong shape.
        let trial = options.write("memory:///target", WriteMode::Append, &schema, none()).await?;
        let no_rows = session.engine.of_plan(batch.query().limit(0)?);
        session.name_provider(TableReference::bare(SOURCE), no_rows)?;
        session.name_table(TableReference::bare(TARGET), trial.into_table(), Refresh::OnChange)?;
        let mut trial = Execution::new(session);
        drop(Statement::parse(&self.sql, trial.state())?.run(&mut trial).await?);

        match options.write(&self.target, WriteMode::ErrorIfExists, &schema, none()).await {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error.into()),
            _ => Ok(()),
        }
    }

    fn defining(&self, options: WriteOptions) -> WriteOptions {
        let options = options.partition_by(&self.partition_by);
        self.properties.iter().fold(options, |options, (key, value)| options.property(key, value))
    }
}

enum Form {
    Query(Box<Query>),
    /// With a query of all the columns of its `USING`.
    Merge(Box<Query>),
}

impl Form {
    /// A MERGE is only skimmed, since it cannot be parsed before its target exists.
    fn parse(parser: &mut Parser) -> Result<Self, Error> {
        let is_next = |parser: &Parser, word| is_word(&parser.peek_token_ref().token, word);
        let with = parser.try_parse(|parser| {
            let with = is_next(parser, "WITH").then(|| parse_with(parser)).transpose()?;
            match is_next(parser, "MERGE") {
                true => Ok(with),
                false => parser.expected("MERGE", parser.peek_token()),
            }
        });
        let Ok(with) = with else {
            let is_query = ["SELECT", "WITH"].iter().any(|word| is_next(parser, word));
            if !is_query && *parser.peek_token_ref() != Token::LParen {
                return Err(neither_form());
            }
            return Ok(Self::Query(parser.parse_query()?));
        };
        let mut skip_to = |word| {
            let mut tokens = std::iter::from_fn(|| Some(parser.next_token().token));
            tokens.find(|it| *it == Token::EOF || is_word(it, word));
            parser.peek_token().token
        };
        if !matches!(skip_to("INTO"), Token::Word(name) if name.value.eq_ignore_ascii_case(TARGET))
        {
            return Err(neither_form());
        }
        skip_to("USING");
        let mut using = template("SELECT * FROM t")?;
        (select_of(&mut using).from[0].relation, using.with) = (parser.parse_table_factor()?, with);
        while parser.next_token() != Token::EOF {}
        let is_source = |name| lower_parts(name).last().is_some_and(|it| it == SOURCE);
        if !relations(&mut as_statement(using.clone())).iter().any(is_source) {
            let cause = format!("the MERGE's USING does not read `{SOURCE}`");
            return Err(Error::invalid(format!("{cause}; select from it, as the stream's table")));
        }
        Ok(Self::Merge(using))
    }
}

fn neither_form() -> Error {
    let remedy = format!("write SELECT ... FROM {SOURCE}, or MERGE INTO {TARGET} USING ...");
    Error::invalid(format!("a stream runs a query or a MERGE into its target; {remedy}"))
}

impl fmt::Debug for SqlStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqlStream").field("sql", &self.job.sql).finish_non_exhaustive()
    }
}
