//! A join in terms of its build side and its probe side.

use arrow::datatypes::DataType;
use photic_expr::TypedExpr;
use photic_kernels::context::{Context, FastPath};
use photic_kernels::vector::{Batch, Bitmap, Flat, Vector};
use photic_plan::{Join, JoinKind, Side};

use super::inequality::Inequality;
use crate::Profile;
use crate::runtime::Query;

/// Which of one side's rows come out on their own, apart from any pairs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unpaired {
    None,
    Matched,
    Unmatched,
    /// Every row, with a mark that says whether it matched.
    All,
}

impl Unpaired {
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

/// Where an output column, or a column of the residual filter, comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    Probe(usize),
    Build(usize),
    Mark,
}

/// A join in terms of build and probe, rather than left and right.
#[derive(Clone, Debug)]
pub(super) struct Roles {
    pub(super) builds_right: bool,
    pub(super) pairs: bool,
    pub(super) probe_unpaired: Unpaired,
    pub(super) build_unpaired: Unpaired,
    pub(super) null_aware: bool,
    pub(super) nulls_equal: bool,
    pub(super) probe_keys: Vec<TypedExpr>,
    pub(super) build_keys: Vec<TypedExpr>,
    /// The filter over just the columns that it reads, and those columns.
    pub(super) residual: Option<(TypedExpr, Vec<Origin>)>,
    /// Those of its terms that a range index serves.
    pub(super) inequalities: Vec<Inequality>,
    pub(super) output: Vec<(Origin, DataType)>,
}

impl Roles {
    pub(super) fn new(query: &Query, node: &Profile, join: &Join) -> Self {
        use Unpaired::{All, Matched, None, Unmatched};
        let unpaired = match join.kind {
            JoinKind::Inner => (None, None),
            JoinKind::Left | JoinKind::Anti | JoinKind::NullAwareAnti => (Unmatched, None),
            JoinKind::Right => (None, Unmatched),
            JoinKind::Full => (Unmatched, Unmatched),
            JoinKind::Semi => (Matched, None),
            JoinKind::Mark => (All, None),
        };
        let keys =
            join.keys.iter().map(|(left, right)| (query.resolve(left), query.resolve(right)));
        let (probe_unpaired, build_unpaired) = probe_then_build(join, unpaired);
        let (probe_keys, build_keys) = probe_then_build(join, keys.unzip());

        let origin = |column: usize| match (column.checked_sub(join.left.width()), join.build) {
            (Option::None, Side::Left) => Origin::Build(column),
            (Option::None, Side::Right) => Origin::Probe(column),
            (Some(column), Side::Left) => Origin::Probe(column),
            (Some(column), Side::Right) => Origin::Build(column),
        };
        let residual: Option<(_, Vec<_>)> = join.residual.as_ref().map(|residual| {
            let residual = query.resolve(residual);
            let read = residual.columns();
            let compact = residual.remap(|column| read.partition_point(|&other| other < column));
            (compact, read.into_iter().map(origin).collect())
        });
        let inequalities = match &residual {
            Some((filter, origins))
                if join.keys.is_empty() && query.allows(FastPath::RangeJoin) =>
            {
                Inequality::all_in(filter, |column| matches!(origins[column], Origin::Build(_)))
            }
            _ => Vec::new(),
        };
        let is_mark = |column: usize| join.kind == JoinKind::Mark && column == join.left.width();
        let output = join.output.iter().map(|&c| if is_mark(c) { Origin::Mark } else { origin(c) });
        Self {
            builds_right: join.build == Side::Right,
            pairs: join.kind.returns_pairs(),
            probe_unpaired,
            build_unpaired,
            null_aware: join.kind == JoinKind::NullAwareAnti,
            nulls_equal: join.nulls_equal,
            probe_keys,
            build_keys,
            residual,
            inequalities,
            output: output.zip(node.plan().data_types().cloned()).collect(),
        }
    }

    /// The columns that the output and the residual filter read.
    pub(super) fn origins(&self) -> impl Iterator<Item = Origin> {
        let residual = self.residual.iter().flat_map(|(_, origins)| origins);
        self.output.iter().map(|(origin, _)| origin).chain(residual).copied()
    }

    /// `len` rows of the residual filter's columns, for an expression that reads only those that
    /// `column` gives.
    pub(super) fn one_side(&self, len: usize, column: impl Fn(Origin) -> Option<Vector>) -> Batch {
        let unread = || Vector::Constant { value: Flat::nulls(&DataType::Boolean, 1).into(), len };
        let origins = self.residual.iter().flat_map(|(_, origins)| origins);
        Batch {
            columns: origins.map(|&origin| column(origin).unwrap_or_else(unread)).collect(),
            len,
            selection: None,
        }
    }

    /// Whether a probe row without a match has no effect on the result.
    pub(super) fn ignores_unmatched_probes(&self) -> bool {
        matches!(self.probe_unpaired, Unpaired::None | Unpaired::Matched) && !self.null_aware
    }
}

pub(super) fn probe_then_build<T>(join: &Join, (left, right): (T, T)) -> (T, T) {
    if join.build == Side::Right { (left, right) } else { (right, left) }
}
