//! The tree that a plan is made of.
//!
//! Columns are known by position. Names matter only to the builder and to the final result.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use photic_expr::source::MorselSource;
use photic_expr::{Dialect, TypedExpr, check_nesting};
use photic_kernels::vector::Layout;

use crate::{AggregateCall, Error, ExtensionOperator, JoinKind, Result, Side, SortColumn, Window};

/// The deepest plan, in steps. Dropping one recurses, on a stack that may be only 2 MiB.
const MAX_DEPTH: usize = 1000;

/// The most stack that any other walk of a plan takes for each step, in a debug build.
const STACK_BYTES_A_STEP: usize = 32 << 10;

/// A query, ready for an executor to run, or to build on. Clones are cheap.
///
/// ```
/// use std::sync::Arc;
///
/// use photic_expr::{col, lit};
/// use photic_kernels::arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
/// use photic_plan::{Plan, sum};
///
/// let sales = RecordBatch::try_from_iter([
///     ("city", Arc::new(StringArray::from(vec!["Oslo", "Lima", "Oslo", "Lima"])) as ArrayRef),
///     ("amount", Arc::new(Int64Array::from(vec![30, 50, 40, -5]))),
/// ])?;
/// let best = Plan::from_batches(sales.schema(), vec![sales])?
///     .filter(col("amount").gt(lit(0)))?
///     .aggregate([col("city")], [sum(col("amount")).alias("total")])?
///     .sort([col("total").desc()])?
///     .limit(1)?;
///
/// assert_eq!(best.schema().field(1).name(), "total");
/// assert!(best.to_string().contains("Aggregate [sum(amount) AS total] by [city]"));
/// # Ok::<(), photic_plan::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Plan {
    node: Arc<Node>,
    schema: SchemaRef,
    /// The steps on the longest path down from this one.
    depth: usize,
    /// Above the id of every parameter and shared subplan that this plan defines.
    pub(crate) next_id: usize,
    /// Whether its rows stream from a source that prefers the probe side of joins.
    prefers_probe_side: bool,
    dialect: Dialect,
}

/// One step of a plan.
#[derive(Clone, Debug)]
pub enum Node {
    /// Reads a source.
    Scan(Scan),
    /// Keeps the rows where `predicate` is true, in order.
    Filter {
        /// The rows.
        input: Plan,
        /// A boolean over `input`.
        predicate: TypedExpr,
    },
    /// Computes new columns, in order.
    Project {
        /// The rows.
        input: Plan,
        /// One expression over `input` an output column.
        exprs: Vec<TypedExpr>,
    },
    /// Groups rows.
    Aggregate(Aggregate),
    /// Joins two inputs.
    Join(Join),
    /// Sorts rows. Ties come in no set order.
    Sort {
        /// The rows.
        input: Plan,
        /// Most significant first.
        keys: Vec<SortColumn>,
        /// Keeps only this many of the first rows.
        limit: Option<usize>,
    },
    /// Adds a column for each of a window's calls. Rows come in no set order.
    Window {
        /// The rows.
        input: Plan,
        /// What is computed.
        window: Window,
    },
    /// Repeats each row for the items of its lists, in order, and adds a column for each list's item.
    Unnest {
        /// The rows.
        input: Plan,
        /// Columns of type `List`. They are read side by side, and NULLs pad the shorter.
        lists: Vec<usize>,
        /// What becomes of a row without items.
        empty: EmptyLists,
    },
    /// Keeps a range of rows, in order.
    Limit {
        /// The rows.
        input: Plan,
        /// Rows to drop first.
        skip: usize,
        /// Rows to keep after those.
        fetch: Option<usize>,
    },
    /// All the rows of one or more inputs of the same types.
    Union(Vec<Plan>),
    /// Runs a scalar subquery, then `input`, where `Op::Parameter(id)` stands for its value.
    WithParameter {
        /// The number by which expressions in `input` know the value. Unique in a plan.
        id: usize,
        /// One column. No row means NULL, and several are an error.
        value: Plan,
        /// The rows.
        input: Plan,
    },
    /// Runs `input` once and keeps its rows, in no set order, for all nodes with the same `id`.
    Shared {
        /// The same for nodes whose inputs are the same.
        id: usize,
        /// The rows.
        input: Plan,
    },
    /// Passes rows through an operator of the embedder's own.
    Extension {
        /// The rows.
        input: Plan,
        /// What is done with them.
        operator: Arc<dyn ExtensionOperator>,
    },
}

/// A read of some of a source's rows and columns.
#[derive(Clone, Debug)]
pub struct Scan {
    /// The table.
    pub source: Arc<dyn MorselSource>,
    /// The table's columns to return.
    pub columns: Vec<usize>,
    /// A boolean over all the table's columns.
    pub filter: Option<TypedExpr>,
}

/// One row a group: its keys, then its aggregates. With no keys, always exactly one row.
#[derive(Clone, Debug)]
pub struct Aggregate {
    /// The rows.
    pub input: Plan,
    /// What rows are grouped by. NULL equals NULL.
    pub keys: Vec<TypedExpr>,
    /// What is computed for each group.
    pub calls: Vec<AggregateCall>,
}

/// A hash join. A pair of rows *matches* if its keys are equal and `residual` is true.
#[derive(Clone, Debug)]
pub struct Join {
    /// The left input.
    pub left: Plan,
    /// The right input.
    pub right: Plan,
    /// Which rows come out.
    pub kind: JoinKind,
    /// Pairs of one type, over `left` and over `right`. With none, every pair's keys are equal.
    pub keys: Vec<(TypedExpr, TypedExpr)>,
    /// Whether a NULL key equals a NULL key.
    pub nulls_equal: bool,
    /// A boolean over the left columns followed by the right. It runs only where keys are equal.
    pub residual: Option<TypedExpr>,
    /// The input that is held in memory. Any kind of join can build either side.
    pub build: Side,
    /// Whether `build` is a hint, which the optimizer follows in place of its estimates.
    pub has_build_hint: bool,
    /// The columns to return, out of the left's followed by the right's, or by the mark.
    pub output: Vec<usize>,
}

/// Which rows an [`Node::Unnest`] keeps, beside NULLs, although their lists have no item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EmptyLists {
    /// None.
    Dropped,
    /// Those with a list that is NULL.
    KeptIfNull,
    /// All.
    Kept,
}

impl Join {
    /// A join that returns all its columns. It builds its right side, unless only that side reads a
    /// source that [prefers the probe side](MorselSource::prefers_probe_side).
    pub fn new(left: Plan, right: Plan, kind: JoinKind, keys: Vec<(TypedExpr, TypedExpr)>) -> Self {
        let has_build_hint = left.prefers_probe_side != right.prefers_probe_side;
        let build =
            if has_build_hint && right.prefers_probe_side { Side::Left } else { Side::Right };
        let (nulls_equal, residual, output) = (false, None, Vec::new());
        let join =
            Self { left, right, kind, keys, nulls_equal, residual, build, has_build_hint, output };
        Self { output: (0..join.all_fields().len()).collect(), ..join }
    }

    /// The columns that `output` picks from.
    pub fn all_fields(&self) -> Vec<Field> {
        let mut fields = fields_of(&self.left);
        if self.kind.returns_pairs() {
            fields.extend(fields_of(&self.right));
        } else if self.kind == JoinKind::Mark {
            fields.push(Field::new("mark", DataType::Boolean, true));
        }
        fields
    }

    fn check(&self) -> Result<()> {
        for (left, right) in &self.keys {
            let (left, right) = (left.data_type(), right.data_type());
            check_key("join on", left)?;
            if left != right {
                let cause = format!("cannot join {left} with {right}");
                return Err(Error::InvalidPlan(format!(
                    "{cause}; cast one key to the other's type"
                )));
            }
        }
        let is_plain_not_in = self.keys.len() == 1 && self.residual.is_none() && !self.nulls_equal;
        if self.kind == JoinKind::NullAwareAnti && !is_plain_not_in {
            return Err(Error::Unsupported(
                "a null-aware anti join takes one key and no other condition; use NOT EXISTS"
                    .into(),
            ));
        }
        self.residual.iter().try_for_each(check_predicate)
    }
}

impl Node {
    /// The word that `EXPLAIN` starts the node's line with.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Scan(_) => "Scan",
            Self::Filter { .. } => "Filter",
            Self::Project { .. } => "Project",
            Self::Aggregate(_) => "Aggregate",
            Self::Join(_) => "Join",
            Self::Sort { .. } => "Sort",
            Self::Window { .. } => "Window",
            Self::Unnest { .. } => "Unnest",
            Self::Limit { .. } => "Limit",
            Self::Union(_) => "Union",
            Self::WithParameter { .. } => "WithParameter",
            Self::Shared { .. } => "Shared",
            Self::Extension { .. } => "Extension",
        }
    }

    /// The plans that this node reads.
    pub fn inputs(&self) -> Vec<&Plan> {
        match self {
            Self::Scan(_) => vec![],
            Self::Filter { input, .. }
            | Self::Project { input, .. }
            | Self::Aggregate(Aggregate { input, .. })
            | Self::Sort { input, .. }
            | Self::Window { input, .. }
            | Self::Unnest { input, .. }
            | Self::Limit { input, .. }
            | Self::Shared { input, .. }
            | Self::Extension { input, .. } => vec![input],
            Self::Join(join) => vec![&join.left, &join.right],
            Self::Union(inputs) => inputs.iter().collect(),
            Self::WithParameter { value, input, .. } => vec![value, input],
        }
    }

    /// The same, to replace them.
    pub fn inputs_mut(&mut self) -> Vec<&mut Plan> {
        match self {
            Self::Scan(_) => vec![],
            Self::Filter { input, .. }
            | Self::Project { input, .. }
            | Self::Aggregate(Aggregate { input, .. })
            | Self::Sort { input, .. }
            | Self::Window { input, .. }
            | Self::Unnest { input, .. }
            | Self::Limit { input, .. }
            | Self::Shared { input, .. }
            | Self::Extension { input, .. } => vec![input],
            Self::Join(join) => vec![&mut join.left, &mut join.right],
            Self::Union(inputs) => inputs.iter_mut().collect(),
            Self::WithParameter { value, input, .. } => vec![value, input],
        }
    }

    /// The node's own expressions, to replace them.
    pub fn exprs_mut(&mut self) -> Vec<&mut TypedExpr> {
        match self {
            Self::Scan(scan) => scan.filter.iter_mut().collect(),
            Self::Filter { predicate, .. } => vec![predicate],
            Self::Project { exprs, .. } => exprs.iter_mut().collect(),
            Self::Aggregate(Aggregate { keys, calls, .. }) => {
                keys.iter_mut().chain(calls.iter_mut().flat_map(AggregateCall::exprs_mut)).collect()
            }
            Self::Join(join) => {
                let keys = join.keys.iter_mut().flat_map(|(left, right)| [left, right]);
                keys.chain(&mut join.residual).collect()
            }
            Self::Sort { .. }
            | Self::Window { .. }
            | Self::Unnest { .. }
            | Self::Limit { .. }
            | Self::Union(_)
            | Self::WithParameter { .. }
            | Self::Shared { .. }
            | Self::Extension { .. } => vec![],
        }
    }

    /// Checks the node, and gives its columns.
    fn fields(&self) -> Result<Vec<Field>> {
        let pick = |fields: Vec<Field>, columns: &[usize]| {
            columns.iter().map(|&column| fields[column].clone()).collect()
        };
        Ok(match self {
            Self::Scan(scan) => {
                scan.filter.iter().try_for_each(check_predicate)?;
                let schema = scan.source.schema();
                scan.columns.iter().map(|&column| schema.field(column).clone()).collect()
            }
            Self::Filter { input, predicate } => {
                check_predicate(predicate)?;
                fields_of(input)
            }
            Self::Project { input, exprs } => computed_fields(input, exprs),
            Self::Aggregate(Aggregate { input, keys, calls }) => {
                keys.iter().try_for_each(|key| check_key("group by", key.data_type()))?;
                calls.iter().try_for_each(AggregateCall::check)?;
                calls.iter().flat_map(|call| &call.filter).try_for_each(check_predicate)?;
                let field =
                    |call: &AggregateCall| Field::new(call.name(), call.data_type().clone(), true);
                computed_fields(input, keys).into_iter().chain(calls.iter().map(field)).collect()
            }
            Self::Join(join) => {
                join.check()?;
                pick(join.all_fields(), &join.output)
            }
            Self::Sort { input, keys, .. } => {
                keys.iter()
                    .try_for_each(|key| check_key("sort by", input.data_type(key.column)))?;
                fields_of(input)
            }
            Self::Window { input, window } => {
                let mut keys = window.order.iter().map(|key| &key.column).chain(&window.partition);
                keys.try_for_each(|&key| check_key("sort by", input.data_type(key)))?;
                let mut fields = fields_of(input);
                fields.extend(window.fields(&fields)?);
                fields
            }
            Self::Unnest { input, lists, .. } => {
                let items = lists.iter().map(|&list| item_field(input.schema().field(list)));
                fields_of(input).into_iter().map(Ok).chain(items).collect::<Result<_>>()?
            }
            Self::Union(inputs) => {
                check_union(inputs)?;
                fields_of(&inputs[0])
            }
            Self::Extension { input, operator } => operator
                .schema(input.schema())?
                .fields()
                .iter()
                .map(|it| Field::clone(it))
                .collect(),
            Self::Limit { input, .. }
            | Self::WithParameter { input, .. }
            | Self::Shared { input, .. } => fields_of(input),
        })
    }
}

impl Plan {
    /// Checks a node's types and makes it a plan. Computed columns get placeholder names.
    pub fn new(node: Node) -> Result<Self> {
        let depth = 1 + node.inputs().iter().map(|input| input.depth).max().unwrap_or(0);
        if depth > MAX_DEPTH {
            return Err(Error::Unsupported(format!(
                "a plan is over {MAX_DEPTH} steps deep; write part of its result to a table first"
            )));
        }
        let fields = node.fields()?;
        fields.iter().try_for_each(|field| check_nesting(field.data_type()))?;
        let nullable = fields.into_iter().map(|field| field.with_nullable(true));
        let schema = Arc::new(Schema::new(nullable.collect::<Vec<_>>()));
        let own = match &node {
            Node::WithParameter { id, .. } | Node::Shared { id, .. } => id + 1,
            _ => 0,
        };
        let next_id = node.inputs().iter().map(|input| input.next_id).fold(own, usize::max);
        let prefers_probe_side = match &node {
            Node::Scan(scan) => scan.source.prefers_probe_side(),
            Node::Filter { input, .. }
            | Node::Project { input, .. }
            | Node::WithParameter { input, .. } => input.prefers_probe_side,
            Node::Join(join) => join.left.prefers_probe_side || join.right.prefers_probe_side,
            _ => false,
        };
        let dialect = match &node {
            Node::WithParameter { input, .. } => input.dialect.clone(),
            node => node.inputs().first().map_or_else(Dialect::default, |it| it.dialect.clone()),
        };
        Ok(Self { schema, node: node.into(), depth, next_id, prefers_probe_side, dialect })
    }

    /// Runs a recursive `walk` of this plan, on a new stack if the thread's own is too short.
    pub fn with_stack<T>(&self, walk: impl FnOnce() -> T) -> T {
        let bytes = self.depth * STACK_BYTES_A_STEP;
        stacker::maybe_grow(bytes, 2 * bytes + (2 << 20), walk)
    }

    /// The same plan under a schema of the same types, with other names, nullability or metadata.
    pub fn with_schema(self, schema: SchemaRef) -> Result<Self> {
        if !schema.fields().iter().map(|field| field.data_type()).eq(self.data_types()) {
            return Err(Error::Internal(format!("{schema} does not describe {}", self.schema)));
        }
        Ok(Self { schema, ..self })
    }

    /// The same plan, whose later steps give expressions and aggregates the meanings of `dialect`.
    /// A join or a union has the dialect of its first input.
    #[must_use]
    pub fn with_dialect(self, dialect: Dialect) -> Self {
        Self { dialect, ..self }
    }

    /// The dialect in which the next step is built.
    pub fn dialect(&self) -> &Dialect {
        &self.dialect
    }

    /// The names and types of the result's columns.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// The root of the tree.
    pub fn node(&self) -> &Node {
        &self.node
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.schema.fields().len()
    }

    /// The type of a column.
    pub fn data_type(&self, column: usize) -> &DataType {
        self.schema.field(column).data_type()
    }

    /// The type of each column.
    pub fn data_types(&self) -> impl Iterator<Item = &DataType> {
        self.schema.fields().iter().map(|field| field.data_type())
    }

    /// An expression for each column of this plan.
    pub fn columns(&self) -> Vec<TypedExpr> {
        (0..self.width()).map(|column| self.column(column)).collect()
    }

    /// An expression that reads a column of this plan.
    pub fn column(&self, column: usize) -> TypedExpr {
        TypedExpr::column(column, self.data_type(column).clone())
    }
}

pub(crate) fn fields_of(plan: &Plan) -> Vec<Field> {
    plan.schema.fields().iter().map(|field| Field::clone(field)).collect()
}

fn computed_fields(input: &Plan, exprs: &[TypedExpr]) -> Vec<Field> {
    let field = |(position, expr): (usize, &TypedExpr)| match expr.as_column() {
        Some(column) => input.schema.field(column).clone(),
        None => Field::new(format!("expr{position}"), expr.data_type().clone(), true),
    };
    exprs.iter().enumerate().map(field).collect()
}

pub(crate) fn check_predicate(predicate: &TypedExpr) -> Result<()> {
    match predicate.data_type() {
        DataType::Boolean => Ok(()),
        other => Err(Error::InvalidPlan(format!(
            "a condition has type {other}, not Boolean; compare it with something"
        ))),
    }
}

fn item_field(list: &Field) -> Result<Field> {
    match list.data_type() {
        DataType::List(item) => Ok(Field::new(list.name(), item.data_type().clone(), true)),
        other => Err(Error::InvalidPlan(format!("cannot unnest {other}; give a list"))),
    }
}

fn check_key(action: &str, data_type: &DataType) -> Result<()> {
    if Layout::of(data_type) == Layout::Opaque {
        let cause = format!("cannot {action} a column of type {data_type}");
        return Err(Error::Unsupported(format!("{cause}; use a number, date, string or boolean")));
    }
    Ok(())
}

fn check_union(inputs: &[Plan]) -> Result<()> {
    let Some(first) = inputs.first() else {
        return Err(Error::InvalidPlan("a union has no inputs; give it at least one".into()));
    };
    let types =
        |plan: &Plan| plan.data_types().map(|t| t.to_string()).collect::<Vec<_>>().join(", ");
    match inputs.iter().find(|input| !input.data_types().eq(first.data_types())) {
        None => Ok(()),
        Some(other) => Err(Error::InvalidPlan(format!(
            "cannot union ({}) with ({}); cast the columns to the same types",
            types(first),
            types(other)
        ))),
    }
}
