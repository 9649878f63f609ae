//! What an operator is given when its node of the plan is opened.

use std::sync::Arc;

use async_task::Task;
use futures::future::BoxFuture;
use hashbrown::HashMap;
use parking_lot::Mutex;
use photic_plan::Plan;
use tracing::{Instrument, Span};

use super::pipeline::Pipeline;
use super::query::Query;
use super::runtime_filters::RuntimeFilters;
use super::shared_rows::SharedRows;
use super::spill::Spiller;
use crate::{Profile, Result};

/// Picks the operator for a node. It is passed in, so that the runtime knows no operator and no
/// operator knows another.
pub(crate) type Opener = fn(NodeContext, RuntimeFilters) -> BoxFuture<'static, Result<Pipeline>>;

/// One node of a running query.
pub(crate) struct NodeContext {
    pub(crate) query: Arc<Query>,
    pub(crate) profile: Profile,
    /// The rows of the query's shared subplans that have run, by id.
    pub(crate) shared: Arc<Mutex<HashMap<usize, Arc<SharedRows>>>>,
    span: Span,
    opener: Opener,
}

impl NodeContext {
    pub(super) fn root(query: &Arc<Query>, profile: &Profile, opener: Opener) -> Self {
        let span = query.operator_span(&query.span, profile);
        Self {
            query: query.clone(),
            profile: profile.clone(),
            shared: Arc::default(),
            span,
            opener,
        }
    }

    pub(crate) fn plan(&self) -> &Plan {
        self.profile.plan()
    }

    /// The node's input number `at`.
    pub(crate) fn input(&self, at: usize) -> Self {
        let profile = self.profile.inputs()[at].clone();
        let span = self.query.operator_span(&self.span, &profile);
        Self { query: self.query.clone(), profile, shared: self.shared.clone(), span, ..*self }
    }

    /// Runs whatever must finish before the node can return a row, and gives the pipeline for its
    /// rows. Each node is a task, so that the depth of a plan is not the depth of a worker's stack.
    pub(crate) fn open(self, filters: RuntimeFilters) -> Task<Result<Pipeline>> {
        let (query, span) = (self.query.clone(), self.span.clone());
        query.workers.spawn((self.opener)(self, filters).instrument(span))
    }

    pub(crate) fn spiller(&self) -> Spiller {
        Spiller::new(&self.query, &self.profile)
    }
}
