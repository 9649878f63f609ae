//! Generators, which make rows of values: `explode` and its kin. Each is an unnest of one list.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::expr::Unnest;
use datafusion::logical_expr::{Expr, ExprSchemable, lit};
use photic_expr::{Dialect, TypedExpr, json_members, sql_type};

use super::formula::{cast, common_type, formula, variable, with_leaves};
use crate::embed::error::{invalid, to_host};

const GENERATORS: [&str; 3] = ["explode", "inline", "posexplode"];

/// These always give rows, and so have no `_outer` form.
const OF_SEVERAL_VALUES: [&str; 2] = ["json_tuple", "stack"];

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
        let of_several = OF_SEVERAL_VALUES.into_iter().find(|it| *it == name);
        of_several
            .or(GENERATORS.into_iter().find(|it| *it == plain))
            .map(|own| Self { name: own, is_outer: own != name })
    }

    /// The names and the values of its columns.
    pub(in crate::sql::bind) fn columns(
        self,
        dialect: &Dialect,
        values: &[Expr],
        schema: &DFSchema,
    ) -> Result<Vec<(String, Expr)>> {
        let value = match (self.name, values) {
            ("json_tuple", _) => json_tuple(dialect, values, schema)?,
            ("stack", _) => stack(dialect, values, schema)?,
            (_, [value]) => value.clone(),
            (name, _) => {
                return Err(invalid(format!(
                    "{name} takes one argument; give it an array or a map"
                )));
            }
        };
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

/// The rows of `stack(n, ...)`, as an array of structs. The values fill `n` rows from left to right,
/// and NULLs fill what they leave.
fn stack(dialect: &Dialect, arguments: &[Expr], schema: &DFSchema) -> Result<Expr> {
    let (rows, values) = match arguments {
        [Expr::Literal(ScalarValue::Int32(Some(rows @ 1..)), _), values @ ..]
            if !values.is_empty() =>
        {
            (*rows as usize, values)
        }
        _ => {
            let cause = "stack needs a number of rows, and values";
            return Err(invalid(format!("{cause}; give a constant INT above 0, and then those")));
        }
    };
    let width = values.len().div_ceil(rows);
    let (filled, mut cells) = (values.len().div_ceil(width), values.to_vec());
    cells.resize(filled * width, lit(ScalarValue::Null));
    for column in 0..width {
        let types = cells[column..].iter().step_by(width).map(|it| it.get_type(schema));
        let types = types.collect::<Result<Vec<_>>>()?;
        let mut names = types.iter().filter(|it| !it.is_null()).map(sql_type);
        if let Some(first) = names.next()
            && let Some(other) = names.find(|it| *it != first)
        {
            let cause = format!("stack has both {first} and {other} in its column `col{column}`");
            return Err(invalid(format!("{cause}; cast the values to one type")));
        }
        let common = common_type(dialect, types)?;
        for cell in cells[column..].iter_mut().step_by(width) {
            *cell = cast(dialect, std::mem::take(cell), &common, schema)?;
        }
    }
    let given = (0..filled).map(|row| row_of("col", width, |at| variable(row * width + at)));
    let mut sql = format!("array({})", Vec::from_iter(given).join(", "));
    if rows > filled {
        sql = format!("concat({sql}, array_repeat(NULL, {}))", rows - filled);
    }
    formula(dialect, &sql, &cells, schema)
}

/// The one row of `json_tuple(json, name, ...)`, as an array of a struct.
fn json_tuple(dialect: &Dialect, arguments: &[Expr], schema: &DFSchema) -> Result<Expr> {
    let column = |(at, it): (usize, &Expr)| Ok(TypedExpr::column(at, it.get_type(schema)?));
    let columns = arguments.iter().enumerate().map(column).collect::<Result<Vec<_>>>()?;
    if columns.len() < 2 {
        return Err(invalid(
            "json_tuple needs JSON and names; call it as json_tuple(json, name, ...)",
        ));
    }
    let members = with_leaves(&json_members(dialect, columns).map_err(to_host)?, arguments)?;
    // The lambda has the text read once, however many members are taken.
    let row = row_of("c", arguments.len() - 1, |at| format!("members[{at}]"));
    formula(dialect, &format!("transform(array(x), members -> {row})"), &[members], schema)
}

/// The SQL of a struct whose fields are numbered after a `prefix`.
fn row_of(prefix: &str, width: usize, value: impl Fn(usize) -> String) -> String {
    let fields = (0..width).map(|at| format!("'{prefix}{at}', {}", value(at)));
    format!("named_struct({})", Vec::from_iter(fields).join(", "))
}
