//! A statement: SQL with its parameters, a Substrait plan, or a bulk ingest.

use std::sync::Arc;

use adbc_core::error::{Result, Status};
use adbc_core::options::{OptionStatement, OptionValue};
use adbc_core::{CancelHandle, Optionable, PartitionedResult, Statement};
use datafusion_substrait::substrait::proto::Plan;
use futures::TryStreamExt;
use photic::arrow::array::{RecordBatch, RecordBatchIterator};
use photic::arrow::datatypes::{DataType, Field, Schema};
use photic_datafusion::datafusion::common::ScalarValue;
use photic_datafusion::{Parameters, Rows, Session};

use crate::catalog::CATALOG;
use crate::error::{self, failure, lacking};
use crate::ingest::{Bound, Ingest};
use crate::options::{misfit, only_text, text, unknown, unset};
use crate::substrait;
use crate::worker::{Worker, portable};

pub(crate) struct PhoticStatement {
    session: Arc<Session>,
    worker: Worker,
    work: Option<Work>,
    /// The options that were set for an ingest.
    ingest: Ingest,
    bound: Option<Bound>,
}

#[derive(Clone)]
enum Work {
    Sql(String),
    Plan(Arc<Plan>),
    Ingest,
}

impl PhoticStatement {
    pub(crate) fn new(session: Arc<Session>, worker: Worker) -> Self {
        Self { session, worker, work: None, ingest: Ingest::default(), bound: None }
    }

    /// The rows of each run, of which there is one for each row of parameters. And how many rows they changed.
    fn start(&mut self) -> error::Result<(Vec<Rows>, Option<i64>)> {
        let missing = |what| {
            failure(
                Status::InvalidState,
                format!("the statement has no {what}; give it that first"),
            )
        };
        let (work, session) = (
            self.work.clone().ok_or_else(|| missing("SQL, plan or target table"))?,
            self.session.clone(),
        );
        let (bound, ingest) = (self.bound.take(), self.ingest.clone());
        self.worker.run(async move {
            let mut all = Vec::new();
            match work {
                Work::Ingest => {
                    return Ok((
                        all,
                        Some(
                            ingest
                                .run(bound.ok_or_else(|| missing("bound rows"))?, &session)
                                .await?,
                        ),
                    ));
                }
                Work::Plan(plan) => all.push(substrait::run(&plan, &session).await?),
                Work::Sql(sql) => {
                    for parameters in bound.map_or(Ok(vec![Parameters::new()]), each_row)? {
                        all.push(session.sql_with(&sql, &parameters).await?);
                    }
                }
            }
            let changed = all.iter().map(|rows| {
                rows.written().map(|it| it.rows() + it.rows_updated() + it.rows_deleted())
            });
            let changed = changed.sum::<Option<u64>>().map(u64::cast_signed);
            Ok((all, changed))
        })
    }

    fn sql(&self) -> Result<&str> {
        match &self.work {
            Some(Work::Sql(sql)) => Ok(sql),
            _ => {
                Err(failure(Status::InvalidState, "the statement has no SQL; give it that first").0)
            }
        }
    }
}

/// A column is the value of the marker in its place, and of the one with its name.
fn each_row(bound: Bound) -> error::Result<Vec<Parameters>> {
    let mut all = Vec::new();
    for batch in bound {
        let batch = batch?;
        for row in 0..batch.num_rows() {
            let values = batch.columns().iter().map(|it| ScalarValue::try_from_array(it, row));
            let values = values.collect::<std::result::Result<Vec<_>, _>>()?;
            let named = batch.schema_ref().fields().iter().zip(&values);
            let named = named.fold(Parameters::new(), |all, (field, value)| {
                all.named(field.name(), value.clone())
            });
            all.push(
                values.into_iter().zip(1..).fold(named, |all, (value, nth)| all.nth(nth, value)),
            );
        }
    }
    Ok(all)
}

impl Optionable for PhoticStatement {
    type Option = OptionStatement;

    fn set_option(&mut self, key: OptionStatement, value: OptionValue) -> Result<()> {
        let value = text(&key, value)?;
        match &key {
            OptionStatement::TargetTable => {
                (self.work, self.ingest.table) = (Some(Work::Ingest), value)
            }
            OptionStatement::TargetDbSchema => self.ingest.schema = Some(value),
            OptionStatement::TargetCatalog if value == CATALOG => {}
            OptionStatement::TargetCatalog => return Err(misfit(&key, CATALOG)),
            OptionStatement::IngestMode => self.ingest.mode = Some(value),
            OptionStatement::Temporary => {
                self.ingest.is_temporary =
                    value.parse().map_err(|_| misfit(&key, "true or false"))?
            }
            // Parameters are always bound both by name and by place.
            OptionStatement::Other(name) if name == "adbc.statement.bind_by_name" => {}
            _ => return Err(unknown(&key)),
        }
        Ok(())
    }

    fn get_option_string(&self, key: OptionStatement) -> Result<String> {
        let value = match key {
            OptionStatement::TargetTable => Some(self.ingest.table.clone()),
            OptionStatement::TargetDbSchema => self.ingest.schema.clone(),
            OptionStatement::IngestMode => self.ingest.mode.clone(),
            _ => None,
        };
        value.ok_or_else(|| unset(&key))
    }

    only_text!();
}

impl Statement for PhoticStatement {
    fn set_sql_query(&mut self, query: impl AsRef<str>) -> Result<()> {
        self.work = Some(Work::Sql(query.as_ref().into()));
        Ok(())
    }

    fn set_substrait_plan(&mut self, plan: impl AsRef<[u8]>) -> Result<()> {
        self.work = Some(Work::Plan(substrait::decode(plan.as_ref())?.into()));
        Ok(())
    }

    /// Each run is planned afresh, for its tables' newest versions.
    fn prepare(&mut self) -> Result<()> {
        self.work.as_ref().map_or_else(|| self.sql().map(drop), |_| Ok(()))
    }

    fn bind(&mut self, batch: RecordBatch) -> Result<()> {
        self.bind_stream(Box::new(RecordBatchIterator::new([Ok(batch.clone())], batch.schema())))
    }

    fn bind_stream(&mut self, reader: Bound) -> Result<()> {
        self.bound = Some(reader);
        Ok(())
    }

    /// A marker takes a value of any type.
    fn get_parameter_schema(&self) -> Result<Schema> {
        let markers = self.session.markers(self.sql()?).map_err(error::Failure::from)?;
        Ok(Schema::new(
            markers
                .into_iter()
                .map(|name| Field::new(name, DataType::Null, true))
                .collect::<Vec<_>>(),
        ))
    }

    fn execute(&mut self) -> Result<Bound> {
        let (rows, _) = self.start()?;
        Ok(self.worker.reader(rows)?)
    }

    fn execute_update(&mut self) -> Result<Option<i64>> {
        let (all, changed) = self.start()?;
        Ok(self.worker.run(async move {
            for mut rows in all {
                while rows.try_next().await?.is_some() {}
            }
            Ok(changed)
        })?)
    }

    /// To learn a statement's columns starts it, so a change is refused.
    fn execute_schema(&mut self) -> Result<Schema> {
        let work = self.work.clone();
        match &work {
            Some(Work::Plan(_)) => {}
            _ => {
                self.work = Some(Work::Sql(format!(
                    "SELECT * FROM ({}\n) LIMIT 0",
                    self.sql()?.trim_end().trim_end_matches(';')
                )))
            }
        }
        let started = self.start();
        self.work = work;
        Ok(started?
            .0
            .first()
            .map_or_else(Schema::empty, |rows| Schema::clone(&portable(rows.schema()))))
    }

    fn execute_partitions(&mut self) -> Result<PartitionedResult> {
        lacking("partitioned results; read the one stream")
    }

    fn get_cancel_handle(&self) -> Box<dyn CancelHandle> {
        Box::new(self.worker.clone())
    }
}
