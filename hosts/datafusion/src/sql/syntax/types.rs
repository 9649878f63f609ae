//! Delta's types, by Spark's names.

use datafusion::arrow::datatypes::{DataType, Field, TimeUnit};
use datafusion::sql::sqlparser::ast::{
    self, ArrayElemTypeDef, CharacterLength, ExactNumberInfo, TimezoneInfo,
};
use datafusion::sql::sqlparser::parser::Parser;
use photic::txlog::{DECLARED_TYPE, Length};

use crate::sql::error::Error;

/// The digits of a bare `DECIMAL`.
const DEFAULT_PRECISION: u64 = 10;

/// Reads a type, and gives a column of it that allows NULL.
pub(crate) fn parse_type(parser: &mut Parser, column: &str) -> Result<Field, Error> {
    let declared = parser.parse_data_type()?;
    let Some(data_type) = data_type(&declared) else {
        let cause = format!("Delta has no type {declared}");
        return Err(Error::invalid(format!("{cause}; give column `{column}` another")));
    };
    let mut field = Field::new(column, data_type, true);
    if let Some(text) = with_lengths(&declared) {
        field.metadata_mut().insert(DECLARED_TYPE.to_owned(), text);
    }
    Ok(field)
}

/// Where the type has `char(n)` or `varchar(n)`, if anywhere. The log fills in its other parts.
pub(crate) fn with_lengths(declared: &ast::DataType) -> Option<String> {
    use CharacterLength::IntegerLength;
    use ast::DataType::*;
    Some(match declared {
        Varchar(Some(IntegerLength { length, .. }))
        | CharacterVarying(Some(IntegerLength { length, .. })) => {
            Length::Varchar(*length as usize).to_string()
        }
        Char(Some(IntegerLength { length, .. }))
        | Character(Some(IntegerLength { length, .. })) => {
            Length::Char(*length as usize).to_string()
        }
        Array(
            ArrayElemTypeDef::AngleBracket(element)
            | ArrayElemTypeDef::SquareBracket(element, None),
        ) => format!("array<{}>", with_lengths(element)?),
        Map(key, value, _) => match (with_lengths(key), with_lengths(value)) {
            (None, None) => return None,
            (key, value) => {
                format!("map<{},{}>", key.unwrap_or_default(), value.unwrap_or_default())
            }
        },
        Struct(fields, _) => {
            let fields = fields.iter().filter_map(|field| {
                let name = field.field_name.as_ref()?.value.replace('`', "``");
                Some(format!("`{name}`:{}", with_lengths(&field.field_type)?))
            });
            format!("struct<{}>", fields.reduce(|all, next| format!("{all},{next}"))?)
        }
        _ => return None,
    })
}

pub(crate) fn data_type(declared: &ast::DataType) -> Option<DataType> {
    use ast::DataType::*;
    let timestamp =
        |zone: Option<&str>| DataType::Timestamp(TimeUnit::Microsecond, zone.map(Into::into));
    let field = |name: &str, declared| Some(Field::new(name, data_type(declared)?, true));
    Some(match declared {
        Boolean | Bool => DataType::Boolean,
        TinyInt(_) => DataType::Int8,
        SmallInt(_) | Int2(_) => DataType::Int16,
        Int(_) | Integer(_) | Int4(_) => DataType::Int32,
        BigInt(_) | Int8(_) => DataType::Int64,
        Float(ExactNumberInfo::None) | Real | Float4 => DataType::Float32,
        Double(ExactNumberInfo::None) | DoublePrecision | Float8 => DataType::Float64,
        Decimal(digits) | Dec(digits) | Numeric(digits) => {
            let (precision, scale) = match *digits {
                ExactNumberInfo::None => (DEFAULT_PRECISION, 0),
                ExactNumberInfo::Precision(precision) => (precision, 0),
                ExactNumberInfo::PrecisionAndScale(precision, scale) => (precision, scale),
            };
            let fits = (1..=38).contains(&precision) && (0..=precision as i64).contains(&scale);
            fits.then_some(DataType::Decimal128(precision as u8, scale as i8))?
        }
        String(_) | Text | Varchar(_) | CharacterVarying(_) | Char(_) | Character(_) => {
            DataType::Utf8
        }
        Binary(None) | Varbinary(None) | Bytea | Blob(None) => DataType::Binary,
        Date => DataType::Date32,
        TimestampNtz(None | Some(6)) | Timestamp(None | Some(6), TimezoneInfo::WithoutTimeZone) => {
            timestamp(None)
        }
        Timestamp(None | Some(6), _) => timestamp(Some("UTC")),
        Array(
            ArrayElemTypeDef::AngleBracket(element)
            | ArrayElemTypeDef::SquareBracket(element, None),
        ) => DataType::List(field("element", element)?.into()),
        Map(key, value, _) => {
            let pair = vec![field("key", key)?.with_nullable(false), field("value", value)?];
            DataType::Map(Field::new_struct("key_value", pair, false).into(), false)
        }
        Struct(fields, _) => {
            let fields = fields.iter();
            let fields = fields.map(|m| field(&m.field_name.as_ref()?.value, &m.field_type));
            DataType::Struct(fields.collect::<Option<_>>()?)
        }
        Custom(name, modifiers) if modifiers.is_empty() => {
            match name.to_string().to_ascii_lowercase().as_str() {
                "variant" => photic::kernels::variant_type(),
                "byte" => DataType::Int8,
                "short" => DataType::Int16,
                "timestamp_ltz" => timestamp(Some("UTC")),
                _ => return None,
            }
        }
        _ => return None,
    })
}
