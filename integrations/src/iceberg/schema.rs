//! A Delta table's columns and partitioning, in Iceberg's terms.

use photic::Snapshot;
use photic::arrow::datatypes::{DataType, Field, Fields};
use serde_json::{Value, json};

use super::metadata::TableMetadata;
use super::partition_spec::{PartitionField, PartitionSpec};
use crate::fault::Fault;

/// Iceberg numbers partition fields from here.
const FIRST_PARTITION_ID: usize = 1000;

/// The ids that Iceberg keeps for a row's id and for the version that last changed it.
const ROW_IDS: [i32; 2] = [2_147_483_540, 2_147_483_539];

pub(super) struct Layout {
    pub(super) schema: Value,
    pub(super) schema_id: u64,
    /// The id of each physical name, with those of dropped columns, which old files still hold.
    pub(super) name_mapping: Value,
    /// Whether each physical name has the id that it had, so that older snapshots read the same.
    pub(super) keeps_ids: bool,
    pub(super) last_column_id: i32,
    /// The id of each of the table's columns.
    pub(super) ids: Vec<i32>,
    /// The places of the partition columns.
    pub(super) partition_columns: Vec<usize>,
    pub(super) spec: PartitionSpec,
    pub(super) last_partition_id: usize,
}

impl Layout {
    /// A schema, a spec or a partition field keeps its id from `earlier`, or gets one never used.
    pub(super) fn of(table: &Snapshot, earlier: Option<&TableMetadata>) -> Result<Self, Fault> {
        let (columns, physical) = (table.schema(), table.physical_schema().fields());
        let ids: Vec<_> = physical.iter().map(|it| id(it)).collect::<Result<_, _>>()?;
        let partitions = table.partition_columns().iter().map(|name| columns.index_of(name));
        let partition_columns: Vec<_> = partitions.collect::<Result<_, _>>()?;
        let sources = partition_columns.iter().map(|&at| (ids[at], columns.field(at).name()));
        let (spec, last_partition_id) = partition_spec(sources, earlier);

        let mut schema = struct_type(columns.fields(), physical)?;
        let schema_id = earlier.map(TableMetadata::schema).map_or(0, |old| {
            old["schema-id"].as_u64().unwrap_or(0) + u64::from(old["fields"] != schema["fields"])
        });
        schema["schema-id"] = schema_id.into();

        let tracking = table.metadata().row_tracking_columns().into_iter().flatten().zip(ROW_IDS);
        let tracking = tracking.map(|(name, id)| Ok(json!({"field-id": id, "names": [name]})));
        let mappings = physical.iter().map(|column| name_mapping(column)).chain(tracking);
        let mut name_mapping: Value = mappings.collect::<Result<_, _>>()?;
        let keeps_ids =
            earlier.is_none_or(|it| keep_dropped(&mut name_mapping, &it.name_mapping()));

        let last_id = table.metadata().configuration.get("delta.columnMapping.maxColumnId");
        Ok(Self {
            schema,
            schema_id,
            name_mapping,
            keeps_ids,
            last_column_id: last_id.ok_or("the table has no column mapping")?.parse()?,
            ids,
            partition_columns,
            spec,
            last_partition_id,
        })
    }

    /// Each partition column's place, with the id of its partition field.
    pub(super) fn partition_fields(&self) -> impl Iterator<Item = (usize, usize)> {
        self.partition_columns.iter().copied().zip(self.spec.fields.iter().map(|it| it.field_id))
    }
}

/// The spec for columns with these ids and names, and the highest id of any partition field so far.
fn partition_spec<'a>(
    sources: impl Iterator<Item = (i32, &'a String)>,
    earlier: Option<&TableMetadata>,
) -> (PartitionSpec, usize) {
    let old = earlier.map(TableMetadata::partition_spec);
    let mut last_id = earlier.map_or(FIRST_PARTITION_ID - 1, |it| it.last_partition_id);
    let field = |(source_id, name): (i32, &String)| {
        let known = old.and_then(|old| old.fields.iter().find(|it| it.source_id == source_id));
        last_id += usize::from(known.is_none());
        let field_id = known.map_or(last_id, |it| it.field_id);
        PartitionField { source_id, field_id, name: name.clone(), transform: "identity".into() }
    };
    let fields: Vec<_> = sources.map(field).collect();
    let ids = |of: &[PartitionField]| of.iter().map(|it| it.field_id).collect::<Vec<_>>();
    let spec_id = old.map_or(0, |old| old.spec_id + i32::from(ids(&old.fields) != ids(&fields)));
    (PartitionSpec { spec_id, fields }, last_id)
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

/// Adds the names that only `earlier` has. Returns whether the others have the same ids in both.
fn keep_dropped(mapping: &mut Value, earlier: &Value) -> bool {
    let Some(fields) = mapping.as_array_mut() else { return true };
    let mut keeps_ids = true;
    for old in earlier.as_array().into_iter().flatten() {
        match fields.iter_mut().find(|field| field["names"] == old["names"]) {
            Some(field) => {
                keeps_ids &= field["field-id"] == old["field-id"];
                keeps_ids &=
                    field.get_mut("fields").is_none_or(|it| keep_dropped(it, &old["fields"]));
            }
            None => fields.push(old.clone()),
        }
    }
    keeps_ids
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
