//! Picks a few columns out of a file's statistics, without parsing the others.
//!
//! A point query on a million files wants four numbers from each of a million JSON texts, which
//! may describe dozens of columns. So this reads members only until it has those that it wants,
//! and then leaps to the end of the object with `memchr`. It builds and allocates nothing.

use std::borrow::Cow;

use memchr::{memchr_iter, memchr2, memchr3};

/// The objects that have a member for each column, in the order of [`Picker::members`].
const SECTIONS: [&str; 3] = ["minValues", "maxValues", "nullCount"];

/// How writers all but always start the text, and then each section.
const USUAL_START: &[u8; 14] = br#"{"numRecords":"#;
const USUAL_SECTIONS: [&[u8; 14]; 3] =
    [br#","minValues":{"#, br#","maxValues":{"#, br#","nullCount":{"#];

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
    #[inline]
    pub(crate) fn read(&mut self, json: &'a str) {
        self.members.fill([None; 3]);
        if self.read_usual(&mut Cursor { json, at: 0 }).is_none() {
            self.read_any(json);
        }
    }

    /// A fast path, which compares the usual keys whole and counts no quotes.
    fn read_usual(&mut self, cursor: &mut Cursor<'a>) -> Option<()> {
        cursor.skip(USUAL_START)?;
        self.rows = Some(cursor.value()?);
        if self.names.is_empty() {
            return Some(());
        }
        for (section, start) in USUAL_SECTIONS.into_iter().enumerate() {
            if section > 0 {
                // In a string, no brace can be followed by the start of a section.
                cursor.at += memchr2(b'{', b'}', cursor.rest()?)?;
                cursor.skip(b"}")?;
            }
            cursor.skip(start)?;
            self.read_section(cursor, section)?;
        }
        Some(())
    }

    fn read_any(&mut self, json: &'a str) {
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
            let column = match cursor.plain_key() {
                // Names are short, and most differ at once, so a loop beats a call of `memcmp`.
                Some(key) => self.names.iter().position(|name| {
                    name.len() == key.len() && name.bytes().zip(key).all(|(a, &b)| a == b)
                }),
                None => cursor.key().map(|key| self.names.iter().position(|&it| it == key))?,
            };
            let value = cursor.value()?;
            if let Some(column) = column {
                self.members[column][section] = Some(value);
                missing -= 1;
            }
        }
        Some(())
    }
}

/// The JSON of the member `name`, if `json` is an object that has one.
pub(crate) fn member<'a>(json: &'a str, name: &str) -> Option<&'a str> {
    let mut cursor = Cursor { json, at: 0 };
    cursor.take(b'{')?;
    std::iter::from_fn(|| cursor.key().zip(cursor.value()))
        .find(|(key, _)| key == name)
        .map(|it| it.1)
}

/// The text of a JSON string, number or boolean.
#[inline]
pub(crate) fn unquote(json: &str) -> Option<Cow<'_, str>> {
    match json.as_bytes().first()? {
        b'"' => string(json),
        b'{' | b'[' | b'n' => None,
        _ => Some(Cow::Borrowed(json)),
    }
}

/// Out of line, so that the loops over numbers can take in the rest of [`unquote`].
#[inline(never)]
fn string(json: &str) -> Option<Cow<'_, str>> {
    if json.contains('\\') {
        return serde_json::from_str(json).ok().map(Cow::Owned);
    }
    json.get(1..json.len() - 1).map(Cow::Borrowed)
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
    #[inline(always)]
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

    #[inline(always)]
    fn skip<const N: usize>(&mut self, bytes: &[u8; N]) -> Option<()> {
        (self.rest()?.first_chunk() == Some(bytes)).then(|| self.at += N)
    }

    /// The key that starts here, if it has no escape and no space before its colon.
    #[inline(always)]
    fn plain_key(&mut self) -> Option<&'a [u8]> {
        let rest = self.rest()?.strip_prefix(b"\"")?;
        let (key, after) = rest.split_at(rest.iter().position(|it| matches!(it, b'"' | b'\\'))?);
        after.starts_with(b"\":").then(|| self.at += key.len() + 3).map(|()| key)
    }

    fn key(&mut self) -> Option<Cow<'a, str>> {
        let key = self.value().filter(|key| key.starts_with('"')).and_then(unquote)?;
        self.take(b':').map(|()| key)
    }

    /// The JSON of the next value, if it is whole.
    #[inline(always)]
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fast_path_picks_what_the_general_one_does() {
        let members = [
            r#""a":1,"b":"x""#,
            r#""b":"}","a":2"#,
            r#""a":3,"b":"},\"maxValues\":{\"a\":0}""#,
            r#""a":4,"s":{"x":{"y":1},"maxValues":{"a":0}}"#,
            r#""b":"},","a" : 5"#,
            r#""\u0061":6,"b":"\\""#,
            "",
        ];
        for (min, max) in members.iter().flat_map(|min| members.map(|max| (min, max))) {
            let json = format!(
                r#"{{"numRecords":7,"minValues":{{{min}}},"maxValues":{{{max}}},"nullCount":{{"a":0}}}}"#
            );
            let [mut fast, mut general] = [(); 2].map(|()| Picker::new(vec!["a"]));
            fast.read(&json);
            general.read_any(&json);
            let parsed: serde_json::Value = serde_json::from_str(&json).unwrap();
            let right = SECTIONS.map(|it| parsed[it].get("a").map(ToString::to_string));
            for picker in [fast, general] {
                assert_eq!(picker.rows, Some("7"));
                assert_eq!(picker.members[0].map(|it| it.map(str::to_owned)), right, "{json}");
            }
        }
    }
}
