//! CSV, usually with a header line.

mod columns;
mod dialect;
mod locale;
mod records;
mod sniffer;
mod survey;
mod syntax;
mod write;

pub(crate) use self::columns::{Column, batch};
pub(crate) use self::dialect::Dialect;
pub(crate) use self::survey::{Findings, Spellings};
pub(crate) use self::write::encode;
