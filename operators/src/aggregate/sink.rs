//! Evaluates a batch's keys and arguments, and hands them to a worker's tables.

use photic_expr::{Evaluator, Predicate, TypedExpr};
use photic_kernels::context::Context;
use photic_kernels::vector::{Batch, Bitmap, Vector};

use super::layout::{Feed, Target};
use super::partial::PartialTable;
use super::state::Groups;
use crate::Result;
use crate::runtime::Sink;
use crate::runtime::spill::SpillableSink;
use crate::runtime::spill::Spiller;

/// One worker's share of an aggregation.
pub(super) struct AggregateSink {
    key_count: usize,
    /// The inputs without a FILTER. Its evaluator computes the keys first.
    unfiltered: Inputs,
    filtered: Vec<(Predicate, Inputs)>,
    tables: Tables,
    /// Whether `tables.main` can stay empty, since a DISTINCT pass will bring every group.
    skips_main: bool,
    kept: Batch,
    spiller: Spiller,
}

/// The inputs that see the same rows.
struct Inputs {
    evaluator: Evaluator,
    /// Each target, and where in `values` its argument is.
    targets: Vec<(Target, Option<usize>)>,
    values: Vec<Vector>,
}

struct Tables {
    main: PartialTable,
    distinct: Vec<PartialTable>,
    /// The keys of a distinct table.
    pair: Vec<Vector>,
}

impl AggregateSink {
    pub(super) fn new(feed: &Feed, spiller: Spiller) -> Result<Self> {
        let mut filters: Vec<&TypedExpr> = Vec::new();
        for filter in feed.inputs.iter().filter_map(|input| input.operand.filter.as_ref()) {
            if !filters.contains(&filter) {
                filters.push(filter);
            }
        }
        let filtered = filters.into_iter().map(|filter| {
            Ok((Predicate::new(filter)?, Inputs::new(feed, Vec::new(), Some(filter))?))
        });
        let unfiltered = Inputs::new(feed, feed.keys.clone(), None)?;
        let only_distinct = feed.inputs.iter().all(|i| matches!(i.target, Target::Distinct(_)));
        Ok(Self {
            key_count: feed.keys.len(),
            skips_main: only_distinct && !unfiltered.targets.is_empty(),
            unfiltered,
            filtered: filtered.collect::<Result<_>>()?,
            tables: Tables {
                main: PartialTable::new(&feed.layout),
                distinct: feed.distinct_layouts.iter().map(PartialTable::new).collect(),
                pair: Vec::new(),
            },
            kept: Batch::default(),
            spiller,
        })
    }

    /// The main table, and one for each DISTINCT argument.
    pub(super) fn into_partials(self) -> (PartialTable, Vec<PartialTable>) {
        (self.tables.main, self.tables.distinct)
    }
}

impl Sink for AggregateSink {
    fn absorb(&mut self, cx: &Context, input: &mut Batch) -> Result<()> {
        input.compact(cx)?;
        self.unfiltered.evaluate(cx, input)?;
        let keys = &self.unfiltered.values[..self.key_count];
        let groups = match self.skips_main {
            true => None,
            false => Some(self.tables.main.assign(cx, keys, input.len)?),
        };
        self.tables.update(cx, &self.unfiltered, keys, groups.as_ref(), None)?;

        for (predicate, inputs) in &mut self.filtered {
            let passed = predicate.select(cx, input)?;
            self.kept.reset(input.len);
            self.kept.columns.extend_from_slice(&input.columns);
            self.kept.selection = Some(passed.clone());
            self.kept.compact(cx)?;
            inputs.evaluate(cx, &self.kept)?;
            let groups = groups.as_ref().map(|groups| groups.only(cx, &passed));
            self.tables.update(cx, inputs, keys, groups.as_ref(), Some(&passed))?;
        }
        self.unfiltered.values.clear();
        self.tables.main.set_aside_if_large(cx)
    }
}

impl SpillableSink for AggregateSink {
    fn footprint(&self) -> usize {
        self.tables.all().map(PartialTable::footprint).sum()
    }

    fn spill(&mut self, cx: &Context) -> Result<()> {
        let mut tables = self.tables.distinct.iter_mut().chain([&mut self.tables.main]);
        tables.try_for_each(|table| table.spill(cx, &mut self.spiller))
    }

    fn has_spilled(&self) -> bool {
        self.tables.all().any(|table| !table.spilled.is_empty())
    }
}

impl Inputs {
    /// The inputs of `feed` that have `filter`, computed after `exprs`.
    fn new(feed: &Feed, mut exprs: Vec<TypedExpr>, filter: Option<&TypedExpr>) -> Result<Self> {
        let has_filter = |own: Option<&TypedExpr>| match (own, filter) {
            // By address as well, since a volatile filter does not equal itself.
            (Some(own), Some(filter)) => std::ptr::eq(own, filter) || own == filter,
            (own, filter) => own.is_none() && filter.is_none(),
        };
        let mut targets = Vec::new();
        for input in feed.inputs.iter().filter(|input| has_filter(input.operand.filter.as_ref())) {
            targets.push((input.target, input.operand.argument.as_ref().map(|_| exprs.len())));
            exprs.extend(input.operand.argument.clone());
        }
        Ok(Self { evaluator: Evaluator::new(&exprs)?, targets, values: Vec::new() })
    }

    fn evaluate(&mut self, cx: &Context, batch: &Batch) -> Result<()> {
        self.values.clear();
        self.evaluator.evaluate(cx, batch, &mut self.values)
    }
}

impl Tables {
    fn all(&self) -> impl Iterator<Item = &PartialTable> {
        self.distinct.iter().chain([&self.main])
    }

    /// Applies `inputs`, whose rows are those of `keys` that are marked in `passed`.
    fn update(
        &mut self,
        cx: &Context,
        inputs: &Inputs,
        keys: &[Vector],
        groups: Option<&Groups>,
        passed: Option<&Bitmap>,
    ) -> Result<()> {
        for &(target, argument) in &inputs.targets {
            match (target, argument.map(|at| &inputs.values[at]), groups) {
                (Target::State(state), values, Some(groups)) => {
                    self.main.update(cx, state, groups, values)?;
                }
                (Target::Distinct(set), Some(values), _) => {
                    for key in keys {
                        self.pair.push(passed.map_or(Ok(key.clone()), |p| key.compact(cx, p))?);
                    }
                    self.pair.push(values.clone());
                    self.distinct[set].assign(cx, &self.pair, values.len())?;
                    self.distinct[set].set_aside_if_large(cx)?;
                    self.pair.clear();
                }
                _ => unreachable!("states have groups, and DISTINCT has an argument"),
            }
        }
        Ok(())
    }
}
