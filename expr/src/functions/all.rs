//! The list of families.

use std::sync::{Arc, OnceLock};

use super::family::Family;
use super::{arithmetic, conditional, dates, math, patterns, spark, text};
use crate::registry::{Flavor, Registry};

type Define = fn(&mut Family<'_>);

const FAMILIES: &[(&str, Define)] = &[
    ("Arithmetic", arithmetic::define),
    ("Arithmetic", spark::arithmetic::define),
    ("Numbers", math::define),
    ("Text", text::define),
    ("Patterns", patterns::define),
    ("Dates and times", dates::define),
    ("Choices and structs", conditional::define),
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
