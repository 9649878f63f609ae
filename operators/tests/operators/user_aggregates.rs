//! Aggregates of the embedder's own get all that the built-in ones do.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int32Array, Int64Array, ListArray};
use arrow::datatypes::{DataType, Field, Int64Type};
use photic_expr::Dialect;
use photic_kernels::context::ExecutionOptions;
use photic_operators::{
    AggregateExpr, AggregateFunction, ArrowAggregate, Error, Executor, MemoryBudget,
    PhasedAggregate, Plan, Result, col, lit, sum,
};
use photic_reference::{difference, rows_of};

use crate::harness::{executor, table, through_ipc};

/// The sum of `a * b`, the long way: it keeps every product until the end.
#[derive(Clone, Copy, PartialEq)]
enum Dot {
    Honest,
    OfAnotherType,
    Panicking,
}

impl ArrowAggregate for Dot {
    type State = Vec<i64>;

    fn name(&self) -> &str {
        "dot"
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        match arguments {
            [DataType::Int64, DataType::Int64] => Ok(DataType::Int64),
            _ => Err(Error::external("dot takes two Int64s; cast them")),
        }
    }

    fn state_fields(&self, _: &[DataType]) -> Vec<Field> {
        vec![Field::new_list("products", Field::new_list_field(DataType::Int64, true), false)]
    }

    fn update(
        &self,
        states: &mut [Vec<i64>],
        groups: &[usize],
        arguments: &[ArrayRef],
    ) -> Result<()> {
        let [a, b] = [0, 1].map(|at| arguments[at].as_primitive::<Int64Type>());
        for ((&group, a), b) in groups.iter().zip(a).zip(b) {
            states[group].extend(a.zip(b).map(|(a, b)| a * b));
        }
        Ok(())
    }

    fn merge(&self, states: &mut [Vec<i64>], groups: &[usize], columns: &[ArrayRef]) -> Result<()> {
        for (&group, products) in groups.iter().zip(columns[0].as_list::<i32>().iter()) {
            states[group].extend(products.unwrap().as_primitive::<Int64Type>().values());
        }
        Ok(())
    }

    fn to_columns(&self, states: Vec<Vec<i64>>, _: &[Field]) -> Result<Vec<ArrayRef>> {
        assert!(*self != Self::Panicking, "oh no");
        let lists = states.into_iter().map(|products| Some(products.into_iter().map(Some)));
        Ok(vec![Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(lists))])
    }

    fn finish(&self, columns: &[ArrayRef]) -> Result<ArrayRef> {
        if *self == Self::OfAnotherType {
            return Ok(Arc::new(Int32Array::new_null(columns[0].len())));
        }
        let total = |products: ArrayRef| arrow::compute::sum(products.as_primitive::<Int64Type>());
        Ok(Arc::new(Int64Array::from_iter(columns[0].as_list::<i32>().iter().map(|it| total(it?)))))
    }

    fn heap_bytes(&self, state: &Vec<i64>) -> usize {
        state.capacity() * size_of::<i64>()
    }
}

fn pairs(rows: i64) -> Plan {
    let column = |value: fn(i64) -> Option<i64>| {
        Arc::new(Int64Array::from_iter((0..rows).map(value))) as ArrayRef
    };
    table([
        ("k", column(|row| Some(row * 7 % 101))),
        ("a", column(|row| Some(row % 5))),
        ("b", column(|row| (row % 3 > 0).then_some(row % 4))),
    ])
}

fn dot(kind: Dot) -> AggregateExpr {
    AggregateExpr::call(AggregateFunction::from_arrow(kind), [col("a"), col("b")])
}

fn cramped(threads: usize) -> Executor {
    let mut options = ExecutionOptions::default();
    (options.batch_rows, options.spill_above) = (200, Some(2000));
    executor(threads).with_options(options)
}

#[test]
fn it_is_filtered_deduplicated_spilled_and_run_in_phases() -> Result<()> {
    let dialect = Dialect::default().with_aggregate(AggregateFunction::from_arrow(Dot::Honest));
    let (input, ours) =
        (pairs(3000).with_dialect(dialect), AggregateExpr::function("DOT", [col("a"), col("b")]));
    let (theirs, is_low) = (sum(col("a") * col("b")), col("k").lt(lit(50)));
    let once_each = input.clone().aggregate([col("k"), col("a"), col("b")], [])?;
    let cases = [
        (ours.clone(), input.clone(), theirs.clone()),
        (ours.clone().filter(is_low.clone()), input.clone(), theirs.clone().filter(is_low)),
        (ours.distinct(), once_each, theirs),
    ];
    for (ours, rows, theirs) in cases {
        let expected = photic_reference::run(&rows.aggregate([col("k")], [theirs])?)?;
        let whole = input.clone().aggregate([col("k")], [ours])?;
        let phases = PhasedAggregate::of(&whole)?;
        for executor in [executor(0), cramped(3)] {
            let states = executor.collect(&phases.partial(input.clone())?)?;
            for plan in [whole.clone(), phases.finish(through_ipc(phases.state_schema(), &states))?]
            {
                assert_eq!(
                    difference(&expected, &rows_of(&executor.collect(&plan)?)),
                    None,
                    "{plan}"
                );
            }
        }
    }
    Ok(())
}

#[test]
fn what_its_states_hold_counts_against_the_budget() -> Result<()> {
    let executor = executor(0).with_memory(MemoryBudget::new(8 << 20));
    let stream = executor.run(&pairs(900_000).aggregate([col("k")], [dot(Dot::Honest)])?)?;
    let profile = stream.profile();
    assert_eq!(rows_of(&stream.blocking().collect::<Result<Vec<_>>>()?).len(), 101);
    assert!(profile.spilled_bytes() > 0);
    Ok(())
}

#[test]
fn one_that_breaks_its_word_is_an_error() -> Result<()> {
    let narrow = AggregateExpr::call(AggregateFunction::from_arrow(Dot::Honest), [col("a")]);
    assert_eq!(
        pairs(1).aggregate([], [narrow]).unwrap_err().to_string(),
        "dot takes two Int64s; cast them"
    );
    for (kind, message) in [(Dot::OfAnotherType, "aggregate `dot` gave"), (Dot::Panicking, "oh no")]
    {
        for executor in [executor(0), cramped(2)] {
            let error =
                executor.collect(&pairs(1000).aggregate([col("k")], [dot(kind)])?).unwrap_err();
            assert!(error.to_string().contains(message), "{error}");
        }
    }
    Ok(())
}
