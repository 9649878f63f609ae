//! A JSON value that keeps its numbers' digits and its keys' order, as `serde_json::Value` does not.
//!
//! The library gives each member of an object or an array as its text, having checked that. A member
//! that has members is then read in the same way.

use std::fmt;

use bumpalo::Bump;
use bumpalo::collections::Vec;
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer as _};
use serde_json::Deserializer;
use serde_json::value::RawValue;

/// Deeper than any table, and shallow enough for the stack.
pub(super) const MAX_DEPTH: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Json<'a> {
    Null,
    /// A number or a boolean, as it was written.
    Bare(&'a str),
    Text(&'a str),
    Array(&'a [Json<'a>]),
    Object(&'a [(&'a str, Json<'a>)]),
}

impl<'a> Json<'a> {
    /// An array or an object, with its parts in `arena`. `size` is a guess at its members.
    pub(crate) fn parse(text: &'a str, size: usize, arena: &'a Bump) -> serde_json::Result<Self> {
        Members { arena, size, depth: MAX_DEPTH }.of(text)
    }

    /// The value that `text` starts with, if it has at most `depth` levels, and its length.
    pub(super) fn parse_start(
        text: &'a str,
        depth: usize,
        arena: &'a Bump,
    ) -> Option<(Self, usize)> {
        let raw = <&RawValue>::deserialize(&mut Deserializer::from_str(text)).ok()?;
        let value = Members { arena, size: 0, depth: depth + 1 }.member::<serde_json::Error>(raw);
        Some((value.ok()?, raw.get().len()))
    }

    /// None for NULL, and for what has values inside it.
    pub(crate) fn text(&self) -> Option<&'a str> {
        match self {
            Self::Bare(text) | Self::Text(text) => Some(text),
            Self::Object([]) => Some("{}"),
            _ => None,
        }
    }

    pub(crate) fn pairs(&self) -> &'a [(&'a str, Self)] {
        if let Self::Object(pairs) = self { pairs } else { &[] }
    }

    /// Whether both have the very same strings for keys, as they do if one was read like the other.
    pub(crate) fn shares_keys(&self, other: &Self) -> bool {
        let (own, others) = (self.pairs(), other.pairs());
        own.len() == others.len() && own.iter().zip(others).all(|(a, b)| std::ptr::eq(a.0, b.0))
    }

    pub(crate) fn elements(&self) -> &'a [Self] {
        if let Self::Array(elements) = self { elements } else { &[] }
    }
}

impl fmt::Display for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let comma = |at| if at == 0 { "" } else { "," };
        match self {
            Self::Null => f.write_str("null"),
            Self::Bare(text) => f.write_str(text),
            Self::Text(text) => serde_json::Value::from(*text).fmt(f),
            Self::Array(elements) => {
                f.write_str("[")?;
                for (at, element) in elements.iter().enumerate() {
                    write!(f, "{}{element}", comma(at))?;
                }
                f.write_str("]")
            }
            Self::Object(pairs) => {
                f.write_str("{")?;
                for (at, (key, value)) in pairs.iter().enumerate() {
                    write!(f, "{}{}:{value}", comma(at), Self::Text(key))?;
                }
                f.write_str("}")
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Members<'a> {
    arena: &'a Bump,
    size: usize,
    /// How many more levels there may be.
    depth: usize,
}

impl<'a> Members<'a> {
    fn of(self, text: &'a str) -> serde_json::Result<Json<'a>> {
        let mut parser = Deserializer::from_str(text);
        parser.deserialize_any(self).and_then(|value| parser.end().map(|()| value))
    }

    #[inline]
    fn member<E: de::Error>(self, raw: &'a RawValue) -> Result<Json<'a>, E> {
        let text = raw.get();
        Ok(match text.as_bytes()[0] {
            b'n' => Json::Null,
            b'"' if !text.as_bytes().contains(&b'\\') => Json::Text(&text[1..text.len() - 1]),
            b'"' => {
                let decoded = Deserializer::from_str(text).deserialize_str(Text(self.arena));
                Json::Text(
                    decoded
                        .map_err(|_| E::custom("has a \\u escape that is half of a character"))?,
                )
            }
            b'[' | b'{' if self.depth == 1 => {
                return Err(E::custom(format_args!("nests over {MAX_DEPTH} deep")));
            }
            b'[' | b'{' => {
                Self { size: 0, depth: self.depth - 1, ..self }.of(text).map_err(E::custom)?
            }
            _ => Json::Bare(text),
        })
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Json<'a>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut array: A) -> Result<Json<'a>, A::Error> {
        let mut elements = Vec::new_in(self.arena);
        while let Some(raw) = array.next_element()? {
            elements.push(self.member(raw)?);
        }
        Ok(Json::Array(elements.into_bump_slice()))
    }

    fn visit_map<A: MapAccess<'a>>(self, mut object: A) -> Result<Json<'a>, A::Error> {
        let mut pairs = Vec::with_capacity_in(self.size, self.arena);
        while let Some(key) = object.next_key_seed(Text(self.arena))? {
            pairs.push((key, self.member(object.next_value()?)?));
        }
        Ok(Json::Object(pairs.into_bump_slice()))
    }
}

/// A string, which is copied only if it has escapes.
struct Text<'a>(&'a Bump);

impl<'a> DeserializeSeed<'a> for Text<'a> {
    type Value = &'a str;

    fn deserialize<D: de::Deserializer<'a>>(self, parser: D) -> Result<&'a str, D::Error> {
        parser.deserialize_str(self)
    }
}

impl<'a> Visitor<'a> for Text<'a> {
    type Value = &'a str;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_borrowed_str<E>(self, text: &'a str) -> Result<&'a str, E> {
        Ok(text)
    }

    fn visit_str<E>(self, text: &str) -> Result<&'a str, E> {
        Ok(self.0.alloc_str(text))
    }
}
