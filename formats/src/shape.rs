//! What is known of the columns, at every depth, from a table and from the files read so far.
//!
//! All the files of a write share one set of columns, so `5` in one and `0.10` in the next make a
//! float, as they would in a single file.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields};
use photic::kernels::is_variant;

use crate::error::Fault;
use crate::inference::{FileLine, Inference};
use crate::values::is_readable;

#[derive(Clone, Default)]
pub(crate) enum Shape {
    /// Only NULLs so far.
    #[default]
    Unseen,
    Inferred(Inference),
    Fixed(DataType),
    /// With the line of the first array, or 0 if a table has said so.
    List(Box<Shape>, u64),
    /// The keys' type, and the values. Only a table can say that an object is a map.
    Map(DataType, Box<Shape>),
    Struct(FieldShapes, u64),
}

/// Columns or a struct's fields, in the order in which they were first seen.
#[derive(Clone, Default)]
pub(crate) struct FieldShapes {
    all: Vec<(String, Shape)>,
    by_lower_name: HashMap<String, usize>,
}

/// A value of another kind than its column: an array among numbers, say.
pub(crate) struct Clash(Box<Misfit>);

struct Misfit {
    /// From the value's column or field, down to the value.
    path: String,
    found: String,
    line: u64,
    expected: &'static str,
}

impl Clash {
    pub(crate) fn within(mut self, step: &str) -> Self {
        self.0.path.insert_str(0, step);
        self
    }
}

impl From<Clash> for Fault {
    fn from(clash: Clash) -> Self {
        let Misfit { path, found, line, expected } = *clash.0;
        let column = path.strip_prefix('.').unwrap_or(&path);
        let cause = format!("column `{column}` holds {expected}, but has {found} here");
        Self(format!("line {line}: {cause}; give it one kind of value"))
    }
}

impl Shape {
    fn of(data_type: &DataType) -> Self {
        match data_type {
            variant if is_variant(variant) => Self::Fixed(variant.clone()),
            DataType::List(element) => Self::List(Self::of(element.data_type()).into(), 0),
            DataType::Map(entries, _) if let DataType::Struct(pair) = entries.data_type() => {
                let key = Self::of(pair[0].data_type()).data_type();
                Self::Map(key, Self::of(pair[1].data_type()).into())
            }
            DataType::Struct(fields) => {
                let mut shapes = FieldShapes::default();
                shapes.adopt(fields);
                Self::Struct(shapes, 0)
            }
            leaf if is_readable(leaf) => Self::Fixed(leaf.clone()),
            _ => Self::Unseen,
        }
    }

    /// What is `found` on `line` does not fit this shape.
    pub(crate) fn clash(&self, found: String, line: u64) -> Clash {
        let expected = match self {
            Self::List(..) => "arrays",
            Self::Map(..) | Self::Struct(..) => "objects",
            _ => "single values",
        };
        Clash(Box::new(Misfit { path: String::new(), found, line, expected }))
    }

    /// Takes in what later rows have shown.
    fn merge(&mut self, later: Self) -> Result<(), Clash> {
        match (self, later) {
            (own @ Self::Unseen, later) => *own = later,
            (_, Self::Unseen) | (Self::Fixed(_), Self::Fixed(_) | Self::Inferred(_)) => {}
            (Self::Inferred(own), Self::Inferred(later)) => own.merge(later),
            (Self::List(own, _), Self::List(later, _)) => {
                own.merge(*later).map_err(|it| it.within("[]"))?
            }
            (Self::Map(_, own), Self::Map(_, later)) => {
                own.merge(*later).map_err(|it| it.within(".value"))?
            }
            (Self::Struct(own, _), Self::Struct(later, _)) => drop(own.merge(later)?),
            (own, Self::List(_, line)) => return Err(own.clash("an array".into(), line)),
            (own, Self::Struct(_, line)) => return Err(own.clash("an object".into(), line)),
            (own, Self::Inferred(later)) => {
                return later
                    .first()
                    .map_or(Ok(()), |(origin, text)| Err(own.clash(text.clone(), origin.line)));
            }
            _ => {}
        }
        Ok(())
    }

    fn is_firm(&self) -> bool {
        match self {
            Self::Unseen => false,
            Self::Inferred(inference) => inference.has_values(),
            Self::Fixed(_) => true,
            Self::List(inner, _) | Self::Map(_, inner) => inner.is_firm(),
            Self::Struct(fields, _) => fields.len() > 0 && fields.is_firm(),
        }
    }

    fn keys(&self) -> String {
        match self {
            Self::List(inner, _) | Self::Map(_, inner) => inner.keys(),
            Self::Struct(fields, _) => fields.keys(),
            _ => String::new(),
        }
    }

    /// Just what a table has said of it.
    fn given(&self) -> Self {
        match self {
            Self::Fixed(_) => self.clone(),
            Self::Map(key, value) => Self::Map(key.clone(), value.given().into()),
            Self::List(element, 0) => Self::List(element.given().into(), 0),
            Self::Struct(fields, 0) => {
                let all = fields.all.iter().map(|(name, shape)| (name.clone(), shape.given()));
                Self::Struct(
                    FieldShapes { all: all.collect(), by_lower_name: fields.by_lower_name.clone() },
                    0,
                )
            }
            _ => Self::Unseen,
        }
    }

    /// Everything allows NULL, since it is the writer that enforces NOT NULL.
    fn data_type(&self) -> DataType {
        match self {
            Self::Inferred(inference) => inference.data_type(),
            Self::Fixed(data_type) => data_type.clone(),
            Self::List(element, _) => DataType::List(Arc::new(element.field("element"))),
            Self::Map(key, value) => {
                let pair = vec![Field::new("key", key.clone(), false), value.field("value")];
                DataType::Map(Field::new_struct("key_value", pair, false).into(), false)
            }
            Self::Struct(shapes, _) if !shapes.all.is_empty() => {
                DataType::Struct((0..shapes.all.len()).map(|at| shapes.field(at)).collect())
            }
            // A table has no type for nothing, nor for a struct of nothing.
            Self::Unseen | Self::Struct(..) => DataType::Utf8View,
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
            Self::List(element, _) => element.notes(&format!("{path}[]")),
            Self::Struct(shapes, _) => shapes.notes(&format!("{path}.")),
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

    /// Where the columns of a header are, if they are known. `Order ID` stands for a known
    /// `order_id` or `OrderId`, if that is all that it could.
    pub(crate) fn namesakes(&self, names: &[String]) -> Vec<Option<usize>> {
        let bare = |name: &str| name.to_lowercase().replace([' ', '_', '-', '\u{a0}'], "");
        let known = |name: &str| self.by_lower_name.get(&name.to_lowercase()).copied();
        let named: HashSet<_> = names.iter().filter_map(|name| known(name)).collect();
        let mut others = HashMap::<_, Vec<_>>::new();
        for (at, (name, _)) in self.all.iter().enumerate().filter(|(at, _)| !named.contains(at)) {
            others.entry(bare(name)).or_default().push(at);
        }
        let alike =
            |name: &str| others.get(&bare(name)).filter(|all| all.len() == 1).map(|all| all[0]);
        names.iter().map(|name| known(name).or_else(|| alike(name))).collect()
    }

    /// The type that a table has given a field.
    pub(crate) fn fixed(&self, at: usize) -> Option<&DataType> {
        if let Shape::Fixed(data_type) = &self.all[at].1 { Some(data_type) } else { None }
    }

    /// What a table has said of the field of this name.
    pub(crate) fn given(&self, name: &str) -> Shape {
        let at = self.by_lower_name.get(&name.to_lowercase());
        at.map(|&at| self.all[at].1.given()).unwrap_or_default()
    }

    /// Takes in what later rows have shown, and gives the places of their fields.
    pub(crate) fn merge(&mut self, later: Self) -> Result<Vec<usize>, Clash> {
        let merge = |(guess, (name, shape)): (usize, (String, Shape))| {
            let at = self.position(&name, guess);
            self.merge_at(at, shape).map(|()| at)
        };
        later.all.into_iter().enumerate().map(merge).collect()
    }

    pub(crate) fn merge_at(&mut self, at: usize, later: Shape) -> Result<(), Clash> {
        let (name, shape) = &mut self.all[at];
        shape.merge(later).map_err(|clash| clash.within(&format!(".{name}")))
    }

    /// Whether each has its type from values or from a table, at every depth.
    pub(crate) fn is_firm(&self) -> bool {
        self.all.iter().all(|(_, shape)| shape.is_firm())
    }

    /// Their names at every depth, in order, to compare with another's.
    pub(crate) fn keys(&self) -> String {
        self.all.iter().map(|(name, shape)| format!("{name:?}({})", shape.keys())).collect()
    }

    pub(crate) fn len(&self) -> usize {
        self.all.len()
    }

    pub(crate) fn name(&self, at: usize) -> &str {
        &self.all[at].0
    }

    pub(crate) fn shape_mut(&mut self, at: usize) -> &mut Shape {
        &mut self.all[at].1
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
