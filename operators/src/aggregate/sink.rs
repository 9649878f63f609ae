//! Evaluates a batch's keys and arguments, and hands them to a worker's tables.

use std::ops::Range;
use std::sync::Arc;

use photic_expr::aggregates::GroupIds;
use photic_expr::{Evaluator, Predicate, TypedExpr};
use photic_kernels::context::Context;
use photic_kernels::vector::{Batch, Bitmap, Vector};

use super::layout::{Input, Pass, TableLayout, Target};
use super::partial::PartialTable;
use crate::Result;
use crate::runtime::Sink;
use crate::runtime::spill::{SpillableSink, Spiller};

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
    /// Each target, and where in `values` its arguments are.
    targets: Vec<(Target, Range<usize>)>,
    values: Vec<Vector>,
}

struct Tables {
    main: PartialTable,
    distinct: Vec<PartialTable>,
    /// The keys of a distinct table.
    pair: Vec<Vector>,
}

impl AggregateSink {
    /// A sink for `pass`, whose targets are the states of `main` and the `distinct` tables.
    pub(super) fn new<'a>(
        pass: &Pass,
        main: &Arc<TableLayout>,
        distinct: impl IntoIterator<Item = &'a Arc<TableLayout>>,
        spiller: Spiller,
    ) -> Result<Self> {
        let mut by_filter: Vec<(&TypedExpr, Vec<&Input>)> = Vec::new();
        for input in &pass.inputs {
            let Some(filter) = &input.filter else { continue };
            match by_filter.iter_mut().find(|(known, _)| *known == filter) {
                Some((_, inputs)) => inputs.push(input),
                None => by_filter.push((filter, vec![input])),
            }
        }
        let filtered = by_filter.into_iter().map(|(filter, inputs)| {
            Ok((Predicate::new(filter)?, Inputs::new(Vec::new(), inputs)?))
        });
        let unfiltered =
            Inputs::new(pass.keys.clone(), pass.inputs.iter().filter(|it| it.filter.is_none()))?;
        let mut targets = pass.inputs.iter().flat_map(|input| &input.targets);
        let only_distinct = targets.all(|target| matches!(target, Target::Distinct(_)));
        Ok(Self {
            key_count: pass.keys.len(),
            skips_main: only_distinct && !unfiltered.targets.is_empty(),
            unfiltered,
            filtered: filtered.collect::<Result<_>>()?,
            tables: Tables {
                main: PartialTable::new(main),
                distinct: distinct.into_iter().map(PartialTable::new).collect(),
                pair: Vec::new(),
            },
            kept: Batch::default(),
            spiller,
        })
    }

    /// The main table, and one for each set of DISTINCT arguments.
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
    /// `inputs`, computed after `exprs`.
    fn new<'a>(
        mut exprs: Vec<TypedExpr>,
        inputs: impl IntoIterator<Item = &'a Input>,
    ) -> Result<Self> {
        let mut targets = Vec::new();
        for input in inputs {
            let arguments = exprs.len()..exprs.len() + input.arguments.len();
            targets.extend(input.targets.iter().map(|&target| (target, arguments.clone())));
            exprs.extend_from_slice(&input.arguments);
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
        groups: Option<&GroupIds>,
        passed: Option<&Bitmap>,
    ) -> Result<()> {
        for (target, arguments) in &inputs.targets {
            let values = &inputs.values[arguments.clone()];
            match (*target, groups) {
                (Target::Update(state), Some(groups)) => {
                    self.main.update(cx, state, groups, values)?
                }
                (Target::Merge { state, first }, Some(groups)) => {
                    self.main.merge_state(cx, state, groups, &values[first..])?;
                }
                (Target::Distinct(set), _) => {
                    for key in keys {
                        self.pair.push(passed.map_or(Ok(key.clone()), |p| key.compact(cx, p))?);
                    }
                    self.pair.extend_from_slice(values);
                    self.distinct[set].assign(cx, &self.pair, values[0].len())?;
                    self.distinct[set].set_aside_if_large(cx)?;
                    self.pair.clear();
                }
                _ => unreachable!("states have groups"),
            }
        }
        Ok(())
    }
}
