//! The side of a join that is held in memory.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use photic_kernels::context::Context;
use photic_kernels::memory::Reservation;
use photic_kernels::vector::{Batch, Bitmap, Flat, Values, Vector};

use super::index::Index;
use super::link::MORE;
use super::ranges::RangeIndex;
use super::roles::{Origin, Roles, Unpaired};
use super::side::SideColumns;
use crate::Result;
use crate::runtime::{Column, MaterializedRows, Query};

/// What NOT IN must know of its right side, whichever is built.
pub(super) struct NotIn {
    has_row: AtomicBool,
    has_null: AtomicBool,
}

impl NotIn {
    pub(super) fn new(has_row: bool, has_null: bool) -> Self {
        Self { has_row: has_row.into(), has_null: has_null.into() }
    }

    /// Takes note of some of the right side's keys.
    pub(super) fn meet(&self, cx: &Context, keys: &Vector) {
        self.has_row.store(true, Relaxed);
        self.has_null.fetch_or(keys.validity(cx).is_some_and(|valid| !valid.all()), Relaxed);
    }

    /// Whether no left row can pass.
    pub(super) fn rejects_all(&self) -> bool {
        self.has_null.load(Relaxed)
    }

    /// Unmarks the left rows in `output` of which it is unknown whether the right has their key.
    pub(super) fn drop_unknown(&self, cx: &Context, keys: &Vector, output: &mut Batch) {
        let is_known = match self.has_row.load(Relaxed) {
            false => None,
            true if self.rejects_all() => Some(Bitmap::filled(cx, keys.len(), false)),
            true => keys.validity(cx),
        };
        output.selection = Bitmap::intersect(cx, output.selection.as_ref(), is_known.as_ref());
    }
}

/// The build side's rows and index, and what the probes have found out about them.
pub(super) struct BuildSide {
    len: usize,
    columns: Vec<Option<Column>>,
    pub(super) keys: Vec<Flat>,
    pub(super) index: Index,
    /// What probes use in its place, if the join has inequalities and no keys.
    pub(super) ranges: Option<RangeIndex>,
    /// Which rows have matched. Empty unless build rows come out on their own.
    pub(super) matched: Vec<AtomicBool>,
    pub(super) not_in: NotIn,
    /// A NULL of each output column's type, for rows without a partner.
    pub(super) nulls: Vec<Arc<Flat>>,
    memory: Option<Reservation>,
}

impl BuildSide {
    pub(super) fn new(
        query: &Query,
        roles: &Roles,
        kept: &SideColumns,
        rows: &MaterializedRows,
    ) -> Result<Self> {
        let keys = kept.keys.iter().map(|&key| rows.columns[key].flatten(&query.context()));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        let column = |place: &Option<usize>| place.map(|place| rows.columns[place].clone());
        let tracked = if roles.build_unpaired == Unpaired::None { 0 } else { rows.len };
        let needs_rows = roles.pairs || roles.residual.is_some() || tracked > 0;
        let has_null = keys.first().is_some_and(|key| key.validity.is_some());
        let columns: Vec<_> = kept.columns.iter().map(column).collect();
        let ranges = (!roles.inequalities.is_empty() && rows.len > 0).then(|| {
            let cx = query.context().unpooled();
            let all = roles.one_side(rows.len, |origin| match origin {
                Origin::Build(column) => Some(columns[column].as_ref()?.slice(&cx, 0, rows.len)),
                _ => None,
            });
            RangeIndex::new(&cx, &roles.inequalities, &all)
        });
        Ok(Self {
            len: rows.len,
            ranges: ranges.transpose()?,
            columns,
            index: Index::new(query, &keys, rows.len, roles.nulls_equal, needs_rows)?,
            keys,
            matched: (0..tracked).map(|_| AtomicBool::new(false)).collect(),
            not_in: NotIn::new(roles.builds_right && rows.len > 0, roles.builds_right && has_null),
            nulls: roles.output.iter().map(|(_, of)| Arc::new(Flat::nulls(of, 1))).collect(),
            memory: None,
        })
    }

    /// Keeps as much of `memory` as the index and the rows that it was made from take.
    pub(super) fn holding(
        mut self,
        mut memory: Reservation,
        kept: &SideColumns,
        rows: &MaterializedRows,
    ) -> Self {
        let coded_keys = kept.keys.iter().filter(|&&key| rows.columns[key].codes.is_some()).count();
        let views = coded_keys * rows.len * size_of::<u128>();
        let index = self.index.bytes() + self.ranges.as_ref().map_or(0, RangeIndex::bytes);
        memory.resize(rows.allocated_bytes() + views + index + self.matched.len());
        self.memory = Some(memory);
        self
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn column(&self, column: usize) -> &Column {
        self.columns[column].as_ref().expect("every column that the join reads is kept")
    }

    /// Notes that every row of a chain has matched. Whoever marks its first row marks the rest, so
    /// duplicates on both sides do not multiply.
    #[inline]
    pub(super) fn mark_chain(&self, mut link: u32) {
        while !self.matched[(link & !MORE) as usize].load(Relaxed) {
            self.matched[(link & !MORE) as usize].store(true, Relaxed);
            if link & MORE != 0 {
                link = self.index.follow(link);
            }
        }
    }

    /// Fills `output` with those of `rows` that come out on their own, after the last probe.
    pub(super) fn fill_unpaired(
        &self,
        cx: &Context,
        roles: &Roles,
        rows: Range<usize>,
        output: &mut Batch,
    ) {
        let (start, len) = (rows.start, rows.len());
        let matched = Bitmap::from_fn(cx, len, |row| self.matched[start + row].load(Relaxed));
        output.reset(len);
        output.selection = roles.build_unpaired.select(cx, &matched);
        if roles.null_aware {
            self.not_in.drop_unknown(cx, &self.keys[0].slice(cx, start, len).into(), output);
        }
        output.columns.extend(roles.output.iter().zip(&self.nulls).map(|((origin, _), null)| {
            match *origin {
                Origin::Build(column) => self.column(column).slice(cx, start, len),
                Origin::Probe(_) => Vector::Constant { value: null.clone(), len },
                Origin::Mark => Flat::from(Values::Bool(matched.clone())).into(),
            }
        }));
    }
}
