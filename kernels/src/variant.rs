//! The type `VARIANT`: a struct of the two binaries of Parquet's variant encoding.
//!
//! Expressions know a value only by its type, so the mark that tells a variant from any such struct is
//! inside the type. It is where Spark puts it when it gives a variant to Arrow.

use std::collections::HashMap;
use std::sync::LazyLock;

use arrow::datatypes::{DataType, Field};

const MARK: &str = "variant";

/// The type of variants.
pub fn variant_type() -> DataType {
    static TYPE: LazyLock<DataType> = LazyLock::new(|| {
        let [metadata, value] =
            ["metadata", "value"].map(|it| Field::new(it, DataType::Binary, false));
        let mark = HashMap::from([(MARK.to_owned(), "true".to_owned())]);
        DataType::Struct(vec![metadata.with_metadata(mark), value].into())
    });
    TYPE.clone()
}

/// Whether it is that type.
pub fn is_variant(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Struct(fields)
        if fields.first().is_some_and(|it| it.metadata().contains_key(MARK)) && *data_type == variant_type())
}

/// Whether it is that type, or has it at any depth.
pub fn holds_variant(data_type: &DataType) -> bool {
    match data_type {
        DataType::Struct(fields) => {
            is_variant(data_type) || fields.iter().any(|it| holds_variant(it.data_type()))
        }
        DataType::List(part) | DataType::Map(part, _) => holds_variant(part.data_type()),
        _ => false,
    }
}
