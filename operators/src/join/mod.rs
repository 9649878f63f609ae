//! Hash joins.
//!
//! The build side is materialized as columns ([`build`]) and indexed by key ([`index`]). Its keys
//! then become a [`runtime_filter`] on the probe side's scan, and probe batches stream past the
//! index ([`probe`]). A join's kind comes down to what it does with each side's rows ([`roles`]), so
//! one operator serves every kind, whichever side is built.
//!
//! A join with inequalities and no keys sorts its build side instead ([`ranges`]).
//!
//! If the build side does not fit in memory, both sides go to disk ([`side`]) and are joined a
//! partition at a time ([`grace`]).

mod build;
mod candidates;
mod grace;
mod hash_table;
mod index;
mod inequality;
mod key_bitmap;
mod link;
mod probe;
mod ranges;
mod roles;
mod runtime_filter;
mod side;

use std::sync::Arc;
use std::time::Instant;

use photic_kernels::context::FastPath;
use photic_plan::{Join, JoinKind};

use self::build::BuildSide;
use self::grace::SpilledSide;
use self::probe::Probe;
use self::roles::{Roles, Unpaired, probe_then_build};
use self::side::{SideColumns, SideSink};
use crate::Result;
use crate::runtime::spill::{Materialized, materialize};
use crate::runtime::{
    NodeContext, Order, Pipeline, RowBuffer, RuntimeFilters, batches_of, source_column,
};

/// Builds one side, and returns the other's pipeline with the probe added.
pub(crate) async fn open(
    node: &NodeContext,
    join: &Join,
    filters: &RuntimeFilters,
) -> Result<Pipeline> {
    let NodeContext { query, profile, .. } = node;
    let roles = Arc::new(Roles::new(query, profile, join));
    let (probe_node, build_node) = probe_then_build(join, (node.input(0), node.input(1)));
    let (mut probe_filters, build_filters) = probe_then_build(join, push_down(join, filters));

    let kept = SideColumns::of_build(&roles, build_node.plan());
    let input = build_node.open(build_filters).await?;
    let Materialized { sinks, memory } = materialize_side(node, input, &kept, false).await?;
    let Some(memory) = memory else {
        let build = SpilledSide::new(kept, sinks);
        let kept = SideColumns::of_probe(&roles, probe_node.plan());
        let input = probe_node.open(probe_filters).await?;
        let sinks = materialize_side(node, input, &kept, true).await?.sinks;
        let probe = SpilledSide::new(kept, sinks);
        let rows = grace::join(node.spiller(), &roles, build, probe);
        return Ok(Pipeline::new(profile, rows, Order::Any));
    };
    let started = Instant::now();
    let rows = RowBuffer::concat(query, sinks.into_iter().map(|sink| sink.rows))?;
    let build =
        Arc::new(BuildSide::new(query, &roles, &kept, &rows)?.holding(memory, &kept, &rows));
    drop(rows);
    query.check_cancelled()?;

    let needs_no_probe = roles.ignores_unmatched_probes() || roles.probe_unpaired == Unpaired::None;
    if build.len() == 0 && needs_no_probe && query.allows(FastPath::RuntimeFilters) {
        return Ok(Pipeline::default());
    }
    if roles.ignores_unmatched_probes() && query.allows(FastPath::RuntimeFilters) {
        for (key, expr) in roles.probe_keys.iter().enumerate() {
            let Some(column) = source_column(expr) else { continue };
            if let Some(filter) = runtime_filter::for_key(query, &build, key, roles.nulls_equal) {
                probe_filters.add(column, filter);
            }
        }
    }
    profile.record(0, started.elapsed());

    let probed = probe_node.open(probe_filters).await?.reorder(Order::Any);
    let shared = (roles.clone(), build.clone());
    let probed = probed.then(profile, move || Probe::new(shared.0.clone(), shared.1.clone()));
    if roles.build_unpaired == Unpaired::None {
        return Ok(probed);
    }
    let unpaired = batches_of(build.len(), move |cx, rows, output| {
        build.fill_unpaired(cx, &roles, rows, output);
        Ok(())
    });
    Ok(probed.chain(Pipeline::new(profile, unpaired, Order::Any)))
}

async fn materialize_side(
    node: &NodeContext,
    side: Pipeline,
    kept: &SideColumns,
    ends_on_disk: bool,
) -> Result<Materialized<SideSink>> {
    let sink = || SideSink::new(kept, node.spiller(), ends_on_disk);
    materialize(&node.query, &node.profile, side, sink).await
}

/// The filters from above that hold for the left input, and for the right.
///
/// Dropping an input row must only drop output rows. So a filter does not enter a side that is
/// padded with NULLs, and crosses to the other side of a key only where a match is required.
fn push_down(join: &Join, filters: &RuntimeFilters) -> (RuntimeFilters, RuntimeFilters) {
    let width = join.left.width();
    let needs_match = matches!(join.kind, JoinKind::Inner | JoinKind::Semi);
    let equalities: Vec<_> = (join.keys.iter().filter(|_| needs_match))
        .filter_map(|(left, right)| Some((source_column(left)?, source_column(right)? + width)))
        .collect();
    let is_filterable = |column: usize| match join.kind {
        JoinKind::Inner => true,
        JoinKind::Right => column >= width,
        JoinKind::Full => false,
        _ => column < width,
    };
    let both = filters.trace(|output| {
        let column = join.output[output];
        let twins = equalities.iter().filter(move |(left, right)| [left, right].contains(&&column));
        let twins = twins.flat_map(|&(left, right)| [left, right]);
        twins.chain(is_filterable(column).then_some(column))
    });
    (both.trace(|c| (c < width).then_some(c)), both.trace(|c| c.checked_sub(width)))
}
