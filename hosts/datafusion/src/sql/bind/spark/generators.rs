//! Generators, which make rows of a value: `explode` and its kin. Each is an unnest of one list.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::expr::Unnest;
use datafusion::logical_expr::{Expr, ExprSchemable};
use photic_expr::{Dialect, sql_type};

use super::formula::formula;
use crate::embed::error::invalid;

const GENERATORS: [&str; 3] = ["explode", "inline", "posexplode"];

/// A call of a generator.
#[derive(Clone, Copy)]
pub(in crate::sql::bind) struct Generator {
    name: &'static str,
    /// Whether a value with no items gives a row of NULLs.
    pub is_outer: bool,
}

impl Generator {
    pub(in crate::sql::bind) const INLINE: Self = Self { name: "inline", is_outer: false };

    pub(in crate::sql::bind) fn named(name: &str) -> Option<Self> {
        let plain = name.strip_suffix("_outer").unwrap_or(name);
        GENERATORS
            .into_iter()
            .find(|it| *it == plain)
            .map(|own| Self { name: own, is_outer: own != name })
    }

    /// The names and the values of its columns.
    pub(in crate::sql::bind) fn columns(
        self,
        dialect: &Dialect,
        value: Expr,
        schema: &DFSchema,
    ) -> Result<Vec<(String, Expr)>> {
        let given = value.get_type(schema)?;
        let rows = match (self.name, &given) {
            ("explode", DataType::Map(..)) => "map_entries(x)",
            ("posexplode", DataType::Map(..)) => {
                "transform(map_entries(x), (it, pos) -> struct(pos, it.key, it.value))"
            }
            ("posexplode", _) => "transform(x, (col, pos) -> struct(pos, col))",
            _ => "x",
        };
        let list = formula(dialect, rows, &[value], schema)?;
        let refusal = || {
            invalid(format!(
                "{} cannot take {}; give an array, of structs for inline, or a map",
                self.name,
                sql_type(&given)
            ))
        };
        let (DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _)) =
            list.get_type(schema)?
        else {
            return Err(refusal());
        };
        let row = [Expr::Unnest(Unnest { expr: list.into(), outer: self.is_outer })];
        match item.data_type() {
            _ if (self.name, rows) == ("explode", "x") => {
                Ok(row.map(|item| ("col".into(), item)).into())
            }
            DataType::Struct(fields) => {
                let names = fields.iter().map(|field| field.name());
                names
                    .map(|name| {
                        Ok((
                            name.clone(),
                            formula(
                                dialect,
                                &format!("x.`{}`", name.replace('`', "``")),
                                &row,
                                schema,
                            )?,
                        ))
                    })
                    .collect()
            }
            _ => Err(refusal()),
        }
    }
}
