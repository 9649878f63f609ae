//! Streams probe batches past the build side.
//!
//! A batch goes through in passes: look up every key, then follow every chain, then filter
//! every pair. Each pass is a tight loop whose cache misses do not wait for each other. Build
//! columns get late materialization: they leave as dictionaries whose codes are build rows.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow::buffer::ScalarBuffer;
use photic_expr::{Evaluator, Predicate};
use photic_kernels::context::{Context, FastPath};
use photic_kernels::pool::Draft;
use photic_kernels::slice;
use photic_kernels::vector::{Batch, Bitmap, Flat, Values, Vector};

use super::build::BuildSide;
use super::candidates::{Candidates, Pairs};
use super::hash_table::JoinHashTable;
use super::index::found_links;
use super::ranges::Spans;
use super::roles::{Origin, Roles, Unpaired};
use crate::Result;
use crate::runtime::{Operator, Step};

/// Where the probe is with its present input.
enum Progress {
    Fresh,
    Pairing(Candidates),
    /// The same, in a range join.
    Spanning(Spans),
    /// Every pair is out, and the probe rows that stand alone come next.
    Paired,
}

/// How the present input stands, if the build side is loaded a piece at a time.
pub(super) struct Round {
    /// The rows that have matched an earlier piece. Unless it is the last, the probe adds to them.
    pub(super) matched: Option<Bitmap>,
    pub(super) is_last: bool,
}

pub(super) struct Probe {
    roles: Arc<Roles>,
    build: Arc<BuildSide>,
    /// Of the keys, or of the probe side's values in a range join's inequalities.
    key_evaluator: Evaluator,
    residual: Option<Predicate>,
    pub(super) round: Round,
    progress: Progress,
    keys: Vec<Vector>,
    flat_keys: Vec<Flat>,
    entry_links: EntryLinks,
    /// Whether each row of the input has matched, if any come out on their own.
    matched: Vec<u8>,
    residual_input: Batch,
}

impl Operator for Probe {
    fn push(&mut self, cx: &Context, input: &mut Batch, output: &mut Batch) -> Result<Step> {
        let is_settled_by_one = !self.roles.pairs && self.roles.build_unpaired == Unpaired::None;
        let mut progress = std::mem::replace(&mut self.progress, Progress::Fresh);
        if matches!(progress, Progress::Fresh) {
            self.begin(cx, input)?;
            progress = if let Some(ranges) = &self.build.ranges {
                Progress::Spanning(ranges.look_up(cx, &self.keys, input.len, !is_settled_by_one)?)
            } else if self.roles.pairs || self.residual.is_some() {
                let (found, links) = self.look_up(cx, input.len)?;
                Progress::Pairing(Candidates::new(found.indices(cx), links))
            } else {
                let matched = self.find_any_match(cx, input.len)?;
                return Ok(self.emit_unpaired(cx, input, matched, output));
            };
        }

        let rest = match (progress, &self.build.ranges) {
            (Progress::Pairing(candidates), _) => {
                let (pairs, rest) = candidates.take(cx, &self.build.index);
                self.emit_pairs(cx, input, pairs, output)?;
                let is_settled = |row: usize| is_settled_by_one && self.matched[row] != 0;
                rest.and_then(|rest| rest.abandon_if(is_settled)).map(Progress::Pairing)
            }
            (Progress::Spanning(spans), Some(ranges)) => {
                let (pairs, rest) =
                    spans.take(cx, ranges, |row| is_settled_by_one && self.matched[row] != 0);
                self.emit_pairs(cx, input, pairs, output)?;
                rest.map(Progress::Spanning)
            }
            _ => {
                let matched = Bitmap::mark(cx, &self.matched, |matched| matched != 0);
                return Ok(self.emit_unpaired(cx, input, matched, output));
            }
        };
        self.progress = match (rest, self.roles.probe_unpaired) {
            (Some(rest), _) => rest,
            (None, Unpaired::None) => return Ok(Step::NeedInput),
            (None, _) => Progress::Paired,
        };
        Ok(Step::MoreOutput)
    }
}

impl Probe {
    pub(super) fn new(roles: Arc<Roles>, build: Arc<BuildSide>) -> Result<Self> {
        let keys = match build.ranges {
            Some(_) => roles.inequalities.iter().map(|it| it.probe.clone()).collect(),
            None => roles.probe_keys.clone(),
        };
        Ok(Self {
            key_evaluator: Evaluator::new(&keys)?,
            residual: roles
                .residual
                .as_ref()
                .map(|(filter, _)| Predicate::new(filter))
                .transpose()?,
            round: Round { matched: None, is_last: true },
            progress: Progress::Fresh,
            flat_keys: Vec::new(),
            entry_links: EntryLinks::default(),
            keys: Vec::new(),
            matched: Vec::new(),
            residual_input: Batch::default(),
            roles,
            build,
        })
    }

    fn begin(&mut self, cx: &Context, input: &mut Batch) -> Result<()> {
        input.compact(cx)?;
        self.keys.clear();
        let own = |origin| {
            if let Origin::Probe(at) = origin { Some(input.columns[at].clone()) } else { None }
        };
        let compared = self.build.ranges.as_ref().map(|_| self.roles.one_side(input.len, own));
        self.key_evaluator.evaluate(cx, compared.as_ref().unwrap_or(input), &mut self.keys)?;
        self.matched.clear();
        if self.roles.probe_unpaired != Unpaired::None {
            self.matched.resize(input.len, 0);
        }
        if self.roles.null_aware && !self.roles.builds_right {
            self.build.not_in.meet(cx, &self.keys[0]);
        }
        Ok(())
    }

    /// Marks the rows whose key the build side has, and gives the first link of each of those.
    fn look_up(&mut self, cx: &Context, rows: usize) -> Result<(Bitmap, Draft<u32>)> {
        if let (Some(heads), [Vector::Dictionary { codes, entries }]) =
            (self.build.index.hashed(), &self.keys[..])
            && let Some(links) = self.entry_links.get(cx, heads, entries, rows)
        {
            let mut heads = cx.draft(rows);
            slice::gather(cx.simd(), links, codes, &mut heads);
            return Ok(found_links(cx, heads));
        }
        for key in &self.keys {
            self.flat_keys.push(key.flatten(cx)?);
        }
        let found = self.build.index.look_up(cx, &self.flat_keys, rows);
        self.flat_keys.clear();
        Ok(found)
    }

    /// Marks the probe rows with an equal key, and notes the build rows if the join tracks them.
    fn find_any_match(&mut self, cx: &Context, rows: usize) -> Result<Bitmap> {
        if let Some(set) = self.build.index.key_bitmap().filter(|_| self.build.matched.is_empty()) {
            return Ok(set.contains(cx, &self.keys[0].flatten(cx)?));
        }
        let (found, links) = self.look_up(cx, rows)?;
        if !self.build.matched.is_empty() {
            links.iter().for_each(|&link| self.build.mark_chain(link));
        }
        Ok(found)
    }

    /// Takes note of the pairs that match, and returns them if the join returns pairs.
    fn emit_pairs(
        &mut self,
        cx: &Context,
        input: &Batch,
        pairs: Pairs,
        output: &mut Batch,
    ) -> Result<()> {
        let (probe_rows, build_rows) = self.verify(cx, input, pairs)?;
        self.note_matches(&probe_rows, &build_rows);
        if self.roles.pairs {
            let origins = self.roles.output.iter().map(|(origin, _)| *origin);
            pair_columns(cx, &self.build, origins, input, (&probe_rows, &build_rows), output)?;
        }
        Ok(())
    }

    /// The probe rows and build rows of the pairs that match.
    fn verify(
        &mut self,
        cx: &Context,
        input: &Batch,
        pairs: Pairs,
    ) -> Result<(ScalarBuffer<u32>, ScalarBuffer<u32>)> {
        let mut pairs = (pairs.probe.freeze(), pairs.build.freeze());
        if let (Some(predicate), Some((_, origins))) = (&mut self.residual, &self.roles.residual)
            && !pairs.0.is_empty()
        {
            let (origins, batch) = (origins.iter().copied(), &mut self.residual_input);
            pair_columns(cx, &self.build, origins, input, (&pairs.0, &pairs.1), batch)?;
            let passed = predicate.select(cx, batch)?;
            batch.reset(0);
            pairs = (passed.pick(cx, &pairs.0), passed.pick(cx, &pairs.1));
        }
        Ok(pairs)
    }

    fn note_matches(&mut self, probe_rows: &[u32], build_rows: &[u32]) {
        if !self.matched.is_empty() {
            probe_rows.iter().for_each(|&row| self.matched[row as usize] = 1);
        }
        if !self.build.matched.is_empty() {
            let flags = build_rows.iter().map(|&row| &self.build.matched[row as usize]);
            // Read first: a store would take the cache line from every other worker.
            flags.filter(|flag| !flag.load(Relaxed)).for_each(|flag| flag.store(true, Relaxed));
        }
    }

    /// Returns the probe rows that come out on their own.
    fn emit_unpaired(
        &mut self,
        cx: &Context,
        input: &Batch,
        mut matched: Bitmap,
        output: &mut Batch,
    ) -> Step {
        if self.roles.probe_unpaired == Unpaired::None {
            return Step::NeedInput;
        }
        if let Some(earlier) = self.round.matched.take() {
            matched = matched.or(cx, &earlier);
        }
        if !self.round.is_last {
            self.round.matched = Some(matched);
            return Step::NeedInput;
        }
        if self.roles.null_aware && self.build.not_in.rejects_all() {
            return Step::Done;
        }
        output.len = input.len;
        output.selection = self.roles.probe_unpaired.select(cx, &matched);
        if self.roles.null_aware {
            self.build.not_in.drop_unknown(cx, &self.keys[0], output);
        }
        output.columns.extend(self.roles.output.iter().zip(&self.build.nulls).map(
            |((origin, _), null)| match *origin {
                Origin::Probe(column) => input.columns[column].clone(),
                Origin::Build(_) => Vector::Constant { value: null.clone(), len: input.len },
                Origin::Mark => Flat::from(Values::Bool(matched.clone())).into(),
            },
        ));
        Step::NeedInput
    }
}

/// The first link for each entry of the dictionary that the probe's only key last had.
#[derive(Default)]
struct EntryLinks {
    entries: Option<Arc<Flat>>,
    rows_seen: usize,
    links: Option<Draft<u32>>,
}

impl EntryLinks {
    /// The links, once as many rows have come as there are entries. Waiting that long means that
    /// looking up every entry at most doubles the work.
    fn get(
        &mut self,
        cx: &Context,
        heads: &JoinHashTable,
        entries: &Arc<Flat>,
        rows: usize,
    ) -> Option<&[u32]> {
        if !self.entries.as_ref().is_some_and(|known| Arc::ptr_eq(known, entries)) {
            *self = Self { entries: Some(entries.clone()), ..Self::default() };
        }
        self.rows_seen += rows;
        if self.links.is_none()
            && self.rows_seen >= entries.len()
            && cx.allows(FastPath::DictionaryEvaluation)
        {
            self.links = Some(heads.look_up(cx, std::slice::from_ref(entries), entries.len()));
        }
        self.links.as_deref()
    }
}

/// Fills `output` with the given columns of each pair.
fn pair_columns(
    cx: &Context,
    build: &BuildSide,
    origins: impl Iterator<Item = Origin>,
    input: &Batch,
    (probe_rows, build_rows): (&[u32], &ScalarBuffer<u32>),
    output: &mut Batch,
) -> Result<()> {
    output.reset(probe_rows.len());
    // As for a foreign key: each probe row found one partner, and its columns can pass untouched.
    let is_every_row = probe_rows.len() == input.len
        && probe_rows.iter().zip(0..).fold(true, |all, (&row, expected)| all & (row == expected));
    for origin in origins {
        output.columns.push(match origin {
            Origin::Probe(column) if is_every_row => input.columns[column].clone(),
            Origin::Probe(column) => input.columns[column].gather(cx, probe_rows)?,
            Origin::Build(column) => build.column(column).rows(cx, build_rows),
            Origin::Mark => unreachable!("pairs have no mark"),
        });
    }
    Ok(())
}
