//! A whole query: its CTEs, its body, and the `ORDER BY` and `LIMIT` after it.

use std::sync::Arc;

use datafusion::arrow::datatypes::{Field, Schema};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, ScalarValue, TableReference};
use datafusion::logical_expr::materialized_cte::{
    MaterializedCte, MaterializedCteId, MaterializedCtePlan, MaterializedCteScan,
};
use datafusion::logical_expr::{
    Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, TableSource, lit, when,
};
use datafusion::sql::sqlparser::ast::{
    self, Cte, CteAsMaterialized, Fetch, LimitClause, Query, SetExpr, SetOperator, SetQuantifier,
    TableAlias, Values,
};

use super::binder::Binder;
use super::from::one_row;
use super::scope::{Binding, Outer, Relation};
use super::spark::formula::{cast, common_type};
use crate::embed::error::{invalid, refuse, unsupported};
use crate::embed::hidden::Hidden;
use crate::embed::rewrite::decorrelate::references::{is_correlated, is_subquery};
use crate::sql::coercion::coerce;
use crate::sql::syntax::build::as_statement;
use crate::sql::syntax::mentions::{lower_parts, relations};

/// The stack that naming the deepest expression takes in a debug build, and how much to add when
/// short.
const STACK_BYTES: [usize; 2] = [12 << 20, 24 << 20];

impl Binder<'_> {
    pub(super) fn query(&mut self, query: Query, outer: Outer) -> Result<Relation> {
        let in_scope = self.ctes.len();
        let rows =
            stacker::maybe_grow(STACK_BYTES[0], STACK_BYTES[1], || self.clauses(query, outer));
        self.ctes.truncate(in_scope);
        rows
    }

    fn clauses(&mut self, query: Query, outer: Outer) -> Result<Relation> {
        let Query {
            with,
            body,
            order_by,
            limit_clause,
            fetch,
            locks,
            for_clause,
            settings,
            format_clause,
            pipe_operators,
        } = query;
        refuse([
            (!locks.is_empty() || for_clause.is_some(), "FOR after a query"),
            (settings.is_some(), "SETTINGS"),
            (format_clause.is_some(), "FORMAT"),
        ])?;
        let (mut materialized, first) = (Vec::new(), self.ctes.len());
        let (is_recursive, tables) =
            with.map(|it| (it.recursive, it.cte_tables)).unwrap_or_default();
        for Cte { alias, query, from, materialized: hint, closing_paren_token: _ } in tables {
            refuse([(from.is_some(), "FROM after a CTE")])?;
            let name = self.name(alias.name.clone());
            if self.ctes[first..].iter().any(|(other, _)| *other == name) {
                return Err(invalid(format!("WITH defines `{name}` twice; rename one")));
            }
            let mut rows = match is_recursive && self.names_itself(&name, &query) {
                true => self.recursive(&name, alias, *query, outer)?,
                false => self.query(*query, outer).and_then(|rows| self.renamed(rows, alias))?,
            };
            if hint == Some(CteAsMaterialized::Materialized) && !is_correlated(&rows.plan) {
                let id = MaterializedCteId::next();
                let scan = MaterializedCteScan::new(id, name.clone(), rows.plan.schema().clone());
                let scan = LogicalPlan::MaterializedCte(MaterializedCtePlan::Scan(scan));
                materialized.push((id, name.clone(), std::mem::replace(&mut rows.plan, scan)));
            }
            self.ctes.push((name, rows));
        }

        let mut rows = match (unparenthesized(*body), order_by) {
            (SetExpr::Select(select), order_by) => self.select(*select, order_by, outer)?,
            (body, None) => self.body(body, outer)?,
            (body, Some(order_by)) => {
                let rows = self.body(body, outer)?;
                self.sort(rows, order_by, outer)?
            }
        };
        let [skip, count] = bounds(limit_clause, fetch)?;
        rows = self.limit(rows, skip, count)?;
        for operator in pipe_operators {
            rows = self.pipe(rows, operator, outer)?;
        }
        for (id, name, table) in materialized.into_iter().rev() {
            let node = MaterializedCte::try_new(id, name, table.into(), rows.plan.into())?;
            rows.plan = LogicalPlan::MaterializedCte(MaterializedCtePlan::Cte(node));
        }
        Ok(rows)
    }

    pub(super) fn body(&mut self, body: SetExpr, outer: Outer) -> Result<Relation> {
        match body {
            SetExpr::Select(select) => self.select(*select, None, outer),
            SetExpr::Query(query) => self.query(*query, outer),
            SetExpr::Values(values) => self.values(values, outer),
            SetExpr::SetOperation { .. } => self.set_operations(body, outer),
            other => Err(unsupported(format!("`{other}`, as a query,"))),
        }
    }

    pub(super) fn limit(
        &mut self,
        rows: Relation,
        skip: Option<ast::Expr>,
        count: Option<ast::Expr>,
    ) -> Result<Relation> {
        if skip.is_none() && count.is_none() {
            return Ok(rows);
        }
        let no_columns = one_row()?;
        let [skip, count] = [skip, count].map(|bound| {
            let bound = bound.map(|it| self.scalar(it, no_columns.scope(None), "LIMIT"));
            bound.transpose().map(|it| it.map(as_long))
        });
        let plan = LogicalPlanBuilder::from(rows.plan).limit_by_expr(skip?, count?)?.build()?;
        Ok(Relation { plan, columns: rows.columns })
    }

    fn values(&mut self, values: Values, outer: Outer) -> Result<Relation> {
        let Values { explicit_row: _, value_keyword: _, rows: written } = values;
        let (no_columns, mut rows) = (one_row()?, Vec::new());
        for row in written {
            let cells = row
                .content
                .into_iter()
                .map(|it| self.scalar(it, no_columns.scope(outer), "VALUES"));
            rows.push(cells.collect::<Result<Vec<_>>>()?);
        }
        let Some(dialect) = self.spark.clone() else { return self.rows_of(rows, no_columns) };
        let schema = no_columns.plan.schema();
        for at in 0..rows.iter().map(Vec::len).min().unwrap_or(0) {
            let types =
                rows.iter().map(|row| row[at].get_type(schema)).collect::<Result<Vec<_>>>()?;
            let common = common_type(&dialect, types)?;
            for row in &mut rows {
                row[at] = cast(&dialect, std::mem::take(&mut row[at]), &common, schema)?;
            }
        }
        let mut rows = self.rows_of(rows, no_columns)?;
        (1..).zip(&mut rows.columns).for_each(|(number, it)| it.name = format!("col{number}"));
        Ok(rows)
    }

    fn rows_of(&mut self, rows: Vec<Vec<Expr>>, no_columns: Relation) -> Result<Relation> {
        let needs_a_row =
            |node: &Expr| Ok(is_subquery(node) || matches!(node, Expr::OuterReferenceColumn(..)));
        if rows.iter().flatten().all(|cell| matches!(cell.exists(needs_a_row), Ok(false))) {
            return Ok(Relation::of(coerce(LogicalPlanBuilder::values(rows)?.build()?)?.data));
        }
        let selects = rows.into_iter().map(|row| {
            let cells =
                (1..).zip(row).map(|(number, cell)| Binding::new(format!("column{number}"), cell));
            self.project(no_columns.plan.clone(), cells.collect())
        });
        let mut selects = selects.collect::<Result<Vec<_>>>()?;
        match selects.len() {
            1 => Ok(selects.remove(0)),
            _ => self.set_operation(SetOperator::Union, SetQuantifier::All, selects),
        }
    }

    fn renamed(&mut self, mut rows: Relation, alias: TableAlias) -> Result<Relation> {
        self.rename(&mut rows, alias)?;
        self.visible(rows)
    }

    /// The rounds of a recursive table must agree even on what a column was declared as.
    fn without_metadata(&mut self, mut rows: Relation) -> Result<Relation> {
        for (column, field) in rows.columns.iter_mut().zip(rows.plan.schema().fields()) {
            if !field.metadata().is_empty() {
                let always = Hidden::Unfolded.call(vec![lit(true)]);
                column.value = when(always, std::mem::take(&mut column.value)).end()?;
            }
        }
        self.visible(rows)
    }

    fn names_itself(&self, name: &str, query: &Query) -> bool {
        let mut statement = as_statement(query.clone().into());
        let tables = relations(&mut statement);
        tables.iter().any(|table| lower_parts(table) == [name.to_lowercase()])
    }

    /// `anchor UNION [ALL] step`, where the step reads the rows that the last round made.
    fn recursive(
        &mut self,
        name: &str,
        alias: TableAlias,
        query: Query,
        outer: Outer,
    ) -> Result<Relation> {
        refuse([(
            !is_bare(&query),
            "WITH, ORDER BY or LIMIT around the UNION of a recursive table",
        )])?;
        let SetExpr::SetOperation { left, op: SetOperator::Union, set_quantifier, right } =
            *query.body
        else {
            return self.query(query, outer).and_then(|rows| self.renamed(rows, alias));
        };
        let anchor = self.body(*left, outer).and_then(|rows| self.renamed(rows, alias))?;
        let anchor = self.without_metadata(anchor)?;
        let fields =
            anchor.plan.schema().fields().iter().map(|it| Field::clone(it).with_nullable(true));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let last_round = self.host.context_provider().create_cte_work_table(name, schema)?;
        let scan = LogicalPlanBuilder::scan(TableReference::bare(name), last_round.clone(), None)?;

        self.ctes.push((name.to_owned(), Relation::of(scan.build()?)));
        let step = self.body(*right, outer).and_then(|rows| self.visible(rows));
        self.ctes.pop();
        let step = self.without_metadata(step?)?;
        if !scans(&step.plan, &last_round) {
            return self.set_operation(SetOperator::Union, set_quantifier, vec![anchor, step]);
        }
        use SetQuantifier::{All, Distinct};
        refuse([(
            !matches!(set_quantifier, All | Distinct | SetQuantifier::None),
            "BY NAME in a recursive table",
        )])?;
        let rounds = LogicalPlanBuilder::from(anchor.plan);
        Ok(Relation::of(
            rounds
                .to_recursive_query(name.to_owned(), step.plan, set_quantifier != All)?
                .build()?,
        ))
    }
}

/// A bound is known as a plain number only in 64 bits, and Spark's constants have 32.
fn as_long(bound: Expr) -> Expr {
    match bound {
        Expr::Literal(ScalarValue::Int32(Some(count)), _) => lit(i64::from(count)),
        // The command's parameters are all text.
        Expr::Literal(ref text, _)
            if let Some(Ok(count)) = text.try_as_str().flatten().map(str::parse::<i64>) =>
        {
            lit(count)
        }
        other => other,
    }
}

/// Whether `query` is only its body.
fn is_bare(query: &Query) -> bool {
    let Query {
        with,
        body: _,
        order_by,
        limit_clause,
        fetch,
        locks,
        for_clause,
        settings,
        format_clause,
        pipe_operators,
    } = query;
    let is_limited = order_by.is_some() || limit_clause.is_some() || fetch.is_some();
    let has_options = for_clause.is_some() || settings.is_some() || format_clause.is_some();
    with.is_none() && !is_limited && !has_options && locks.is_empty() && pipe_operators.is_empty()
}

/// An `ORDER BY` after `(SELECT ...)` sees all that it would see with no parentheses.
fn unparenthesized(body: SetExpr) -> SetExpr {
    match body {
        SetExpr::Query(query) if is_bare(&query) => unparenthesized(*query.body),
        other => other,
    }
}

fn scans(plan: &LogicalPlan, table: &Arc<dyn TableSource>) -> bool {
    let found = plan.apply_with_subqueries(|node| match node {
        LogicalPlan::TableScan(scan) if Arc::ptr_eq(&scan.source, table) => {
            Ok(TreeNodeRecursion::Stop)
        }
        _ => Ok(TreeNodeRecursion::Continue),
    });
    matches!(found, Ok(TreeNodeRecursion::Stop))
}

/// How many rows to skip and how many to keep, however that is spelt.
fn bounds(limit: Option<LimitClause>, fetch: Option<Fetch>) -> Result<[Option<ast::Expr>; 2]> {
    let [skip, count] = match limit {
        None => [None, None],
        Some(LimitClause::OffsetCommaLimit { offset, limit }) => [Some(offset), Some(limit)],
        Some(LimitClause::LimitOffset { limit, offset, limit_by }) => {
            refuse([(!limit_by.is_empty(), "LIMIT BY")])?;
            [offset.map(|offset| offset.value), limit]
        }
    };
    let Some(Fetch { with_ties, percent, quantity }) = fetch else { return Ok([skip, count]) };
    refuse([
        (with_ties, "WITH TIES"),
        (percent, "PERCENT in FETCH"),
        (count.is_some(), "FETCH after LIMIT"),
    ])?;
    let one = || ast::Expr::value(ast::Value::Number("1".into(), false));
    Ok([skip, Some(quantity.unwrap_or_else(one))])
}
