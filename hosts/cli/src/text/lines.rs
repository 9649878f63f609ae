//! From a file's bytes to its lines, whatever their compression, encoding and endings.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use super::Fault;

const BUFFER_BYTES: usize = 256 << 10;
const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];

type Bytes = BufReader<Box<dyn Read + Send>>;

#[derive(Clone, Default)]
pub(super) struct Line {
    pub(super) text: String,
    pub(super) ending: &'static str,
    /// From 1.
    pub(super) number: u64,
}

pub(super) struct Lines {
    bytes: Bytes,
    decoding: Decoding,
    read: u64,
    /// Those that have been looked at, and are still to be taken.
    ahead: VecDeque<Line>,
}

#[derive(Clone, Copy, PartialEq)]
enum Decoding {
    /// All is ASCII so far. The first line that is not chooses between the next two.
    Undecided,
    Utf8,
    /// Since this line.
    Windows(u64),
    /// The bytes have been turned into UTF-8 from this.
    From(&'static Encoding),
}

impl Lines {
    pub(super) fn new(
        file: impl Read + Send + 'static,
        encoding: Option<&'static Encoding>,
    ) -> Result<Self, Fault> {
        let mut bytes = buffered(file);
        if bytes.fill_buf()?.starts_with(GZIP_MAGIC) {
            bytes = buffered(MultiGzDecoder::new(bytes));
        }
        let start = bytes.fill_buf()?;
        let marked = Encoding::for_bom(start);
        let encoding = match (marked.map(|(marked, _)| marked).or(encoding), start) {
            (_, []) => return Err(Fault("it is empty; check what wrote it".into())),
            (_, [0xff, 0xfe, 0, 0, ..] | [0, 0, ..] | [_, 0, 0, 0, ..]) => {
                return Err(Fault("it is UTF-32, or is not text; save it as UTF-8".into()));
            }
            (None, [0, ..]) => Some(UTF_16BE),
            (None, [_, 0, ..]) => Some(UTF_16LE),
            (known, _) => known,
        };
        bytes.consume(marked.map_or(0, |(_, length)| length));
        let decoding = match encoding {
            None => Decoding::Undecided,
            Some(encoding) if encoding == UTF_8 => Decoding::Utf8,
            Some(encoding) => {
                bytes =
                    buffered(DecodeReaderBytesBuilder::new().encoding(Some(encoding)).build(bytes));
                Decoding::From(encoding)
            }
        };
        Ok(Self { bytes, decoding, read: 0, ahead: VecDeque::new() })
    }

    /// The next `count` lines, or all that are left, without taking them.
    pub(super) fn peek(&mut self, count: usize) -> Result<&[Line], Fault> {
        let mut line = Line::default();
        while self.ahead.len() < count && self.read_line(&mut line)? {
            self.ahead.push_back(line.clone());
        }
        Ok(self.ahead.make_contiguous())
    }

    /// Overwrites `line` with the next. False at the end.
    pub(super) fn take(&mut self, line: &mut Line) -> Result<bool, Fault> {
        let Some(next) = self.ahead.pop_front() else { return self.read_line(line) };
        *line = next;
        Ok(true)
    }

    /// What the user should hear, once every line has been read.
    pub(super) fn note(&self) -> Option<String> {
        let Decoding::Windows(line) = self.decoding else { return None };
        Some(format!(
            "read as Windows-1252, since line {line} is not UTF-8; --encoding names another"
        ))
    }

    /// A line ends with CR, LF or both.
    fn read_line(&mut self, line: &mut Line) -> Result<bool, Fault> {
        let mut bytes = std::mem::take(&mut line.text).into_bytes();
        bytes.clear();
        line.ending = loop {
            let buffer = self.bytes.fill_buf()?;
            let end = memchr::memchr2(b'\r', b'\n', buffer).unwrap_or(buffer.len());
            bytes.extend(&buffer[..end]);
            let ending = buffer.get(end).copied();
            self.bytes.consume(end + usize::from(ending.is_some()));
            match ending {
                Some(b'\n') => break "\n",
                Some(_) if self.bytes.fill_buf()?.starts_with(b"\n") => {
                    self.bytes.consume(1);
                    break "\r\n";
                }
                Some(_) => break "\r",
                None if end == 0 => break "",
                None => {}
            }
        };
        self.read += 1;
        (line.text, line.number) = (self.decode(bytes)?, self.read);
        Ok(!line.text.is_empty() || !line.ending.is_empty())
    }

    fn decode(&mut self, bytes: Vec<u8>) -> Result<String, Fault> {
        let expected = match (String::from_utf8(bytes), self.decoding) {
            (Ok(text), Decoding::Utf8) => return Ok(text),
            (Ok(text), _) if text.is_ascii() => return Ok(text),
            (Ok(text), Decoding::Undecided) => {
                self.decoding = Decoding::Utf8;
                return Ok(text);
            }
            (Ok(text), Decoding::From(_)) if !text.contains(char::REPLACEMENT_CHARACTER) => {
                return Ok(text);
            }
            (Err(other), Decoding::Undecided | Decoding::Windows(_)) => {
                if self.decoding == Decoding::Undecided {
                    self.decoding = Decoding::Windows(self.read);
                }
                return Ok(WINDOWS_1252.decode_without_bom_handling(other.as_bytes()).0.into());
            }
            (Err(_), Decoding::Utf8) => UTF_8,
            (Ok(_), Decoding::Windows(_)) => WINDOWS_1252,
            (_, Decoding::From(encoding)) => encoding,
        };
        let cause =
            format!("line {} is not {}, as the rest is taken to be", self.read, expected.name());
        Err(Fault(format!("{cause}; correct it, or give --encoding")))
    }
}

fn buffered(bytes: impl Read + Send + 'static) -> Bytes {
    BufReader::with_capacity(BUFFER_BYTES, Box::new(bytes))
}
