//! Materializes the rows of one side of a join: in memory, or partitioned to disk by key.

use photic_expr::{Evaluator, TypedExpr};
use photic_kernels::context::Context;
use photic_kernels::vector::{Batch, Vector};
use photic_plan::Plan;

use super::roles::{Origin, Roles};
use crate::Result;
use crate::runtime::spill::SpillableSink;
use crate::runtime::spill::{HashPartitioner, Spiller};
use crate::runtime::{RowBuffer, Sink};

/// What a side that must end on disk gathers between writes. It leaves each part a whole block.
const BYTES_A_WRITE: usize = 16 << 20;

/// About what the index of the build side takes for each row, at its largest.
const INDEX_BYTES_A_ROW: usize = 36;

/// What is kept of one side's rows: the keys, and the columns that the join reads.
pub(super) struct SideColumns {
    pub(super) exprs: Vec<TypedExpr>,
    /// Where each of the input's columns is in `exprs`, if it is.
    pub(super) columns: Vec<Option<usize>>,
    pub(super) keys: Vec<usize>,
}

impl SideColumns {
    pub(super) fn of_build(roles: &Roles, input: &Plan) -> Self {
        let own = |origin| if let Origin::Build(column) = origin { Some(column) } else { None };
        Self::new(input, &roles.build_keys, roles.origins().filter_map(own))
    }

    pub(super) fn of_probe(roles: &Roles, input: &Plan) -> Self {
        let own = |origin| if let Origin::Probe(column) = origin { Some(column) } else { None };
        Self::new(input, &roles.probe_keys, roles.origins().filter_map(own))
    }

    fn new(input: &Plan, keys: &[TypedExpr], read: impl Iterator<Item = usize>) -> Self {
        let mut exprs: Vec<TypedExpr> = Vec::new();
        let mut place = |expr: TypedExpr| {
            exprs.iter().position(|known| *known == expr).unwrap_or_else(|| {
                exprs.push(expr);
                exprs.len() - 1
            })
        };
        let keys = keys.iter().cloned().map(&mut place).collect();
        let mut columns = vec![None; input.width()];
        read.for_each(|column| columns[column] = Some(place(input.column(column))));
        Self { exprs, columns, keys }
    }

    pub(super) fn buffer(&self) -> RowBuffer {
        RowBuffer::new(self.exprs.iter().map(TypedExpr::data_type))
    }
}

impl Roles {
    /// The same join, probed by what was `kept` of the probe side's rows.
    pub(super) fn on_kept_probe(&self, kept: &SideColumns) -> Self {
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
}

/// One worker's share of a side.
pub(super) struct SideSink {
    evaluator: Evaluator,
    keys: Vec<usize>,
    values: Vec<Vector>,
    spiller: Spiller,
    ends_on_disk: bool,
    pub(super) rows: RowBuffer,
    pub(super) spilled: HashPartitioner,
    /// Whether the first key is NULL in a spilled row.
    pub(super) spilled_a_null: bool,
}

impl SideSink {
    pub(super) fn new(kept: &SideColumns, spiller: Spiller, ends_on_disk: bool) -> Result<Self> {
        Ok(Self {
            evaluator: Evaluator::new(&kept.exprs)?,
            keys: kept.keys.clone(),
            values: Vec::new(),
            spiller,
            ends_on_disk,
            rows: kept.buffer(),
            spilled: HashPartitioner::default(),
            spilled_a_null: false,
        })
    }
}

impl Sink for SideSink {
    fn absorb(&mut self, cx: &Context, input: &mut Batch) -> Result<()> {
        input.compact(cx)?;
        self.evaluator.evaluate(cx, input, &mut self.values)?;
        self.rows.extend(cx, &self.values, input.len)?;
        self.values.clear();
        if self.ends_on_disk && self.footprint() >= BYTES_A_WRITE {
            self.spill(cx)?;
        }
        Ok(())
    }
}

impl SpillableSink for SideSink {
    fn footprint(&self) -> usize {
        self.rows.footprint()
    }

    fn finishing_bytes(&self) -> usize {
        self.rows.len() * INDEX_BYTES_A_ROW
    }

    fn spill(&mut self, cx: &Context) -> Result<()> {
        let rows = self.rows.take(cx)?;
        let first_key = self.keys.first().map(|&key| &rows.columns[key]);
        self.spilled_a_null |= first_key.is_some_and(|key| key.values.validity.is_some());
        self.ends_on_disk = true;
        self.spilled.write(cx, &mut self.spiller, &rows, &self.keys)
    }

    fn has_spilled(&self) -> bool {
        self.ends_on_disk
    }
}
