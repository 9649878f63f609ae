//! One statement, from its syntax tree to its rows.

use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::{Field, Fields, SchemaRef};
use datafusion::common::tree_node::TreeNode;
use datafusion::datasource::empty::EmptyTable;
use datafusion::datasource::{MemTable, source_as_provider};
use datafusion::execution::FunctionRegistry;
use datafusion::logical_expr::{DdlStatement, Expr as HostExpr, Filter, LogicalPlan};
use datafusion::physical_plan::execute_stream;
use datafusion::sql::parser::{CopyToSource, Statement};
use datafusion::sql::sqlparser::ast::{self, Expr, Query};
use futures::future::BoxFuture;

use super::state::{Execution, Purpose};
use super::{files, table_functions, time_travel};
use crate::embed::rewrite::analyzer::analyze;
use crate::embed::rewrite::char_padding::without_lengths;
use crate::embed::rewrite::decorrelate::references::is_subquery;
use crate::embed::rewrite::optimizer;
use crate::embed::translate::Translator;
use crate::sql::assignment_policy::Policy;
use crate::sql::coercion::coerce;
use crate::sql::error::Error;
use crate::sql::names::Names;
use crate::sql::rows::Rows;
use crate::sql::syntax::build::{as_statement, private_name, select_all, select_of, template};
use crate::sql::syntax::inlining::inline_all;
use crate::sql::syntax::literals::with_table_timestamps;
use crate::sql::syntax::mentions::relations;
use crate::sql::syntax::{chains, cte_size, quoted_columns};
use crate::sql::tables::DeltaTable;
use crate::sql::variant_keys;
use crate::sql::{assignment, bind, copy};

impl Execution<'_> {
    /// Starts a query. It runs as its rows are read.
    pub(crate) async fn query(&mut self, query: Box<Query>) -> Result<Rows, Error> {
        self.host(as_statement(query)).await
    }

    /// Starts a query whose columns will go into `columns`, in order.
    pub(crate) async fn query_for(
        &mut self,
        columns: &Fields,
        mut query: Box<Query>,
    ) -> Result<Rows, Error> {
        assignment::name_by_position(&mut query.body);
        for function in assignment::cell_by_cell(&mut query, columns, &self.policy().by_position())?
        {
            self.state.register_udf(function)?;
        }
        self.query(query).await
    }

    /// The one value of `expr`, as `field` would hold it.
    pub(crate) async fn constant(&mut self, expr: Expr, field: Field) -> Result<ArrayRef, Error> {
        // A time is read in the session's zone, but a number is never rounded.
        let policy = if field.data_type().is_numeric() { Policy::Strict } else { self.policy() };
        assignment::value(&self.value(expr, field.name()).await?, &field.into(), &policy)
    }

    /// The one value of `expr`, which is for `purpose`.
    pub(crate) async fn value(&mut self, expr: Expr, purpose: &str) -> Result<ArrayRef, Error> {
        let mut query = template("SELECT 1")?;
        select_of(&mut query).projection = vec![ast::SelectItem::UnnamedExpr(expr)];
        match &self.query(query).await?.collect_batches().await?[..] {
            [row] if row.num_rows() == 1 => Ok(row.column(0).clone()),
            _ => Err(Error::invalid(format!("{purpose} takes one value; give it one"))),
        }
    }

    /// A condition on the rows of a table with this name and schema, for Photic to evaluate.
    pub(crate) async fn predicate(
        &mut self,
        name: &str,
        schema: &SchemaRef,
        condition: Expr,
    ) -> Result<photic::Expr, Error> {
        let refusal = Error::invalid(format!(
            "`{condition}` cannot choose the rows; \
             use the table's columns, with no subquery and nothing random"
        ));
        quoted_columns::check(&condition, schema.fields())?;
        self.add_private(name, Arc::new(EmptyTable::new(schema.clone())))?;
        let mut query = select_all(private_name(name))?;
        select_of(&mut query).selection = Some(condition);
        let mut statement = as_statement(query);
        let names = self.resolve(&mut statement).await?;
        let about = |error: Error| error.about(names.mentioned_columns());
        let plan = self.bind(statement).await.map_err(about)?;
        let needs_more = |node: &HostExpr| Ok(is_subquery(node) || node.is_volatile_node());
        if filter_of(&plan).map_or(Ok(true), |filter| filter.predicate.exists(needs_more))? {
            return Err(refusal);
        }
        let (plan, options) = (analyze(plan, coerce)?, self.state.config_options());
        let plan = self.state.analyzer().execute_and_check(plan, options, |_, _| {})?;
        let plan = optimizer::for_every_query().optimize(plan, &self.state, |_, _| {})?;
        let translator = Translator::new(self.state.execution_props());
        let ours = filter_of(&plan)
            .and_then(|filter| translator.lone_predicate(&filter.predicate, filter.input.schema()));
        ours.map(Into::into).ok_or(refusal)
    }

    /// Runs one of DataFusion's own statements.
    ///
    /// A future is compiled by each caller that polls it, and this one holds DataFusion's whole
    /// SQL planner. Behind a box it is compiled once, and may call itself.
    pub(crate) fn host(&mut self, statement: Statement) -> BoxFuture<'_, Result<Rows, Error>> {
        Box::pin(async move {
            let (plan, names) = self.plan(statement).await?;
            let columns = names.mentioned_columns();
            match self.start(plan, &names).await {
                Ok(rows) => Ok(rows.about(columns)),
                Err(error) => Err(error.about(columns)),
            }
        })
    }

    /// [`host`](Self::host), for the whole of the user's statement.
    pub(crate) async fn show(&mut self, statement: Statement) -> Result<Rows, Error> {
        self.next_query = Purpose::Shown;
        self.host(statement).await
    }

    /// Runs a plan that was not made from SQL.
    pub(crate) async fn run_plan(&mut self, plan: LogicalPlan) -> Result<Rows, Error> {
        self.start(analyze(plan, coerce)?, &Names::default()).await
    }

    /// Opens the tables of `statement`, and gives each name in it one spelling.
    pub(crate) async fn resolve(&mut self, statement: &mut Statement) -> Result<Names, Error> {
        // A table that is copied is named in a query, where names are looked for.
        if let Statement::CopyTo(copy) = statement
            && let CopyToSource::Relation(name) = &copy.source
        {
            copy.source = CopyToSource::Query(select_all(name.clone())?);
        }
        inline_all(statement, self.state.config_options(), &|it| {
            self.session.hides(it, &self.state)
        })?;
        cte_size::check_syntax(statement)?;
        chains::balance(statement);
        with_table_timestamps(statement);
        Box::pin(files::resolve(statement, std::mem::take(&mut self.next_query), self)).await?;
        for name in relations(statement) {
            self.open_to_read(&name).await?;
        }
        table_functions::resolve(statement, self).await?;
        time_travel::resolve(statement, self).await?;
        let relations = relations(statement);
        let tables = relations.iter().filter_map(|name| DeltaTable::find(name, &self.state));
        self.versions.of(&tables.collect::<Vec<_>>()).await?;
        Ok(Names::resolve(statement, &self.state).await?)
    }

    /// The plan of a statement that has been [resolved](Self::resolve), with its subqueries as
    /// written.
    pub(crate) async fn bind(&self, statement: Statement) -> Result<LogicalPlan, Error> {
        bind::plan(statement, &self.state).await
    }

    pub(crate) async fn plan(
        &mut self,
        mut statement: Statement,
    ) -> Result<(LogicalPlan, Names), Error> {
        let names = self.resolve(&mut statement).await?;
        // Decorrelation makes keys of its own, for which equal bytes are enough.
        let analyzed = |plan| Ok(variant_keys::check(&plan).and_then(|()| analyze(plan, coerce))?);
        match self.bind(statement).await.and_then(analyzed) {
            Ok(plan) => Ok((plan, names)),
            Err(error) => Err(error.about(names.mentioned_columns())),
        }
    }

    pub(crate) async fn start(
        &mut self,
        mut plan: LogicalPlan,
        names: &Names,
    ) -> Result<Rows, Error> {
        // This one reads its query at once. A view must keep its tables as they are named.
        let mut unsaved = None;
        if let LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(table)) = &mut plan {
            unsaved = Some(table.name.table().to_owned());
            table.input = without_lengths(table.input.clone())?;
            plan = self.versions.bind(plan, &self.state).await?;
        }
        if let LogicalPlan::Dml(change) = &plan
            && source_as_provider(&change.target).is_ok_and(|it| it.is::<MemTable>())
        {
            unsaved = Some(change.table_name.table().to_owned());
        }
        if matches!(plan, LogicalPlan::Ddl(_) | LogicalPlan::Statement(_)) {
            plan = self.session.context.execute_logical_plan(plan).await?.into_unoptimized_plan();
        }
        self.note_quotes(&plan);
        self.note_sources(&plan)?;
        let unbound = self.lineage.is_some().then(|| plan.clone());
        let plan = self.versions.bind(plan, &self.state).await?;
        if let Some(unbound) = unbound {
            self.trace(|lineage, identify| lineage.note_query(&unbound, identify));
        }
        let state = &self.state;
        let (physical, fallbacks) = match &self.session.planner {
            Some(planner) => {
                let (physical, fallbacks) = planner.plan(&state.optimize(&plan)?, state).await?;
                (physical, Some(fallbacks.len()))
            }
            None => (state.create_physical_plan(&plan).await?, None),
        };
        let batches =
            copy::finishing(physical.clone(), execute_stream(physical.clone(), state.task_ctx())?);
        let schema = names.restore(&physical.schema());
        let rows = Rows::new(batches, schema, Some(physical), fallbacks, self.started);
        Ok(rows
            .unsaved_if(unsaved.is_some(), || format!("table `{}`", unsaved.unwrap_or_default())))
    }
}

/// The `WHERE` of a plain `SELECT`.
fn filter_of(plan: &LogicalPlan) -> Option<&Filter> {
    match plan.inputs()[..] {
        [LogicalPlan::Filter(filter)] => Some(filter),
        _ => None,
    }
}
