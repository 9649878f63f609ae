//! A name whose table is opened when a statement first needs it.
//!
//! A warehouse may have thousands of tables, and to open text files is to read them.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Result, plan_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::sql::sqlparser::ast::ObjectName;
use photic::ErrorKind;
use photic_formats::Files;
use photic_integrations::warehouse::Entry;

use super::syntax::mentions::provider;

#[derive(Clone, Debug)]
pub(super) enum Unopened {
    /// A table of the warehouse, and why it could not be opened if that was tried.
    Kept(Entry, Option<(ErrorKind, String)>),
    Text(Box<Files>),
}

impl Unopened {
    pub(super) fn find(name: &ObjectName, state: &SessionState) -> Option<Self> {
        provider(name, state)?.downcast_ref().cloned()
    }
}

#[async_trait]
impl TableProvider for Unopened {
    fn schema(&self) -> SchemaRef {
        Arc::new(Schema::empty())
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        _: &dyn Session,
        _: Option<&[usize]>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        plan_err!("this table has not been opened; query it with `Session::sql` first")
    }
}
