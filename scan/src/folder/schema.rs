//! Merges the schemas of a folder's files, at every depth.
//!
//! Where two types have no wider one the first stays, and a scan of that column refuses the file
//! that does not fit. The other columns can still be read.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use photic_kernels::with_variant_types;

use crate::adapt::{Widening, element, entry_fields, find_field, in_zone_of};
use crate::footer::Footer;

/// Every column and struct field of any file, in the widest type that it has.
pub(crate) fn merged_schema(footers: &[Arc<Footer>]) -> SchemaRef {
    let mut layouts: Vec<_> = footers.iter().map(|footer| &footer.fields).collect();
    layouts.dedup();
    let layouts = layouts.into_iter().map(|own| own.iter().map(with_variant_types).collect());
    let all = layouts.fold(Fields::empty(), |all, own| merged_fields(&all, &own));
    let nullable = |field: &FieldRef| Field::new(field.name(), field.data_type().clone(), true);
    Arc::new(Schema::new(all.iter().map(nullable).collect::<Fields>()))
}

fn merged_fields(known: &Fields, found: &Fields) -> Fields {
    let optional = |field: &FieldRef| Arc::new(Field::clone(field).with_nullable(true));
    let (mut all, mut is_new) = (Vec::new(), vec![true; found.len()]);
    for field in known {
        all.push(match find_field(found, field.name()) {
            Some(at) => {
                is_new[at] = false;
                merged_field(field, &found[at])
            }
            None => optional(field),
        });
    }
    all.extend(found.iter().zip(is_new).filter(|(_, is_new)| *is_new).map(|(it, _)| optional(it)));
    all.into()
}

fn merged_field(known: &FieldRef, found: &FieldRef) -> FieldRef {
    let data_type = merged_type(known.data_type(), found.data_type());
    let nullable = known.is_nullable() || found.is_nullable();
    Arc::new(Field::clone(known).with_data_type(data_type).with_nullable(nullable))
}

fn merged_type(known: &DataType, found: &DataType) -> DataType {
    use DataType::*;
    match (known, found) {
        _ if known == found => known.clone(),
        (Null, other) | (other, Null) => other.clone(),
        (Dictionary(_, known), _) => merged_type(known, found),
        (_, Dictionary(_, found)) => merged_type(known, found),
        (Struct(known), Struct(found)) => Struct(merged_fields(known, found)),
        (Map(known, _), Map(found, _)) => {
            let (ours, theirs) = (entry_fields(known), entry_fields(found));
            let halves = ours.iter().zip(&theirs).map(|(ours, theirs)| merged_field(ours, theirs));
            Map(Arc::new(Field::clone(known).with_data_type(Struct(halves.collect()))), false)
        }
        _ if let Some((known, found)) = element(known).zip(element(found)) => {
            List(merged_field(known, found))
        }
        _ => {
            let found = in_zone_of(found, known);
            if Widening::between(known, &found).is_some() { found } else { known.clone() }
        }
    }
}
