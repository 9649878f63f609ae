//! Builds plans step by step, from expressions over columns known by name.
//!
//! Each step resolves its names and checks its types at once, so a mistake is reported by the call
//! that makes it.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use photic_expr::{Binder, Comparison, Dialect, Op, TypedExpr};
use photic_expr::{Expr, SortKey};

use crate::node::{check_predicate, fields_of};
use crate::{
    Aggregate, AggregateExpr, EmptyLists, ExtensionOperator, GroupingSet, Join, JoinKind, Node,
    Operands, Plan, Side, SortColumn,
};
use crate::{Error, Result};

/// When two rows of a join match. An array or vector of key pairs converts to one.
///
/// ```
/// use photic_expr::col;
/// use photic_plan::JoinOn;
///
/// let on = JoinOn::keys([(col("id"), col("customer"))]).filter(col("total").gt(col("credit")));
/// ```
#[derive(Clone, Debug)]
pub struct JoinOn {
    keys: Vec<(Expr, Expr)>,
    nulls_equal: bool,
    filter: Option<Expr>,
    build: Option<Side>,
}

impl JoinOn {
    /// Rows match if each pair is equal. A pair reads the left input, then the right.
    pub fn keys(keys: impl IntoIterator<Item = (Expr, Expr)>) -> Self {
        Self { keys: keys.into_iter().collect(), nulls_equal: false, filter: None, build: None }
    }

    /// Rows must also pass `condition`, which reads the columns of both inputs.
    #[must_use]
    pub fn filter(self, condition: Expr) -> Self {
        Self { filter: self.filter.into_iter().chain([condition]).reduce(Expr::and), ..self }
    }

    /// Makes a NULL key equal to a NULL key.
    #[must_use]
    pub fn nulls_equal(self) -> Self {
        Self { nulls_equal: true, ..self }
    }

    /// Hints that `side` is the one to hold in memory, whatever the estimates say.
    #[must_use]
    pub fn build_side(self, side: Side) -> Self {
        Self { build: Some(side), ..self }
    }
}

impl<const N: usize> From<[(Expr, Expr); N]> for JoinOn {
    fn from(keys: [(Expr, Expr); N]) -> Self {
        Self::keys(keys)
    }
}

impl From<Vec<(Expr, Expr)>> for JoinOn {
    fn from(keys: Vec<(Expr, Expr)>) -> Self {
        Self::keys(keys)
    }
}

impl Plan {
    /// Keeps the rows where `condition` is true.
    pub fn filter(self, condition: Expr) -> Result<Self> {
        let predicate = self.bind_condition(&condition, self.schema())?;
        self.then(|input| Node::Filter { input, predicate })
    }

    /// Makes one column of each expression, named by [`Expr::name`].
    pub fn project(self, exprs: impl IntoIterator<Item = Expr>) -> Result<Self> {
        let (exprs, fields) = self.bind_columns(exprs)?;
        Self::new(Node::Project { input: self, exprs })?.with_fields(fields)
    }

    /// Makes one row of each group of equal keys: the keys, then the aggregates.
    ///
    /// NULL keys form a group. With no keys there is exactly one row, even for an empty input.
    /// With no aggregates this is `SELECT DISTINCT`.
    pub fn aggregate(
        self,
        keys: impl IntoIterator<Item = Expr>,
        aggregates: impl IntoIterator<Item = AggregateExpr>,
    ) -> Result<Self> {
        let (node, fields) = self.bind_aggregate(keys, aggregates)?;
        node.into_plan()?.with_fields(fields)
    }

    /// Aggregates by each of several `sets` of the keys, which are known by their positions.
    ///
    /// A row has NULL for the keys that its set lacks. The column `grouping_set`, between the keys
    /// and the aggregates, holds the position of its set.
    pub fn grouping_sets(
        self,
        keys: impl IntoIterator<Item = Expr>,
        sets: impl IntoIterator<Item = Vec<usize>>,
        aggregates: impl IntoIterator<Item = AggregateExpr>,
    ) -> Result<Self> {
        let mut next_id = self.next_id;
        let (node, mut fields) = self.bind_aggregate(keys, aggregates)?;
        let sets =
            sets.into_iter().zip(0_i32..).map(|(keys, at)| GroupingSet { keys, label: at.into() });
        let sets: Vec<_> = sets.collect();
        if let Some(key) =
            sets.iter().flat_map(|set| &set.keys).find(|&&key| key >= node.keys.len())
        {
            let remedy = format!("choose one below {}", node.keys.len());
            return Err(Error::InvalidPlan(format!("a grouping set has key {key}; {remedy}")));
        }
        fields.insert(node.keys.len(), Field::new("grouping_set", DataType::Int32, true));
        node.over_sets(&sets, &mut next_id)?.with_fields(fields)
    }

    /// Repeats each row for the items of `list`, and adds the item as a column named as `list` is.
    pub fn unnest(self, list: Expr) -> Result<Self> {
        let (mut operands, mut fields) = (Operands::new(self.clone()), fields_of(&self));
        let lists = vec![operands.column(self.bind(&list)?)];
        let plan =
            operands.under(|input| Node::Unnest { input, lists, empty: EmptyLists::Dropped })?;
        fields.push(Field::new(list.name(), plan.data_type(self.width()).clone(), true));
        plan.with_fields(fields)
    }

    /// Joins this plan, on the left, with `right`. Keys of different types are cast to one.
    ///
    /// The result has the left's columns, then the right's if `kind` returns pairs. Which input is
    /// held in memory, and the order of several joins, are chosen when the plan runs.
    pub fn join(self, right: Self, kind: JoinKind, on: impl Into<JoinOn>) -> Result<Self> {
        let JoinOn { keys, nulls_equal, filter, build } = on.into();
        let right = right.apart_from(&self)?;
        let keys = keys.iter().map(|(a, b)| bind_key((a, &self), (b, &right)));
        let keys = keys.collect::<Result<_>>()?;
        let both = Schema::new([fields_of(&self), fields_of(&right)].concat());
        let residual = filter.map(|filter| self.bind_condition(&filter, &both)).transpose()?;
        let mut join = Join { nulls_equal, residual, ..Join::new(self, right, kind, keys) };
        if let Some(side) = build {
            (join.build, join.has_build_hint) = (side, true);
        }
        join.into_plan()
    }

    /// Pairs every row with every row of `right`.
    pub fn cross_join(self, right: Self) -> Result<Self> {
        self.join(right, JoinKind::Inner, [])
    }

    /// Sorts the rows by `keys`, most significant first. Ties come in no set order.
    pub fn sort(self, keys: impl IntoIterator<Item = impl Into<SortKey>>) -> Result<Self> {
        let mut operands = Operands::new(self.clone());
        let keys = self.bind_sort_keys(keys, &mut operands)?;
        let sorted = operands.under(|input| Node::Sort { input, keys, limit: None })?;
        sorted.with_schema(self.schema().clone())
    }

    /// Keeps the first `rows` rows. For SQL's `LIMIT 10 OFFSET 5`, call [`Self::offset`] first.
    pub fn limit(self, rows: usize) -> Result<Self> {
        self.then(|input| Node::Limit { input, skip: 0, fetch: Some(rows) })
    }

    /// Drops the first `rows` rows.
    pub fn offset(self, rows: usize) -> Result<Self> {
        self.then(|input| Node::Limit { input, skip: rows, fetch: None })
    }

    /// All the rows of this plan and of `other`, as in `UNION ALL`.
    ///
    /// Columns are paired by position, cast to a common type, and named as in this plan.
    pub fn union(self, other: Self) -> Result<Self> {
        if self.width() != other.width() {
            let cause = format!("cannot union {} columns with {}", self.width(), other.width());
            return Err(Error::InvalidPlan(format!("{cause}; project both to the same columns")));
        }
        let dialect = self.dialect().clone();
        let common = |(field, other): (Field, &DataType)| {
            let (name, own) = (field.name(), field.data_type());
            let both = [own, other].map(|data_type| TypedExpr::column(0, data_type.clone()));
            let unified = || Some(dialect.unify(both.into()).ok()?[0].data_type().clone());
            let common = if own == other { Some(own.clone()) } else { unified() };
            common.map(|common| Field::new(name, common, true)).ok_or_else(|| {
                let cause = format!("cannot union `{name}` of type {own} with {other}");
                Error::InvalidPlan(format!("{cause}; cast one to the other's type"))
            })
        };
        let fields = fields_of(&self).into_iter().zip(other.data_types()).map(common);
        let fields = fields.collect::<Result<Vec<_>>>()?;

        // A chain of unions stays one node, however long it grows.
        let (mut inputs, other) = (Vec::new(), other.apart_from(&self)?);
        for plan in [self.cast_to(&fields, &dialect)?, other.cast_to(&fields, &dialect)?] {
            match plan.node() {
                Node::Union(nested) => inputs.extend_from_slice(nested),
                _ => inputs.push(plan),
            }
        }
        Self::new(Node::Union(inputs))?.with_dialect(dialect).with_fields(fields)
    }

    /// Passes the rows through an operator of the caller's own.
    pub fn apply(self, operator: Arc<dyn ExtensionOperator>) -> Result<Self> {
        Self::new(Node::Extension { input: self, operator })
    }

    /// Adds a step that leaves the columns as they are.
    fn then(self, step: impl FnOnce(Self) -> Node) -> Result<Self> {
        let schema = self.schema().clone();
        Self::new(step(self))?.with_schema(schema)
    }

    pub(crate) fn with_fields(self, fields: Vec<Field>) -> Result<Self> {
        self.with_schema(Arc::new(Schema::new(fields)))
    }

    fn cast_to(self, fields: &[Field], dialect: &Dialect) -> Result<Self> {
        if self.data_types().eq(fields.iter().map(Field::data_type)) {
            return Ok(self);
        }
        let cast = |(column, field): (usize, &Field)| {
            // A dialect may name an instant's zone in its own way.
            dialect.cast(self.column(column), field.data_type())?.cast(field.data_type())
        };
        let exprs = fields.iter().enumerate().map(cast).collect::<Result<_>>()?;
        Self::new(Node::Project { input: self, exprs })
    }

    pub(crate) fn bind(&self, expr: &Expr) -> Result<TypedExpr> {
        expr.bind_in(self.dialect(), self.schema())
    }

    pub(crate) fn bind_condition(&self, condition: &Expr, input: &Schema) -> Result<TypedExpr> {
        let bound = condition.bind_in(self.dialect(), input)?;
        let bound =
            if bound.data_type().is_null() { bound.cast(&DataType::Boolean)? } else { bound };
        check_predicate(&bound).map(|()| bound)
    }

    pub(crate) fn bind_sort_keys(
        &self,
        keys: impl IntoIterator<Item = impl Into<SortKey>>,
        operands: &mut Operands,
    ) -> Result<Vec<SortColumn>> {
        let bind = |SortKey { expr, descending, nulls_first, .. }| {
            operands.sort_key(self.bind(&expr)?, descending, nulls_first)
        };
        keys.into_iter().map(Into::into).map(bind).collect()
    }

    /// The node, and the names of its columns.
    fn bind_aggregate(
        self,
        keys: impl IntoIterator<Item = Expr>,
        aggregates: impl IntoIterator<Item = AggregateExpr>,
    ) -> Result<(Aggregate, Vec<Field>)> {
        let (keys, mut fields) = self.bind_columns(keys)?;
        let mut calls = Vec::new();
        for aggregate in aggregates {
            let call = aggregate.bind(&self)?;
            fields.push(Field::new(aggregate.name(), call.data_type().clone(), true));
            calls.push(call);
        }
        Ok((Aggregate { input: self, keys, calls }, fields))
    }

    /// Binds expressions that each make a column. A bare column keeps its metadata.
    fn bind_columns(
        &self,
        exprs: impl IntoIterator<Item = Expr>,
    ) -> Result<(Vec<TypedExpr>, Vec<Field>)> {
        let bind = |expr: Expr| {
            let bound = self.bind(&expr)?;
            let field = match bound.as_column() {
                Some(column) => self.schema().field(column).clone().with_name(expr.name()),
                None => Field::new(expr.name(), bound.data_type().clone(), true),
            };
            Ok((bound, field.with_nullable(true)))
        };
        exprs.into_iter().map(bind).collect()
    }
}

/// Gives both keys the one type in which `=` would compare them.
fn bind_key(left: (&Expr, &Plan), right: (&Expr, &Plan)) -> Result<(TypedExpr, TypedExpr)> {
    let dialect = left.1.dialect();
    let keys = vec![left.1.bind(left.0)?, right.0.bind_in(dialect, right.1.schema())?];
    let equality = dialect.apply(Op::Compare(Comparison::Eq), keys).map_err(|e| match e {
        Error::InvalidPlan(why) => {
            Error::InvalidPlan(format!("in the join on `{}` = `{}`: {why}", left.0, right.0))
        }
        other => other,
    })?;
    let keys = dialect.unify(equality.args().to_vec())?;
    Ok((keys[0].clone(), keys[1].clone()))
}
