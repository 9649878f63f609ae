//! DELETE, UPDATE and MERGE.

mod host_plan;
mod plan;
mod syntax;

use photic::WriteOptions;
use photic::host::Action;

use super::defaults;
use crate::sql::error::Error;
use crate::sql::execution::Execution;
use crate::sql::rows::Rows;
use crate::sql::syntax::quoted_columns;

pub(crate) use self::syntax::Dml;

impl Dml {
    pub(crate) async fn run(self, execution: &mut Execution<'_>) -> Result<Rows, Error> {
        self.run_with(execution.session().write_options().pinned(), execution).await
    }

    pub(crate) async fn run_with(
        mut self,
        options: WriteOptions,
        execution: &mut Execution<'_>,
    ) -> Result<Rows, Error> {
        let (target, mut table) = (self.target.clone(), execution.target(&self.target).await?);
        execution.allow_rerun(&table, Some(target.clone()));
        let conditions = self.clauses.iter().filter_map(|clause| clause.condition.as_ref());
        for condition in conditions.chain(&self.condition) {
            quoted_columns::check(condition, table.schema().fields())?;
        }
        for (path, value) in self.clauses.iter_mut().flat_map(|clause| &mut clause.assignments) {
            defaults::fill(value, &path.join("."), &table, execution)?;
        }
        let rows = match self.whole_partitions(&table, execution).await {
            Some(predicate) => {
                let written = table.delete(predicate, &options).await?;
                execution.no_rows().wrote(written)
            }
            None => {
                let options =
                    if self.evolves_schema { options.merge_schema(true) } else { options };
                Box::pin(plan::run(self, &table, &options, execution)).await?
            }
        };
        rows.written().map(|written| target.move_to(written.table().clone()));
        Ok(rows)
    }

    /// The predicate of a DELETE that needs only the log.
    async fn whole_partitions(
        &self,
        table: &photic::Table,
        execution: &mut Execution<'_>,
    ) -> Option<photic::Expr> {
        if self.source.is_some() || self.clauses[0].action != Action::Delete {
            return None;
        }
        let Some(condition) = self.condition.clone() else { return Some(photic::lit(true)) };
        let (schema, partitions) = (table.schema(), table.snapshot().partition_columns());
        partitions.first()?;
        let predicate = execution.predicate(&self.alias.value, schema, condition).await.ok()?;
        let read = predicate.bind(schema).ok()?.columns();
        read.iter().all(|&at| partitions.contains(schema.field(at).name())).then_some(predicate)
    }
}
