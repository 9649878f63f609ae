//! The functions and types that a session has in place of DataFusion's own.

pub(crate) mod now;
mod parsing;
mod result_size;
pub(crate) mod timestamps;
mod truncation;

use std::sync::Arc;

use datafusion::execution::SessionStateBuilder;
use datafusion::execution::memory_pool::MemoryLimit;

use self::parsing::Parsing;
use self::result_size::Bounded;
use self::timestamps::{KeepsUnit, Microseconds};
use self::truncation::Truncation;
use crate::embed::overrides::Overridden;
use crate::embed::registry_aggregate::RegistryAggregate;
use crate::embed::registry_function::RegistryFunction;

/// Those of Photic's functions that DataFusion lacks.
const FUNCTIONS: [&str; 3] = ["regexp_extract", "json_extract_string", "get_json_object"];
const AGGREGATES: [&str; 5] = ["min_by", "max_by", "arg_min", "arg_max", "approx_count_distinct"];

/// Overrides the functions of a state that has its default functions, its configuration and its
/// planner.
pub(super) fn extend(state: &mut SessionStateBuilder) {
    *state.type_planner() = Some(Arc::new(Microseconds));
    let bounded = bounds_of(state);
    let functions = state.scalar_functions().get_or_insert_default();
    for function in functions.iter_mut() {
        let builtin = function.clone();
        *function = Arc::new(match (function.name(), bounded) {
            ("date_trunc", _) => Overridden::udf(builtin, Truncation),
            ("date_bin", _) => Overridden::udf(builtin, KeepsUnit(1)),
            ("to_char", _) => Overridden::udf(builtin, KeepsUnit(0)),
            (name, _) if Parsing::FUNCTIONS.contains(&name) => Overridden::udf(builtin, Parsing),
            (name, Some(bounded)) if Bounded::covers(name) => Overridden::udf(builtin, bounded),
            _ => continue,
        });
    }
    functions.push(Arc::new(now::now(None)));
    functions.extend(FUNCTIONS.map(|name| Arc::new(RegistryFunction::udf(name))));
    let aggregates = AGGREGATES.map(|name| Arc::new(RegistryAggregate::udaf(name)));
    state.aggregate_functions().get_or_insert_default().extend(aggregates);
}

/// None for DataFusion's own engine, which cannot call a function again with fewer rows.
fn bounds_of(state: &mut SessionStateBuilder) -> Option<Bounded> {
    state.query_planner().as_ref()?;
    let threads = state.config().as_ref()?.target_partitions();
    match state.runtime_env().as_ref()?.memory_pool.memory_limit() {
        MemoryLimit::Finite(limit) => Some(Bounded::new(limit, threads)),
        _ => None,
    }
}
