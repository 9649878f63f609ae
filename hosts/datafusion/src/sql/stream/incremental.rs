//! Whether a query's rows over a table are just its rows over each part of the table.
//!
//! Only such a query gives the same answer as a stream that it gives as a batch.

use datafusion::common::JoinType;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::LogicalPlan;

use crate::sql::error::Error;

/// What a stream's statement calls the rows of a micro-batch.
pub(super) const SOURCE: &str = "source";

pub(super) fn check(plan: &LogicalPlan) -> Result<(), Error> {
    if !reads_source(plan) {
        let cause = format!("the query does not read `{SOURCE}`");
        return Err(Error::invalid(format!("{cause}; select from it, as the stream's table")));
    }
    obstacle(plan).map_or(Ok(()), |what| {
        let cause = format!("{what} would see only one micro-batch of `{SOURCE}` at a time");
        Err(Error::invalid(format!("{cause}; MERGE INTO target, or stream in the complete mode")))
    })
}

/// The first part of `plan` that needs all of the source at once.
fn obstacle(plan: &LogicalPlan) -> Option<&'static str> {
    use LogicalPlan::*;
    let mut in_subquery = false;
    let _ = plan.apply_subqueries(|query| {
        in_subquery |= reads_source(query);
        Ok(TreeNodeRecursion::Continue)
    });
    let streamed: Vec<_> = plan.inputs().into_iter().filter(|it| reads_source(it)).collect();
    let own = match plan {
        _ if in_subquery => Some("a subquery"),
        TableScan(_) | Projection(_) | Filter(_) | SubqueryAlias(_) | Subquery(_) | Unnest(_) => {
            None
        }
        Sort(sort) if sort.fetch.is_none() => None,
        Union(union) => (streamed.len() < union.inputs.len()).then_some("a UNION with other rows"),
        Join(join) => {
            use JoinType::*;
            let is_row_by_row = match (reads_source(&join.left), reads_source(&join.right)) {
                (true, false) => {
                    matches!(join.join_type, Inner | Left | LeftSemi | LeftAnti | LeftMark)
                }
                (false, true) => matches!(join.join_type, Inner | Right | RightSemi | RightAnti),
                _ => false,
            };
            let is_set_operation = matches!(&*join.left, Distinct(_));
            (!is_row_by_row).then_some(if is_set_operation {
                "a set operation"
            } else {
                "this join"
            })
        }
        Aggregate(_) => Some("an aggregate"),
        Distinct(_) => Some("DISTINCT"),
        Window(_) => Some("a window"),
        Limit(_) | Sort(_) => Some("LIMIT"),
        _ => Some("the query"),
    };
    own.or_else(|| streamed.into_iter().find_map(obstacle))
}

fn reads_source(plan: &LogicalPlan) -> bool {
    let found = plan.apply_with_subqueries(|node| {
        Ok(match node {
            LogicalPlan::TableScan(scan) if scan.table_name.table() == SOURCE => {
                TreeNodeRecursion::Stop
            }
            _ => TreeNodeRecursion::Continue,
        })
    });
    matches!(found, Ok(TreeNodeRecursion::Stop))
}
