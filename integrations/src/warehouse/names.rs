//! What a warehouse has at one moment, and the rows in which that is stored.
//!
//! These rows are a stored format. Each has the text columns of [`COLUMNS`]:
//!
//! | `kind` | `schema`, `name` | `location` | `definition` |
//! | --- | --- | --- | --- |
//! | `schema` | The first only | | |
//! | `managed table` | Both | Its folder, below the warehouse's | |
//! | `external table` | Both | Its URL | |
//! | `view` | Both | | A [`View`], as JSON |
//! | `folder` | | A folder that a table has had | How many tables have had it, or it with a number |

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use photic::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringViewArray};
use photic::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

const COLUMNS: [&str; 5] = ["kind", "schema", "name", "location", "definition"];

/// The schema that every warehouse has.
pub const DEFAULT_SCHEMA: &str = "default";

/// The whole name of a table or a view, in lower case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name {
    pub(super) schema: String,
    pub(super) own: String,
}

impl Name {
    /// Names match in any letter case.
    pub fn new(schema: &str, own: &str) -> Self {
        Self { schema: schema.to_lowercase(), own: own.to_lowercase() }
    }

    /// Its first part.
    pub fn schema(&self) -> &str {
        &self.schema
    }

    /// Its second part.
    pub fn own(&self) -> &str {
        &self.own
    }
}

impl std::fmt::Display for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.schema.as_str() {
            DEFAULT_SCHEMA => f.write_str(&self.own),
            schema => write!(f, "{schema}.{}", self.own),
        }
    }
}

/// What a name stands for.
#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    /// A Delta table in this folder of the warehouse's. Its files go when it is dropped.
    Managed(String),
    /// A Delta table at this URL. Its files stay.
    External(String),
    /// A query.
    View(View),
}

/// A view's query in Spark's SQL, and all that its meaning depends on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct View {
    /// As it was written.
    pub sql: String,
    /// The columns that the query had then.
    pub columns: Vec<String>,
    /// What the view calls those, if it renames them.
    pub aliases: Vec<String>,
    /// The schema that was in use.
    pub schema: String,
    /// The working folder, in which a relative path starts.
    pub folder: String,
    /// The session's time zone.
    pub time_zone: String,
    /// Whether the session was in ANSI mode.
    pub is_ansi: bool,
}

/// A warehouse's schemas, tables and views at one moment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Names {
    /// Other than the default one.
    pub(super) schemas: BTreeSet<String>,
    pub(super) entries: BTreeMap<Name, Entry>,
    pub(super) folders: BTreeMap<String, u64>,
}

impl Names {
    /// Each schema.
    pub fn schemas(&self) -> impl Iterator<Item = &str> {
        [DEFAULT_SCHEMA].into_iter().chain(self.schemas.iter().map(String::as_str))
    }

    /// Whether it has this one.
    pub fn has_schema(&self, schema: &str) -> bool {
        schema == DEFAULT_SCHEMA || self.schemas.contains(schema)
    }

    /// Each table and view.
    pub fn entries(&self) -> &BTreeMap<Name, Entry> {
        &self.entries
    }

    pub(super) fn to_batch(&self) -> Result<RecordBatch> {
        let text = |text: &str| Some(text.to_owned());
        let schemas = self.schemas.iter().map(|it| [text("schema"), text(it), None, None, None]);
        let entries = self.entries.iter().map(|(Name { schema, own }, entry)| {
            let (kind, location, definition) = match entry {
                Entry::Managed(folder) => ("managed table", text(folder), None),
                Entry::External(url) => ("external table", text(url), None),
                Entry::View(view) => ("view", None, serde_json::to_string(view).ok()),
            };
            [text(kind), text(schema), text(own), location, definition]
        });
        let folders = self
            .folders
            .iter()
            .map(|(it, uses)| [text("folder"), None, None, text(it), Some(uses.to_string())]);
        let rows: Vec<_> = schemas.chain(entries).chain(folders).collect();
        let column = |(at, name): (usize, &str)| {
            let values: StringViewArray = rows.iter().map(|row| row[at].as_deref()).collect();
            (name.to_owned(), Arc::new(values) as ArrayRef, true)
        };
        Ok(RecordBatch::try_from_iter_with_nullable(COLUMNS.into_iter().enumerate().map(column))?)
    }

    pub(super) fn from_batches(batches: &[RecordBatch]) -> Result<Self> {
        let mut names = Self::default();
        for batch in batches {
            for row in 0..batch.num_rows() {
                let cell = |name| {
                    let texts = batch.column_by_name(name)?.as_string_view_opt()?;
                    texts.is_valid(row).then(|| texts.value(row))
                };
                names.add(COLUMNS.map(cell)).ok_or_else(|| {
                    let cause =
                        format!("a warehouse's list of names has the row {:?}", COLUMNS.map(cell));
                    Error::new(
                        ErrorKind::Corrupt,
                        format!("{cause}; RESTORE its _catalog table to an earlier version"),
                    )
                })?;
            }
        }
        Ok(names)
    }

    fn add(&mut self, [kind, schema, own, location, definition]: [Option<&str>; 5]) -> Option<()> {
        let entry = match kind? {
            "schema" => return self.schemas.insert(schema?.into()).then_some(()),
            "folder" => {
                return self
                    .folders
                    .insert(location?.into(), definition?.parse().ok()?)
                    .is_none()
                    .then_some(());
            }
            // An empty folder would be the whole warehouse.
            "managed table" => {
                Entry::Managed(location.filter(|it| !it.trim_matches('/').is_empty())?.into())
            }
            "external table" => Entry::External(location?.into()),
            "view" => Entry::View(serde_json::from_str(definition?).ok()?),
            _ => return None,
        };
        self.entries.insert(Name::new(schema?, own?), entry).is_none().then_some(())
    }
}
