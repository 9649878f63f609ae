//! Random tables, expressions and plans, all from one seed.
//!
//! Plans grow from the leaves. The row executor runs each candidate step, and one that fails or
//! explodes is thrown away. So a plan that comes out has an answer, and any division or cast in it
//! that could fail is guarded by the steps below it.

mod data;
mod exprs;
mod plans;
mod values;
mod windows;

use std::collections::HashMap;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use photic_kernels::SimdLevel;
use photic_kernels::context::{ExecutionOptions, FastPath};
use photic_plan::Plan;
use photic_reference::Row;
use rand::prelude::*;
use rand::rngs::Xoshiro256PlusPlus;

pub(crate) use plans::Step;

/// A plan and the rows that it must return.
#[derive(Clone)]
pub(crate) struct Relation {
    pub(crate) plan: Plan,
    pub(crate) rows: Vec<Row>,
    /// Whether they must come in this order.
    pub(crate) is_ordered: bool,
}

pub(crate) struct Generator {
    rng: Xoshiro256PlusPlus,
    /// About the most rows in a table.
    scale: usize,
    /// The few types that this seed's tables use, so that they have keys in common.
    types: Vec<DataType>,
    /// The values of each type that columns and constants draw on, so that they meet.
    domains: HashMap<DataType, ArrayRef>,
    /// Finished subplans, which a later step may use again.
    earlier: Vec<Relation>,
    /// The scalar subquery that the step being made may use, with its id.
    parameter: Option<(usize, Plan)>,
    next_id: usize,
    /// Whether expressions may tell -0.0 from 0.0. A group, a minimum or a tie may yield either.
    pub(crate) may_expose_zeros: bool,
}

impl Generator {
    /// A generator of tables that are quick to query.
    pub(crate) fn new(seed: u64) -> Self {
        Self::with_scales(seed, &[3, 10, 10, 40, 40, 70, 150, 150, 600])
    }

    /// A generator of tables that make operators grow, partition and merge.
    pub(crate) fn large(seed: u64) -> Self {
        Self::with_scales(seed, &[5_000, 5_000, 20_000, 20_000, 80_000])
    }

    fn with_scales(seed: u64, scales: &[usize]) -> Self {
        let mut generator = Self {
            rng: Xoshiro256PlusPlus::seed_from_u64(seed),
            scale: 0,
            types: Vec::new(),
            domains: HashMap::new(),
            earlier: Vec::new(),
            parameter: None,
            next_id: 0,
            may_expose_zeros: false,
        };
        generator.scale = generator.pick(scales);
        generator.types = (0..=generator.below(4)).map(|_| generator.flat_type()).collect();
        generator
    }

    /// A pool's threads, if any, and execution options that are hostile but finish at this scale.
    pub(crate) fn settings(&mut self) -> (usize, ExecutionOptions) {
        let mut options = ExecutionOptions::default();
        options.batch_rows = match self.scale {
            ..100 => self.pick(&[1, 2, 3, 7, 64, 4096]),
            100..1000 => self.pick(&[5, 63, 64, 65, 200, 4096]),
            _ => self.pick(&[500, 1024, 4096, 4096, 10_000]),
        };
        options.simd = self.pick(&SimdLevel::available());
        // Collisions cost quadratic time, so large cases get fewer.
        let bits = if self.scale < 200 && self.chance(0.5) { 0 } else { self.scale.max(1).ilog2() };
        options.hash_bits = self.chance(0.4).then_some(bits);
        let share_off = self.pick(&[0.0, 0.0, 0.2, 0.6]);
        for &fast_path in FastPath::ALL {
            if self.chance(share_off) {
                options = options.without(fast_path);
            }
        }
        let room = self.pick(&[0, 300, 5_000, 200_000]).max(self.scale * 4);
        options.spill_above = self.chance(0.4).then_some(room);
        (self.pick(&[0, 1, 2, 3, 4]), options)
    }

    pub(crate) fn chance(&mut self, probability: f64) -> bool {
        self.rng.random_bool(probability)
    }

    pub(crate) fn below(&mut self, bound: usize) -> usize {
        self.rng.random_range(0..bound)
    }

    pub(crate) fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    fn try_pick<T: Clone>(&mut self, choices: &[T]) -> Option<T> {
        choices.choose(&mut self.rng).cloned()
    }
}

/// A type without its dictionary encoding.
fn plain(data_type: &DataType) -> &DataType {
    if let DataType::Dictionary(_, values) = data_type { values } else { data_type }
}
