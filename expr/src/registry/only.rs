//! The types that a parameter takes in Spark, where it does not cast others as it mostly does.

use arrow::datatypes::DataType::{self, *};
use photic_kernels::Result;

use crate::types::{item_of, mismatch, plain};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Only {
    description: &'static str,
    test: fn(&DataType) -> bool,
    takes_null: bool,
}

impl Only {
    pub(crate) const STRING: Self = Self::new("a string", DataType::is_string);
    pub(crate) const BINARY: Self = Self::new("a binary value", DataType::is_binary);
    pub(crate) const BYTES: Self =
        Self::new("a string or a binary value", |it| it.is_string() || it.is_binary());
    pub(crate) const NUMBER: Self = Self::new("a number", DataType::is_numeric);
    pub(crate) const INTEGER: Self = Self::new("an integer", DataType::is_integer);
    pub(crate) const INT: Self = Self::new("an INT", |it| *it == Int32);
    pub(crate) const UP_TO_INT: Self = Self::new("an INT", is_up_to_int);
    pub(crate) const INT_OR_BIGINT: Self =
        Self::new("an INT or a BIGINT", |it| matches!(it, Int32 | Int64));
    pub(crate) const FLOAT: Self = Self::new("a FLOAT", |it| *it == Float32).not_null();
    pub(crate) const FLOATS: Self =
        Self::new("an ARRAY<FLOAT>", |it| item_of(it) == Some(&Float32)).not_null();
    pub(crate) const ARRAY: Self = Self::new("an array", |it| item_of(it).is_some()).not_null();
    pub(crate) const MAP: Self = Self::new("a map", |it| matches!(it, Map(..))).not_null();
    pub(crate) const DATE: Self = Self::new("a DATE", |it| matches!(it, Date32 | Date64));
    pub(crate) const TIME: Self = Self::new("a TIME", |it| matches!(it, Time32(_) | Time64(_)));
    pub(crate) const INSTANT: Self =
        Self::new("a TIMESTAMP", |it| matches!(it, Timestamp(_, Some(_))));

    /// It also takes an untyped NULL.
    pub(crate) const fn new(description: &'static str, test: fn(&DataType) -> bool) -> Self {
        Self { description, test, takes_null: true }
    }

    pub(crate) const fn not_null(self) -> Self {
        Self { takes_null: false, ..self }
    }

    pub(crate) fn check(self, found: &DataType) -> Result<()> {
        let fits = (self.test)(plain(found)) || self.takes_null && found.is_null();
        fits.then_some(()).ok_or_else(|| mismatch(self.description, found))
    }
}

fn is_up_to_int(data_type: &DataType) -> bool {
    matches!(data_type, Int8 | Int16 | Int32 | UInt8 | UInt16)
}
