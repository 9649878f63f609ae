//! Inspects and edits a schema as Delta's JSON, so that field metadata we do not know survives.

use arrow::datatypes::{DataType, FieldRef, Fields};
use photic_parquet::same_name;
use serde_json::Value;

use super::identity::{HIGH_WATER_MARK, START, STEP};
use super::lengths;
use super::table_schema::to_json;
use super::types::{INNER_IDS, INNER_TYPES};

const ID: &str = "delta.columnMapping.id";
const PHYSICAL_NAME: &str = "delta.columnMapping.physicalName";

/// A table's columns, as `schemaString` has them, but with their [`lengths`] unfolded.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct SchemaJson(Value);

/// Where a column is, or a part of an array or a map.
pub(crate) struct Place {
    /// The path to it, as the schema spells it.
    pub(crate) names: Vec<String>,
    /// The end of that path that lies below the nearest field, such as `element`.
    pub(crate) inner: Vec<String>,
    /// JSON pointers to that field, and to the type.
    field: String,
    data_type: String,
}

impl SchemaJson {
    pub(crate) fn parse(schema_string: &str) -> Result<Self, String> {
        let json = serde_json::from_str(schema_string);
        let mut json = json.map_err(|cause| format!("the schema is not JSON: {cause}"))?;
        lengths::unfold(&mut json);
        Ok(Self(json))
    }

    /// Each column gets the Delta type that can hold its Arrow type.
    pub(crate) fn from_arrow(fields: &Fields) -> Result<Self, String> {
        to_json(fields).map(Self)
    }

    pub(crate) fn to_schema_string(&self) -> String {
        let mut json = self.0.clone();
        // A field that has just been added still has its length in its metadata.
        lengths::unfold(&mut json);
        lengths::fold(&mut json);
        json.to_string()
    }

    /// Every field at any depth, with the names that lead to it.
    pub(crate) fn all(&self) -> Vec<(Vec<&str>, &Value)> {
        let mut found = Vec::new();
        collect_fields(&self.0, &[], &mut found);
        found
    }

    /// The dotted name of a column that holds the primitive type `name`, if there is one.
    pub(crate) fn of_type(&self, name: &str) -> Option<String> {
        let found = self.all().into_iter().find(|(_, field)| holds(&field["type"], name));
        found.map(|(path, _)| path.join("."))
    }

    pub(crate) fn find(&self, path: &[String]) -> Result<Place, String> {
        let (names, inner, field, data_type) = Default::default();
        let mut place = Place { names, inner, field, data_type };
        for name in path {
            let (parent, part) = (self.type_at(&place), name.to_lowercase());
            let members = parent["fields"].as_array().into_iter().flatten();
            let members: Vec<_> = members.filter_map(|member| member["name"].as_str()).collect();
            if let Some(at) = members.iter().position(|member| same_name(member, name)) {
                place.names.push(members[at].to_owned());
                place.inner.clear();
                place.field = format!("{}/fields/{at}", place.data_type);
                place.data_type = format!("{}/type", place.field);
            } else if let Some(key) = INNER_TYPES.iter().find(|key| **key == format!("{part}Type"))
                && parent.get(key).is_some()
            {
                place.data_type = format!("{}/{key}", place.data_type);
                place.names.push(part.clone());
                place.inner.push(part);
            } else {
                let remedy = match members.join(", ") {
                    members if members.is_empty() => "check its path".to_owned(),
                    members => format!("choose one of {members}"),
                };
                return Err(format!("there is no column `{}`; {remedy}", path.join(".")));
            }
        }
        if path.is_empty() { Err("a column has no name; give one".to_owned()) } else { Ok(place) }
    }

    pub(crate) fn type_at(&self, place: &Place) -> &Value {
        self.0.pointer(&place.data_type).unwrap_or(&Value::Null)
    }

    pub(crate) fn type_mut(&mut self, place: &Place) -> &mut Value {
        self.0.pointer_mut(&place.data_type).expect("the place was found in this schema")
    }

    pub(crate) fn field_mut(&mut self, place: &Place) -> &mut Value {
        self.0.pointer_mut(&place.field).expect("the place was found in this schema")
    }

    /// The entry `key` of the field's metadata, which is null if it is new.
    pub(crate) fn metadata_mut(&mut self, place: &Place, key: &str) -> &mut Value {
        let metadata = &mut self.field_mut(place)["metadata"];
        if !metadata.is_object() {
            *metadata = Value::Null;
        }
        &mut metadata[key]
    }

    /// The fields of the struct at `path`, or with none the table's.
    pub(crate) fn members_mut(&mut self, path: &[String]) -> Result<&mut Vec<Value>, String> {
        let parent = if path.is_empty() { &mut self.0 } else { self.type_mut(&self.find(path)?) };
        let members = parent.get_mut("fields").and_then(Value::as_array_mut);
        members.ok_or_else(|| format!("`{}` is not a struct; name one that is", path.join(".")))
    }

    /// Appends the fields that are missing, at any depth. Old rows lack them, so they are nullable.
    pub(crate) fn merge(&mut self, fields: &Fields) -> Result<(), String> {
        merge_type(&mut self.0, &DataType::Struct(fields.clone()))
    }

    /// Takes the entries whose keys pass `test` out of every field's metadata. Returns whether any did.
    pub(crate) fn remove_metadata(&mut self, test: impl Fn(&str) -> bool) -> bool {
        let before = self.0.clone();
        edit_fields(&mut self.0, &mut |field| {
            if let Some(Value::Object(entries)) = field.get_mut("metadata") {
                entries.retain(|key, _| !test(key));
            }
        });
        self.0 != before
    }

    /// Makes each identity column go on from where it is in `later`. Returns whether any moved.
    pub(crate) fn keep_identity_marks(&mut self, later: &Self) -> bool {
        let identity =
            |field: &Value| field["metadata"].get(PHYSICAL_NAME).unwrap_or(&field["name"]).clone();
        let (later, mut has_moved) = (later.all(), false);
        edit_fields(&mut self.0, &mut |field| {
            let step = field["metadata"][STEP].as_i64();
            let same =
                later.iter().find(|(path, it)| path.len() == 1 && identity(it) == identity(field));
            let is_same_sequence = |it: &Value| {
                [START, STEP].iter().all(|key| it["metadata"][key] == field["metadata"][key])
            };
            let same = same.filter(|(_, it)| is_same_sequence(it));
            let mark = same.and_then(|(_, it)| it["metadata"][HIGH_WATER_MARK].as_i64());
            let own = field["metadata"][HIGH_WATER_MARK].as_i64();
            if let Some((step, mark)) = step.zip(mark)
                && own.is_none_or(|own| mark.cmp(&own) == step.cmp(&0))
            {
                field["metadata"][HIGH_WATER_MARK] = mark.into();
                has_moved = true;
            }
        });
        has_moved
    }

    /// Gives each field that has none an id above `max_id` and a physical name, made from its own
    /// name. Returns the highest id.
    pub(crate) fn map(&mut self, max_id: u64, physical_name: impl Fn(&str) -> String) -> u64 {
        let ids = self.all().into_iter().filter_map(|(_, field)| field["metadata"][ID].as_u64());
        let mut max_id = ids.fold(max_id, u64::max);
        edit_fields(&mut self.0, &mut |field| {
            if field["metadata"].get(ID).is_none() {
                max_id += 1;
                let name = physical_name(field["name"].as_str().unwrap_or_default());
                let mut metadata = field["metadata"].as_object().cloned().unwrap_or_default();
                metadata.insert(ID.to_owned(), max_id.into());
                metadata.insert(PHYSICAL_NAME.to_owned(), name.into());
                field["metadata"] = metadata.into();
            }
        });
        max_id
    }

    /// Gives each element, key and value that has none an id above `max_id`. Returns the highest.
    pub(crate) fn number_inner_types(&mut self, max_id: u64) -> u64 {
        let given =
            self.all().into_iter().filter_map(|(_, it)| it["metadata"][INNER_IDS].as_object());
        let mut max_id = given.flatten().filter_map(|(_, id)| id.as_u64()).fold(max_id, u64::max);
        edit_fields(&mut self.0, &mut |field| {
            let name = field["metadata"][PHYSICAL_NAME].as_str().unwrap_or_default();
            let mut ids = field["metadata"][INNER_IDS].as_object().cloned().unwrap_or_default();
            for path in inner_paths(name, &field["type"]) {
                ids.entry(path).or_insert_with(|| {
                    max_id += 1;
                    max_id.into()
                });
            }
            if !ids.is_empty() {
                field["metadata"][INNER_IDS] = ids.into();
            }
        });
        max_id
    }
}

/// Such as `name.value` and `name.value.element`, down to the next struct.
fn inner_paths(path: &str, data_type: &Value) -> Vec<String> {
    let paths = INNER_TYPES.iter().filter_map(|key| {
        let path = format!("{path}.{}", key.trim_end_matches("Type"));
        let deeper = inner_paths(&path, data_type.get(key)?);
        Some([path].into_iter().chain(deeper))
    });
    paths.flatten().collect()
}

fn collect_fields<'a>(
    data_type: &'a Value,
    parents: &[&'a str],
    found: &mut Vec<(Vec<&'a str>, &'a Value)>,
) {
    for field in data_type["fields"].as_array().into_iter().flatten() {
        let path = [parents, &[field["name"].as_str().unwrap_or_default()]].concat();
        found.push((path.clone(), field));
        collect_fields(&field["type"], &path, found);
    }
    for inner in INNER_TYPES.iter().filter_map(|key| data_type.get(key)) {
        collect_fields(inner, parents, found);
    }
}

fn edit_fields(data_type: &mut Value, edit: &mut impl FnMut(&mut Value)) {
    let fields = data_type.get_mut("fields").and_then(Value::as_array_mut);
    for field in fields.into_iter().flatten().filter(|field| field.is_object()) {
        edit(field);
        edit_fields(&mut field["type"], edit);
    }
    for key in INNER_TYPES {
        if let Some(inner) = data_type.get_mut(key) {
            edit_fields(inner, edit);
        }
    }
}

fn holds(data_type: &Value, name: &str) -> bool {
    let mut inner_types = INNER_TYPES.iter().filter_map(|key| data_type.get(key));
    data_type == name || inner_types.any(|inner| holds(inner, name))
}

/// Where the two types differ in kind nothing is merged: the rows will fail to convert.
fn merge_type(ours: &mut Value, theirs: &DataType) -> Result<(), String> {
    let mut merge_inner = |key, theirs: &FieldRef| {
        ours.get_mut(key).map_or(Ok(()), |ours| merge_type(ours, theirs.data_type()))
    };
    match theirs {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            merge_inner("elementType", item)
        }
        DataType::Map(entries, _) if let DataType::Struct(pair) = entries.data_type() => {
            let mut sides = ["keyType", "valueType"].into_iter().zip(pair);
            sides.try_for_each(|(key, side)| merge_inner(key, side))
        }
        DataType::Dictionary(_, values) => merge_type(ours, values),
        DataType::Struct(theirs) if let Some(Value::Array(ours)) = ours.get_mut("fields") => {
            theirs.iter().try_for_each(|field| merge_field(ours, field))
        }
        _ => Ok(()),
    }
}

fn merge_field(ours: &mut Vec<Value>, theirs: &FieldRef) -> Result<(), String> {
    let name = theirs.name();
    let is_namesake = |ours: &&mut Value| ours["name"].as_str().is_some_and(|n| same_name(n, name));
    if let Some(ours) = ours.iter_mut().find(is_namesake) {
        return merge_type(&mut ours["type"], theirs.data_type());
    }
    let mut added = to_json(&vec![theirs.clone()].into())?;
    edit_fields(&mut added, &mut |field| field["nullable"] = true.into());
    ours.push(added["fields"][0].take());
    Ok(())
}
