//! A statement: SQL with its parameters, a Substrait plan, or a bulk ingest.

use std::sync::Arc;

use adbc_core::error::{Result, Status};
use adbc_core::options::{OptionStatement, OptionValue};
use adbc_core::{CancelHandle, Optionable, PartitionedResult, Statement};
use datafusion_substrait::substrait::proto::Plan;
use photic::arrow::array::{RecordBatch, RecordBatchIterator};
use photic::arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef};
use photic_datafusion::Session;

use crate::bound::{self, Bound};
use crate::error::{self, Failure, failure, invalid, lacking};
use crate::ingest::Ingest;
use crate::options::{flag, only_text, text, unset};
use crate::parameters::ParameterRows;
use crate::quotes::DoubleQuotes;
use crate::results::{Results, Started};
use crate::sql::{self, Wanted};
use crate::substrait;
use crate::worker::{Job, Worker};

const BIND_BY_NAME: &str = "adbc.statement.bind_by_name";

pub(crate) struct PhoticStatement {
    session: Arc<Session>,
    worker: Worker,
    quotes: DoubleQuotes,
    work: Option<Work>,
    ingest: Ingest,
    /// Any execution uses these up, since Python's cursor cannot unbind them.
    bound: Option<Bound>,
    binds_by_name: bool,
}

#[derive(Clone)]
enum Work {
    Sql(String),
    Plan(Arc<Plan>),
    Ingest,
}

impl PhoticStatement {
    pub(crate) fn new(session: Arc<Session>, worker: Worker, quotes: DoubleQuotes) -> Self {
        let (work, ingest, bound, binds_by_name) = Default::default();
        Self { session, worker, quotes, work, ingest, bound, binds_by_name }
    }

    fn start(&mut self, wanted: Wanted, job: &Job) -> error::Result<Started> {
        let session = self.session.clone();
        match (self.work()?, self.bound.take()) {
            (Work::Sql(sql), bound) => {
                let parameters = bound.map(|it| self.parameters(&sql, it)).transpose()?;
                job.run(async move { sql::start(&sql, parameters, wanted, &session).await })
            }
            (Work::Plan(plan), None) => job
                .run(async move { Ok(Started::new(substrait::run(&plan, &session).await?, None)) }),
            (Work::Plan(_), Some(_)) => {
                Err(lacking("parameters for Substrait plans; put the values in the plan"))
            }
            (Work::Ingest, _) if wanted == Wanted::Rows => Err(failure(
                Status::InvalidState,
                "an ingest gives no rows; execute it with no stream, or give the statement SQL",
            )),
            (Work::Ingest, None) => Err(missing("bound rows")),
            (Work::Ingest, Some(bound)) => {
                let (ingest, columns) = (self.ingest.begin(), bound.schema());
                let start = |batches| {
                    job.spawn(async move { ingest.run(columns, batches, &session).await })
                };
                Ok(Started::without_rows(Some(bound::feed(bound, start)?)))
            }
        }
    }

    fn work(&self) -> error::Result<Work> {
        self.work.clone().ok_or_else(|| missing("SQL, plan or target table"))
    }

    fn parameters(&self, sql: &str, bound: Bound) -> error::Result<ParameterRows> {
        ParameterRows::read(bound, self.session.markers(sql)?, self.binds_by_name)
    }

    fn schema(&mut self) -> error::Result<SchemaRef> {
        let (job, session) = (self.worker.job()?, self.session.clone());
        let Work::Sql(sql) = self.work()? else {
            return Ok(self.start(Wanted::Rows, &job)?.schema);
        };
        let rows = self.bound.take().map(|it| self.parameters(&sql, it)).transpose()?;
        let first = rows.and_then(|it| it.first()).transpose()?;
        job.run(async move { sql::schema(&sql, first, &session).await })
    }
}

fn missing(what: &str) -> Failure {
    failure(Status::InvalidState, format!("the statement has no {what}; give it that first"))
}

fn reader(schema: SchemaRef, batches: Vec<RecordBatch>) -> Bound {
    Box::new(RecordBatchIterator::new(batches.into_iter().map(Ok), schema))
}

impl Optionable for PhoticStatement {
    type Option = OptionStatement;

    fn set_option(&mut self, key: OptionStatement, value: OptionValue) -> Result<()> {
        let value = text(&key, value)?;
        match key.as_ref() {
            BIND_BY_NAME => self.binds_by_name = flag(&key, &value)?,
            _ => self.ingest.set(&key, value)?,
        }
        if key == OptionStatement::TargetTable {
            self.work = Some(Work::Ingest);
        }
        Ok(())
    }

    fn get_option_string(&self, key: OptionStatement) -> Result<String> {
        match key.as_ref() {
            BIND_BY_NAME => Ok(self.binds_by_name.to_string()),
            _ => Ok(self.ingest.get(&key).ok_or_else(|| unset(&key))?),
        }
    }

    only_text!();
}

impl Statement for PhoticStatement {
    fn set_sql_query(&mut self, query: impl AsRef<str>) -> Result<()> {
        self.work = Some(Work::Sql(self.quotes.in_sparks_sql(query.as_ref())));
        Ok(())
    }

    fn set_substrait_plan(&mut self, plan: impl AsRef<[u8]>) -> Result<()> {
        // If it is refused, a second try must not run the statement that came before.
        self.work = None;
        self.work = Some(Work::Plan(substrait::decode(plan.as_ref())?.into()));
        Ok(())
    }

    /// Each run is planned afresh, for its tables' newest versions.
    fn prepare(&mut self) -> Result<()> {
        Ok(self.work().map(drop)?)
    }

    fn bind(&mut self, batch: RecordBatch) -> Result<()> {
        self.bind_stream(reader(batch.schema(), vec![batch]))
    }

    fn bind_stream(&mut self, reader: Bound) -> Result<()> {
        self.bound = Some(reader);
        Ok(())
    }

    /// A marker takes a value of any type.
    fn get_parameter_schema(&self) -> Result<Schema> {
        let markers = match self.work()? {
            Work::Sql(sql) => self.session.markers(&sql).map_err(Failure::from)?,
            Work::Plan(_) => Vec::new(),
            Work::Ingest => return Err(invalid("an ingest has no markers; bind its rows").into()),
        };
        let fields = markers.into_iter().map(|name| Field::new(name, DataType::Null, true));
        Ok(Schema::new(Fields::from_iter(fields)))
    }

    /// The reader only stands in for the results.
    fn execute(&mut self) -> Result<Bound> {
        let job = self.worker.job()?;
        Results::start(self.start(Wanted::Rows, &job)?, &job)?.hand_over();
        Ok(reader(Schema::empty().into(), Vec::new()))
    }

    fn execute_update(&mut self) -> Result<Option<i64>> {
        let job = self.worker.job()?;
        let started = self.start(Wanted::Count, &job)?;
        Ok(job.run(started.finish())?.map(u64::cast_signed))
    }

    fn execute_schema(&mut self) -> Result<Schema> {
        Ok(Arc::unwrap_or_clone(self.schema()?))
    }

    fn execute_partitions(&mut self) -> Result<PartitionedResult> {
        self.bound = None;
        Err(lacking("partitioned results; read the one stream").into())
    }

    fn get_cancel_handle(&self) -> Box<dyn CancelHandle> {
        Box::new(self.worker.clone())
    }
}
