//! How one file parts and quotes its fields, and so where a record of it ends.

use bumpalo::Bump;

use super::records::Records;
use super::sniffer::{Layout, SAMPLE_LINES};
use super::syntax::Syntax;
use crate::chunks::{Chunks, lines};
use crate::error::Fault;
use crate::format::FileFormat;
use crate::options::ReadOptions;

pub(crate) struct Dialect {
    pub(super) syntax: Syntax,
    pub(crate) header: Vec<String>,
    /// The line of the header, if there is a title above it.
    pub(super) titled: Option<u64>,
}

impl Dialect {
    /// Reads up to the first record.
    pub(crate) fn of(
        chunks: &mut Chunks,
        format: FileFormat,
        options: &ReadOptions,
    ) -> Result<Self, Fault> {
        chunks.skip_lines(options.skip_rows.unwrap_or(0) as usize)?;
        let sample = lines(chunks.peek(SAMPLE_LINES)?).take(SAMPLE_LINES);
        let sample =
            sample.map(|line| String::from_utf8_lossy(line).trim_end_matches(['\r', '\n']).into());
        let sample: Vec<String> = sample.collect();
        let Layout { separator, skipped, has_title } = Layout::of(
            &sample,
            options.delimiter.or((format == FileFormat::Tsv).then_some('\t')),
            options.skip_rows.is_some() || options.is_headerless,
        );
        chunks.skip_lines(skipped)?;
        let syntax = Syntax::new(separator, sample.get(skipped).map_or("", String::as_str));
        let titled = has_title.then_some(chunks.line());

        let (first, arena) = (chunks.next(|bytes| syntax.last_record_end(bytes))?, Bump::new());
        let (fields, bytes) = Records::first(syntax, &first, &arena)?;
        let mut header: Vec<_> = fields.iter().map(|name| name.trim().to_owned()).collect();
        chunks.put_back(first);
        if options.is_headerless {
            header = options.names_for(header.len())?;
        } else {
            chunks.skip(bytes);
        }
        Ok(Self { syntax, header, titled })
    }

    pub(crate) fn last_record_end(&self, bytes: &[u8]) -> Option<usize> {
        self.syntax.last_record_end(bytes)
    }
}
