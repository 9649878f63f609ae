//! What a function takes.

use std::fmt::{self, Display, Formatter};

use arrow::datatypes::DataType::{self, *};
use photic_kernels::Result;
use photic_kernels::vector::Layout;

use super::only::Only;
use crate::compute::collections::{list_of, map_of};
use crate::typed::TypedExpr;
use crate::types::{item_of, plain, units_per_day};

/// The kind of value that a parameter takes. Each also takes an untyped NULL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Param {
    /// Any value, as it is.
    Any,
    /// A boolean.
    Bool,
    /// A string.
    Text,
    /// A string or a binary value.
    Bytes,
    /// A binary value.
    Binary,
    /// An integer, which arrives as an `Int64`. Spark casts any other number to an `INT` first.
    Integer,
    /// The same, but Spark casts any other number to a `BIGINT`.
    Long,
    /// A number, which arrives as a `Float64`.
    Double,
    /// A number, as it is.
    Number,
    /// A date or a timestamp, as it is, for the sake of its day.
    Day,
    /// A date or a timestamp, as it is, for the sake of its time of day.
    Clock,
    /// A date or a timestamp, which arrives as an instant in the session's time zone.
    Instant,
    /// A date.
    Date,
    /// An interval or a duration. Unlike the others, it takes no untyped NULL.
    Interval,
    /// A list, which arrives as a `List` of plain values.
    List,
    /// A map.
    Map,
}

impl Param {
    pub(crate) fn takes(self, data_type: &DataType) -> bool {
        let data_type = plain(data_type);
        data_type.is_null() && self != Self::Interval
            || match self {
                Self::Any => true,
                Self::Bool => *data_type == Boolean,
                Self::Text => data_type.is_string(),
                Self::Bytes => Layout::of(data_type) == Layout::Bytes,
                Self::Binary => Layout::of(data_type) == Layout::Bytes && !data_type.is_string(),
                Self::Integer | Self::Long => data_type.is_integer(),
                Self::Date => *data_type == Date32,
                Self::Interval => matches!(data_type, Interval(_) | Duration(_)),
                Self::List => item_of(data_type).is_some(),
                Self::Map => matches!(data_type, Map(..)),
                Self::Double | Self::Number => data_type.is_numeric(),
                Self::Day | Self::Clock | Self::Instant => units_per_day(data_type).is_some(),
            }
    }

    /// The type in which a value that it takes arrives, if that is not the value's own.
    pub(super) fn arrives_as(self, data_type: &DataType, instant: DataType) -> Option<DataType> {
        Some(match self {
            Self::Bool => Boolean,
            Self::Integer | Self::Long => Int64,
            Self::Date => Date32,
            Self::Double => Float64,
            Self::Instant => instant,
            Self::Any | Self::Interval => return None,
            Self::List if matches!(data_type, List(it) if it.data_type() == plain(it.data_type())) =>
            {
                return None;
            }
            Self::List => list_of(item_of(data_type).unwrap_or(&Null)),
            _ if !data_type.is_null() => return None,
            Self::Binary => Binary,
            Self::Map => map_of(&Null, &Null),
            Self::Text | Self::Bytes => Utf8,
            Self::Number => Float64,
            Self::Day | Self::Clock => Date32,
        })
    }

    pub(super) fn description(self) -> &'static str {
        match self {
            Self::Any => "a value",
            Self::Bool => "a boolean",
            Self::Text | Self::Bytes => "a string",
            Self::Binary => "a binary value",
            Self::Integer | Self::Long => "an integer",
            Self::Date => "a date",
            Self::Interval => "an interval",
            Self::List => "an array",
            Self::Map => "a map",
            Self::Double | Self::Number => "a number",
            Self::Day | Self::Clock | Self::Instant => "a date or timestamp",
        }
    }
}

/// Named parameters, of which the last ones may be left out, or the very last repeated.
#[derive(Clone, Debug, Default)]
pub(super) struct Signature {
    pub params: Vec<(&'static str, Param)>,
    pub optional: usize,
    pub repeats: bool,
    /// What Spark takes for some of the parameters, by their names.
    pub only: Vec<(&'static str, Only)>,
    /// What the arguments must meet besides.
    pub condition: Option<fn(&[TypedExpr]) -> bool>,
}

impl Signature {
    pub(super) fn takes_count(&self, count: usize) -> bool {
        count + self.optional >= self.params.len() && (self.repeats || count <= self.params.len())
    }

    /// Refuses an argument that Spark would not cast for its parameter.
    pub(super) fn check_only(&self, args: &[TypedExpr]) -> Result<()> {
        let names = self.params.iter().chain(self.params.last().into_iter().cycle());
        args.iter().zip(names).try_for_each(|(arg, (name, _))| {
            self.only
                .iter()
                .filter(|it| it.0 == *name)
                .try_for_each(|it| it.1.check(arg.data_type()))
        })
    }

    /// The parameter of each argument in turn.
    pub(super) fn each(&self) -> impl Iterator<Item = Param> {
        let params = self.params.iter().map(|(_, param)| *param);
        params.chain(self.params.last().into_iter().flat_map(|(_, last)| std::iter::repeat(*last)))
    }
}

/// As `text, length[, padding]`.
impl Display for Signature {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (at, (name, _)) in self.params.iter().enumerate() {
            let comma = if at == 0 { "" } else { ", " };
            match at + self.optional < self.params.len() {
                true => write!(f, "{comma}{name}")?,
                false => write!(f, "[{comma}{name}]")?,
            }
        }
        f.write_str(if self.repeats { ", ..." } else { "" })
    }
}
