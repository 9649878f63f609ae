//! Hash joins.
//!
//! The build side is gathered into columns ([`build`]) and indexed by key ([`index`]). Its keys
//! then become a filter on the probe side's scan ([`filter`]), and probe batches stream past the
//! index ([`probe`]). A join's kind comes down to what it does with each side's rows, so one
//! operator serves every kind, whichever side is built.
//!
//! If the build side does not fit in memory, both sides go to disk ([`side`]) and are joined a part
//! at a time ([`spilled`]).

mod build;
mod candidates;
mod filter;
mod hashed;
mod index;
mod key_set;
mod probe;
mod side;
mod spilled;

use std::sync::Arc;
use std::time::Instant;

use arrow::datatypes::DataType;
use photic_expr::TypedExpr;
use photic_kernels::context::FastPath;

use self::build::BuildSide;
use self::probe::Probe;
use self::side::{Kept, SideSink};
use self::spilled::SpilledSide;
use crate::runtime::memory::{self, Gathered};
use crate::runtime::spill::Spiller;
use crate::runtime::{
    self, Order, Pipeline, Query, RowBuffer, RuntimeFilters, batches_of, source_column,
};
use crate::{Profile, Result};
use photic_plan::{Join, JoinKind, Side};

/// Which of one side's rows come out on their own, apart from any pairs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Singles {
    None,
    Matched,
    Unmatched,
    /// Every row, with a mark that says whether it matched.
    All,
}

/// Where an output column, or a column of the residual filter, comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Origin {
    Probe(usize),
    Build(usize),
    Mark,
}

/// A join in terms of build and probe, rather than left and right.
#[derive(Clone, Debug)]
struct Roles {
    builds_right: bool,
    pairs: bool,
    probe_singles: Singles,
    build_singles: Singles,
    null_aware: bool,
    nulls_equal: bool,
    probe_keys: Vec<TypedExpr>,
    build_keys: Vec<TypedExpr>,
    /// The filter over just the columns that it reads, and those columns.
    residual: Option<(TypedExpr, Vec<Origin>)>,
    output: Vec<(Origin, DataType)>,
}

impl Roles {
    fn new(query: &Query, node: &Profile, join: &Join) -> Self {
        use Singles::{All, Matched, None, Unmatched};
        let singles = match join.kind {
            JoinKind::Inner => (None, None),
            JoinKind::Left | JoinKind::Anti | JoinKind::NullAwareAnti => (Unmatched, None),
            JoinKind::Right => (None, Unmatched),
            JoinKind::Full => (Unmatched, Unmatched),
            JoinKind::Semi => (Matched, None),
            JoinKind::Mark => (All, None),
        };
        let keys =
            join.keys.iter().map(|(left, right)| (query.resolve(left), query.resolve(right)));
        let (probe_singles, build_singles) = probe_then_build(join, singles);
        let (probe_keys, build_keys) = probe_then_build(join, keys.unzip());

        let origin = |column: usize| match (column.checked_sub(join.left.width()), join.build) {
            (Option::None, Side::Left) => Origin::Build(column),
            (Option::None, Side::Right) => Origin::Probe(column),
            (Some(column), Side::Left) => Origin::Probe(column),
            (Some(column), Side::Right) => Origin::Build(column),
        };
        let residual = join.residual.as_ref().map(|residual| {
            let residual = query.resolve(residual);
            let read = residual.columns();
            let compact = residual.remap(|column| read.partition_point(|&other| other < column));
            (compact, read.into_iter().map(origin).collect())
        });
        let is_mark = |column: usize| join.kind == JoinKind::Mark && column == join.left.width();
        let output = join.output.iter().map(|&c| if is_mark(c) { Origin::Mark } else { origin(c) });
        Self {
            builds_right: join.build == Side::Right,
            pairs: join.kind.returns_pairs(),
            probe_singles,
            build_singles,
            null_aware: join.kind == JoinKind::NullAwareAnti,
            nulls_equal: join.nulls_equal,
            probe_keys,
            build_keys,
            residual,
            output: output.zip(node.plan().data_types().cloned()).collect(),
        }
    }

    /// The columns that the output and the residual filter read.
    fn origins(&self) -> impl Iterator<Item = Origin> {
        let residual = self.residual.iter().flat_map(|(_, origins)| origins);
        self.output.iter().map(|(origin, _)| origin).chain(residual).copied()
    }

    /// The same join, probed by what was `kept` of the probe side's rows.
    fn on_kept_probe(&self, kept: &Kept) -> Self {
        let mut roles = self.clone();
        let residual = roles.residual.iter_mut().flat_map(|(_, origins)| origins);
        for origin in roles.output.iter_mut().map(|(origin, _)| origin).chain(residual) {
            if let Origin::Probe(column) = origin {
                *column = kept.columns[*column].expect("every column that the join reads is kept");
            }
        }
        for (key, &place) in roles.probe_keys.iter_mut().zip(&kept.keys) {
            *key = TypedExpr::column(place, key.data_type().clone());
        }
        roles
    }

    /// Whether a probe row without a match has no effect on the result.
    fn ignores_unmatched_probes(&self) -> bool {
        matches!(self.probe_singles, Singles::None | Singles::Matched) && !self.null_aware
    }
}

fn probe_then_build<T>(join: &Join, (left, right): (T, T)) -> (T, T) {
    if join.build == Side::Right { (left, right) } else { (right, left) }
}

/// Builds one side, and returns the other's pipeline with the probe added.
pub(crate) async fn open(
    query: &Arc<Query>,
    node: &Profile,
    join: &Join,
    hints: &RuntimeFilters,
) -> Result<Pipeline> {
    let roles = Arc::new(Roles::new(query, node, join));
    let (probe_node, build_node) = probe_then_build(join, (&node.inputs()[0], &node.inputs()[1]));
    let (mut probe_hints, build_hints) = probe_then_build(join, hand_down(join, hints));

    let kept = Kept::of_build(&roles, build_node.plan());
    let input = runtime::open(query, build_node, build_hints).await?;
    let Gathered { sinks, memory } = gather(query, node, input, &kept, false).await?;
    let Some(memory) = memory else {
        let build = SpilledSide::new(kept, sinks);
        let kept = Kept::of_probe(&roles, probe_node.plan());
        let input = runtime::open(query, probe_node, probe_hints).await?;
        let sinks = gather(query, node, input, &kept, true).await?.sinks;
        let probe = SpilledSide::new(kept, sinks);
        let rows = spilled::join(Spiller::new(query, node), &roles, build, probe);
        return Ok(Pipeline::new(node, rows, Order::Any));
    };
    let started = Instant::now();
    let rows = RowBuffer::concat(query, sinks.into_iter().map(|sink| sink.rows))?;
    let build =
        Arc::new(BuildSide::new(query, &roles, &kept, &rows)?.holding(memory, &kept, &rows));
    drop(rows);
    query.check_cancelled()?;

    let needs_no_probe = roles.ignores_unmatched_probes() || roles.probe_singles == Singles::None;
    if build.len() == 0 && needs_no_probe && query.allows(FastPath::RuntimeFilters) {
        return Ok(Pipeline::default());
    }
    if roles.ignores_unmatched_probes() && query.allows(FastPath::RuntimeFilters) {
        for (key, expr) in roles.probe_keys.iter().enumerate() {
            let Some(column) = source_column(expr) else { continue };
            if let Some(filter) = filter::for_key(query, &build, key, roles.nulls_equal) {
                probe_hints.add(column, filter);
            }
        }
    }
    node.record(0, started.elapsed());

    let probed = runtime::open(query, probe_node, probe_hints).await?.reorder(Order::Any);
    let shared = (roles.clone(), build.clone());
    let probed = probed.then(node, move || Probe::new(shared.0.clone(), shared.1.clone()));
    if roles.build_singles == Singles::None {
        return Ok(probed);
    }
    let singles = batches_of(build.len(), move |cx, rows, output| {
        build.fill_singles(cx, &roles, rows, output);
        Ok(())
    });
    Ok(probed.chain(Pipeline::new(node, singles, Order::Any)))
}

async fn gather(
    query: &Arc<Query>,
    node: &Profile,
    side: Pipeline,
    kept: &Kept,
    ends_on_disk: bool,
) -> Result<Gathered<SideSink>> {
    let sink = || SideSink::new(kept, Spiller::new(query, node), ends_on_disk);
    memory::gather(query, node, side, sink).await
}

/// The filters from above that hold for the left input, and for the right.
///
/// Dropping an input row must only drop output rows. So a filter does not enter a side that is
/// padded with NULLs, and crosses to the other side of a key only where a match is required.
fn hand_down(join: &Join, hints: &RuntimeFilters) -> (RuntimeFilters, RuntimeFilters) {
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
    let both = hints.trace(|output| {
        let column = join.output[output];
        let twins = equalities.iter().filter(move |(left, right)| [left, right].contains(&&column));
        let twins = twins.flat_map(|&(left, right)| [left, right]);
        twins.chain(is_filterable(column).then_some(column))
    });
    (both.trace(|c| (c < width).then_some(c)), both.trace(|c| c.checked_sub(width)))
}
