//! Lays the branches of a CASE or COALESCE over one another to make one vector.

use arrow::array::Array;
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::ArrowNativeType;
use bytemuck::Pod;

use crate::Result;
use crate::Value;
use photic_kernels::context::Context;
use photic_kernels::slice::{Operand, blend};
use photic_kernels::vector::{
    Bitmap, Flat, Int, MAX_INLINE, Strings, Values, Vector, Width, view_len,
};

/// A value for some of the rows.
pub(crate) struct Part {
    pub vector: Vector,
    /// The rows for which the value counts.
    pub rows: Bitmap,
    /// Whether the vector holds only those rows, and not a slot for every row.
    pub is_compact: bool,
}

impl Part {
    fn spread(&self, cx: &Context, bits: Bitmap) -> Bitmap {
        if self.is_compact { bits.expand(cx, &self.rows) } else { bits }
    }

    /// The validity with a bit for every row, arbitrary outside the part.
    pub(crate) fn validity(&self, cx: &Context) -> Option<Bitmap> {
        self.vector.validity(cx).map(|validity| self.spread(cx, validity))
    }

    /// A boolean part's values and validity with a bit for every row, arbitrary outside the part.
    pub(crate) fn booleans(&self, cx: &Context) -> Result<(Bitmap, Option<Bitmap>)> {
        if let Vector::Constant { value, .. } = &self.vector {
            let is_true = value.value(0) == Value::Bool(true);
            return Ok((Bitmap::filled(cx, self.rows.len(), is_true), self.validity(cx)));
        }
        let Flat { values: Values::Bool(bits), validity } = self.vector.flatten(cx)? else {
            unreachable!("type checking lets only booleans through")
        };
        Ok((self.spread(cx, bits), validity.map(|validity| self.spread(cx, validity))))
    }

    /// One slot for a constant, or else one for each of the vector's rows.
    fn slots(&self) -> &Values {
        match &self.vector {
            Vector::Flat(flat) => &flat.values,
            Vector::Constant { value, .. } => &value.values,
            Vector::Dictionary { .. } => unreachable!("parts are decoded before they are merged"),
        }
    }
}

/// One vector from parts that cover every row. Where they overlap, the later part wins.
pub(crate) fn merge(cx: &Context, parts: &mut [Part]) -> Result<Vector> {
    if let [only] = parts {
        return Ok(only.vector.clone());
    }
    for part in parts.iter_mut().filter(|part| matches!(part.vector, Vector::Dictionary { .. })) {
        part.vector = part.vector.flatten(cx)?.into();
    }
    let all = Bitmap::filled(cx, parts[0].rows.len(), true);
    let lay = |under: &Bitmap, part: &Part, over: &Bitmap| {
        under.and_not(cx, &part.rows).or(cx, &over.and(cx, &part.rows))
    };
    let validity = parts.iter().fold(None, |under, part| match (under, part.validity(cx)) {
        (None, None) => None,
        (under, over) => {
            Some(lay(under.as_ref().unwrap_or(&all), part, over.as_ref().unwrap_or(&all)))
        }
    });
    let values = match parts[0].slots() {
        Values::Bool(_) => Values::Bool(parts.iter().try_fold(all.clone(), |under, part| {
            part.booleans(cx).map(|(over, _)| lay(&under, part, &over))
        })?),
        Values::F64(_) => Values::F64(overlay(cx, parts, |slots| match slots {
            Values::F64(floats) => floats.clone(),
            _ => unreachable!("the branches have one type"),
        })),
        Values::Bytes(_) => Values::Bytes(strings(cx, parts)),
        Values::Opaque(_) => opaque(parts)?,
        _ => match parts.iter().filter_map(|part| part.slots().width()).max() {
            Some(Width::W32) => ints::<i32>(cx, parts),
            Some(Width::W64) => ints::<i64>(cx, parts),
            _ => ints::<i128>(cx, parts),
        },
    };
    Ok(Flat { values, validity: validity.filter(|validity| !validity.all()) }.into())
}

fn ints<T: Int>(cx: &Context, parts: &[Part]) -> Values {
    T::into_values(overlay(cx, parts, |slots| slots.to_ints::<T>(cx)))
}

fn strings(cx: &Context, parts: &[Part]) -> Strings {
    let mut buffers = Vec::new();
    let views = overlay(cx, parts, |slots| {
        let Values::Bytes(strings) = slots else { unreachable!("the branches have one type") };
        let renumber = (buffers.len() as u128) << 64;
        buffers.extend_from_slice(&strings.buffers);
        let moved = |view| view + if view_len(view) > MAX_INLINE { renumber } else { 0 };
        cx.map(&strings.views, moved).freeze()
    });
    Strings { views, buffers: buffers.into() }
}

fn opaque(parts: &[Part]) -> Result<Values> {
    let mut arrays: Vec<&dyn Array> = Vec::new();
    let mut sources = vec![(0, 0); parts[0].rows.len()];
    for part in parts {
        let Values::Opaque(array) = part.slots() else {
            unreachable!("the branches have one type")
        };
        for (nth, row) in part.rows.ones().enumerate() {
            let slot = if part.is_compact { nth } else { row };
            sources[row] = (arrays.len(), slot.min(array.len() - 1));
        }
        arrays.push(array);
    }
    Ok(Values::Opaque(arrow::compute::interleave(&arrays, &sources)?))
}

fn overlay<T: ArrowNativeType + Pod>(
    cx: &Context,
    parts: &[Part],
    mut read: impl FnMut(&Values) -> ScalarBuffer<T>,
) -> ScalarBuffer<T> {
    let mut out = cx.draft(parts[0].rows.len());
    for (nth, part) in parts.iter().enumerate() {
        let (slots, level, mask) = (read(part.slots()), cx.simd(), part.rows.words());
        match part.vector {
            Vector::Constant { .. } if nth == 0 => out.fill(slots[0]),
            Vector::Constant { .. } => blend(level, Operand::Constant(slots[0]), mask, &mut out),
            _ if part.is_compact => part.rows.ones().zip(&slots).for_each(|(row, &v)| out[row] = v),
            _ if nth == 0 => out.copy_from_slice(&slots),
            _ => blend(level, Operand::Column(&slots), mask, &mut out),
        }
    }
    out.freeze()
}
