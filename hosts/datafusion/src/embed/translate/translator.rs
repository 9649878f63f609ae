//! The state of one statement's translation.

use std::collections::HashMap;
use std::fmt;

use crate::embed::fragment::Dependencies;
use datafusion::execution::context::ExecutionProps;

/// A plan node or expression that the host runs.
#[derive(Clone, Debug)]
pub(crate) struct Fallback {
    pub(super) what: String,
    pub(super) reason: String,
    /// Whether this is a whole operator, rather than an expression inside one of ours.
    pub(crate) is_operator: bool,
}

impl fmt::Display for Fallback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n  because {}", self.what, self.reason)
    }
}

/// Its methods are in the files beside this one, by the kind of node that they translate.
pub(crate) struct Translator<'a> {
    pub(super) props: &'a ExecutionProps,
    pub(super) fallbacks: Vec<Fallback>,
    /// What the node being translated has come to need so far.
    pub(super) dependencies: Dependencies,
    /// The number for the next scalar subquery or shared plan.
    pub(super) next_id: usize,
    /// That number for each of the logical plan's shared nodes.
    pub(super) shared_ids: HashMap<usize, usize>,
    pub(super) relies_on_guards: bool,
}

impl<'a> Translator<'a> {
    pub(crate) fn new(props: &'a ExecutionProps) -> Self {
        let (fallbacks, dependencies, shared_ids) = Default::default();
        Self { props, fallbacks, dependencies, next_id: 0, shared_ids, relies_on_guards: false }
    }
}
