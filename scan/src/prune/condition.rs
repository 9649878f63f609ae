//! The one evaluator behind all pruning.
//!
//! A filter is boiled down to questions that a zone can answer, with NOT pushed into them:
//! `NOT (a < 5 OR b IS NULL)` becomes "`a` may be 5 or more, and `b` may be other than NULL".

use std::cmp::Ordering;
use std::ops::Bound::{self, Excluded, Included, Unbounded};
use std::sync::Arc;

use photic_expr::source::RuntimeFilter;
use photic_expr::{Comparison, Op, Scalar, TypedExpr, Value};

use super::zone::Zone;
use crate::adapt::Widening;

/// Something that must hold of a range of rows if any of them is to pass.
#[derive(Debug)]
pub(crate) enum Condition {
    /// With no terms, this always holds.
    All(Vec<Condition>),
    /// With no terms, this never holds.
    Any(Vec<Condition>),
    HasNull(usize),
    Within(Operand, Bound<Value>, Bound<Value>),
    /// The values are sorted.
    OneOf(Operand, Vec<Value>),
    NoneOf(Operand, Vec<Value>),
    /// Its bounds are read anew each time, since they may have tightened.
    Runtime(usize, Arc<dyn RuntimeFilter>),
}

/// A column, under casts that keep its order.
#[derive(Clone, Debug)]
pub(crate) struct Operand {
    column: usize,
    casts: Vec<Widening>,
}

impl Operand {
    fn of(expr: &TypedExpr) -> Option<Self> {
        match (expr.op(), expr.args()) {
            (Op::Column(column), _) => Some(Self { column: *column, casts: Vec::new() }),
            (Op::Cast(to), [from]) => {
                let mut operand = Self::of(from)?;
                let cast = Widening::between(from.data_type(), to)?;
                operand.casts.extend((cast != Widening::Same).then_some(cast));
                Some(operand)
            }
            _ => None,
        }
    }

    fn zone(&self, zone_of: &impl Fn(usize) -> Zone) -> Zone {
        self.casts.iter().fold(zone_of(self.column), |zone, &cast| zone.widened(cast))
    }
}

impl Condition {
    pub(crate) const ALWAYS: Self = Self::All(Vec::new());
    const NEVER: Self = Self::Any(Vec::new());

    pub(crate) fn new(
        filter: Option<&TypedExpr>,
        runtime_filters: &[(usize, Arc<dyn RuntimeFilter>)],
    ) -> Self {
        let learnt = runtime_filters.iter().map(|(at, filter)| Self::Runtime(*at, filter.clone()));
        Self::All(
            filter
                .map(|filter| Self::for_outcome(filter, true))
                .into_iter()
                .chain(learnt)
                .collect(),
        )
    }

    /// The same, but with what the runtime filters allow now, so that it does not keep them alive.
    pub(crate) fn as_it_stands(
        filter: Option<&TypedExpr>,
        runtime_filters: &[(usize, Arc<dyn RuntimeFilter>)],
    ) -> Self {
        let fixed = |(column, filter): &(usize, Arc<dyn RuntimeFilter>)| {
            let (operand, bounds) =
                (Operand { column: *column, casts: Vec::new() }, filter.bounds());
            let end = |value: Option<Value>| value.map_or(Unbounded, Included);
            let values = match filter.few_values() {
                Some(values) => Self::OneOf(operand, values.to_vec()),
                None => Self::Within(operand, end(bounds.min), end(bounds.max)),
            };
            Self::Any(
                bounds
                    .nulls
                    .then_some(Self::HasNull(*column))
                    .into_iter()
                    .chain([values])
                    .collect(),
            )
        };
        Self::All(runtime_filters.iter().map(fixed).chain([Self::new(filter, &[])]).collect())
    }

    /// What must hold for `expr` to be `outcome`, rather than its opposite or NULL.
    fn for_outcome(expr: &TypedExpr, outcome: bool) -> Self {
        Self::understand(expr, outcome).unwrap_or(Self::ALWAYS)
    }

    fn understand(expr: &TypedExpr, outcome: bool) -> Option<Self> {
        let each = || expr.args().iter().map(|arg| Self::for_outcome(arg, outcome)).collect();
        Some(match (expr.op(), expr.args()) {
            (Op::Literal(value), _) if *value.value() == Value::Bool(outcome) => Self::ALWAYS,
            (Op::Literal(_), _) => Self::NEVER,
            (Op::Column(_), _) => Self::among(Operand::of(expr)?, vec![Value::Bool(outcome)], true),
            // It is free to keep a row that its condition is certain not to.
            (Op::MayHold, [term]) if outcome => Self::for_outcome(term, true),
            (Op::Not, [term]) => Self::for_outcome(term, !outcome),
            (Op::And | Op::Or, _) if (*expr.op() == Op::And) == outcome => Self::All(each()),
            (Op::And | Op::Or, _) => Self::Any(each()),
            (Op::IsNull, [value]) => Self::nullness(Operand::of(value)?, outcome),
            (Op::Compare(comparison), [left, right]) => {
                let (operand, constant, is_swapped) = against_constant(left, right)?;
                Self::comparing(operand, *comparison, constant, is_swapped, outcome)
            }
            (Op::NotDistinct, [left, right]) => match against_constant(left, right)? {
                (operand, Value::Null, _) => Self::nullness(operand, outcome),
                (operand, constant, _) if outcome => Self::among(operand, vec![constant], true),
                (operand, constant, _) => Self::Any(vec![
                    Self::HasNull(operand.column),
                    Self::among(operand, vec![constant], false),
                ]),
            },
            (Op::InList(list), [value]) => {
                let constants = list.iter().map(Scalar::value).cloned().collect();
                Self::among(Operand::of(value)?, constants, outcome)
            }
            (Op::Call(function), [text, pattern]) if function.is_like() => {
                let Value::Bytes(pattern) = pattern.as_literal()?.value() else { return None };
                Self::like(Operand::of(text)?, pattern, outcome)?
            }
            _ => return None,
        })
    }

    fn nullness(operand: Operand, is_null: bool) -> Self {
        if is_null {
            Self::HasNull(operand.column)
        } else {
            Self::Within(operand, Unbounded, Unbounded)
        }
    }

    fn among(operand: Operand, mut constants: Vec<Value>, outcome: bool) -> Self {
        if constants.iter().any(|constant| matches!(constant, Value::Opaque(_))) {
            return Self::ALWAYS;
        }
        // With a NULL in the list, IN is never false.
        if !outcome && constants.contains(&Value::Null) {
            return Self::NEVER;
        }
        constants.retain(|constant| *constant != Value::Null);
        constants.sort_by(|a, b| a.compare(b).unwrap_or(Ordering::Equal));
        if outcome { Self::OneOf(operand, constants) } else { Self::NoneOf(operand, constants) }
    }

    fn comparing(
        operand: Operand,
        comparison: Comparison,
        constant: Value,
        is_swapped: bool,
        outcome: bool,
    ) -> Self {
        use Comparison::*;
        if matches!(comparison, Eq | NotEq) || constant == Value::Null {
            return Self::among(operand, vec![constant], outcome == (comparison == Eq));
        }
        let is_inclusive = matches!(comparison, LtEq | GtEq) == outcome;
        let is_upper = (matches!(comparison, Lt | LtEq) != is_swapped) == outcome;
        let bound = if is_inclusive { Included(constant) } else { Excluded(constant) };
        if is_upper {
            Self::Within(operand, Unbounded, bound)
        } else {
            Self::Within(operand, bound, Unbounded)
        }
    }

    /// Text that matches starts with whatever precedes the first wildcard or escape.
    fn like(operand: Operand, pattern: &[u8], outcome: bool) -> Option<Self> {
        let literal = memchr::memchr3(b'%', b'_', b'\\', pattern).unwrap_or(pattern.len());
        let (prefix, rest) = pattern.split_at(literal);
        let first = Value::Bytes(prefix.into());
        // No UTF-8 has this byte, so it is above whatever follows the prefix.
        let beyond = Value::Bytes([prefix, &[0xff]].concat().into());
        match (rest, outcome) {
            ([], _) => Some(Self::among(operand, vec![first], outcome)),
            (_, true) => Some(Self::Within(operand, Included(first), Excluded(beyond))),
            (b"%", false) => Some(Self::Any(vec![
                Self::Within(operand.clone(), Unbounded, Excluded(first)),
                Self::Within(operand, Included(beyond), Unbounded),
            ])),
            _ => None,
        }
    }

    /// Whether any row may pass, given each column's zone.
    pub(crate) fn may_hold(&self, zone_of: &impl Fn(usize) -> Zone) -> bool {
        match self {
            Self::All(terms) => terms.iter().all(|term| term.may_hold(zone_of)),
            Self::Any(terms) => terms.iter().any(|term| term.may_hold(zone_of)),
            Self::HasNull(column) => zone_of(*column).may_have_null,
            Self::Within(operand, low, high) => {
                operand.zone(zone_of).overlaps(low.as_ref(), high.as_ref())
            }
            Self::OneOf(operand, values) => operand.zone(zone_of).may_have_any(values),
            Self::NoneOf(operand, values) => operand.zone(zone_of).may_have_other_than(values),
            Self::Runtime(column, filter) => {
                let (zone, bounds) = (zone_of(*column), filter.bounds());
                let (low, high) = (bounds.min.as_ref(), bounds.max.as_ref());
                bounds.nulls && zone.may_have_null
                    || zone
                        .overlaps(low.map_or(Unbounded, Included), high.map_or(Unbounded, Included))
                        && filter.few_values().is_none_or(|values| zone.may_have_any(values))
            }
        }
    }

    /// The columns whose zones are asked for, in ascending order.
    pub(crate) fn columns(&self) -> Vec<usize> {
        self.columns_in(&|leaf| match leaf {
            Self::HasNull(column) | Self::Runtime(column, _) => Some(*column),
            Self::Within(operand, ..) | Self::OneOf(operand, _) | Self::NoneOf(operand, _) => {
                Some(operand.column)
            }
            Self::All(_) | Self::Any(_) => None,
        })
    }

    /// The columns in which single values are looked for, as a Bloom filter can do.
    pub(crate) fn searched_columns(&self) -> Vec<usize> {
        self.columns_in(&|leaf| match leaf {
            Self::OneOf(operand, _) if operand.casts.is_empty() => Some(operand.column),
            _ => None,
        })
    }

    fn columns_in(&self, column_of: &impl Fn(&Self) -> Option<usize>) -> Vec<usize> {
        let (Self::All(terms) | Self::Any(terms)) = self else {
            return Vec::from_iter(column_of(self));
        };
        let mut columns: Vec<_> =
            terms.iter().flat_map(|term| term.columns_in(column_of)).collect();
        columns.sort_unstable();
        columns.dedup();
        columns
    }
}

/// The two sides of a comparison with a constant, and whether the constant came first.
fn against_constant(left: &TypedExpr, right: &TypedExpr) -> Option<(Operand, Value, bool)> {
    let sides = |operand, constant: &TypedExpr, is_swapped| {
        Some((Operand::of(operand)?, constant.as_literal()?.value().clone(), is_swapped))
    };
    sides(left, right, false).or_else(|| sides(right, left, true))
}
