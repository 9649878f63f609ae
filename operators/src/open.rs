//! Gives each node of a plan its operator.

use futures::FutureExt;
use futures::future::BoxFuture;
use photic_plan::Node;

use crate::runtime::{NodeContext, Order, Pipeline, RuntimeFilters, source_column};
use crate::streaming::{Filter, Limit, Pass, Project};
use crate::{Result, aggregate, extension, join, scan, sort, subplans};

/// The pipeline for the rows of `node`, of which only those that pass `filters` are of any use.
pub(crate) fn open(
    node: NodeContext,
    filters: RuntimeFilters,
) -> BoxFuture<'static, Result<Pipeline>> {
    async move { open_node(&node, filters).await }.boxed()
}

async fn open_node(node: &NodeContext, filters: RuntimeFilters) -> Result<Pipeline> {
    let NodeContext { query, profile, .. } = node;
    match node.plan().node() {
        Node::Scan(plan) => scan::open(node, plan, &filters, None),
        Node::Filter { predicate, .. } => {
            let predicate = query.resolve(predicate);
            Ok(node.input(0).open(filters).await?.then(profile, move || Filter::new(&predicate)))
        }
        Node::Project { exprs, .. } => {
            let exprs: Vec<_> = exprs.iter().map(|expr| query.resolve(expr)).collect();
            let filters = filters.trace(|column| source_column(&exprs[column]));
            Ok(node.input(0).open(filters).await?.then(profile, move || Project::new(&exprs)))
        }
        Node::Aggregate(plan) => aggregate::open(node, plan, &filters).await,
        Node::Join(plan) => join::open(node, plan, &filters).await,
        Node::Sort { limit: Some(0), .. } | Node::Limit { fetch: Some(0), .. } => {
            Ok(Pipeline::default())
        }
        Node::Sort { keys, limit, .. } => sort::open(node, keys, *limit, filters).await,
        Node::Limit { input, skip, fetch } => {
            let (limit, no_filters) = (Limit::new(*skip, *fetch), RuntimeFilters::default());
            let needed = fetch.and_then(|fetch| fetch.checked_add(*skip));
            let input = match input.node() {
                Node::Scan(plan) => scan::open(&node.input(0), plan, &no_filters, needed)?,
                _ => node.input(0).open(no_filters).await?,
            };
            Ok(input.reorder(Order::Serial).then(profile, move || Ok(limit.clone())))
        }
        Node::Union(inputs) => {
            let mut all = Pipeline::default();
            for at in 0..inputs.len() {
                all = all.chain(node.input(at).open(filters.clone()).await?);
            }
            Ok(all.reorder(Order::Any).then(profile, || Ok(Pass)))
        }
        Node::WithParameter { id, .. } => subplans::open_with_parameter(node, *id, filters).await,
        Node::Shared { id, .. } => subplans::open_shared(node, *id).await,
        Node::Extension { input, operator } => extension::open(node, input, operator).await,
    }
}
