//! Operators of the embedder's own.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int32Array, Int64Array, RecordBatch};
use arrow::compute::concat_batches;
use arrow::datatypes::{Int64Type, SchemaRef};
use photic_kernels::context::ExecutionOptions;
use photic_operators::{
    Error, Executor, ExtensionOperator, JoinKind, MemoryBudget, OperatorContext, OperatorInstance,
    Plan, Reservation, Result, SpillFile, SpilledBatches, col, count_all, lit, sum,
};

use crate::harness::{executor, table};

type Push = fn(&mut Instance, RecordBatch) -> Result<Option<RecordBatch>>;

/// Does `push` with each batch, and at the end returns a row of the `total` and then what is held.
#[derive(Debug)]
struct Custom {
    is_parallel: bool,
    push: Push,
}

struct Instance {
    push: Push,
    total: Option<i64>,
    held: VecDeque<RecordBatch>,
    spilled: Vec<SpilledBatches>,
    memory: Reservation,
    context: OperatorContext,
}

impl ExtensionOperator for Custom {
    fn name(&self) -> String {
        "custom".into()
    }

    fn schema(&self, input: &SchemaRef) -> Result<SchemaRef> {
        input.index_of("x")?;
        Ok(batch([]).schema())
    }

    fn is_parallel(&self) -> bool {
        self.is_parallel
    }

    fn start(&self, context: &OperatorContext) -> Result<Box<dyn OperatorInstance>> {
        let (push, memory, context) = (self.push, context.reservation(), context.clone());
        let (held, spilled) = Default::default();
        Ok(Box::new(Instance { push, total: Some(0), held, spilled, memory, context }))
    }
}

impl OperatorInstance for Instance {
    fn push(&mut self, batch: RecordBatch) -> Result<Option<RecordBatch>> {
        (self.push)(self, batch)
    }

    fn finish(&mut self) -> Result<Option<RecordBatch>> {
        self.held.extend(self.spilled.pop().map_or(Ok(Vec::new()), |batches| batches.read())?);
        Ok(self.total.take().map(|total| batch([total])).or_else(|| self.held.pop_front()))
    }
}

fn batch(values: impl IntoIterator<Item = i64>) -> RecordBatch {
    let values: ArrayRef = Arc::new(Int64Array::from_iter_values(values));
    RecordBatch::try_from_iter([("x", values)]).unwrap()
}

fn ints(batch: &RecordBatch) -> &[i64] {
    batch.column(0).as_primitive::<Int64Type>().values()
}

/// The numbers below `rows`, in many batches.
fn numbers(rows: i64) -> Plan {
    let batches = (0..rows).step_by(1000).map(|first| batch(first..rows.min(first + 1000)));
    Plan::from_batches(batch([]).schema(), batches.collect()).unwrap()
}

fn values(executor: &Executor, plan: &Plan) -> Result<Vec<i64>> {
    Ok(executor.collect(plan)?.iter().flat_map(ints).copied().collect())
}

fn executors() -> impl Iterator<Item = Executor> {
    let mut options = ExecutionOptions::default();
    options.batch_rows = 300;
    [0, 1, 3].into_iter().map(move |threads| executor(threads).with_options(options))
}

fn running_total() -> Arc<Custom> {
    let push: Push = |instance, rows| {
        let total = instance.total.as_mut().unwrap();
        Ok(Some(batch(ints(&rows).iter().map(|x| {
            *total += x;
            *total
        }))))
    };
    Arc::new(Custom { is_parallel: false, push })
}

#[test]
fn one_instance_sees_every_row_in_order_and_nothing_moves_across_it() -> Result<()> {
    let sorted = numbers(100_000).sort([col("x").desc()])?;
    let plan = sorted.apply(running_total())?.filter((col("x") % lit(2)).eq(lit(0)))?;
    let totals = (0..100_000).rev().chain([0]).scan(0, |total, x| {
        *total += x;
        Some(*total)
    });
    let expected: Vec<_> = totals.filter(|total| total % 2 == 0).collect();
    for executor in executors() {
        assert!(values(&executor, &plan)? == expected);
        assert_eq!(values(&executor, &plan.clone().offset(1)?.limit(2)?)?, expected[1..3]);
    }
    Ok(())
}

#[test]
fn an_instance_finishes_even_if_no_row_reaches_it() -> Result<()> {
    let none = numbers(10).join(numbers(0), JoinKind::Semi, [(col("x"), col("x"))])?;
    for executor in executors() {
        for input in [numbers(0), numbers(10).limit(0)?, none.clone()] {
            assert_eq!(values(&executor, &input.apply(running_total())?)?, [0]);
        }
    }
    Ok(())
}

#[test]
fn parallel_instances_stream_and_then_all_finish() -> Result<()> {
    // Twice the rows, which is more than a batch, and their sum again at the end.
    let push: Push = |instance, rows| {
        *instance.total.as_mut().unwrap() += ints(&rows).iter().sum::<i64>();
        Ok(Some(concat_batches(&rows.schema(), [&rows, &rows])?))
    };
    let input = numbers(50_000).union(numbers(200_000).sort([col("x")])?.limit(50_000)?)?;
    let thrice = input.apply(Arc::new(Custom { is_parallel: true, push }))?;
    let joined = numbers(1).project([lit(1).alias("one")])?.cross_join(thrice)?;
    let plan = joined.aggregate([], [sum(col("x"))])?;
    for executor in executors() {
        assert_eq!(values(&executor, &plan)?, [6 * (0..50_000).sum::<i64>()]);
    }
    Ok(())
}

const LIMIT: usize = 16 << 20;

/// Holds every row, and takes each to need `BYTES`.
fn hoard<const BYTES: usize>(
    instance: &mut Instance,
    rows: RecordBatch,
) -> Result<Option<RecordBatch>> {
    let held = instance.held.iter().chain([&rows]).map(RecordBatch::num_rows).sum::<usize>();
    instance.memory.require("the hoard", held * BYTES)?;
    instance.held.push_back(rows);
    Ok(None)
}

#[test]
fn held_rows_count_against_the_budget() -> Result<()> {
    let executor = executor(0).with_memory(MemoryBudget::new(LIMIT));
    let hoarded =
        |rows| numbers(rows).apply(Arc::new(Custom { is_parallel: false, push: hoard::<1000> }));
    assert_eq!(
        values(&executor, &hoarded(10_000)?)?,
        Vec::from_iter([0].into_iter().chain(0..10_000))
    );
    let error = values(&executor, &hoarded(20_000)?).unwrap_err();
    assert!(matches!(error, Error::OutOfMemory { what: "the hoard", .. }), "{error}");
    assert_eq!(executor.memory().reserved(), 0);
    Ok(())
}

#[test]
fn a_sort_spills_before_an_operator_is_refused() -> Result<()> {
    let executor = executor(0).with_memory(MemoryBudget::new(LIMIT));
    let spilled = |push: Push| -> Result<u64> {
        let hoarded = numbers(1000).apply(Arc::new(Custom { is_parallel: false, push }))?;
        let stream = executor.run(&numbers(200_000).union(hoarded)?.sort([col("x")])?)?;
        let profile = stream.profile();
        assert_eq!(
            stream.blocking().map(|batch| batch.unwrap().num_rows()).sum::<usize>(),
            201_001
        );
        Ok(profile.spilled_bytes())
    };
    assert_eq!(spilled(hoard::<1>)?, 0);
    assert!(spilled(hoard::<12_000>)? > 0);
    Ok(())
}

#[test]
fn an_operator_can_spill_for_itself() -> Result<()> {
    let push: Push = |instance, rows| {
        let file = SpillFile::create(instance.context.spill_dir())?;
        instance.spilled.extend([file.write(&[])?, file.write(&[rows.clone(), rows])?]);
        Ok(None)
    };
    let twice = numbers(1000).apply(Arc::new(Custom { is_parallel: true, push }))?;
    assert_eq!(values(&executor(1), &twice.aggregate([], [count_all()])?)?, [2001]);
    Ok(())
}

#[test]
fn an_operator_that_breaks_its_word_is_an_error() -> Result<()> {
    let other = table([("y", Arc::new(Int32Array::from(vec![1])))]);
    assert!(other.apply(running_total()).is_err());

    let narrow: Push = |_, _| {
        Ok(Some(RecordBatch::try_from_iter([("x", Arc::new(Int32Array::from(vec![1])) as _)])?))
    };
    let panics: Push = |_, _| panic!("oh no");
    for executor in executors() {
        for (push, message) in [(narrow, "make its batches match its schema"), (panics, "oh no")] {
            let plan = numbers(10).apply(Arc::new(Custom { is_parallel: true, push }))?;
            let error = values(&executor, &plan).unwrap_err().to_string();
            assert!(error.contains(message), "{error}");
        }
    }
    Ok(())
}
