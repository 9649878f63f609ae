//! Aggregates that pick the value of one row: `min_by`, `max_by`, and the first, last or any value.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use arrow::datatypes::{DataType, Field};
use photic_kernels::Result;
use photic_kernels::context::Context;
use photic_kernels::keys::order_prefixes;
use photic_kernels::vector::{Flat, FlatBuilder, Growing, Layout, Values, Vector};

use super::accumulator::{Accumulator, GroupIds};
use super::function::AggregateFunction;
use super::implementation::{AggregateState, Implementation};
use super::top_k;
use crate::registry::Flavor;
use crate::types::plain;

pub(super) fn entries(flavor: Flavor) -> Vec<AggregateFunction> {
    let by_key = |name: &'static str, summary: &str, wanted| {
        let (parameters, more) = match flavor.is_spark() {
            true => {
                ("value, key[, k]", " With a constant `k`, an array of the first `k` such values.")
            }
            false => ("value, key", ""),
        };
        AggregateFunction::new(name, parameters, &format!("{summary}{more}"), move |arguments| {
            if let ([value, key, k], true) = (arguments, flavor.is_spark()) {
                return top_k::implement(name, [value, key, k], wanted);
            }
            let [value, key] = arguments else { return Ok(None) };
            Ok(match Layout::of(key.data_type()) {
                Layout::Opaque => top_k::of_one(value, key, wanted).filter(|_| flavor.is_spark()),
                _ => Some(implement(value.data_type(), key.data_type(), Rule::Key(wanted))),
            })
        })
    };
    let by_place = |name, summary, rule| {
        AggregateFunction::new(name, "value", summary, move |arguments| {
            let [value] = arguments else { return Ok(None) };
            Ok(Some(implement(value.data_type(), &DataType::Int32, rule)))
        })
    };
    vec![
        by_key("min_by", "The value of a row with the least `key` that is not NULL.", Less)
            .aliases(&["arg_min"]),
        by_key("max_by", "The value of a row with the greatest `key` that is not NULL.", Greater)
            .aliases(&["arg_max"]),
        by_place("first_value", "The value of the first row, by any `ORDER BY`.", Rule::First),
        by_place("last_value", "The value of the last row, by any `ORDER BY`.", Rule::Last),
        by_place("any_value", "One of the values that are not NULL.", Rule::FirstValue)
            .skips_nulls(),
    ]
}

/// Which row of a group wins.
#[derive(Clone, Copy, PartialEq)]
enum Rule {
    /// One whose key compares so with all the others.
    Key(Ordering),
    First,
    Last,
    /// The first whose value is not NULL.
    FirstValue,
}

/// The state has the winner's value and its key, which is NULL if there is no winner.
fn implement(value: &DataType, key: &DataType, rule: Rule) -> Implementation {
    let types = [plain(value).clone(), plain(key).clone()];
    let fields =
        [Field::new("value", types[0].clone(), true), Field::new("key", types[1].clone(), true)];
    Implementation::of_state(AggregateState::new(fields, move || {
        Box::new(Pick { rule, leaders: leaders(&types), types: types.clone(), best: Vec::new() })
    }))
}

/// Columns whose first row is NULL, for the groups that have no winner.
fn leaders(types: &[DataType; 2]) -> [FlatBuilder; 2] {
    types.each_ref().map(|data_type| {
        let mut column = FlatBuilder::new(data_type);
        column.extend(&Flat::nulls(data_type, 1));
        column
    })
}

/// Former leaders that are tolerated besides one a group, before the columns are rebuilt.
const SPARE_LEADERS: usize = 1024;

struct Pick {
    rule: Rule,
    types: [DataType; 2],
    /// The value and the key of each row that has led its group after some batch.
    leaders: [FlatBuilder; 2],
    /// For each group, the prefix of its leader's key, and that leader. Rows of the present batch
    /// are numbered on from `leaders`.
    best: Vec<(i64, u32)>,
}

impl Pick {
    fn add(&mut self, cx: &Context, groups: &GroupIds, values: &Vector, keys: &Flat) -> Result<()> {
        self.best.resize(groups.count(), (0, 0));
        let (prefixes, known, mut changed) =
            (order_prefixes(cx, keys), self.leaders[0].len() as u32, Vec::new());
        for (row, &group) in groups.ids().iter().enumerate().filter(|(row, _)| keys.is_valid(*row))
        {
            let (prefix, leader) = self.best[group as usize];
            let wins = leader == 0
                || match self.rule {
                    Rule::Key(wanted) => {
                        prefixes[row].cmp(&prefix).then_with(|| self.compare(keys, row, leader))
                            == wanted
                    }
                    rule => rule == Rule::Last,
                };
            if wins {
                changed.extend((leader < known).then_some(group));
                self.best[group as usize] = (prefixes[row], known + row as u32);
            }
        }

        let rows = cx.map(&changed, |group| self.best[group as usize].1 - known);
        changed
            .iter()
            .zip(known..)
            .for_each(|(&group, leader)| self.best[group as usize].1 = leader);
        self.leaders[0].extend(&values.gather(cx, &rows)?.flatten(cx)?);
        self.leaders[1].extend(&keys.gather(cx, &rows)?);
        if self.leaders[0].len() > 2 * groups.count() + SPARE_LEADERS {
            let winners = self.take_winners(cx)?;
            self.leaders
                .iter_mut()
                .zip(&winners)
                .for_each(|(leaders, column)| leaders.extend(column));
            self.best
                .iter_mut()
                .zip(1..)
                .for_each(|((_, leader), next)| *leader = if *leader == 0 { 0 } else { next });
        }
        Ok(())
    }

    /// How the key of `row` compares with that of `leader`, whose prefix is the same.
    fn compare(&self, keys: &Flat, row: usize, leader: u32) -> Ordering {
        let (stored, leader) = (&self.leaders[1], leader as usize);
        match (leader.checked_sub(stored.len()), &keys.values, stored.values()) {
            (Some(other), Values::Bytes(keys), _) => keys.get(row).cmp(keys.get(other)),
            (Some(other), Values::I128(keys), _) => keys[row].cmp(&keys[other]),
            (None, Values::Bytes(keys), Growing::Bytes(stored)) => {
                keys.get(row).cmp(stored.get(leader))
            }
            (None, Values::I128(keys), Growing::I128(stored)) => keys[row].cmp(&stored[leader]),
            (None, Values::I128(keys), Growing::I64(stored)) => {
                keys[row].cmp(&stored[leader].into())
            }
            (None, Values::I64(keys), Growing::I128(stored)) => {
                i128::from(keys[row]).cmp(&stored[leader])
            }
            _ => Equal,
        }
    }

    /// Each group's value and key. It leaves no leaders.
    fn take_winners(&mut self, cx: &Context) -> Result<Vec<Flat>> {
        let rows = cx.map(&self.best, |(_, leader)| leader);
        let all = std::mem::replace(&mut self.leaders, leaders(&self.types));
        all.into_iter().map(|column| column.finish()?.gather(cx, &rows)).collect()
    }
}

impl Accumulator for Pick {
    fn update(&mut self, cx: &Context, groups: &GroupIds, arguments: &[Vector]) -> Result<()> {
        let keys = match self.rule {
            Rule::Key(_) => arguments[1].flatten(cx)?,
            rule => Flat {
                values: Values::I32(cx.filled(groups.ids().len(), 0).freeze()),
                validity: arguments[0].validity(cx).filter(|_| rule == Rule::FirstValue),
            },
        };
        self.add(cx, groups, &arguments[0], &keys)
    }

    fn merge(&mut self, cx: &Context, groups: &GroupIds, state: &[Flat]) -> Result<()> {
        self.add(cx, groups, &state[0].clone().into(), &state[1])
    }

    fn into_state(
        mut self: Box<Self>,
        cx: &Context,
        groups: usize,
        out: &mut Vec<Flat>,
    ) -> Result<()> {
        self.best.resize(groups, (0, 0));
        self.take_winners(cx).map(|winners| out.extend(winners))
    }

    fn heap_bytes(&self) -> usize {
        self.leaders.iter().map(FlatBuilder::footprint).sum()
    }
}
