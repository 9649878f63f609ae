//! Reads an object on the guess that it has the keys of the one before, in the same order.
//!
//! Programs write their objects so, and then a key needs only to be compared, and most values only to
//! have their ends found. The library reads any other value, and the whole object if the guess is wrong.
//! So it is the library that says what is not JSON.

use bumpalo::Bump;
use bumpalo::collections::Vec;

use super::value::{Json, MAX_DEPTH};
use crate::swar;

/// An object whose keys, at every depth, are written as they read.
#[derive(Clone, Copy)]
pub(super) struct Model<'a>(Json<'a>);

impl<'a> Model<'a> {
    pub(super) fn of(object: Json<'a>) -> Option<Self> {
        has_plain_keys(&object).then_some(Self(object))
    }

    /// None unless `text` is an object like this one. Its keys are the model's own strings.
    #[inline]
    pub(super) fn read(self, text: &'a str, arena: &'a Bump) -> Option<Json<'a>> {
        let (reader, mut object) = (Reader { text, arena }, Json::Null);
        let end =
            reader.members(reader.after(0, b'{')?, self.0.pairs(), MAX_DEPTH - 1, &mut object)?;
        text[end..].bytes().all(is_space).then_some(object)
    }
}

fn has_plain_keys(value: &Json) -> bool {
    let is_plain = |key: &str| !key.bytes().any(|it| it < b' ' || it == b'"' || it == b'\\');
    value.pairs().iter().all(|(key, member)| is_plain(key) && has_plain_keys(member))
        && value.elements().first().is_none_or(has_plain_keys)
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r')
}

/// Each method reads from a place in the text, and gives the place after what it read.
#[derive(Clone, Copy)]
struct Reader<'a> {
    text: &'a str,
    arena: &'a Bump,
}

impl<'a> Reader<'a> {
    /// From after a `{`. Each member may have `depth` levels.
    fn members(
        self,
        mut at: usize,
        model: &'a [(&'a str, Json<'a>)],
        depth: usize,
        object: &mut Json<'a>,
    ) -> Option<usize> {
        let pairs = self.arena.alloc_slice_copy(model);
        for (nth, (key, value)) in pairs.iter_mut().enumerate() {
            at = if nth > 0 { self.after(at, b',')? } else { at };
            at = self.after(at, b'"')?;
            let (own, rest) = self.text.as_bytes().get(at..)?.split_at_checked(key.len())?;
            if !swar::are_equal(own, key.as_bytes()) || !rest.starts_with(b"\":") {
                return None;
            }
            at = self.value(at + key.len() + 2, depth, value)?;
        }
        *object = Json::Object(pairs);
        self.after(at, b'}')
    }

    /// From after a `[`.
    fn elements(
        self,
        mut at: usize,
        model: Json<'a>,
        depth: usize,
        array: &mut Json<'a>,
    ) -> Option<usize> {
        let mut elements = Vec::new_in(self.arena);
        while self.after(at, b']').is_none() {
            at = if elements.is_empty() { at } else { self.after(at, b',')? };
            elements.push(model);
            at = self.value(at, depth, elements.last_mut()?)?;
        }
        *array = Json::Array(elements.into_bump_slice());
        self.after(at, b']')
    }

    /// Puts it in place of the model's `value`.
    #[inline(always)]
    fn value(self, at: usize, depth: usize, value: &mut Json<'a>) -> Option<usize> {
        let (start, first) = self.token(at)?;
        if first == b'"' {
            let ends =
                |word| swar::equal(word, b'"') | swar::equal(word, b'\\') | swar::below(word, b' ');
            if let Some((end, b'"')) = self.find(start + 1, ends) {
                *value = Json::Text(self.text.get(start + 1..end)?);
                return Some(end + 1);
            }
        } else if let Some(end) = self.number(start + usize::from(first == b'-')) {
            *value = Json::Bare(self.text.get(start..end)?);
            return Some(end);
        }
        self.other(start, depth, value)
    }

    #[inline(never)]
    fn other(self, start: usize, depth: usize, value: &mut Json<'a>) -> Option<usize> {
        let rest = &self.text[start..];
        let like_model = match (rest.as_bytes(), *value) {
            ([b'{', ..], Json::Object(pairs)) => {
                self.members(start + 1, pairs, depth.checked_sub(1)?, value)
            }
            ([b'[', ..], Json::Array(&[first, ..])) => {
                self.elements(start + 1, first, depth.checked_sub(1)?, value)
            }
            ([b'n', b'u', b'l', b'l', ..], _) => {
                *value = Json::Null;
                Some(start + "null".len())
            }
            _ => None,
        };
        like_model.or_else(|| {
            let len;
            (*value, len) = Json::parse_start(rest, depth, self.arena)?;
            Some(start + len)
        })
    }

    /// From after its sign, if it has no exponent.
    #[inline(always)]
    fn number(self, start: usize) -> Option<usize> {
        let (point, stop) = self.find(start, swar::not_digits)?;
        let (end, stop) =
            if stop == b'.' { self.find(point + 1, swar::not_digits)? } else { (point, stop) };
        let has_digits = point > start && end != point + 1;
        let has_no_zero_first = point == start + 1 || self.text.as_bytes()[start] != b'0';
        (has_digits && has_no_zero_first && !stop.eq_ignore_ascii_case(&b'e')).then_some(end)
    }

    /// The place of the first byte from `at` on that `marks` marks, and that byte. It must mark a zero.
    #[inline(always)]
    fn find(self, mut at: usize, marks: impl Fn(u64) -> u64) -> Option<(usize, u8)> {
        let bytes = self.text.as_bytes();
        while let Some(word) = bytes.get(at..at + 8) {
            let marks = marks(u64::from_le_bytes(word.try_into().ok()?));
            if marks != 0 {
                return Some((at + swar::first(marks), word[swar::first(marks) % 8]));
            }
            at += 8;
        }
        at += swar::first(marks(swar::load(bytes.get(at..).filter(|it| !it.is_empty())?)));
        Some((at, *bytes.get(at)?))
    }

    /// The place of the next byte that is no space, and that byte.
    #[inline(always)]
    fn token(self, mut at: usize) -> Option<(usize, u8)> {
        loop {
            match *self.text.as_bytes().get(at)? {
                byte if byte > b' ' || !is_space(byte) => return Some((at, byte)),
                _ => at += 1,
            }
        }
    }

    #[inline(always)]
    fn after(self, at: usize, wanted: u8) -> Option<usize> {
        if self.text.as_bytes().get(at) == Some(&wanted) {
            return Some(at + 1);
        }
        self.token(at).filter(|(_, byte)| *byte == wanted).map(|(at, _)| at + 1)
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn a_guess_that_holds_gives_what_the_library_does() {
        let model =
            r#"{"a": -10.25, "b":"é words, words","c":[{"d":null},{"d":0}],"e":{"f":true}}"#;
        let pieces = r#"" \ \n \ud800 , : { } [ ] 0 1 . - e null "a": é"#;
        let pieces: std::vec::Vec<_> =
            pieces.split(' ').chain(["", " ", "\n", "\0", "\x0c"]).collect();
        let (mut random, mut held) = (StdRng::seed_from_u64(0), 0);
        for _ in 0..30_000 {
            let mut text = model.to_owned();
            for _ in 0..random.random_range(1..3) {
                let start = text.floor_char_boundary(random.random_range(0..=text.len()));
                let end = text.floor_char_boundary(start + random.random_range(0..3));
                text.replace_range(start..end, pieces.choose(&mut random).unwrap());
            }
            let arena = Bump::new();
            let model = Model::of(Json::parse(model, 0, &arena).unwrap()).unwrap();
            if let Some(guessed) = model.read(&text, &arena) {
                assert_eq!(Some(guessed), Json::parse(&text, 0, &arena).ok(), "{text}");
                held += 1;
            }
        }
        assert!(held > 1000, "{held}");
    }
}
