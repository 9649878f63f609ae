//! The catalog calls, answered by `SHOW` and `DESCRIBE`.

use adbc_core::options::ObjectDepth;
use adbc_core::schemas::{GET_OBJECTS_SCHEMA, GET_TABLE_TYPES_SCHEMA};
use photic::arrow::array::{AsArray, RecordBatch, StringArray};
use photic::arrow::compute::kernels::comparison::ilike;
use photic::arrow::datatypes::SchemaRef;
use photic::arrow::json::ReaderBuilder;
use photic::expr::sql_type;
use photic_datafusion::Session;
use serde_json::{Value, json};

use crate::error::Result;

/// As Spark calls its own.
pub(crate) const CATALOG: &str = "spark_catalog";

/// A name in SQL, of those `parts` that are given.
pub(crate) fn whole_name<'a>(parts: impl IntoIterator<Item = Option<&'a str>>) -> String {
    let parts = parts.into_iter().flatten().filter(|it| !it.is_empty());
    parts.map(|it| format!("`{}`", it.replace('`', "``"))).collect::<Vec<_>>().join(".")
}

pub(crate) fn table_types() -> Result<RecordBatch> {
    batch(&GET_TABLE_TYPES_SCHEMA, &[json!({"table_type": "TABLE"}), json!({"table_type": "VIEW"})])
}

/// Which objects are wanted. The names are `LIKE` patterns.
pub(crate) struct Search {
    pub(crate) depth: ObjectDepth,
    pub(crate) catalog: Option<String>,
    pub(crate) schema: Option<String>,
    pub(crate) table: Option<String>,
    pub(crate) types: Option<Vec<String>>,
    pub(crate) column: Option<String>,
}

impl Search {
    pub(crate) async fn objects(&self, session: &Session) -> Result<RecordBatch> {
        let mut schemas = (!matches!(self.depth, ObjectDepth::Catalogs)).then(Vec::new);
        if let Some(schemas) = &mut schemas {
            for schema in names(session, "SHOW SCHEMAS", 0)
                .await?
                .iter()
                .filter(|it| is_like(it, &self.schema))
            {
                let tables = if matches!(self.depth, ObjectDepth::Schemas) {
                    None
                } else {
                    Some(self.tables(session, schema).await?)
                };
                schemas.push(json!({"db_schema_name": schema, "db_schema_tables": tables}));
            }
        }
        let catalog = is_like(CATALOG, &self.catalog)
            .then(|| json!({"catalog_name": CATALOG, "catalog_db_schemas": schemas}));
        batch(&GET_OBJECTS_SCHEMA, catalog.as_slice())
    }

    async fn tables(&self, session: &Session, schema: &str) -> Result<Vec<Value>> {
        let list = async |noun| {
            names(session, &format!("SHOW {noun} IN {}", whole_name([Some(schema)])), 1).await
        };
        let (views, mut tables) = (list("VIEWS").await?, Vec::new());
        for name in list("TABLES").await?.iter().filter(|it| is_like(it, &self.table)) {
            let kind = if views.contains(name) { "VIEW" } else { "TABLE" };
            if self.types.as_ref().is_none_or(|wanted| wanted.iter().any(|it| it == kind)) {
                let columns = match self.depth {
                    ObjectDepth::Tables => None,
                    _ => Some(self.columns(session, &whole_name([Some(schema), Some(name)])).await),
                };
                let constraints = columns.as_ref().map(|_| json!([]));
                tables.push(json!({"table_name": name, "table_type": kind, "table_columns": columns, "table_constraints": constraints}));
            }
        }
        Ok(tables)
    }

    /// None for a table that cannot be read, so that the others can still be listed.
    async fn columns(&self, session: &Session, table: &str) -> Vec<Value> {
        let Ok(rows) = session.sql(&format!("SELECT * FROM {table} LIMIT 0")).await else {
            return Vec::new();
        };
        let wanted = rows
            .schema()
            .fields()
            .iter()
            .zip(1..)
            .filter(|(it, _)| is_like(it.name(), &self.column));
        let column = |(field, position): (&photic::arrow::datatypes::FieldRef, i32)| {
            json!({
                "column_name": field.name(),
                "ordinal_position": position,
                "xdbc_type_name": sql_type(field.data_type()).to_string(),
                "xdbc_nullable": i16::from(field.is_nullable()),
                "xdbc_is_nullable": if field.is_nullable() { "YES" } else { "NO" },
            })
        };
        wanted.map(column).collect()
    }
}

/// The texts in one column of a `SHOW`, without the temporary views, which are in no schema.
async fn names(session: &Session, sql: &str, column: usize) -> Result<Vec<String>> {
    let batches = session.sql(sql).await?.collect_batches().await?;
    let rows = batches.iter().flat_map(|it| {
        it.column(0).as_string::<i32>().iter().zip(it.column(column).as_string::<i32>())
    });
    Ok(rows
        .filter(|(schema, _)| *schema != Some(""))
        .filter_map(|(_, name)| name)
        .map(str::to_owned)
        .collect())
}

fn is_like(name: &str, pattern: &Option<String>) -> bool {
    let matches =
        |pattern| ilike(&StringArray::from(vec![name]), &StringArray::new_scalar(pattern));
    pattern.as_ref().is_none_or(|pattern| matches(pattern).is_ok_and(|it| it.value(0)))
}

fn batch(schema: &SchemaRef, rows: &[Value]) -> Result<RecordBatch> {
    let mut decoder = ReaderBuilder::new(schema.clone()).build_decoder()?;
    decoder.serialize(rows)?;
    Ok(decoder.flush()?.unwrap_or_else(|| RecordBatch::new_empty(schema.clone())))
}
