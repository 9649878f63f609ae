//! A Delta table's columns and partitioning, in Iceberg's terms.

use photic::Snapshot;
use photic::arrow::datatypes::{DataType, Field, Fields};
use serde_json::{Value, json};

use super::Fault;

/// Iceberg numbers partition fields from here.
const FIRST_PARTITION_ID: usize = 1000;

/// The ids that Iceberg keeps for a row's id and for the version that last changed it.
const ROW_IDS: [i32; 2] = [2_147_483_540, 2_147_483_539];

pub(super) struct Layout {
    /// Without its id.
    pub(super) schema: Value,
    /// The id of each physical name.
    name_mapping: Vec<Value>,
    pub(super) last_column_id: i32,
    /// The id of each of the table's columns.
    pub(super) ids: Vec<i32>,
    /// The places of the partition columns.
    pub(super) partition_columns: Vec<usize>,
}

impl Layout {
    pub(super) fn of(table: &Snapshot) -> Result<Self, Fault> {
        let (columns, physical) = (table.schema(), table.physical_schema().fields());
        let partitions = table.partition_columns().iter().map(|name| columns.index_of(name));
        let last_id = table.metadata().configuration.get("delta.columnMapping.maxColumnId");
        let tracking = table.metadata().row_tracking_columns().into_iter().flatten().zip(ROW_IDS);
        let tracking = tracking.map(|(name, id)| Ok(json!({"field-id": id, "names": [name]})));
        let mappings = physical.iter().map(|column| name_mapping(column)).chain(tracking);
        Ok(Self {
            schema: struct_type(columns.fields(), physical)?,
            name_mapping: mappings.collect::<Result<_, _>>()?,
            last_column_id: last_id.ok_or("the table has no column mapping")?.parse()?,
            ids: physical.iter().map(|it| id(it)).collect::<Result<_, _>>()?,
            partition_columns: partitions.collect::<Result<_, _>>()?,
        })
    }

    /// With the columns that only the `earlier` mapping has, since old files still hold them.
    pub(super) fn name_mapping(&self, earlier: &Value) -> Value {
        let mut mapping = self.name_mapping.clone().into();
        keep_dropped(&mut mapping, earlier);
        mapping
    }

    /// Each partition column's place, with the id of its partition field.
    pub(super) fn partition_fields(&self) -> impl Iterator<Item = (usize, usize)> {
        self.partition_columns.iter().copied().zip(FIRST_PARTITION_ID..)
    }

    pub(super) fn partition_spec(&self) -> Value {
        let field = |(at, id): (usize, usize)| {
            let name = &self.schema["fields"][at]["name"];
            json!({"source-id": self.ids[at], "field-id": id, "name": name, "transform": "identity"})
        };
        self.partition_fields().map(field).collect()
    }

    pub(super) fn last_partition_id(&self) -> usize {
        FIRST_PARTITION_ID + self.partition_columns.len() - 1
    }
}

fn id(physical: &Field) -> Result<i32, Fault> {
    let id = physical.metadata().get("PARQUET:field_id");
    Ok(id.ok_or_else(|| format!("`{}` has no field id", physical.name()))?.parse()?)
}

/// The members of a struct, the element of a list, or the key and value of a map.
fn children(field: &Field) -> Fields {
    match field.data_type() {
        DataType::Struct(members) => members.clone(),
        DataType::List(element) => [element.clone()].into(),
        DataType::Map(entries, _) => children(entries),
        _ => Fields::empty(),
    }
}

fn name_mapping(physical: &Field) -> Result<Value, Fault> {
    let fields: Result<Vec<_>, _> = children(physical).iter().map(|it| name_mapping(it)).collect();
    Ok(json!({"field-id": id(physical)?, "names": [physical.name()], "fields": fields?}))
}

fn keep_dropped(mapping: &mut Value, earlier: &Value) {
    let Some(fields) = mapping.as_array_mut() else { return };
    for old in earlier.as_array().into_iter().flatten() {
        match fields.iter_mut().find(|field| field["names"] == old["names"]) {
            Some(field) => {
                field.get_mut("fields").into_iter().for_each(|it| keep_dropped(it, &old["fields"]))
            }
            None => fields.push(old.clone()),
        }
    }
}

fn struct_type(logical: &Fields, physical: &Fields) -> Result<Value, Fault> {
    let fields = logical.iter().zip(physical).map(|(logical, physical)| {
        Ok(json!({
            "id": id(physical)?,
            "name": logical.name(),
            "required": !logical.is_nullable(),
            "type": type_of(logical, physical)?,
        }))
    });
    Ok(json!({"type": "struct", "fields": fields.collect::<Result<Value, Fault>>()?}))
}

fn type_of(logical: &Field, physical: &Field) -> Result<Value, Fault> {
    use DataType::*;
    let (inner, stored) = (children(logical), children(physical));
    Ok(match logical.data_type() {
        Boolean => "boolean".into(),
        Int8 | Int16 | Int32 => "int".into(),
        Int64 => "long".into(),
        Float32 => "float".into(),
        Float64 => "double".into(),
        Decimal128(precision, scale) => format!("decimal({precision}, {scale})").into(),
        Utf8 | Utf8View => "string".into(),
        Binary | BinaryView => "binary".into(),
        Date32 => "date".into(),
        Timestamp(_, Some(_)) => "timestamptz".into(),
        Timestamp(_, None) => "timestamp".into(),
        Struct(_) => struct_type(&inner, &stored)?,
        List(_) => json!({
            "type": "list",
            "element-id": id(&stored[0])?,
            "element": type_of(&inner[0], &stored[0])?,
            "element-required": !inner[0].is_nullable(),
        }),
        Map(..) => json!({
            "type": "map",
            "key-id": id(&stored[0])?,
            "key": type_of(&inner[0], &stored[0])?,
            "value-id": id(&stored[1])?,
            "value": type_of(&inner[1], &stored[1])?,
            "value-required": !inner[1].is_nullable(),
        }),
        other => return Err(format!("Iceberg lacks `{}`'s type, {other}", logical.name()).into()),
    })
}
