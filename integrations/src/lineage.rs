//! OpenLineage run events, written to a file as JSON Lines.
//!
//! ```
//! # use photic_integrations::lineage::{Dataset, Derivation, LineageFile};
//! # use photic_integrations::photic::Location;
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! let file = LineageFile::open(folder.path().join("lineage.jsonl"))?;
//! let sales = Dataset::at(&Location::parse("data/sales")?).version(7);
//! let totals = Dataset::at(&Location::parse("data/totals")?);
//!
//! let mut run = file.start("nightly totals", None)?;
//! run.output(totals.derived("total", &sales, "amount", Derivation::Aggregation));
//! run.input(sales);
//! run.complete()?;
//! # Ok(()) }
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chrono::{SecondsFormat, Utc};
use photic::arrow::datatypes::Schema;
use photic::object_store::path::Path as StorePath;
use photic::{Error, ErrorKind, Location, Result, Version};
use serde_json::{Map, Value, json};
use url::Url;
use uuid::Uuid;

use crate::schemes;

const PRODUCER: &str = concat!("pkg:cargo/photic@", env!("CARGO_PKG_VERSION"));
const SPEC: &str = "https://openlineage.io/spec";

/// Of jobs, and of tables that have no location.
const NAMESPACE: &str = "photic";

/// A file of events. Clones, and other processes, may add to it at once.
#[derive(Debug, Clone)]
pub struct LineageFile(Arc<(PathBuf, File)>);

impl LineageFile {
    /// Appends to the file at `path`, which is created if it is missing.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let file = File::options().append(true).create(true).open(path);
        Ok(Self(Arc::new((path.into(), file.map_err(|cause| unwritable(path, cause))?))))
    }

    /// Writes the START of a run of `job`.
    pub fn start(&self, job: &str, sql: Option<&str>) -> Result<Run> {
        let facets = sql.map(|sql| facet("sql", "1-0-0/SQLJobFacet", json!({"query": sql})));
        let job = json!({"namespace": NAMESPACE, "name": job, "facets": Map::from_iter(facets)});
        let (file, id, inputs, outputs) = (self.clone(), Uuid::new_v4(), Vec::new(), Vec::new());
        let mut run = Run { file, id, job, inputs, outputs, is_open: false };
        run.write("START", None)?;
        run.is_open = true;
        Ok(run)
    }
}

/// A run that has started. If it is dropped before it ends, it is written as aborted.
#[derive(Debug)]
pub struct Run {
    file: LineageFile,
    id: Uuid,
    job: Value,
    inputs: Vec<Dataset>,
    outputs: Vec<Dataset>,
    is_open: bool,
}

impl Run {
    /// Notes a table that it read.
    pub fn input(&mut self, table: Dataset) {
        if !self.inputs.contains(&table) {
            self.inputs.push(table);
        }
    }

    /// Notes a table that it wrote.
    pub fn output(&mut self, table: Dataset) {
        self.outputs.push(table);
    }

    /// Writes its COMPLETE.
    pub fn complete(mut self) -> Result<()> {
        self.write("COMPLETE", None)
    }

    /// Writes its FAIL.
    pub fn fail(mut self, error: &dyn Display) -> Result<()> {
        let error = json!({"message": error.to_string(), "programmingLanguage": "Rust"});
        self.write("FAIL", Some(facet("errorMessage", "1-0-1/ErrorMessageRunFacet", error)))
    }

    fn write(&mut self, event_type: &str, facet: Option<(String, Value)>) -> Result<()> {
        self.is_open = false;
        let event = json!({
            "eventType": event_type,
            "eventTime": Utc::now().to_rfc3339_opts(SecondsFormat::Micros, true),
            "producer": PRODUCER,
            "schemaURL": format!("{SPEC}/2-0-2/OpenLineage.json#/$defs/RunEvent"),
            "run": {"runId": self.id.to_string(), "facets": Map::from_iter(facet)},
            "job": self.job,
            "inputs": Value::from_iter(self.inputs.iter().map(Dataset::to_json)),
            "outputs": Value::from_iter(self.outputs.iter().map(Dataset::to_json)),
        });
        let (path, file) = &*self.file.0;
        // In one piece, so that lines from several writers do not mix.
        (&*file).write_all(format!("{event}\n").as_bytes()).map_err(|it| unwritable(path, it))
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        if self.is_open {
            // There is nobody left to tell of a failure.
            let _ = self.write("ABORT", None);
        }
    }
}

/// How a column's values come from another's. The first three are direct, and each says more than
/// the one before. With the rest, the other column only decides among values.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Derivation {
    /// They are copied.
    Identity,
    /// Each is computed from one row.
    Transformation,
    /// Each is computed from many rows.
    Aggregation,
    /// It is in a condition, such as that of a `CASE`.
    Conditional,
    /// It chooses the rows, as in an aggregate's `FILTER`.
    Filter,
    /// It orders the rows, as in an aggregate's `ORDER BY`.
    Sort,
    /// It partitions or orders a window.
    Window,
}

impl Derivation {
    /// Whether the values are made of the other column's.
    pub fn is_direct(self) -> bool {
        self <= Self::Aggregation
    }

    fn to_json(self) -> Value {
        let subtype = match self {
            Self::Identity => "IDENTITY",
            Self::Transformation => "TRANSFORMATION",
            Self::Aggregation => "AGGREGATION",
            Self::Conditional => "CONDITIONAL",
            Self::Filter => "FILTER",
            Self::Sort => "SORT",
            Self::Window => "WINDOW",
        };
        json!({"type": if self.is_direct() { "DIRECT" } else { "INDIRECT" }, "subtype": subtype})
    }
}

/// Columns, each by its table's namespace and name and its own name, and how each is used.
type Sources = BTreeMap<[String; 3], BTreeSet<Derivation>>;

/// A table or a file in an event.
#[derive(Debug, Clone, PartialEq)]
#[must_use]
pub struct Dataset {
    namespace: String,
    name: String,
    facets: Map<String, Value>,
    /// The inputs of each column.
    sources: BTreeMap<String, Sources>,
}

impl Dataset {
    /// What is at `location`, by OpenLineage's rules for names.
    pub fn at(location: &Location) -> Self {
        Self::at_path(location.url(), location.root())
    }

    /// What is at `path` in the store that `url` names.
    pub fn at_path(url: &Url, path: &StorePath) -> Self {
        // One Azure account has a host for each of its two protocols.
        let authority = url.authority().replace(".blob.core.", ".dfs.core.");
        match schemes::canonical(url.scheme()) {
            "file" => Self::new("file".into(), format!("/{path}")),
            "abfss" => Self::new(format!("abfss://{authority}"), path.to_string()),
            scheme => Self::new(format!("{scheme}://{}", url.authority()), path.to_string()),
        }
    }

    /// Rows that have only a name, such as a frame in memory.
    pub fn named(name: impl Into<String>) -> Self {
        Self::new(NAMESPACE.into(), name.into())
    }

    fn new(namespace: String, name: String) -> Self {
        Self { namespace, name, facets: Map::new(), sources: BTreeMap::new() }
    }

    /// Says which version was read or written.
    pub fn version(mut self, version: Version) -> Self {
        let version = json!({"datasetVersion": version.to_string()});
        self.facets.extend([facet("version", "1-0-1/DatasetVersionDatasetFacet", version)]);
        self
    }

    /// Says what its columns are.
    pub fn schema(mut self, schema: &Schema) -> Self {
        let fields = schema.fields().iter();
        let fields =
            fields.map(|it| json!({"name": it.name(), "type": it.data_type().to_string()}));
        let fields = json!({"fields": Value::from_iter(fields)});
        self.facets.extend([facet("schema", "1-1-1/SchemaDatasetFacet", fields)]);
        self
    }

    /// Says that `column` was computed from the column `from` of `input`.
    pub fn derived(mut self, column: &str, input: &Self, from: &str, how: Derivation) -> Self {
        let source = [&input.namespace, &input.name, from].map(str::to_owned);
        self.sources.entry(column.into()).or_default().entry(source).or_default().insert(how);
        self
    }

    fn to_json(&self) -> Value {
        let mut facets = self.facets.clone();
        if !self.sources.is_empty() {
            let fields = self
                .sources
                .iter()
                .map(|(name, of)| (name, json!({"inputFields": input_fields(of)})));
            let fields = json!({"fields": Value::from_iter(fields)});
            facets.extend([facet("columnLineage", "1-2-0/ColumnLineageDatasetFacet", fields)]);
        }
        json!({"namespace": self.namespace, "name": self.name, "facets": facets})
    }
}

/// Of a column's direct uses, only the one that says most is given.
fn input_fields(sources: &Sources) -> Value {
    let field = |([namespace, name, field], uses): (&[String; 3], &BTreeSet<Derivation>)| {
        let direct = uses.iter().rfind(|it| it.is_direct());
        let uses = direct.into_iter().chain(uses.iter().filter(|it| !it.is_direct()));
        let uses = Value::from_iter(uses.map(|it| it.to_json()));
        json!({"namespace": namespace, "name": name, "field": field, "transformations": uses})
    };
    sources.iter().map(field).collect()
}

/// `kind` is the version and name of the facet's schema.
fn facet(key: &str, kind: &str, mut members: Value) -> (String, Value) {
    let name = kind.split_once('/').map_or(kind, |(_, name)| name);
    members["_producer"] = PRODUCER.into();
    members["_schemaURL"] = format!("{SPEC}/facets/{kind}.json#/$defs/{name}").into();
    (key.into(), members)
}

fn unwritable(path: &Path, cause: std::io::Error) -> Error {
    let cause = format!("cannot write lineage to {}: {cause}", path.display());
    Error::new(ErrorKind::Storage, format!("{cause}; check the path and the free space"))
}
