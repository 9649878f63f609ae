//! Cuts a plan's rows into blocks, each for one partition of a shuffle.
//!
//! A batch that is shared among hundreds of partitions would leave each a few rows. So rows are
//! gathered until the blocks will be worth their cost, or until memory runs short. Within a
//! partition they keep their order.

use std::cmp::Ordering;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::DataType;
use photic_kernels::context::Context;
use photic_kernels::memory::Reservation;
use photic_kernels::vector::{Flat, FlatBuilder, Values, float_order};
use photic_kernels::{MemoryPool, Result};

use crate::wire::steps::{Direction, Partitioning};
use crate::wire::{blocks, rows};

/// Rows in a full block: a batch.
const BLOCK_ROWS: usize = 4096;

/// The most that is gathered, in bytes, however many partitions there are.
const MOST_BYTES: usize = 64 << 20;

/// Nor more than one part in this many of the task's memory, since Spark cannot have it spilled.
const LIMIT_PER_BYTE: usize = 4;

pub(crate) struct Partitioner {
    rule: Rule,
    types: Vec<DataType>,
    /// The rows that are being gathered, and the partition of each.
    columns: Vec<FlatBuilder>,
    partitions: Vec<u32>,
    /// The rows that are being sent, their numbers by partition, and the blocks of those that remain.
    sending: Vec<Flat>,
    order: Vec<u32>,
    blocks: VecDeque<(u32, Range<usize>)>,
    memory: Reservation,
    most_bytes: usize,
}

enum Rule {
    Single,
    Hash(u32),
    Range { bounds: Vec<Flat>, order: Vec<Direction> },
}

impl Partitioner {
    /// For rows of these `types`, whose first `width` columns are sent and whose others are keys.
    pub(crate) fn new(
        cx: &Context,
        partitioning: &Partitioning,
        types: &[DataType],
        width: usize,
        pool: &Arc<dyn MemoryPool>,
    ) -> Result<Self> {
        let (types, keys) = types.split_at(width);
        let rule = match partitioning {
            Partitioning::Single => Rule::Single,
            Partitioning::Hash(count) => Rule::Hash(*count),
            Partitioning::Range { bounds, order } => {
                let bounds = rows::read(cx, &bounds.0, keys)?.columns;
                let bounds = bounds.iter().map(|it| it.flatten(cx)).collect::<Result<_>>()?;
                Rule::Range { bounds, order: order.clone() }
            }
        };
        Ok(Self {
            rule,
            columns: types.iter().map(FlatBuilder::new).collect(),
            types: types.to_vec(),
            partitions: Vec::new(),
            sending: Vec::new(),
            order: Vec::new(),
            blocks: VecDeque::new(),
            memory: Reservation::new(pool, 0),
            most_bytes: MOST_BYTES.min(pool.limit() / LIMIT_PER_BYTE),
        })
    }

    /// Takes `len` rows, once [`Self::pop`] has given every block.
    pub(crate) fn push(&mut self, cx: &Context, columns: &[Flat], len: usize) -> Result<()> {
        let (columns, keys) = columns.split_at(self.types.len());
        self.rule.assign(cx, keys, len, &mut self.partitions);
        self.columns.iter_mut().zip(columns).for_each(|(all, column)| all.extend(column));
        let rows = self.partitions.len();
        let bytes = 12 * rows + self.columns.iter().map(FlatBuilder::footprint).sum::<usize>();
        let is_enough = rows >= BLOCK_ROWS * self.rule.count() || bytes >= self.most_bytes;
        if !self.memory.try_resize(bytes) || is_enough {
            self.flush()?;
        }
        Ok(())
    }

    /// Makes blocks of all the rows that have been gathered, by a counting sort.
    pub(crate) fn flush(&mut self) -> Result<()> {
        let finish = |(full, of)| std::mem::replace(full, FlatBuilder::new(of)).finish();
        self.sending =
            self.columns.iter_mut().zip(&self.types).map(finish).collect::<Result<_>>()?;
        let mut next = vec![0; self.rule.count()];
        self.partitions.iter().for_each(|&partition| next[partition as usize] += 1);
        let mut end = 0;
        for (partition, count) in (0..).zip(&mut next) {
            let (start, len) = (end, std::mem::replace(count, end));
            end += len;
            // A little over a batch is one block, not a full one and a sliver.
            let pieces = (len / BLOCK_ROWS).max(1).min(len);
            let edge = |piece| start + len * piece / pieces;
            self.blocks.extend((0..pieces).map(|piece| (partition, edge(piece)..edge(piece + 1))));
        }
        self.order.resize(end, 0);
        for (row, partition) in (0..).zip(self.partitions.drain(..)) {
            self.order[next[partition as usize]] = row;
            next[partition as usize] += 1;
        }
        Ok(())
    }

    /// The next block, if one is ready.
    pub(crate) fn pop(&mut self, cx: &Context) -> Result<Option<Vec<u8>>> {
        let Some((partition, places)) = self.blocks.pop_front() else {
            self.sending.clear();
            return Ok(None);
        };
        let rows = &self.order[places];
        let columns = self.sending.iter().map(|column| column.gather(cx, rows));
        blocks::write(cx, &columns.collect::<Result<Vec<_>>>()?, rows.len(), partition).map(Some)
    }
}

impl Rule {
    fn count(&self) -> usize {
        match self {
            Self::Single => 1,
            Self::Hash(count) => *count as usize,
            Self::Range { bounds, .. } => bounds[0].len() + 1,
        }
    }

    /// Appends the partition of each of `len` rows.
    fn assign(&self, cx: &Context, keys: &[Flat], len: usize, out: &mut Vec<u32>) {
        match self {
            Self::Single => out.resize(out.len() + len, 0),
            &Self::Hash(count) => {
                // Doubles hold all of these exactly, and divide in vector registers.
                let count = f64::from(count);
                let remainder = |hash: f64| (hash - (hash / count).floor() * count) as u32;
                let hashes = keys[0].values.to_ints::<i32>(cx);
                out.extend_from_slice(&cx.map(&hashes, |hash| remainder(hash.into())));
            }
            Self::Range { bounds, order } => {
                let pairs = keys.iter().zip(bounds).map(|(key, bound)| [key, bound]);
                let pairs: Vec<_> = pairs.map(|pair| pair.map(|it| comparable(cx, it))).collect();
                let candidates: Vec<_> = (0..bounds[0].len()).collect();
                out.extend((0..len).map(|row| {
                    candidates.partition_point(|&bound| {
                        let each = pairs.iter().zip(order);
                        let mut each = each.map(|(pair, way)| compare(pair, [row, bound], *way));
                        each.find(|it| it.is_ne()) == Some(Ordering::Greater)
                    }) as u32
                }));
            }
        }
    }
}

/// The column with integers in one width.
fn comparable(cx: &Context, column: &Flat) -> Flat {
    let wide = column.values.width().map(|_| Values::I128(column.values.to_ints(cx)));
    Flat {
        values: wide.unwrap_or_else(|| column.values.clone()),
        validity: column.validity.clone(),
    }
}

fn compare([a, b]: &[Flat; 2], [i, j]: [usize; 2], direction: Direction) -> Ordering {
    if !a.is_valid(i) || !b.is_valid(j) {
        let nulls_first = a.is_valid(i).cmp(&b.is_valid(j));
        return if direction.nulls_first { nulls_first } else { nulls_first.reverse() };
    }
    let ascending = match (&a.values, &b.values) {
        (Values::Bool(a), Values::Bool(b)) => a.get(i).cmp(&b.get(j)),
        (Values::I128(a), Values::I128(b)) => a[i].cmp(&b[j]),
        (Values::F64(a), Values::F64(b)) => float_order(a[i]).cmp(&float_order(b[j])),
        (Values::Bytes(a), Values::Bytes(b)) => a.get(i).cmp(b.get(j)),
        _ => unreachable!("Spark keeps the shuffles by ranges of nested keys"),
    };
    if direction.descending { ascending.reverse() } else { ascending }
}
