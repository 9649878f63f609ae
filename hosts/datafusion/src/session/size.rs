//! Refuses a statement whose plan would be too large to walk.
//!
//! DataFusion writes out a common table or a view at each use. So a few that each use the last one
//! twice make a plan of billions of steps, from a few lines of SQL.

use std::collections::HashMap;
use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{ObjectName, Query, VisitorMut};

use super::Error;
use super::names::lower_parts;
use super::walk::{CONTINUE, walk};

const MAX_STEPS: usize = 100_000;

/// Judges common tables, which are written out even before there is a plan.
pub(super) fn check_syntax(statement: &mut Statement) -> Result<()> {
    let mut sizes = Sizes::default();
    walk(statement, &mut sizes);
    check(sizes.largest)
}

pub(super) fn check_plan(plan: &LogicalPlan) -> Result<()> {
    let mut steps = 0;
    let count = |_: &LogicalPlan| {
        steps += 1;
        check(steps).map(|()| TreeNodeRecursion::Continue)
    };
    plan.apply_with_subqueries(count).map(drop)
}

fn check(steps: usize) -> Result<()> {
    if steps <= MAX_STEPS {
        return Ok(());
    }
    let cause = format!("with its views written out, the statement has over {MAX_STEPS} steps");
    Err(Error::invalid(format!("{cause}; write part of its result to a table first")).into_inner())
}

#[derive(Default)]
struct Sizes {
    /// For each query that has begun, its steps so far and its common tables still to come.
    open: Vec<(usize, Vec<String>)>,
    common_tables: HashMap<String, usize>,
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
        self.add(self.common_tables.get(&lower_parts(relation).join(".")).copied().unwrap_or(1));
        CONTINUE
    }

    /// The first queries inside a query are its common tables.
    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<Infallible> {
        let (steps, _) = self.open.pop().unwrap_or_default();
        self.largest = self.largest.max(steps);
        match self.open.last_mut().and_then(|(_, to_come)| to_come.pop()) {
            Some(name) => {
                let known = self.common_tables.entry(name).or_default();
                *known = steps.max(*known);
            }
            None => self.add(steps),
        }
        CONTINUE
    }
}
