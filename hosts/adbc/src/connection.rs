//! A connection: one session, in which each statement commits by itself.

use std::collections::HashSet;
use std::sync::Arc;

use adbc_core::error::{Result, Status};
use adbc_core::options::{InfoCode, ObjectDepth, OptionConnection, OptionValue};
use adbc_core::schemas::GET_STATISTIC_NAMES_SCHEMA;
use adbc_core::{CancelHandle, Connection, Optionable};
use photic::arrow::array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use photic::arrow::datatypes::Schema;
use photic_datafusion::Session;

use crate::catalog::{self, CATALOG, Search, whole_name};
use crate::error::{failure, lacking};
use crate::info;
use crate::options::{only_text, text, unknown, unset};
use crate::statement::PhoticStatement;
use crate::worker::{Worker, portable};

type Reader = Box<dyn RecordBatchReader + Send>;

pub(crate) struct PhoticConnection {
    session: Arc<Session>,
    worker: Worker,
}

impl PhoticConnection {
    pub(crate) fn new(session: Session) -> Self {
        Self { session: session.into(), worker: Worker::default() }
    }

    fn schema_of(&self, sql: String) -> Result<Schema> {
        let session = self.session.clone();
        Ok(self
            .worker
            .run(async move { Ok(Schema::clone(&portable(session.sql(&sql).await?.schema()))) })?)
    }
}

impl Optionable for PhoticConnection {
    type Option = OptionConnection;

    fn set_option(&mut self, key: OptionConnection, value: OptionValue) -> Result<()> {
        match (&key, text(&key, value)?.as_str()) {
            (OptionConnection::AutoCommit, "true")
            | (OptionConnection::ReadOnly, "false")
            | (OptionConnection::CurrentCatalog, CATALOG) => Ok(()),
            (OptionConnection::AutoCommit, _) => {
                lacking("transactions of several statements; leave autocommit on")
            }
            (OptionConnection::CurrentSchema, schema) => {
                self.schema_of(format!("USE {}", whole_name([Some(schema)]))).map(drop)
            }
            _ => Err(unknown(&key)),
        }
    }

    fn get_option_string(&self, key: OptionConnection) -> Result<String> {
        match key {
            OptionConnection::AutoCommit => Ok("true".into()),
            OptionConnection::CurrentCatalog => Ok(CATALOG.into()),
            OptionConnection::CurrentSchema => {
                Ok(self.session.context().copied_config().options().catalog.default_schema.clone())
            }
            _ => Err(unset(&key)),
        }
    }

    only_text!();
}

impl Connection for PhoticConnection {
    type StatementType = PhoticStatement;

    fn new_statement(&mut self) -> Result<PhoticStatement> {
        Ok(PhoticStatement::new(self.session.clone(), self.worker.child()))
    }

    fn get_cancel_handle(&self) -> Box<dyn CancelHandle> {
        Box::new(self.worker.clone())
    }

    fn get_info(&self, codes: Option<HashSet<InfoCode>>) -> Result<Reader> {
        Ok(reader(info::of(codes.as_ref())?))
    }

    fn get_objects(
        &self,
        depth: ObjectDepth,
        catalog: Option<&str>,
        schema: Option<&str>,
        table: Option<&str>,
        types: Option<Vec<&str>>,
        column: Option<&str>,
    ) -> Result<Reader> {
        let [catalog, schema, table, column] =
            [catalog, schema, table, column].map(|it| it.map(str::to_owned));
        let types = types.map(|all| all.into_iter().map(str::to_uppercase).collect());
        let (search, session) =
            (Search { depth, catalog, schema, table, types, column }, self.session.clone());
        Ok(reader(self.worker.run(async move { search.objects(&session).await })?))
    }

    fn get_table_schema(
        &self,
        catalog: Option<&str>,
        schema: Option<&str>,
        table: &str,
    ) -> Result<Schema> {
        let name = whole_name([catalog.filter(|_| schema.is_some()), schema, Some(table)]);
        self.schema_of(format!("SELECT * FROM {name} LIMIT 0")).map_err(|error| {
            match error.status {
                Status::InvalidArguments => failure(Status::NotFound, error.message).0,
                _ => error,
            }
        })
    }

    fn get_table_types(&self) -> Result<Reader> {
        Ok(reader(catalog::table_types()?))
    }

    fn get_statistic_names(&self) -> Result<Reader> {
        Ok(reader(RecordBatch::new_empty(GET_STATISTIC_NAMES_SCHEMA.clone())))
    }

    fn get_statistics(
        &self,
        _: Option<&str>,
        _: Option<&str>,
        _: Option<&str>,
        _: bool,
    ) -> Result<Reader> {
        lacking("call for statistics; run SUMMARIZE or DESCRIBE DETAIL")
    }

    fn commit(&mut self) -> Result<()> {
        Err(failure(
            Status::InvalidState,
            "there is no transaction, since each statement commits by itself",
        )
        .0)
    }

    fn rollback(&mut self) -> Result<()> {
        self.commit()
    }

    fn read_partition(&self, _: impl AsRef<[u8]>) -> Result<Reader> {
        lacking("partitioned results; read the one stream")
    }
}

fn reader(batch: RecordBatch) -> Reader {
    Box::new(RecordBatchIterator::new([Ok(batch.clone())], batch.schema()))
}
