//! Late materialization for a top-k of wide rows: finds the winning keys first.
//!
//! A top-k's bound tightens as it goes, so some hundred rows that later lose pass it, and each costs a
//! page of every column. A first scan of the key alone leaves only the pages of the winners:
//!
//! ```text
//! Sort k limit 10            Sort k limit 10
//!   Scan t [k, ...]    =>      Scan t [k, ...] SEMI JOIN (Sort k limit 10 of Scan t [k]) ON k
//! ```

use photic_expr::TypedExpr;
use photic_kernels::vector::Layout;

use super::cost_model::weight;
use super::tree::{Columns, Id, IdSet, JoinSpec, Query, Rel, Scan};
use crate::{JoinKind, Side, SortColumn};

/// The fewest rows of the table for each winner. With fewer, most pages hold a winner anyway.
const ROWS_A_WINNER: u64 = 50_000;

/// How many times the work of the first scan that of the other columns must be.
const LEAST_SAVING: f64 = 5.0;

pub(super) fn find_winners_first(query: &mut Query) {
    let mut columns = std::mem::take(&mut query.columns);
    query.trees_mut().for_each(|rel| rewrite(rel, &mut columns));
    query.columns = columns;
}

fn rewrite(rel: &mut Rel, columns: &mut Columns) {
    rel.inputs_mut().into_iter().for_each(|input| rewrite(input, columns));
    if let Rel::Sort { input, keys, limit: Some(limit) } = rel
        && let (Rel::Scan(scan), Some(&key)) = (&**input, keys.first())
        && !input.is_volatile()
        && pays(scan, key.column, *limit, columns)
    {
        let (winners, copy) = winning_keys(scan, key, *limit, columns);
        let on = JoinSpec {
            kind: JoinKind::Semi,
            keys: vec![(columns.read(key.column), columns.read(copy))],
            nulls_equal: true,
            residual: Vec::new(),
            build: Side::Right,
            has_build_hint: true,
            mark: None,
        };
        **input = input.take().join(winners, on);
    }
}

fn pays(scan: &Scan, key: Id, limit: usize, columns: &Columns) -> bool {
    let first: IdSet = scan.terms.iter().flat_map(TypedExpr::columns).chain([key]).collect();
    let work = |id: &Id| weight(columns.field(*id).data_type());
    let saved: f64 = scan.columns.iter().filter(|id| !first.contains(id)).map(work).sum();
    let is_large = |rows: u64| rows / ROWS_A_WINNER >= limit.max(1) as u64;
    scan.source.materializes_late()
        && Layout::of(columns.field(key).data_type()) != Layout::Opaque
        && saved >= LEAST_SAVING * first.iter().map(work).sum::<f64>()
        && scan.source.statistics(&[]).rows.is_some_and(is_large)
}

/// The top-k of another scan of `key` alone, and its column.
fn winning_keys(scan: &Scan, key: SortColumn, limit: usize, columns: &mut Columns) -> (Rel, Id) {
    let table =
        columns.add_all(&Vec::from_iter(scan.table.clone().map(|id| columns.field(id).clone())));
    let copy = |id: Id| id - scan.table.start + table.start;
    let (column, terms) = (copy(key.column), scan.terms.iter().map(|it| it.remap(copy)).collect());
    let scan = Rel::Scan(Scan { source: scan.source.clone(), table, columns: vec![column], terms });
    (
        Rel::Sort {
            input: scan.into(),
            keys: vec![SortColumn { column, ..key }],
            limit: Some(limit),
        },
        column,
    )
}
