//! Turns the items of lists into rows.

use std::sync::Arc;

use arrow::array::{Array, AsArray, ListArray, UInt32Array};
use arrow::compute::take;
use photic_kernels::context::Context;
use photic_kernels::vector::{Batch, Flat, Values, Vector};
use photic_plan::EmptyLists;

use crate::Result;
use crate::runtime::{Operator, Step};

pub(crate) struct Unnest {
    columns: Vec<usize>,
    empty: EmptyLists,
    /// The lists of the present input, unless that is spent.
    lists: Vec<ListArray>,
    /// The input row that comes next, and how many of its items are out.
    next: (usize, usize),
}

impl Unnest {
    pub(crate) fn new(columns: &[usize], empty: EmptyLists) -> Self {
        Self { columns: columns.to_vec(), empty, lists: Vec::new(), next: (0, 0) }
    }

    fn begin(&mut self, cx: &Context, input: &mut Batch) -> Result<()> {
        input.compact(cx)?;
        for &column in &self.columns {
            let Values::Opaque(lists) = input.columns[column].flatten(cx)?.values else {
                unreachable!("the column is a list")
            };
            self.lists.push(lists.as_list().clone());
        }
        Ok(())
    }

    /// How many rows an input row makes.
    fn count(&self, row: usize) -> usize {
        let longest = self.lists.iter().map(|lists| items_in(lists, row)).max().unwrap_or(0);
        longest.max(match self.empty {
            EmptyLists::Dropped => 0,
            EmptyLists::KeptIfNull => self.lists.iter().any(|lists| lists.is_null(row)).into(),
            EmptyLists::Kept => 1,
        })
    }
}

impl Operator for Unnest {
    fn push(&mut self, cx: &Context, input: &mut Batch, output: &mut Batch) -> Result<Step> {
        if self.lists.is_empty() {
            self.begin(cx, input)?;
        }
        // For each new row, the input's row and the place in its lists.
        let room = cx.options().batch_rows;
        let (mut rows, mut places, mut len) = (cx.draft(room), cx.draft(room), 0);
        while len < room && self.next.0 < input.len {
            let ((row, first), count) = (self.next, self.count(self.next.0));
            let end = count.min(first + room - len);
            for place in first..end {
                (rows[len], places[len]) = (row as u32, place as u32);
                len += 1;
            }
            self.next = if end == count { (row + 1, 0) } else { (row, end) };
        }

        let rows = rows.truncated(len).freeze();
        output.len = len;
        for column in &input.columns {
            output.columns.push(match column {
                // Mostly the list itself, which nothing above reads.
                Vector::Flat(flat @ Flat { values: Values::Opaque(_), .. }) => {
                    Vector::Dictionary { codes: rows.clone(), entries: Arc::new(flat.clone()) }
                }
                other => other.gather(cx, &rows)?,
            });
        }
        for lists in &self.lists {
            output.columns.push(items(cx, lists, &rows, &places[..len])?);
        }
        if self.next.0 < input.len {
            return Ok(Step::MoreOutput);
        }
        self.next = (0, 0);
        self.lists.clear();
        Ok(Step::NeedInput)
    }
}

/// Arrow lets a NULL list span items.
#[inline]
fn items_in(lists: &ListArray, row: usize) -> usize {
    if lists.is_null(row) { 0 } else { lists.value_length(row) as usize }
}

/// The item at each place of each row's list, or NULL past its end.
fn items(cx: &Context, lists: &ListArray, rows: &[u32], places: &[u32]) -> Result<Vector> {
    let item = |(&row, &place): (&u32, &u32)| {
        ((place as usize) < items_in(lists, row as usize))
            .then(|| lists.value_offsets()[row as usize] as u32 + place)
    };
    let items = || rows.iter().zip(places).map(item);
    let values = match items().next().flatten() {
        Some(first) if items().zip(first..).all(|(item, next)| item == Some(next)) => {
            lists.values().slice(first as usize, rows.len())
        }
        _ => take(lists.values(), &UInt32Array::from_iter(items()), None)?,
    };
    Vector::import(cx, &values)
}
