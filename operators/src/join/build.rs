//! The side of a join that is held in memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use photic_kernels::context::Context;
use photic_kernels::expr::{Evaluator, TypedExpr};
use photic_kernels::source::Morsels;
use photic_kernels::vector::{Batch, Bitmap, Flat, Values, Vector};

use super::index::{Index, MORE};
use super::{Origin, Roles, Singles};
use crate::Result;
use crate::plan::Plan;
use crate::run::{Column, Query, RowBuffer, Sink, batches_of};

/// One worker's share of the build side: the columns that the join reads, and the keys.
pub(super) struct BuildSink {
    evaluator: Evaluator,
    /// Where each of the input's columns is kept, if it is.
    column_places: Vec<Option<usize>>,
    key_places: Vec<usize>,
    kept: Vec<Vector>,
    rows: RowBuffer,
}

impl BuildSink {
    pub(super) fn new(roles: &Roles, input: &Plan) -> Result<Self> {
        let mut exprs: Vec<TypedExpr> = Vec::new();
        let mut place = |expr: TypedExpr| {
            exprs.iter().position(|known| *known == expr).unwrap_or_else(|| {
                exprs.push(expr);
                exprs.len() - 1
            })
        };
        let key_places = roles.build_keys.iter().cloned().map(&mut place).collect();
        let mut column_places = vec![None; input.width()];
        let residual_columns = roles.residual.iter().flat_map(|(_, columns)| columns);
        for origin in roles.output.iter().map(|(origin, _)| origin).chain(residual_columns) {
            if let Origin::Build(column) = *origin {
                column_places[column] = Some(place(input.column(column)));
            }
        }
        let rows = RowBuffer::new(exprs.iter().map(TypedExpr::data_type));
        Ok(Self {
            evaluator: Evaluator::new(&exprs)?,
            column_places,
            key_places,
            kept: vec![],
            rows,
        })
    }
}

impl Sink for BuildSink {
    fn absorb(&mut self, cx: &Context, input: &mut Batch) -> Result<()> {
        input.compact(cx)?;
        self.evaluator.evaluate(cx, input, &mut self.kept)?;
        self.rows.extend(cx, &self.kept, input.len)?;
        self.kept.clear();
        Ok(())
    }
}

/// The build side's rows and index, and what the probes have found out about them.
pub(super) struct BuildSide {
    len: usize,
    columns: Vec<Option<Column>>,
    pub(super) keys: Vec<Flat>,
    pub(super) index: Index,
    /// Which rows have matched. Empty unless build rows come out on their own.
    pub(super) matched: Vec<AtomicBool>,
    /// What NOT IN must know of the other side.
    pub(super) probed_a_row: AtomicBool,
    pub(super) probed_a_null: AtomicBool,
}

impl BuildSide {
    pub(super) fn new(query: &Query, roles: &Roles, sinks: Vec<BuildSink>) -> Result<Self> {
        let (column_places, key_places) =
            (sinks[0].column_places.clone(), sinks[0].key_places.clone());
        let rows = RowBuffer::concat(query, sinks.into_iter().map(|sink| sink.rows))?;
        let keys = key_places.iter().map(|&place| rows.columns[place].flatten(&query.context()));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        let column = |place: Option<usize>| place.map(|place| rows.columns[place].clone());
        let tracked = if roles.build_singles == Singles::None { 0 } else { rows.len };
        let needs_rows = roles.pairs || roles.residual.is_some() || tracked > 0;
        Ok(Self {
            len: rows.len,
            columns: column_places.into_iter().map(column).collect(),
            index: Index::new(query, &keys, rows.len, roles.nulls_equal, needs_rows)?,
            keys,
            matched: (0..tracked).map(|_| AtomicBool::new(false)).collect(),
            probed_a_row: AtomicBool::new(false),
            probed_a_null: AtomicBool::new(false),
        })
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

    /// The build rows that come out on their own. They may be read only after the last probe.
    pub(super) fn singles(self: Arc<Self>, roles: Arc<Roles>) -> Morsels {
        let nulls = null_columns(&roles);
        batches_of(self.len, move |cx, rows, output| {
            let (start, len) = (rows.start, rows.len());
            let matched = Bitmap::from_fn(cx, len, |row| self.matched[start + row].load(Relaxed));
            output.selection = roles.build_singles.select(cx, &matched);
            if roles.null_aware && self.probed_a_row.load(Relaxed) {
                let is_known = match self.probed_a_null.load(Relaxed) {
                    true => Some(Bitmap::filled(cx, len, false)),
                    false => self.keys[0].slice(cx, start, len).validity,
                };
                output.selection =
                    Bitmap::intersect(cx, output.selection.as_ref(), is_known.as_ref());
            }
            output.columns.extend(roles.output.iter().zip(&nulls).map(|((origin, _), null)| {
                match *origin {
                    Origin::Build(column) => self.column(column).slice(cx, start, len),
                    Origin::Probe(_) => Vector::Constant { value: null.clone(), len },
                    Origin::Mark => Flat::from(Values::Bool(matched.clone())).into(),
                }
            }));
            Ok(())
        })
    }
}

impl Singles {
    /// The rows that come out, given those that matched. None marks them all.
    pub(super) fn select(self, cx: &Context, matched: &Bitmap) -> Option<Bitmap> {
        match self {
            Self::None => Some(Bitmap::filled(cx, matched.len(), false)),
            Self::Matched => Some(matched.clone()),
            Self::Unmatched => Some(matched.not(cx)),
            Self::All => None,
        }
    }
}

/// A NULL of each output column's type, for rows without a partner.
pub(super) fn null_columns(roles: &Roles) -> Vec<Arc<Flat>> {
    roles.output.iter().map(|(_, data_type)| Arc::new(Flat::nulls(data_type, 1))).collect()
}
