//! Columns as Delta declares them, with Spark's names for the types.
//!
//! ```sql
//! name TYPE [NOT NULL] [GENERATED ALWAYS AS (value)] [[CONSTRAINT name] CHECK (condition)]
//!     [COMMENT 'text']
//! ```
//!
//! A constraint may also stand in the list by itself.

use datafusion::arrow::datatypes::{DataType, Field, TimeUnit};
use datafusion::sql::sqlparser::ast::{
    self, ArrayElemTypeDef, CharacterLength, ExactNumberInfo, TimezoneInfo,
};
use datafusion::sql::sqlparser::dialect::SparkSqlDialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use photic::txlog::{DECLARED_TYPE, Length};

use super::{expect_words, is_word, parse_list, parse_string, parse_word, parse_words};
use crate::Error;
use crate::session::spark;

/// The digits of a bare `DECIMAL`.
const DEFAULT_PRECISION: u64 = 10;

#[derive(Default)]
pub(super) struct Columns {
    pub(super) fields: Vec<Field>,
    /// Names, and expressions in Spark's SQL.
    pub(super) constraints: Vec<(String, String)>,
    pub(super) generated: Vec<(String, String)>,
}

/// Reads `(column, ...)`.
pub(super) fn parse_columns(parser: &mut Parser) -> Result<Columns, Error> {
    // Only Spark's dialect has `MAP<K, V>`, so the list goes to a parser of its own.
    let parser = &mut Parser::new(&SparkSqlDialect).with_tokens_with_locations(bracketed(parser)?);
    let mut columns = Columns::default();
    parse_list(parser, |parser| match columns.parse_constraint(parser, "table")? {
        true => Ok(()),
        false => columns.parse_column(parser).map(drop),
    })?;
    Ok(columns)
}

impl Columns {
    /// Adds the column that is next, and returns its name.
    pub(super) fn parse_column(&mut self, parser: &mut Parser) -> Result<String, Error> {
        let name = parser.parse_identifier()?.value;
        let mut field = parse_type(parser, &name)?;
        while let Token::Word(option) = parser.peek_token().token {
            if parse_words(parser, &["NOT", "NULL"]) {
                field.set_nullable(false);
            } else if *parser.peek_nth_token_ref(3) == Token::LParen
                && parse_words(parser, &["GENERATED", "ALWAYS", "AS"])
            {
                self.generated.push((name.clone(), parse_rule(parser)?));
            } else if !parse_comment(parser, &mut field)?
                && !parse_word(parser, "NULL")
                && !self.parse_constraint(parser, &name)?
            {
                let cause = format!("column `{name}` has `{option}`, which Photic lacks");
                return Err(Error::invalid(format!("{cause}; leave it out")));
            }
        }
        self.fields.push(field);
        Ok(name)
    }

    /// Adds a constraint, if one is next. One with no name is named after its `subject`.
    fn parse_constraint(&mut self, parser: &mut Parser, subject: &str) -> Result<bool, Error> {
        let [first, second, third] = parser.peek_tokens();
        let name = if is_word(&first, "CHECK") && second == Token::LParen {
            format!("{subject}_check_{}", self.constraints.len() + 1)
        } else if is_word(&third, "CHECK") && parse_word(parser, "CONSTRAINT") {
            parser.parse_identifier()?.value
        } else {
            return Ok(false);
        };
        self.constraints.push((name, parse_check(parser)?));
        Ok(true)
    }
}

/// Reads `COMMENT 'text'` into the metadata of `column`, and returns whether it was next.
pub(super) fn parse_comment(parser: &mut Parser, column: &mut Field) -> Result<bool, Error> {
    let text = parse_word(parser, "COMMENT").then(|| parse_string(parser)).transpose()?;
    Ok(text.map(|text| column.metadata_mut().insert("comment".to_owned(), text)).is_some())
}

/// Reads `CHECK (condition)`.
pub(super) fn parse_check(parser: &mut Parser) -> Result<String, Error> {
    expect_words(parser, &["CHECK"])?;
    parse_rule(parser)
}

/// Reads `(expression)`, and gives the text that the log is to hold.
fn parse_rule(parser: &mut Parser) -> Result<String, Error> {
    let tokens: Vec<_> = bracketed(parser)?.into_iter().map(|token| token.token).collect();
    Ok(spark::text_of(&tokens[1..tokens.len() - 1]))
}

/// Takes the tokens from a bracket to the one that closes it.
fn bracketed(parser: &mut Parser) -> Result<Vec<TokenWithSpan>, Error> {
    let (mut tokens, mut depth) = (vec![parser.expect_token(&Token::LParen)?], 1);
    while depth > 0 {
        let next = parser.next_token();
        if next == Token::EOF {
            return Ok(parser.expected(")", next)?);
        }
        depth += i32::from(next == Token::LParen) - i32::from(next == Token::RParen);
        tokens.push(next);
    }
    Ok(tokens)
}

/// Reads a type, and gives a column of it that allows NULL.
pub(super) fn parse_type(parser: &mut Parser, column: &str) -> Result<Field, Error> {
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
fn with_lengths(declared: &ast::DataType) -> Option<String> {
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
        Struct(members, _) => {
            let members = members.iter().filter_map(|member| {
                let name = member.field_name.as_ref()?.value.replace('`', "``");
                Some(format!("`{name}`:{}", with_lengths(&member.field_type)?))
            });
            format!("struct<{}>", members.reduce(|all, next| format!("{all},{next}"))?)
        }
        _ => return None,
    })
}

pub(in crate::session) fn data_type(declared: &ast::DataType) -> Option<DataType> {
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
