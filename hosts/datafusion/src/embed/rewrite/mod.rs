//! Rewrites of DataFusion's logical plans, in place of its own where those would give wrong rows.

pub(crate) mod analyzer;
pub(crate) mod char_padding;
pub(crate) mod checked_calls;
pub(crate) mod coercion;
pub(crate) mod decorrelate;
pub(crate) mod nodes;
pub(crate) mod optimizer;
pub(crate) mod plan_size;
mod simplify;
mod window_split;
