//! Turns expression trees into a graph of kernels, in which equal subtrees are one node.
//!
//! Sharing a node never moves work out of a guard, since a node runs only when it is asked for.

use std::hash::BuildHasher;
use std::sync::Arc;

use arrow::datatypes::DataType;
use hashbrown::{DefaultHashBuilder, HashMap, HashTable};

use super::special_forms::{prepare, within};
use crate::compute::compare::Range;
use crate::function::{Kernel, Nulls, Purity};
use crate::{Comparison, Op, Scalar, TypedExpr};
use crate::{Error, Result};
use photic_kernels::vector::Flat;

/// An index into the list of nodes. Arguments come before their users.
pub(super) type NodeId = usize;

#[derive(Debug)]
pub(super) enum Step {
    /// An input column, decoded if kernels are to read it.
    Column {
        index: usize,
        decoded: bool,
    },
    Literal(Arc<Flat>),
    /// AND, which FALSE decides, or OR, which TRUE decides.
    Connective {
        decider: bool,
    },
    Case,
    SimpleCase,
    Between,
    NullIf,
    Coalesce,
    IsNull,
    Try,
    Catch,
    MayHold,
    Kernel(KernelStep),
}

/// A computation that needs all of its arguments on all of its rows.
#[derive(Debug)]
pub(super) struct KernelStep {
    pub kernel: Kernel,
    cost: usize,
    pub is_strict: bool,
    pub fails_to_null: bool,
}

#[derive(Debug)]
pub(super) struct Node {
    pub step: Step,
    pub args: Vec<NodeId>,
    /// The expression that the node computes.
    pub expr: TypedExpr,
    /// The input columns under this node, in ascending order.
    pub columns: Vec<usize>,
    /// The rough cost of the subtree for one row, in the units of `Function::cost`.
    pub cost: usize,
    /// Whether every function under this node is [`Purity::Pure`].
    pub is_pure: bool,
    /// How many nodes and outputs read this one.
    pub readers: usize,
}

#[derive(Default)]
pub(super) struct Compiler {
    nodes: Vec<Node>,
    /// Each node, with its hash.
    known: HashTable<(u64, NodeId)>,
    hasher: DefaultHashBuilder,
}

impl Compiler {
    /// The node for an output.
    pub(super) fn root(&mut self, expr: &TypedExpr) -> Result<NodeId> {
        let id = self.compile(expr, false)?;
        self.nodes[id].readers += 1;
        Ok(id)
    }

    pub(super) fn finish(self) -> Vec<Node> {
        self.nodes
    }

    fn compile(&mut self, expr: &TypedExpr, decoded: bool) -> Result<NodeId> {
        let expr = expr.without_free_casts();
        if matches!(expr.op(), Op::And | Op::Or) {
            return self.connective(expr);
        }
        let mut args = Vec::with_capacity(expr.args().len());
        for arg in expr.args() {
            args.push(self.compile(arg, *expr.op() != Op::IsNull)?);
        }
        self.intern(expr, args, decoded)
    }

    /// The node that applies `expr`'s root to `args`, made if it is new.
    fn intern(&mut self, expr: &TypedExpr, args: Vec<NodeId>, decoded: bool) -> Result<NodeId> {
        let leaf = args.is_empty().then(|| expr.fingerprint());
        let hash = self.hasher.hash_one((std::mem::discriminant(expr.op()), leaf, &args));
        let is_same = |&(_, id): &(u64, NodeId)| {
            let node = &self.nodes[id];
            // Free casts have no nodes, so equal arguments may still have had different types.
            node.args == args
                && node.expr.op() == expr.op()
                && types(&node.expr).eq(types(expr))
                && !matches!(node.step, Step::Column { decoded: other, .. } if other != decoded)
        };
        if let Some(&(_, id)) = self.known.find(hash, is_same) {
            return Ok(id);
        }
        let step = match expr.op() {
            Op::Column(index) => Step::Column { index: *index, decoded },
            Op::Literal(value) => Step::Literal(Arc::new(value.to_flat())),
            Op::Parameter(id) => return Err(Error::Internal(format!("${id} was given no value"))),
            Op::And | Op::Or => Step::Connective { decider: *expr.op() == Op::Or },
            Op::Case => Step::Case,
            Op::SimpleCase => Step::SimpleCase,
            Op::Between => Step::Between,
            Op::NullIf => Step::NullIf,
            Op::Coalesce => Step::Coalesce,
            Op::IsNull => Step::IsNull,
            Op::Try => Step::Try,
            Op::Catch => Step::Catch,
            Op::MayHold => Step::MayHold,
            op => {
                let (kernel, cost) = prepare(expr)?;
                let fails_to_null = matches!(op, Op::TryCast(_))
                    || op.function().is_some_and(|function| function.fails_to_null());
                let is_strict = op.nulls() == Nulls::Any;
                Step::Kernel(KernelStep { kernel, cost, is_strict, fails_to_null })
            }
        };
        let id = self.push(expr, step, args);
        self.known.insert_unique(hash, (hash, id), |&(hash, _)| hash);
        Ok(id)
    }

    fn push(&mut self, expr: &TypedExpr, step: Step, args: Vec<NodeId>) -> NodeId {
        let mut node = Node {
            cost: match &step {
                Step::Kernel(step) => step.cost,
                Step::Case | Step::Coalesce => args.len(),
                Step::SimpleCase | Step::Between | Step::NullIf => 2 * args.len(),
                _ => 0,
            },
            columns: expr.as_column().into_iter().collect(),
            is_pure: expr.op().purity() == Purity::Pure,
            readers: 0,
            expr: expr.clone(),
            step,
            args,
        };
        for &arg in &node.args {
            let arg = &mut self.nodes[arg];
            arg.readers += 1;
            node.cost = node.cost.saturating_add(arg.cost);
            node.columns.extend(&arg.columns);
            node.is_pure &= arg.is_pure;
        }
        node.columns.sort_unstable();
        node.columns.dedup();
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    /// An AND or OR. Terms that cannot fail go first, cheapest first, and those on one column
    /// become one term, which a dictionary can answer with one lookup. The rest keep their order.
    fn connective(&mut self, expr: &TypedExpr) -> Result<NodeId> {
        let is_and = *expr.op() == Op::And;
        let terms = if is_and { expr.conjuncts() } else { expr.disjuncts() };
        let (fallible, safe): (Vec<_>, Vec<_>) = terms.into_iter().partition(TypedExpr::can_fail);
        let mut args = Vec::new();
        for group in group_by_column(safe) {
            let mut terms = if is_and { self.fuse_ranges(group)? } else { self.fuse_lists(group)? };
            terms.sort_by_key(|&id| self.nodes[id].cost);
            args.push(self.join(expr, terms)?);
        }
        args.sort_by_key(|&id| self.nodes[id].cost);
        for term in &fallible {
            args.push(self.compile(term, true)?);
        }
        self.join(expr, args)
    }

    /// `terms`, joined by the operation at the root of `connective`.
    fn join(&mut self, connective: &TypedExpr, terms: Vec<NodeId>) -> Result<NodeId> {
        if let [only] = terms[..] {
            return Ok(only);
        }
        let exprs = terms.iter().map(|&id| self.nodes[id].expr.clone()).collect();
        self.intern(&TypedExpr::new(connective.op().clone(), exprs, DataType::Boolean), terms, true)
    }

    /// Compiles the terms of an AND, making one test of `a >= x` and `a < y`.
    fn fuse_ranges(&mut self, terms: Vec<TypedExpr>) -> Result<Vec<NodeId>> {
        let (mut ids, mut ranges) = (Vec::new(), Vec::<(TypedExpr, Range, Vec<TypedExpr>)>::new());
        for term in terms {
            let Some((value, range)) = Range::of(&term) else {
                ids.push(self.compile(&term, true)?);
                continue;
            };
            match ranges.iter_mut().find(|(other, ..)| other == value) {
                Some((_, fused, parts)) => {
                    fused.intersect(range);
                    parts.push(term);
                }
                None => ranges.push((value.clone(), range, vec![term])),
            }
        }
        for (value, range, parts) in ranges {
            let args = vec![self.compile(&value, true)?];
            let expr = TypedExpr::all(parts).expect("a range has a term");
            let (kernel, cost) = within(range);
            let step = KernelStep { kernel, cost, is_strict: true, fails_to_null: false };
            ids.push(self.push(&expr, Step::Kernel(step), args));
        }
        Ok(ids)
    }

    /// Compiles the terms of an OR, making one IN list of `a = x` and `a = y`.
    fn fuse_lists(&mut self, terms: Vec<TypedExpr>) -> Result<Vec<NodeId>> {
        let (mut ids, mut lists) = (Vec::new(), Vec::<(&TypedExpr, Vec<Scalar>)>::new());
        for term in &terms {
            let constants = match (term.op(), term.args()) {
                (Op::InList(list), _) => Some(&list[..]),
                (Op::Compare(Comparison::Eq), [_, right]) => {
                    right.as_literal().map(std::slice::from_ref)
                }
                _ => None,
            };
            let Some(constants) = constants else {
                ids.push(self.compile(term, true)?);
                continue;
            };
            match lists.iter_mut().find(|(value, _)| **value == term.args()[0]) {
                Some((_, list)) => list.extend_from_slice(constants),
                None => lists.push((&term.args()[0], constants.to_vec())),
            }
        }
        for (value, list) in lists {
            let test =
                TypedExpr::new(Op::InList(list.into()), vec![value.clone()], DataType::Boolean);
            ids.push(self.compile(&test, true)?);
        }
        Ok(ids)
    }
}

fn types(expr: &TypedExpr) -> impl Iterator<Item = &DataType> {
    expr.args().iter().chain([expr]).map(TypedExpr::data_type)
}

/// Puts terms that read the same columns together, in order of first appearance.
fn group_by_column(terms: Vec<TypedExpr>) -> Vec<Vec<TypedExpr>> {
    let (mut groups, mut places) = (Vec::<Vec<_>>::new(), HashMap::new());
    for term in terms {
        let place = *places.entry(term.columns()).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(term);
    }
    groups
}
