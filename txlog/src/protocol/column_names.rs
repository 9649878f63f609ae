//! The names that a table's columns may have.
//!
//! Delta on Spark changes no table that has a name such as `Order ID` without column mapping. So a
//! new table with one is mapped, and an unmapped table gains none. The change feed has three names
//! of its own.

use arrow::datatypes::Schema;
use photic_parquet::same_name;

use super::properties::{self, COLUMN_MAPPING, column_mapping};
use crate::Metadata;
use crate::schema::SchemaJson;

/// The characters that Spark allows in a name only under column mapping.
const SPECIAL: [char; 10] = [' ', ',', ';', '{', '}', '(', ')', '\n', '\t', '='];

/// The column by which a change file says what became of each row.
const CHANGE_TYPE: &str = "_change_type";

/// The columns that the change feed adds to a table's own.
const CHANGE_FEED_COLUMNS: [&str; 3] = [CHANGE_TYPE, "_commit_version", "_commit_timestamp"];

/// The dotted name of a column that needs the mapping which `metadata` has not asked for or declined.
pub(crate) fn needing_mapping(metadata: &Metadata) -> Result<Option<String>, String> {
    if column_mapping(metadata).is_some() || properties::is(metadata, COLUMN_MAPPING, "none") {
        return Ok(None);
    }
    let columns = SchemaJson::parse(&metadata.schema_string)?;
    let mut paths = columns.all().into_iter().map(|(path, _)| path.join("."));
    Ok(paths.find(|path| path.contains(SPECIAL)))
}

/// Turns column mapping on if a name needs it, and returns whether it did.
pub(crate) fn imply_mapping(metadata: &mut Metadata) -> Result<bool, String> {
    let is_needed = needing_mapping(metadata)?.is_some();
    if is_needed {
        metadata.configuration.insert(COLUMN_MAPPING.to_owned(), "name".to_owned());
    }
    Ok(is_needed)
}

/// Mapping cannot be taken back, so a table that already has readers is never mapped unasked.
pub(crate) fn check_added(old: &Metadata, new: &Metadata) -> Result<(), String> {
    match needing_mapping(new)? {
        Some(name) if old.schema_string != new.schema_string && needing_mapping(old)?.is_none() => {
            Err(format!(
                "the name `{name}` takes column mapping, which some engines cannot read; choose \
                 another, or first SET TBLPROPERTIES ('{COLUMN_MAPPING}' = 'name')"
            ))
        }
        _ => Ok(()),
    }
}

pub(crate) fn check_feed_names(logical: &Schema) -> Result<(), String> {
    let mut names = logical.fields().iter().map(|field| field.name());
    match names.find(|name| CHANGE_FEED_COLUMNS.iter().any(|taken| same_name(name, taken))) {
        Some(name) => Err(format!("the change feed needs the name `{name}`; rename that column")),
        None => Ok(()),
    }
}

/// Refuses a column that was renamed from `_change_type`, as which change files would still store it.
pub(crate) fn check_change_files(logical: &Schema, physical: &Schema) -> Result<(), String> {
    let mut columns = logical.fields().iter().zip(physical.fields());
    match columns.find(|(_, stored)| same_name(stored.name(), CHANGE_TYPE)) {
        Some((column, _)) => Err(format!(
            "column `{}` is stored as `{CHANGE_TYPE}`, which the change feed needs; \
             copy it to a new column, and drop it",
            column.name()
        )),
        None => Ok(()),
    }
}
