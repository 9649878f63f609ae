//! The built-in scalar functions, a file a family.
//!
//! A function is one entry in its family's `define`. The entry says which dialects have it, and
//! where they differ it picks the kernel then and there, so no kernel asks which dialect it is in.

mod all;
mod arithmetic;
mod bits;
mod collections;
mod conditional;
mod dates;
mod family;
mod json;
mod math;
mod patterns;
mod regular_expressions;
mod spark;
mod structs;
mod text;
mod text_building;
mod text_parts;
mod time_zones;

pub(crate) use all::built_in;
pub(crate) use spark::casts::spark_cast;
pub(crate) use spark::common_types::{in_each_part, no_common_type, tightest, wider_decimal};
pub(crate) use spark::decimals::with_fewest_digits;
pub use spark::hashes::murmur3;
pub(crate) use spark::higher_order::call_with_lambdas;
pub(crate) use spark::interval_casts::to_interval;
pub(crate) use spark::intervals::in_units;
pub use spark::json::members::json_members;
pub use spark::variant::{check_variants, variants_as_json, variants_of_json};
