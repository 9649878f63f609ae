//! Answers `count(*)` of a whole table from its statistics, where they are exact.

use arrow::datatypes::DataType;
use photic_expr::TypedExpr;

use super::tree::{Grouping, Rel};
use crate::Phase;

pub(super) fn answer_counts(rel: &mut Rel) {
    rel.inputs_mut().into_iter().for_each(answer_counts);
    let Rel::Aggregate { input, grouping: Grouping { keys, calls } } = rel else { return };
    let only_counts_rows = calls.iter().all(|(_, call)| {
        call.function.function().properties().counts_rows
            && call.phase == Phase::Complete
            && *call.data_type() == DataType::Int64
            && call.exprs().next().is_none()
    });
    if keys.is_empty()
        && only_counts_rows
        && let Some(rows) = exact_rows(input)
    {
        let counts = calls.iter().map(|(id, _)| (*id, TypedExpr::literal(rows.into())));
        *rel = Rel::OneRow.compute(counts.collect());
    }
}

fn exact_rows(rel: &Rel) -> Option<i64> {
    match rel {
        Rel::Scan(scan) if scan.terms.is_empty() => {
            let statistics = scan.source.statistics(&[]);
            statistics.rows.filter(|_| statistics.exact_rows)?.try_into().ok()
        }
        Rel::Union { inputs, .. } => {
            inputs.iter().try_fold(0i64, |rows, input| rows.checked_add(exact_rows(&input.rel)?))
        }
        _ => None,
    }
}
