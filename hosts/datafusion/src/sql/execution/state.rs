//! What one statement knows while it runs: its tables' versions, and tables of its own.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Schema;
use datafusion::catalog::{
    CatalogProviderList, MemoryCatalogProvider, MemoryCatalogProviderList, MemorySchemaProvider,
    TableProvider,
};
use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::ast::ObjectName;
use photic::{Location, Table, Version};
use photic_formats::Guess;

use super::rerun_state::Rerun;
use crate::sql::assignment_policy::Policy;
use crate::sql::catalog;
use crate::sql::error::Error;
use crate::sql::functions::now::state_for_a_statement;
use crate::sql::lineage::Lineage;
use crate::sql::rows::Rows;
use crate::sql::session::Session;
use crate::sql::settings::SparkSettings;
use crate::sql::syntax::build::PRIVATE;
use crate::sql::syntax::mentions::lower_parts;
use crate::sql::tables::{DeltaTable, Refresh};
use crate::sql::versions::Versions;

pub(crate) struct Execution<'a> {
    pub(super) session: &'a Session,
    /// A copy of the session's, so what is added to it ends with the statement.
    pub(super) state: SessionState,
    pub(super) started: Instant,
    pub(super) versions: Versions,
    /// Whether `state` has a list of catalogs of its own.
    pub(super) has_own_catalogs: bool,
    /// How each name of three parts was first written, by its lower case.
    pub(super) spellings: HashMap<String, String>,
    /// The tables that plans of their rows stand in for, by the names of those plans.
    pub(super) stand_ins: HashMap<String, (Table, Version)>,
    /// The tables whose change feeds are read.
    pub(super) feeds: Vec<Table>,
    /// The tables behind the rows of providers.
    pub(super) earlier_sources: Vec<Table>,
    pub(super) lineage: Option<Lineage>,
    /// Where the files are that it has opened, by the names of their tables.
    pub(super) paths: HashMap<String, Location>,
    /// How many calls of `read_files` it has.
    pub(super) calls: usize,
    pub(super) notes: Vec<String>,
    pub(super) double_quoted: Vec<String>,
    pub(super) next_query: Purpose,
    /// None once a guess has been wrong.
    pub(super) guess: Option<Guess>,
    pub(super) rerun: Rerun,
}

/// Where a query's rows go.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Purpose {
    /// Nowhere but to the user.
    Shown,
    /// All into one commit.
    Written,
    #[default]
    Other,
}

impl<'a> Execution<'a> {
    pub(crate) fn new(session: &'a Session) -> Self {
        let (started, mut state) = (Instant::now(), state_for_a_statement(&session.context));
        if let Some(settings) = SparkSettings::of_mut(state.config_mut().options_mut()) {
            settings.user = session.write.user_name().map(str::to_owned);
        }
        let (versions, has_own_catalogs, stand_ins, feeds, earlier_sources, lineage) =
            Default::default();
        Self {
            session,
            state,
            started,
            versions,
            has_own_catalogs,
            spellings: HashMap::new(),
            stand_ins,
            feeds,
            earlier_sources,
            lineage,
            paths: HashMap::new(),
            calls: 0,
            notes: Vec::new(),
            double_quoted: Vec::new(),
            next_query: Purpose::Other,
            guess: Some(Guess::new()),
            rerun: Rerun::default(),
        }
    }

    /// Says that every row and column of the next query is for one commit.
    pub(crate) fn will_write_query(&mut self) {
        self.next_query = Purpose::Written;
    }

    /// For files that are read whole into one commit.
    pub(crate) fn guess(&self) -> Option<&Guess> {
        self.guess.as_ref()
    }

    pub(crate) fn session(&self) -> &'a Session {
        self.session
    }

    pub(crate) fn state(&self) -> &SessionState {
        &self.state
    }

    pub(in crate::sql) fn spark(&self) -> Option<&SparkSettings> {
        SparkSettings::of(self.state.config_options())
    }

    /// Changes the settings of this statement alone.
    pub(in crate::sql) fn change_settings(&mut self, change: impl FnOnce(&mut SparkSettings)) {
        SparkSettings::of_mut(self.state.config_mut().options_mut()).map(change);
    }

    pub(in crate::sql) fn policy(&self) -> Policy {
        Policy::of(self.state.config_options())
    }

    /// The version of `table` that this statement sees.
    pub(crate) async fn version_of(&mut self, table: &DeltaTable) -> Result<Table, Error> {
        Ok(self.versions.of(std::slice::from_ref(table)).await?.remove(0).table)
    }

    /// The version of `table` that a change starts from. Ask before running the change's queries,
    /// so that it is no newer than what they read under another name.
    pub(crate) async fn target(&mut self, table: &DeltaTable) -> Result<Table, Error> {
        if table.refresh() == Refresh::OnChange {
            // Its rows may have left the session, and come back as a frame.
            self.earlier_sources
                .extend(Some(table.newest().await?.table).filter(Table::has_been_queried));
            table.catch_up().await?;
        } else if table.refresh() == Refresh::Never {
            let cause = format!("`{}` is fixed at one version", table.name());
            return Err(Error::invalid(format!("{cause}; register its location to change it")));
        }
        self.version_of(table).await
    }

    /// Whether the statement's queries depend on the present rows of `table`, even through a view.
    pub(crate) fn has_read(&self, table: &Table) -> bool {
        self.versions.has_read(table)
    }

    /// Makes `table` the one that `private_name` of `name` refers to.
    pub(crate) fn add_private(
        &mut self,
        name: &str,
        table: Arc<dyn TableProvider>,
    ) -> Result<(), Error> {
        self.add_for_now([PRIVATE, PRIVATE, name], table)
    }

    /// Opens the table of this name, if it is not open yet.
    pub(crate) async fn open_to_read(&mut self, name: &ObjectName) -> Result<(), Error> {
        self.open_named(name).await?;
        // The names in views and functions are not in the statement's text.
        if let Some((_, full_name)) = catalog::remote(name, self.session) {
            self.note_spelling(&full_name).await?;
        }
        if DeltaTable::find(name, &self.state).is_none()
            && let Some(table) = catalog::open_to_read(name, self.session).await?
        {
            self.add_remote(name, table)?;
        }
        Ok(())
    }

    /// Refuses `name` if the statement has another table of Unity Catalog's by it, in another case.
    pub(crate) async fn note_spelling(&mut self, name: &str) -> Result<(), Error> {
        let first = self.spellings.entry(name.to_lowercase()).or_insert_with(|| name.to_owned());
        catalog::check_same_table(first, name, self.session).await
    }

    /// Names a table of Unity Catalog's for this statement alone.
    pub(crate) fn add_remote(&mut self, name: &ObjectName, table: Table) -> Result<(), Error> {
        let [catalog, schema, name] = &lower_parts(name)[..] else { return Ok(()) };
        let table =
            DeltaTable::new(name, table, self.session.engine.clone(), Refresh::EachStatement);
        self.add_for_now([catalog, schema, name], Arc::new(table))
    }

    /// Names `table` for this statement alone, in a catalog that the session lacks.
    fn add_for_now(
        &mut self,
        [catalog, schema, name]: [&str; 3],
        table: Arc<dyn TableProvider>,
    ) -> Result<(), Error> {
        if !std::mem::replace(&mut self.has_own_catalogs, true) {
            let (shared, all) = (self.state.catalog_list(), MemoryCatalogProviderList::new());
            for name in shared.catalog_names() {
                shared.catalog(&name).and_then(|catalog| all.register_catalog(name, catalog));
            }
            self.state.register_catalog_list(Arc::new(all));
        }
        let catalogs = self.state.catalog_list();
        let schemas = catalogs.catalog(catalog).unwrap_or(Arc::new(MemoryCatalogProvider::new()));
        let tables = schemas.schema(schema).unwrap_or(Arc::new(MemorySchemaProvider::new()));
        tables.deregister_table(name)?;
        tables.register_table(name.into(), table)?;
        schemas.register_schema(schema, tables)?;
        catalogs.register_catalog(catalog.into(), schemas);
        Ok(())
    }

    /// Adds to what the user should hear.
    pub(crate) fn note(&mut self, notes: impl IntoIterator<Item = String>) {
        self.notes.extend(notes);
    }

    /// Tells the user of a warehouse about a name that it does not keep.
    pub(crate) fn note_not_kept(&mut self, what: &str, remedy: &str) {
        let note = || format!("{what} lasts only for this session, not in the warehouse; {remedy}");
        self.notes.extend(self.session.warehouse.is_some().then(note));
    }

    /// The result of a statement that has none.
    pub(crate) fn no_rows(&self) -> Rows {
        self.rows(RecordBatch::new_empty(Arc::new(Schema::empty())))
    }

    pub(crate) fn rows(&self, batch: RecordBatch) -> Rows {
        Rows::ready(batch, self.session.planner.is_some(), self.started)
    }
}
