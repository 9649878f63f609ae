//! Gives each node of a plan its operator.

use futures::FutureExt;
use futures::future::BoxFuture;
use photic_kernels::context::FastPath;
use photic_plan::Node;

use crate::runtime::{NodeContext, Order, Pipeline, RuntimeFilters, source_column};
use crate::streaming::{Filter, Limit, Pass, Project};
use crate::unnest::Unnest;
use crate::{Result, aggregate, extension, join, scan, sort, subplans, window};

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
        Node::Window { window, .. } => window::open(node, window, &filters).await,
        Node::Unnest { input, lists, empty } => {
            let filters = filters.trace(|column| (column < input.width()).then_some(column));
            let (lists, empty) = (lists.clone(), *empty);
            Ok(node
                .input(0)
                .open(filters)
                .await?
                .then(profile, move || Ok(Unnest::new(&lists, empty))))
        }
        Node::Limit { skip, fetch, .. } => {
            let needed = fetch.and_then(|fetch| fetch.checked_add(*skip));
            let (limit, input) =
                (Limit::new(*skip, *fetch), open_first(node.input(0), needed).await?);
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

/// The pipeline for the rows of `node`, of which a limit above reads only the first `needed`.
fn open_first(node: NodeContext, needed: Option<usize>) -> BoxFuture<'static, Result<Pipeline>> {
    let open = async move {
        let stops_early =
            |plan: &_| needed.is_some_and(|groups| aggregate::can_stop_at(plan, groups));
        match node.plan().clone().node() {
            Node::Scan(plan) => scan::open(&node, plan, &RuntimeFilters::default(), needed),
            Node::Aggregate(plan)
                if stops_early(plan) && node.query.allows(FastPath::LimitPushdown) =>
            {
                aggregate::open_first(&node, plan).await
            }
            Node::Project { input, exprs } if matches!(input.node(), Node::Aggregate(_)) => {
                let exprs: Vec<_> = exprs.iter().map(|expr| node.query.resolve(expr)).collect();
                Ok(open_first(node.input(0), needed)
                    .await?
                    .then(&node.profile, move || Project::new(&exprs)))
            }
            _ => node.open(RuntimeFilters::default()).await,
        }
    };
    open.boxed()
}
