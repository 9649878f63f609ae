//! Operations on the bits of integers. A shift takes its count modulo the width, as in Java.

use arrow::datatypes::DataType::{self, *};
use photic_kernels::{Error, Result};

use crate::function::{Kernel, Syntax};
use crate::functions::family::Family;
use crate::registry::Param::{self, Any, Integer, Long};
use crate::registry::{Binder, Definition, Only};
use crate::typed::TypedExpr;
use crate::types::{mismatch, plain};

/// The bits of one of Spark's bitmaps.
const BITMAP_BITS: i64 = 32_768;

/// A name, an operator, a summary, and a body that is also told how many of 64 bits are spare.
type Shift = (&'static str, &'static str, &'static str, fn(i64, u32, u32) -> i64);

const SHIFTS: [Shift; 3] = [
    ("shiftleft", "<<", "`a` with its bits moved up. Those at the top are lost.", |a, by, _| {
        a << by
    }),
    ("shiftright", ">>", "`a` with its bits moved down, and its sign kept.", |a, by, _| a >> by),
    (
        "shiftrightunsigned",
        ">>>",
        "`a` with its bits moved down, and zeros at the top.",
        |a, by, spare| (a.cast_unsigned() << spare >> spare >> by).cast_signed(),
    ),
];

pub(in crate::functions) fn define(family: &mut Family<'_>) {
    for (name, operator, summary, shift) in SHIFTS {
        family.spark(
            Definition::named(name, summary)
                .aliases([operator])
                .takes([("a", Any), ("count", Integer)])
                .typed(|binder, args| {
                    let to = match plain(args[0].data_type()) {
                        Int64 => Int64,
                        it if it.is_numeric() || it.is_string() || it.is_null() => Int32,
                        other => return Err(mismatch("an integer", other)),
                    };
                    args[0] = binder.cast(args[0].clone(), &to)?;
                    Ok(to)
                })
                .cannot_fail()
                .cost(5)
                .kernel(move |site| {
                    let spare = 64 - width(site.result);
                    Kernel::by_row(site, move |a: i64, by: i64| {
                        shift(a, by as u32 % (64 - spare), spare) << spare >> spare
                    })
                }),
        );
    }
    family.spark(
        Definition::named("~", "The integer with every bit changed.")
            .syntax(Syntax::Prefix)
            .takes([("a", Any)])
            .typed(|binder, args| integer(binder, &mut args[0]))
            .cannot_fail()
            .by_row(|a: i64| !a),
    );
    family.spark(
        Definition::named("bit_count", "How many bits of an integer or a boolean are set.")
            .takes([("a", Any)])
            .typed(|binder, args| {
                if *plain(args[0].data_type()) == Boolean {
                    args[0] = binder.cast(args[0].clone(), &Int8)?;
                }
                integer(binder, &mut args[0]).map(|_| Int32)
            })
            .by_row(|a: i64| a.count_ones().cast_signed()),
    );
    family.spark(
        Definition::named("bit_get", "The bit at a `place`, which is 0 for the lowest.")
            .aliases(["getbit"])
            .takes([("a", Any), ("place", Integer)])
            .typed(|binder, args| integer(binder, &mut args[0]).map(|_| Int8))
            .kernel(|site| {
                let last = i64::from(width(site.args[0].data_type)) - 1;
                Kernel::by_row(site, move |a: i64, place: i64| {
                    let outside = || {
                        Error::InvalidValue(format!(
                            "there is no bit {place}; give one from 0 to {last}"
                        ))
                    };
                    (0..=last).contains(&place).then(|| a >> place & 1).ok_or_else(outside)
                })
            }),
    );
    family.spark(
        Definition::named("bitmap_bucket_number", "Which bitmap has the bit for `n`.")
            .takes([("n", Long)])
            .by_row(|n: i64| if n > 0 { 1 + (n - 1) / BITMAP_BITS } else { n / BITMAP_BITS }),
    );
    family.spark(
        Definition::named("bitmap_bit_position", "Which bit of its bitmap is that for `n`.")
            .takes([("n", Long)])
            .by_row(|n: i64| (if n > 0 { n - 1 } else { n.wrapping_neg() }) % BITMAP_BITS),
    );
    family.spark(
        Definition::named("bitmap_count", "How many bits are set.")
            .takes([("bitmap", Param::Binary)])
            .only(["bitmap"], Only::BINARY.not_null())
            .returns(Int64)
            .by_row(|bitmap: &[u8]| {
                bitmap.iter().map(|byte| i64::from(byte.count_ones())).sum::<i64>()
            }),
    );
}

fn width(integer: &DataType) -> u32 {
    8 * plain(integer).primitive_width().unwrap_or(8) as u32
}

/// The type of `value`, which must be a signed integer.
fn integer(binder: &dyn Binder, value: &mut TypedExpr) -> Result<DataType> {
    if value.data_type().is_null() {
        *value = binder.cast(value.clone(), &Int32)?;
    }
    let found = plain(value.data_type());
    if found.is_signed_integer() { Ok(found.clone()) } else { Err(mismatch("an integer", found)) }
}
