//! Random expressions give what the row executor gives, in every encoding and width.

use arrow::array::{
    BooleanArray, Date32Array, Int32Array, Int64Array, RecordBatch, RecordBatchOptions, StringArray,
};
use arrow::compute::kernels::{comparison, temporal};
use arrow::datatypes::{DataType, Field, Schema};
use photic_expr::{DatePart, col, lit};
use photic_expr::{Evaluator, Op, Predicate, TypedExpr};
use photic_kernels::context::{Context, ExecutionOptions, FastPath};
use photic_kernels::vector::{Batch, Bitmap};
use photic_kernels::{Result, SimdLevel};
use photic_reference::random::check_seeds;
use photic_reference::random::{pick, random_column, random_mask, random_text};
use photic_reference::values_of;
use photic_reference::{Row, Value, evaluate_each, rows_of};
use rand::RngExt;
use rand::rngs::StdRng;

use crate::harness::{array, evaluate, select, table};
use crate::trees::{KINDS, Kind, Trees};

/// One batch in both engines' forms.
struct Input {
    cx: Context,
    schema: Schema,
    batch: Batch,
    rows: Vec<Row>,
}

impl Input {
    fn new(rng: &mut StdRng, types: &[DataType]) -> Self {
        let options = ExecutionOptions::default().with_simd(pick(rng, &SimdLevel::available()));
        let cx = Context::new(match rng.random_range(0..6) {
            0 => options.without(FastPath::DictionaryEvaluation),
            1 => options.without(FastPath::NarrowValues),
            _ => options,
        });
        let len = pick(rng, &[0, 1, 30, 30, 64, 100]);
        let (columns, arrays): (Vec<_>, Vec<_>) =
            types.iter().map(|t| random_column(rng, &cx, t, len)).unzip();
        let field = |(at, data_type): (usize, &DataType)| {
            Field::new(format!("`{at}: {data_type}`"), data_type.clone(), true)
        };
        let schema = Schema::new(types.iter().enumerate().map(field).collect::<Vec<_>>());
        let options = RecordBatchOptions::new().with_row_count(Some(len));
        let table = RecordBatch::try_new_with_options(schema.clone().into(), arrays, &options);
        Self {
            cx,
            schema,
            batch: Batch { columns, len, selection: None },
            rows: rows_of(&[table.unwrap()]),
        }
    }

    /// The oracle's result for each row, once it has been held against `can_fail`.
    fn expected(&self, expr: &TypedExpr) -> Vec<Result<Value>> {
        let results = evaluate_each(expr, &self.rows);
        if let Some(error) = results.iter().find_map(|result| result.as_ref().err()) {
            assert!(
                expr.can_fail(),
                "{} was said not to fail: {error}",
                expr.display(&self.schema)
            );
        }
        results
    }

    fn only(&self, rows: &Bitmap) -> Batch {
        let mut batch = Batch { selection: Some(rows.clone()), ..self.batch.clone() };
        batch.compact(&self.cx).unwrap();
        batch
    }
}

#[test]
fn values_match_the_row_executor() {
    check_seeds(1500, |rng| {
        let mut trees = Trees::new(rng);
        let exprs = [(); 2].map(|()| {
            let (kind, depth) = (pick(trees.rng, &KINDS), pick(trees.rng, &[1, 1, 2, 3]));
            trees.tree(kind, depth)
        });
        let input = Input::new(trees.rng, &trees.columns);
        let (cx, text) =
            (&input.cx, exprs.each_ref().map(|e| e.display(&input.schema).to_string()));
        let expected = exprs.each_ref().map(|expr| input.expected(expr));
        let sound: Bitmap =
            (0..input.batch.len).map(|row| expected.iter().all(|e| e[row].is_ok())).collect();
        let mut evaluator = Evaluator::new(&exprs).unwrap();

        if !sound.all() {
            let outcome = evaluator.evaluate(cx, &input.batch, &mut Vec::new());
            assert!(
                outcome.is_err(),
                "{text:?} missed {:?}",
                expected.iter().flatten().find(|e| e.is_err())
            );
        }

        // Later batches meet the same dictionaries, and what was remembered about them.
        for rows in [sound.and(cx, &random_mask(rng, sound.len())), sound.clone(), sound] {
            let mut out = Vec::new();
            evaluator
                .evaluate(cx, &input.only(&rows), &mut out)
                .unwrap_or_else(|e| panic!("{text:?}: {e}"));
            for at in 0..exprs.len() {
                let actual = values_of(
                    &out[at].flatten(cx).unwrap().export(cx, exprs[at].data_type()).unwrap(),
                );
                assert_eq!(actual.len(), rows.count());
                for (actual, row) in actual.iter().zip(rows.ones()) {
                    assert_eq!(
                        actual,
                        expected[at][row].as_ref().unwrap(),
                        "{} on {:?}",
                        text[at],
                        input.rows[row]
                    );
                }
            }
        }
    });
}

#[test]
fn selections_match_the_row_executor() {
    check_seeds(700, |rng| {
        let mut trees = Trees::new(rng);
        let terms = (0..trees.rng.random_range(1..4)).map(|_| trees.tree(Kind::Truth, 2)).collect();
        let expr = TypedExpr::call(pick(trees.rng, &[Op::And, Op::And, Op::Or]), terms).unwrap();
        let input = Input::new(trees.rng, &trees.columns);
        let (cx, text) = (&input.cx, expr.display(&input.schema));
        let [yes, no] = [true, false].map(|bit| TypedExpr::literal(bit.into()));
        let expected =
            input.expected(&TypedExpr::call(Op::Case, vec![expr.clone(), yes, no]).unwrap());
        let sound: Bitmap = expected.iter().map(Result::is_ok).collect();
        let mut predicate = Predicate::new(&expr).unwrap();

        // The early filter keeps the rows that pass or fail. If none fails, it keeps no others.
        let mut early = Predicate::new(&expr.as_early_filter().unwrap()).unwrap();
        let kept = early.select(cx, &input.batch).unwrap();
        for (row, expected) in expected.iter().enumerate() {
            let is_needed = !matches!(expected, Ok(Value::Bool(false)));
            assert!(kept.get(row) || !is_needed, "{text} dropped {:?}", input.rows[row]);
            assert!(
                is_needed || !kept.get(row) || !sound.all(),
                "{text} kept {:?}",
                input.rows[row]
            );
        }
        assert_eq!(predicate.select(cx, &input.batch).is_ok(), sound.all(), "{text}");

        // The rows that would fail stay in the batch, but outside its selection.
        for rows in [sound.and(cx, &random_mask(rng, sound.len())), sound.clone(), sound] {
            let batch = Batch {
                selection: Some(rows.clone()).filter(|rows| !rows.all()),
                ..input.batch.clone()
            };
            let selected = predicate.select(cx, &batch).unwrap_or_else(|e| panic!("{text}: {e}"));
            for (row, expected) in expected.iter().enumerate() {
                let wanted = rows.get(row) && matches!(expected, Ok(Value::Bool(true)));
                assert_eq!(selected.get(row), wanted, "{text} on {:?}", input.rows[row]);
            }
        }
    });
}

#[test]
fn constant_patterns_match_as_in_arrow() {
    check_seeds(400, |rng| {
        let is_ascii = rng.random();
        let texts = StringArray::from_iter_values((0..100).map(|_| random_text(rng, is_ascii)));
        let pieces =
            ["%", "%", "%", "_", "a", "b", "ab", "abababab", "A", "é", "\\%", "\\_", "\\\\", "\0"];
        let pattern: String = (0..rng.random_range(0..6)).map(|_| pick(rng, &pieces)).collect();
        let (input, scalar) =
            (table([("text", array(texts.clone()))]), StringArray::new_scalar(&pattern));
        let rows = |matches: BooleanArray| matches.values().set_indices().collect::<Vec<_>>();
        let like = select(&input, col("text").like(lit(&*pattern))).unwrap();
        assert_eq!(like, rows(comparison::like(&texts, &scalar).unwrap()), "{pattern:?}");
        let ilike = select(&input, col("text").ilike(lit(&*pattern))).unwrap();
        assert_eq!(ilike, rows(comparison::ilike(&texts, &scalar).unwrap()), "{pattern:?}");
    });
}

#[test]
fn division_by_a_constant_is_exact() {
    check_seeds(300, |rng| {
        // Dividends next to a multiple of the divisor, and at the ends, show any rounding error.
        let largest = pick(rng, &[i32::MAX.into(), i64::MAX]);
        let any = rng.random_range(1..=largest) >> rng.random_range(0..31);
        let divisor = pick(rng, &[any, any, 1 << any.max(1).ilog2(), largest, 7]).max(1);
        let multiple = largest / divisor * divisor;
        let dividends = [!largest, -multiple, 1 - multiple, -1, 0, multiple - 1, multiple, largest];
        let column = |values: [i64; 8]| {
            let narrow = values.map(|value| value as i32).to_vec();
            let ints = if largest == i64::MAX {
                array(Int64Array::from(values.to_vec()))
            } else {
                array(Int32Array::from(narrow))
            };
            table([("n", ints)])
        };
        let printed = |values| evaluate(&column(values), col("n")).unwrap();
        let computed = |expr| evaluate(&column(dividends), expr).unwrap();
        assert_eq!(computed(col("n") / lit(divisor)), printed(dividends.map(|n| n / divisor)));
        assert_eq!(computed(col("n") % lit(divisor)), printed(dividends.map(|n| n % divisor)));
    });
}

#[test]
fn the_calendar_is_right_around_leap_years_and_centuries() {
    // Five years from 1599, 1899, 1969 and 1999, and from the year before year zero.
    let starts = [-135_505, -25_932, -365, 10_592, -719_893];
    let days = Date32Array::from_iter_values(starts.into_iter().flat_map(|day| day..day + 1830));
    let input = table([("day", array(days.clone()))]);
    for (ours, arrows) in [
        (DatePart::Year, temporal::DatePart::Year),
        (DatePart::Month, temporal::DatePart::Month),
        (DatePart::Day, temporal::DatePart::Day),
        (DatePart::DayOfYear, temporal::DatePart::DayOfYear),
    ] {
        let expected = table([("part", temporal::date_part(&days, arrows).unwrap())]);
        assert!(
            evaluate(&input, col("day").date_part(ours)).unwrap()
                == evaluate(&expected, col("part")).unwrap(),
            "{ours:?}"
        );
    }
}
