//! What a table gives up so that Hudi's readers can use its files.
//!
//! They take every column of a file, by its name and in its type, and describe the table in Avro.

use serde_json::Value;

use super::properties::{self, is_on};
use crate::Metadata;
use crate::schema::{SchemaJson, widening};

impl Metadata {
    /// Whether `delta.universalFormat.enabledFormats` asks writers for a Hudi timeline.
    pub fn wants_hudi_timeline(&self) -> bool {
        self.wants_format("hudi")
    }
}

pub(crate) fn check(metadata: &Metadata, columns: &SchemaJson) -> Result<(), String> {
    if !metadata.wants_hudi_timeline() {
        return Ok(());
    }
    for property in [properties::DELETION_VECTORS, properties::ROW_TRACKING] {
        if is_on(metadata, property) {
            return refuse(format!("cannot have {property}; set it to false"));
        }
    }
    for name in ["timestamp_ntz", "variant", "void"] {
        if let Some(column) = columns.of_type(name) {
            return refuse(format!("has no {name} columns; drop or cast `{column}`"));
        }
    }
    for (path, field) in columns.all() {
        let (column, name) = (path.join("."), field["name"].as_str().unwrap_or_default());
        let stored = field["metadata"]["delta.columnMapping.physicalName"].as_str().unwrap_or(name);
        let fault = if !is_avro_name(name) {
            format!("has only letters, digits and `_` in its names; rename `{column}`")
        } else if stored != name {
            format!(
                "has each column's own name in its files, unlike `{column}`; copy the rows to a new table"
            )
        } else if widening::changes(field).next().is_some() {
            format!("cannot widen `{column}`; add a column")
        } else if !has_string_keys(&field["type"]) {
            format!("has only strings as the keys of maps; cast `{column}`")
        } else {
            continue;
        };
        return refuse(fault);
    }
    Ok(())
}

/// Refuses a change after which the table's existing files would be misread.
pub(crate) fn check_change(
    old: (&Metadata, &SchemaJson),
    new: (&Metadata, &SchemaJson),
    keeps_files: bool,
) -> Result<(), String> {
    if !old.0.wants_hudi_timeline() || !new.0.wants_hudi_timeline() {
        return Ok(());
    }
    if old.0.partition_columns != new.0.partition_columns {
        return refuse("keeps its partition columns; copy the rows to a new table".into());
    }
    let kept = new.1.all();
    match old
        .1
        .all()
        .into_iter()
        .find(|(path, _)| keeps_files && !kept.iter().any(|it| it.0 == *path))
    {
        Some((path, _)) => {
            refuse(format!("cannot drop `{}`; replace the table without it", path.join(".")))
        }
        None => Ok(()),
    }
}

fn refuse(fault: String) -> Result<(), String> {
    Err(format!("a table that Hudi can read {fault}"))
}

fn is_avro_name(name: &str) -> bool {
    !name.starts_with(|it: char| it.is_ascii_digit())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
}

/// A struct's fields are checked by themselves.
fn has_string_keys(of: &Value) -> bool {
    match of["type"].as_str() {
        Some("array") => has_string_keys(&of["elementType"]),
        Some("map") => of["keyType"] == "string" && has_string_keys(&of["valueType"]),
        _ => true,
    }
}
