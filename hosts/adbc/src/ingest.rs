//! Bulk ingest: the bound rows go into a table, as they are read and in one commit.

use adbc_core::constants::{
    ADBC_INGEST_OPTION_MODE_APPEND, ADBC_INGEST_OPTION_MODE_CREATE,
    ADBC_INGEST_OPTION_MODE_CREATE_APPEND, ADBC_INGEST_OPTION_MODE_REPLACE,
};
use adbc_core::error::Status;
use adbc_core::options::OptionStatement;
use futures::{StreamExt, stream};
use photic::arrow::array::AsArray;
use photic::arrow::datatypes::{FieldRef, Fields, Schema, SchemaRef};
use photic::host::{allowing_nulls, conform};
use photic::txlog::same_name;
use photic_datafusion::Session;

use crate::bound::{Batches, BoundTable};
use crate::catalog::{columns_of, table_name};
use crate::error::{Result, failure, invalid};
use crate::options::{flag, misfit, unknown};

/// Where a session keeps its temporary tables.
const TEMPORARY_FOLDER: &str = "memory:///temporary/";

const MODES: [(&str, Mode); 4] = [
    (ADBC_INGEST_OPTION_MODE_CREATE, Mode::Create),
    (ADBC_INGEST_OPTION_MODE_APPEND, Mode::Append),
    (ADBC_INGEST_OPTION_MODE_REPLACE, Mode::Replace),
    (ADBC_INGEST_OPTION_MODE_CREATE_APPEND, Mode::CreateOrAppend),
];

#[derive(Clone, Copy, Default, PartialEq)]
enum Mode {
    #[default]
    Create,
    Append,
    Replace,
    CreateOrAppend,
}

/// A statement's options for an ingest.
#[derive(Clone, Default)]
pub(crate) struct Ingest {
    catalog: Option<String>,
    schema: Option<String>,
    table: String,
    mode: Mode,
    is_temporary: bool,
    has_run: bool,
}

impl Ingest {
    pub(crate) fn set(&mut self, key: &OptionStatement, value: String) -> Result<()> {
        use OptionStatement::{IngestMode, TargetCatalog, TargetDbSchema, TargetTable, Temporary};
        // A new target starts afresh. Python's cursor cannot unset a schema, so it would otherwise
        // replace a table in the schema of the ingest before.
        if self.has_run && matches!(key, TargetTable | TargetDbSchema | TargetCatalog) {
            (self.catalog, self.schema, self.has_run) = (None, None, false);
        }
        match key {
            TargetCatalog => self.catalog = Some(value),
            TargetDbSchema => self.schema = Some(value),
            TargetTable => self.table = value,
            IngestMode => {
                let mode = MODES.iter().find(|(name, _)| *name == value);
                let names = MODES.map(|(name, _)| name).join(", ");
                self.mode = mode.ok_or_else(|| misfit(key, &format!("one of {names}")))?.1;
            }
            Temporary => self.is_temporary = flag(key, &value)?,
            _ => return Err(unknown(key)),
        }
        Ok(())
    }

    pub(crate) fn get(&self, key: &OptionStatement) -> Option<String> {
        match key {
            OptionStatement::TargetCatalog => self.catalog.clone(),
            OptionStatement::TargetDbSchema => self.schema.clone(),
            OptionStatement::TargetTable => Some(self.table.clone()),
            OptionStatement::IngestMode => {
                MODES.iter().find(|(_, it)| *it == self.mode).map(|(name, _)| (*name).into())
            }
            OptionStatement::Temporary => Some(self.is_temporary.to_string()),
            _ => None,
        }
    }

    /// The options for a run that starts now.
    pub(crate) fn begin(&mut self) -> Self {
        self.has_run = true;
        self.clone()
    }

    /// Gives the number of rows.
    pub(crate) async fn run(
        self,
        columns: SchemaRef,
        batches: Batches,
        session: &Session,
    ) -> Result<u64> {
        let target = table_name(self.catalog.as_deref(), self.schema.as_deref(), &self.table)?;
        self.check_target(&target, session).await?;
        let kind = if self.is_temporary { "TEMPORARY TABLE" } else { "TABLE" };
        let statement = match self.mode {
            Mode::Create => format!("CREATE {kind} {target} AS"),
            Mode::Replace => format!("CREATE OR REPLACE {kind} {target} AS"),
            Mode::Append => return append(&target, &columns, batches, session).await,
            // The rows can be read only once, so they must not go to a table that may lose its name
            // to a racer.
            Mode::CreateOrAppend => {
                let empty = BoundTable::new(session, columns.clone(), stream::empty().boxed())?;
                empty.write(&format!("CREATE {kind} IF NOT EXISTS {target} AS")).await?;
                return append(&target, &columns, batches, session).await;
            }
        };
        BoundTable::new(session, columns, batches)?.write(&statement).await
    }

    /// Temporary tables and lasting ones share their names, and the rows must not go to the wrong kind.
    async fn check_target(&self, target: &str, session: &Session) -> Result<()> {
        let detail = match session.sql(&format!("DESCRIBE DETAIL {target}")).await {
            Ok(mut rows) => rows.collect_batches().await?,
            Err(error) if self.mode == Mode::Append => return Err(error.into()),
            Err(_) => return Ok(()),
        };
        let location =
            detail.first().and_then(|it| it.column_by_name("location")?.as_string_opt::<i32>());
        match (
            location.is_some_and(|it| it.value(0).starts_with(TEMPORARY_FOLDER)),
            self.is_temporary,
        ) {
            (true, false) => Err(invalid(format!(
                "{target} is a temporary table; ingest it as one, or drop it first"
            ))),
            (false, true) if self.mode == Mode::Append => Err(failure(
                Status::NotFound,
                format!("{target} is not a temporary table; ingest it as a lasting one"),
            )),
            _ => Ok(()),
        }
    }
}

/// The rows are fitted to the table first, since `INSERT` would cut 1.5 to 1 for a column of integers.
async fn append(
    target: &str,
    columns: &Schema,
    batches: Batches,
    session: &Session,
) -> Result<u64> {
    let table = columns_of(target, session).await?;
    let in_table = |given: &FieldRef| {
        allowing_nulls(
            table.fields().iter().find(|it| same_name(it.name(), given.name())).unwrap_or(given),
        )
    };
    let schema =
        SchemaRef::new(Schema::new(Fields::from_iter(columns.fields().iter().map(in_table))));
    let wanted = schema.clone();
    let batches = batches.map(move |batch| conform(&batch?, &wanted)).boxed();
    BoundTable::new(session, schema, batches)?.write(&format!("INSERT INTO {target} BY NAME")).await
}
