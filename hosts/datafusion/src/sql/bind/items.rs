//! The select list.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{DFSchema, DataFusionError, Result, SchemaError};
use datafusion::functions::core::get_field;
use datafusion::logical_expr::expr::Unnest;
use datafusion::logical_expr::utils::find_window_exprs;
use datafusion::logical_expr::{Expr, ExprSchemable, lit};
use datafusion::sql::sqlparser::ast::{
    self, ExcludeSelectItem, Ident, ObjectName, RenameSelectItem, SelectItem,
    SelectItemQualifiedWildcardKind, WildcardAdditionalOptions,
};

use super::binder::Binder;
use super::scope::{Binding, Scope};
use crate::embed::error::{cannot_run, invalid, refuse, unsupported};

impl Binder<'_> {
    pub(super) fn items(&mut self, list: Vec<SelectItem>, scope: Scope) -> Result<Vec<Binding>> {
        let (mut items, mut aliased, mut generators) = (Vec::new(), Vec::new(), 0);
        for item in list {
            let scope = Scope { outputs: &aliased, ..scope };
            let (written, names) = match &item {
                SelectItem::UnnamedExpr(expr) => (Some(expr), &[][..]),
                SelectItem::ExprWithAlias { expr, alias } => {
                    (Some(expr), std::slice::from_ref(alias))
                }
                SelectItem::ExprWithAliases { expr, aliases } => (Some(expr), &aliases[..]),
                _ => (None, &[][..]),
            };
            if let Some(call) = written.and_then(|it| self.generator(it)) {
                generators += 1;
                refuse([(
                    generators > 1,
                    "a second generator in a select list, outside a LATERAL VIEW,",
                )])?;
                items.extend(self.generated(call, names, scope)?);
                continue;
            }
            match item {
                SelectItem::UnnamedExpr(expr) => {
                    let item = self.named_expr(expr, scope).map_err(|it| explained(it, &items))?;
                    items.extend(fields_if_struct(item, scope.schema)?);
                }
                SelectItem::ExprWithAlias { expr, alias } => {
                    let value = self.expr(expr, scope).map_err(|it| explained(it, &items))?;
                    let item = Binding::new(self.name(alias), value);
                    items.extend(fields_if_struct(item.clone(), scope.schema)?);
                    // In Spark's SQL a later item may use the alias. It computes the value again.
                    aliased.extend(
                        Some(item).filter(|it| self.spark.is_some() && !it.value.is_volatile()),
                    );
                }
                SelectItem::Wildcard(options) => {
                    let all = scope
                        .columns
                        .iter()
                        .filter(|column| !column.is_merged && !column.is_hidden);
                    items.extend(self.star(all.cloned().collect(), options, scope)?);
                }
                SelectItem::QualifiedWildcard(
                    SelectItemQualifiedWildcardKind::ObjectName(name),
                    options,
                ) => {
                    let table = self.host.object_name_to_table_reference(name.clone())?;
                    let mut all: Vec<_> = scope
                        .columns
                        .iter()
                        .filter(|it| it.is_of(&table) && !it.is_hidden)
                        .cloned()
                        .collect();
                    if all.is_empty() {
                        let missing = || {
                            invalid(format!(
                                "`{table}.*` names no table or struct; choose one in FROM"
                            ))
                        };
                        all = self.fields_of(&name, scope).ok_or_else(missing)?;
                    }
                    items.extend(self.star(all, options, scope)?);
                }
                other => return Err(unsupported(format!("`{other}`, in a select list,"))),
            }
        }
        // Spark would compute it over the generated rows, and a block computes it before them.
        let has_window = || !find_window_exprs(items.iter().map(|it| &it.value)).is_empty();
        refuse([(
            generators > 0 && has_window(),
            "a window function beside a generator, other than in a LATERAL VIEW,",
        )])?;
        if items.is_empty() {
            return Err(invalid(
                "a query selects no columns; name some, or a table in FROM for `*`",
            ));
        }
        for (at, item) in items.iter_mut().enumerate() {
            (item.table, item.is_merged, item.is_hidden, item.synonym) = (None, false, false, None);
            // Two calls of `random()` differ, but each is itself wherever its alias is used.
            if item.value.is_volatile() {
                item.value = std::mem::take(&mut item.value).alias(format!("item {at}"));
            }
        }
        Ok(items)
    }

    /// A column for each field of the struct that `name` stands for.
    pub(super) fn fields_of(&mut self, name: &ObjectName, scope: Scope) -> Option<Vec<Binding>> {
        let path = name.0.iter().map(|part| part.as_ident().cloned()).collect::<Option<_>>()?;
        let value = self.expr(ast::Expr::CompoundIdentifier(path), scope).ok()?;
        let DataType::Struct(_) = value.get_type(scope.schema).ok()? else { return None };
        fields_if_struct(Binding::new("", Expr::Unnest(Unnest::new(value))), scope.schema).ok()
    }

    fn star(
        &mut self,
        mut columns: Vec<Binding>,
        options: WildcardAdditionalOptions,
        scope: Scope,
    ) -> Result<Vec<Binding>> {
        let WildcardAdditionalOptions {
            wildcard_token: _,
            opt_ilike,
            opt_exclude,
            opt_except,
            opt_replace,
            opt_rename,
            opt_alias,
        } = options;
        refuse([
            (opt_ilike.is_some(), "ILIKE after `*`"),
            (opt_alias.is_some(), "an alias for `*`"),
        ])?;

        let mut excluded = match opt_exclude {
            Some(ExcludeSelectItem::Single(name)) => vec![name],
            Some(ExcludeSelectItem::Multiple(names)) => names,
            None => Vec::new(),
        };
        if let Some(except) = opt_except {
            let names = [except.first_element].into_iter().chain(except.additional_elements);
            excluded.extend(names.map(ObjectName::from));
        }
        for name in excluded {
            let found = self.positions(name, &columns)?;
            found.into_iter().rev().for_each(|at| _ = columns.remove(at));
        }
        for replaced in opt_replace.into_iter().flat_map(|list| list.items) {
            let value = self.expr(replaced.expr, scope)?;
            let found = self.positions(replaced.column_name.into(), &columns)?;
            found.into_iter().for_each(|at| columns[at].value = value.clone());
        }
        let renamed = match opt_rename {
            Some(RenameSelectItem::Single(one)) => vec![one],
            Some(RenameSelectItem::Multiple(all)) => all,
            None => Vec::new(),
        };
        let renamed = renamed
            .into_iter()
            .map(|it| Ok((self.positions(it.ident.into(), &columns)?, it.alias)));
        for (found, name) in renamed.collect::<Result<Vec<(_, Ident)>>>()? {
            found.into_iter().for_each(|at| columns[at].name = self.name(name.clone()));
        }
        Ok(columns)
    }

    /// Which of the columns of a `*` have this name. Some must.
    fn positions(&self, written: ObjectName, columns: &[Binding]) -> Result<Vec<usize>> {
        let mut table = written.clone();
        let name = table.0.pop().and_then(|last| Some(self.name(last.as_ident()?.clone())));
        let table = (!table.0.is_empty())
            .then(|| self.host.object_name_to_table_reference(table))
            .transpose()?;
        let is_it = |column: &Binding| {
            Some(&column.name) == name.as_ref() && table.iter().all(|table| column.is_of(table))
        };
        let found: Vec<_> = (0..columns.len()).filter(|&at| is_it(&columns[at])).collect();
        if found.is_empty() {
            return Err(invalid(format!("`*` has no column `{written}`; name one of its columns")));
        }
        Ok(found)
    }
}

/// `error`, unless it is that a name is missing which one of the `earlier` items has.
fn explained(error: DataFusionError, earlier: &[Binding]) -> DataFusionError {
    match error.find_root() {
        DataFusionError::SchemaError(it, _)
            if let SchemaError::FieldNotFound { field, .. } = &**it
                && earlier
                    .iter()
                    .any(|item| item.name == field.name && item.value.is_volatile()) =>
        {
            cannot_run(format!(
                "`{}` is random, and a later item would compute it afresh; select it in a subquery",
                field.name
            ))
        }
        _ => error,
    }
}

/// `item`, or a column for each field if it unnests a struct.
pub(super) fn fields_if_struct(item: Binding, schema: &DFSchema) -> Result<Vec<Binding>> {
    let Expr::Unnest(unnest) = &item.value else { return Ok(vec![item]) };
    let DataType::Struct(fields) = unnest.expr.get_type(schema)? else { return Ok(vec![item]) };
    let value = |name: &String| get_field().call(vec![(*unnest.expr).clone(), lit(name)]);
    Ok(fields.iter().map(|field| Binding::new(field.name(), value(field.name()))).collect())
}
