//! Operators of the embedder's own.

use std::fmt::Debug;
use std::path::Path;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use photic_kernels::Result;
use photic_kernels::memory::{MemoryPool, Reservation};

/// A step of a plan that the embedder implements over Arrow batches, for
/// [`Plan::apply`](crate::Plan::apply).
///
/// The optimizer moves nothing across it, so it gets the rows and columns that the plan gives it.
pub trait ExtensionOperator: Debug + Send + Sync {
    /// What `EXPLAIN` and errors call the operator.
    fn name(&self) -> String;

    /// The columns that it returns for this input, or why the input will not do.
    fn schema(&self, input: &SchemaRef) -> Result<SchemaRef>;

    /// Makes an instance. A run of the plan makes at least one, even if the input is empty.
    fn start(&self, context: &OperatorContext) -> Result<Box<dyn OperatorInstance>>;

    /// Whether several instances may each take some of the batches, on different threads.
    ///
    /// Otherwise one instance takes them all, in order if they have one, and its pipeline runs on
    /// one thread.
    fn is_parallel(&self) -> bool {
        false
    }
}

/// The state of an [`ExtensionOperator`] in one run. Its calls should compute, and never wait.
///
/// It is dropped unfinished if the query fails, is cancelled or needs no more rows.
pub trait OperatorInstance: Send {
    /// Takes a batch of at least one row, and returns any rows that are ready.
    fn push(&mut self, batch: RecordBatch) -> Result<Option<RecordBatch>>;

    /// Returns rows that it has held back. It is called after the last batch, until it gives None.
    fn finish(&mut self) -> Result<Option<RecordBatch>> {
        Ok(None)
    }
}

/// What a query lends to an [`ExtensionOperator`].
#[derive(Clone, Debug)]
pub struct OperatorContext {
    input: SchemaRef,
    memory: Arc<dyn MemoryPool>,
    spill_dir: Arc<Path>,
}

impl OperatorContext {
    /// A context over the given pool and folder. The executor makes one, and so can a test.
    pub fn new(input: SchemaRef, memory: Arc<dyn MemoryPool>, spill_dir: Arc<Path>) -> Self {
        Self { input, memory, spill_dir }
    }

    /// The schema of the batches that are pushed.
    pub fn input(&self) -> &SchemaRef {
        &self.input
    }

    /// An empty reservation in the query's budget, to grow before holding rows. Photic's own
    /// operators spill before it is refused.
    pub fn reservation(&self) -> Reservation {
        Reservation::new(&self.memory, 0)
    }

    /// Where the query's spill files go.
    pub fn spill_dir(&self) -> &Path {
        &self.spill_dir
    }
}
