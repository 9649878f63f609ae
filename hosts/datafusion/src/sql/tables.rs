//! Delta tables in the session's catalog.
//!
//! The catalog holds a [`DeltaTable`], which stands for whichever version is the newest, and so do
//! the plans of views. Just before a plan runs, each is swapped for a scan of one version. Until
//! then no list of files is loaded, so to append to a table or describe it needs none.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{Fields, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Result, not_impl_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::sql::sqlparser::ast::{Ident, ObjectName, ObjectNamePart};
use parking_lot::Mutex;
use photic::{Location, Table};
use photic_integrations::warehouse::Entry;
use tokio::sync::OnceCell;

use super::engine::Engine;
use super::error::Error;
use super::settings::SparkSettings;
use super::syntax::build::private_name;
use super::syntax::mentions::{lower_parts, provider};
use super::syntax::paths::{Content, PathName};
use super::unopened::Unopened;

/// A Delta table that has a name. Clones are the same table.
#[derive(Clone)]
pub(super) struct DeltaTable {
    name: Arc<str>,
    engine: Engine,
    refresh: Refresh,
    entry: Option<Arc<Entry>>,
    current: Arc<Mutex<TableVersion>>,
}

/// When a table refresh on to its newest version.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Refresh {
    EachStatement,
    OnChange,
    Never,
}

/// One version of a table, and its scan once a statement has needed that.
#[derive(Clone)]
pub(super) struct TableVersion {
    pub(super) table: Table,
    provider: Arc<OnceCell<Arc<dyn TableProvider>>>,
}

impl DeltaTable {
    pub(super) fn new(name: &str, table: Table, engine: Engine, refresh: Refresh) -> Self {
        let current = Arc::new(Mutex::new(TableVersion { table, provider: Arc::default() }));
        Self { name: name.into(), engine, refresh, entry: None, current }
    }

    /// The table of this name, if there is one and it is a Delta table.
    pub(super) fn find(name: &ObjectName, state: &SessionState) -> Option<Self> {
        let private = PathName::of(name, state).map(|path| private_name(&path.key()));
        provider(private.as_ref().unwrap_or(name), state)?.downcast_ref().cloned()
    }

    /// [`find`](Self::find), for a statement that only a Delta table will do for.
    pub(super) fn named(name: &ObjectName, state: &SessionState) -> Result<Self, Error> {
        Self::find(name, state).ok_or_else(|| {
            match (Unopened::find(name, state), PathName::of(name, state)) {
                (Some(Unopened::Kept(_, Some((kind, cause)))), _) => {
                    photic::Error::new(kind, cause).into()
                }
                (_, Some(path)) if path.content == Content::Delta => {
                    Error::invalid(format!("{} is not a Delta table; check the path", path.path))
                }
                (_, Some(path)) => Error::invalid(format!(
                    "there is no table `{0}`; if it is the path of a Delta table, write delta.`{0}`",
                    path.path
                )),
                _ if is_view(name, state) || provider(name, state).is_some() => Error::invalid(
                    format!("`{name}` is not a Delta table, so it has no log; name one that is"),
                ),
                _ => Error::invalid(format!(
                    "table '{name}' not found; SHOW TABLES lists those there are"
                )),
            }
        })
    }

    /// As the table that a warehouse has this entry for.
    pub(super) fn kept_as(self, entry: Entry) -> Self {
        Self { entry: Some(entry.into()), ..self }
    }

    pub(super) fn entry(&self) -> Option<&Entry> {
        self.entry.as_deref()
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn location(&self) -> Location {
        self.current.lock().table.snapshot().location().clone()
    }

    /// As of the version last seen.
    pub(super) fn columns(&self) -> Fields {
        self.schema().fields().clone()
    }

    pub(super) fn refresh(&self) -> Refresh {
        self.refresh
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.current, &other.current)
    }

    /// The version for a new statement.
    pub(super) async fn newest(&self) -> Result<TableVersion, Error> {
        if self.refresh == Refresh::EachStatement {
            return self.catch_up().await;
        }
        Ok(self.current.lock().clone())
    }

    /// Reads the commits that are new.
    pub(super) async fn catch_up(&self) -> Result<TableVersion, Error> {
        let mut table = self.current.lock().table.clone();
        table.refresh().await?;
        Ok(self.move_to(table))
    }

    pub(super) fn move_to(&self, table: Table) -> TableVersion {
        let mut current = self.current.lock();
        if table.version() != current.table.version() || !same_table(&table, &current.table) {
            *current = TableVersion { table, provider: Arc::default() };
        }
        current.clone()
    }

    /// The scan of `version`, which is one of this table's.
    pub(super) async fn provider(
        &self,
        version: &TableVersion,
        state: &dyn Session,
    ) -> Result<Arc<dyn TableProvider>, Error> {
        let dataset = version.table.clone().into();
        let make = || self.engine.provider(&self.name, &dataset, state);
        version.provider.get_or_try_init(make).await.cloned()
    }
}

/// Whether `name` is that of a view in Spark's SQL, which is in no catalog.
pub(super) fn is_view(name: &ObjectName, state: &SessionState) -> bool {
    SparkSettings::view_key(state.config_options(), &lower_parts(name)).is_some()
}

/// `name` with its catalog and its schema, which no `USE`, `WITH` or temporary view can then change.
pub(super) fn qualified(name: &ObjectName, state: &SessionState) -> ObjectName {
    let defaults = &state.config_options().catalog;
    let missing = [&defaults.default_catalog, &defaults.default_schema]
        .into_iter()
        .take(3usize.saturating_sub(name.0.len()));
    ObjectName(
        missing
            .map(|it| ObjectNamePart::Identifier(Ident::new(it)))
            .chain(name.0.iter().cloned())
            .collect(),
    )
}

/// Whether these are versions of one table, by whichever paths they were opened.
pub(super) fn same_table(a: &Table, b: &Table) -> bool {
    a.snapshot().metadata().id == b.snapshot().metadata().id
}

impl fmt::Debug for DeltaTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("DeltaTable").field(&self.name).finish()
    }
}

#[async_trait]
impl TableProvider for DeltaTable {
    fn schema(&self) -> SchemaRef {
        self.current.lock().table.schema().clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    /// Serves a planner that is not ours, at the version last seen.
    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let version = self.current.lock().clone();
        let provider = self.provider(&version, state).await.map_err(Error::into_inner)?;
        provider.scan(state, projection, filters, limit).await
    }

    /// DataFusion would ask for this while it plans, and cast with loss on the way.
    async fn insert_into(
        &self,
        _: &dyn Session,
        _: Arc<dyn ExecutionPlan>,
        _: InsertOp,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        not_impl_err!("an INSERT into a Delta table, other than as a statement of its own")
    }
}
