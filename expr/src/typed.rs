//! Expression trees whose columns are resolved and whose types are checked.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use arrow::datatypes::DataType;
use foldhash::fast::FixedState;
use photic_kernels::vector::{Value, int_bounds};
use photic_kernels::{Comparison, Error, Result};

use crate::arithmetic::{IntRange, scaled};
use crate::function::{Argument, CallSite, Failure, Function, Purity, Syntax};
use crate::interval_fields::{IntervalFields, Labels, count_intervals};
use crate::op::Op;
use crate::scalar::Scalar;
use crate::types::{always_casts, cast_factor, check_nesting, covers};

/// The deepest tree, in nodes. Trees are walked by recursion, on stacks that may be only 2 MiB.
pub(crate) const MAX_DEPTH: usize = 256;

/// The most nodes in an operand that is written out again for each comparison with it. Plain
/// comparisons prune and fuse, but copies of copies would double a tree at each level.
const MAX_REPEATED_NODES: usize = 16;

/// An expression over columns known by index. Clones are cheap.
///
/// Invariant: the arguments have the types that the operation takes, with every coercion spelt out
/// as a cast, except that a dictionary type may stand for its values' type. Decimal operands keep
/// their own scales. Any expression may be NULL.
#[derive(Clone, Debug, PartialEq)]
pub struct TypedExpr(Arc<Node>);

#[derive(Clone, Debug, PartialEq)]
struct Node {
    /// First, so that most unequal trees are told apart without a walk.
    fingerprint: u64,
    op: Op,
    args: Vec<TypedExpr>,
    data_type: DataType,
    depth: usize,
    /// The integers that can hold its values. Following these through a tree proves that most
    /// decimal arithmetic cannot overflow, and what cannot fail is free to move.
    range: Option<IntRange>,
    /// These two are of the whole tree.
    failure: Failure,
    is_volatile: bool,
    notes: Notes,
}

/// What a dialect knows of an expression while it is bound. It has no part in what the expression
/// computes, so two that differ only here are equal.
#[derive(Clone, Debug, Default)]
struct Notes {
    labels: Option<Labels>,
    /// Whether it is a constant that was computed, and not written.
    is_computed: bool,
}

impl PartialEq for Notes {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl TypedExpr {
    /// A node whose types the caller has checked.
    pub(crate) fn new(op: Op, args: Vec<Self>, data_type: DataType) -> Self {
        let depth = 1 + args.iter().map(|arg| arg.0.depth).max().unwrap_or(0);
        let mut hasher = FixedState::default().build_hasher();
        std::mem::discriminant(&op).hash(&mut hasher);
        match &op {
            Op::Column(number) | Op::Parameter(number) => number.hash(&mut hasher),
            Op::Literal(constant) => hash_constant(constant, &mut hasher),
            Op::InList(list) => list.iter().take(1).for_each(|c| hash_constant(c, &mut hasher)),
            _ => {}
        }
        args.iter().for_each(|arg| arg.fingerprint().hash(&mut hasher));
        let fingerprint = hasher.finish();

        let is_volatile = op.purity() == Purity::Volatile || args.iter().any(Self::is_volatile);
        let (unbounded, own_failure) = analyze(&op, &call_site(&args, &data_type));
        let range = int_bounds(&data_type)
            .map(|bounds| unbounded.filter(|range| covers(&bounds, range)).unwrap_or(bounds));
        let failure = match op {
            Op::Try | Op::MayHold if !is_volatile => Failure::Never,
            Op::Catch => args[1].0.failure,
            _ => args.iter().map(|arg| arg.0.failure).fold(own_failure, Failure::max),
        };
        let notes = Notes { labels: inherited_labels(&op, &args, &data_type), is_computed: false };
        let node =
            Node { fingerprint, op, args, data_type, depth, range, failure, is_volatile, notes };
        Self(Arc::new(node))
    }

    /// The same expression, whose intervals have these fields in Spark's dialect.
    #[must_use]
    pub fn with_fields(self, fields: Option<IntervalFields>) -> Self {
        let labels = fields.map(|it| vec![it; count_intervals(self.data_type())].into());
        self.with_labels(labels)
    }

    /// The same with fields for each interval. They are dropped unless there are as many.
    pub(crate) fn with_labels(mut self, labels: Option<Labels>) -> Self {
        let labels =
            labels.filter(|it| !it.is_empty() && it.len() == count_intervals(self.data_type()));
        if self.0.notes.labels != labels {
            Arc::make_mut(&mut self.0).notes.labels = labels;
        }
        self
    }

    /// The fields of each interval in its type, if all are known.
    pub(crate) fn labels(&self) -> Option<Labels> {
        self.0.notes.labels.clone()
    }

    /// The fields of its one interval, if they are known.
    pub(crate) fn fields(&self) -> Option<IntervalFields> {
        if let Some(&[only]) = self.0.notes.labels.as_deref() { Some(only) } else { None }
    }

    /// Whether it has intervals, and is more than a NULL that could be of any fields.
    pub(crate) fn has_fields(&self) -> bool {
        self.0.notes.labels.is_some()
            || count_intervals(self.data_type()) > 0
                && !self.as_literal().is_some_and(Scalar::is_null)
    }

    /// This constant, as what `source` comes to.
    pub(crate) fn computed_from(mut self, source: &Self) -> Self {
        let notes = Notes { labels: source.labels(), is_computed: !source.is_written_null() };
        Arc::make_mut(&mut self.0).notes = notes;
        self
    }

    /// Whether it is a constant that stands in the query as it is.
    pub(crate) fn is_written(&self) -> bool {
        self.as_literal().is_some() && !self.0.notes.is_computed
    }

    /// Whether it is NULL on its face: the constant, or a cast of it.
    pub(crate) fn is_written_null(&self) -> bool {
        match self.op() {
            Op::Literal(constant) => constant.is_null() && self.is_written(),
            Op::Cast(_) | Op::TryCast(_) => self.args()[0].is_written_null(),
            Op::Call(function) => {
                function.syntax() == Syntax::Cast && self.args()[0].is_written_null()
            }
            _ => false,
        }
    }

    /// Whether it can be computed before any row arrives.
    pub(crate) fn is_constant(&self) -> bool {
        !self.contains(&mut |it| {
            matches!(it.op(), Op::Column(_) | Op::Parameter(_)) || it.op().purity() != Purity::Pure
        })
    }

    /// The root, as its kernel sees it.
    pub fn call_site(&self) -> CallSite<'_> {
        call_site(self.args(), self.data_type())
    }

    /// Whether some row could make this expression raise an error. One that cannot may run on rows
    /// that the query has ruled out: it can be reordered, or pushed below a join.
    pub fn can_fail(&self) -> bool {
        self.0.failure != Failure::Never
    }

    /// Why the root operation could fail, once its arguments have not.
    pub fn root_failure(&self) -> Failure {
        analyze(self.op(), &self.call_site()).1
    }

    /// Whether it has an [`Op::MayHold`], and so may keep one row and drop another that is equal.
    pub fn is_inexact(&self) -> bool {
        self.contains(&mut |node| *node.op() == Op::MayHold)
    }

    /// Whether it reads the column under a `TRY` or a `CATCH`, which would hide the errors of an expression that
    /// took the column's place.
    pub fn tries_column(&self, column: usize) -> bool {
        let hides_errors = |node: &Self| matches!(node.op(), Op::Try | Op::Catch);
        self.contains(&mut |node| hides_errors(node) && node.columns().contains(&column))
    }

    /// A condition that cannot fail, and is TRUE wherever this one is TRUE or fails. None if this is
    /// volatile, and so must not be tested twice.
    pub fn as_early_filter(&self) -> Option<Self> {
        match self.can_fail() {
            _ if self.is_volatile() => None,
            true => Some(Self::new(Op::MayHold, vec![self.clone()], DataType::Boolean)),
            false => Some(self.clone()),
        }
    }

    /// A hash that equal expressions share.
    pub fn fingerprint(&self) -> u64 {
        self.0.fingerprint
    }

    /// The input column at `index`, which has the given type.
    pub fn column(index: usize, data_type: DataType) -> Self {
        Self::new(Op::Column(index), Vec::new(), data_type)
    }

    /// A constant.
    pub fn literal(value: Scalar) -> Self {
        let data_type = value.data_type().clone();
        Self::new(Op::Literal(value), Vec::new(), data_type)
    }

    /// The value of the scalar subquery numbered `id`.
    pub fn parameter(id: usize, data_type: DataType) -> Self {
        Self::new(Op::Parameter(id), Vec::new(), data_type)
    }

    /// `self = other`, for an `other` of the same type.
    #[must_use]
    pub fn equals(&self, other: &Self) -> Self {
        let args = vec![self.clone(), other.clone()];
        Self::new(Op::Compare(Comparison::Eq), args, DataType::Boolean)
    }

    /// The AND of boolean expressions, or None if there are none.
    pub fn all(terms: impl IntoIterator<Item = Self>) -> Option<Self> {
        Self::connect(Op::And, terms)
    }

    /// The OR of boolean expressions, or None if there are none.
    pub fn any(terms: impl IntoIterator<Item = Self>) -> Option<Self> {
        Self::connect(Op::Or, terms)
    }

    fn connect(op: Op, terms: impl IntoIterator<Item = Self>) -> Option<Self> {
        let mut args: Vec<_> = terms.into_iter().flat_map(|term| term.operands(&op)).collect();
        if args.len() < 2 { args.pop() } else { Some(Self::new(op, args, DataType::Boolean)) }
    }

    /// The operation at the root.
    pub fn op(&self) -> &Op {
        &self.0.op
    }

    /// The root's arguments.
    pub fn args(&self) -> &[Self] {
        &self.0.args
    }

    /// The type of the result.
    pub fn data_type(&self) -> &DataType {
        &self.0.data_type
    }

    /// The column's index, if this is a bare column.
    pub fn as_column(&self) -> Option<usize> {
        if let Op::Column(index) = self.op() { Some(*index) } else { None }
    }

    /// The struct and the position in it, if this reads a field.
    pub fn as_field(&self) -> Option<(&Self, usize)> {
        Some((self.args().first()?, self.op().function()?.field(&self.call_site())?))
    }

    /// The constant, if this is one.
    pub fn as_literal(&self) -> Option<&Scalar> {
        if let Op::Literal(value) = self.op() { Some(value) } else { None }
    }

    /// The terms of which this is the AND.
    pub fn conjuncts(&self) -> Vec<Self> {
        self.operands(&Op::And)
    }

    /// The terms of which this is the OR.
    pub fn disjuncts(&self) -> Vec<Self> {
        self.operands(&Op::Or)
    }

    fn operands(&self, op: &Op) -> Vec<Self> {
        if self.op() == op {
            self.args().iter().flat_map(|arg| arg.operands(op)).collect()
        } else {
            vec![self.clone()]
        }
    }

    /// Whether `test` holds for any node of the tree.
    pub fn contains(&self, test: &mut impl FnMut(&Self) -> bool) -> bool {
        test(self) || self.args().iter().any(|arg| arg.contains(test))
    }

    /// The columns that the expression reads, in ascending order.
    pub fn columns(&self) -> Vec<usize> {
        let mut columns = Vec::new();
        self.contains(&mut |node| {
            columns.extend(node.as_column());
            false
        });
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    /// Whether two runs on one row can differ.
    pub fn is_volatile(&self) -> bool {
        self.0.is_volatile
    }

    /// Whether the tree has more than `most` nodes. It looks at no more than that.
    pub fn is_larger_than(&self, most: usize) -> bool {
        let mut nodes = 0;
        self.contains(&mut |_| {
            nodes += 1;
            nodes > most
        })
    }

    /// Whether a tree may hold several copies of this in place of one.
    pub fn is_repeatable(&self) -> bool {
        !self.is_larger_than(MAX_REPEATED_NODES) && !self.is_volatile()
    }

    /// Refuses an operand that an operation has to write out more than once, if copies could differ
    /// or copies of copies would double the tree at each level.
    pub(crate) fn check_copyable(&self, operation: &str) -> Result<()> {
        if self.is_volatile() || self.is_larger_than(MAX_DEPTH) {
            let cause = format!("the operand of this {operation} is volatile or very large");
            return Err(Error::Unsupported(format!("{cause}; compute it in an earlier step")));
        }
        Ok(())
    }

    /// The tree with each subtree that `swap` has a stand-in for replaced, outermost first.
    /// A stand-in must have the type of what it replaces.
    #[must_use]
    pub fn replace(&self, swap: &mut impl FnMut(&Self) -> Option<Self>) -> Self {
        swap(self).unwrap_or_else(|| {
            if self.args().is_empty() {
                return self.clone();
            }
            let args = self.args().iter().map(|arg| arg.replace(swap)).collect();
            Self::new(self.op().clone(), args, self.data_type().clone())
        })
    }

    /// The same expression over an input whose column `i` has moved to `moved(i)`.
    #[must_use]
    pub fn remap(&self, moved: impl Fn(usize) -> usize) -> Self {
        self.replace(&mut |node| {
            node.as_column().map(|index| Self::column(moved(index), node.data_type().clone()))
        })
    }
}

pub(crate) fn call_site<'a>(args: &'a [TypedExpr], result: &'a DataType) -> CallSite<'a> {
    let argument = |arg: &'a TypedExpr| Argument {
        data_type: arg.data_type(),
        constant: arg.as_literal(),
        range: arg.0.range.clone(),
    };
    CallSite { args: args.iter().map(argument).collect(), result }
}

/// An operation keeps the fields that its arguments agree on, and one that builds a struct or a map
/// keeps those of each. A lambda or a UDF could give any.
fn inherited_labels(op: &Op, args: &[TypedExpr], result: &DataType) -> Option<Labels> {
    let first = args.iter().find_map(TypedExpr::labels)?;
    let count = Some(count_intervals(result))
        .filter(|it| *it > 0 && !op.function().is_some_and(Function::runs_other_code))?;
    let each: Vec<_> =
        args.iter().filter(|it| it.has_fields()).map(TypedExpr::labels).collect::<Option<_>>()?;
    match each.concat() {
        _ if first.len() == count && each.iter().all(|it| *it == first) => Some(first),
        all if all.len() == count => Some(all.into()),
        all => all.iter().all(|it| *it == first[0]).then(|| vec![first[0]; count].into()),
    }
}

/// An operation's exact results if no type limited them, and why it could fail.
fn analyze(op: &Op, site: &CallSite<'_>) -> (Option<IntRange>, Failure) {
    match (op, &site.args[..]) {
        (Op::Literal(constant), _) if let Value::Int(int) = constant.value() => {
            (Some(*int..=*int), Failure::Never)
        }
        (Op::Cast(to), [from]) => {
            let factor = cast_factor(from.data_type, to);
            let range = from.range.clone().zip(factor).and_then(|(all, by)| scaled(all, by));
            let is_safe = always_casts(from.data_type, to) || site.result_holds(range.clone());
            (range, if is_safe { Failure::Never } else { Failure::BadValue })
        }
        (Op::Call(function), _) => (function.range(site), function.failure(site)),
        // The other special forms only compare and choose.
        _ => (None, Failure::Never),
    }
}

/// Refuses arguments whose trees or types are too deep to be given a parent.
pub(crate) fn check_arguments(args: &[TypedExpr]) -> Result<()> {
    if args.iter().any(|arg| arg.0.depth >= MAX_DEPTH) {
        return Err(too_deep());
    }
    args.iter().try_for_each(|arg| check_nesting(arg.data_type()))
}

pub(crate) fn too_deep() -> Error {
    Error::Unsupported(format!(
        "an expression is nested over {MAX_DEPTH} deep; compute part of it in an earlier step"
    ))
}

fn hash_constant(constant: &Scalar, hasher: &mut impl Hasher) {
    match constant.value() {
        Value::Int(int) => int.hash(hasher),
        Value::Float(float) => float.to_bits().hash(hasher),
        Value::Bytes(bytes) => bytes.hash(hasher),
        _ => {}
    }
}
