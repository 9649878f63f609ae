//! The roles that an operator can play in a pipeline, besides being its source of morsels.

use photic_kernels::context::Context;
use photic_kernels::vector::Batch;

use crate::Result;

/// What the driver does after it has passed an operator's output on.
#[must_use]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    /// This input is spent: bring the next batch.
    NeedInput,
    /// This input has more to give, as in a join that fans out: call again with it.
    MoreOutput,
    /// No later input can matter, as after a limit: stop the source.
    Done,
}

/// A streaming stage. Each worker owns its instance, and no call waits.
pub(crate) trait Operator: Send {
    /// Overwrites `output` with at most one batch of rows, possibly none. `input` has a row.
    fn push(&mut self, cx: &Context, input: &mut Batch, output: &mut Batch) -> Result<Step>;
}

/// The end of a pipeline. Each worker owns its instance.
pub(crate) trait Sink: Send + 'static {
    /// Takes in a batch that has at least one row.
    fn absorb(&mut self, cx: &Context, input: &mut Batch) -> Result<()>;

    /// Waits until there is room for a batch. The driver calls it just before each `absorb`.
    fn ready(&mut self) -> impl Future<Output = Result<()>> + Send {
        std::future::ready(Ok(()))
    }
}
