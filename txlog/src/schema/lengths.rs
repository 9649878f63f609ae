//! `char(n)` and `varchar(n)`.
//!
//! The protocol has only `string`. Spark stores that, and keeps the column's whole declared type,
//! such as `struct<code:char(2),tags:array<varchar(8)>>`, in its metadata. That text must follow
//! every change to the column, so a schema is *unfolded* while we hold it, with `char(2)` as a type
//! of its own, and folded again for the log.

use std::fmt;

use arrow::datatypes::Field;
use photic_parquet::same_name;
use serde_json::Value;

use super::types::{INNER_TYPES, MAX_DEPTH};

/// The entry in a field's metadata that has its declared type.
pub const DECLARED_TYPE: &str = "__CHAR_VARCHAR_TYPE_STRING";

/// The most characters in a string.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Length {
    /// A shorter string reads as if it were padded with spaces.
    Char(usize),
    /// A shorter string stays so.
    Varchar(usize),
}

/// Lengths, each with the path from a column down to its strings.
type Lengths = Vec<(Vec<String>, Length)>;

impl Length {
    /// Reads `char(n)` or `varchar(n)`.
    pub fn parse(text: &str) -> Option<Self> {
        let (kind, count) = text.strip_suffix(')')?.split_once('(')?;
        let count = count.parse().ok()?;
        match kind {
            "char" => Some(Self::Char(count)),
            "varchar" => Some(Self::Varchar(count)),
            _ => None,
        }
    }

    /// Those that `column` declares. The path of a plain `char(n)` column is empty.
    pub fn all_in(column: &Field) -> Vec<(Vec<String>, Self)> {
        column.metadata().get(DECLARED_TYPE).and_then(|text| parse_type(text)).unwrap_or_default()
    }

    /// Its `n`.
    pub fn characters(self) -> usize {
        let (Self::Char(count) | Self::Varchar(count)) = self;
        count
    }

    pub(crate) fn of_type(data_type: &Value) -> Option<Self> {
        Self::parse(data_type.as_str()?)
    }
}

impl fmt::Display for Length {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Char(count) => write!(f, "char({count})"),
            Self::Varchar(count) => write!(f, "varchar({count})"),
        }
    }
}

/// Moves lengths from the metadata of fields into their types. Text that we cannot read stays.
pub(crate) fn unfold(data_type: &mut Value) {
    for field in members(data_type) {
        if let Some(lengths) = field["metadata"][DECLARED_TYPE].as_str().and_then(parse_type) {
            field["metadata"].as_object_mut().and_then(|all| all.remove(DECLARED_TYPE));
            for (path, length) in lengths {
                let leaf = path.iter().try_fold(&mut field["type"], |at, name| part(at, name));
                if let Some(leaf) = leaf.filter(|leaf| **leaf == "string") {
                    *leaf = length.to_string().into();
                }
            }
        }
    }
    parts(data_type).into_iter().for_each(|(_, part)| unfold(part));
}

/// Undoes [`unfold`] for a whole schema.
pub(crate) fn fold(schema: &mut Value) {
    for column in members(schema) {
        if let Some(declared) = declared_type(&column["type"]) {
            erase(&mut column["type"]);
            let mut metadata = column["metadata"].as_object().cloned().unwrap_or_default();
            metadata.insert(DECLARED_TYPE.to_owned(), declared.into());
            column["metadata"] = metadata.into();
        }
    }
}

/// An unfolded type in Spark's SQL, if it has a length at any depth.
pub(crate) fn declared_type(data_type: &Value) -> Option<String> {
    erase(&mut data_type.clone()).then(|| type_text(data_type))
}

/// Whether an unfolded type has a length, other than in a field of a struct.
pub(crate) fn has_own(data_type: &Value) -> bool {
    let mut inner = INNER_TYPES.iter().filter_map(|key| data_type.get(key));
    Length::of_type(data_type).is_some() || inner.any(has_own)
}

/// Leaves `string` in place of each length, and returns whether there was one.
fn erase(data_type: &mut Value) -> bool {
    if Length::of_type(data_type).is_some() {
        *data_type = "string".into();
        return true;
    }
    parts(data_type).into_iter().map(|(_, part)| erase(part)).fold(false, |a, b| a | b)
}

fn members(data_type: &mut Value) -> impl Iterator<Item = &mut Value> {
    let fields = data_type.get_mut("fields").and_then(Value::as_array_mut);
    fields.into_iter().flatten().filter(|field| field.is_object())
}

/// The types that are directly inside this one, by name.
fn parts(data_type: &mut Value) -> Vec<(String, &mut Value)> {
    if data_type.get("fields").is_some() {
        let name = |field: &Value| field["name"].as_str().unwrap_or_default().to_owned();
        return members(data_type).filter_map(|it| Some((name(it), it.get_mut("type")?))).collect();
    }
    let entries = data_type.as_object_mut().into_iter().flatten();
    let inner = entries.filter(|(key, _)| INNER_TYPES.contains(&key.as_str()));
    inner.map(|(key, part)| (key.trim_end_matches("Type").to_owned(), part)).collect()
}

fn part<'a>(data_type: &'a mut Value, name: &str) -> Option<&'a mut Value> {
    parts(data_type).into_iter().find(|(own, _)| same_name(own, name)).map(|(_, part)| part)
}

pub(super) fn type_text(data_type: &Value) -> String {
    let inner = |key: &str| type_text(&data_type[key]);
    let member = |field: &Value| {
        let (name, text) = (field["name"].as_str().unwrap_or_default(), type_text(&field["type"]));
        let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        match is_plain {
            true => format!("{name}:{text}"),
            false => format!("`{}`:{text}", name.replace('`', "``")),
        }
    };
    match data_type.as_str().or(data_type["type"].as_str()).unwrap_or_default() {
        "struct" => {
            let fields = data_type["fields"].as_array().into_iter().flatten();
            format!("struct<{}>", Vec::from_iter(fields.map(member)).join(","))
        }
        "array" => format!("array<{}>", inner("elementType")),
        "map" => format!("map<{},{}>", inner("keyType"), inner("valueType")),
        "udt" => inner("sqlType"),
        "long" => "bigint".to_owned(),
        "integer" => "int".to_owned(),
        "short" => "smallint".to_owned(),
        "byte" => "tinyint".to_owned(),
        name => name.to_owned(),
    }
}

fn parse_type(text: &str) -> Option<Lengths> {
    let mut parser = TypeParser { rest: text, path: Vec::new(), found: Vec::new() };
    parser.data_type()?;
    parser.rest.is_empty().then_some(parser.found)
}

struct TypeParser<'a> {
    rest: &'a str,
    path: Vec<String>,
    found: Lengths,
}

impl TypeParser<'_> {
    fn data_type(&mut self) -> Option<()> {
        if self.eat("array<") {
            self.part("element".to_owned())?;
        } else if self.eat("map<") {
            self.part("key".to_owned())?;
            self.eat(",").then_some(())?;
            self.part("value".to_owned())?;
        } else if self.eat("struct<") {
            while !self.rest.starts_with('>') {
                let name = self.name()?;
                self.part(name)?;
                self.eat(",");
            }
        } else {
            let end = match self.rest.find(['(', ',', '>']) {
                Some(at) if self.rest[at..].starts_with('(') => self.rest.find(')')? + 1,
                end => end.unwrap_or(self.rest.len()),
            };
            let flat;
            (flat, self.rest) = self.rest.split_at(end);
            self.found.extend(Length::parse(flat).map(|length| (self.path.clone(), length)));
            return Some(());
        }
        self.eat(">").then_some(())
    }

    fn part(&mut self, name: String) -> Option<()> {
        (self.path.len() < MAX_DEPTH).then(|| self.path.push(name))?;
        self.data_type()?;
        self.path.pop().map(drop)
    }

    /// Reads a field's name and its colon.
    fn name(&mut self) -> Option<String> {
        let mut pieces = Vec::new();
        while self.eat("`") {
            let piece;
            (piece, self.rest) = self.rest.split_once('`')?;
            pieces.push(piece);
        }
        let plain;
        (plain, self.rest) = self.rest.split_once(':')?;
        Some(pieces.join("`") + plain)
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }
}
