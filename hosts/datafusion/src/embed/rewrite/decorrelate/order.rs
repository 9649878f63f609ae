//! The order of a derived table, which a `LIMIT` or an `array_agg` above it is expected to keep.

use datafusion::logical_expr::{Expr, LogicalPlan, SortExpr};

/// Whether `plan` gives its rows in the order of a sort.
pub(super) fn is_sorted(plan: &LogicalPlan) -> bool {
    use LogicalPlan::{Filter, Limit, Projection, Sort, SubqueryAlias};
    match plan {
        Projection(_) | SubqueryAlias(_) | Filter(_) | Limit(_) => is_sorted(plan.inputs()[0]),
        _ => matches!(plan, Sort(_)),
    }
}

/// The empty `ORDER BY` of an aggregate `call` whose result depends on the order of its rows.
pub(super) fn missing_order(call: &mut Expr) -> Option<&mut Vec<SortExpr>> {
    let call = match call {
        Expr::Alias(alias) => return missing_order(&mut alias.expr),
        Expr::AggregateFunction(call) => call,
        _ => return None,
    };
    let is_missing = !call.params.distinct && call.params.order_by.is_empty();
    let takes_order =
        matches!(call.func.name(), "array_agg" | "string_agg" | "first_value" | "last_value");
    (is_missing && takes_order).then_some(&mut call.params.order_by)
}
