//! Columns as Delta declares them, `name TYPE [NOT NULL]`, with Spark's names for the types.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef, TimeUnit};
use datafusion::sql::sqlparser::ast::{
    self, ArrayElemTypeDef, ColumnOption, ExactNumberInfo, TimezoneInfo,
};
use datafusion::sql::sqlparser::dialect::SparkSqlDialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;

use super::parse_list;
use crate::Error;

/// The digits of a bare `DECIMAL`.
const DEFAULT_PRECISION: u64 = 10;

/// Reads `(column, ...)`.
pub(super) fn parse_columns(parser: &mut Parser) -> Result<Vec<Field>, Error> {
    // Only Spark's dialect has `MAP<K, V>`, so the list goes to a parser of its own.
    let (mut tokens, mut depth) = (Vec::new(), 0);
    while tokens.is_empty() || depth > 0 && *parser.peek_token_ref() != Token::EOF {
        let next = parser.next_token();
        depth += i32::from(next == Token::LParen) - i32::from(next == Token::RParen);
        tokens.push(next);
    }
    parse_list(&mut Parser::new(&SparkSqlDialect).with_tokens_with_locations(tokens), parse_column)
}

pub(super) fn parse_column(parser: &mut Parser) -> Result<Field, Error> {
    let column = parser.parse_column_def()?;
    let name = column.name.value;
    let Some(data_type) = data_type(&column.data_type) else {
        let cause = format!("Delta has no type {}", column.data_type);
        return Err(Error::invalid(format!("{cause}; give column `{name}` another")));
    };
    let mut field = Field::new(&name, data_type, true);
    for option in column.options {
        match option.option {
            ColumnOption::Null => {}
            ColumnOption::NotNull => field.set_nullable(false),
            other => {
                let cause = format!("column `{name}` has `{other}`, which Photic lacks");
                return Err(Error::invalid(format!("{cause}; leave it out")));
            }
        }
    }
    Ok(field)
}

fn data_type(declared: &ast::DataType) -> Option<DataType> {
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
        Struct(members, _) => {
            let members = members.iter();
            let members = members.map(|m| field(&m.field_name.as_ref()?.value, &m.field_type));
            DataType::Struct(members.collect::<Option<_>>()?)
        }
        Custom(name, modifiers) if modifiers.is_empty() => {
            match name.to_string().to_ascii_lowercase().as_str() {
                "byte" => DataType::Int8,
                "short" => DataType::Int16,
                "timestamp_ltz" => timestamp(Some("UTC")),
                _ => return None,
            }
        }
        _ => return None,
    })
}

/// The column that a table takes from a query's `field`. That these rows have no NULL is no rule
/// for later ones.
pub(super) fn allowing_nulls(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Struct(members) => DataType::Struct(members.iter().map(allowing_nulls).collect()),
        DataType::List(element)
        | DataType::LargeList(element)
        | DataType::FixedSizeList(element, _) => DataType::List(allowing_nulls(element)),
        DataType::Map(entries, _) if let DataType::Struct(pair) = entries.data_type() => {
            let pair = vec![pair[0].clone(), allowing_nulls(&pair[1])];
            DataType::Map(Field::new_struct(entries.name(), pair, false).into(), false)
        }
        other => other.clone(),
    };
    Arc::new(Field::new(field.name(), data_type, true))
}
