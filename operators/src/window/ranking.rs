//! The functions that depend only on where partitions and peers start.

use std::ops::Range;

use arrow::datatypes::ArrowNativeType;
use bytemuck::Pod;
use photic_kernels::context::Context;
use photic_kernels::pool::Draft;
use photic_kernels::vector::{Flat, Values};
use photic_plan::WindowCall;

use super::marks::Run;
use super::sorted::SortedRows;

/// The value of `call` for each row of `piece`.
pub(super) fn ranks(
    cx: &Context,
    rows: &SortedRows,
    call: &WindowCall,
    piece: Range<usize>,
) -> Flat {
    let counts = |counts: Draft<i64>| Values::I64(counts.freeze()).narrowed(cx).into();
    let shares = |shares: Draft<f64>| Values::F64(shares.freeze()).into();
    match call {
        WindowCall::RowNumber => counts(by_row(cx, rows, piece, |place, _| place + 1)),
        &WindowCall::Ntile(buckets) => counts(by_row(cx, rows, piece, |place, len| {
            let (size, larger) = (len / buckets, len % buckets);
            match place.checked_sub(larger * (size + 1)) {
                None => place / (size + 1) + 1,
                Some(rest) => larger + rest / size + 1,
            }
        })),
        WindowCall::Rank => {
            counts(by_peers(cx, rows, piece, |peers, all| (peers.all.start - all.start + 1) as i64))
        }
        WindowCall::DenseRank => counts(by_peers(cx, rows, piece, |peers, all| {
            (peers.number - rows.peers.rank(all.start) + 1) as i64
        })),
        WindowCall::PercentRank => shares(by_peers(cx, rows, piece, |peers, all| {
            (peers.all.start - all.start) as f64 / (all.len() - 1).max(1) as f64
        })),
        WindowCall::CumeDist => shares(by_peers(cx, rows, piece, |peers, all| {
            (peers.all.end - all.start) as f64 / all.len() as f64
        })),
        _ => unreachable!("the call is a ranking"),
    }
}

/// `rank` of each row's place in its partition, from 0, and of the partition's length.
#[inline]
fn by_row(
    cx: &Context,
    rows: &SortedRows,
    piece: Range<usize>,
    rank: impl Fn(usize, usize) -> usize,
) -> Draft<i64> {
    let mut ranks = cx.draft(piece.len());
    for Run { all, asked, .. } in rows.partitions.runs(piece.clone()) {
        asked.for_each(|row| ranks[row - piece.start] = rank(row - all.start, all.len()) as i64);
    }
    ranks
}

/// `rank` of each row's peers and partition.
#[inline]
fn by_peers<T: ArrowNativeType + Pod>(
    cx: &Context,
    rows: &SortedRows,
    piece: Range<usize>,
    rank: impl Fn(&Run, &Range<usize>) -> T,
) -> Draft<T> {
    let mut ranks = cx.draft(piece.len());
    let (mut partitions, mut partition) = (rows.partitions.runs(piece.clone()), 0..0);
    for peers in rows.peers.runs(piece.clone()) {
        if peers.all.start >= partition.end {
            partition = partitions.next().expect("peers are in a partition").all;
        }
        ranks[peers.asked.start - piece.start..peers.asked.end - piece.start]
            .fill(rank(&peers, &partition));
    }
    ranks
}
