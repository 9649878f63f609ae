//! What is known of the columns, at every depth, from a table and from the files read so far.
//!
//! All the files of a write share one set of columns, so `5` in one and `0.10` in the next make a
//! float, as they would in a single file.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields};

use crate::error::Fault;
use crate::inference::{FileLine, Inference};
use crate::json_value::Json;
use crate::values::{is_readable, quoted};

#[derive(Clone, Default)]
pub(crate) enum Shape {
    /// Only NULLs so far.
    #[default]
    Unseen,
    Inferred(Inference),
    Fixed(DataType),
    List(Box<Shape>),
    /// The keys' type, and the values. Only a table can say that an object is a map.
    Map(DataType, Box<Shape>),
    Struct(FieldShapes),
}

/// Columns or a struct's fields, in the order in which they were first seen.
#[derive(Clone, Default)]
pub(crate) struct FieldShapes {
    all: Vec<(String, Shape)>,
    by_lower_name: HashMap<String, usize>,
}

/// A value of another kind than its column: an array among numbers, say.
pub(crate) struct Clash {
    /// From the value's column or field, down to the value.
    path: String,
    found: String,
    expected: &'static str,
}

impl Clash {
    pub(crate) fn on_line(self, line: u64) -> Fault {
        let Self { path, found, expected } = self;
        let column = path.strip_prefix('.').unwrap_or(&path);
        let cause = format!("column `{column}` holds {expected}, but has {found} here");
        Fault(format!("line {line}: {cause}; give it one kind of value"))
    }

    fn within(self, step: &str) -> Self {
        Self { path: format!("{step}{}", self.path), ..self }
    }
}

impl Shape {
    fn of(data_type: &DataType) -> Self {
        match data_type {
            DataType::List(element) => Self::List(Self::of(element.data_type()).into()),
            DataType::Map(entries, _) if let DataType::Struct(pair) = entries.data_type() => {
                let key = Self::of(pair[0].data_type()).data_type();
                Self::Map(key, Self::of(pair[1].data_type()).into())
            }
            DataType::Struct(fields) => {
                let mut shapes = FieldShapes::default();
                shapes.adopt(fields);
                Self::Struct(shapes)
            }
            leaf if is_readable(leaf) => Self::Fixed(leaf.clone()),
            _ => Self::Unseen,
        }
    }

    fn see(&mut self, value: &Json, origin: FileLine) -> Result<(), Clash> {
        if matches!(self, Self::Unseen) {
            *self = match value {
                Json::Null => return Ok(()),
                Json::Bare(_) | Json::Text(_) => Self::Inferred(Inference::default()),
                Json::Array(_) => Self::List(Box::default()),
                Json::Object(_) => Self::Struct(FieldShapes::default()),
            };
        }
        match (self, value) {
            (_, Json::Null) | (Self::Fixed(_), Json::Bare(_) | Json::Text(_)) => {}
            (Self::Inferred(inference), Json::Bare(text)) => inference.see(text, origin),
            (Self::Inferred(inference), Json::Text(text)) => inference.see_text(text),
            (Self::List(shape), Json::Array(elements)) => {
                for element in elements {
                    shape.see(element, origin).map_err(|clash| clash.within("[]"))?;
                }
            }
            (Self::Map(_, shape), Json::Object(pairs)) => {
                for (_, value) in pairs {
                    shape.see(value, origin).map_err(|clash| clash.within(".value"))?;
                }
            }
            (Self::Struct(shapes), Json::Object(pairs)) => {
                for (guess, (key, value)) in pairs.iter().enumerate() {
                    let at = shapes.position(key, guess);
                    shapes.see(at, value, origin)?;
                }
            }
            (shape, value) => {
                let expected = match shape {
                    Self::List(_) => "arrays",
                    Self::Map(..) | Self::Struct(_) => "objects",
                    _ => "single values",
                };
                let found = match value {
                    Json::Array(_) => "an array".into(),
                    other => other.text().map_or("an object".into(), quoted),
                };
                return Err(Clash { path: String::new(), found, expected });
            }
        }
        Ok(())
    }

    /// Everything allows NULL, since it is the writer that enforces NOT NULL.
    fn data_type(&self) -> DataType {
        match self {
            Self::Inferred(inference) => inference.data_type(),
            Self::Fixed(data_type) => data_type.clone(),
            Self::List(element) => DataType::List(Arc::new(element.field("element"))),
            Self::Map(key, value) => {
                let pair = vec![Field::new("key", key.clone(), false), value.field("value")];
                DataType::Map(Field::new_struct("key_value", pair, false).into(), false)
            }
            Self::Struct(shapes) if !shapes.all.is_empty() => {
                DataType::Struct((0..shapes.all.len()).map(|at| shapes.field(at)).collect())
            }
            // A table has no type for nothing, nor for a struct of nothing.
            Self::Unseen | Self::Struct(_) => DataType::Utf8View,
        }
    }

    fn field(&self, name: &str) -> Field {
        Field::new(name, self.data_type(), true)
    }

    fn notes(&self, path: &str) -> Vec<(usize, String)> {
        match self {
            Self::Inferred(inference)
                if let Some((FileLine { file, line }, text)) = inference.misfit() =>
            {
                vec![(
                    *file,
                    format!("column `{path}` is read as text, since line {line} has {text}"),
                )]
            }
            Self::List(element) => element.notes(&format!("{path}[]")),
            Self::Struct(shapes) => shapes.notes(&format!("{path}.")),
            _ => Vec::new(),
        }
    }
}

impl FieldShapes {
    /// Adds those of `fields` that are new, with their types.
    pub(crate) fn adopt(&mut self, fields: &Fields) {
        for (guess, field) in fields.iter().enumerate() {
            let at = self.position(field.name(), guess);
            if let unseen @ Shape::Unseen = &mut self.all[at].1 {
                *unseen = Shape::of(field.data_type());
            }
        }
    }

    /// Where the field of this name is, adding it if it is new. Keys mostly come in one order, so
    /// a `guess` saves the search.
    pub(crate) fn position(&mut self, name: &str, guess: usize) -> usize {
        if self.all.get(guess).is_some_and(|(known, _)| known == name) {
            return guess;
        }
        *self.by_lower_name.entry(name.to_lowercase()).or_insert_with(|| {
            self.all.push((name.to_owned(), Shape::Unseen));
            self.all.len() - 1
        })
    }

    /// Where the columns of a header are, adding the new ones. `Order ID` stands for a known
    /// `order_id` or `OrderId`, if that is all that it could.
    pub(crate) fn positions(&mut self, names: &[&str]) -> Vec<usize> {
        let bare = |name: &str| name.to_lowercase().replace([' ', '_', '-', '\u{a0}'], "");
        let known = |name: &str| self.by_lower_name.get(&name.to_lowercase()).copied();
        let named: HashSet<_> = names.iter().filter_map(|name| known(name)).collect();
        let mut others = HashMap::<_, Vec<_>>::new();
        for (at, (name, _)) in self.all.iter().enumerate().filter(|(at, _)| !named.contains(at)) {
            others.entry(bare(name)).or_default().push(at);
        }
        let alike =
            |name: &str| others.get(&bare(name)).filter(|all| all.len() == 1).map(|all| all[0]);
        let found: Vec<_> = names.iter().map(|name| known(name).or_else(|| alike(name))).collect();
        names
            .iter()
            .zip(found)
            .map(|(name, at)| at.unwrap_or_else(|| self.position(name, 0)))
            .collect()
    }

    /// The type that a table has given a field.
    pub(crate) fn fixed(&self, at: usize) -> Option<&DataType> {
        if let Shape::Fixed(data_type) = &self.all[at].1 { Some(data_type) } else { None }
    }

    /// Forgets what a field has seen since `before`.
    pub(crate) fn revert(&mut self, at: usize, before: &Self) {
        self.all[at].1 = before.all.get(at).map(|(_, shape)| shape.clone()).unwrap_or_default();
    }

    pub(crate) fn see(&mut self, at: usize, value: &Json, origin: FileLine) -> Result<(), Clash> {
        let (name, shape) = &mut self.all[at];
        shape.see(value, origin).map_err(|clash| clash.within(&format!(".{name}")))
    }

    pub(crate) fn field(&self, at: usize) -> Field {
        let (name, shape) = &self.all[at];
        shape.field(name)
    }

    /// What the user should hear about how the files were understood, each with its file's number.
    pub(crate) fn notes(&self, prefix: &str) -> Vec<(usize, String)> {
        self.all.iter().flat_map(|(name, shape)| shape.notes(&format!("{prefix}{name}"))).collect()
    }
}
