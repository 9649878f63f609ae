//! A session that outlasts a call.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use photic::StorageOptions;
use photic::arrow::array::RecordBatch;
use photic_datafusion::datafusion::catalog::{SchemaProvider, TableProvider};
use photic_datafusion::datafusion::common::TableReference;
use photic_datafusion::integrations::warehouse::Warehouse;
use photic_datafusion::{Error, Session};
use pyo3::prelude::*;

use crate::capsule::Batches;
use crate::engine::{Engine, Named, Storage, locate};
use crate::error::Result;
use crate::function::Function;
use crate::script::{Outcome, Script};
use crate::task::run;

#[pyclass(frozen, module = "photic._native")]
pub(crate) struct Connection(Arc<Shared>);

struct Shared {
    engine: Engine,
    session: Session,
    /// The batches of Python's behind each name, which a result must outlive.
    frames: Mutex<HashMap<String, Vec<RecordBatch>>>,
    /// A call's own names are in the session for as long as it runs, so calls take turns.
    turn: tokio::sync::Mutex<()>,
}

#[pymethods]
impl Connection {
    #[new]
    fn new(engine: Engine, warehouse: Option<&str>, storage: Storage) -> Result<Self> {
        let session = engine.session_with(StorageOptions::from_iter(storage.clone()));
        let warehouse = warehouse.map(|it| locate(it, storage)).transpose()?.map(Warehouse::new);
        let user = session.write_options().user_name().map(str::to_owned);
        let warehouse =
            warehouse.map(|it| user.as_deref().into_iter().fold(it, Warehouse::with_user));
        let session = warehouse.into_iter().fold(session, Session::with_warehouse);
        Ok(Self(Arc::new(Shared {
            engine,
            session,
            frames: Mutex::default(),
            turn: Default::default(),
        })))
    }

    fn sql(
        &self,
        py: Python<'_>,
        script: Script,
        tables: HashMap<String, Named>,
    ) -> PyResult<Outcome> {
        let shared = self.0.clone();
        run(py, async move {
            let _turn = shared.turn.lock().await;
            let _lent = Lent::new(&shared.session, tables.keys()).await?;
            let mut inputs = shared.engine.register(tables, &shared.session).await?;
            inputs.extend(shared.frames.lock().values().flatten().cloned());
            script.run(&shared.session, inputs).await
        })
    }

    fn register(&self, py: Python<'_>, name: String, table: Named) -> PyResult<()> {
        let shared = self.0.clone();
        run(py, async move {
            let _turn = shared.turn.lock().await;
            let inputs =
                shared.engine.register([(name.clone(), table)].into(), &shared.session).await?;
            shared.frames.lock().insert(name.to_lowercase(), inputs);
            Ok(())
        })
    }

    /// `types` has a column for each argument, and then one for the result.
    fn create_function(
        &self,
        name: &str,
        types: Batches,
        call: Py<PyAny>,
        is_volatile: bool,
    ) -> Result<()> {
        let dialect = photic::expr::Dialect::spark();
        if dialect.has_function(name) || dialect.aggregate(name).is_ok() {
            return Err(crate::error::Error::invalid(format!(
                "there is a function `{name}` already; choose another name"
            )));
        }
        self.0
            .session
            .context()
            .register_udf(Function::new(name, &types.0, call, is_volatile).into());
        Ok(())
    }
}

/// Names that one call has taken, and what they stood for before.
struct Lent<'a> {
    session: &'a Session,
    schema: Arc<dyn SchemaProvider>,
    before: Vec<(String, Option<Arc<dyn TableProvider>>)>,
}

impl<'a> Lent<'a> {
    async fn new(
        session: &'a Session,
        names: impl Iterator<Item = &String>,
    ) -> Result<Self, Error> {
        let schema =
            session.context().state_ref().read().schema_for_ref(TableReference::bare("any"))?;
        let mut before = Vec::new();
        for name in names.map(|it| it.to_lowercase()).collect::<Vec<_>>() {
            before.push((name.clone(), schema.table(&name).await?));
        }
        Ok(Self { session, schema, before })
    }
}

impl Drop for Lent<'_> {
    fn drop(&mut self) {
        for (name, table) in self.before.drain(..) {
            self.session.forget_origins(&name);
            // A catalog in memory refuses neither.
            let _ = self.schema.deregister_table(&name);
            let _ = table.map(|table| self.schema.register_table(name, table));
        }
    }
}
