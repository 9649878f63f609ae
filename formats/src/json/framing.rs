//! Where one object of a file ends and the next begins.

use bumpalo::Bump;
use serde::de::IgnoredAny;

use super::speculation::Model;
use super::value::Json;
use crate::chunks::{Chunk, Chunks, last_line_end, line_ends, lines};
use crate::error::Fault;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Framing {
    /// One object a line.
    Lines,
    /// Objects of several lines each, as `jq` prints them.
    Sequence,
    /// One array of objects.
    Array,
}

/// An object, and the number of its first line.
pub(super) type Record<'a> = (Json<'a>, u64);

impl Framing {
    /// Reads up to the first object.
    pub(crate) fn of(chunks: &mut Chunks) -> Result<Self, Fault> {
        let start = chunks.peek(2)?;
        let rest = start.trim_ascii_start();
        if rest.starts_with(b"[") {
            let bracket = start.len() - rest.len();
            chunks.skip(bracket + 1);
            return Ok(Self::Array);
        }
        let first = serde_json::from_slice::<IgnoredAny>(lines(rest).next().unwrap_or_default());
        Ok(if first.is_err_and(|it| it.is_eof()) { Self::Sequence } else { Self::Lines })
    }

    pub(crate) fn last_record_end(self, bytes: &[u8]) -> Option<usize> {
        match self {
            Self::Lines => last_line_end(bytes),
            _ => self.ends(bytes).last(),
        }
    }

    /// The objects of `chunk`.
    pub(super) fn records<'a>(
        self,
        chunk: &'a Chunk,
        arena: &'a Bump,
    ) -> Result<Vec<Record<'a>>, Fault> {
        let (text, mut records) = (chunk.text()?, Vec::<Record>::new());
        let mut model = None::<Model>;
        let mut add = |text: &'a str, line: u64| {
            let object = match model.and_then(|it| it.read(text, arena)) {
                Some(object) => object,
                None => {
                    let size = records.last().map_or(0, |(last, _)| last.pairs().len());
                    let object = self.object(text, line, size, arena)?;
                    model = Model::of(object);
                    object
                }
            };
            records.push((object, line));
            Ok::<_, Fault>(())
        };
        let (mut at, mut line) = (0, chunk.first_line);
        if self == Self::Lines {
            for bytes in lines(text.as_bytes()) {
                if !bytes.trim_ascii().is_empty() {
                    add(&text[at..at + bytes.len()], line)?;
                }
                (at, line) = (at + bytes.len(), line + 1);
            }
            return Ok(records);
        }
        for end in self.ends(text.as_bytes()).chain(chunk.is_last.then_some(text.len())) {
            let (whole, is_rest) = (&text[at..end], chunk.is_last && end == text.len());
            let mut own = whole.trim_ascii_start();
            let first_line = line + line_ends(&whole.as_bytes()[..whole.len() - own.len()]);
            if self == Self::Array {
                let unclosed =
                    || Fault("its array is not closed at its end; check what wrote it".into());
                own = own
                    .trim_ascii_end()
                    .strip_suffix(if is_rest { ']' } else { ',' })
                    .ok_or_else(unclosed)?;
            }
            if !(is_rest && own.is_empty()) {
                add(own, first_line)?;
            }
            (at, line) = (end, line + line_ends(whole.as_bytes()));
        }
        Ok(records)
    }

    /// The end of each object, or in an array that of the comma after it.
    fn ends(self, bytes: &[u8]) -> impl Iterator<Item = usize> {
        let (mut at, mut depth) = (0, 0_isize);
        std::iter::from_fn(move || {
            loop {
                at += 1;
                match *bytes.get(at - 1)? {
                    b'"' => loop {
                        at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)? + 1;
                        if bytes[at - 1] == b'"' {
                            break;
                        }
                        at += 1;
                    },
                    b'{' | b'[' => depth += 1,
                    b'}' if depth == 1 && self == Self::Sequence => {
                        depth = 0;
                        return Some(at);
                    }
                    b'}' | b']' => depth -= 1,
                    b',' if depth == 0 && self == Self::Array => return Some(at),
                    _ => {}
                }
            }
        })
    }

    fn object<'a>(
        self,
        text: &'a str,
        mut line: u64,
        size: usize,
        arena: &'a Bump,
    ) -> Result<Json<'a>, Fault> {
        let cause = match (text.trim_ascii_start().bytes().next(), Json::parse(text, size, arena)) {
            (Some(b'{'), Ok(object)) => return Ok(object),
            (Some(b'['), _) => "starts an array".into(),
            (Some(b'{'), Err(ours)) if ours.is_data() => {
                ours.to_string().split(" at line ").next().unwrap_or_default().to_owned()
            }
            (_, Err(fault)) if !fault.is_data() => {
                line += if self == Self::Lines { 0 } else { fault.line() as u64 - 1 };
                format!("is not JSON from column {}", fault.column())
            }
            _ => "is not an object".into(),
        };
        let remedy = "write one whole JSON object on each line, or one array of objects";
        Err(Fault(format!("line {line} {cause}; {remedy}")))
    }
}
