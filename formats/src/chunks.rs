//! From a file's bytes to *chunks* of whole records in UTF-8, whatever their compression and encoding.
//!
//! One thread reads a file and finds where a record ends near each half mebibyte. That looks at very few of
//! the bytes. Any worker can then check and parse a chunk by itself.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use flate2::bufread::MultiGzDecoder;

use crate::error::Fault;

/// Some thousands of rows, whose fields stay in a core's cache.
pub(crate) const CHUNK_BYTES: usize = 1 << 19;

/// A quote that is never closed would otherwise bring the rest of the file into memory.
const MAX_RECORD_BYTES: usize = 256 << 20;

const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];

pub(crate) type Bytes = Box<dyn Read + Send>;

pub(crate) struct Chunk {
    bytes: Vec<u8>,
    /// From 1.
    pub(crate) first_line: u64,
    pub(crate) is_last: bool,
    encoding: &'static Encoding,
}

impl Chunk {
    pub(crate) fn text(&self) -> Result<&str, Fault> {
        simdutf8::compat::from_utf8(&self.bytes).map_err(|fault| {
            let line = self.first_line + line_ends(&self.bytes[..fault.valid_up_to()]);
            malformed(line, self.encoding)
        })
    }
}

pub(crate) struct Chunks {
    file: Bytes,
    encoding: &'static Encoding,
    /// What has been read and not handed on, and the line that it starts in.
    ahead: Vec<u8>,
    line: u64,
    is_at_end: bool,
}

impl Chunks {
    /// A BOM wins over `encoding`. With neither, the file is UTF-8.
    pub(crate) fn new(file: Bytes, encoding: Option<&'static Encoding>) -> Result<Self, Fault> {
        let mut bytes = BufReader::new(file);
        if bytes.fill_buf()?.starts_with(GZIP_MAGIC) {
            bytes = BufReader::new(Box::new(MultiGzDecoder::new(bytes)));
        }
        if bytes.fill_buf()?.is_empty() {
            return Err(Fault("it is empty; check what wrote it".into()));
        }
        let (encoding, mark) =
            Encoding::for_bom(bytes.fill_buf()?).unwrap_or((encoding.unwrap_or(UTF_8), 0));
        bytes.consume(mark);
        let file: Bytes = match encoding == UTF_8 {
            true => Box::new(bytes),
            false => Box::new(Decoded {
                bytes,
                decoder: Some(encoding.new_decoder_without_bom_handling()),
                text: io::Cursor::default(),
            }),
        };
        let mut chunks = Self { file, encoding, ahead: Vec::new(), line: 1, is_at_end: false };
        // UTF-16 with no BOM, and UTF-32, would pass for text with NULs between its letters.
        let has_nul = lines(chunks.peek(1)?).next().is_some_and(|first| first.contains(&0));
        if has_nul { Err(malformed(1, encoding)) } else { Ok(chunks) }
    }

    pub(crate) fn line(&self) -> u64 {
        self.line
    }

    /// The next bytes, without taking them. They have `count` whole lines, unless those are very long.
    pub(crate) fn peek(&mut self, count: usize) -> Result<&[u8], Fault> {
        while !self.is_at_end
            && self.ahead.len() < 8 * CHUNK_BYTES
            && lines(&self.ahead).nth(count).is_none()
        {
            self.read_more()?;
        }
        Ok(&self.ahead)
    }

    /// Drops the first of the bytes that [`Self::peek`] gave.
    pub(crate) fn skip(&mut self, bytes: usize) {
        self.line += line_ends(&self.ahead[..bytes]);
        self.ahead.drain(..bytes);
    }

    pub(crate) fn skip_lines(&mut self, mut count: usize) -> Result<(), Fault> {
        while count > 0 && !self.peek(1)?.is_empty() {
            let whole = last_line_end(&self.ahead).filter(|_| !self.is_at_end);
            let whole = &self.ahead[..whole.unwrap_or(self.ahead.len())];
            let bytes = lines(whole).take(count).inspect(|_| count -= 1).map(<[u8]>::len).sum();
            self.skip(bytes);
        }
        Ok(())
    }

    /// The next chunk, which is empty after the last. `last_end` finds the end of the last whole record.
    pub(crate) fn next(
        &mut self,
        last_end: impl Fn(&[u8]) -> Option<usize>,
    ) -> Result<Chunk, Fault> {
        if self.ahead.len() < CHUNK_BYTES / 2 && !self.is_at_end {
            self.read_more()?;
        }
        let end = loop {
            match if self.is_at_end { Some(self.ahead.len()) } else { last_end(&self.ahead) } {
                Some(end) => break end,
                None if self.ahead.len() > MAX_RECORD_BYTES => {
                    let cause = format!("the row on line {} is over 256 MiB long", self.line);
                    return Err(Fault(format!("{cause}; check that its quotes are closed")));
                }
                None => self.read_more()?,
            }
        };
        let (rest, first_line) = (self.ahead.split_off(end), self.line);
        let bytes = std::mem::replace(&mut self.ahead, rest);
        self.line += line_ends(&bytes);
        Ok(Chunk { bytes, first_line, is_last: self.is_at_end, encoding: self.encoding })
    }

    /// Undoes [`Self::next`].
    pub(crate) fn put_back(&mut self, mut chunk: Chunk) {
        chunk.bytes.append(&mut self.ahead);
        (self.ahead, self.line) = (chunk.bytes, chunk.first_line);
    }

    /// It doubles what is ahead, so that to look through that again and again takes linear time.
    fn read_more(&mut self) -> io::Result<()> {
        let wanted = self.ahead.len().max(CHUNK_BYTES);
        self.ahead.reserve_exact(wanted);
        let read = (&mut self.file).take(wanted as u64).read_to_end(&mut self.ahead)?;
        self.is_at_end = read < wanted;
        Ok(())
    }
}

/// Each line with its ending, which is CR, LF or both.
pub(crate) fn lines(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let end =
            memchr::memchr2(b'\r', b'\n', bytes).map_or(bytes.len(), |at| after_line(bytes, at));
        bytes.split_off(..end).filter(|line| !line.is_empty())
    })
}

/// Where the next line starts, if one ends `at`.
#[inline]
pub(crate) fn after_line(bytes: &[u8], at: usize) -> usize {
    at + 1 + usize::from(bytes[at..].starts_with(b"\r\n"))
}

/// Where the last line starts. A CR at the very end may be half of an ending.
pub(crate) fn last_line_end(bytes: &[u8]) -> Option<usize> {
    Some(memchr::memrchr2(b'\r', b'\n', bytes.strip_suffix(b"\r").unwrap_or(bytes))? + 1)
}

pub(crate) fn line_ends(bytes: &[u8]) -> u64 {
    let lone = memchr::memchr_iter(b'\r', bytes).filter(|&at| bytes.get(at + 1) != Some(&b'\n'));
    (memchr::memchr_iter(b'\n', bytes).count() + lone.count()) as u64
}

fn malformed(line: u64, encoding: &'static Encoding) -> Fault {
    let cause = format!("line {line} is not {}", encoding.name());
    Fault(format!("{cause}; name the file's encoding, such as windows-1252, with --encoding"))
}

/// A file in UTF-8. It ends with a byte that is not, where the file is not in its own encoding.
struct Decoded {
    bytes: BufReader<Bytes>,
    /// None once it has ended.
    decoder: Option<Decoder>,
    text: io::Cursor<Vec<u8>>,
}

impl Read for Decoded {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.text.fill_buf()?.is_empty()
            && let Some(decoder) = &mut self.decoder
        {
            let bytes = self.bytes.fill_buf()?;
            let (is_last, mut text) =
                (bytes.is_empty(), String::with_capacity(3 * bytes.len() + 8));
            let (outcome, used) =
                decoder.decode_to_string_without_replacement(bytes, &mut text, is_last);
            self.bytes.consume(used);
            let (is_malformed, mut text) =
                (matches!(outcome, DecoderResult::Malformed(..)), text.into_bytes());
            text.extend(is_malformed.then_some(0xff));
            self.decoder.take_if(|_| is_malformed || is_last);
            self.text = io::Cursor::new(text);
        }
        self.text.read(buffer)
    }
}
