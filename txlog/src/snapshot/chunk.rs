//! Some of a snapshot's files: the unit in which they are decoded, filtered and parsed.
//!
//! Statistics and paths are most of a checkpoint, and a query may want few of either. So a chunk leaves
//! them encoded. Each pass over statistics holds one batch of text at a time, and paths are decoded
//! when one of them is asked for.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::array::{
    Array, AsArray, BooleanArray, RecordBatch, StringViewArray, StringViewBuilder, StructArray,
};
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter;
use arrow::datatypes::{DataType, Int64Type, Schema};

use super::statistics::{self, Leaf, Parsed};
use crate::Result;
use crate::actions::{ADD_SCHEMA, Add, BATCH_ROWS, Columns, Json, SMALL_ADD_MEMBERS, conform};
use crate::checkpoint::Group;
use crate::error::Cause;

/// Statistics that are parsed at once: few enough for their text to stay in the core's cache.
const PARSED_ROWS: usize = BATCH_ROWS / 8;

/// Clones are cheap.
#[derive(Debug, Clone)]
pub(crate) struct Chunk {
    pub(crate) adds: Columns,
    paths: Arc<OnceLock<StringViewArray>>,
    stats: Stats,
}

#[derive(Debug, Clone)]
enum Stats {
    Text(StringViewArray),
    /// With the paths, in those rows of a checkpoint that `live` marks, counting from `start`.
    Encoded {
        group: Group,
        start: usize,
        live: BooleanBuffer,
    },
}

type Texts = Box<dyn Iterator<Item = Result<StringViewArray>> + Send>;

impl Chunk {
    pub(crate) fn of_adds(adds: &[Add]) -> Result<Self, Cause> {
        let stats = adds.iter().map(|add| add.stats.as_deref()).collect();
        let paths = StringViewArray::from_iter_values(adds.iter().map(|add| &add.path));
        let paths = Arc::new(paths.into());
        Ok(Self { adds: Columns::of_adds(adds)?, paths, stats: Stats::Text(stats) })
    }

    /// The adds in some `rows` of a checkpoint, given its small members and the others at hand.
    pub(crate) fn decode(members: &Group, stats: Group, rows: Range<usize>) -> Result<Self> {
        let (start, len) = (rows.start, rows.len());
        let leaves = member_leaves(members, "add", &SMALL_ADD_MEMBERS);
        let batch = members.read(&leaves, members.select([rows]), len)?.next().transpose()?;
        let batch = batch.filter(|batch| batch.num_rows() == len);
        let batch = batch.ok_or_else(|| members.corrupt("it has fewer rows than it says"))?;
        let (adds, live) =
            present(&batch, &SMALL_ADD_MEMBERS).map_err(|cause| members.corrupt(cause))?;
        Ok(Self {
            adds,
            paths: Arc::default(),
            stats: Stats::Encoded { group: stats, start, live },
        })
    }

    pub(crate) fn len(&self) -> usize {
        self.adds.len()
    }

    pub(crate) fn is_from_checkpoint(&self) -> bool {
        matches!(self.stats, Stats::Encoded { .. })
    }

    pub(crate) fn paths(&self) -> Result<&StringViewArray> {
        match self.paths.get() {
            Some(paths) => Ok(paths),
            None => self.peek_at_paths().map(|paths| self.paths.get_or_init(|| paths)),
        }
    }

    /// The same, without keeping them.
    pub(super) fn peek_at_paths(&self) -> Result<StringViewArray> {
        let (Stats::Encoded { group, start, live }, None) = (&self.stats, self.paths.get()) else {
            return Ok(self.paths.get().expect("a commit's paths are at hand").clone());
        };
        if self.len() == 0 {
            return Ok(StringViewArray::new_null(0));
        }
        let rows = group.select(live.set_slices().map(|(from, to)| start + from..start + to));
        let leaves = group.leaves(&["add", "path"]);
        let batch = group.read(&leaves, rows, self.len())?.next().transpose()?;
        let paths = batch.as_ref().and_then(|it| actions_in(it)?.column_by_name("path"));
        let paths = paths.filter(|it| it.len() == self.len() && it.null_count() == 0);
        let paths = paths.ok_or_else(|| group.corrupt("a file has no path"))?;
        let paths = conform(paths, &DataType::Utf8View).map_err(|cause| group.corrupt(cause))?;
        Ok(paths.as_string_view().clone())
    }

    pub(crate) fn filter(&self, kept: &BooleanArray) -> Self {
        let only_kept = |texts: &StringViewArray| {
            filter(texts, kept).expect("the mask has a bit a file").as_string_view().clone()
        };
        let stats = match &self.stats {
            _ if kept.true_count() == self.len() => return self.clone(),
            Stats::Text(texts) => Stats::Text(only_kept(texts)),
            Stats::Encoded { group, start, live } => {
                let mut kept = kept.values().iter();
                let live = live.iter().map(|is_live| is_live && kept.next() == Some(true));
                Stats::Encoded { group: group.clone(), start: *start, live: live.collect() }
            }
        };
        let paths = self.paths.get().map_or_else(OnceLock::new, |paths| only_kept(paths).into());
        Self { adds: self.adds.filter(kept), paths: Arc::new(paths), stats }
    }

    /// The statistics of `columns`, in pieces. Those that cannot be read are unknown.
    pub(crate) fn statistics(&self, columns: &[Leaf]) -> Vec<Parsed> {
        let vectors = self.adds.vectors();
        let counts = vectors.and_then(|vectors| vectors.column_by_name("cardinality"));
        let vectors = vectors.zip(counts.map(AsArray::as_primitive::<Int64Type>));
        let parse = |texts: &StringViewArray, start: usize| {
            let deleted = |file| match vectors {
                Some((vectors, counts)) if vectors.is_valid(start + file) => {
                    counts.value(start + file)
                }
                _ => 0,
            };
            statistics::parse(texts, deleted, columns)
        };
        let names: Vec<_> = columns.iter().map(|column| column.path[0]).collect();
        let pieces = self.with_texts(Some(&names), move |texts, start| Ok(parse(&texts, start)));
        pieces.collect::<Result<_>>().unwrap_or_else(|error| {
            tracing::warn!(%error, "files cannot be skipped without their statistics");
            vec![parse(&StringViewArray::new_null(self.len()), 0)]
        })
    }

    /// Every member of each add.
    pub(crate) fn into_batches(self) -> impl Iterator<Item = Result<RecordBatch>> + Send {
        let (adds, paths) = (self.adds.clone(), self.peek_at_paths());
        let batches = paths.map(|paths| {
            self.with_texts(None, move |texts, start| {
                let (len, paths) = (texts.len(), paths.slice(start, texts.len()));
                let apart = [("path", paths), ("stats", texts)];
                let batch = adds.slice(start, len).to_batch(&ADD_SCHEMA, &apart);
                Ok(batch.expect("the columns are members of an add"))
            })
        });
        let (batches, error) = batches.map_or_else(|it| (None, Some(it)), |it| (Some(it), None));
        error.map(Err).into_iter().chain(batches.into_iter().flatten())
    }

    /// Calls `each` with a batch of statistics, which has at least the columns in `names`, and the
    /// place of its first file.
    fn with_texts<T, F: Fn(StringViewArray, usize) -> Result<T> + Send>(
        &self,
        names: Option<&[&str]>,
        each: F,
    ) -> impl Iterator<Item = Result<T>> + Send + use<T, F> {
        let texts = self.texts(names).unwrap_or_else(|error| Box::new([Err(error)].into_iter()));
        let mut start = 0;
        texts.map(move |texts| {
            let texts = texts?;
            start += texts.len();
            let first = start - texts.len();
            each(texts, first)
        })
    }

    /// Yields a row for each file, or else an error.
    fn texts(&self, names: Option<&[&str]>) -> Result<Texts> {
        let batch_rows = if names.is_some() { PARSED_ROWS } else { BATCH_ROWS };
        let (group, start, live) = match self.stats.clone() {
            Stats::Encoded { group, start, live } => (group, start, live),
            Stats::Text(texts) => {
                let starts = (0..texts.len()).step_by(batch_rows);
                let batch =
                    move |start| Ok(texts.slice(start, batch_rows.min(texts.len() - start)));
                return Ok(Box::new(starts.map(batch)));
            }
        };
        let rows = group.select(live.set_slices().map(|(from, to)| start + from..start + to));
        let mut batches = group.read(&statistics_leaves(&group, names), rows, batch_rows)?;
        let mut missing = self.len();
        Ok(Box::new(std::iter::from_fn(move || {
            let expected = std::mem::take(&mut missing);
            let batch = match (expected > 0).then(|| batches.next())? {
                Some(Ok(batch)) if batch.num_rows() <= expected => batch,
                Some(Err(error)) => return Some(Err(error)),
                _ => return Some(Err(group.corrupt("its columns differ in length"))),
            };
            missing = expected - batch.num_rows();
            Some(statistics_texts(&batch).map_err(|cause| group.corrupt(cause)))
        })))
    }
}

/// The leaves of those members of `action` that are in `schema` and in use.
pub(crate) fn member_leaves(group: &Group, action: &str, schema: &Schema) -> Vec<usize> {
    let names = schema.fields().iter().map(|field| field.name().as_str());
    // A checkpoint's actions change no data, whatever it says.
    let members = names.filter(|&name| name != "dataChange");
    members.flat_map(|member| group.leaves_in_use(&[action, member])).collect()
}

/// The actions in a `batch` of one kind's members, and which of its rows have one.
pub(crate) fn present(
    batch: &RecordBatch,
    schema: &Schema,
) -> Result<(Columns, BooleanBuffer), Cause> {
    let actions = actions_in(batch).ok_or("a file's action is not a struct")?;
    let Some(nulls) = actions.nulls().filter(|nulls| nulls.null_count() > 0) else {
        return Ok((Columns::new(actions, schema)?, BooleanBuffer::new_set(actions.len())));
    };
    let actions = filter(actions, &nulls.inner().clone().into())?;
    Ok((Columns::new(actions.as_struct(), schema)?, nulls.inner().clone()))
}

/// The leaves with the statistics of the top-level columns in `names`, or of all.
///
/// Writers keep statistics as JSON, as a struct, or as both. The struct stands in for missing JSON.
pub(crate) fn statistics_leaves(group: &Group, names: Option<&[&str]>) -> Vec<usize> {
    let count = |member| group.count(*group.leaves(&["add", member]).first()?);
    let mut leaves = group.leaves_in_use(&["add", "stats"]);
    if count("stats").is_none_or(|texts| Some(texts) != count("path")) {
        let is_wanted = |&leaf: &usize| match (&group.path(leaf)[2..], names) {
            ([_, column, ..], Some(names)) => names.contains(&column.as_str()),
            _ => true,
        };
        leaves.extend(group.leaves_in_use(&["add", "stats_parsed"]).into_iter().filter(is_wanted));
    }
    leaves
}

fn actions_in(batch: &RecordBatch) -> Option<&StructArray> {
    batch.columns().first()?.as_struct_opt()
}

fn statistics_texts(batch: &RecordBatch) -> Result<StringViewArray, Cause> {
    let member = |name| actions_in(batch)?.column_by_name(name);
    let texts = match member("stats") {
        Some(texts) => conform(texts, &DataType::Utf8View)?.as_string_view().clone(),
        None => StringViewArray::new_null(batch.num_rows()),
    };
    let Some(parsed) = member("stats_parsed").filter(|_| texts.null_count() > 0) else {
        return Ok(texts);
    };
    let (mut filled, mut json) = (StringViewBuilder::with_capacity(texts.len()), Vec::new());
    for (row, text) in texts.iter().enumerate() {
        if text.is_some() || parsed.is_null(row) {
            filled.append_option(text);
            continue;
        }
        json.clear();
        serde_json::to_writer(&mut json, &Json(parsed, row))?;
        filled.append_value(str::from_utf8(&json)?);
    }
    Ok(filled.finish())
}
