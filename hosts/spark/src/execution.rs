//! One run of a plan, on the thread of the task that reads it.

use std::sync::Arc;
use std::task::{self, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use arrow::datatypes::DataType;
use futures::StreamExt;
use parking_lot::Mutex;
use photic_kernels::context::Context;
use photic_kernels::vector::{Batch, Flat};
use photic_kernels::{MemoryPool, Result};
use photic_operators::{Executor, MemoryBudget, Profile, QueryStream};
use photic_plan::Plan;

use crate::memory::SparkPool;
use crate::partitioner::Partitioner;
use crate::plan;
use crate::task::Task;
use crate::wire::rows;
use crate::wire::steps::{Output, Request};

/// How long a wait for I/O lasts before it looks whether the task has been killed.
const PATIENCE: Duration = Duration::from_millis(100);

pub(crate) struct Execution {
    /// None once it is closed.
    running: Mutex<Option<Running>>,
    pool: Arc<SparkPool>,
    budget: MemoryBudget,
    profile: Profile,
    /// The node that gives the rows of each step.
    results: Vec<Plan>,
}

struct Running {
    batches: Batches,
    types: Vec<DataType>,
    /// None if the output is rows.
    partitioner: Option<Partitioner>,
    cx: Context,
}

struct Batches {
    /// None once it has ended.
    stream: Option<QueryStream<Batch>>,
    task: Task,
    pool: Arc<SparkPool>,
}

impl Execution {
    pub(crate) fn start(request: &Request, task: Task) -> Result<Self> {
        let built = plan::build(&request.steps, request.partitions.clone(), &task)?;
        let pool = Arc::new(SparkPool::new(task.clone(), request.memory));
        let budget = MemoryBudget::in_pool(pool.clone() as Arc<dyn MemoryPool>);
        let executor = Executor::new()
            .on_calling_thread()
            .with_options(built.options)
            .with_memory(budget.clone())
            .with_spill_dir(&request.spill_dir);
        let stream = executor.run_as_vectors(&built.plan)?;

        let (cx, profile) = (Context::default(), stream.profile());
        let types: Vec<_> = built.plan.data_types().cloned().collect();
        let partitioner = match &request.output {
            Output::Rows => None,
            Output::Blocks { width, partitioning } => {
                Some(Partitioner::new(&cx, partitioning, &types, *width, budget.pool())?)
            }
        };
        let batches = Batches { stream: Some(stream), task, pool: pool.clone() };
        let running = Mutex::new(Some(Running { batches, types, partitioner, cx }));
        Ok(Self { running, pool, budget, profile, results: built.results })
    }

    /// The next buffer of rows, or the next block.
    pub(crate) fn next(&self) -> Result<Option<Vec<u8>>> {
        let mut running = self.running.lock();
        let Some(Running { batches, types, partitioner, cx }) = &mut *running else {
            return Ok(None);
        };
        let Some(partitioner) = partitioner else {
            let write = |batch: Batch| rows::write(cx, &flats(cx, &batch)?, types, batch.len);
            return batches.next()?.map(write).transpose();
        };
        loop {
            if let Some(block) = partitioner.pop(cx)? {
                return Ok(Some(block));
            }
            match batches.next()? {
                Some(batch) => partitioner.push(cx, &flats(cx, &batch)?, batch.len)?,
                None => return partitioner.flush().and_then(|()| partitioner.pop(cx)),
            }
        }
    }

    /// Frees about `bytes` for another consumer of the task's memory.
    pub(crate) fn spill(&self, bytes: usize) -> Result<()> {
        // The operator that this would wait for may be further up this thread's stack.
        self.budget.reclaim(bytes, Duration::ZERO);
        self.pool.give_back()
    }

    /// Frees everything. Returns each step's rows, nanoseconds, peak memory, and spilled and read bytes.
    pub(crate) fn close(&self) -> Vec<i64> {
        drop(self.running.lock().take());
        let mut counted = Vec::new();
        let mut of_step = |result: &Plan| {
            let is_result = |it: &&Profile| std::ptr::eq(result.node(), it.plan().node());
            let Some(root) = self.profile.operators().find(is_result) else { return [0; 5] };
            let mut sums = [root.rows(), 0, 0, 0, 0];
            // The steps below have come first, and have taken their own operators.
            let mut unseen = vec![root];
            while let Some(operator) = unseen.pop() {
                if !counted.contains(&operator.id()) {
                    counted.push(operator.id());
                    let own = operator.metrics();
                    let nanos = own.time.as_nanos() as u64;
                    let parts = [0, nanos, own.peak_memory, own.spilled_bytes, own.bytes_read];
                    sums.iter_mut().zip(parts).for_each(|(sum, part)| *sum += part);
                    unseen.extend(operator.inputs());
                }
            }
            sums.map(u64::cast_signed)
        };
        self.results.iter().flat_map(&mut of_step).collect()
    }
}

fn flats(cx: &Context, batch: &Batch) -> Result<Vec<Flat>> {
    batch.columns.iter().map(|column| column.flatten(cx)).collect()
}

impl Batches {
    fn next(&mut self) -> Result<Option<Batch>> {
        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        while let Some(stream) = &mut self.stream {
            self.task.check_alive()?;
            self.pool.settle()?;
            match stream.poll_next_unpin(&mut task::Context::from_waker(&waker)) {
                Poll::Ready(Some(batch)) => return batch.map(Some),
                Poll::Ready(None) => self.stream = None,
                Poll::Pending => thread::park_timeout(PATIENCE),
            }
        }
        Ok(None)
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}
