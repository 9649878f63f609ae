//! Checks the counts inside a page of strings in a `DELTA_` encoding, which size the crate's buffers.
//!
//! ```text
//! page    = [levels] [prefix lengths] lengths bytes
//! lengths = block size, miniblocks, count, first value, blocks
//! block   = least step, a width for each miniblock, the packed miniblocks
//! ```

use parquet::basic::Encoding;
use parquet::column::page::Page;
use parquet::schema::types::ColumnDescriptor;

use crate::thrift::Input;

/// Whether no list of lengths claims more values than its page has, or than `most`.
pub(super) fn has_sound_counts(page: &Page, column: &ColumnDescriptor, most: u32) -> bool {
    let has_prefixes = match page.encoding() {
        Encoding::DELTA_LENGTH_BYTE_ARRAY => false,
        Encoding::DELTA_BYTE_ARRAY => true,
        _ => return true,
    };
    let check = || {
        let (mut input, most) =
            (Input { bytes: page.buffer(), at: 0 }, most.min(page.num_values()).into());
        skip_levels(&mut input, page, column)?;
        // A page of only NULLs may have no values at all.
        if input.at == input.bytes.len() {
            return Some(());
        }
        let first = Lengths::start(&mut input, most)?;
        if has_prefixes {
            first.skip(&mut input)?;
            Lengths::start(&mut input, most)?;
        }
        Some(())
    };
    check().is_some()
}

fn skip_levels(input: &mut Input, page: &Page, column: &ColumnDescriptor) -> Option<()> {
    match *page {
        Page::DataPageV2 { def_levels_byte_len, rep_levels_byte_len, .. } => {
            input.pass(u64::from(def_levels_byte_len) + u64::from(rep_levels_byte_len))
        }
        Page::DataPage { rep_level_encoding, def_level_encoding, num_values, .. } => {
            let highest = [column.max_rep_level(), column.max_def_level()];
            let kinds = highest.into_iter().zip([rep_level_encoding, def_level_encoding]);
            kinds.filter(|(highest, _)| *highest > 0).try_for_each(|(highest, encoding)| {
                if encoding != Encoding::RLE {
                    return input.pass(
                        (u64::from(num_values) * u64::from(highest.ilog2() + 1)).div_ceil(8),
                    );
                }
                let len = u32::from_le_bytes(*input.bytes[input.at..].first_chunk()?);
                input.pass(4 + u64::from(len))
            })
        }
        Page::DictionaryPage { .. } => None,
    }
}

struct Lengths {
    miniblocks: u64,
    values_a_miniblock: u64,
    count: u64,
}

impl Lengths {
    fn start(input: &mut Input, most: u64) -> Option<Self> {
        let [block, miniblocks, count, _] = [(); 4].map(|()| input.unsigned());
        let values_a_miniblock = block?.checked_div(miniblocks?).filter(|&values| values > 0)?;
        Some(Self {
            miniblocks: miniblocks?,
            values_a_miniblock,
            count: count.filter(|&it| it <= most)?,
        })
    }

    fn skip(&self, input: &mut Input) -> Option<()> {
        let mut left = self.count.saturating_sub(1);
        while left > 0 {
            input.unsigned()?;
            let (bytes, start) = (input.bytes, input.at);
            input.pass(self.miniblocks)?;
            for &width in &bytes[start..input.at] {
                // Miniblocks after the last value have a width, and no bytes.
                if left > 0 {
                    input.pass(self.values_a_miniblock.checked_mul(width.into())? / 8)?;
                }
                left = left.saturating_sub(self.values_a_miniblock);
            }
        }
        Some(())
    }
}
