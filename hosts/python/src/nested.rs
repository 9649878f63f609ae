//! Changes the types at the leaves of lists, maps and structs.

use std::sync::Arc;

use photic::arrow::datatypes::{DataType, FieldRef};

/// `field` with what `swap` gives in place of each type that has no others inside it.
pub(crate) fn with_leaves(
    field: &FieldRef,
    swap: &impl Fn(&DataType) -> Option<DataType>,
) -> FieldRef {
    use DataType::{FixedSizeList, LargeList, List, Map, Struct};
    let inner = |field: &FieldRef| with_leaves(field, swap);
    let data_type = match field.data_type() {
        Struct(fields) => Struct(fields.iter().map(inner).collect()),
        List(element) => List(inner(element)),
        LargeList(element) => LargeList(inner(element)),
        FixedSizeList(element, length) => FixedSizeList(inner(element), *length),
        Map(entries, is_sorted) => Map(inner(entries), *is_sorted),
        leaf => swap(leaf).unwrap_or_else(|| leaf.clone()),
    };
    with_type(field, data_type)
}

pub(crate) fn with_type(field: &FieldRef, data_type: DataType) -> FieldRef {
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}
