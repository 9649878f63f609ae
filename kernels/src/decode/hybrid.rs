//! Parquet's mix of repeated and bit-packed runs, which holds dictionary codes and NULL flags.
//!
//! ```text
//! repeated   varint(count << 1)        the value, in whole bytes
//! packed     varint(groups << 1 | 1)   8 x groups values of `width` bits
//! ```
//!
//! Clustered values and scattered NULLs make runs of a dozen values, so each way of reading has a tight
//! loop for those. A repeated run is held as a packed one whose values are zero bits apart.

use std::hint::select_unpredictable;

use arrow::buffer::Buffer;
use fearless_simd::prelude::*;

use super::bitpack::{Packed, REACH, Unpacker, bits_at, unpack};
use super::{Malformed, varint};
use crate::SimdLevel;

const ENDS_EARLY: Malformed = Malformed("a page has fewer values than its header says");

/// The most bits that one unaligned 64-bit load is sure to hold.
const BITS_PER_LOAD: usize = 56;

/// The longest run that is read without a loop.
const SHORT_RUN: usize = 16;

/// A cursor over runs.
#[derive(Debug)]
pub struct Hybrid {
    data: Buffer,
    at: Cursor,
    /// In runs of one bit, that of the latest repeated run: all ones or all zeros.
    usual: u64,
}

#[derive(Clone, Copy, Debug)]
struct Cursor {
    /// What remains of the current run, and how many values that is.
    run: Packed,
    left: usize,
    next_header: usize,
}

impl Hybrid {
    /// The runs in `data`, of values of `width` bits.
    pub fn new(data: Buffer, width: usize) -> Result<Self, Malformed> {
        if width > 32 {
            return Err(Malformed("a page's codes are wider than 32 bits"));
        }
        let at = Cursor { run: Packed { bit: 0, stride: 0, width }, left: 0, next_header: 0 };
        Ok(Self { data, at, usual: !0 })
    }

    /// Bits with no run header, as PLAIN booleans are.
    pub fn bare_bits(data: Buffer) -> Self {
        let run = Packed { bit: 0, stride: 1, width: 1 };
        Self { at: Cursor { run, left: data.len() * 8, next_header: data.len() }, data, usual: 0 }
    }

    /// Whether one run says that the next `count` values are all `value`.
    pub fn repeats(&mut self, value: u32, count: usize) -> Result<bool, Malformed> {
        self.at.find_run(&self.data)?;
        let Cursor { run, left, .. } = self.at;
        Ok(left >= count && run.stride == 0 && run.get(&self.data, 0) == value)
    }

    /// Whether the next few runs are short, so that to pass over values costs as much as to read them.
    pub fn has_short_runs(&self) -> bool {
        const RUNS: usize = 4;
        let mut at = self.at;
        let lens = (0..RUNS).map(|_| Some(at.take(&self.data, usize::MAX).ok()?.1));
        lens.sum::<Option<usize>>().is_some_and(|len| len < 4 * RUNS * SHORT_RUN)
    }

    /// Passes over `count` values.
    pub fn skip(&mut self, count: usize) -> Result<(), Malformed> {
        self.at.skip(&self.data, count)
    }

    /// Fills `out` with the next values.
    pub fn read(&mut self, level: SimdLevel, out: &mut [u32]) -> Result<(), Malformed> {
        let (data, at, count) = (&self.data[..], &mut self.at, out.len());
        dispatch!(level, simd => {
            let mut done = 0;
            while done < count {
                done += at.read_short_runs(simd, data, &mut out[done..]);
                let (run, len) = at.take(data, count - done)?;
                unpack(simd, data, run, len, &mut out[done..]);
                done += len;
            }
            Ok(())
        })
    }

    /// Passes over `count` values, and replaces each of the ascending `positions` among them with
    /// the value that is there.
    pub fn pick(
        &mut self,
        level: SimdLevel,
        count: usize,
        positions: &mut [u32],
    ) -> Result<(), Malformed> {
        let (data, mut at, mut done) = (&self.data[..], self.at, 0);
        dispatch!(level, _ => {
            for slot in positions {
                let position = *slot as usize;
                if position - done >= at.left {
                    at.skip(data, position - done)?;
                    at.find_run(data)?;
                    done = position;
                }
                *slot = at.run.get(data, position - done);
            }
            at.skip(data, count - done)
        })?;
        self.at = at;
        Ok(())
    }

    /// Makes a mask of the next `count` values, which are one bit wide. Bits past them are arbitrary.
    pub fn read_bits(
        &mut self,
        level: SimdLevel,
        count: usize,
        mask: &mut [u64],
    ) -> Result<(), Malformed> {
        mask.fill(self.usual);
        dispatch!(level, _ => self.walk_bits(
            count,
            #[inline(always)]
            |at, unusual| {
                mask[at / 64] ^= unusual << (at % 64);
                if let Some(next) = mask.get_mut(at / 64 + 1) {
                    *next ^= unusual >> 1 >> (63 - at % 64);
                }
            },
        ))
    }

    /// Passes over `count` values that are one bit wide, and returns how many were set.
    pub fn count_bits(&mut self, level: SimdLevel, count: usize) -> Result<usize, Malformed> {
        let (usual, mut others) = (self.usual, 0);
        dispatch!(level, _ => self.walk_bits(
            count,
            #[inline(always)]
            |_, unusual| others += unusual.count_ones() as usize,
        ))?;
        Ok(if usual == 0 { others } else { count - others })
    }

    /// Consumes `count` values that are one bit wide. `visit` gets those that are not what was usual
    /// at the start, as the set bits of under 64 values, with the position of the first of these.
    #[inline(always)]
    fn walk_bits(
        &mut self,
        count: usize,
        mut visit: impl FnMut(usize, u64),
    ) -> Result<(), Malformed> {
        let (data, usual, mut at, mut done) = (&self.data[..], self.usual, self.at, 0);
        let low = |bits: u64, len: usize| bits & ((1 << len) - 1);
        while done < count {
            // Scattered NULLs make a repeated run and a short packed one in turn.
            while at.left == 0
                && let Some(pair) = RunPair::at(data, at.next_header, usual)
                && pair.repeats + pair.packed < count - done
            {
                visit(done + pair.repeats, low(pair.bits ^ usual, pair.packed));
                done += pair.repeats + pair.packed;
                at.next_header += pair.bytes;
            }
            let (run, len) = at.take(data, count - done)?;
            let repeated = (run.stride == 0).then(|| u64::from(run.get(data, 0)).wrapping_neg());
            self.usual = repeated.unwrap_or(self.usual);
            for first in (0..len).step_by(BITS_PER_LOAD).take_while(|_| repeated != Some(usual)) {
                let bits =
                    repeated.unwrap_or_else(|| bits_at(data, run.bit + first, BITS_PER_LOAD));
                visit(done + first, low(bits ^ usual, BITS_PER_LOAD.min(len - first)));
            }
            done += len;
        }
        self.at = at;
        Ok(())
    }
}

impl Cursor {
    #[inline(always)]
    fn skip(&mut self, data: &[u8], mut count: usize) -> Result<(), Malformed> {
        let width = self.run.width;
        while count > 0 {
            count -= self.take(data, count)?.1;
            // The kind of a run is not branched on, since that would often be missed.
            while self.left == 0
                && let Some(&header @ ..0x80) = data.get(self.next_header)
                && let (len, bytes) = run_size(header.into(), width)
                && len <= count
                && self.next_header + bytes < data.len()
            {
                count -= len;
                self.next_header += 1 + bytes;
            }
        }
        Ok(())
    }

    /// Unpacks short runs to the front of `out`, but never fills it. Returns how many values they held.
    #[inline(always)]
    fn read_short_runs<S: Simd>(&mut self, simd: S, data: &[u8], out: &mut [u32]) -> usize {
        let width = self.run.width;
        let Some(unpacker) = Unpacker::new(simd, width, 0).filter(|_| self.left == 0) else {
            return 0;
        };
        let (mut from, mut done) = (&data[self.next_header..], 0);
        while let Some([header, body @ ..]) = from.first_chunk::<{ 1 + 2 * REACH }>()
            && let Some([out @ .., _]) = out[done..].first_chunk_mut::<{ SHORT_RUN + 1 }>()
            && let (len @ ..=SHORT_RUN, bytes) = run_size(usize::from(*header), width)
        {
            let [first, second] = out.as_chunks_mut().0 else {
                unreachable!("two groups are short")
            };
            if header & 1 == 1 {
                unpacker.group(body.first_chunk().expect("there are two reaches"), first);
                unpacker.group(body[width % REACH..].first_chunk().expect("likewise"), second);
            } else {
                let group = [bits_at(body, 0, width) as u32; 8];
                (*first, *second) = (group, group);
            }
            (from, done) = (&from[1 + bytes..], done + len);
        }
        self.next_header = data.len() - from.len();
        done
    }

    /// Consumes up to `most` values of one run, and one at least.
    #[inline(always)]
    fn take(&mut self, data: &[u8], most: usize) -> Result<(Packed, usize), Malformed> {
        self.find_run(data)?;
        let (run, len) = (self.run, self.left.min(most));
        self.run.bit += len * run.stride;
        self.left -= len;
        Ok((run, len))
    }

    /// Moves to a run that has values left.
    #[inline(always)]
    fn find_run(&mut self, data: &[u8]) -> Result<(), Malformed> {
        let width = self.run.width;
        while self.left == 0 {
            let (header, start) = match data.get(self.next_header) {
                Some(&header @ ..0x80) => (usize::from(header), self.next_header + 1),
                _ => long_header(data, self.next_header).ok_or(ENDS_EARLY)?,
            };
            let (is_packed, room) = (header & 1 == 1, data.len() - start);
            let mut bytes;
            (self.left, bytes) = run_size(header, width);
            if bytes > room {
                // Some writers leave the padding off the last run.
                (bytes, self.left) =
                    is_packed.then(|| (room, room * 8 / width)).ok_or(ENDS_EARLY)?;
            }
            self.run =
                Packed { bit: start * 8, stride: select_unpredictable(is_packed, width, 0), width };
            self.next_header = start + bytes;
        }
        Ok(())
    }
}

/// The values of the run with this `header`, and the bytes that they take.
#[inline(always)]
fn run_size(header: usize, width: usize) -> (usize, usize) {
    let (is_packed, count) = (header & 1 == 1, header >> 1);
    let bytes = select_unpredictable(is_packed, count * width, width.div_ceil(8));
    (select_unpredictable(is_packed, count * 8, count), bytes)
}

/// The header at `at`, cut down to what a page can hold, and where it ends.
#[inline]
fn long_header(data: &[u8], mut at: usize) -> Option<(usize, usize)> {
    let header = varint(data, &mut at)?;
    Some((((header >> 1).min(u32::MAX.into()) << 1 | header & 1) as usize, at))
}

/// A repeated run of one bit, and a packed run of under 64 after it.
struct RunPair {
    repeats: usize,
    packed: usize,
    bits: u64,
    /// The size of both.
    bytes: usize,
}

impl RunPair {
    /// The pair whose header is at `header`, if one is and it repeats the `usual` bit.
    #[inline(always)]
    fn at(data: &[u8], header: usize, usual: u64) -> Option<Self> {
        let bytes: &[u8; 12] = data.get(header..)?.first_chunk()?;
        let head = u32::from_le_bytes(*bytes.first_chunk()?) as usize;
        // The first header takes one byte or two.
        let is_long = head >> 7 & 1;
        let (second, rest) = (head >> 8 & 0xff & is_long.wrapping_neg(), head >> (8 + 8 * is_long));
        let groups = rest >> 9 & 7;
        let is_pair = head & 1 == 0 && second < 0x80 && rest & 0xf1ff == 0x100 | usual as usize & 1;
        is_pair.then(|| Self {
            repeats: (head & 0x7f | second << 7) >> 1,
            packed: groups * 8,
            bits: bits_at(bytes, 8 * (3 + is_long), BITS_PER_LOAD),
            bytes: 3 + is_long + groups,
        })
    }
}
