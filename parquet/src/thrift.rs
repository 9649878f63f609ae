//! Reads Thrift's compact protocol. The `parquet` crate keeps its own parser private.
//!
//! A field starts with a byte that holds its type below and the step from the last field's number
//! above; a zero byte ends the struct.

/// How deep unknown fields may nest. Real headers stop at two.
const MAX_DEPTH: usize = 16;

/// The type of a boolean field is its value.
pub const TRUE: u8 = 1;
/// See [`TRUE`].
pub const FALSE: u8 = 2;
pub(crate) const BYTE: u8 = 3;
pub(crate) const I16: u8 = 4;
/// The type of a 32-bit integer or an enum.
pub const I32: u8 = 5;
pub(crate) const I64: u8 = 6;
pub(crate) const DOUBLE: u8 = 7;
pub(crate) const BINARY: u8 = 8;
/// The type of a list.
pub const LIST: u8 = 9;
pub(crate) const SET: u8 = 10;
/// The type of a struct or a union.
pub const STRUCT: u8 = 12;

/// The types that the crate takes a value to have. It reads a field that it knows by its number,
/// whatever type the bytes give, so on a field of another type it and we would part ways.
pub(crate) enum Shape {
    Flag,
    Plain(u8),
    Struct(&'static [(i32, Shape)]),
}

/// A cursor. Each read gives None if the bytes are malformed or run out.
#[derive(Clone)]
pub struct Input<'a> {
    /// All the input.
    pub bytes: &'a [u8],
    /// The offset of the next byte.
    pub at: usize,
}

impl Input<'_> {
    /// Reads one byte.
    pub fn byte(&mut self) -> Option<u8> {
        let byte = *self.bytes.get(self.at)?;
        self.at += 1;
        Some(byte)
    }

    /// Reads a varint.
    pub fn unsigned(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    /// The sign is in the lowest bit.
    pub(crate) fn int(&mut self) -> Option<i32> {
        let zigzag = u32::try_from(self.unsigned()?).ok()?;
        Some((zigzag >> 1) as i32 ^ -((zigzag & 1) as i32))
    }

    pub(crate) fn pass(&mut self, bytes: u64) -> Option<()> {
        self.at =
            self.at.checked_add(bytes.try_into().ok()?).filter(|&end| end <= self.bytes.len())?;
        Some(())
    }

    /// Has `read` consume each field of a struct, given its number and type.
    pub fn fields(&mut self, mut read: impl FnMut(&mut Self, i32, u8) -> Option<()>) -> Option<()> {
        let mut number = 0i32;
        loop {
            let byte = self.byte()?;
            number = match byte >> 4 {
                _ if byte == 0 => return Some(()),
                0 => self.int()?,
                step => number.checked_add(step.into())?,
            };
            read(self, number, byte & 0xf)?;
        }
    }

    /// The integers and booleans among a struct's first fields, by number.
    pub fn small_fields(&mut self) -> Option<[Option<i32>; 8]> {
        let mut fields = [None; 8];
        self.fields(|input, number, kind| {
            match (number, kind) {
                (0..8, I32) => fields[number as usize] = Some(input.int()?),
                (0..8, TRUE | FALSE) => fields[number as usize] = Some(i32::from(kind == TRUE)),
                _ => input.skip(kind, 1)?,
            }
            Some(())
        })?;
        Some(fields)
    }

    /// The length of the list that starts here, and the type of its elements.
    pub fn list(&mut self) -> Option<(u64, u8)> {
        let byte = self.byte()?;
        Some((if byte >> 4 == 0xf { self.unsigned()? } else { (byte >> 4).into() }, byte & 0xf))
    }

    /// Skips a value of the type `kind`, unless that or a known field of it is not as `shape` says.
    pub(crate) fn expect(&mut self, kind: u8, shape: &Shape) -> Option<()> {
        match (shape, kind) {
            (Shape::Flag, TRUE | FALSE) => Some(()),
            (Shape::Plain(wanted), _) if *wanted == kind => self.skip(kind, 0),
            (Shape::Struct(known), STRUCT) => self.fields(|input, number, kind| {
                match known.iter().find(|(known, _)| *known == number) {
                    Some((_, shape)) => input.expect(kind, shape),
                    None => input.skip(kind, 0),
                }
            }),
            _ => None,
        }
    }

    /// Passes over a value of type `kind`, which is nested `depth` deep.
    pub fn skip(&mut self, kind: u8, depth: usize) -> Option<()> {
        match kind {
            _ if depth > MAX_DEPTH => None,
            TRUE | FALSE => Some(()),
            BYTE => self.pass(1),
            I16 | I32 | I64 => self.unsigned().map(drop),
            DOUBLE => self.pass(8),
            BINARY => self.unsigned().and_then(|len| self.pass(len)),
            LIST | SET => {
                let (len, kind) = self.list()?;
                // In a list a boolean takes a byte, so every element moves us towards the end.
                (0..len).try_for_each(|_| self.skip(kind.max(BYTE), depth + 1))
            }
            STRUCT => self.fields(|input, _, kind| input.skip(kind, depth + 1)),
            _ => None,
        }
    }
}
