//! `schema_of_json`: the type that holds a sample.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use photic_kernels::{Error, Result};

use super::options::Options;
use crate::function::{CallSite, Kernel};
use crate::functions::spark::json_tree::{Json, is_whole};
use crate::functions::spark::options::check_sample;
use crate::functions::spark::spelling::quoted_if_needed;

pub(super) fn kernel(site: &CallSite<'_>) -> Result<Kernel> {
    check_sample(site)?;
    let leniency = Options::of(site)?.leniency;
    Ok(Kernel::text_of_rows(move |out, row| -> Result<()> {
        let text = row.text(0)?;
        let wrong =
            || Error::InvalidValue(format!("'{text}' is no JSON; give a sample of the values"));
        // Blanks say as little as a `null`.
        let json =
            Json::parse_with(text, leniency).or(text.trim().is_empty().then_some(Json::Null));
        write!(out, "{}", Inferred::of(&json.ok_or_else(wrong)?));
        Ok(())
    }))
}

enum Inferred {
    /// Of a `null`, or of the items of an empty array.
    Unknown,
    Boolean,
    Long,
    /// A whole number of this many digits.
    Decimal(usize),
    Double,
    Text,
    Array(Box<Self>),
    Struct(BTreeMap<String, Self>),
}

impl Inferred {
    fn of(json: &Json<'_>) -> Self {
        match json {
            Json::Null => Self::Unknown,
            Json::Bool(_) => Self::Boolean,
            Json::Number(digits) if digits.parse::<i64>().is_ok() => Self::Long,
            Json::Number(digits)
                if is_whole(digits) && digits.trim_start_matches('-').len() <= 38 =>
            {
                Self::Decimal(digits.trim_start_matches('-').len())
            }
            Json::Number(_) => Self::Double,
            Json::Text(text) => {
                if text.is_empty() {
                    Self::Unknown
                } else {
                    Self::Text
                }
            }
            Json::Array(items) => {
                Self::Array(items.iter().map(Self::of).fold(Self::Unknown, Self::merged).into())
            }
            Json::Object(members) => Self::Struct(
                members.iter().map(|(name, value)| (name.to_string(), Self::of(value))).collect(),
            ),
        }
    }

    fn merged(self, other: Self) -> Self {
        use Inferred::*;
        match (self, other) {
            (Unknown, known) | (known, Unknown) => known,
            (Boolean, Boolean) => Boolean,
            (Long, Long) => Long,
            (Decimal(a), Decimal(b)) => Decimal(a.max(b)),
            (Decimal(digits), Long) | (Long, Decimal(digits)) => Decimal(digits.max(20)),
            (Long | Decimal(_) | Double, Long | Decimal(_) | Double) => Double,
            (Array(a), Array(b)) => Array(a.merged(*b).into()),
            (Struct(mut all), Struct(others)) => {
                for (name, other) in others {
                    let merged = all.remove(&name).unwrap_or(Unknown).merged(other);
                    all.insert(name, merged);
                }
                Struct(all)
            }
            _ => Text,
        }
    }
}

impl Display for Inferred {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown | Self::Text => f.write_str("STRING"),
            Self::Boolean => f.write_str("BOOLEAN"),
            Self::Long => f.write_str("BIGINT"),
            Self::Decimal(digits) => write!(f, "DECIMAL({digits},0)"),
            Self::Double => f.write_str("DOUBLE"),
            Self::Array(item) => write!(f, "ARRAY<{item}>"),
            Self::Struct(fields) => {
                let field =
                    |(name, it): (&String, &Self)| format!("{}: {it}", quoted_if_needed(name));
                write!(f, "STRUCT<{}>", Vec::from_iter(fields.iter().map(field)).join(", "))
            }
        }
    }
}
