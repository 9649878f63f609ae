//! Arrow's types by their names in SQL.

use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{Field, TimeUnit};

/// As `typeof` gives it, such as `array<struct<id:bigint>>`.
pub fn type_name(data_type: &DataType) -> String {
    name_in(data_type, str::to_ascii_lowercase)
}

/// As a statement or an error writes it, such as `ARRAY<STRUCT<id:BIGINT>>`.
pub fn sql_type(data_type: &DataType) -> String {
    name_in(data_type, str::to_owned)
}

fn name_in(data_type: &DataType, case: fn(&str) -> String) -> String {
    let of = |field: &Field| name_in(field.data_type(), case);
    let generic = |name, parts: Vec<String>| format!("{}<{}>", case(name), parts.join(","));
    case(match data_type {
        Null => "VOID",
        Boolean => "BOOLEAN",
        Int8 => "TINYINT",
        Int16 => "SMALLINT",
        Int32 => "INT",
        Int64 => "BIGINT",
        UInt8 => "TINYINT UNSIGNED",
        UInt16 => "SMALLINT UNSIGNED",
        UInt32 => "INT UNSIGNED",
        UInt64 => "BIGINT UNSIGNED",
        Float16 => "HALF FLOAT",
        Float32 => "FLOAT",
        Float64 => "DOUBLE",
        Utf8 | LargeUtf8 | Utf8View => "STRING",
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => "BINARY",
        Date32 | Date64 => "DATE",
        Time32(_) | Time64(_) => "TIME",
        Timestamp(TimeUnit::Nanosecond, Some(_)) => "TIMESTAMP(9)",
        Timestamp(TimeUnit::Nanosecond, None) => "TIMESTAMP_NTZ(9)",
        Timestamp(_, Some(_)) => "TIMESTAMP",
        Timestamp(_, None) => "TIMESTAMP_NTZ",
        Duration(TimeUnit::Second) => "INTERVAL DAY",
        Duration(TimeUnit::Millisecond) => "INTERVAL DAY TO MINUTE",
        Duration(_) => "INTERVAL DAY TO SECOND",
        Interval(_) => "INTERVAL",
        Union(..) => "UNION",
        Decimal32(digits, places)
        | Decimal64(digits, places)
        | Decimal128(digits, places)
        | Decimal256(digits, places) => return case(&format!("DECIMAL({digits},{places})")),
        Dictionary(_, values) => return name_in(values, case),
        RunEndEncoded(_, values) => return of(values),
        List(item)
        | LargeList(item)
        | ListView(item)
        | LargeListView(item)
        | FixedSizeList(item, _) => {
            return generic("ARRAY", vec![of(item)]);
        }
        Map(entries, _) => {
            let Struct(halves) = entries.data_type() else { return case("MAP") };
            return generic("MAP", halves.iter().map(|half| of(half)).collect());
        }
        _ if crate::is_variant(data_type) => "VARIANT",
        Struct(fields) => {
            let fields = fields.iter().map(|field| format!("{}:{}", field.name(), of(field)));
            return generic("STRUCT", fields.collect());
        }
    })
}
