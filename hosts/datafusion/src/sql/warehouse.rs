//! Keeps a session's names in step with a warehouse's.
//!
//! Before each statement, the session's own catalog is given the warehouse's schemas, tables and views.
//! So statements look a name up in one way, wherever it is kept. A name that the session has for a table
//! of its own hides the warehouse's.

use std::sync::Arc;

use datafusion::catalog::{MemorySchemaProvider, TableProvider};
use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::ast::ObjectName;
use futures::FutureExt;
use photic::Table;
use photic_integrations::warehouse::{Entry, Name, Names, Warehouse};

use super::error::Error;
use super::session::Session;
use super::settings::{SparkSettings, SqlFunctions};
use super::syntax::mentions::{provider, reference};
use super::tables::{DeltaTable, qualified};
use super::unopened::Unopened;
use super::views;

impl Session {
    /// Keeps schemas, tables and views in `warehouse`, where they outlast the session. It needs Spark's dialect.
    #[must_use]
    pub fn with_warehouse(self, warehouse: Warehouse) -> Self {
        Self { warehouse: Some(warehouse), ..self }
    }

    pub(super) async fn follow_warehouse(&self) -> Result<(), Error> {
        let Some(warehouse) = &self.warehouse else { return Ok(()) };
        let (names, state) = (warehouse.names().await?, self.context.state());
        let (Some(catalog), Some(_)) = (
            self.context.catalog(&state.config_options().catalog.default_catalog),
            SparkSettings::of(state.config_options()),
        ) else {
            return Err(Error::invalid(
                "a warehouse needs Spark's SQL, in which it keeps views; choose that dialect",
            ));
        };
        for schema in names.schemas().filter(|it| catalog.schema(it).is_none()) {
            catalog.register_schema(schema, Arc::new(MemorySchemaProvider::new()))?;
        }
        for (schema, tables) in catalog
            .schema_names()
            .into_iter()
            .filter_map(|it| Some((it.clone(), catalog.schema(&it)?)))
        {
            for own in tables.table_names() {
                let kept = tables
                    .table(&own)
                    .now_or_never()
                    .transpose()?
                    .flatten()
                    .and_then(|it| entry_of(&it));
                if kept
                    .is_some_and(|it| names.entries().get(&Name::new(&schema, &own)) != Some(&it))
                {
                    tables.deregister_table(&own)?;
                }
            }
            if !names.has_schema(&schema) && schema != state.config_options().catalog.default_schema
            {
                catalog.deregister_schema(&schema, true)?;
            }
        }
        for (name, entry) in names.entries().iter().filter(|(_, it)| !matches!(it, Entry::View(_)))
        {
            if let Some(tables) =
                catalog.schema(name.schema()).filter(|it| !it.table_exist(name.own()))
            {
                // Another statement may have just done the same.
                let _ = tables.register_table(
                    name.own().into(),
                    Arc::new(Unopened::Kept(entry.clone(), None)),
                );
            }
        }
        let mut followed = self.followed.lock();
        if !Arc::ptr_eq(&followed, &names) {
            let kept = views_of(&names, &state);
            SparkSettings::change(&self.context, |settings| {
                settings.views.retain(|key, _| views::is_temporary(key));
                settings.views.extend(kept);
            });
            *followed = names;
        }
        Ok(())
    }

    pub(super) async fn open_entry(&self, entry: &Entry) -> Result<Table, Error> {
        let location = self
            .warehouse
            .as_ref()
            .map(|it| it.locate(entry, &self.storage))
            .transpose()?
            .flatten();
        let location = location.ok_or_else(|| Error::invalid("this is a view; name a table"))?;
        // One of the warehouse's own tables may be a shallow clone of another.
        let own = self.warehouse.iter().filter(|_| matches!(entry, Entry::Managed(_)));
        let opener =
            own.fold(self.opener(), |all, it| all.allow_files_under(it.location().clone()));
        Ok(opener.open(location).await?)
    }

    /// Whether `name` stands for a table of the session's own, where it could for its warehouse's.
    pub(super) fn hides(&self, name: &ObjectName, state: &SessionState) -> bool {
        self.kept_name(name, state).is_some()
            && provider(name, state).is_some_and(|it| entry_of(&it).is_none())
    }

    /// The warehouse, and what it would call `name`, if that is a name for it to keep.
    pub(super) fn kept_name(
        &self,
        name: &ObjectName,
        state: &SessionState,
    ) -> Option<(&Warehouse, Name)> {
        let whole = reference(&qualified(name, state)).ok()?;
        let is_ours = whole.catalog() == Some(&state.config_options().catalog.default_catalog);
        Some((
            self.warehouse.as_ref().filter(|_| is_ours)?,
            Name::new(whole.schema()?, whole.table()),
        ))
    }
}

/// Whether `name` stands for a table of the warehouse.
pub(super) fn is_kept(name: &ObjectName, state: &SessionState) -> bool {
    provider(name, state).is_some_and(|it| entry_of(&it).is_some())
}

pub(super) fn entry_of(table: &Arc<dyn TableProvider>) -> Option<Entry> {
    match table.downcast_ref() {
        Some(Unopened::Kept(entry, _)) => Some(entry.clone()),
        _ => table.downcast_ref::<DeltaTable>()?.entry().cloned(),
    }
}

fn views_of(names: &Names, state: &SessionState) -> SqlFunctions {
    let view = |(name, entry): (&Name, &Entry)| {
        let Entry::View(view) = entry else { return None };
        // One view that cannot be read must not stop the statements that have no need of it.
        let function =
            views::of_stored(view, state).unwrap_or_else(|error| views::failing(&error, state));
        Some((format!("{}.{}", name.schema(), name.own()), Arc::new(function)))
    };
    names.entries().iter().filter_map(view).collect()
}
