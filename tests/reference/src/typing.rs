//! The types that expressions should have, worked out with none of the engine's rules.
//!
//! An oracle that took the engine's word for a decimal's scale, or for where a cast belongs, would
//! share its mistakes. So each node is typed again from its arguments, and the two must agree.

use arrow::datatypes::DataType::{self, *};
use photic_expr::{Arithmetic, Op};

use crate::functions::Function;

/// The type of a special form on arguments of these types, or None if they lack a cast.
pub(crate) fn of_special_form(op: &Op, args: &[DataType]) -> Option<DataType> {
    let shared =
        |types: &[&DataType]| types.iter().all(|it| *it == types[0]).then(|| types[0].clone());
    let all: Vec<_> = args.iter().collect();
    let branches = |args: &[DataType]| {
        let results = args.iter().skip(1).step_by(2).chain(args.last());
        shared(&results.collect::<Vec<_>>())
    };
    match op {
        Op::Cast(to) | Op::TryCast(to) => Some(to.clone()),
        Op::Compare(_) | Op::NotDistinct | Op::Between => shared(&all).map(|_| Boolean),
        Op::And | Op::Or | Op::Not | Op::MayHold => shared(&all).filter(|it| *it == Boolean),
        Op::IsNull | Op::InList(_) => Some(Boolean),
        Op::Coalesce | Op::NullIf | Op::Try | Op::Catch => shared(&all),
        Op::Case => branches(args),
        Op::SimpleCase => branches(&args[1..]),
        Op::Column(_) | Op::Literal(_) | Op::Parameter(_) | Op::Call(_) => None,
    }
}

/// The type of a call on arguments of these types, or None if they lack a cast.
pub(crate) fn of_call(function: Function, args: &[DataType]) -> Option<DataType> {
    Some(match (function, args) {
        (Function::Arithmetic(op), [left, right]) => return of_arithmetic(op, left, right),
        (Function::Like { .. } | Function::Search(_), _) => Boolean,
        (Function::Length | Function::ByteLength, [LargeUtf8 | LargeBinary]) => Int64,
        (Function::Length | Function::ByteLength | Function::DatePart(_), _) => Int32,
        _ => args[0].clone(),
    })
}

fn of_arithmetic(op: Arithmetic, left: &DataType, right: &DataType) -> Option<DataType> {
    let digits = |data_type: &DataType| match *data_type {
        Decimal32(all, places) | Decimal64(all, places) | Decimal128(all, places) => {
            Some((i32::from(all) - i32::from(places), i32::from(places)))
        }
        _ => None,
    };
    let (Some((whole, places)), Some((its_whole, its_places))) = (digits(left), digits(right))
    else {
        return match (left, right) {
            (Date32, Date32) => Some(Int64),
            (Timestamp(unit, _), Timestamp(..)) => Some(Duration(*unit)),
            _ => (left == right || left.is_temporal()).then(|| left.clone()),
        };
    };
    let (decimal, most): (fn(u8, i8) -> DataType, i32) = match (left, right) {
        (Decimal32(..), Decimal32(..)) => (Decimal32, 9),
        (Decimal64(..), Decimal64(..)) => (Decimal64, 18),
        _ => (Decimal128, 38),
    };
    // The digits that the exact result can need before its point and after it. A quotient's places
    // are a choice, and a product is given one digit to spare.
    let (whole, places) = match op {
        Arithmetic::Add | Arithmetic::Subtract => {
            (whole.max(its_whole) + 1, places.max(its_places))
        }
        Arithmetic::Multiply => (whole + its_whole + 1, places + its_places),
        Arithmetic::Remainder => (whole.min(its_whole), places.max(its_places)),
        Arithmetic::Divide => ((whole + its_places).max(0), (places + 4).min(most)),
    };
    Some(decimal((whole + places).clamp(1, most) as u8, places as i8))
}
