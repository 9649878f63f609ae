//! From a file's bytes to its lines, whatever their compression, encoding and endings.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use flate2::bufread::MultiGzDecoder;

use crate::error::Fault;

const BUFFER_BYTES: usize = 256 << 10;
const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];

type Bytes = BufReader<Box<dyn Read + Send>>;

#[derive(Clone, Default)]
pub(crate) struct Line {
    pub(crate) text: String,
    pub(crate) ending: &'static str,
    /// From 1.
    pub(crate) number: u64,
}

pub(crate) struct Lines {
    bytes: Bytes,
    decoder: Decoder,
    /// What has been decoded, of which the lines before `at` have been read.
    text: String,
    at: usize,
    after_text: AfterText,
    read: u64,
    /// Those that have been looked at, and are still to be taken.
    ahead: VecDeque<Line>,
}

#[derive(Clone, Copy, PartialEq)]
enum AfterText {
    More,
    End,
    Malformed,
}

impl Lines {
    /// A BOM wins over `encoding`. With neither, the file is UTF-8.
    pub(crate) fn new(
        file: impl Read + Send + 'static,
        encoding: Option<&'static Encoding>,
    ) -> Result<Self, Fault> {
        let mut bytes = buffered(file);
        if bytes.fill_buf()?.starts_with(GZIP_MAGIC) {
            bytes = buffered(MultiGzDecoder::new(bytes));
        }
        if bytes.fill_buf()?.is_empty() {
            return Err(Fault("it is empty; check what wrote it".into()));
        }
        Ok(Self {
            bytes,
            decoder: encoding.unwrap_or(UTF_8).new_decoder(),
            text: String::with_capacity(BUFFER_BYTES),
            at: 0,
            after_text: AfterText::More,
            read: 0,
            ahead: VecDeque::new(),
        })
    }

    /// The next `count` lines, or all that are left, without taking them.
    pub(crate) fn peek(&mut self, count: usize) -> Result<&[Line], Fault> {
        let mut line = Line::default();
        while self.ahead.len() < count && self.read_line(&mut line)? {
            self.ahead.push_back(line.clone());
        }
        Ok(self.ahead.make_contiguous())
    }

    /// Overwrites `line` with the next. False at the end.
    pub(crate) fn take(&mut self, line: &mut Line) -> Result<bool, Fault> {
        let Some(next) = self.ahead.pop_front() else { return self.read_line(line) };
        *line = next;
        Ok(true)
    }

    /// A line ends with CR, LF or both.
    fn read_line(&mut self, line: &mut Line) -> Result<bool, Fault> {
        self.read += 1;
        line.number = self.read;
        line.text.clear();
        line.ending = loop {
            let rest = self.decoded()?;
            let end = memchr::memchr2(b'\r', b'\n', rest.as_bytes()).unwrap_or(rest.len());
            line.text.push_str(&rest[..end]);
            let ending = rest.as_bytes().get(end).copied();
            self.at += end + usize::from(ending.is_some());
            match ending {
                Some(b'\n') => break "\n",
                Some(_) if self.decoded()?.starts_with('\n') => {
                    self.at += 1;
                    break "\r\n";
                }
                Some(_) => break "\r",
                None if end == 0 && self.after_text == AfterText::Malformed => {
                    return Err(self.malformed());
                }
                None if end == 0 => break "",
                None => {}
            }
        };
        // UTF-16 with no BOM, and UTF-32, would pass for text with NULs between its letters.
        if self.read == 1 && line.text.contains('\0') {
            return Err(self.malformed());
        }
        Ok(!line.text.is_empty() || !line.ending.is_empty())
    }

    /// The next of the text. It is empty at the end, and at bytes that are not of the encoding.
    fn decoded(&mut self) -> Result<&str, Fault> {
        while self.at == self.text.len() && self.after_text == AfterText::More {
            self.text.clear();
            self.at = 0;
            let bytes = self.bytes.fill_buf()?;
            let is_last = bytes.is_empty();
            let (outcome, used) =
                self.decoder.decode_to_string_without_replacement(bytes, &mut self.text, is_last);
            self.bytes.consume(used);
            self.after_text = match outcome {
                DecoderResult::Malformed(..) => AfterText::Malformed,
                DecoderResult::InputEmpty if is_last => AfterText::End,
                _ => AfterText::More,
            };
        }
        Ok(&self.text[self.at..])
    }

    fn malformed(&self) -> Fault {
        let cause = format!("line {} is not {}", self.read, self.decoder.encoding().name());
        Fault(format!("{cause}; name the file's encoding, as in --encoding windows-1252"))
    }
}

fn buffered(bytes: impl Read + Send + 'static) -> Bytes {
    BufReader::with_capacity(BUFFER_BYTES, Box::new(bytes))
}
