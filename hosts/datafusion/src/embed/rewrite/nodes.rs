//! Makes plan nodes as they are given. DataFusion's builder would look their columns up by name
//! again.

use datafusion::common::metadata::FieldMetadata;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{
    DFSchema, JoinConstraint, JoinType, NullEquality, Result, TableReference,
};
use datafusion::datasource::cte_worktable::CteWorkTable;
use datafusion::datasource::source_as_provider;
use datafusion::functions_window::expr_fn;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{
    Expr, ExprFunctionExt, Filter, Join, LogicalPlan, Projection, Sort, SortExpr, TableScan,
    Window, WindowFrame, ident,
};

pub(crate) fn columns(plan: &LogicalPlan) -> Vec<Expr> {
    plan.schema().columns().into_iter().map(Expr::Column).collect()
}

/// `value` as the column `qualifier.name` of a node.
pub(crate) fn named(value: Expr, qualifier: TableReference, name: String) -> Expr {
    // DataFusion's pruning drops a constant's alias, qualifier and all, unless it has metadata.
    let metadata = (!value.any_column_refs()).then(FieldMetadata::default);
    value.alias_qualified_with_metadata(Some(qualifier), name, metadata)
}

pub(crate) fn filter(
    input: LogicalPlan,
    terms: impl IntoIterator<Item = Expr>,
) -> Result<LogicalPlan> {
    match conjunction(terms) {
        Some(predicate) => Filter::try_new(predicate, input.into()).map(LogicalPlan::Filter),
        None => Ok(input),
    }
}

/// `input` with `exprs` as more columns.
pub(crate) fn extend(input: LogicalPlan, exprs: Vec<Expr>) -> Result<LogicalPlan> {
    Projection::try_new([columns(&input), exprs].concat(), input.into())
        .map(LogicalPlan::Projection)
}

/// `input` with only the columns of `schema`.
pub(crate) fn keep(input: LogicalPlan, schema: &DFSchema) -> Result<LogicalPlan> {
    if input.schema().fields().len() == schema.fields().len() {
        return Ok(input);
    }
    let kept = schema.columns().into_iter().map(Expr::Column).collect();
    Projection::try_new(kept, input.into()).map(LogicalPlan::Projection)
}

pub(crate) fn sort(input: LogicalPlan, keys: Vec<SortExpr>) -> LogicalPlan {
    if keys.is_empty() {
        return input;
    }
    LogicalPlan::Sort(Sort { expr: keys, input: input.into(), fetch: None })
}

/// Numbers the rows that have the same `keys`, in `order`.
pub(crate) fn row_number(keys: Vec<Expr>, order: Vec<SortExpr>) -> Result<Expr> {
    let call = expr_fn::row_number().partition_by(keys).order_by(order);
    call.window_frame(WindowFrame::new(None)).build()
}

/// A join on all of `terms`, none of which is a key yet.
pub(crate) fn join(
    left: LogicalPlan,
    right: LogicalPlan,
    kind: JoinType,
    terms: impl IntoIterator<Item = Expr>,
) -> Result<Join> {
    let (filter, nulls) = (conjunction(terms), NullEquality::NullEqualsNothing);
    Join::try_new(
        left.into(),
        right.into(),
        Vec::new(),
        filter,
        kind,
        JoinConstraint::On,
        nulls,
        false,
    )
}

/// A semi or anti `join` in which each row on the right matches only one on the left, as in
/// `INTERSECT ALL` and `EXCEPT ALL`. The copies of each row are numbered, and the number is a key.
pub(crate) fn pair_duplicates(join: Join) -> Result<LogicalPlan> {
    let numbered = |side, keys, name: &str| {
        let number = row_number(keys, Vec::new())?.alias(name);
        Window::try_new(vec![number], side).map(LogicalPlan::Window)
    };
    let (Join { left, right, mut on, join_type, null_equality, schema, .. }, names) =
        (join, ["copy on the left", "copy on the right"]);
    let (left_keys, right_keys) = on.iter().cloned().unzip();
    let left = numbered(left, left_keys, names[0])?;
    let right = numbered(right, right_keys, names[1])?;
    on.push(names.map(ident).into());
    let paired = Join { on, null_equality, ..self::join(left, right, join_type, [])? };
    keep(LogicalPlan::Join(paired), &schema)
}

/// Whether the binder has given all of `expr` its casts.
pub(crate) fn has_known_types(expr: &Expr) -> bool {
    let is_unknown = |node: &Expr| match node {
        Expr::Placeholder(parameter) => Ok(parameter.field.is_none()),
        _ => Ok(matches!(node, Expr::Unnest(_) | Expr::HigherOrderFunction(_))),
    };
    matches!(expr.exists(is_unknown), Ok(false))
}

/// Whether `scan` is of the last round of a recursive query.
pub(crate) fn is_work_table(scan: &TableScan) -> bool {
    source_as_provider(&scan.source).is_ok_and(|it| it.downcast_ref::<CteWorkTable>().is_some())
}

/// Whether `plan` is a part of a recursive term that reads its last round.
pub(crate) fn reads_work_table(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::TableScan(scan) => is_work_table(scan),
        LogicalPlan::RecursiveQuery(_) => false,
        other => other.inputs().into_iter().any(reads_work_table),
    }
}
