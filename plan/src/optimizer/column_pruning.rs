//! Column pruning, or projection pushdown: drops the columns, and the work, that nothing reads.
//!
//! Ids are unique, so one growing set of wanted columns serves a whole walk from the top.

use super::tree::{IdSet, Query, Rel};

pub(super) fn prune(query: &mut Query) {
    // The columns that are read of each shared subplan.
    let mut shared = vec![IdSet::new(); query.shared.len()];
    let parameters = query.parameters.iter_mut().map(|(_, value)| value);
    for tree in parameters.chain([&mut query.result]) {
        keep(&mut tree.rel, &mut tree.columns.iter().copied().collect(), &mut shared);
    }
    for (index, tree) in query.shared.iter_mut().enumerate().rev() {
        let mut wanted = std::mem::take(&mut shared[index]);
        tree.columns = wanted.iter().copied().collect();
        keep(&mut tree.rel, &mut wanted, &mut shared);
    }
}

fn keep(rel: &mut Rel, wanted: &mut IdSet, shared: &mut [IdSet]) {
    match rel {
        Rel::Scan(scan) => scan.columns.retain(|id| wanted.contains(id)),
        Rel::Compute { input, exprs } => {
            exprs.retain(|(id, _)| wanted.contains(id));
            if exprs.is_empty() {
                *rel = input.take();
                return keep(rel, wanted, shared);
            }
        }
        Rel::Aggregate { grouping, .. } => {
            grouping.calls.retain(|(id, _)| wanted.contains(id));
            if grouping.ids().next().is_none() {
                *rel = Rel::OneRow;
            }
        }
        Rel::Window { input, window, columns } => {
            let mut ids = columns.iter();
            window.calls.retain(|_| ids.next().is_some_and(|id| wanted.contains(id)));
            columns.retain(|id| wanted.contains(id));
            if columns.is_empty() {
                *rel = input.take();
                return keep(rel, wanted, shared);
            }
        }
        Rel::Unnest { items, is_one_list: true, .. } => {
            let innermost = items[items.len() - 1];
            items.retain(|(id, _)| wanted.contains(id));
            items.extend(items.is_empty().then_some(innermost));
        }
        Rel::Union { inputs, columns } => {
            for input in inputs {
                let mut outputs = columns.iter();
                input.columns.retain(|_| outputs.next().is_some_and(|id| wanted.contains(id)));
            }
            columns.retain(|id| wanted.contains(id));
        }
        Rel::Shared { index, columns } => {
            columns.retain(|(id, _)| wanted.contains(id));
            shared[*index].extend(columns.iter().map(|(_, original)| original));
        }
        _ => {}
    }
    wanted.extend(rel.reads());
    rel.inputs_mut().into_iter().for_each(|input| keep(input, wanted, shared));
}
