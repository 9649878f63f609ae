//! Finds a top-k per group: a ranking window under a condition such as `rank <= 3`.

use arrow::datatypes::DataType;
use photic_expr::{Comparison, Op, TypedExpr, Value};

use super::tree::Id;
use crate::{TopRanks, Window, WindowCall};

/// The ranks of `window`, whose calls are `columns`, outside which no row passes `terms`.
pub(super) fn top_ranks(window: &Window, columns: &[Id], terms: &[TypedExpr]) -> Option<TopRanks> {
    use WindowCall::{DenseRank, Rank, RowNumber};
    // Any other function of a row may depend on the rows after it.
    if !window.calls.iter().all(|call| matches!(call, RowNumber | Rank | DenseRank)) {
        return None;
    }
    let bounds = terms.iter().filter_map(upper_bound).filter_map(|(id, most)| {
        let call = &window.calls[columns.iter().position(|&own| own == id)?];
        Some(TopRanks { ranks: most.max(1).try_into().ok()?, is_dense: *call == DenseRank })
    });
    bounds.min_by_key(|top| top.ranks)
}

/// A column of integers, and a value above which it fails `term`.
fn upper_bound(term: &TypedExpr) -> Option<(Id, i128)> {
    let (Op::Compare(comparison), [a, b]) = (term.op(), term.args()) else { return None };
    let (column, comparison, constant) = match a.as_literal() {
        Some(constant) => (b, comparison.mirrored(), constant),
        None => (a, *comparison, b.as_literal()?),
    };
    // A cast to a narrower integer keeps the value or fails, and the rows that would fail are beyond the bound.
    let column = column.without_free_casts();
    let column = match (column.op(), column.args()) {
        (Op::Cast(to), [rank]) if to.is_integer() => rank,
        _ => column,
    };
    let (id, Value::Int(bound)) = (column.without_free_casts().as_column()?, constant.value())
    else {
        return None;
    };
    // A decimal's digits are at least its value, unless its scale is negative.
    let is_bound = !matches!(constant.data_type(), DataType::Decimal128(_, ..0));
    match comparison {
        Comparison::Lt if is_bound => Some((id, bound - 1)),
        Comparison::LtEq | Comparison::Eq if is_bound => Some((id, *bound)),
        _ => None,
    }
}
