//! A task's plan. `Step.scala` writes it.
//!
//! Steps come in postfix order: each takes its inputs from a stack, and leaves its result there.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use photic_kernels::{Error, Result};
use serde::{Deserialize, Deserializer};

use super::types::{Member, Type};

/// All that a task is to do.
#[derive(Debug, Deserialize)]
pub(crate) struct Request {
    pub(crate) steps: Vec<Step>,
    /// The partition that each step computes.
    pub(crate) partitions: Vec<i32>,
    pub(crate) output: Output,
    /// About the most bytes that Spark would let the task have.
    pub(crate) memory: usize,
    pub(crate) spill_dir: String,
}

/// Reads a request, or some steps.
pub(crate) fn parse<T: for<'a> Deserialize<'a>>(json: &[u8]) -> Result<T> {
    // The parser's limit on nesting also keeps the walks of an expression within a JVM thread's stack.
    serde_json::from_slice(json)
        .map_err(|cause| Error::Unsupported(format!("the plan cannot be read: {cause}")))
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Output {
    Rows,
    /// The first `width` columns. Any others say which partition a row goes to.
    Blocks {
        width: usize,
        partitioning: Partitioning,
    },
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Partitioning {
    Single,
    /// By a hash, among this many partitions.
    Hash(u32),
    /// By keys. `bounds` are rows of the last key of each partition but the last.
    Range {
        bounds: Bytes,
        order: Vec<Direction>,
    },
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub(crate) struct Direction {
    pub(crate) descending: bool,
    pub(crate) nulls_first: bool,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Step {
    Input(Input),
    Scan(Scan),
    /// Conditions that are tested in turn.
    Filter(Vec<Root>),
    Project(Vec<Root>),
    /// A row of each projection for each row.
    Expand(Vec<Vec<Root>>),
    Aggregate {
        keys: Vec<Root>,
        calls: Vec<Call>,
    },
    Join(Join),
    Sort {
        keys: Vec<SortKey>,
        limit: Option<usize>,
    },
    Window(Window),
    Unnest {
        lists: Vec<Root>,
        outer: bool,
    },
    Limit {
        skip: usize,
        fetch: Option<usize>,
    },
    /// All the rows of this many inputs.
    Union(usize),
}

/// Data that the JVM gives when it is asked for the input `id`.
#[derive(Debug, Deserialize)]
pub(crate) struct Input {
    pub(crate) id: i32,
    pub(crate) format: Format,
    /// Whether it must be read even if its rows are of no use, as for a stream's state to be committed.
    pub(crate) has_effects: bool,
    pub(crate) types: Vec<Type>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Format {
    Rows,
    Blocks,
}

/// Parts of Parquet files. It returns `columns`, and then `constants`.
#[derive(Debug, Deserialize)]
pub(crate) struct Scan {
    pub(crate) columns: Vec<ScanColumn>,
    pub(crate) constants: Vec<Type>,
    /// A row of constants for each split.
    pub(crate) values: Bytes,
    pub(crate) splits: Vec<Split>,
    pub(crate) is_case_sensitive: bool,
    /// Whether conditions may run in the decoder. Then the scan counts only the rows that pass.
    pub(crate) takes_filters: bool,
    /// The input on which Spark's own reader gives the same rows.
    pub(crate) fallback: i32,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ScanColumn {
    Stored(Member),
    /// The row's position in its file.
    Position,
    /// Delta's mark of a deleted row. It is always zero, since those rows are left out.
    IsDeleted,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Split {
    /// The number by which the task reads the file through Hadoop.
    pub(crate) file: i32,
    /// Where it is, if that is on local disk.
    pub(crate) path: Option<String>,
    pub(crate) size: u64,
    pub(crate) start: u64,
    pub(crate) end: u64,
    /// The input that gives its deletion vector.
    pub(crate) deleted: Option<i32>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Call {
    pub(crate) name: String,
    pub(crate) args: Vec<Root>,
    pub(crate) filter: Option<Root>,
    pub(crate) is_ansi: bool,
    pub(crate) phase: CallPhase,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CallPhase {
    Complete,
    /// From doubles to every column of the state.
    Partial,
    /// From those columns to the same.
    Merge,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Join {
    pub(crate) kind: JoinType,
    pub(crate) left_keys: Vec<Root>,
    pub(crate) right_keys: Vec<Root>,
    pub(crate) condition: Option<Root>,
    pub(crate) builds_left: bool,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum JoinType {
    Inner,
    Left,
    Right,
    Full,
    Semi,
    Anti,
    NullAwareAnti,
    Existence,
}

#[derive(Debug, Deserialize)]
pub(crate) struct SortKey {
    pub(crate) key: Root,
    pub(crate) direction: Direction,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Window {
    pub(crate) partition: Vec<Root>,
    pub(crate) order: Vec<SortKey>,
    pub(crate) functions: Vec<(WindowFunction, Type)>,
    /// Rows that the one function ranks worse than this may be left out.
    pub(crate) top: Option<usize>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum WindowFunction {
    RowNumber,
    Rank,
    DenseRank,
    PercentRank,
    CumeDist,
    Ntile(usize),
    Lead { value: Root, offset: i64, default: Root, ignores_nulls: bool },
    NthValue { value: Root, n: i64, ignores_nulls: bool, frame: Frame },
    Aggregate(Call, Frame),
}

/// A bound that is absent is unbounded.
#[derive(Clone, Copy, Debug, Deserialize)]
pub(crate) struct Frame {
    pub(crate) is_range: bool,
    pub(crate) start: Option<i64>,
    pub(crate) end: Option<i64>,
}

/// A whole expression.
#[derive(Debug, Deserialize)]
pub(crate) struct Root {
    pub(crate) expr: Expr,
    #[serde(rename = "type")]
    pub(crate) of: Type,
    /// Its place among the step's expressions that Spark can compute.
    pub(crate) id: i32,
    /// The columns that Spark needs for that.
    pub(crate) reads: Vec<usize>,
}

impl Root {
    pub(crate) fn is_column(&self) -> bool {
        matches!(self.expr, Expr::Column(_))
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Expr {
    Column(usize),
    /// A row of one value.
    Literal(Type, Bytes),
    /// A constant that is not known yet, in a plan that is only checked.
    Parameter(Type),
    Call(Function),
}

#[derive(Debug, Deserialize)]
pub(crate) struct Function {
    pub(crate) name: String,
    pub(crate) args: Vec<Expr>,
    /// The type that Spark gives it.
    #[serde(rename = "type")]
    pub(crate) of: Option<Type>,
    pub(crate) is_ansi: bool,
    pub(crate) zone: Option<String>,
}

/// Bytes that are written in Base64.
#[derive(Debug)]
pub(crate) struct Bytes(pub(crate) Vec<u8>);

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        STANDARD.decode(<&str>::deserialize(from)?).map(Self).map_err(serde::de::Error::custom)
    }
}
