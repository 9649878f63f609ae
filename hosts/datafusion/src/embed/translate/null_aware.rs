//! `IN` over a subquery, in three-valued logic, from joins that know only matched and unmatched.
//!
//! A row is in the subquery if it has a match. If not, the answer is still unknown where a NULL,
//! on either side, is all that keeps it from one. Each of the three is a mark join.

use datafusion::arrow::datatypes::DataType;
use photic_expr::{Op, Scalar, TypedExpr};
use photic_plan::{Join, JoinKind, Node, Plan};

use super::attempt::{Attempt, decline};

/// The null-aware form of a mark or anti `join`. Its first `values` keys are those that `IN`
/// compares; the other keys and the residual pick the subquery's rows for each left row.
/// The subquery runs once, as the shared plan `id`.
pub(super) fn null_aware(join: Join, values: usize, id: usize) -> Attempt<Plan> {
    let Some((compared, scope)) = join.keys.split_at_checked(values) else {
        return decline("its values cannot be hashed");
    };
    let (visible, width) = (join.left.columns(), join.left.width());
    let right = Plan::new(Node::Shared { id, input: join.right.clone() })?;
    let truth = |value: bool| TypedExpr::literal(value.into());
    let call = |op, args: &[TypedExpr]| TypedExpr::call(op, args.to_vec());

    let (mut left_nulls, mut right_nulls, mut may_match) = (Vec::new(), Vec::new(), Vec::new());
    may_match.extend(join.residual.clone());
    for (left, right) in compared {
        left_nulls.push(call(Op::IsNull, std::slice::from_ref(left))?);
        right_nulls.push(call(Op::IsNull, std::slice::from_ref(right))?);
        if values > 1 {
            let equal = left.equals(&right.remap(|at| at + width));
            may_match.push(call(Op::Coalesce, &[equal, truth(true)])?);
        }
    }
    let may_match = TypedExpr::all(may_match);
    let predicate = call(Op::Or, &right_nulls)?;
    let right_with_null = Plan::new(Node::Filter { input: right.clone(), predicate })?;
    let left_with_null = [scope, &[(call(Op::Or, &left_nulls)?, truth(true))]].concat();

    let mut input = join.left.clone();
    for (right, keys, residual) in [
        (right.clone(), join.keys.clone(), &join.residual),
        (right_with_null, scope.to_vec(), &may_match),
        (right, left_with_null, &may_match),
    ] {
        let marks = input.width() - width;
        let past_marks = |at| if at < width { at } else { at + marks };
        let residual = residual.as_ref().map(|residual| residual.remap(past_marks));
        let marked = Join { residual, ..Join::new(input, right, JoinKind::Mark, keys) };
        input = marked.into_plan()?;
    }

    let marks = &input.columns()[width..];
    if join.kind == JoinKind::Anti {
        let unmarked = marks.iter().map(|mark| call(Op::Not, std::slice::from_ref(mark)));
        let predicate = call(Op::And, &unmarked.collect::<Result<Vec<_>, _>>()?)?;
        let input = Plan::new(Node::Filter { input, predicate })?;
        return Ok(Plan::new(Node::Project { input, exprs: visible })?);
    }
    let null = TypedExpr::literal(Scalar::null(DataType::Boolean));
    let unknown = call(Op::And, &[call(Op::Or, &marks[1..])?, null])?;
    let answer = call(Op::Or, &[marks[0].clone(), unknown])?;
    Ok(Plan::new(Node::Project { input, exprs: [visible, vec![answer]].concat() })?)
}
