//! The tables of a `FROM`.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{DFSchema, Result, TableReference};
use datafusion::logical_expr::expr::Unnest;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, SubqueryAlias};
use datafusion::sql::sqlparser::ast::{
    self, FunctionArg, FunctionArgExpr, ObjectName, PivotValueSource, TableAlias, TableFactor,
    TableFunctionArgs, TableWithJoins,
};
use datafusion::sql::sqlparser::tokenizer::Span;
use photic_formats::METADATA_COLUMN;

use super::binder::{Binder, span_of};
use super::block::Block;
use super::items::fields_if_struct;
use super::scope::{Binding, Outer, Relation};
use super::spark::borrowed::as_interval;
use crate::embed::error::{invalid, refuse, unsupported};
use crate::embed::host_sql::table_clauses::{sampled, take_sample};
use crate::sql::syntax::build::{call, null, text};
use crate::sql::syntax::inlining::Inlined;
use crate::sql::syntax::paths::WITH_METADATA;

/// What a table in a `FROM` can see.
#[derive(Clone, Copy)]
pub(super) struct Surroundings<'a> {
    pub(super) outer: Outer<'a>,
    /// For one that is `LATERAL`: the tables before it, and then `outer`.
    pub(super) lateral: Outer<'a>,
}

impl Binder<'_> {
    pub(super) fn from(&mut self, tables: Vec<TableWithJoins>, outer: Outer) -> Result<Relation> {
        let mut tables = tables.into_iter();
        let Some(first) = tables.next() else { return one_row() };
        let first = self.joined(first, Surroundings { outer, lateral: outer })?;
        tables.try_fold(first, |left, next| {
            let right =
                self.joined(next, Surroundings { outer, lateral: Some(&left.scope(outer)) })?;
            let plan = LogicalPlanBuilder::from(left.plan).cross_join(right.plan)?.build()?;
            Ok(Relation { plan, columns: [left.columns, right.columns].concat() })
        })
    }

    fn joined(&mut self, tables: TableWithJoins, around: Surroundings) -> Result<Relation> {
        let first = self.table(tables.relation, around)?;
        tables.joins.into_iter().try_fold(first, |left, join| self.join(left, join, around))
    }

    pub(super) fn table(
        &mut self,
        mut table: TableFactor,
        around: Surroundings,
    ) -> Result<Relation> {
        let sample = take_sample(&mut table)?;
        let rows = match table {
            TableFactor::Table {
                name, alias, args: Some(TableFunctionArgs { args, .. }), ..
            }
            | TableFactor::Function { name, alias, args, .. }
                if let Some(generator) = self.generator_named(&name.to_string().to_lowercase()) =>
            {
                let row = one_row()?;
                let columns = self.generated((generator, &args), &[], row.scope(around.lateral))?;
                let rows = self.finish(Block::new(row.plan, columns))?;
                self.aliased(rows, None, alias)
            }
            TableFactor::Table {
                name, alias, args: Some(TableFunctionArgs { args, .. }), ..
            }
            | TableFactor::Function { name, alias, args, .. }
                if let Some(call) = Inlined::of(&name, &args) =>
            {
                let rows = self.inlined_table(call, around.lateral)?;
                self.aliased(rows, None, alias)
            }
            TableFactor::Table { ref name, ref mut alias, ref args, .. } => {
                let alias = alias.take();
                match self.cte(name).filter(|_| args.is_none()) {
                    Some((name, rows)) => self.aliased(rows, Some(name), alias),
                    None => self.stored(table, alias),
                }
            }
            TableFactor::Function { ref mut alias, .. } => {
                let alias = alias.take();
                self.stored(table, alias)
            }
            TableFactor::Derived { lateral, subquery, alias, sample: _ } => {
                let rows =
                    self.query(*subquery, if lateral { around.lateral } else { around.outer })?;
                self.aliased(rows, None, alias)
            }
            TableFactor::NestedJoin { table_with_joins, alias } => {
                let rows = self.joined(*table_with_joins, around)?;
                if alias.is_some() { self.aliased(rows, None, alias) } else { Ok(rows) }
            }
            TableFactor::UNNEST {
                alias,
                array_exprs,
                with_offset,
                with_offset_alias: _,
                with_ordinality,
            } => {
                refuse([(with_offset, "WITH OFFSET"), (with_ordinality, "WITH ORDINALITY")])?;
                let rows = self.unnested(array_exprs, around.lateral)?;
                self.aliased(rows, None, alias)
            }
            TableFactor::Pivot {
                table,
                aggregate_functions,
                value_column,
                value_source: PivotValueSource::List(values),
                default_on_null: None,
                alias,
            } if self.spark.is_some() => {
                let rows = self.table(*table, around)?;
                let rows =
                    self.pivot(rows, aggregate_functions, value_column, values, around.outer)?;
                self.aliased(rows, None, alias)
            }
            TableFactor::Unpivot { table, value, name, columns, null_inclusion, alias }
                if self.spark.is_some() =>
            {
                let rows = self.table(*table, around)?;
                let rows =
                    self.unpivot(rows, (name, value), columns, null_inclusion, around.outer)?;
                self.aliased(rows, None, alias)
            }
            TableFactor::Pivot { .. } => Err(unsupported("PIVOT")),
            TableFactor::Unpivot { .. } => Err(unsupported("UNPIVOT")),
            other => Err(unsupported(format!("`{other}`, as a table,"))),
        }?;
        Ok(Relation { plan: sampled(rows.plan, sample)?, columns: rows.columns })
    }

    fn cte(&self, name: &ObjectName) -> Option<(TableReference, Relation)> {
        let [name] = &name.0[..] else { return None };
        let name = self.name(name.as_ident()?.clone());
        let (_, rows) = self.ctes.iter().rfind(|(own, _)| *own == name)?;
        Some((TableReference::bare(name), rows.clone()))
    }

    /// A table, a view or a table function, which DataFusion looks up.
    fn stored(&mut self, mut table: TableFactor, alias: Option<TableAlias>) -> Result<Relation> {
        let is_range = self.spark.is_some()
            && matches!(&table, TableFactor::Table { name, args: Some(_), .. } if name.to_string() == "range");
        if let TableFactor::Table { args: Some(TableFunctionArgs { args, .. }), .. }
        | TableFactor::Function { args, .. } = &mut table
        {
            // The fourth is a count of Spark's partitions.
            args.truncate(args.len() - usize::from(is_range && args.len() == 4));
            args.iter_mut().try_for_each(|argument| self.fold_argument(argument))?;
        }
        let span = if let TableFactor::Table { name, .. } = &table {
            span_of(name)
        } else {
            Span::empty()
        };
        let plan = self.host.plan(table).map_err(|error| self.located(error, span))?;
        let name = plan.schema().iter().find_map(|(name, _)| name.cloned());
        let mut rows = Relation::of(plan);
        if is_range {
            (rows.columns[0].name, rows.columns[0].synonym) = ("id".into(), Some("value"));
        }
        let has_metadata = name.as_ref().is_some_and(|it| it.table().starts_with(WITH_METADATA));
        let mut rows = self.aliased(rows, name, alias)?;
        rows.columns
            .last_mut()
            .into_iter()
            .for_each(|it| it.is_hidden = has_metadata && it.name == METADATA_COLUMN);
        Ok(rows)
    }

    /// In Spark's SQL, makes an argument the constant that it comes to, which DataFusion cannot misread.
    fn fold_argument(&mut self, argument: &mut FunctionArg) -> Result<()> {
        let (FunctionArg::Unnamed(FunctionArgExpr::Expr(syntax)), Some(_)) =
            (argument, &self.spark)
        else {
            return Ok(());
        };
        let value = self.scalar(
            syntax.clone(),
            one_row()?.scope(None),
            "the argument of a table function",
        )?;
        if let Expr::Literal(value, _) = as_interval(value, &DFSchema::empty())? {
            let written = value
                .cast_to(&DataType::Utf8)?
                .try_as_str()
                .flatten()
                .map(text)
                .unwrap_or_else(null);
            *syntax = match value.data_type() {
                DataType::Utf8 | DataType::Utf8View => written,
                own if own.is_integer() => call("arrow_cast", [written, text("Int64")]),
                own => call("arrow_cast", [written, text(&own.to_string())]),
            };
        }
        Ok(())
    }

    fn unnested(&mut self, lists: Vec<ast::Expr>, outer: Outer) -> Result<Relation> {
        let (row, mut items) = (one_row()?, Vec::new());
        for list in lists {
            let list = self.named_expr(list, row.scope(outer))?;
            let item = Binding::new(
                format!("UNNEST({})", list.name),
                Expr::Unnest(Unnest::new(list.value)),
            );
            items.extend(fields_if_struct(item, row.plan.schema())?);
        }
        self.finish(Block::new(row.plan, items))
    }

    /// `rows` as a table of a `FROM`, which is known by its alias or else by `name`.
    pub(super) fn aliased(
        &mut self,
        mut rows: Relation,
        mut name: Option<TableReference>,
        alias: Option<TableAlias>,
    ) -> Result<Relation> {
        if let Some(alias) = alias {
            name = Some(TableReference::bare(self.rename(&mut rows, alias)?));
        }
        let synonym = rows.columns.first().and_then(|it| it.synonym);
        let Relation { mut plan, mut columns } = self.visible(rows)?;
        columns.iter_mut().take(1).for_each(|first| first.synonym = synonym);
        let qualifier = self.qualifier(name.as_ref().map_or("query", TableReference::table));
        if !matches!(&plan, LogicalPlan::TableScan(it) if it.table_name.table() == qualifier.table())
        {
            plan = LogicalPlan::SubqueryAlias(SubqueryAlias::try_new(plan.into(), qualifier)?);
        }
        let columns = columns.into_iter().zip(plan.schema().columns());
        let columns =
            columns.map(|(it, column)| Binding { table: name.clone(), value: column.into(), ..it });
        Ok(Relation { columns: columns.collect(), plan })
    }

    /// Gives the columns of `rows` the names that `alias` lists, if any. Returns the table's.
    pub(super) fn rename(&self, rows: &mut Relation, alias: TableAlias) -> Result<String> {
        let TableAlias { explicit: _, name, columns, at } = alias;
        refuse([
            (at.is_some(), "AT after an alias"),
            (columns.iter().any(|column| column.data_type.is_some()), "a type in an alias"),
        ])?;
        rows.columns.retain(|column| !column.is_merged);
        if !columns.is_empty() && columns.len() != rows.columns.len() {
            let (found, given) = (rows.columns.len(), columns.len());
            return Err(invalid(format!(
                "`{name}` has {found} columns but {given} names; name each one"
            )));
        }
        for (column, new) in rows.columns.iter_mut().zip(columns) {
            column.name = self.name(new.name);
        }
        Ok(self.name(name))
    }
}

pub(super) fn one_row() -> Result<Relation> {
    Ok(Relation::of(LogicalPlanBuilder::empty(true).build()?))
}
