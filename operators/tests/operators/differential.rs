//! Photic against the row executor, on random plans run in random ways.
//!
//! `PHOTIC_SEEDS=0..100000` runs those seeds in place of each test's first few, and
//! `PHOTIC_SEEDS=17` replays one.

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use photic_expr::{Op, TypedExpr};
use photic_plan::{Node, PhasedAggregate, Plan, SortColumn};
use photic_reference::{Row, difference, difference_in_order, rows_of};

use crate::generate::{Generator, Relation, Step};
use crate::harness::{Way, through_ipc};

/// Failures to report before a test gives up.
const MOST_FAILURES: usize = 5;

fn seeds(default: u64) -> Range<u64> {
    let Ok(text) = std::env::var("PHOTIC_SEEDS") else { return 0..default };
    let parse = |text: &str| text.parse().expect("PHOTIC_SEEDS is a seed, or a range like 0..100");
    text.split_once("..")
        .map_or_else(|| parse(&text)..parse(&text) + 1, |(a, b)| parse(a)..parse(b))
}

fn for_seeds(default: u64, mut test: impl FnMut(u64)) {
    let fails = |&seed: &u64| {
        let failed = catch_unwind(AssertUnwindSafe(|| test(seed))).is_err();
        if failed {
            eprintln!("replay the failure above with PHOTIC_SEEDS={seed}");
        }
        failed
    };
    let failed: Vec<_> = seeds(default).filter(fails).take(MOST_FAILURES).collect();
    assert!(failed.is_empty(), "seeds {failed:?} failed");
}

fn way(generator: &mut Generator, optimize: bool) -> Way {
    let (threads, options) = generator.settings();
    Way { threads, options, optimize }
}

/// Runs a plan as it is and optimized, and panics with all that is known if either is wrong.
fn check(generator: &mut Generator, relation: &Relation) {
    for optimize in [false, true] {
        let way = way(generator, optimize);
        let Some(fault) = fault(way, relation) else { continue };
        let plan = &relation.plan;
        let optimized = optimize.then(|| way.executor().optimize(plan).ok()).flatten();
        let optimized = optimized.map(|plan| format!("optimized:\n{plan}")).unwrap_or_default();
        panic!("{fault}\n{way:?}\n{}\n{plan}\n{optimized}", plan.schema());
    }
}

fn fault(way: Way, expected: &Relation) -> Option<String> {
    let actual = match way.run(&expected.plan) {
        Ok(rows) => rows,
        Err(error) => return Some(format!("unexpected error: {error}")),
    };
    match expected.plan.node() {
        _ if expected.is_ordered => difference_in_order(&expected.rows, &actual),
        Node::Sort { input, keys, .. } => {
            difference_in_order(&keys_of(&expected.rows, keys), &keys_of(&actual, keys))
                .or_else(|| stranger(input, &actual))
        }
        Node::Limit { input, .. } => {
            let counts = [&expected.rows, &actual].map(Vec::len);
            (counts[0] != counts[1])
                .then(|| format!("expected and found {counts:?} rows"))
                .or_else(|| stranger(input, &actual))
        }
        _ => difference(&expected.rows, &actual),
    }
}

fn keys_of(rows: &[Row], keys: &[SortColumn]) -> Vec<Row> {
    rows.iter().map(|row| keys.iter().map(|key| row[key.column].clone()).collect()).collect()
}

/// A row that appears in `rows` more often than in `input`.
fn stranger(input: &Plan, rows: &[Row]) -> Option<String> {
    let mut counts = BTreeMap::<Row, isize>::new();
    photic_reference::run(input)
        .unwrap()
        .into_iter()
        .for_each(|row| *counts.entry(row).or_default() += 1);
    rows.iter().for_each(|row| *counts.entry(row.clone()).or_default() -= 1);
    counts
        .iter()
        .find(|(_, count)| **count < 0)
        .map(|(row, _)| format!("{row:?} is not from the input"))
}

/// Checks one kind of node straight over scans.
fn check_step(mut generator: Generator, step: Step) {
    generator.may_expose_zeros = matches!(step, Step::Filter | Step::Project);
    let table = generator.table();
    let relation = generator.step(step, table, 0, true);
    check(&mut generator, &relation);
}

/// Checks a tree of up to `depth` levels.
fn check_tree(mut generator: Generator, depth: usize) {
    let depth = 1 + generator.below(depth);
    let (input, step) = (generator.relation(depth), generator.any_step());
    let relation = generator.step(step, input, depth, true);
    check(&mut generator, &relation);
}

/// The row executor reads its input through Photic's scan, so this test vouches for the others.
#[test]
fn scans() {
    for_seeds(100, |seed| {
        let mut generator = Generator::new(seed);
        let table = generator.table();
        let read = photic_reference::run(&table.plan).unwrap();
        assert_eq!(difference_in_order(&table.rows, &read), None);
        check(&mut generator, &table);
    });
}

#[test]
fn filters() {
    for_seeds(300, |seed| check_step(Generator::new(seed), Step::Filter));
}

#[test]
fn projections() {
    for_seeds(300, |seed| check_step(Generator::new(seed), Step::Project));
}

#[test]
fn aggregates() {
    for_seeds(300, |seed| check_step(Generator::new(seed), Step::Aggregate));
}

/// Cuts the input into parts, takes each through its phases and Arrow IPC, and finishes them together.
#[test]
fn aggregates_in_phases() {
    let mut checked = 0;
    for_seeds(200, |seed| {
        let mut generator = Generator::new(seed);
        let table = generator.table();
        let expected = generator.step(Step::Aggregate, table.clone(), 0, true);
        // A scalar subquery, or no step at all, may be on top.
        let Ok(phases) = PhasedAggregate::of(&expected.plan) else { return };
        let run = |generator: &mut Generator, plan: &Plan| {
            let optimize = generator.chance(0.5);
            let way = way(generator, optimize);
            way.batches(plan).unwrap_or_else(|error| panic!("{error}\n{way:?}\n{plan}"))
        };
        let mut parts = vec![Vec::new(); generator.below(3) + 1];
        for batch in run(&mut generator, &table.plan) {
            let (cut, count) = (generator.below(batch.num_rows() + 1), parts.len());
            for piece in [batch.slice(0, cut), batch.slice(cut, batch.num_rows() - cut)] {
                parts[generator.below(count)].push(piece);
            }
        }
        let mut states = Vec::new();
        for part in parts {
            let rows = Plan::from_batches(table.plan.schema().clone(), part).unwrap();
            states.extend(run(&mut generator, &phases.partial(rows).unwrap()));
            if generator.chance(0.4) {
                let merge = phases.merge(through_ipc(phases.state_schema(), &states)).unwrap();
                states = run(&mut generator, &merge);
            }
        }
        let plan = phases.finish(through_ipc(phases.state_schema(), &states)).unwrap();
        let found = rows_of(&run(&mut generator, &plan));
        assert_eq!(difference(&expected.rows, &found), None, "{}", expected.plan);
        checked += 1;
    });
    assert!(checked > 0);
}

#[test]
fn joins() {
    for_seeds(300, |seed| check_step(Generator::new(seed), Step::Join));
}

#[test]
fn sorts() {
    for_seeds(200, |seed| check_step(Generator::new(seed), Step::Sort));
}

#[test]
fn windows() {
    for_seeds(400, |seed| check_step(Generator::new(seed), Step::Window));
}

#[test]
fn unnests() {
    for_seeds(200, |seed| check_step(Generator::new(seed), Step::Unnest));
}

#[test]
fn range_joins() {
    for_seeds(150, |seed| check_step(Generator::new(seed), Step::RangeJoin));
}

#[test]
fn trees() {
    for_seeds(300, |seed| check_tree(Generator::new(seed), 4));
}

/// The shape that the optimizer works hardest on: joins of joins, filtered and then aggregated.
#[test]
fn join_trees() {
    for_seeds(150, |seed| {
        let mut generator = Generator::new(seed);
        let mut relation = generator.relation(0);
        for _ in 0..2 + generator.below(4) {
            let step = generator.pick(&[Step::Join, Step::Join, Step::Join, Step::Filter]);
            relation = generator.step(step, relation, 1, false);
        }
        let last = generator.pick(&[Step::Aggregate, Step::Aggregate, Step::Filter, Step::Sort]);
        let relation = generator.step(last, relation, 0, true);
        check(&mut generator, &relation);
    });
}

#[test]
fn large_inputs() {
    for_seeds(12, |seed| match seed % 4 {
        0 => check_step(Generator::large(seed), Step::Aggregate),
        1 => check_step(Generator::large(seed), Step::Join),
        2 => check_step(Generator::large(seed), Step::Sort),
        _ => check_tree(Generator::large(seed), 2),
    });
}

/// Where a value that the query returns does not exist, Photic must say so too.
#[test]
fn errors() {
    // Under these, SQL lets an engine skip an argument that would fail.
    let is_lazy = &mut |expr: &TypedExpr| {
        matches!(expr.op(), Op::And | Op::Or)
            || expr.as_literal().is_some_and(|value| value.is_null())
    };
    for_seeds(300, |seed| {
        let mut generator = Generator::new(seed);
        let input = generator.table().plan;
        let plan_of = |expr| Plan::new(Node::Project { input: input.clone(), exprs: vec![expr] });
        let exprs = (0..20).filter_map(|_| generator.expr(&input, 1));
        let mut plans = exprs.filter(|expr| !expr.contains(is_lazy)).map(|e| plan_of(e).unwrap());
        let failing = plans.find_map(|plan| Some((photic_reference::run(&plan).err()?, plan)));
        let Some((error, plan)) = failing else { return };
        for optimize in [false, true] {
            let way = way(&mut generator, optimize);
            match way.run(&plan) {
                Err(photic_operators::Error::Internal(bug)) => panic!("{bug}\n{way:?}\n{plan}"),
                Err(_) => {}
                Ok(_) => panic!("missed the error: {error}\n{way:?}\n{plan}"),
            }
        }
    });
}
