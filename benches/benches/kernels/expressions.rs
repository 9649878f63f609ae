//! Whole expressions through the evaluator, beside the Arrow kernels that a host would call.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, Date32Array, Decimal128Array, Int32Array, Int64Array, RecordBatch, StringArray,
    StringViewArray,
};
use arrow::compute::kernels::{boolean, cmp, comparison, numeric, temporal, zip};
use criterion::Criterion;
use photic_expr::Evaluator;
use photic_expr::{DatePart, Expr, col, lit};
use photic_kernels::context::{Context, ExecutionOptions};
use photic_kernels::vector::{Batch, Flat};
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use crate::{ROWS, Race, column};

const WORDS: [&str; 16] = [
    "amber", "basin", "current", "drift", "estuary", "fathom", "glacier", "harbour", "inlet",
    "jetty", "kelp", "lagoon", "meander", "narrows", "outflow", "plankton",
];

fn phrase(rng: &mut StdRng, words: usize) -> String {
    WORDS.sample(rng, words).copied().collect::<Vec<_>>().join(" ")
}

fn table() -> RecordBatch {
    let decimals = |seed, below| -> ArrayRef {
        let values = Decimal128Array::from(column(seed, |rng| rng.random_range(0..below)));
        Arc::new(values.with_precision_and_scale(15, 2).unwrap())
    };
    // Views into one buffer, as a Parquet page gives them.
    let text = |seed, words| -> ArrayRef {
        let values = StringArray::from(column(seed, |rng| phrase(rng, words)));
        Arc::new(StringViewArray::from(&values))
    };
    RecordBatch::try_from_iter([
        ("price", decimals(1, 10_000_000)),
        ("rate", decimals(2, 100)),
        ("day", Arc::new(Date32Array::from(column(3, |rng| rng.random_range(8000..12_000))))),
        ("count", Arc::new(Int32Array::from(column(4, |rng| rng.random_range(0..1000))))),
        ("id", Arc::new(Int64Array::from(column(5, |rng| rng.random_range(0..1 << 40))))),
        ("word", text(6, 1)),
        ("note", text(7, 6)),
    ])
    .unwrap()
}

/// Enters the evaluator at each level. Columns are as narrow as a scan would deliver them.
fn race<'a>(criterion: &'a mut Criterion, name: &str, table: &RecordBatch, expr: Expr) -> Race<'a> {
    let import = |array| {
        let flat = Flat::import(&Context::default(), array).unwrap();
        Flat::from(flat.values.narrowed(&Context::default())).into()
    };
    let batch =
        Batch { columns: table.columns().iter().map(import).collect(), len: ROWS, selection: None };
    let mut evaluator = Evaluator::new(&[expr.bind(&table.schema()).unwrap()]).unwrap();
    let (mut out, mut race) = (Vec::new(), Race::new(criterion, name));
    for level in photic_kernels::SimdLevel::available() {
        let mut options = ExecutionOptions::default();
        options.simd = level;
        let mut cx = Context::new(options);
        race.enter(level.name(), || {
            out.clear();
            cx.reset_arena();
            evaluator.evaluate(&cx, &batch, &mut out).unwrap();
        });
    }
    race
}

pub(crate) fn run(criterion: &mut Criterion) {
    let table = &table();
    let [price, rate, day, count, id, word, note] = table.columns() else { unreachable!() };
    let text = StringViewArray::new_scalar;

    let one = arrow::array::Scalar::new(
        Decimal128Array::from(vec![1]).with_precision_and_scale(10, 0).unwrap(),
    );
    race(criterion, "decimal_product", table, col("price") * (lit(1) - col("rate")))
        .enter("arrow", || numeric::mul(price, &numeric::sub(&one, rate).unwrap()));
    race(criterion, "divide_by_constant", table, col("id") / lit(1000))
        .enter("arrow", || numeric::div(id, &Int64Array::new_scalar(1000)));
    race(criterion, "year", table, col("day").date_part(DatePart::Year))
        .enter("arrow", || temporal::date_part(day, temporal::DatePart::Year));

    let [zero, half] = [0, 500].map(Int32Array::new_scalar);
    race(criterion, "case", table, Expr::case([(col("count").lt(lit(500)), col("count"))], lit(0)))
        .enter("arrow", || zip::zip(&cmp::lt(count, &half).unwrap(), count, &zero));

    let [kelp, lagoon] = ["kelp", "lagoon"].map(text);
    race(criterion, "string_equals", table, col("word").eq(lit("kelp")))
        .enter("arrow", || cmp::eq(word, &kelp));
    race(criterion, "string_less_than", table, col("note").lt(lit("kelp")))
        .enter("arrow", || cmp::lt(note, &kelp));
    race(criterion, "string_in_list", table, col("word").in_list(["kelp", "lagoon"]))
        .enter("arrow", || {
            boolean::or(&cmp::eq(word, &kelp).unwrap(), &cmp::eq(word, &lagoon).unwrap())
        });

    for (name, pattern) in [
        ("like_prefix", "harbour%"),
        ("like_suffix", "%harbour"),
        ("like_contains", "%kelp lagoon%"),
        ("like_contains_often", "%kelp%"),
        ("like_segments", "%kelp%lagoon%"),
    ] {
        let scalar = text(pattern);
        race(criterion, name, table, col("note").like(lit(pattern)))
            .enter("arrow", || comparison::like(note, &scalar));
    }
    let pattern = text("%KELP%");
    race(criterion, "ilike_contains", table, col("note").ilike(lit("%KELP%")))
        .enter("arrow", || comparison::ilike(note, &pattern));

    race(criterion, "substring", table, col("note").substring(lit(3), lit(8)));
    race(criterion, "length", table, col("note").length());
    race(criterion, "upper", table, col("note").upper());
}
