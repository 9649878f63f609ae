//! `INSERT INTO t VALUES (?, ?)` with many rows of parameters, as one commit and not one for each row.

use futures::{StreamExt, stream};
use photic::arrow::array::RecordBatch;
use photic::arrow::datatypes::{Field, Fields, Schema, SchemaRef};
use photic_datafusion::Session;
use photic_datafusion::datafusion::sql::sqlparser::ast::Statement;
use photic_datafusion::datafusion::sql::sqlparser::dialect::GenericDialect;
use photic_datafusion::datafusion::sql::sqlparser::parser::Parser;

use crate::bound::BoundTable;
use crate::error::Result;
use crate::parameters::ParameterRows;

pub(crate) struct BulkInsert {
    /// The statement up to its `VALUES`.
    head: String,
    /// The column of parameters for each value.
    columns: Vec<usize>,
}

impl BulkInsert {
    /// None unless the statement has nothing but a table, perhaps its columns, and one row of markers.
    pub(crate) fn of(sql: &str, parameters: &ParameterRows) -> Option<Self> {
        let parsed = Parser::parse_sql(&GenericDialect, sql).ok()?;
        let [statement @ Statement::Insert(insert)] = &parsed[..] else { return None };
        let names: Vec<_> = insert.columns.iter().map(ToString::to_string).collect();
        let list =
            if names.is_empty() { String::new() } else { format!(" ({})", names.join(", ")) };
        let head = format!("INSERT INTO {}{list}", insert.table);
        // Any other clause would be in the statement as it prints.
        let printed = statement.to_string();
        let values = printed.strip_prefix(&head)?.strip_prefix(" VALUES (")?.strip_suffix(')')?;
        let mut nth = 0;
        let column = |value: &str| match value {
            "?" => {
                nth += 1;
                parameters.column_of(&nth.to_string())
            }
            _ => parameters.column_of(&value.strip_prefix([':', '$'])?.to_lowercase()),
        };
        Some(Self { columns: values.split(", ").map(column).collect::<Option<_>>()?, head })
    }

    /// Gives the number of rows.
    pub(crate) async fn run(self, parameters: ParameterRows, session: &Session) -> Result<u64> {
        // New names, since one parameter may fill several columns.
        let field = |(place, column): (usize, &usize)| {
            Field::new(
                format!("value {}", place + 1),
                parameters.schema.field(*column).data_type().clone(),
                true,
            )
        };
        let schema = SchemaRef::new(Schema::new(Fields::from_iter(
            self.columns.iter().enumerate().map(field),
        )));
        let values = |batch: &RecordBatch| {
            let columns = self.columns.iter().map(|it| batch.column(*it).clone());
            Ok(RecordBatch::try_new(schema.clone(), columns.collect())?)
        };
        let batches: Vec<photic::Result<_>> = parameters.batches.iter().map(values).collect();
        BoundTable::new(session, schema, stream::iter(batches).boxed())?.write(&self.head).await
    }
}
