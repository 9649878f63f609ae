//! The columns of liquid clustering. The log names them physically, so a rename keeps them.

use arrow::datatypes::{DataType, Fields};
use photic_parquet::same_name;
use serde_json::{Value, json};

use super::table_schema::TableSchema;

pub(crate) const DOMAIN: &str = "delta.clustering";

/// Spark writes each column as a path of names, where the protocol's text has one name.
pub(crate) fn to_json(physical: &[Vec<String>]) -> String {
    json!({"clusteringColumns": physical}).to_string()
}

/// The paths that `json` gives, as the schema spells them. One that it lacks is left out.
pub(crate) fn columns(json: Option<&str>, schema: &TableSchema) -> Vec<Vec<String>> {
    let json: Value = json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
    let logical = |column: &Value| {
        let names = column.as_array().map_or(std::slice::from_ref(column), Vec::as_slice);
        let path: Vec<_> = names.iter().map(Value::as_str).collect::<Option<_>>()?;
        Some(translate(&path, schema.physical.fields(), schema.arrow.fields())?.0)
    };
    json["clusteringColumns"].as_array().into_iter().flatten().filter_map(logical).collect()
}

/// Follows `path` through the structs of `from`, and gives its names and its type in `to`.
pub(crate) fn translate<'a>(
    path: &[impl AsRef<str>],
    from: &Fields,
    to: &'a Fields,
) -> Option<(Vec<String>, &'a DataType)> {
    let (first, rest) = path.split_first()?;
    let at = from.iter().position(|field| same_name(field.name(), first.as_ref()))?;
    let (mut names, data_type) = match (from[at].data_type(), to[at].data_type()) {
        (_, data_type) if rest.is_empty() => (Vec::new(), data_type),
        (DataType::Struct(from), DataType::Struct(to)) => translate(rest, from, to)?,
        _ => return None,
    };
    names.insert(0, to[at].name().clone());
    Some((names, data_type))
}
