//! Parquet's mix of repeated and bit-packed runs, which holds dictionary codes and NULL flags.
//!
//! ```text
//! repeated   varint(count << 1)        the value, in whole bytes
//! packed     varint(groups << 1 | 1)   8 x groups values of `width` bits
//! ```

use std::hint::select_unpredictable;
use std::ops::Range;

use arrow::buffer::Buffer;

use super::bitpack::{bits_at, unpack};
use super::{Malformed, varint};
use crate::SimdLevel;

const ENDS_EARLY: Malformed = Malformed("a page has fewer values than its header says");

/// Short repeats are written as this many values, which needs no loop.
const SHORT_REPEAT: usize = 16;

/// The most bits that one unaligned 64-bit load is sure to hold.
const BITS_PER_LOAD: usize = 56;

#[derive(Clone, Copy, Debug)]
enum Run {
    Repeated(u32),
    /// Values that start at this bit of the data.
    Packed(usize),
}

/// A cursor over runs.
#[derive(Debug)]
pub struct Hybrid {
    data: Buffer,
    width: usize,
    /// What remains of the current run, and how many values that is.
    run: Run,
    left: usize,
    next_header: usize,
}

impl Hybrid {
    /// The runs in `data`, of values of `width` bits.
    pub fn new(data: Buffer, width: usize) -> Result<Self, Malformed> {
        if width > 32 {
            return Err(Malformed("a page's codes are wider than 32 bits"));
        }
        Ok(Self { data, width, run: Run::Repeated(0), left: 0, next_header: 0 })
    }

    /// Bits with no run header, as PLAIN booleans are.
    pub fn bare_bits(data: Buffer) -> Self {
        Self { width: 1, run: Run::Packed(0), left: data.len() * 8, next_header: data.len(), data }
    }

    /// Whether one run says that the next `count` values are all `value`.
    pub fn repeats(&mut self, value: u32, count: usize) -> Result<bool, Malformed> {
        self.find_run()?;
        Ok(self.left >= count && matches!(self.run, Run::Repeated(repeated) if repeated == value))
    }

    /// Passes over `count` values.
    pub fn skip(&mut self, count: usize) -> Result<(), Malformed> {
        self.walk(count, |_, _, _| {})
    }

    /// Fills `out` with the next values.
    pub fn read(&mut self, level: SimdLevel, out: &mut [u32]) -> Result<(), Malformed> {
        let width = self.width;
        dispatch!(level, simd => self.walk(
            out.len(),
            #[inline(always)]
            |data, run, values| {
                let (count, out) = (values.len(), &mut out[values.start..]);
                match (run, out.first_chunk_mut::<SHORT_REPEAT>()) {
                    (Run::Repeated(value), Some(out)) if count <= SHORT_REPEAT => out.fill(value),
                    (Run::Repeated(value), _) => out[..count].fill(value),
                    (Run::Packed(bit), _) => unpack(simd, data, bit, width, count, out),
                }
            },
        ))
    }

    /// Passes over `count` values, and replaces each of the ascending `positions` among them with
    /// the value that is there.
    pub fn pick(&mut self, count: usize, positions: &mut [u32]) -> Result<(), Malformed> {
        let (width, mut picked) = (self.width, 0);
        self.walk(count, |data, run, values| {
            while let Some(slot) = positions.get_mut(picked)
                && (*slot as usize) < values.end
            {
                *slot = match run {
                    Run::Repeated(value) => value,
                    Run::Packed(bit) => {
                        bits_at(data, bit + (*slot as usize - values.start) * width, width) as u32
                    }
                };
                picked += 1;
            }
        })
    }

    /// Makes a mask of the next `count` values, which are one bit wide.
    pub fn read_bits(&mut self, count: usize, mask: &mut [u64]) -> Result<(), Malformed> {
        mask.fill(0);
        self.walk_bits(count, |at, bits| {
            mask[at / 64] |= bits << (at % 64);
            if let Some(next) = mask.get_mut(at / 64 + 1) {
                *next = bits >> 1 >> (63 - at % 64);
            }
        })
    }

    /// Passes over `count` values that are one bit wide, and returns how many were set.
    pub fn count_bits(&mut self, count: usize) -> Result<usize, Malformed> {
        let mut set = 0;
        self.walk_bits(count, |_, bits| set += bits.count_ones() as usize)?;
        Ok(set)
    }

    /// Consumes `count` values that are one bit wide. `visit` gets them in order, under 64 at a
    /// time, with the position of the first.
    #[inline(always)]
    fn walk_bits(
        &mut self,
        count: usize,
        mut visit: impl FnMut(usize, u64),
    ) -> Result<(), Malformed> {
        let mut done = 0;
        while done < count {
            if self.left == 0 {
                let (data, mut header) = (&self.data[..], self.next_header);
                while let Some((bits, len, bytes)) = short_run(data, header)
                    && len < count - done
                {
                    visit(done, bits);
                    (done, header) = (done + len, header + bytes);
                }
                self.next_header = header;
            }
            self.find_run()?;
            let first = done;
            done += self.left.min(count - done);
            self.walk(done - first, |data, run, values| {
                for at in values.clone().step_by(BITS_PER_LOAD) {
                    let len = (values.end - at).min(BITS_PER_LOAD);
                    visit(
                        first + at,
                        match run {
                            Run::Repeated(value) => {
                                (u64::from(value != 0) << len).saturating_sub(1)
                            }
                            Run::Packed(bit) => bits_at(data, bit + at, len),
                        },
                    );
                }
            })?;
        }
        Ok(())
    }

    /// Consumes `count` values, showing `visit` each run and which of those values it holds.
    #[inline(always)]
    fn walk(
        &mut self,
        count: usize,
        mut visit: impl FnMut(&[u8], Run, Range<usize>),
    ) -> Result<(), Malformed> {
        let mut done = 0;
        while done < count {
            self.find_run()?;
            let taken = self.left.min(count - done);
            visit(&self.data, self.run, done..done + taken);
            if let Run::Packed(bit) = &mut self.run {
                *bit += taken * self.width;
            }
            self.left -= taken;
            done += taken;
        }
        Ok(())
    }

    /// Moves to a run that has values left.
    #[inline(always)]
    fn find_run(&mut self) -> Result<(), Malformed> {
        while self.left == 0 {
            let header = varint(&self.data, &mut self.next_header).ok_or(ENDS_EARLY)?;
            let count = (header >> 1).min(u32::MAX.into()) as usize;
            let (start, room) = (self.next_header, self.data.len() - self.next_header);
            if header & 1 == 0 {
                let bytes = self.width.div_ceil(8);
                if bytes > room {
                    return Err(ENDS_EARLY);
                }
                self.run = Run::Repeated(bits_at(&self.data, start * 8, bytes * 8) as u32);
                self.left = count;
                self.next_header += bytes;
            } else {
                // Some writers leave the padding off the last run.
                let bytes = count.saturating_mul(self.width);
                self.run = Run::Packed(start * 8);
                self.left = if bytes <= room { count * 8 } else { room * 8 / self.width };
                self.next_header += bytes.min(room);
            }
        }
        Ok(())
    }
}

/// The bits of the one-bit run at `header`, their count and the run's size, if they are under 64.
///
/// Scattered NULLs make short runs of either kind in turn, so a branch on the kind would be missed.
#[inline(always)]
fn short_run(data: &[u8], header: usize) -> Option<(u64, usize, usize)> {
    let [header, body @ ..]: [u8; 9] = *data.get(header..)?.first_chunk()?;
    let (is_packed, count, body) =
        (header & 1 == 1, usize::from(header >> 1), u64::from_le_bytes(body));
    let len = select_unpredictable(is_packed, count * 8, count);
    let bits = select_unpredictable(is_packed, body, u64::from(body as u8 != 0).wrapping_neg());
    (len < 64)
        .then(|| (bits & ((1 << len) - 1), len, 1 + select_unpredictable(is_packed, count, 1)))
}
