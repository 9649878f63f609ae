//! What the names in an expression stand for.

use std::sync::Arc;

use datafusion::arrow::datatypes::FieldRef;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema, DataFusionError, Result, SchemaError, TableReference};
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan};
use datafusion::sql::sqlparser::ast::NamedWindowDefinition;
use photic::txlog::same_name;

/// A column as a query knows it.
#[derive(Clone)]
pub(super) struct Binding {
    pub(super) table: Option<TableReference>,
    pub(super) name: String,
    /// Over the columns of the plan.
    pub(super) value: Expr,
    /// Whether `USING` has merged it with another. It then answers only to `table.name`.
    pub(super) is_merged: bool,
    /// Whether `*` leaves it out, as it does the `_metadata` of files.
    pub(super) is_hidden: bool,
    /// Whether an outer join gives it NULL for rows that its table lacks.
    pub(super) is_padded: bool,
    /// A name that it also answers to, if no column has that.
    pub(super) synonym: Option<&'static str>,
}

impl Binding {
    pub(super) fn new(name: impl Into<String>, value: Expr) -> Self {
        Self {
            table: None,
            name: name.into(),
            value,
            is_merged: false,
            is_hidden: false,
            is_padded: false,
            synonym: None,
        }
    }

    pub(super) fn is_of(&self, table: &TableReference) -> bool {
        self.table.as_ref().is_some_and(|own| {
            let mut parts = own.to_vec().into_iter().rev().zip(table.to_vec().into_iter().rev());
            parts.all(|(own, part)| same_name(&own, &part))
        })
    }

    fn as_written(&self) -> Column {
        Column::new(self.table.clone(), &self.name)
    }
}

/// A plan, and what the query calls its columns.
#[derive(Clone)]
pub(super) struct Relation {
    pub(super) plan: LogicalPlan,
    pub(super) columns: Vec<Binding>,
}

impl Relation {
    /// `plan`, with its columns under their own names and of no table.
    pub(super) fn of(plan: LogicalPlan) -> Self {
        let bind = |column: Column| Binding::new(column.name.clone(), column.into());
        Self { columns: plan.schema().columns().into_iter().map(bind).collect(), plan }
    }

    pub(super) fn scope<'a>(&'a self, outer: Outer<'a>) -> Scope<'a> {
        Scope::new(&self.columns, self.plan.schema(), outer)
    }
}

/// The scope of the query around a subquery.
pub(super) type Outer<'a> = Option<&'a Scope<'a>>;

#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub(super) columns: &'a [Binding],
    pub(super) schema: &'a DFSchema,
    pub(super) outer: Outer<'a>,
    /// The select list, in the clauses that may use its names.
    pub(super) outputs: &'a [Binding],
    pub(super) precedence: Precedence,
    /// What the rows are grouped by.
    pub(super) keys: &'a [Expr],
    pub(super) windows: &'a [NamedWindowDefinition],
}

/// Which is meant by a name that both an input column and an output have.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Precedence {
    Input,
    /// The input column, unless grouping has put it out of reach.
    Key,
    Output,
}

/// What a name was found to be.
pub(super) struct Found {
    pub(super) as_written: Column,
    pub(super) value: Expr,
    pub(super) field: FieldRef,
    /// How many parts of the name were the column's. The rest name fields of a struct.
    pub(super) parts: usize,
}

impl<'a> Scope<'a> {
    pub(super) fn new(columns: &'a [Binding], schema: &'a DFSchema, outer: Outer<'a>) -> Self {
        let precedence = Precedence::Input;
        Self { columns, schema, outer, outputs: &[], precedence, keys: &[], windows: &[] }
    }

    /// The column that `path` starts with, in the nearest query that has one.
    pub(super) fn resolve(&self, path: &[String]) -> Result<Found> {
        if let Some(found) = self.find(path)? {
            return Ok(found);
        }
        for scope in std::iter::successors(self.outer, |scope| scope.outer) {
            if let Some(found) = (Scope { outputs: &[], ..*scope }).find(path)? {
                return Ok(Found { value: as_outer(found.value, scope.schema)?, ..found });
            }
        }
        let (name, table) = path.split_last().expect("a name has a part");
        let field = Column::new(table_named(table), name).into();
        let valid_fields = self.columns.iter().map(Binding::as_written).collect();
        Err(name_error(SchemaError::FieldNotFound { field, valid_fields }))
    }

    fn find(&self, path: &[String]) -> Result<Option<Found>> {
        let found = |binding: &Binding, parts| {
            let (as_written, value) = (binding.as_written(), binding.value.clone());
            Ok(Some(Found { as_written, field: value.to_field(self.schema)?.1, value, parts }))
        };
        for at in (1..path.len()).rev() {
            if let Some(table) = table_named(&path[..at])
                && let Some(it) =
                    only(self.columns.iter().filter(|it| it.is_of(&table)), &path[at])?
            {
                return found(it, at + 1);
            }
        }
        let input = || only(self.columns.iter().filter(|it| !it.is_merged), &path[0]);
        let is_input_meant = match self.precedence {
            _ if self.outputs.iter().all(|output| output.name != path[0]) => true,
            Precedence::Output => false,
            // A name that is ambiguous among the inputs can still be that of one output.
            precedence => matches!(input(), Ok(Some(it))
                if precedence == Precedence::Input || self.keys.contains(&it.value)),
        };
        let meant = if is_input_meant { input()? } else { only(self.outputs, &path[0])? };
        let found = meant.map_or(Ok(None), |binding| found(binding, 1))?;
        // In `s.x`, a column `s` that has no fields does not hide an outer table `s`.
        Ok(found.filter(|it: &Found| path.len() == 1 || it.field.data_type().is_nested()))
    }
}

/// The one of `columns` that is called `name`, if any is.
pub(super) fn only<'a>(
    columns: impl IntoIterator<Item = &'a Binding>,
    name: &str,
) -> Result<Option<&'a Binding>> {
    // A name after a dot is as it was typed. Any other has the statement's one spelling.
    let distance = |column: &Binding| match column {
        _ if column.name == name => Some(0),
        _ if same_name(&column.name, name) => Some(1),
        _ => column.synonym.filter(|it| same_name(it, name)).map(|_| 2),
    };
    let all: Vec<_> = columns.into_iter().filter_map(|it| Some((distance(it)?, it))).collect();
    let least = all.iter().map(|it| it.0).min();
    let mut named = all.into_iter().filter(|it| Some(it.0) == least).map(|it| it.1);
    let Some(first) = named.next() else { return Ok(None) };
    if named.all(|other| other.value == first.value) {
        return Ok(Some(first));
    }
    Err(name_error(SchemaError::AmbiguousReference { field: Column::new_unqualified(name).into() }))
}

fn table_named(parts: &[String]) -> Option<TableReference> {
    match parts {
        [table] => Some(TableReference::bare(&**table)),
        [schema, table] => Some(TableReference::partial(&**schema, &**table)),
        [catalog, schema, table] => Some(TableReference::full(&**catalog, &**schema, &**table)),
        _ => None,
    }
}

/// `value`, as a subquery reads it.
fn as_outer(value: Expr, schema: &DFSchema) -> Result<Expr> {
    let outer = value.transform_up(|node| match node {
        Expr::Column(column) => {
            let field = Arc::clone(&schema.fields()[schema.index_of_column(&column)?]);
            Ok(Transformed::yes(Expr::OuterReferenceColumn(field, column)))
        }
        other => Ok(Transformed::no(other)),
    });
    Ok(outer?.data)
}

fn name_error(error: SchemaError) -> DataFusionError {
    DataFusionError::SchemaError(error.into(), None.into())
}
