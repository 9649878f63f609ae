//! The list of families.

use std::sync::{Arc, OnceLock};

use super::family::Family;
use super::{arithmetic, bits, collections, conditional, dates, json, math, patterns};
use super::{regular_expressions, spark, structs, text, text_building, text_parts, time_zones};
use crate::registry::{Flavor, Registry};

type Define = fn(&mut Family<'_>);

const FAMILIES: &[(&str, Define)] = &[
    ("Arithmetic", arithmetic::define),
    ("Arithmetic", spark::arithmetic::define),
    ("Arithmetic", bits::define),
    ("Arithmetic", spark::bits::define),
    ("Numbers", math::define),
    ("Numbers", spark::math::define),
    ("Numbers", spark::rounding::define),
    ("Numbers", spark::random::define),
    ("Text", text::define),
    ("Text", text_building::define),
    ("Text", text_parts::define),
    ("Text", spark::text::define),
    ("Text", spark::formats::define),
    ("Text", spark::urls::define),
    ("Bytes and hashes", spark::encodings::define),
    ("Bytes and hashes", spark::hashes::define),
    ("Bytes and hashes", spark::ciphers::define),
    ("Patterns", patterns::define),
    ("Patterns", regular_expressions::define),
    ("Patterns", spark::regular_expressions::define),
    ("Dates and times", dates::define),
    ("Dates and times", time_zones::define),
    ("Dates and times", spark::dates::define),
    ("Dates and times", spark::timestamps::define),
    ("Dates and times", spark::time_bucket::define),
    ("Dates and times", spark::intervals::define),
    ("Choices", conditional::define),
    ("Choices", spark::conditional::define),
    ("Nested data", structs::define),
    ("Nested data", collections::define),
    ("JSON", json::define),
    ("Nested data", spark::subscripts::define),
    ("Nested data", spark::arrays::define),
    ("Nested data", spark::array_sets::define),
    ("Nested data", spark::maps::define),
    ("Nested data", spark::vectors::define),
    ("Lambdas", spark::higher_order::define),
    ("JSON", spark::json::define),
    ("Variants", spark::variant::define),
    ("CSV and XML", spark::csv::define),
    ("CSV and XML", spark::xml::define),
];

/// The functions of `flavor`. They are made once, so that equal calls are seen to be equal.
pub(crate) fn built_in(flavor: Flavor) -> Arc<Registry> {
    static MADE: [OnceLock<Arc<Registry>>; Flavor::ALL.len()] = [const { OnceLock::new() }; _];
    let make = || {
        let mut registry = Registry::default();
        for &(title, define) in FAMILIES {
            define(&mut Family { registry: &mut registry, title, flavor });
        }
        Arc::new(registry)
    };
    MADE[flavor as usize].get_or_init(make).clone()
}
