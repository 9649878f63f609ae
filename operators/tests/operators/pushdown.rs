//! What an embedder's source is asked for, and that its answer changes no result.

use std::sync::{Arc, Mutex};

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use arrow::datatypes::SchemaRef;
use futures::{StreamExt, stream};
use photic_expr::Value;
use photic_operators::FilterPushdown::{Exact, Inexact, Unsupported};
use photic_operators::{
    BatchStream, Comparison, FilterPushdown, Plan, Pushdown, Result, Source, SourceFilter, col, lit,
};
use photic_reference::{difference_in_order, rows_of};

use crate::harness::executor;

/// The numbers `n` below 100, and ten times each. An inexact filter lets every multiple of 7 by.
#[derive(Debug)]
struct Numbers {
    answer: FilterPushdown,
    asked: Mutex<Option<Pushdown>>,
}

fn batch(numbers: &[i64]) -> RecordBatch {
    let times = |factor| Arc::new(Int64Array::from_iter_values(numbers.iter().map(|n| n * factor)));
    RecordBatch::try_from_iter([("n", times(1) as ArrayRef), ("tens", times(10))]).unwrap()
}

impl Source for Numbers {
    fn schema(&self) -> SchemaRef {
        batch(&[]).schema()
    }

    fn is_ordered(&self) -> bool {
        true
    }

    fn filter_pushdown(&self, filter: &SourceFilter) -> FilterPushdown {
        assert!(!filter.expr().can_fail());
        if matches!(filter.as_comparison(), Some((0, ..))) { self.answer } else { Unsupported }
    }

    fn scan(&self, columns: &[usize]) -> Result<BatchStream> {
        self.scan_with(&Pushdown::of_columns(columns))
    }

    fn scan_with(&self, pushdown: &Pushdown) -> Result<BatchStream> {
        *self.asked.lock().unwrap() = Some(pushdown.clone());
        let passes = |n: &i64| {
            let mut tests = pushdown.filters.iter().map(|filter| filter.as_comparison().unwrap());
            let n = Value::Int((*n).into());
            tests
                .all(|(_, comparison, bound)| comparison.accepts(n.compare(bound.value()).unwrap()))
        };
        let kept = (0..100).filter(|n| passes(n) || self.answer == Inexact && n % 7 == 0);
        let kept: Vec<_> = kept.take(pushdown.limit.unwrap_or(usize::MAX)).collect();
        Ok(stream::iter([Ok(batch(&kept).project(&pushdown.columns)?)]).boxed())
    }
}

/// Checks the rows of `query` against the row executor's, and returns what the source was asked.
fn asked(answer: FilterPushdown, query: impl Fn(Plan) -> Result<Plan>) -> Result<Pushdown> {
    let source = Arc::new(Numbers { answer, asked: Mutex::default() });
    let plan = query(Plan::scan(source.clone())?)?;
    let expected = photic_reference::run(&plan)?;
    assert!(!expected.is_empty());
    assert_eq!(difference_in_order(&expected, &rows_of(&executor(2).collect(&plan)?)), None);
    Ok(source.asked.lock().unwrap().take().unwrap())
}

#[test]
fn only_an_exact_filter_spares_its_column_and_lets_a_limit_through() -> Result<()> {
    let query =
        |plan: Plan| plan.filter(lit(40).lt(col("n")))?.project([col("tens")])?.offset(2)?.limit(3);
    let summary = |it: Pushdown| (it.columns, it.filters.len(), it.limit);
    assert_eq!(summary(asked(Exact, query)?), (vec![1], 1, Some(5)));
    assert_eq!(summary(asked(Inexact, query)?), (vec![0, 1], 1, None));
    assert_eq!(summary(asked(Unsupported, query)?), (vec![0, 1], 0, None));

    let filters = asked(Exact, query)?.filters;
    let (column, comparison, bound) = filters[0].as_comparison().unwrap();
    assert_eq!((column, comparison, bound.value()), (0, Comparison::Gt, &Value::Int(40)));
    Ok(())
}

#[test]
fn a_condition_that_can_fail_stays_with_photic() -> Result<()> {
    let condition = col("n").gt(lit(0)).and((lit(1000) / col("tens")).lt(lit(5)));
    for answer in [Exact, Inexact, Unsupported] {
        let pushdown = asked(answer, |plan| plan.filter(condition.clone())?.limit(4))?;
        assert_eq!(
            (pushdown.filters.len(), pushdown.limit),
            (usize::from(answer != Unsupported), None)
        );
    }
    Ok(())
}

#[test]
fn a_limit_stops_at_a_sort() -> Result<()> {
    assert_eq!(asked(Exact, |plan| plan.sort([col("n").desc()])?.limit(4))?.limit, None);
    Ok(())
}

#[test]
fn a_source_that_accepts_a_filter_and_ignores_it_is_an_error() -> Result<()> {
    #[derive(Debug)]
    struct Forgetful;

    impl Source for Forgetful {
        fn schema(&self) -> SchemaRef {
            batch(&[]).schema()
        }

        fn filter_pushdown(&self, _: &SourceFilter) -> FilterPushdown {
            Exact
        }

        fn scan(&self, columns: &[usize]) -> Result<BatchStream> {
            Ok(stream::iter([Ok(batch(&[1, 2]).project(columns)?)]).boxed())
        }
    }

    let plan = Plan::scan(Arc::new(Forgetful))?.filter(col("n").gt(lit(1)))?;
    let error = executor(1).collect(&plan).unwrap_err().to_string();
    assert!(error.ends_with("implement its `scan_with`"), "{error}");
    Ok(())
}
