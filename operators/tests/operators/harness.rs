//! Runs a query so that a hang fails its test.

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Decimal128Type, SchemaRef};
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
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
        Ok(rows_of(&self.batches(plan)?))
    }

    pub(crate) fn batches(self, plan: &Plan) -> Result<Vec<RecordBatch>> {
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
        Ok(batches)
    }

    pub(crate) fn executor(self) -> Executor {
        executor(self.threads).with_options(self.options)
    }
}

/// A scan of `batches`, after a trip through Arrow IPC, whose reader checks what it is given.
pub(crate) fn through_ipc(schema: &SchemaRef, batches: &[RecordBatch]) -> Plan {
    let mut writer = StreamWriter::try_new(Vec::new(), schema).unwrap();
    batches.iter().for_each(|batch| writer.write(batch).unwrap());
    let bytes = writer.into_inner().unwrap();
    let reader = StreamReader::try_new(&bytes[..], None).unwrap();
    let (schema, batches): (_, Vec<_>) = (reader.schema(), reader.map(|it| it.unwrap()).collect());
    for column in batches.iter().flat_map(RecordBatch::columns) {
        if let (Some(decimals), DataType::Decimal128(digits, _)) =
            (column.as_primitive_opt::<Decimal128Type>(), column.data_type())
        {
            decimals.validate_decimal_precision(*digits).unwrap();
        }
    }
    Plan::from_batches(schema, batches).unwrap()
}

/// A scan of one batch.
pub(crate) fn table<const N: usize>(columns: [(&str, ArrayRef); N]) -> Plan {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    Plan::from_batches(batch.schema(), vec![batch]).unwrap()
}
