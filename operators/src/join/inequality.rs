//! The inequalities between a join's two sides, by which a join without keys can be indexed.

use photic_expr::{Comparison, Op, TypedExpr, plain};
use photic_kernels::vector::Layout;

/// A term of the residual filter. Both expressions are over the filter's columns.
#[derive(Clone, Debug)]
pub(super) struct Inequality {
    pub(super) build: TypedExpr,
    pub(super) probe: TypedExpr,
    /// Whether the build side's value may be no greater than the probe's. Else it may be no less.
    pub(super) is_at_most: bool,
}

impl Inequality {
    /// Those of `residual`, of whose columns the build side has those that are `is_built`.
    pub(super) fn all_in(residual: &TypedExpr, is_built: impl Fn(usize) -> bool) -> Vec<Self> {
        let is_of_side = |expr: &TypedExpr, built: bool| {
            let columns = expr.columns();
            !columns.is_empty() && columns.into_iter().all(|column| is_built(column) == built)
        };
        let of_term = |term: TypedExpr| {
            let (Op::Compare(comparison), [a, b]) = (term.op(), term.args()) else { return None };
            let (build, comparison, probe) = if is_of_side(a, true) {
                (a, *comparison, b)
            } else {
                (b, comparison.mirrored(), a)
            };
            let is_at_most = match comparison {
                Comparison::Lt | Comparison::LtEq => true,
                Comparison::Gt | Comparison::GtEq => false,
                Comparison::Eq | Comparison::NotEq => return None,
            };
            // Decimals are compared without being brought to one scale.
            let is_ordered = plain(a.data_type()) == plain(b.data_type())
                && Layout::of(a.data_type()) != Layout::Opaque;
            (is_ordered && !term.can_fail() && is_of_side(build, true) && is_of_side(probe, false))
                .then(|| Self { build: build.clone(), probe: probe.clone(), is_at_most })
        };
        residual.conjuncts().into_iter().filter_map(of_term).collect()
    }
}
