//! Runs a scan's filter one test at a time, so that each decodes only what the last left.
//!
//! Tests that cannot fail go in order of cost for each row that they reject, as counted so far.
//! Those that can fail go last, as one test, so none fails for a row that another rules out.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use photic_expr::source::{RuntimeFilter, ScanRequest};
use photic_expr::{Function, Op, Predicate, Purity, TypedExpr};
use photic_kernels::Result;
use photic_kernels::context::{Context, FastPath};
use photic_kernels::decode::CodeSet;
use photic_kernels::vector::{Batch, Bitmap, Flat, Vector};

use crate::window::Window;

/// A runtime or early filter that passes more than this share of rows costs more than it saves.
const USEFUL_PASS_RATE: f64 = 0.75;

/// The most windows that such a filter sits out before it is tried again. Data may be clustered,
/// and the filter may have tightened.
const LONGEST_REST: u32 = 32;

/// A dictionary's entries are tested in place of its rows when at least this many rows are expected
/// for each. Looking a code up costs about half of what fetching and testing its value does.
const ROWS_PER_TESTED_ENTRY: usize = 2;

/// The cost of probing a runtime filter, and of a node of an expression, counted in the bytes a
/// row that could be decoded in that time. These are rough, since only the order matters.
const PROBE_COST: f64 = 4.0;
const NODE_COST: f64 = 0.5;

/// The tests of a scan, shared by its workers.
#[derive(Debug)]
pub(crate) struct Tests(Vec<Test>);

#[derive(Debug)]
struct Test {
    /// The table columns that it reads, in ascending order.
    columns: Vec<usize>,
    check: Check,
    may_move: bool,
    /// Whether a later step drops the rows that this would, so that it may be skipped.
    is_optional: bool,
    rows_tested: AtomicU64,
    rows_passed: AtomicU64,
}

#[derive(Debug)]
enum Check {
    /// Over a batch of the test's columns.
    Exact(TypedExpr),
    Runtime(Arc<dyn RuntimeFilter>),
}

impl Tests {
    pub(crate) fn new(request: &ScanRequest) -> Result<Self> {
        let terms = request.filter.iter().flat_map(TypedExpr::conjuncts);
        let (fixed, movable): (Vec<_>, Vec<_>) = terms.partition(TypedExpr::can_fail);
        // Terms on the same columns make one test, as the two ends of a range do.
        let mut groups: Vec<Vec<TypedExpr>> = Vec::new();
        for term in movable {
            let is_alike = |other: &TypedExpr| {
                other.columns() == term.columns()
                    && is_early_filter(other) == is_early_filter(&term)
            };
            match groups.iter_mut().find(|group| is_alike(&group[0])) {
                Some(group) => group.push(term),
                None => groups.push(vec![term]),
            }
        }
        let mut tests = Vec::new();
        for term in groups.into_iter().filter_map(TypedExpr::all) {
            tests.push(Test::exact(&term, true));
        }
        for (column, filter) in &request.runtime_filters {
            tests.push(Test::new(vec![*column], Check::Runtime(filter.clone()), true));
        }
        tests.extend(TypedExpr::all(fixed).map(|terms| Test::exact(&terms, false)));
        // Refuse what cannot run now, rather than in the first morsel or never.
        tests.iter().try_for_each(|test| test.runner().map(drop))?;
        Ok(Self(tests))
    }

    pub(crate) fn columns(&self) -> impl Iterator<Item = usize> {
        self.0.iter().flat_map(|test| test.columns.iter().copied())
    }
}

impl Test {
    fn new(columns: Vec<usize>, check: Check, may_move: bool) -> Self {
        let is_optional = match &check {
            Check::Exact(terms) => terms.conjuncts().iter().all(is_early_filter),
            Check::Runtime(_) => true,
        };
        // Until rows are counted, half are taken to pass.
        Self { columns, check, may_move, is_optional, rows_tested: 2.into(), rows_passed: 1.into() }
    }

    fn exact(term: &TypedExpr, may_move: bool) -> Self {
        let columns = term.columns();
        let term = term.remap(|column| columns.partition_point(|&other| other < column));
        Self::new(columns, Check::Exact(term), may_move)
    }

    fn runner(&self) -> Result<Runner> {
        Ok(match &self.check {
            Check::Exact(term) => Runner::Exact(Box::new(Predicate::new(term)?), Batch::default()),
            Check::Runtime(filter) => Runner::Runtime(filter.clone()),
        })
    }

    fn cost(&self) -> f64 {
        let Check::Exact(term) = &self.check else { return PROBE_COST };
        let mut cost = 0.0;
        term.contains(&mut |node| {
            let udf = node.op().function().filter(|it| it.purity() != Purity::Pure);
            cost += NODE_COST * udf.map_or(1, Function::cost) as f64;
            false
        });
        cost
    }

    fn rejected_share(&self) -> f64 {
        let share = self.rows_passed.load(Relaxed) as f64 / self.rows_tested.load(Relaxed) as f64;
        (1.0 - share).max(f64::EPSILON)
    }
}

fn is_early_filter(term: &TypedExpr) -> bool {
    *term.op() == Op::MayHold
}

/// One morsel's way through the tests.
pub(crate) struct Filter {
    steps: Vec<Step>,
}

struct Step {
    test: usize,
    runner: Runner,
    cost: f64,
    rank: f64,
    /// The dictionary last met, and which of its entries pass.
    verdicts: Option<(Arc<Flat>, CodeSet)>,
    /// Windows still to sit out, and how many that was to begin with.
    resting: u32,
    rest: u32,
}

enum Runner {
    Exact(Box<Predicate>, Batch),
    Runtime(Arc<dyn RuntimeFilter>),
}

impl Filter {
    /// `bytes_per_row` says how much of a table column there is to decode.
    pub(crate) fn new(tests: &Tests, bytes_per_row: impl Fn(usize) -> f64) -> Result<Self> {
        let step = |(index, test): (usize, &Test)| {
            let cost = test.cost() + test.columns.iter().copied().map(&bytes_per_row).sum::<f64>();
            Ok(Step {
                test: index,
                runner: test.runner()?,
                cost,
                rank: 0.0,
                verdicts: None,
                resting: 0,
                rest: 0,
            })
        };
        Ok(Self { steps: tests.0.iter().enumerate().map(step).collect::<Result<_>>()? })
    }

    /// Narrows `window` to the rows that pass.
    pub(crate) fn apply(&mut self, cx: &Context, tests: &Tests, window: &mut Window) -> Result<()> {
        for step in &mut self.steps {
            let test = &tests.0[step.test];
            step.rank =
                if test.may_move { step.cost / test.rejected_share() } else { f64::INFINITY };
        }
        self.steps.sort_by(|a, b| a.rank.total_cmp(&b.rank));

        for step in &mut self.steps {
            let (test, tested) = (&tests.0[step.test], window.count());
            if tested == 0 {
                break;
            }
            if step.resting > 0 {
                step.resting -= 1;
                continue;
            }
            let passing = step.run(cx, test, window)?;
            window.keep(cx, passing);
            test.rows_tested.fetch_add(tested as u64, Relaxed);
            test.rows_passed.fetch_add(window.count() as u64, Relaxed);
            if test.is_optional {
                let is_useful = window.count() as f64 <= tested as f64 * USEFUL_PASS_RATE;
                step.rest = if is_useful { 0 } else { (step.rest * 4 + 1).min(LONGEST_REST) };
                step.resting = step.rest;
            }
        }
        Ok(())
    }
}

impl Step {
    /// Marks which of the window's remaining rows pass.
    fn run(&mut self, cx: &Context, test: &Test, window: &mut Window) -> Result<Bitmap> {
        if let ([column], true) = (&test.columns[..], test.may_move)
            && cx.allows(FastPath::DictionaryEvaluation)
            && let Vector::Dictionary { codes, entries } = window.encoded(cx, *column)?
        {
            self.verdicts.take_if(|(known, _)| !Arc::ptr_eq(known, &entries));
            if self.verdicts.is_none()
                && entries.len() * ROWS_PER_TESTED_ENTRY <= window.expected_rows()
            {
                let all = Vector::Flat(entries.as_ref().clone());
                let passing = self.runner.run(cx, entries.len(), [Ok(all)])?;
                self.verdicts = Some((entries, CodeSet::new(cx, &passing)));
            }
            if let Some((_, passing)) = &self.verdicts {
                return Ok(passing.mark(cx, &codes));
            }
        }
        let rows = window.count();
        self.runner.run(cx, rows, test.columns.iter().map(|&column| window.values(cx, column)))
    }
}

impl Runner {
    fn run(
        &mut self,
        cx: &Context,
        rows: usize,
        columns: impl IntoIterator<Item = Result<Vector>>,
    ) -> Result<Bitmap> {
        let mut columns = columns.into_iter();
        match self {
            Self::Exact(predicate, batch) => {
                batch.reset(rows);
                for column in columns {
                    batch.columns.push(column?);
                }
                let passing = predicate.select(cx, batch);
                batch.reset(0);
                passing
            }
            Self::Runtime(filter) => Ok(match columns.next().transpose()? {
                Some(Vector::Constant { value, .. }) => {
                    Bitmap::filled(cx, rows, filter.matches(cx, &value).any())
                }
                Some(values) => filter.matches(cx, &values.flatten(cx)?),
                None => Bitmap::filled(cx, rows, true),
            }),
        }
    }
}
