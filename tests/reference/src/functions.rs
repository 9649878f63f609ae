//! The functions of DataFusion's dialect, on single values that are not NULL.

use arrow::compute::kernels::temporal::{self, DatePart};
use arrow::datatypes::DataType;
use photic_expr::Arithmetic;
use photic_kernels::Result;

use crate::arrays::{array_of, value_of};
use crate::numbers::{arithmetic, fit};
use crate::text;
use crate::value::Value;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Function {
    Arithmetic(Arithmetic),
    Negate,
    Abs,
    Like { ignore_case: bool },
    Search(fn(&str, &str) -> bool),
    Upper,
    Lower,
    Length,
    ByteLength,
    Substring,
    DatePart(DatePart),
}

impl Function {
    pub(crate) fn named(name: &str, arguments: usize) -> Option<Self> {
        let operator = Arithmetic::ALL.into_iter().find(|operator| operator.symbol() == name);
        Some(match name {
            "-" if arguments == 1 => Self::Negate,
            "abs" => Self::Abs,
            "like" => Self::Like { ignore_case: false },
            "ilike" => Self::Like { ignore_case: true },
            "starts_with" => Self::Search(|text, part| text.starts_with(part)),
            "ends_with" => Self::Search(|text, part| text.ends_with(part)),
            "contains" => Self::Search(|text, part| text.contains(part)),
            "upper" => Self::Upper,
            "lower" => Self::Lower,
            "length" => Self::Length,
            "octet_length" => Self::ByteLength,
            "substring" => Self::Substring,
            "year" => Self::DatePart(DatePart::Year),
            "quarter" => Self::DatePart(DatePart::Quarter),
            "month" => Self::DatePart(DatePart::Month),
            "weekofyear" => Self::DatePart(DatePart::Week),
            "day" => Self::DatePart(DatePart::Day),
            "dayofweek" => Self::DatePart(DatePart::DayOfWeekSunday0),
            "dayofyear" => Self::DatePart(DatePart::DayOfYear),
            "hour" => Self::DatePart(DatePart::Hour),
            "minute" => Self::DatePart(DatePart::Minute),
            "second" => Self::DatePart(DatePart::Second),
            _ => Self::Arithmetic(operator?),
        })
    }

    #[inline]
    pub(crate) fn apply(
        self,
        args: &[&Value],
        types: &[DataType],
        result: &DataType,
    ) -> Result<Value> {
        let first = args[0];
        Ok(match (self, first) {
            (Self::Arithmetic(op), _) => {
                arithmetic(op, (first, &types[0]), (args[1], &types[1]), result)?
            }
            (Self::Negate, Value::Float(float)) => Value::Float(-float),
            (Self::Negate, _) => fit(first.int().checked_neg(), result, "negation")?,
            (Self::Abs, Value::Float(float)) => Value::Float(float.abs()),
            (Self::Abs, _) => fit(first.int().checked_abs(), result, "abs")?,
            (Self::Like { ignore_case }, _) => {
                Value::Bool(text::like(first.text(), args[1].text(), ignore_case))
            }
            (Self::Search(finds), _) => Value::Bool(finds(first.text(), args[1].text())),
            (Self::Upper, _) => first.text().to_uppercase().as_str().into(),
            (Self::Lower, _) => first.text().to_lowercase().as_str().into(),
            (Self::Length, _) if types[0].is_string() => {
                Value::Int(first.text().chars().count() as i128)
            }
            (Self::Length | Self::ByteLength, _) => Value::Int(first.bytes().len() as i128),
            (Self::Substring, _) => {
                let count = args.get(2).map(|count| count.int());
                text::substring(first.text(), args[1].int(), count)?.as_str().into()
            }
            (Self::DatePart(part), _) => {
                value_of(&temporal::date_part(&array_of(first, &types[0])?, part)?)
            }
        })
    }
}
