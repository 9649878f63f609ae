//! Splits rows that are in memory into parts by hash, and sorts each part.
//!
//! The rows are first put in order of part within each stretch of [`MORSEL_ROWS`], which stays in
//! cache. A part is then a few runs of neighbouring rows, and fits the cache itself. One worker sorts
//! a small part and computes it. A large one is sorted, and then computed, by all.

use std::ops::Range;
use std::sync::Arc;

use arrow::buffer::ScalarBuffer;
use arrow::datatypes::DataType;
use futures::StreamExt;
use photic_expr::source::{MORSEL_ROWS, Morsel, Morsels, morsel_ranges};
use photic_kernels::context::Context;
use photic_kernels::vector::{Batch, Bitmap, BitmapBuilder, Flat, Values, Vector};
use photic_plan::{Plan, SortColumn, Window};

use super::marks::Marks;
use super::pieces::{Computer, Pieces, needs_peers};
use super::sorted::{SortedRows, Store, changes};
use crate::groups::{Grouper, group_hashes};
use crate::runtime::{Column, MaterializedRows, Query, morsels_of};
use crate::sort::{order_of, sortable};
use crate::{Result, parallel};

/// The batches in an average part. At the default size its keys and its sort fit an L2 cache.
const BATCHES_A_PART: usize = 8;

/// The most parts. With more, a part's runs of neighbours would be shorter than a cache line or two.
const MOST_PARTS: usize = 2048;

/// The batches in a part from which it is large.
const BATCHES_IN_LARGE_PART: usize = 64;

pub(super) fn morsels(
    query: &Arc<Query>,
    window: &Arc<Window>,
    input: &Plan,
    mut rows: MaterializedRows,
) -> Result<Morsels> {
    let batch_rows = query.options.batch_rows;
    let count = match window.partition.is_empty() {
        true => 1,
        false => (rows.len / batch_rows.saturating_mul(BATCHES_A_PART))
            .next_power_of_two()
            .min(MOST_PARTS),
    };
    let mut parts = if count == 1 {
        vec![Vec::from_iter(std::iter::once(0..rows.len))]
    } else {
        split(query, &mut rows, &window.partition, count)?
    };
    let size = |part: &Part| part.iter().map(Range::len).sum::<usize>();
    parts.retain(|part| size(part) > 0);

    let key_type = |&column: &usize| match rows.columns[column].codes {
        Some(_) => DataType::Int32,
        None => input.data_type(column).clone(),
    };
    let order = window.order.iter().map(|key| sortable(query, &rows.columns[key.column]));
    let sorter = Arc::new(Sorter {
        partition: window.partition.iter().map(|&column| identity(&rows.columns[column])).collect(),
        partition_types: window.partition.iter().map(key_type).collect(),
        order: order.collect::<Result<_>>()?,
        rows: rows.into(),
        query: query.clone(),
        window: window.clone(),
    });

    let (large, small): (Vec<_>, _) =
        parts.into_iter().partition(|part| size(part) / BATCHES_IN_LARGE_PART >= batch_rows);
    let large: Result<Vec<_>> =
        parallel::map(large, |part| sorter.sort(&query.context().unpooled(), &part));
    let large = morsels_of(large?.into_iter().flat_map(Computer::morsels));
    let small =
        small.into_iter().map(move |part| SmallPart { sorter: sorter.clone(), part, pieces: None });
    Ok(morsels_of(small).chain(large).boxed())
}

/// Runs of rows that share no partition with any other part.
type Part = Vec<Range<usize>>;

/// Values that are equal where those of `column` are.
fn identity(column: &Column) -> Flat {
    match &column.codes {
        Some(codes) => Values::I32(codes.inner().clone().into()).into(),
        None => Flat::clone(&column.values),
    }
}

/// Reorders `rows`, and gives `count` parts of them.
fn split(
    query: &Query,
    rows: &mut MaterializedRows,
    keys: &[usize],
    count: usize,
) -> Result<Vec<Part>> {
    let keys: Vec<_> = keys.iter().map(|&key| identity(&rows.columns[key])).collect();
    let mut order = vec![0_u32; rows.len];
    let stretches = morsel_ranges(rows.len).zip(order.chunks_mut(MORSEL_ROWS));
    let ends: Vec<Vec<usize>> = parallel::map(stretches, |(stretch, order)| {
        let cx = query.context();
        let keys: Vec<_> =
            keys.iter().map(|key| key.slice(&cx, stretch.start, stretch.len())).collect();
        // The low bits, because a table takes its slots from the high ones.
        let parts =
            cx.map(&group_hashes(&cx, &keys, stretch.len()), |hash| hash & (count as u32 - 1));
        let mut next = vec![0; count + 1];
        parts.iter().for_each(|&part| next[part as usize + 1] += 1);
        (0..count).for_each(|part| next[part + 1] += next[part]);
        for (row, &part) in stretch.zip(parts.iter()) {
            order[next[part as usize]] = row as u32;
            next[part as usize] += 1;
        }
        next
    });
    drop(keys);
    query.check_cancelled()?;

    let (order, columns) = (ScalarBuffer::from(order), std::mem::take(&mut rows.columns));
    let reordered: Result<_> = parallel::map(columns, |column| {
        let cx = query.context().unpooled();
        Ok(match column.rows(&cx, &order) {
            Vector::Dictionary { codes, entries } if column.codes.is_some() => {
                Column { values: entries, codes: Some(codes) }
            }
            plain => plain.flatten(&cx)?.into(),
        })
    });
    rows.columns = reordered?;
    let part = |part: usize| {
        let run = |(stretch, ends): (Range<usize>, &Vec<usize>)| {
            stretch.start + part.checked_sub(1).map_or(0, |last| ends[last])
                ..stretch.start + ends[part]
        };
        morsel_ranges(rows.len).zip(&ends).map(run).collect()
    };
    Ok((0..count).map(part).collect())
}

struct Sorter {
    query: Arc<Query>,
    window: Arc<Window>,
    rows: Arc<MaterializedRows>,
    /// For all the rows, columns that are equal or sort as the window's keys do.
    partition: Vec<Flat>,
    partition_types: Vec<DataType>,
    order: Vec<Flat>,
}

impl Sorter {
    fn sort(&self, cx: &Context, part: &Part) -> Result<Arc<Computer>> {
        let len = part.iter().map(Range::len).sum();
        let mut rows = Vec::new();
        if len < self.rows.len {
            part.iter().for_each(|run| rows.extend(run.start as u32..run.end as u32));
        }
        let own =
            |key: &Flat| if rows.is_empty() { Ok(key.clone()) } else { key.gather(cx, &rows) };
        let partition = self.partition.iter().map(own).collect::<Result<Vec<_>>>()?;
        let partition = Vec::from_iter(self.numbered(cx, partition)?);
        let order = self.order.iter().map(own).collect::<Result<Vec<_>>>()?;

        let mut keys: Vec<_> =
            partition.iter().map(|key| (key.clone(), SortColumn::ascending(0))).collect();
        keys.extend(order.iter().cloned().zip(self.window.order.iter().copied()));
        let mut sorted = order_of(&self.query, &keys, len, None)?;
        let partitions = self.starts(cx, &partition, &sorted)?;
        let peers = match needs_peers(&self.window) {
            true => partitions.or(cx, &self.starts(cx, &order, &sorted)?),
            false => partitions.clone(),
        };
        if !rows.is_empty() {
            sorted.iter_mut().for_each(|row| *row = rows[*row as usize]);
        }
        let store = Store::Memory { rows: self.rows.clone(), order: sorted.into() };
        let rows =
            SortedRows { store, partitions: Marks::new(partitions), peers: Marks::new(peers) };
        Computer::new(&self.query, cx, &self.window, rows)
    }

    /// One small integer in place of the partition `keys`, which leaves most of a sort's first word
    /// to the order. None if there are no keys.
    fn numbered(&self, cx: &Context, mut keys: Vec<Flat>) -> Result<Option<Flat>> {
        if matches!(keys[..], [] | [Flat { values: Values::I32(_), .. }]) {
            return Ok(keys.pop());
        }
        let keys: Vec<_> = keys.into_iter().map(Vector::from).collect();
        let numbers =
            ScalarBuffer::from(Grouper::new(&self.partition_types).assign_all(cx, &keys)?);
        Ok(Some(Values::I32(numbers.into_inner().into()).into()))
    }

    /// Marks the first row in `order`, and each at which one of `keys` changes.
    fn starts(&self, cx: &Context, keys: &[Flat], order: &[u32]) -> Result<Bitmap> {
        let of_stretch = |cx: &Context, stretch: Range<usize>| {
            let rows = &order[stretch.start..=stretch.end];
            let keys = keys.iter().map(|key| key.gather(cx, rows)).collect::<Result<Vec<_>>>()?;
            Ok(changes(cx, &keys, rows.len()))
        };
        let stretches = morsel_ranges(order.len() - 1);
        let pieces: Result<Vec<_>> = match order.len() <= MORSEL_ROWS {
            true => stretches.map(|stretch| of_stretch(cx, stretch)).collect(),
            false => parallel::map(stretches, |stretch| of_stretch(&self.query.context(), stretch)),
        };
        let mut starts = BitmapBuilder::default();
        starts.push(true);
        pieces?.iter().for_each(|piece| starts.extend(piece));
        Ok(starts.finish())
    }
}

/// Sorts its part on its first call, and then returns the rows.
struct SmallPart {
    sorter: Arc<Sorter>,
    part: Part,
    pieces: Option<Pieces>,
}

impl Morsel for SmallPart {
    fn next(&mut self, cx: &Context, output: &mut Batch) -> Result<bool> {
        match &mut self.pieces {
            Some(pieces) => pieces,
            None => self.pieces.insert(self.sorter.sort(cx, &self.part)?.all()),
        }
        .next(cx, output)
    }
}
