//! From plan nodes to pipelines.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use photic_expr::source::ScanRequest;
use photic_expr::{Scalar, Value};

use super::shared::SharedRows;
use super::streaming::{Filter, Limit, Pass, Project};
use super::{Order, Pipeline, Query, RowBuffer, RuntimeFilters, source_column};
use crate::{Error, Profile, Result, aggregate, join, sort};
use photic_plan::{Node, Scan};

/// Runs whatever must finish before `node` can return a row, and gives the pipeline for its rows.
pub(crate) fn open<'a>(
    query: &'a Arc<Query>,
    node: &'a Profile,
    hints: RuntimeFilters,
) -> BoxFuture<'a, Result<Pipeline>> {
    // A task a node, so that the depth of a plan is not the depth of a worker's stack.
    let (shared_query, node) = (query.clone(), node.clone());
    query.workers.spawn(async move { open_node(&shared_query, &node, hints).await }).boxed()
}

async fn open_node(query: &Arc<Query>, node: &Profile, hints: RuntimeFilters) -> Result<Pipeline> {
    let inputs = node.inputs();
    match node.plan().node() {
        Node::Scan(scan) => open_scan(query, node, scan, &hints),
        Node::Filter { predicate, .. } => {
            let predicate = query.resolve(predicate);
            Ok(open(query, &inputs[0], hints).await?.then(node, move || Filter::new(&predicate)))
        }
        Node::Project { exprs, .. } => {
            let exprs: Vec<_> = exprs.iter().map(|expr| query.resolve(expr)).collect();
            let hints = hints.trace(|column| source_column(&exprs[column]));
            Ok(open(query, &inputs[0], hints).await?.then(node, move || Project::new(&exprs)))
        }
        Node::Aggregate(plan) => aggregate::open(query, node, plan, &hints).await,
        Node::Join(plan) => join::open(query, node, plan, &hints).await,
        Node::Sort { limit: Some(0), .. } | Node::Limit { fetch: Some(0), .. } => {
            Ok(Pipeline::default())
        }
        Node::Sort { keys, limit, .. } => sort::open(query, node, keys, *limit, hints).await,
        Node::Limit { skip, fetch, .. } => {
            let limit = Limit::new(*skip, *fetch);
            let input = open(query, &inputs[0], RuntimeFilters::default()).await?;
            Ok(input.reorder(Order::Serial).then(node, move || Ok(limit.clone())))
        }
        Node::Union(_) => {
            let mut all = Pipeline::default();
            for input in inputs {
                all = all.chain(open(query, input, hints.clone()).await?);
            }
            Ok(all.reorder(Order::Any).then(node, || Ok(Pass)))
        }
        Node::WithParameter { id, .. } => {
            let value = scalar_subquery(query, node, &inputs[0]).await?;
            query.parameters.lock().insert(*id, value);
            Ok(open(query, &inputs[1], hints).await?.then(node, || Ok(Pass)))
        }
        Node::Shared { id, .. } => {
            // Nodes open one at a time, so no other can be filling this entry.
            let known = query.shared.lock().get(id).cloned();
            let rows = match known {
                Some(rows) => rows,
                None => Arc::new(SharedRows::collect(query, node).await?),
            };
            query.shared.lock().insert(*id, rows.clone());
            Ok(Pipeline::new(node, rows.morsels(), Order::Any))
        }
    }
}

fn open_scan(
    query: &Query,
    node: &Profile,
    scan: &Scan,
    hints: &RuntimeFilters,
) -> Result<Pipeline> {
    let morsels = scan.source.scan(ScanRequest {
        columns: scan.columns.clone(),
        filter: scan.filter.as_ref().map(|filter| query.resolve(filter)),
        runtime_filters: hints.trace(|column| [scan.columns[column]]).0,
        workers: query.workers.count(),
        options: query.options,
        memory: query.memory.pool().clone(),
        counters: node.scan_counters(),
    })?;
    let order = if scan.source.is_ordered() { Order::ByMorsel } else { Order::Any };
    Ok(Pipeline::new(node, morsels, order))
}

async fn scalar_subquery(query: &Arc<Query>, node: &Profile, value: &Profile) -> Result<Scalar> {
    // A second row settles the matter.
    let limit = Limit::new(0, Some(2));
    let pipeline = open(query, value, RuntimeFilters::default()).await?;
    let pipeline = pipeline.then(&Profile::of(value.plan()), move || Ok(limit.clone()));
    let buffer = || Ok(RowBuffer::new(value.plan().data_types()));
    let rows = RowBuffer::concat(query, pipeline.drain(query, node, buffer).await?)?;
    let data_type = value.plan().data_type(0).clone();
    match rows.len {
        0 => Ok(Scalar::new(data_type, Value::Null)),
        1 => Ok(Scalar::new(data_type, rows.columns[0].value(0))),
        _ => Err(Error::InvalidValue(
            "a scalar subquery returned more than one row; aggregate it or add LIMIT 1".into(),
        )),
    }
}
