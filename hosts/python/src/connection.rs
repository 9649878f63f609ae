//! A session that outlasts a call.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use photic::StorageOptions;
use photic::arrow::array::RecordBatch;
use photic_datafusion::datafusion::catalog::{SchemaProvider, TableProvider};
use photic_datafusion::datafusion::common::TableReference;
use photic_datafusion::integrations::warehouse::Warehouse;
use photic_datafusion::{Error as SqlError, Session};
use pyo3::prelude::*;

use crate::capsule::Batches;
use crate::engine::{Engine, Named, Storage, locate};
use crate::error::{Error, Result};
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
            let names = tables.keys().map(|it| it.to_lowercase()).collect();
            let _names = CallNames::new(&shared.session, names).await?;
            let mut inputs = shared.engine.register(tables, &shared.session).await?;
            inputs.extend(shared.frames.lock().values().flatten().cloned());
            script.run(&shared.session, inputs).await
        })
    }

    fn register(&self, py: Python<'_>, name: String, table: Named) -> PyResult<()> {
        let shared = self.0.clone();
        run(py, async move {
            let _turn = shared.turn.lock().await;
            check_no_view(&shared.session, &name).await?;
            let inputs =
                shared.engine.register([(name.clone(), table)].into(), &shared.session).await?;
            shared.frames.lock().insert(name.to_lowercase(), inputs);
            Ok(())
        })
    }

    /// `result` has one column, of the type that the function returns.
    fn create_function(
        &self,
        name: &str,
        arguments: usize,
        result: Batches,
        call: Py<PyAny>,
        is_volatile: bool,
    ) -> Result<()> {
        let (name, session) = (name.to_lowercase(), &self.0.session);
        if session.reserves_function(&name) {
            let message = format!("there is a function `{name}` already; choose another name");
            return Err(Error::invalid(message));
        }
        let result = result.0.field(0).data_type().clone();
        let function = Function::new(name, arguments, result, call, is_volatile);
        session.context().register_udf(function.into());
        Ok(())
    }
}

/// A view would hide the table that is about to take its name.
async fn check_no_view(session: &Session, name: &str) -> Result<()> {
    if session.has_view(name).await? {
        return Err(Error::invalid(format!("there is a view `{name}`; choose another name")));
    }
    Ok(())
}

/// The names that one call has taken, and the tables that they hide until it ends.
struct CallNames<'a> {
    session: &'a Session,
    schema: Arc<dyn SchemaProvider>,
    before: Vec<(String, Option<Arc<dyn TableProvider>>)>,
}

impl<'a> CallNames<'a> {
    async fn new(session: &'a Session, names: Vec<String>) -> Result<Self> {
        let schema =
            session.context().state_ref().read().schema_for_ref(TableReference::bare("any"));
        let (schema, mut before) = (schema.map_err(SqlError::from)?, Vec::new());
        for name in names {
            check_no_view(session, &name).await?;
            before.push((name.clone(), schema.table(&name).await.map_err(SqlError::from)?));
        }
        Ok(Self { session, schema, before })
    }
}

impl Drop for CallNames<'_> {
    fn drop(&mut self) {
        for (name, table) in self.before.drain(..) {
            self.session.forget_origins(&name);
            // A catalog in memory refuses neither.
            let _ = self.schema.deregister_table(&name);
            let _ = table.map(|table| self.schema.register_table(name, table));
        }
    }
}
