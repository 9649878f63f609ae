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
    #[inline]
    fn rest_of_string(&mut self) -> Option<bool> {
        let mut has_escape = false;
        loop {
            self.at += memchr2(b'"', b'\\', self.json.get(self.at..)?)? + 1;
            if self.json[self.at - 1] == b'"' {
                return Some(has_escape);
            }
            (self.at, has_escape) = (self.at + 1, true);
        }
    }

    /// Passes one value.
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
