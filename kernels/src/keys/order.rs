//! Values of any ordered layout as 64 bits that never contradict their order.

use crate::context::Context;
use crate::pool::Draft;
use crate::vector::{Flat, Values, float_order, view_bytes};

/// An integer for each slot. A lesser value never gets a greater one, but may get the same: strings
/// are cut after eight bytes, and wide integers are clamped.
pub fn order_prefixes(cx: &Context, flat: &Flat) -> Draft<i64> {
    match &flat.values {
        Values::I32(ints) => cx.map(ints, i64::from),
        Values::I64(ints) => cx.map(ints, |int| int),
        Values::I128(ints) => {
            cx.map(ints, |int| int.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
        }
        Values::F64(floats) => cx.map(floats, float_order),
        Values::Bytes(strings) => cx.map(&strings.views, |view| {
            let (bytes, mut head) = (view_bytes(&view, &strings.buffers), [0; 8]);
            head.iter_mut().zip(bytes).for_each(|(to, from)| *to = *from);
            i64::from_be_bytes(head) ^ i64::MIN
        }),
        Values::Bool(bits) => {
            let mut ints = cx.filled(bits.len(), 0);
            bits.ones().for_each(|row| ints[row] = 1);
            ints
        }
        Values::Opaque(array) => cx.filled(array.len(), 0),
    }
}
