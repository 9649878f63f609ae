//! Starts a scan, with all that can be pushed into its source.

use photic_expr::source::ScanRequest;
use photic_kernels::context::FastPath;
use photic_plan::Scan;

use crate::Result;
use crate::runtime::{NodeContext, Order, Pipeline, RuntimeFilters};

/// The rows of `scan`, of which no more than the first `limit` are read.
pub(crate) fn open(
    node: &NodeContext,
    scan: &Scan,
    filters: &RuntimeFilters,
    limit: Option<usize>,
) -> Result<Pipeline> {
    let NodeContext { query, profile, .. } = node;
    let morsels = scan.source.scan(ScanRequest {
        columns: scan.columns.clone(),
        filter: scan.filter.as_ref().map(|filter| query.resolve(filter)),
        runtime_filters: filters.trace(|column| [scan.columns[column]]).0,
        limit: limit.filter(|_| query.allows(FastPath::LimitPushdown)),
        workers: query.workers.count(),
        options: query.options,
        memory: query.memory.pool().clone(),
        spill_dir: Some(query.spill_dir()),
        counters: profile.scan_counters(),
    })?;
    let order = if scan.source.is_ordered() { Order::ByMorsel } else { Order::Any };
    Ok(Pipeline::new(profile, morsels, order))
}
