//! Refuses a statement whose CTEs, once written out at each use, would be too large to plan.

use std::collections::HashMap;
use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::common::Result;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{ObjectName, Query, VisitorMut};

use super::mentions::lower_parts;
use super::walk::{CONTINUE, walk};
use crate::embed::rewrite::plan_size::check_steps;

pub(crate) fn check_syntax(statement: &mut Statement) -> Result<()> {
    let mut sizes = Sizes::default();
    walk(statement, &mut sizes);
    check_steps(sizes.largest)
}

#[derive(Default)]
struct Sizes {
    /// For each query that has begun, its steps so far and its CTEs still to come.
    open: Vec<(usize, Vec<String>)>,
    ctes: HashMap<String, usize>,
    largest: usize,
}

impl Sizes {
    fn add(&mut self, steps: usize) {
        if let Some((sum, _)) = self.open.last_mut() {
            *sum = sum.saturating_add(steps);
        }
    }
}

impl VisitorMut for Sizes {
    type Break = Infallible;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Infallible> {
        let tables = query.with.iter().flat_map(|with| &with.cte_tables).rev();
        self.open.push((1, tables.map(|table| table.alias.name.value.to_lowercase()).collect()));
        CONTINUE
    }

    fn pre_visit_relation(&mut self, relation: &mut ObjectName) -> ControlFlow<Infallible> {
        self.add(self.ctes.get(&lower_parts(relation).join(".")).copied().unwrap_or(1));
        CONTINUE
    }

    /// The first queries inside a query are its CTEs.
    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<Infallible> {
        let (steps, _) = self.open.pop().unwrap_or_default();
        self.largest = self.largest.max(steps);
        match self.open.last_mut().and_then(|(_, to_come)| to_come.pop()) {
            Some(name) => {
                let known = self.ctes.entry(name).or_default();
                *known = steps.max(*known);
            }
            None => self.add(steps),
        }
        CONTINUE
    }
}
