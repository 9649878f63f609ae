//! The form of a plan that the rewrites work on.
//!
//! In a [`Plan`] a column is a position, which changes whenever a node moves. Here it
//! is an [`Id`], unique in the query, and expressions read ids. So a condition moves past a join,
//! and two joins trade places, without any expression being touched. Nodes pass on every column
//! that they can; projections that only pick or rename disappear until the tree is lowered.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};
use photic_expr::TypedExpr;
use photic_expr::source::MorselSource;

use crate::{AggregateCall, EmptyLists, JoinKind, Plan, Side, SortColumn, Window};

/// The number of a column in its query.
pub(super) type Id = usize;
pub(super) type IdSet = BTreeSet<Id>;

/// The conjuncts of an AND. Those that can fail come last, and each guards those after it.
pub(super) type Terms = Vec<TypedExpr>;

#[derive(Clone, Debug, Default)]
pub(super) struct Query {
    pub columns: Columns,
    /// Subplans that several nodes read. Each reads only earlier ones.
    pub shared: Vec<Output>,
    /// Scalar subqueries by their numbers. Each reads only earlier ones.
    pub parameters: Vec<(usize, Output)>,
    pub result: Output,
}

/// The name and type of each id.
#[derive(Clone, Debug, Default)]
pub(super) struct Columns(Vec<FieldRef>);

/// Some of a tree's columns, in order.
#[derive(Clone, Debug, Default)]
pub(super) struct Output {
    pub rel: Rel,
    pub columns: Vec<Id>,
}

/// A relation: a node and all below it.
#[derive(Clone, Debug, Default)]
pub(super) enum Rel {
    /// One row of no columns.
    #[default]
    OneRow,
    Scan(Scan),
    Filter {
        input: Box<Rel>,
        terms: Terms,
    },
    /// The input's columns, and new ones computed from those.
    Compute {
        input: Box<Rel>,
        exprs: Vec<(Id, TypedExpr)>,
    },
    Aggregate {
        input: Box<Rel>,
        grouping: Grouping,
    },
    Join {
        left: Box<Rel>,
        right: Box<Rel>,
        on: JoinSpec,
    },
    Sort {
        input: Box<Rel>,
        keys: Vec<SortColumn>,
        limit: Option<usize>,
    },
    /// The input's columns, and one of `columns` for each call.
    Window {
        input: Box<Rel>,
        window: Window,
        columns: Vec<Id>,
    },
    /// The input's columns, and new ones. Each is paired with the list whose items it holds.
    Unnest {
        input: Box<Rel>,
        items: Vec<(Id, Id)>,
        /// Whether they are a list and its fields, so that any one of them gives the same rows.
        is_one_list: bool,
        empty: EmptyLists,
    },
    Limit {
        input: Box<Rel>,
        skip: usize,
        fetch: Option<usize>,
    },
    Union {
        inputs: Vec<Output>,
        columns: Vec<Id>,
    },
    /// A read of `Query::shared[index]`. Each column is paired with the one that it copies.
    Shared {
        index: usize,
        columns: Vec<(Id, Id)>,
    },
    /// The root of `plan`, which no rule knows. Nothing moves across it, and it keeps every column.
    Opaque {
        plan: Plan,
        inputs: Vec<Output>,
        columns: Vec<Id>,
    },
}

#[derive(Clone, Debug)]
pub(super) struct Scan {
    pub source: Arc<dyn MorselSource>,
    /// The ids of all the table's columns.
    pub table: Range<Id>,
    pub columns: Vec<Id>,
    pub terms: Terms,
}

#[derive(Clone, Debug)]
pub(super) struct Grouping {
    /// A key that is a bare column keeps that column's id.
    pub keys: Vec<(Id, TypedExpr)>,
    pub calls: Vec<(Id, AggregateCall)>,
}

/// What a join does with its inputs.
#[derive(Clone, Debug)]
pub(super) struct JoinSpec {
    /// Never `Right`: that is `Left` with the inputs swapped.
    pub kind: JoinKind,
    /// These cannot fail. A key that can is computed below the join.
    pub keys: Vec<(TypedExpr, TypedExpr)>,
    pub nulls_equal: bool,
    pub residual: Terms,
    pub build: Side,
    pub has_build_hint: bool,
    pub mark: Option<Id>,
}

impl Query {
    /// Every tree of the query, each before those that read it as `Shared`.
    pub(super) fn trees_mut(&mut self) -> impl Iterator<Item = &mut Rel> {
        let parameters = self.parameters.iter_mut().map(|(_, value)| value);
        self.shared.iter_mut().chain(parameters).chain([&mut self.result]).map(|tree| &mut tree.rel)
    }

    /// Every node of every tree.
    pub(super) fn nodes(&self) -> impl Iterator<Item = &Rel> {
        let parameters = self.parameters.iter().map(|(_, value)| value);
        self.shared.iter().chain(parameters).chain([&self.result]).flat_map(|tree| tree.rel.nodes())
    }

    /// Puts each shared subplan after those that it reads, once some have been added at the end.
    pub(super) fn order_shared(&mut self) {
        fn visit(index: usize, shared: &[Output], order: &mut Vec<usize>) {
            if order.contains(&index) {
                return;
            }
            for rel in shared[index].rel.nodes() {
                if let Rel::Shared { index, .. } = rel {
                    visit(*index, shared, order);
                }
            }
            order.push(index);
        }
        let mut order = Vec::new();
        (0..self.shared.len()).for_each(|index| visit(index, &self.shared, &mut order));
        self.shared = order.iter().map(|&old| std::mem::take(&mut self.shared[old])).collect();
        let mut pending: Vec<_> = self.trees_mut().collect();
        while let Some(rel) = pending.pop() {
            if let Rel::Shared { index, .. } = rel {
                *index = order.iter().position(|old| old == index).expect("each was visited");
            }
            pending.extend(rel.inputs_mut());
        }
    }
}

impl Columns {
    pub(super) fn add(&mut self, name: impl Into<String>, data_type: &DataType) -> Id {
        self.0.push(Arc::new(Field::new(name, data_type.clone(), true)));
        self.0.len() - 1
    }

    pub(super) fn add_all(&mut self, fields: &[FieldRef]) -> Range<Id> {
        self.0.extend_from_slice(fields);
        self.0.len() - fields.len()..self.0.len()
    }

    pub(super) fn field(&self, id: Id) -> &FieldRef {
        &self.0[id]
    }

    /// An expression that reads a column.
    pub(super) fn read(&self, id: Id) -> TypedExpr {
        TypedExpr::column(id, self.0[id].data_type().clone())
    }
}

impl Grouping {
    pub(super) fn exprs(&self) -> impl Iterator<Item = &TypedExpr> {
        let inputs = self.calls.iter().flat_map(|(_, call)| call.exprs());
        self.keys.iter().map(|(_, key)| key).chain(inputs)
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = Id> {
        self.keys.iter().map(|(id, _)| *id).chain(self.calls.iter().map(|(id, _)| *id))
    }
}

impl JoinSpec {
    pub(super) fn exprs(&self) -> impl Iterator<Item = &TypedExpr> {
        self.keys.iter().flat_map(|(left, right)| [left, right]).chain(&self.residual)
    }

    /// The same keys and build side, for inputs that have traded places.
    pub(super) fn swapped(self) -> Self {
        let keys = self.keys.into_iter().map(|(left, right)| (right, left)).collect();
        let build = if self.build == Side::Left { Side::Right } else { Side::Left };
        Self { keys, build, ..self }
    }
}

impl Rel {
    pub(super) fn take(&mut self) -> Self {
        std::mem::take(self)
    }

    pub(super) fn filter(self, terms: Terms) -> Self {
        if terms.is_empty() { self } else { Self::Filter { input: self.into(), terms } }
    }

    pub(super) fn compute(self, exprs: Vec<(Id, TypedExpr)>) -> Self {
        if exprs.is_empty() { self } else { Self::Compute { input: self.into(), exprs } }
    }

    pub(super) fn aggregate(self, grouping: Grouping) -> Self {
        Self::Aggregate { input: self.into(), grouping }
    }

    pub(super) fn join(self, right: Self, on: JoinSpec) -> Self {
        Self::Join { left: self.into(), right: right.into(), on }
    }

    pub(super) fn inputs(&self) -> Vec<&Self> {
        match self {
            Self::OneRow | Self::Scan(_) | Self::Shared { .. } => vec![],
            Self::Filter { input, .. }
            | Self::Compute { input, .. }
            | Self::Aggregate { input, .. }
            | Self::Sort { input, .. }
            | Self::Window { input, .. }
            | Self::Unnest { input, .. }
            | Self::Limit { input, .. } => vec![input],
            Self::Join { left, right, .. } => vec![left, right],
            Self::Union { inputs, .. } | Self::Opaque { inputs, .. } => {
                inputs.iter().map(|input| &input.rel).collect()
            }
        }
    }

    pub(super) fn inputs_mut(&mut self) -> Vec<&mut Self> {
        match self {
            Self::OneRow | Self::Scan(_) | Self::Shared { .. } => vec![],
            Self::Filter { input, .. }
            | Self::Compute { input, .. }
            | Self::Aggregate { input, .. }
            | Self::Sort { input, .. }
            | Self::Window { input, .. }
            | Self::Unnest { input, .. }
            | Self::Limit { input, .. } => vec![input],
            Self::Join { left, right, .. } => vec![left, right],
            Self::Union { inputs, .. } | Self::Opaque { inputs, .. } => {
                inputs.iter_mut().map(|input| &mut input.rel).collect()
            }
        }
    }

    pub(super) fn map_inputs(mut self, mut rewrite: impl FnMut(Self) -> Self) -> Self {
        self.inputs_mut().into_iter().for_each(|input| *input = rewrite(input.take()));
        self
    }

    /// This node and all below it, each before its inputs.
    pub(super) fn nodes(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            pending.pop().inspect(|rel| pending.extend(rel.inputs().into_iter().rev()))
        })
    }

    /// The expressions of this node alone.
    pub(super) fn exprs(&self) -> Vec<&TypedExpr> {
        match self {
            Self::Scan(Scan { terms, .. }) | Self::Filter { terms, .. } => terms.iter().collect(),
            Self::Compute { exprs, .. } => exprs.iter().map(|(_, expr)| expr).collect(),
            Self::Aggregate { grouping, .. } => grouping.exprs().collect(),
            Self::Join { on, .. } => on.exprs().collect(),
            _ => vec![],
        }
    }

    /// Whether this node alone has a volatile expression, so that its input must stay as it is.
    pub(super) fn is_volatile(&self) -> bool {
        self.exprs().into_iter().any(TypedExpr::is_volatile)
    }

    /// The columns that this node alone reads.
    pub(super) fn reads(&self) -> Vec<Id> {
        match self {
            Self::Sort { keys, .. } => keys.iter().map(|key| key.column).collect(),
            Self::Window { window, .. } => window.columns(),
            Self::Unnest { items, .. } => items.iter().map(|(_, list)| *list).collect(),
            Self::Union { inputs, .. } | Self::Opaque { inputs, .. } => {
                inputs.iter().flat_map(|i| i.columns.clone()).collect()
            }
            _ => self.exprs().into_iter().flat_map(TypedExpr::columns).collect(),
        }
    }

    /// The columns that the node above can read.
    pub(super) fn columns(&self) -> IdSet {
        let mut columns = IdSet::new();
        let mut pending = vec![self];
        while let Some(rel) = pending.pop() {
            match rel {
                Self::Scan(Scan { columns: own, .. })
                | Self::Union { columns: own, .. }
                | Self::Opaque { columns: own, .. } => {
                    columns.extend(own);
                }
                Self::Shared { columns: own, .. } => columns.extend(own.iter().map(|(id, _)| id)),
                Self::Aggregate { grouping, .. } => columns.extend(grouping.ids()),
                Self::Compute { input, exprs } => {
                    columns.extend(exprs.iter().map(|(id, _)| id));
                    pending.push(input);
                }
                Self::Window { input, columns: own, .. } => {
                    columns.extend(own);
                    pending.push(input);
                }
                Self::Unnest { input, items, .. } => {
                    columns.extend(items.iter().map(|(id, _)| id));
                    pending.push(input);
                }
                Self::Join { left, on, .. } if !on.kind.returns_pairs() => {
                    columns.extend(on.mark);
                    pending.push(left);
                }
                _ => pending.extend(rel.inputs()),
            }
        }
        columns
    }
}

/// Whether `expr` reads nothing but `columns`.
pub(super) fn reads_only(expr: &TypedExpr, columns: &IdSet) -> bool {
    !expr.contains(&mut |node| node.as_column().is_some_and(|id| !columns.contains(&id)))
}

/// The call with `rewrite` applied to its arguments and its filter.
pub(super) fn map_call(
    call: &AggregateCall,
    rewrite: impl Fn(&TypedExpr) -> TypedExpr,
) -> AggregateCall {
    let mut call = call.clone();
    call.exprs_mut().for_each(|expr| *expr = rewrite(expr));
    call
}
