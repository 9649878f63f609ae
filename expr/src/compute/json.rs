//! Finds one value in JSON text, reading no further than its end and building nothing.

use std::ops::Range;

use memchr::memchr2;

/// One step down from a value.
#[derive(Debug, PartialEq)]
enum Step {
    Member(String),
    Element(usize),
}

/// A path such as `$.items[0]['unit price']`.
#[derive(Debug)]
pub(crate) struct JsonPath(Vec<Step>);

impl JsonPath {
    pub(crate) fn parse(path: &str) -> Option<Self> {
        let (mut rest, mut steps) = (path.strip_prefix('$')?, Vec::new());
        while !rest.is_empty() {
            let quoted = |open, close| {
                rest.strip_prefix(open).and_then(|inner: &str| inner.split_once(close))
            };
            let step;
            (step, rest) = if let Some((name, rest)) = quoted("['", "']").or(quoted(".\"", "\"")) {
                (Step::Member(name.into()), rest)
            } else if let Some((index, rest)) = quoted("[", "]") {
                (Step::Element(index.parse().ok()?), rest)
            } else {
                let name = rest.strip_prefix('.')?;
                let (name, rest) = name.split_at(name.find(['.', '[']).unwrap_or(name.len()));
                (Step::Member(Some(name).filter(|name| !["", "*"].contains(name))?.into()), rest)
            };
            steps.push(step);
        }
        Some(Self(steps))
    }

    /// Where the value's text is. None if there is no such value, or the text is no JSON up to there.
    pub(crate) fn find(&self, json: &[u8]) -> Option<Range<usize>> {
        let mut reader = Reader { json, at: 0 };
        for step in &self.0 {
            match step {
                Step::Member(name) => reader.enter_member(name.as_bytes())?,
                Step::Element(index) => reader.enter_element(*index)?,
            }
        }
        reader.value()
    }
}

/// The text of a JSON string, with its quotes, that has escapes.
pub(crate) fn unescaped(string: &[u8]) -> Option<String> {
    serde_json::from_slice(string).ok()
}

/// Where the first `"` or `\` is. Most strings end within a few words, before a call of `memchr` would pay.
#[inline(always)]
fn quote_or_escape(text: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    const SHORT_WORDS: usize = 4;
    // Only bytes above one that matches can be marked wrongly, by its borrow.
    let marks = |word: u64, byte: u8| {
        let difference = word ^ (ONES * u64::from(byte));
        difference.wrapping_sub(ONES) & !difference & (ONES << 7)
    };
    let mut at = 0;
    for word in text.as_chunks().0.iter().take(SHORT_WORDS).map(|it| u64::from_le_bytes(*it)) {
        match marks(word, b'"') | marks(word, b'\\') {
            0 => at += 8,
            found => return Some(at + found.trailing_zeros() as usize / 8),
        }
    }
    Some(at + memchr2(b'"', b'\\', &text[at..])?)
}

struct Reader<'a> {
    json: &'a [u8],
    at: usize,
}

impl Reader<'_> {
    /// The next byte that is no white space.
    #[inline]
    fn peek(&mut self) -> Option<u8> {
        while self.json.get(self.at)?.is_ascii_whitespace() {
            self.at += 1;
        }
        Some(self.json[self.at])
    }

    #[inline]
    fn expect(&mut self, byte: u8) -> Option<()> {
        (self.peek()? == byte).then(|| self.at += 1)
    }

    fn enter_member(&mut self, name: &[u8]) -> Option<()> {
        self.expect(b'{')?;
        loop {
            self.expect(b'"')?;
            let start = self.at - 1;
            let is_it = match self.rest_of_string()? {
                false => &self.json[start + 1..self.at - 1] == name,
                true => unescaped(&self.json[start..self.at])?.as_bytes() == name,
            };
            self.expect(b':')?;
            if is_it {
                return Some(());
            }
            self.value()?;
            self.expect(b',')?;
        }
    }

    fn enter_element(&mut self, index: usize) -> Option<()> {
        self.expect(b'[')?;
        (0..index).try_for_each(|_| self.value().and_then(|_| self.expect(b',')))
    }

    /// Passes the closing quote, and tells whether there was an escape.
    #[inline(always)]
    fn rest_of_string(&mut self) -> Option<bool> {
        let mut has_escape = false;
        loop {
            self.at += quote_or_escape(self.json.get(self.at..)?)? + 1;
            if self.json[self.at - 1] == b'"' {
                return Some(has_escape);
            }
            (self.at, has_escape) = (self.at + 1, true);
        }
    }

    /// Passes one value.
    #[inline(always)]
    fn value(&mut self) -> Option<Range<usize>> {
        let (first, start) = (self.peek()?, self.at);
        if !matches!(first, b'"' | b'{' | b'[') {
            let is_part =
                |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.');
            self.at += self.json[start..].iter().take_while(is_part).count();
            let is_value = matches!(first, b'-' | b'0'..=b'9')
                || matches!(&self.json[start..self.at], b"true" | b"false" | b"null");
            // A number at the very end may have been cut short, unless it is all there is.
            return (is_value && (start == 0 || self.at < self.json.len()))
                .then_some(start..self.at);
        }
        let mut depth = 0_usize;
        loop {
            self.at += 1;
            match self.json.get(self.at - 1)? {
                b'"' => _ = self.rest_of_string()?,
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth -= 1,
                _ => {}
            }
            if depth == 0 {
                return Some(start..self.at);
            }
        }
    }
}
