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

use crate::catalog::{self, CATALOG, Search, columns_of, quoted, table_name};
use crate::error::{failure, lacking};
use crate::info;
use crate::options::{flag, misfit, only_text, text, unknown, unset};
use crate::quotes::DoubleQuotes;
use crate::statement::PhoticStatement;
use crate::worker::Worker;

type Reader = Box<dyn RecordBatchReader + Send>;

pub(crate) struct PhoticConnection {
    session: Arc<Session>,
    worker: Worker,
    quotes: DoubleQuotes,
}

impl PhoticConnection {
    pub(crate) fn new(session: Session, quotes: DoubleQuotes) -> Self {
        Self { session: session.into(), worker: Worker::default(), quotes }
    }

    fn use_schema(&self, schema: &str) -> Result<()> {
        let (sql, session) = (format!("USE {}", quoted(schema)), self.session.clone());
        Ok(self.worker.job()?.run(async move { Ok(session.sql(&sql).await.map(drop)?) })?)
    }
}

impl Optionable for PhoticConnection {
    type Option = OptionConnection;

    fn set_option(&mut self, key: OptionConnection, value: OptionValue) -> Result<()> {
        let value = text(&key, value)?;
        let refusal = match key {
            OptionConnection::AutoCommit if flag(&key, &value)? => return Ok(()),
            OptionConnection::AutoCommit => {
                lacking("transactions of several statements; leave autocommit on")
            }
            OptionConnection::ReadOnly if !flag(&key, &value)? => return Ok(()),
            OptionConnection::ReadOnly => {
                lacking("read-only connections; give it read-only credentials")
            }
            OptionConnection::CurrentCatalog if value == CATALOG => return Ok(()),
            OptionConnection::CurrentCatalog => misfit(&key, CATALOG),
            OptionConnection::CurrentSchema => return self.use_schema(&value),
            _ => unknown(&key),
        };
        Err(refusal.into())
    }

    fn get_option_string(&self, key: OptionConnection) -> Result<String> {
        match key {
            OptionConnection::AutoCommit => Ok("true".into()),
            OptionConnection::CurrentCatalog => Ok(CATALOG.into()),
            OptionConnection::CurrentSchema => {
                Ok(self.session.context().copied_config().options().catalog.default_schema.clone())
            }
            _ => Err(unset(&key).into()),
        }
    }

    only_text!();
}

impl Connection for PhoticConnection {
    type StatementType = PhoticStatement;

    fn new_statement(&mut self) -> Result<PhoticStatement> {
        Ok(PhoticStatement::new(self.session.clone(), self.worker.child(), self.quotes))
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
        Ok(reader(self.worker.job()?.run(async move { search.objects(&session).await })?))
    }

    fn get_table_schema(
        &self,
        catalog: Option<&str>,
        schema: Option<&str>,
        table: &str,
    ) -> Result<Schema> {
        let (name, session) = (table_name(catalog, schema, table)?, self.session.clone());
        Ok(self.worker.job()?.run(async move { columns_of(&name, &session).await })?)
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
        Err(lacking("call for statistics; run SUMMARIZE or DESCRIBE DETAIL").into())
    }

    fn commit(&mut self) -> Result<()> {
        let cause = "there is no transaction, since each statement commits by itself";
        Err(failure(Status::InvalidState, format!("{cause}; RESTORE undoes a change")).into())
    }

    fn rollback(&mut self) -> Result<()> {
        self.commit()
    }

    fn read_partition(&self, _: impl AsRef<[u8]>) -> Result<Reader> {
        Err(lacking("partitioned results; read the one stream").into())
    }
}

fn reader(batch: RecordBatch) -> Reader {
    Box::new(RecordBatchIterator::new([Ok(batch.clone())], batch.schema()))
}
