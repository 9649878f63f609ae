//! Streams of morsels over what an operator already holds.

use std::ops::Range;
use std::sync::Arc;

use futures::stream::{self, StreamExt};
use photic_expr::source::{Morsel, Morsels, morsel_ranges};
use photic_kernels::context::Context;
use photic_kernels::vector::Batch;

use crate::Result;

/// A stream of morsels that need no waiting. Each is made when a worker asks for it.
pub(crate) fn morsels_of<M: Morsel + 'static>(
    morsels: impl Iterator<Item = M> + Send + 'static,
) -> Morsels {
    stream::iter(morsels.map(|morsel| Ok(Box::new(morsel) as Box<dyn Morsel>))).boxed()
}

/// Morsels that cover `0..rows`, calling `fill` for the range of each batch.
pub(crate) fn batches_of<F>(rows: usize, fill: F) -> Morsels
where
    F: Fn(&Context, Range<usize>, &mut Batch) -> Result<()> + Send + Sync + 'static,
{
    struct Ranges<F>(Range<usize>, Arc<F>);

    impl<F> Morsel for Ranges<F>
    where
        F: Fn(&Context, Range<usize>, &mut Batch) -> Result<()> + Send + Sync,
    {
        fn next(&mut self, cx: &Context, output: &mut Batch) -> Result<bool> {
            let Self(left, fill) = self;
            let batch = left.start..left.end.min(left.start + cx.options().batch_rows);
            left.start = batch.end;
            if batch.is_empty() {
                return Ok(false);
            }
            output.reset(batch.len());
            fill(cx, batch, output).map(|()| true)
        }
    }

    let fill = Arc::new(fill);
    morsels_of(morsel_ranges(rows).map(move |rows| Ranges(rows, fill.clone())))
}

/// The same morsels, which keep `memory` reserved for as long as they are being read.
pub(crate) fn holding(morsels: Morsels, memory: impl Send + 'static) -> Morsels {
    let keep = move |morsel| {
        let _ = &memory;
        morsel
    };
    morsels.map(keep).boxed()
}
