//! Computations on whole vectors, which special forms and built-in functions share.

pub(crate) mod arithmetic;
pub(crate) mod case_change;
pub(crate) mod cast;
pub(crate) mod collections;
pub(crate) mod compare;
pub(crate) mod dates;
pub(crate) mod in_list;
pub(crate) mod json;
pub(crate) mod like;
pub(crate) mod merge;
pub(crate) mod nested;
mod pattern;
pub(crate) mod regex;
pub(crate) mod text;
pub(crate) mod truncation;
pub(crate) mod zone;
