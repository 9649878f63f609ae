//! ```sql
//! SUMMARIZE [TABLE] {name | 'path' | query}
//! ```
//!
//! One row for each column, from one pass over the rows. The headings are DuckDB's.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Float64Array, RecordBatch};
use datafusion::arrow::compute::{cast, concat, concat_batches};
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::arrow::util::display::array_value_to_string;
use datafusion::sql::sqlparser::ast::{Query, TableFactor};
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use photic_expr::sql_type;

use super::results::{batch, texts};
use crate::sql::error::Error;
use crate::sql::execution::Execution;
use crate::sql::rows::Rows;
use crate::sql::syntax::build::{select_of, template};
use crate::sql::syntax::words::{Parsed, is_word, parse_word};

type Applies = fn(&DataType) -> bool;

const IS_FLAT: Applies = |it| !it.is_nested() && !it.is_null();
const IS_ORDERED: Applies = |it| IS_FLAT(it) && !matches!(it, DataType::Interval(_));

/// Each figure's heading, its SQL for the column `#`, and the types that have it.
const FIGURES: [(&str, &str, Applies); 9] = [
    ("min", "min(#)", IS_ORDERED),
    ("max", "max(#)", IS_ORDERED),
    ("approx_unique", "approx_count_distinct(#)", IS_ORDERED),
    ("avg", "avg(CAST(# AS DOUBLE))", DataType::is_numeric),
    ("std", "stddev(CAST(# AS DOUBLE))", DataType::is_numeric),
    ("q25", "approx_percentile_cont(CAST(# AS DOUBLE), 0.25)", DataType::is_numeric),
    ("q50", "approx_percentile_cont(CAST(# AS DOUBLE), 0.5)", DataType::is_numeric),
    ("q75", "approx_percentile_cont(CAST(# AS DOUBLE), 0.75)", DataType::is_numeric),
    ("count", "count(#)", |_| true),
];

pub(crate) struct Summarize(Box<Query>);

impl Summarize {
    pub(super) fn parse(parser: &mut Parser) -> Parsed<Self> {
        if !parse_word(parser, "SUMMARIZE") {
            return Ok(None);
        }
        let next = &parser.peek_token_ref().token;
        if *next == Token::LParen
            || ["SELECT", "WITH", "FROM", "VALUES"].iter().any(|it| is_word(next, it))
        {
            return Ok(Some(Self(parser.parse_query()?)));
        }
        parse_word(parser, "TABLE");
        let mut query = template("SELECT * FROM t")?;
        select_of(&mut query).from[0].relation = parser.parse_table_factor()?;
        Ok(Some(Self(query)))
    }

    pub(super) async fn run(self, execution: &mut Execution<'_>) -> Result<Rows, Error> {
        let columns = execution.query(self.0.clone()).await?.schema().fields().clone();
        let names: Vec<_> = (0..columns.len()).map(|at| format!("c{at}")).collect();
        let items = FIGURES.iter().flat_map(|(heading, sql, applies)| {
            columns.iter().zip(&names).map(move |(column, name)| {
                let figure = if applies(column.data_type()) {
                    sql.replace('#', name)
                } else {
                    "NULL".into()
                };
                format!("{figure} AS {heading}_{name}")
            })
        });
        let items = items.collect::<Vec<_>>().join(", ");
        let mut query = template(&format!(
            "SELECT {items}, count(*) FROM (SELECT 1) AS t({})",
            names.join(", ")
        ))?;
        if let TableFactor::Derived { subquery, .. } = &mut select_of(&mut query).from[0].relation {
            *subquery = self.0;
        }
        let mut rows = execution.query(query).await?;
        let row = concat_batches(&rows.schema().clone(), &rows.collect_batches().await?)?;
        let mut summary = vec![
            ("column_name", texts(columns.iter().map(|it| Some(it.name())))),
            (
                "column_type",
                texts(columns.iter().map(|it| Some(sql_type(it.data_type()).to_string()))),
            ),
        ];
        summary.extend(figures(&row, columns.len())?);
        Ok(rows.reporting(batch(summary)?))
    }
}

/// Turns the one `row` of all the figures into a column for each heading.
fn figures(row: &RecordBatch, width: usize) -> Result<Vec<(&'static str, ArrayRef)>, Error> {
    let mut columns = Vec::new();
    for ((heading, ..), values) in FIGURES.iter().zip(row.columns().chunks(width)) {
        let cell = |value: &ArrayRef| match *heading {
            "min" | "max" if value.logical_null_count() == 0 => {
                Ok(texts([Some(array_value_to_string(value, 0)?)]))
            }
            "min" | "max" => Ok(texts([None::<&str>])),
            "approx_unique" | "count" => cast(value, &DataType::Int64),
            _ => cast(value, &DataType::Float64),
        };
        let cells = values.iter().map(cell).collect::<Result<Vec<_>, _>>()?;
        columns.push((*heading, concat(&cells.iter().map(AsRef::as_ref).collect::<Vec<_>>())?));
    }
    // The last is how many values are not NULL, and gives way to the count of all rows.
    let (rows, values) = (
        row.column(row.num_columns() - 1).as_primitive::<Int64Type>().value(0),
        columns.remove(FIGURES.len() - 1).1,
    );
    let percentage = |values: &i64| {
        (rows > 0).then(|| ((rows - values) as f64 * 1e4 / rows as f64).round() / 100.0)
    };
    let nulls: Float64Array =
        values.as_primitive::<Int64Type>().values().iter().map(percentage).collect();
    columns.push((
        "count",
        super::results::counts(std::iter::repeat_n(Some(rows.cast_unsigned()), width)),
    ));
    columns.push(("null_percentage", Arc::new(nulls)));
    Ok(columns)
}
