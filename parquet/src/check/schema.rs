//! Walks a footer's schema, a tree that is listed depth first, before the crate trusts its shape.

use super::Refusal;
use crate::thrift::Shape::{self, Flag, Plain, Struct};
use crate::thrift::{BINARY, BYTE, I32, Input, LIST, STRUCT};

/// The deepest schema, in groups. A list or a map takes two.
const MAX_DEPTH: usize = 100;

/// The fields of a footer's version and schema, and of a group's number of children.
const VERSION: i32 = 1;
const SCHEMA: i32 = 2;
const CHILDREN: usize = 5;

const INT: Shape = Plain(I32);
const TIME: Shape = Struct(&[(1, Flag), (2, Plain(STRUCT))]);

/// The logical types that have fields: decimal, time, timestamp, integer, variant and the shapes.
const LOGICAL_TYPE: Shape = Struct(&[
    (5, Struct(&[(1, INT), (2, INT)])),
    (7, TIME),
    (8, TIME),
    (10, Struct(&[(1, Plain(BYTE)), (2, Flag)])),
    (16, Struct(&[(1, Plain(BYTE))])),
    (17, Struct(&[(1, Plain(BINARY))])),
    (18, Struct(&[(1, Plain(BINARY)), (2, INT)])),
]);

#[rustfmt::skip]
const ELEMENT: Shape = Struct(&[
    (1, INT), (2, INT), (3, INT), (4, Plain(BINARY)), (5, INT), (6, INT), (7, INT), (8, INT),
    (9, INT), (10, LOGICAL_TYPE),
]);

const MALFORMED: Refusal = Refusal::Damaged("the schema in its footer is malformed");

/// Checks the schema of the footer `encoded`, which is the first that the crate will meet there.
pub fn check_schema(encoded: &[u8]) -> Result<(), Refusal> {
    let mut outcome = Err(MALFORMED);
    Input { bytes: encoded, at: 0 }.fields(|input, number, kind| match (number, kind) {
        (VERSION, I32) => input.skip(kind, 0),
        (SCHEMA, LIST) => {
            outcome = check_tree(input);
            None
        }
        _ => None,
    });
    outcome
}

fn check_tree(input: &mut Input) -> Result<(), Refusal> {
    // For each open group, the children that are still to come.
    let (mut open, (len, _)) = (Vec::<u64>::new(), input.list().ok_or(MALFORMED)?);
    for left in (0..len).rev() {
        let fields = input.clone().small_fields().ok_or(MALFORMED)?;
        input.expect(STRUCT, &ELEMENT).ok_or(MALFORMED)?;
        let children = fields[CHILDREN].map_or(0, |count| count as u64);
        open.last_mut().into_iter().for_each(|siblings| *siblings -= 1);
        open.push(children);
        if children > left {
            return Err(Refusal::Damaged("a group in its schema has too few columns"));
        } else if open.len() > MAX_DEPTH {
            return Err(Refusal::PastLimit("a schema of over 100 levels"));
        }
        while open.pop_if(|children| *children == 0).is_some() {}
    }
    Ok(())
}
