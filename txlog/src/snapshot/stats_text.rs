//! Picks a few columns out of a file's statistics, without parsing the others.
//!
//! A point query on a million files wants four numbers from each of a million JSON texts, which
//! may describe dozens of columns. So this reads members only until it has those that it wants,
//! and then leaps to the end of the object with `memchr`. It builds and allocates nothing.

use std::borrow::Cow;

use memchr::{memchr_iter, memchr2, memchr3};

/// The objects that have a member for each column, in the order of [`Picker::members`].
const SECTIONS: [&str; 3] = ["minValues", "maxValues", "nullCount"];

/// The JSON of the wanted values in the text last read.
pub(crate) struct Picker<'a, 'n> {
    names: Vec<&'n str>,
    pub(crate) rows: Option<&'a str>,
    /// For each name: its minimum, maximum and count of nulls.
    pub(crate) members: Vec<[Option<&'a str>; 3]>,
}

impl<'a, 'n> Picker<'a, 'n> {
    /// A picker of the top-level columns called `names`, in which a dot is no nesting.
    pub(crate) fn new(names: Vec<&'n str>) -> Self {
        Self { members: vec![[None; 3]; names.len()], rows: None, names }
    }

    /// Reads one file's statistics. From where they are malformed, they are unknown.
    pub(crate) fn read(&mut self, json: &'a str) {
        self.rows = None;
        self.members.fill([None; 3]);
        self.read_file(&mut Cursor { json, at: 0 });
    }

    fn read_file(&mut self, cursor: &mut Cursor<'a>) -> Option<()> {
        let mut missing = if self.names.is_empty() { 1 } else { 1 + SECTIONS.len() };
        cursor.take(b'{')?;
        while missing > 0 {
            let key = cursor.key()?;
            match SECTIONS.iter().position(|&section| section == key) {
                Some(section) if !self.names.is_empty() && cursor.take(b'{').is_some() => {
                    self.read_section(cursor, section)?;
                    missing -= 1;
                    if missing > 0 {
                        cursor.leave_object()?;
                    }
                }
                _ if key == "numRecords" => {
                    self.rows = Some(cursor.value()?);
                    missing -= 1;
                }
                _ => drop(cursor.value()?),
            }
        }
        Some(())
    }

    /// Stops after the last wanted member, or else before the closing brace.
    fn read_section(&mut self, cursor: &mut Cursor<'a>, section: usize) -> Option<()> {
        let mut missing = self.names.len();
        while missing > 0 && cursor.peek()? != b'}' {
            let (key, value) = (cursor.key()?, cursor.value()?);
            if let Some(column) = self.names.iter().position(|&name| name == key) {
                self.members[column][section] = Some(value);
                missing -= 1;
            }
        }
        Some(())
    }
}

/// The text of a JSON string, number or boolean.
pub(crate) fn unquote(json: &str) -> Option<Cow<'_, str>> {
    match json.as_bytes().first()? {
        b'"' if json.contains('\\') => serde_json::from_str(json).ok().map(Cow::Owned),
        b'"' => json.get(1..json.len() - 1).map(Cow::Borrowed),
        b'{' | b'[' | b'n' => None,
        _ => Some(Cow::Borrowed(json)),
    }
}

/// A place in JSON that is outside any string.
struct Cursor<'a> {
    json: &'a str,
    at: usize,
}

impl<'a> Cursor<'a> {
    fn rest(&self) -> Option<&'a [u8]> {
        self.json.as_bytes().get(self.at..)
    }

    /// Moves to the next byte that means something. Commas do not: order tells keys from values.
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.json.as_bytes().get(self.at)? {
                b',' | b' ' | b'\t' | b'\n' | b'\r' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    fn take(&mut self, byte: u8) -> Option<()> {
        (self.peek()? == byte).then(|| self.at += 1)
    }

    fn key(&mut self) -> Option<Cow<'a, str>> {
        self.take(b'"')?;
        let start = self.at;
        // Names are short, so a plain loop beats `memchr`.
        self.at += self.rest()?.iter().position(|byte| matches!(byte, b'"' | b'\\'))?;
        let key = if self.take(b'"').is_some() {
            Cow::Borrowed(self.json.get(start..self.at - 1)?)
        } else {
            self.leave_string()?;
            unquote(self.json.get(start - 1..self.at)?)?
        };
        self.take(b':').map(|()| key)
    }

    /// The JSON of the next value, if it is whole.
    fn value(&mut self) -> Option<&'a str> {
        let (first, start) = (self.peek()?, self.at);
        self.at += 1;
        match first {
            b'"' => self.leave_string()?,
            b'{' => self.leave_object()?,
            b'[' => self.leave(b'[', b']')?,
            _ => {
                let ends = |byte: &u8| matches!(byte, b',' | b'}' | ..=b' ');
                self.at += self.rest()?.iter().position(ends)?;
            }
        }
        self.json.get(start..self.at)
    }

    fn leave_string(&mut self) -> Option<()> {
        loop {
            let rest = self.rest()?;
            let found = memchr2(b'"', b'\\', rest)?;
            self.at += found + 1;
            if rest[found] == b'"' {
                return Some(());
            }
            self.at += 1;
        }
    }

    fn leave_object(&mut self) -> Option<()> {
        self.leave(b'{', b'}')
    }

    /// Moves past the bracket that closes the one that we are in. A bracket after an odd number of
    /// quotes is inside a string.
    fn leave(&mut self, open: u8, close: u8) -> Option<()> {
        let (mut depth, mut quotes) = (1, 0);
        while depth > 0 {
            let rest = self.rest()?;
            let found = memchr3(open, close, b'\\', rest)?;
            quotes += memchr_iter(b'"', &rest[..found]).count();
            self.at += found + 1;
            match rest[found] {
                b'\\' => self.at += 1,
                _ if quotes % 2 == 1 => {}
                bracket if bracket == open => depth += 1,
                _ => depth -= 1,
            }
        }
        Some(())
    }
}
