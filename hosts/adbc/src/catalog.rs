//! The catalog calls, answered by `SHOW` and `DESCRIBE`.

use adbc_core::error::Status;
use adbc_core::options::ObjectDepth;
use adbc_core::schemas::{GET_OBJECTS_SCHEMA, GET_TABLE_TYPES_SCHEMA};
use photic::arrow::array::{AsArray, RecordBatch, StringArray};
use photic::arrow::compute::kernels::comparison::ilike;
use photic::arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef};
use photic::arrow::json::ReaderBuilder;
use photic::expr::sql_type;
use photic_datafusion::Session;
use serde_json::{Value, json};

use crate::columns::plain;
use crate::error::{Result, failure, invalid};

/// As Spark calls its own.
pub(crate) const CATALOG: &str = "spark_catalog";

pub(crate) fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// A table's name in SQL. An empty catalog or schema is the current one.
pub(crate) fn table_name(
    catalog: Option<&str>,
    schema: Option<&str>,
    table: &str,
) -> Result<String> {
    if let Some(other) = catalog.filter(|it| !it.is_empty() && !it.eq_ignore_ascii_case(CATALOG)) {
        return Err(failure(
            Status::NotFound,
            format!("there is no catalog `{other}`; give {CATALOG}, or none"),
        ));
    }
    match schema {
        _ if table.is_empty() => Err(invalid("the table's name is empty; give one")),
        None | Some("") => Ok(quoted(table)),
        Some(schema) => Ok(format!("{CATALOG}.{}.{}", quoted(schema), quoted(table))),
    }
}

pub(crate) async fn columns_of(table: &str, session: &Session) -> Result<Schema> {
    let rows = session.sql(&format!("SELECT * FROM {table} LIMIT 0")).await?;
    Ok(Schema::new(Fields::from_iter(rows.schema().fields().iter().map(|it| plain(it)))))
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
        let list =
            async |noun| names(session, &format!("SHOW {noun} IN {}", quoted(schema)), 1).await;
        let (views, mut tables) = (list("VIEWS").await?, Vec::new());
        for name in list("TABLES").await?.iter().filter(|it| is_like(it, &self.table)) {
            let kind = if views.contains(name) { "VIEW" } else { "TABLE" };
            if self.types.as_ref().is_none_or(|wanted| wanted.iter().any(|it| it == kind)) {
                let columns = match self.depth {
                    ObjectDepth::Tables => None,
                    _ => Some(self.columns(session, &table_name(None, Some(schema), name)?).await),
                };
                let constraints = columns.as_ref().map(|_| json!([]));
                tables.push(json!({
                    "table_name": name,
                    "table_type": kind,
                    "table_columns": columns,
                    "table_constraints": constraints,
                }));
            }
        }
        Ok(tables)
    }

    /// None for a table that cannot be read, so that the others can still be listed.
    async fn columns(&self, session: &Session, table: &str) -> Vec<Value> {
        let Ok(columns) = columns_of(table, session).await else { return Vec::new() };
        let wanted =
            columns.fields().iter().zip(1..).filter(|(it, _)| is_like(it.name(), &self.column));
        wanted.map(|(field, position)| describe(field, position)).collect()
    }
}

fn describe(column: &Field, position: i32) -> Value {
    let (precision, scale) = match column.data_type() {
        DataType::Decimal128(precision, scale) => (Some(precision), Some(scale)),
        _ => (None, None),
    };
    json!({
        "column_name": column.name(),
        "ordinal_position": position,
        "xdbc_data_type": jdbc_type(column.data_type()),
        "xdbc_type_name": sql_type(column.data_type()).to_string(),
        "xdbc_column_size": precision,
        "xdbc_decimal_digits": scale,
        "xdbc_nullable": i16::from(column.is_nullable()),
        "xdbc_is_nullable": if column.is_nullable() { "YES" } else { "NO" },
    })
}

/// The constant of `java.sql.Types`, which BI tools go by.
fn jdbc_type(data_type: &DataType) -> i16 {
    match data_type {
        DataType::Boolean => 16,
        DataType::Int8 => -6,
        DataType::Int16 => 5,
        DataType::Int32 => 4,
        DataType::Int64 => -5,
        DataType::Float32 => 7,
        DataType::Float64 => 8,
        DataType::Decimal128(..) => 3,
        DataType::Utf8 => 12,
        DataType::Binary => -3,
        DataType::Date32 => 91,
        DataType::Timestamp(..) => 93,
        DataType::Struct(_) => 2002,
        DataType::List(_) => 2003,
        _ => 1111,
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
