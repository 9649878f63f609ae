//! The first pass over JSON: what the values say of each key's type, at every depth.

use bumpalo::Bump;
use photic::kernels::is_variant;

use super::framing::Framing;
use super::value::Json;
use crate::chunks::Chunk;
use crate::error::Fault;
use crate::inference::{FileLine, Inference};
use crate::plain::Plain;
use crate::shape::{Clash, FieldShapes, Shape};
use crate::values::quoted;

/// What some chunks of one file have shown.
pub(crate) struct Findings {
    /// In the order of the keys.
    pub(crate) columns: FieldShapes,
    pub(crate) rows: usize,
}

impl Findings {
    /// Those of one chunk of file number `file`. A column that is `known` has its type already.
    pub(crate) fn of(
        (framing, chunk): (Framing, &Chunk),
        file: usize,
        known: &FieldShapes,
    ) -> Result<Self, Fault> {
        let (arena, mut columns) = (Bump::new(), FieldShapes::default());
        let records = framing.records(chunk, &arena)?;
        // The last object's keys, each with its column.
        let mut places = Vec::<(&str, usize)>::new();
        for &(object, line) in &records {
            for (nth, &(key, value)) in object.pairs().iter().enumerate() {
                if !places.get(nth).is_some_and(|it| std::ptr::eq(it.0, key)) {
                    let (count, at) = (columns.len(), columns.position(key, nth));
                    if at == count {
                        *columns.shape_mut(at) = known.given(key);
                    }
                    places.truncate(nth);
                    places.push((key, at));
                }
                see_field(&mut columns, places[nth].1, &value, FileLine { file, line })?;
            }
        }
        Ok(Self { columns, rows: records.len() })
    }

    pub(crate) fn merge(&mut self, later: Self) -> Result<(), Fault> {
        self.rows += later.rows;
        self.columns.merge(later.columns).map(drop).map_err(Fault::from)
    }

    /// Adds them to the `shared` columns, and gives the places of the file's own among those.
    pub(crate) fn add_to(self, shared: &mut FieldShapes) -> Result<Vec<usize>, Fault> {
        Ok(shared.merge(self.columns)?)
    }
}

#[inline]
fn see_field(
    fields: &mut FieldShapes,
    at: usize,
    value: &Json,
    origin: FileLine,
) -> Result<(), Clash> {
    match (fields.shape_mut(at), value) {
        (Shape::Inferred(inference), Json::Bare(text)) => {
            inference.see(text, Plain::of(text), origin);
            Ok(())
        }
        (Shape::Inferred(inference), Json::Text(text)) => {
            inference.see_text(text, origin);
            Ok(())
        }
        (shape, _) => see(shape, value, origin),
    }
    .map_err(|clash| clash.within(&format!(".{}", fields.name(at))))
}

fn see(shape: &mut Shape, value: &Json, origin: FileLine) -> Result<(), Clash> {
    if matches!(shape, Shape::Unseen) {
        *shape = match value {
            Json::Null => return Ok(()),
            Json::Bare(_) | Json::Text(_) => Shape::Inferred(Inference::default()),
            Json::Array(_) => Shape::List(Box::default(), origin.line),
            Json::Object(_) => Shape::Struct(FieldShapes::default(), origin.line),
        };
    }
    match (shape, value) {
        (_, Json::Null) | (Shape::Fixed(_), Json::Bare(_) | Json::Text(_)) => {}
        (Shape::Fixed(data_type), _) if is_variant(data_type) => {}
        (Shape::Inferred(inference), Json::Bare(text)) => {
            inference.see(text, Plain::of(text), origin)
        }
        (Shape::Inferred(inference), Json::Text(text)) => inference.see_text(text, origin),
        (Shape::List(shape, _), Json::Array(elements)) => {
            for element in *elements {
                see(shape, element, origin).map_err(|clash| clash.within("[]"))?;
            }
        }
        (Shape::Map(_, shape), Json::Object(pairs)) => {
            for (_, value) in *pairs {
                see(shape, value, origin).map_err(|clash| clash.within(".value"))?;
            }
        }
        (Shape::Struct(fields, _), Json::Object(pairs)) => {
            for (guess, (key, value)) in pairs.iter().enumerate() {
                let at = fields.position(key, guess);
                see_field(fields, at, value, origin)?;
            }
        }
        (shape, Json::Array(_)) => return Err(shape.clash("an array".into(), origin.line)),
        (shape, other) => {
            return Err(shape.clash(other.text().map_or("an object".into(), quoted), origin.line));
        }
    }
    Ok(())
}
