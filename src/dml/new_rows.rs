//! Makes the rows that a clause writes, out of its assignments and the old rows.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, RecordBatchOptions, StructArray};
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema};
use photic_txlog::same_name;

use crate::constraints::{as_kept, masked};
use crate::{Error, Result};

type Members = Vec<(String, ArrayRef)>;

/// The `old` columns, with each value put at its path. The writer checks the types.
pub(super) fn assemble<'a>(
    mut old: Members,
    values: impl Iterator<Item = (&'a [String], ArrayRef)>,
    rows: usize,
) -> Result<RecordBatch> {
    let mut assigned = Vec::new();
    for (path, value) in values {
        assign(&mut old, path, value)?;
        assigned.push(&path[0]);
    }
    let (fields, columns) = split(old);
    let marked = |field: &FieldRef| match assigned.contains(&field.name()) {
        true => Field::clone(field),
        false => as_kept(Field::clone(field)),
    };
    let fields: Fields = fields.iter().map(marked).collect();
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(Schema::new(fields).into(), columns, &options)?)
}

/// As in Spark, setting a field of a NULL struct makes a struct whose other fields are NULL.
fn assign(members: &mut Members, path: &[String], mut value: ArrayRef) -> Result<()> {
    let (name, rest) = path.split_first().expect("a column has a name");
    let old = members.iter().position(|(other, _)| same_name(other, name));
    let old = old.map(|at| members.swap_remove(at).1);
    if !rest.is_empty() {
        let mut inner = Members::new();
        if let Some(old) = old.as_ref().and_then(|old| old.as_struct_opt()) {
            for (field, member) in old.fields().iter().zip(old.columns()) {
                inner.push((field.name().clone(), masked(member, old)?));
            }
        }
        assign(&mut inner, rest, value)?;
        let (fields, columns) = split(inner);
        value = Arc::new(StructArray::try_new(fields, columns, None)?);
    }
    members.push((name.clone(), value));
    Ok(())
}

fn split(members: Members) -> (Fields, Vec<ArrayRef>) {
    let field = |(name, it): &(String, ArrayRef)| Field::new(name, it.data_type().clone(), true);
    (members.iter().map(field).collect(), members.into_iter().map(|(_, it)| it).collect())
}

/// Refuses a struct that lacks some of the `old` one's fields, which would be wiped.
pub(super) fn check_whole(name: &str, old: &DataType, new: &DataType) -> Result<()> {
    let (DataType::Struct(old), DataType::Struct(new)) = (old, new) else { return Ok(()) };
    old.iter().try_for_each(|old| {
        let name = format!("{name}.{}", old.name());
        match new.iter().find(|new| same_name(new.name(), old.name())) {
            Some(new) => check_whole(&name, old.data_type(), new.data_type()),
            None => Err(Error::invalid(format!(
                "the new value lacks `{name}`; give it every field, or set the others one by one"
            ))),
        }
    })
}

/// A column that holds just a value of `data_type` at `path`.
pub(super) fn column_for(path: &[String], data_type: &DataType) -> Field {
    let data_type = match &path[1..] {
        [] => data_type.clone(),
        rest => DataType::Struct(vec![column_for(rest, data_type)].into()),
    };
    Field::new(&path[0], data_type, true)
}

/// The field at `path`, under its dotted name.
pub(super) fn field_at(columns: &Fields, path: &[String]) -> Result<Field> {
    let (mut fields, mut found, none) = (columns, None, Fields::empty());
    for name in path {
        let Some(field) = fields.iter().find(|field| same_name(field.name(), name)) else {
            let names: Vec<_> = fields.iter().map(|field| field.name().as_str()).collect();
            let remedy = match names.join(", ") {
                names if names.is_empty() => "only a struct has fields".to_owned(),
                names => format!("choose one of {names}"),
            };
            let column = path.join(".");
            return Err(Error::invalid(format!("the table has no column `{column}`; {remedy}")));
        };
        found = Some(field.data_type().clone());
        fields = if let DataType::Struct(members) = field.data_type() { members } else { &none };
    }
    let found = found.ok_or_else(|| Error::invalid("a column has no name; give one".into()))?;
    Ok(Field::new(path.join("."), found, true))
}
