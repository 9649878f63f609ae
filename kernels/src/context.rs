//! What one worker brings to every kernel call: its execution options, its buffer pool and its arena.

use arrow::datatypes::ArrowNativeType;
use bumpalo::Bump;
use bytemuck::Pod;

use crate::SimdLevel;
use crate::pool::{Draft, Pool};

/// Rows in a batch. Eight columns of 64-bit values then fill a quarter of a 1 MiB L2 cache.
const DEFAULT_BATCH_ROWS: usize = 4096;

macro_rules! fast_paths {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// An optimization that tests can switch off. None may change an answer.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum FastPath { $($(#[$doc])* $name,)* }

        impl FastPath {
            /// Every fast path.
            pub const ALL: &[Self] = &[$(Self::$name,)*];
        }
    };
}

fast_paths! {
    /// Skipping files, row groups and pages by their statistics.
    Pruning,
    /// Our own page decoders, in place of the Arrow reader.
    OwnDecoders,
    /// Handing the rest of a row group to a worker that would be idle.
    WorkStealing,
    /// Holding integers and decimals in fewer bits than their type has.
    NarrowValues,
    /// Evaluating an expression on a dictionary's entries instead of its rows.
    DictionaryEvaluation,
    /// Computing a plan's constant expressions while it is rewritten.
    ConstantFolding,
    /// Moving conditions towards the scans, and narrowing outer joins by them.
    FilterPushdown,
    /// Moving limits towards the scans, and into sorts.
    LimitPushdown,
    /// Finding the keys of a top-k's winners before any other column is read.
    LateTopK,
    /// Dropping the columns that nothing reads, and merging projections.
    ColumnPruning,
    /// Dropping repeated aggregates, and group keys that follow from the others.
    SimplerAggregates,
    /// Choosing the order of joins and their build sides by cost.
    JoinOrder,
    /// Aggregating a join's input before the join.
    EagerAggregation,
    /// Running a repeated subplan once.
    SharedSubplans,
    /// Computing an aggregate of a window's whole partitions by hash, with no sort.
    HashedWindows,
    /// Answering counts from statistics.
    StatisticsAnswers,
    /// Filtering a join's probe side by the keys of its build side, or skipping it if there are none.
    RuntimeFilters,
    /// Filtering rows, in the scan too, by the worst row that a top-k still holds.
    TopKBound,
    /// Joining on integer keys by bitmap instead of by hash.
    DenseJoin,
    /// Sorting the build side of a join on inequalities, so that a probe tries only a range of it.
    RangeJoin,
    /// Keeping each distinct string of a join or sort once.
    CodedStrings,
    /// Grouping by dictionary code or small integer instead of by hash.
    GroupByCode,
    /// Looking up only the first row in a run of equal keys.
    GroupByRun,
    /// An aggregate's own way over sliding frames, in place of the general one.
    SlidingFrames,
}

/// Settings that change how a query runs, and never what it returns.
#[derive(Clone, Copy, Debug)]
pub struct ExecutionOptions {
    /// The most rows in a batch; at least one.
    pub batch_rows: usize,
    /// The instruction set for kernels.
    pub simd: SimdLevel,
    /// Leaves keys only `2^n` different hashes, so that they collide. At 0 they all do.
    pub hash_bits: Option<u32>,
    /// Makes operators spill as if each worker had room for only this many bytes of their state.
    pub spill_above: Option<usize>,
    memory_limit: usize,
    disabled: u64,
}

impl ExecutionOptions {
    /// These execution options with `fast_path` off.
    #[must_use]
    pub fn without(mut self, fast_path: FastPath) -> Self {
        self.disabled |= 1 << fast_path as u64;
        self
    }

    /// These options with kernels on the instruction set `simd`.
    #[must_use]
    pub fn with_simd(self, simd: SimdLevel) -> Self {
        Self { simd, ..self }
    }

    /// These options for kernels that run under a memory limit of `bytes`. The executor sets that.
    #[must_use]
    pub fn within(self, bytes: usize) -> Self {
        Self { memory_limit: bytes, ..self }
    }

    /// The bytes that a query may take in all, which bound the size of a function's result.
    pub fn memory_limit(&self) -> usize {
        self.memory_limit
    }

    /// Whether `fast_path` may be taken.
    #[inline]
    pub fn allows(&self, fast_path: FastPath) -> bool {
        self.disabled & (1 << fast_path as u64) == 0
    }
}

impl Default for ExecutionOptions {
    fn default() -> Self {
        Self {
            batch_rows: DEFAULT_BATCH_ROWS,
            simd: SimdLevel::best(),
            hash_bits: None,
            spill_above: None,
            memory_limit: usize::MAX,
            disabled: 0,
        }
    }
}

/// One worker's state. It moves between threads with its task, and is never shared.
#[derive(Debug, Default)]
pub struct Context {
    options: ExecutionOptions,
    pool: Pool,
    arena: Bump,
}

impl Context {
    /// A context with an empty pool.
    pub fn new(options: ExecutionOptions) -> Self {
        Self { options, pool: Pool::default(), arena: Bump::new() }
    }

    /// A context for vectors that will be kept, which a pool would only round up and count twice.
    pub fn unpooled(&self) -> Self {
        Self { options: self.options, pool: Pool::bypassed(), arena: Bump::new() }
    }

    /// The worker's buffers.
    pub fn pool(&self) -> &Pool {
        &self.pool
    }

    /// The settings of the running query.
    #[inline]
    pub fn options(&self) -> &ExecutionOptions {
        &self.options
    }

    /// The instruction set for kernels.
    #[inline]
    pub fn simd(&self) -> SimdLevel {
        self.options.simd
    }

    /// Whether `fast_path` may be taken.
    #[inline]
    pub fn allows(&self, fast_path: FastPath) -> bool {
        self.options.allows(fast_path)
    }

    /// A pooled buffer of `len` values with arbitrary contents.
    #[inline]
    pub fn draft<T: ArrowNativeType + Pod>(&self, len: usize) -> Draft<T> {
        self.pool.take(len)
    }

    /// A pooled buffer of `len` copies of `value`.
    pub fn filled<T: ArrowNativeType + Pod>(&self, len: usize, value: T) -> Draft<T> {
        let mut draft = self.draft(len);
        draft.fill(value);
        draft
    }

    /// A pooled buffer holding `f` of each of `values`, vectorized where `f` allows.
    #[inline]
    pub fn map<A: Copy, T: ArrowNativeType + Pod>(
        &self,
        values: &[A],
        mut f: impl FnMut(A) -> T,
    ) -> Draft<T> {
        let mut draft = self.draft(values.len());
        let out = &mut *draft;
        self.simd().run(
            #[inline(always)]
            || out.iter_mut().zip(values).for_each(|(out, &value)| *out = f(value)),
        );
        draft
    }

    /// Scratch memory that lasts until the worker's next batch.
    #[inline]
    pub fn arena(&self) -> &Bump {
        &self.arena
    }

    /// Frees the arena's contents and keeps its memory. The driver calls this between batches.
    pub fn reset_arena(&mut self) {
        self.arena.reset();
    }
}
