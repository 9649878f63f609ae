//! Runs a query so that a hang fails its test.

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use arrow::array::{ArrayRef, RecordBatch};
use photic_kernels::context::ExecutionOptions;
use photic_operators::{Executor, Plan, Result};
use photic_reference::{Row, rows_of};
use rayon::ThreadPoolBuilder;

/// Far longer than anything here takes on a busy machine. It only turns a hang into a failure.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

/// An executor with a pool of its own or, for no threads, on the calling thread.
pub(crate) fn executor(threads: usize) -> Executor {
    if threads == 0 {
        return Executor::new().on_calling_thread();
    }
    let pool = ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    Executor::new().with_pool(Arc::new(pool))
}

/// The result of `work`, which must not hang.
pub(crate) fn finishes<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(work()));
    receiver.recv_timeout(PATIENCE).expect("the work hung or panicked")
}

/// One way to run a plan. All must give the same answer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Way {
    pub(crate) threads: usize,
    pub(crate) options: ExecutionOptions,
    pub(crate) optimize: bool,
}

impl Way {
    pub(crate) fn run(self, plan: &Plan) -> Result<Vec<Row>> {
        let (executor, query) = (self.executor(), plan.clone());
        let batches = finishes(move || {
            let stream =
                if self.optimize { executor.run(&query) } else { executor.run_as_is(&query) };
            stream?.blocking().collect::<Result<Vec<_>>>()
        })?;
        for batch in &batches {
            assert_eq!(batch.schema_ref(), plan.schema());
            batch.columns().iter().for_each(|array| array.to_data().validate_full().unwrap());
        }
        Ok(rows_of(&batches))
    }

    pub(crate) fn executor(self) -> Executor {
        executor(self.threads).with_options(self.options)
    }
}

/// A scan of one batch.
pub(crate) fn table<const N: usize>(columns: [(&str, ArrayRef); N]) -> Plan {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    Plan::from_batches(batch.schema(), vec![batch]).unwrap()
}
