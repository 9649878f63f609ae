//! The Grace hash join: both sides are partitioned to disk by key, and joined a pair at a time.
//!
//! A pair whose build partition is too large is repartitioned. If that does not help, as when one
//! key has most of the rows, it is loaded in *rounds*, and the whole probe partition passes each, as
//! in a block nested loop join. A probe row then comes out unpaired only in the last round, when all
//! its matches are known.

use std::ops::Range;
use std::sync::Arc;

use photic_expr::source::{Morsel, Morsels};
use photic_kernels::context::Context;
use photic_kernels::vector::{Batch, Bitmap};

use super::build::{BuildSide, NotIn};
use super::probe::{Probe, Round};
use super::roles::{Roles, Unpaired};
use super::side::{SideColumns, SideSink};
use crate::Result;
use crate::runtime::spill::Workspace;
use crate::runtime::spill::{HashPartitioner, Partition, Spiller, load};
use crate::runtime::{Operator, Step, morsels_of};

/// One side, all on disk.
pub(super) struct SpilledSide {
    kept: SideColumns,
    parts: Vec<Partition>,
    has_null: bool,
}

impl SpilledSide {
    pub(super) fn new(kept: SideColumns, sinks: Vec<SideSink>) -> Self {
        let has_null = sinks.iter().any(|sink| sink.spilled_a_null);
        let parts = HashPartitioner::into_partitions(sinks.into_iter().map(|sink| sink.spilled));
        Self { kept, parts, has_null }
    }
}

/// What all the pairs of one join share.
struct Join {
    /// In terms of the columns that were kept of the probe side.
    roles: Arc<Roles>,
    build: SideColumns,
    probe_keys: Vec<usize>,
    right_has_row: bool,
    right_has_null: bool,
    spiller: Spiller,
}

/// The rows of the join.
pub(super) fn join(
    spiller: Spiller,
    roles: &Roles,
    build: SpilledSide,
    probe: SpilledSide,
) -> Morsels {
    let right = if roles.builds_right { &build } else { &probe };
    let (query, largest) =
        (spiller.query().clone(), build.parts.iter().map(Partition::footprint).max());
    let join = Arc::new(Join {
        right_has_row: right.parts.iter().any(|part| !part.blocks.is_empty()),
        right_has_null: right.has_null,
        roles: Arc::new(roles.on_kept_probe(&probe.kept)),
        build: build.kept,
        probe_keys: probe.kept.keys,
        spiller,
    });
    let mut pairs = join.pairs(build.parts, probe.parts);
    // Longest first, so that a skewed pair does not start last.
    pairs.sort_by_key(|pair| std::cmp::Reverse(pair.build.rows() + pair.probe.rows()));
    Workspace::morsels(query, largest.unwrap_or(0), move |workspace| {
        morsels_of(pairs.into_iter().map(move |pair| JoinPairs {
            join: join.clone(),
            workspace: workspace.clone(),
            pairs: vec![pair],
            round: None,
        }))
    })
}

impl Join {
    /// The pairs that can give a row.
    fn pairs(&self, build: Vec<Partition>, probe: Vec<Partition>) -> Vec<Pair> {
        let is_idle = |own: &Partition, unpaired: Unpaired, other: &Partition| {
            let needs_match = matches!(unpaired, Unpaired::None | Unpaired::Matched);
            own.blocks.is_empty() || needs_match && other.blocks.is_empty()
        };
        let pairs = build.into_iter().zip(probe).filter(|(build, probe)| {
            !is_idle(build, self.roles.build_unpaired, probe)
                || !is_idle(probe, self.roles.probe_unpaired, build)
        });
        pairs.map(|(build, probe)| Pair { build, probe, loaded: 0, matched: Vec::new() }).collect()
    }
}

/// The rows of both sides that have some of the keys.
struct Pair {
    build: Partition,
    probe: Partition,
    /// The build blocks of the rounds so far.
    loaded: usize,
    /// For each probe block, the rows that have matched in those rounds.
    matched: Vec<Option<Bitmap>>,
}

/// One pair, and the pairs that it is split into.
struct JoinPairs {
    join: Arc<Join>,
    workspace: Arc<Workspace>,
    pairs: Vec<Pair>,
    round: Option<RunningRound>,
}

impl Morsel for JoinPairs {
    fn next(&mut self, cx: &Context, output: &mut Batch) -> Result<bool> {
        output.reset(0);
        if let Some(mut round) = self.round.take() {
            if round.next(cx, &self.join.roles, output)? {
                self.round = Some(round);
            } else if !round.is_last() {
                self.pairs.push(round.pair);
            }
            return Ok(true);
        }
        let Some(pair) = self.pairs.pop() else { return Ok(false) };
        let (join, room) = (&*self.join, self.workspace.bytes);
        if pair.build.needs_split(room) {
            let build = pair.build.split(cx, join.spiller.clone(), &join.build.keys, room)?;
            let probe = pair.probe.split(cx, join.spiller.clone(), &join.probe_keys, room)?;
            self.pairs.extend(join.pairs(build, probe));
        } else {
            self.round = Some(RunningRound::start(cx, join, pair, room)?);
        }
        Ok(true)
    }
}

/// A pair's probe part on its way past as much of the build part as fits.
struct RunningRound {
    pair: Pair,
    build: Arc<BuildSide>,
    probe: Probe,
    /// The probe block that is in `input`, or else the next.
    block: usize,
    input: Batch,
    /// The build rows that are still to come out on their own.
    unpaired: Range<usize>,
}

impl RunningRound {
    fn start(cx: &Context, join: &Join, mut pair: Pair, room: usize) -> Result<Self> {
        let (query, roles) = (join.spiller.query(), &join.roles);
        let blocks =
            &pair.build.blocks[pair.loaded..][..pair.build.blocks_within(pair.loaded, room)];
        let rows = match blocks {
            [] => join.build.buffer().take(cx)?,
            blocks => load(query, cx, blocks)?,
        };
        pair.loaded += blocks.len();
        pair.matched.resize(pair.probe.blocks.len(), None);
        let mut build = BuildSide::new(query, roles, &join.build, &rows)?;
        build.not_in = NotIn::new(join.right_has_row, join.right_has_null);
        let unpaired = 0..if roles.build_unpaired == Unpaired::None { 0 } else { rows.len };
        let build = Arc::new(build);
        let probe = Probe::new(roles.clone(), build.clone())?;
        Ok(Self { pair, build, probe, block: 0, input: Batch::default(), unpaired })
    }

    fn is_last(&self) -> bool {
        self.pair.loaded == self.pair.build.blocks.len()
    }

    fn next(&mut self, cx: &Context, roles: &Roles, output: &mut Batch) -> Result<bool> {
        let Some(block) = self.pair.probe.blocks.get(self.block) else {
            let start = self.unpaired.start;
            self.unpaired.start = self.unpaired.end.min(start + cx.options().batch_rows);
            if start < self.unpaired.start {
                self.build.fill_unpaired(cx, roles, start..self.unpaired.start, output);
            }
            return Ok(start < self.unpaired.start);
        };
        if self.input.len == 0 {
            block.read_into(cx, &mut self.input)?;
            let matched = self.pair.matched[self.block].take();
            self.probe.round = Round { matched, is_last: self.is_last() };
        }
        if self.probe.push(cx, &mut self.input, output)? != Step::MoreOutput {
            self.pair.matched[self.block] = self.probe.round.matched.take();
            self.input.reset(0);
            self.block += 1;
        }
        Ok(true)
    }
}
