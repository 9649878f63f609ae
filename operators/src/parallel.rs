//! Data parallelism within one step of an operator, such as a sort's radix pass.
//!
//! Work is shared only with the pool that it is already on. Anywhere else it stays on its thread,
//! so a query that runs on its caller's thread never starts rayon's global pool.

use rayon::prelude::*;

fn is_on_pool() -> bool {
    rayon::current_thread_index().is_some()
}

/// The threads that can share work from here.
pub(crate) fn threads() -> usize {
    if is_on_pool() { rayon::current_num_threads() } else { 1 }
}

/// `work` of each item, in order. Each should be worth a task.
pub(crate) fn map<T: Send, U: Send, All>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> U + Send + Sync,
) -> All
where
    All: FromIterator<U> + FromParallelIterator<U>,
{
    if !is_on_pool() {
        return items.into_iter().map(work).collect();
    }
    Vec::from_iter(items).into_par_iter().with_max_len(1).map(work).collect()
}

/// Does `work` on each item. Each should be worth a task.
pub(crate) fn for_each<T: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) + Send + Sync,
) {
    map(items, work)
}

/// `value` of each number below `len`. A task makes at least `least` of them.
pub(crate) fn tabulate<T: Send>(
    len: usize,
    least: usize,
    value: impl Fn(usize) -> T + Send + Sync,
) -> Vec<T> {
    if !is_on_pool() {
        return (0..len).map(value).collect();
    }
    (0..len).into_par_iter().with_min_len(least).map(value).collect()
}
