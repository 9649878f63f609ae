//! Where a generator may stand: in a select list, in a `LATERAL VIEW`, or as a table.

use datafusion::common::{Result, TableReference};
use datafusion::sql::sqlparser::ast::{
    self, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, LateralView,
};

use super::binder::Binder;
use super::block::Block;
use super::scope::{Binding, Outer, Relation, Scope};
use super::spark::generators::Generator;
use super::spark::naming::function_name;
use crate::embed::error::{invalid, unsupported};

impl Binder<'_> {
    /// The generator that `syntax` calls, and its arguments.
    pub(super) fn generator<'s>(
        &self,
        syntax: &'s ast::Expr,
    ) -> Option<(Generator, &'s [FunctionArg])> {
        let ast::Expr::Function(
            call @ ast::Function {
                args: FunctionArguments::List(list),
                over: None,
                filter: None,
                ..
            },
        ) = syntax
        else {
            return None;
        };
        Some((self.generator_named(&function_name(call))?, &list.args))
    }

    pub(super) fn generator_named(&self, name: &str) -> Option<Generator> {
        self.spark.as_ref().and_then(|_| Generator::named(name))
    }

    /// The columns of a call, under `names` if there are any.
    pub(super) fn generated(
        &mut self,
        (generator, arguments): (Generator, &[FunctionArg]),
        names: &[Ident],
        scope: Scope,
    ) -> Result<Vec<Binding>> {
        let dialect = self.spark.clone().ok_or_else(|| unsupported("a generator"))?;
        let values = arguments.iter().map(|argument| match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(value))
            | FunctionArg::Named { arg: FunctionArgExpr::Expr(value), .. } => {
                self.expr(value.clone(), scope)
            }
            other => Err(invalid(format!("a generator cannot take `{other}`; give it values"))),
        });
        let values = values.collect::<Result<Vec<_>>>()?;
        let mut columns = generator.columns(&dialect, &values, scope.schema)?;
        if !names.is_empty() && names.len() != columns.len() {
            let cause =
                format!("a generator has {} columns but {} names", columns.len(), names.len());
            return Err(invalid(format!("{cause}; name each one")));
        }
        columns.iter_mut().zip(names).for_each(|(column, name)| column.0 = self.name(name.clone()));
        Ok(columns.into_iter().map(|(name, value)| Binding::new(name, value)).collect())
    }

    /// Each of `rows`, beside each row that the view generates from it.
    pub(super) fn lateral_view(
        &mut self,
        rows: Relation,
        view: LateralView,
        outer: Outer,
    ) -> Result<Relation> {
        let LateralView {
            lateral_view: call,
            lateral_view_name: table,
            lateral_col_alias: names,
            outer: is_outer,
        } = view;
        let (mut generator, arguments) = self
            .generator(&call)
            .ok_or_else(|| unsupported(format!("`{call}`, in a LATERAL VIEW,")))?;
        generator.is_outer |= is_outer;
        let table: TableReference = self.host.object_name_to_table_reference(table)?;
        let added = self.generated((generator, arguments), &names, rows.scope(outer))?;
        let added = added.into_iter().map(|it| Binding {
            table: Some(table.clone()),
            is_padded: generator.is_outer,
            ..it
        });
        let columns: Vec<_> = rows.columns.into_iter().chain(added).collect();
        let Relation { plan, columns: outputs } =
            self.finish(Block::new(rows.plan, columns.clone()))?;
        let columns = columns
            .into_iter()
            .zip(outputs)
            .map(|(column, output)| Binding { value: output.value, ..column });
        Ok(Relation { plan, columns: columns.collect() })
    }
}
