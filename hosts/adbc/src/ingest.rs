//! Bulk ingest: the bound rows go into a table, as they are read and in one commit.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use adbc_core::constants::{
    ADBC_INGEST_OPTION_MODE_APPEND, ADBC_INGEST_OPTION_MODE_CREATE,
    ADBC_INGEST_OPTION_MODE_CREATE_APPEND, ADBC_INGEST_OPTION_MODE_REPLACE,
};
use adbc_core::error::Status;
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use photic::arrow::array::RecordBatchReader;
use photic::arrow::datatypes::SchemaRef;
use photic::kernels::{Error, Result as Scanned};
use photic::{BatchStream, Plan, Source};
use photic_datafusion::{PhoticTable, Session};

use crate::catalog::whole_name;
use crate::error::{Result, failure};

pub(crate) type Bound = Box<dyn RecordBatchReader + Send>;

#[derive(Clone, Default)]
pub(crate) struct Ingest {
    pub(crate) table: String,
    pub(crate) schema: Option<String>,
    pub(crate) mode: Option<String>,
    pub(crate) is_temporary: bool,
}

impl Ingest {
    /// Gives the number of rows.
    pub(crate) async fn run(self, rows: Bound, session: &Session) -> Result<i64> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let (own, target) = (
            format!("bound rows {}", NEXT.fetch_add(1, Relaxed)),
            whole_name([self.schema.as_deref(), Some(&self.table)]),
        );
        let (table, query) = (
            if self.is_temporary { "TEMPORARY TABLE" } else { "TABLE" },
            format!("SELECT * FROM `{own}`"),
        );
        let append = format!("INSERT INTO {target} BY NAME {query}");
        let statements = match self.mode.as_deref().unwrap_or(ADBC_INGEST_OPTION_MODE_CREATE) {
            ADBC_INGEST_OPTION_MODE_CREATE => vec![format!("CREATE {table} {target} AS {query}")],
            ADBC_INGEST_OPTION_MODE_REPLACE => {
                vec![format!("CREATE OR REPLACE {table} {target} AS {query}")]
            }
            ADBC_INGEST_OPTION_MODE_APPEND => vec![append],
            // The rows can be read only once, so they must not go to a table that may lose its name to a racer.
            ADBC_INGEST_OPTION_MODE_CREATE_APPEND => {
                vec![format!("CREATE {table} IF NOT EXISTS {target} AS {query} LIMIT 0"), append]
            }
            other => {
                return Err(failure(
                    Status::InvalidArguments,
                    format!("there is no mode `{other}`; give one of ADBC's four"),
                ));
            }
        };
        let source = Once { schema: rows.schema(), rows: Arc::new(Mutex::new(Some(rows))) };
        let plan = Plan::scan(Arc::new(source)).map_err(photic::Error::from)?;
        session.register_provider(&own, Arc::new(PhoticTable::new(plan)))?;
        let (_named, mut count) = (Named(session, own), 0);
        for sql in statements {
            count = session.sql(&sql).await?.written().map_or(0, |it| it.rows().cast_signed());
        }
        Ok(count)
    }
}

/// Takes a name away again, even if the statement is cancelled.
struct Named<'a>(&'a Session, String);

impl Drop for Named<'_> {
    fn drop(&mut self) {
        let _ = self.0.context().deregister_table(
            photic_datafusion::datafusion::common::TableReference::bare(&*self.1),
        );
    }
}

/// The caller's stream, which is taken when its first row is wanted.
struct Once {
    schema: SchemaRef,
    rows: Arc<Mutex<Option<Bound>>>,
}

impl std::fmt::Debug for Once {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the bound rows")
    }
}

impl Source for Once {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn is_ordered(&self) -> bool {
        true
    }

    fn scan_with(&self, wanted: &photic::Pushdown) -> Scanned<BatchStream> {
        if wanted.limit == Some(0) {
            Ok(stream::empty().boxed())
        } else {
            self.scan(&wanted.columns)
        }
    }

    fn scan(&self, columns: &[usize]) -> Scanned<BatchStream> {
        let (rows, columns) = (self.rows.clone(), columns.to_vec());
        let taken = stream::once(async move { rows.lock().take() }).flat_map(move |rows| {
            let Some(rows) = rows else {
                return stream::iter([Err(Error::Internal(
                    "the bound rows were read twice".into(),
                ))])
                .boxed();
            };
            let columns = columns.clone();
            stream::iter(rows.map(move |batch| Ok(batch?.project(&columns)?))).boxed()
        });
        Ok(taken.boxed())
    }
}
