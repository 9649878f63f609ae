//! `icebergCompatV2`: what a table gives up so that Iceberg's readers can use its files.

use arrow::datatypes::DataType;
use serde_json::Value;

use super::properties::{self, COLUMN_MAPPING, ICEBERG_COMPATIBLE, is_on};
use crate::Metadata;
use crate::schema::{SchemaJson, primitive, widening};

impl Metadata {
    /// Whether `delta.universalFormat.enabledFormats` asks writers for Iceberg metadata.
    pub fn wants_iceberg_metadata(&self) -> bool {
        self.wants_format("iceberg")
    }

    /// Whether data files must hold the partition columns too.
    pub fn stores_partition_columns(&self) -> bool {
        self.is_read_in_other_formats()
    }

    pub(crate) fn is_read_in_other_formats(&self) -> bool {
        is_on(self, ICEBERG_COMPATIBLE) || self.wants_hudi_timeline()
    }
}

/// Sets the properties that the others need, unless they are set.
pub(crate) fn imply(metadata: &mut Metadata) {
    if metadata.wants_iceberg_metadata() {
        metadata.configuration.entry(ICEBERG_COMPATIBLE.into()).or_insert("true".into());
    }
    if is_on(metadata, ICEBERG_COMPATIBLE) {
        metadata.configuration.entry(COLUMN_MAPPING.into()).or_insert("name".into());
    }
}

pub(crate) fn check(metadata: &Metadata, columns: &SchemaJson) -> Result<(), String> {
    let refuse = |needs: String| Err(format!("a table that Iceberg can read {needs}"));
    if !is_on(metadata, ICEBERG_COMPATIBLE) {
        return match metadata.wants_iceberg_metadata() {
            true => refuse(format!("needs {ICEBERG_COMPATIBLE}; set it to true")),
            false => Ok(()),
        };
    }
    if properties::column_mapping(metadata).is_none() {
        return refuse(format!("needs column mapping; set {COLUMN_MAPPING} to name"));
    }
    if is_on(metadata, properties::DELETION_VECTORS) {
        let property = properties::DELETION_VECTORS;
        return refuse(format!("has no deletion vectors; set {property} to false"));
    }
    for name in ["variant", "void"] {
        if let Some(column) = columns.of_type(name) {
            return refuse(format!("has no {name} columns; drop or cast `{column}`"));
        }
    }
    for (path, field) in columns.all() {
        if let Some(change) = widening::changes(field).find(|change| !is_promotion(change)) {
            let (column, from, to) = (path.join("."), &change["fromType"], &change["toType"]);
            return refuse(format!("cannot widen `{column}` from {from} to {to}; add a column"));
        }
    }
    Ok(())
}

/// The protocol lets a table be replaced by one with the same partition columns, or with none.
pub(crate) fn check_partitioning(old: &Metadata, new: &Metadata) -> Result<(), String> {
    let [old, new] = [old, new].map(|it| it.partition_columns.join(", ").to_lowercase());
    if old.is_empty() || new.is_empty() || old == new {
        return Ok(());
    }
    Err(format!("a table that Iceberg can read keeps its partition columns; partition by {old}"))
}

/// Whether Iceberg too reads old files in the new type.
fn is_promotion(change: &Value) -> bool {
    use DataType::*;
    match ["fromType", "toType"].map(|key| change[key].as_str().and_then(primitive)) {
        [Some(Int8 | Int16 | Int32), Some(Int16 | Int32 | Int64)] => true,
        [Some(Float32), Some(Float64)] => true,
        [Some(Decimal128(_, before)), Some(Decimal128(_, after))] => before == after,
        _ => false,
    }
}
