//! Joins the pieces of a window that spans pages. String bytes stay where they are.

use std::hint::select_unpredictable;
use std::sync::Arc;

use arrow::buffer::ScalarBuffer;
use arrow::datatypes::ArrowNativeType;
use bytemuck::Pod;
use photic_kernels::Result;
use photic_kernels::context::Context;
use photic_kernels::vector::{
    BitmapBuilder, Flat, Int, MAX_INLINE, Strings, Values, Vector, Width, view_len,
};

/// Empties `pieces`, of which there is at least one, into one vector.
pub(super) fn concat(cx: &Context, pieces: &mut Vec<Vector>) -> Result<Vector> {
    if pieces.len() == 1 {
        return Ok(pieces.swap_remove(0));
    }
    let joined = match shared_dictionary(cx, pieces) {
        Some(joined) => joined,
        None => {
            let flats = pieces.iter().map(|piece| piece.flatten(cx)).collect::<Result<Vec<_>>>()?;
            concat_flats(cx, &flats).into()
        }
    };
    pieces.clear();
    Ok(joined)
}

/// Joins the codes, if every piece has codes into the same entries.
fn shared_dictionary(cx: &Context, pieces: &[Vector]) -> Option<Vector> {
    let Vector::Dictionary { entries: shared, .. } = pieces.first()? else { return None };
    let codes = |piece: &Vector| match piece {
        Vector::Dictionary { codes, entries } if Arc::ptr_eq(entries, shared) => {
            Some(codes.clone())
        }
        _ => None,
    };
    let codes = pieces.iter().map(codes).collect::<Option<Vec<_>>>()?;
    Some(Vector::Dictionary { codes: join(cx, &codes), entries: shared.clone() })
}

fn concat_flats(cx: &Context, flats: &[Flat]) -> Flat {
    fn ints<T: Int>(cx: &Context, flats: &[Flat]) -> Values {
        let widened: Vec<_> = flats.iter().map(|flat| flat.values.to_ints::<T>(cx)).collect();
        T::into_values(join(cx, &widened))
    }
    macro_rules! all {
        ($layout:ident) => {
            flats.iter().filter_map(|flat| match &flat.values {
                Values::$layout(values) => Some(values),
                _ => None,
            })
        };
    }
    let values = match (flats.iter().filter_map(|flat| flat.values.width()).max(), &flats[0].values)
    {
        (Some(Width::W32), _) => ints::<i32>(cx, flats),
        (Some(Width::W64), _) => ints::<i64>(cx, flats),
        (Some(Width::W128), _) => ints::<i128>(cx, flats),
        (None, Values::F64(_)) => Values::F64(join(cx, &all!(F64).cloned().collect::<Vec<_>>())),
        (None, Values::Bytes(_)) => {
            Values::Bytes(join_strings(cx, &all!(Bytes).collect::<Vec<_>>()))
        }
        (None, _) => {
            let mut bits = BitmapBuilder::default();
            all!(Bool).for_each(|piece| bits.extend(piece));
            Values::Bool(bits.finish())
        }
    };
    let validity = flats.iter().any(|flat| flat.validity.is_some()).then(|| {
        let mut bits = BitmapBuilder::default();
        for flat in flats {
            match &flat.validity {
                Some(validity) => bits.extend(validity),
                None => bits.push_repeated(true, flat.len()),
            }
        }
        bits.finish()
    });
    Flat { values, validity }
}

fn join<T: ArrowNativeType + Pod>(cx: &Context, pieces: &[ScalarBuffer<T>]) -> ScalarBuffer<T> {
    let mut joined = cx.draft(pieces.iter().map(|piece| piece.len()).sum());
    let mut at = 0;
    for piece in pieces {
        joined[at..at + piece.len()].copy_from_slice(piece);
        at += piece.len();
    }
    joined.freeze()
}

fn join_strings(cx: &Context, pieces: &[&Strings]) -> Strings {
    let mut views = cx.draft(pieces.iter().map(|piece| piece.views.len()).sum());
    let (mut buffers, mut at) = (Vec::new(), 0);
    for piece in pieces {
        let renumber = buffers.len() as u64;
        for (out, &view) in views[at..].iter_mut().zip(&piece.views) {
            *out = view
                + (u128::from(select_unpredictable(view_len(view) > MAX_INLINE, renumber, 0))
                    << 64);
        }
        buffers.extend_from_slice(&piece.buffers);
        at += piece.views.len();
    }
    Strings { views: views.freeze(), buffers: buffers.into() }
}
