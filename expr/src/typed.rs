//! Expression trees whose columns are resolved and whose types are checked.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use arrow::datatypes::DataType;
use foldhash::fast::FixedState;

use crate::{Comparison, Op, Scalar, Value};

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

#[derive(Debug, PartialEq)]
struct Node {
    /// First, so that most unequal trees are told apart without a walk.
    fingerprint: u64,
    op: Op,
    args: Vec<TypedExpr>,
    data_type: DataType,
    depth: usize,
}

impl TypedExpr {
    /// A node whose types the caller has checked.
    pub(crate) fn new(op: Op, args: Vec<Self>, data_type: DataType) -> Self {
        let depth = 1 + args.iter().map(Self::depth).max().unwrap_or(0);
        let mut hasher = FixedState::default().build_hasher();
        std::mem::discriminant(&op).hash(&mut hasher);
        match &op {
            Op::Column(number) | Op::Parameter(number) => number.hash(&mut hasher),
            Op::Literal(constant) => hash_constant(constant, &mut hasher),
            Op::InList(list) => list.iter().take(1).for_each(|c| hash_constant(c, &mut hasher)),
            _ => {}
        }
        args.iter().for_each(|arg| arg.fingerprint().hash(&mut hasher));
        Self(Arc::new(Node { fingerprint: hasher.finish(), op, args, data_type, depth }))
    }

    /// A hash that equal expressions share.
    pub fn fingerprint(&self) -> u64 {
        self.0.fingerprint
    }

    /// The nodes on the longest path down from the root.
    pub(crate) fn depth(&self) -> usize {
        self.0.depth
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
        self.contains(&mut |node| matches!(node.op(), Op::Function(f) if f.is_volatile()))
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

fn hash_constant(constant: &Scalar, hasher: &mut impl Hasher) {
    match constant.value() {
        Value::Int(int) => int.hash(hasher),
        Value::Float(float) => float.to_bits().hash(hasher),
        Value::Bytes(bytes) => bytes.hash(hasher),
        _ => {}
    }
}
