//! One statement, from its syntax tree to its rows.

mod audit;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use chrono::{SubsecRound, Utc};
use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::{Field, Fields, Schema, SchemaRef};
use datafusion::catalog::{
    CatalogProviderList, MemoryCatalogProvider, MemoryCatalogProviderList, MemorySchemaProvider,
    TableProvider,
};
use datafusion::common::tree_node::TreeNode;
use datafusion::datasource::empty::EmptyTable;
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::{DdlStatement, Expr as HostExpr, Filter, LogicalPlan};
use datafusion::physical_plan::execute_stream;
use datafusion::prelude::SessionContext;
use datafusion::sql::parser::{CopyToSource, Statement};
use datafusion::sql::sqlparser::ast::{self, Expr, Ident, ObjectName, Query, SetExpr};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use futures::future::BoxFuture;
use photic::{Table, Version};

use super::lineage::Lineage;
use super::names::{self, Names};
use super::subquery::is_subquery;
use super::tables::{DeltaTable, Engine, Moves};
use super::versions::Versions;
use super::{
    Error, Rows, Session, assign, bind, catalog, copy, corrections, feed, rules, size, time_travel,
};
use crate::translate::Translator;

/// The name of the catalog, and of its one schema, for tables that only one statement sees.
pub(super) const PRIVATE: &str = "photic statement";

pub(super) struct Execution<'a> {
    session: &'a Session,
    /// A copy of the session's, so what is added to it ends with the statement.
    state: SessionState,
    started: Instant,
    versions: Versions,
    /// Whether `state` has a list of catalogs of its own.
    has_own_catalogs: bool,
    /// The tables that plans of their rows stand in for, by the names of those plans.
    stand_ins: HashMap<String, (Table, Version)>,
    /// The tables whose change feeds are read.
    feeds: Vec<Table>,
    lineage: Option<Lineage>,
}

impl<'a> Execution<'a> {
    pub(super) fn new(session: &'a Session) -> Self {
        let (started, state) = (Instant::now(), state_for_a_statement(&session.context));
        let (versions, has_own_catalogs, stand_ins, feeds, lineage) = Default::default();
        Self { session, state, started, versions, has_own_catalogs, stand_ins, feeds, lineage }
    }

    pub(super) fn session(&self) -> &'a Session {
        self.session
    }

    pub(super) fn state(&self) -> &SessionState {
        &self.state
    }

    /// The version of `table` that this statement sees.
    pub(super) async fn version_of(&mut self, table: &DeltaTable) -> Result<Table, Error> {
        Ok(self.versions.of(std::slice::from_ref(table)).await?.remove(0).table)
    }

    /// The version of `table` that a change starts from. Ask before running the change's queries,
    /// so that it is no newer than what they read under another name.
    pub(super) async fn target(&mut self, table: &DeltaTable) -> Result<Table, Error> {
        if table.moves() == Moves::WhenChanged {
            table.catch_up().await?;
        } else if table.moves() == Moves::Never {
            let cause = format!("`{}` is fixed at one version", table.name());
            return Err(Error::invalid(format!("{cause}; register its location to change it")));
        }
        self.version_of(table).await
    }

    /// Whether the statement's queries depend on the present rows of `table`, even through a view.
    pub(super) fn has_read(&self, table: &Table) -> bool {
        self.versions.has_read(table)
    }

    /// Makes `table` the one that [`private_name`] of `name` refers to.
    pub(super) fn add_private(
        &mut self,
        name: &str,
        table: Arc<dyn TableProvider>,
    ) -> Result<(), Error> {
        self.add_for_now([PRIVATE, PRIVATE, name], table)
    }

    /// Names `table` for this statement alone, in a catalog that the session lacks.
    pub(super) fn add_for_now(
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

    /// The result of a statement that has none.
    pub(super) fn no_rows(&self) -> Rows {
        self.rows(RecordBatch::new_empty(Arc::new(Schema::empty())))
    }

    pub(super) fn rows(&self, batch: RecordBatch) -> Rows {
        Rows::ready(batch, matches!(self.session.engine, Engine::Photic(_)), self.started)
    }

    /// Starts a query. It runs as its rows are read.
    pub(super) async fn query(&mut self, query: Box<Query>) -> Result<Rows, Error> {
        self.host(as_statement(query)).await
    }

    /// Starts a query whose columns will go into `columns`, in order.
    pub(super) async fn query_for(
        &mut self,
        columns: &Fields,
        mut query: Box<Query>,
    ) -> Result<Rows, Error> {
        assign::name_by_position(&mut query.body);
        for function in assign::cell_by_cell(&mut query, columns)? {
            self.state.register_udf(function)?;
        }
        self.query(query).await
    }

    /// The one value of `expr`, as `field` would hold it.
    pub(super) async fn constant(&mut self, expr: Expr, field: Field) -> Result<ArrayRef, Error> {
        let mut query = template("SELECT 1")?;
        select_of(&mut query).projection = vec![ast::SelectItem::UnnamedExpr(expr)];
        match &self.query(query).await?.collect_batches().await?[..] {
            [row] if row.num_rows() == 1 => assign::value(row.column(0), &field.into()),
            _ => Err(Error::invalid(format!("{} takes one value; give it one", field.name()))),
        }
    }

    /// A condition on the rows of a table with this name and schema, for Photic to evaluate.
    pub(super) async fn predicate(
        &mut self,
        name: &str,
        schema: &SchemaRef,
        condition: Expr,
    ) -> Result<photic::Expr, Error> {
        let refusal = Error::invalid(format!(
            "`{condition}` cannot choose the rows; \
             use the table's columns, with no subquery and nothing random"
        ));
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
        let (plan, options) = (corrections::corrected(plan)?, self.state.config_options());
        let plan = self.state.analyzer().execute_and_check(plan, options, |_, _| {})?;
        let plan = rules::for_every_query().optimize(plan, &self.state, |_, _| {})?;
        let translator = Translator::new(self.state.execution_props());
        let ours = filter_of(&plan)
            .and_then(|filter| translator.lone_predicate(&filter.predicate, filter.input.schema()));
        ours.map(Into::into).ok_or(refusal)
    }

    /// Runs one of DataFusion's own statements.
    ///
    /// A future is compiled by each caller that polls it, and this one holds DataFusion's whole
    /// SQL planner. Behind a box it is compiled once, and may call itself.
    pub(super) fn host(&mut self, statement: Statement) -> BoxFuture<'_, Result<Rows, Error>> {
        Box::pin(async move {
            let (plan, names) = self.plan(statement).await?;
            let columns = names.mentioned_columns();
            match self.start(plan, &names).await {
                Ok(rows) => Ok(rows.about(columns)),
                Err(error) => Err(error.about(columns)),
            }
        })
    }

    /// Opens the tables of `statement`, and gives each name in it one spelling.
    pub(super) async fn resolve(&mut self, statement: &mut Statement) -> Result<Names, Error> {
        // A table that is copied is named in a query, where names are looked for.
        if let Statement::CopyTo(copy) = statement
            && let CopyToSource::Relation(name) = &copy.source
        {
            copy.source = CopyToSource::Query(select_all(name.clone())?);
        }
        size::check_syntax(statement)?;
        super::statement::chains::balance(statement);
        super::statement::with_table_timestamps(statement);
        for name in names::relations(statement) {
            catalog::open_to_read(&name, self).await?;
        }
        feed::resolve(statement, self).await?;
        time_travel::resolve(statement, self).await?;
        let relations = names::relations(statement);
        let tables = relations.iter().filter_map(|name| DeltaTable::find(name, &self.state));
        self.versions.of(&tables.collect::<Vec<_>>()).await?;
        Ok(Names::resolve(statement, &self.state).await?)
    }

    /// The plan of a statement that has been [resolved](Self::resolve), with its subqueries as written.
    pub(super) async fn bind(&self, statement: Statement) -> Result<LogicalPlan, Error> {
        bind::plan(statement, &self.state).await
    }

    pub(super) async fn plan(
        &mut self,
        mut statement: Statement,
    ) -> Result<(LogicalPlan, Names), Error> {
        let names = self.resolve(&mut statement).await?;
        match self.bind(statement).await.and_then(|plan| Ok(corrections::corrected(plan)?)) {
            Ok(plan) => Ok((plan, names)),
            Err(error) => Err(error.about(names.mentioned_columns())),
        }
    }

    pub(super) async fn start(
        &mut self,
        mut plan: LogicalPlan,
        names: &Names,
    ) -> Result<Rows, Error> {
        // This one reads its query at once. A view must keep its tables as they are named.
        if matches!(plan, LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(_))) {
            plan = self.versions.bind(plan, &self.state).await?;
        }
        if matches!(plan, LogicalPlan::Ddl(_) | LogicalPlan::Statement(_)) {
            plan = self.session.context.execute_logical_plan(plan).await?.into_unoptimized_plan();
        }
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
        Ok(Rows::new(batches, schema, Some(physical), fallbacks, self.started))
    }
}

pub(super) fn state_for_a_statement(context: &SessionContext) -> SessionState {
    let mut state = context.state();
    // A Delta table holds microseconds, and would refuse a finer `now()`.
    state.execution_props_mut().query_execution_start_time = Some(Utc::now().trunc_subsecs(6));
    state
}

/// How SQL names a table that was given to [`Execution::add_private`].
pub(super) fn private_name(name: &str) -> ObjectName {
    [PRIVATE, PRIVATE, name].map(|part| Ident::with_quote('"', part)).to_vec().into()
}

/// The `WHERE` of a plain `SELECT`.
fn filter_of(plan: &LogicalPlan) -> Option<&Filter> {
    match plan.inputs()[..] {
        [LogicalPlan::Filter(filter)] => Some(filter),
        _ => None,
    }
}

pub(super) fn template(sql: &str) -> Result<Box<Query>, Error> {
    Ok(Parser::new(&GenericDialect).try_with_sql(sql)?.parse_query()?)
}

fn select_all(table: ObjectName) -> Result<Box<Query>, Error> {
    let mut query = template("SELECT * FROM t")?;
    if let ast::TableFactor::Table { name, .. } = &mut select_of(&mut query).from[0].relation {
        *name = table;
    }
    Ok(query)
}

/// The `SELECT` of a query that was made from a [`template`].
pub(super) fn select_of(query: &mut Query) -> &mut ast::Select {
    let SetExpr::Select(select) = &mut *query.body else { unreachable!("a template is a SELECT") };
    select
}

/// Undoes [`as_statement`], whose result no walk makes into another kind of statement.
pub(super) fn as_query(statement: Statement) -> Box<Query> {
    if let Statement::Statement(inner) = statement
        && let ast::Statement::Query(query) = *inner
    {
        return query;
    }
    unreachable!("the statement was a query")
}

pub(super) fn as_statement(query: Box<Query>) -> Statement {
    Statement::Statement(Box::new(ast::Statement::Query(query)))
}
