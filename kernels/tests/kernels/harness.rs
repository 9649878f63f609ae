//! Seeded property tests.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// `usual`, or `small` under Miri, which is thousands of times slower.
pub(crate) const fn or_in_miri<T: Copy>(usual: T, small: T) -> T {
    if cfg!(miri) { small } else { usual }
}

/// Checks `property` on the same `cases` values every time, or on `PROPTEST_CASES` of them.
pub(crate) fn check<S: Strategy>(cases: u32, strategy: S, property: impl Fn(S::Value)) {
    let mut config =
        Config { failure_persistence: None, rng_seed: RngSeed::Fixed(1), ..Config::default() };
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = or_in_miri(cases, 1);
    }
    let outcome = TestRunner::new(config).run(&strategy, |value| {
        property(value);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}
