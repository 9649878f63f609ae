//! Unnesting: a list's items become rows, and a struct's fields become columns.

use datafusion::arrow::datatypes::DataType::{self, FixedSizeList, LargeList, Struct};
use datafusion::common::NullHandling;
use datafusion::logical_expr::Unnest;
use photic_expr::{Binder, Dialect, TypedExpr};
use photic_plan::{EmptyLists, Node, Operands, Plan};

use super::attempt::{Attempt, decline};
use super::scalar_ops::cast;

pub(super) fn unnest(node: &Unnest, mut input: Plan) -> Attempt<Plan> {
    let (width, mut operands, mut lists) =
        (input.width(), Operands::new(input.clone()), Vec::new());
    for (column, list) in &node.list_type_columns {
        if list.depth != 1 {
            return decline("it unnests several levels at once");
        }
        lists.push(operands.column(match input.data_type(*column) {
            LargeList(item) | FixedSizeList(item, _) => {
                cast(input.column(*column), &DataType::List(item.clone()))?
            }
            _ => input.column(*column),
        }));
    }
    let empty = match node.options.null_handling {
        NullHandling::Drop => EmptyLists::Dropped,
        NullHandling::Preserve => EmptyLists::KeptIfNull,
        NullHandling::PreserveAndExpandEmpty => EmptyLists::Kept,
    };
    if !lists.is_empty() {
        input = operands.under(|input| Node::Unnest { input, lists, empty })?;
    }

    // What is made of a column takes its place.
    let mut exprs = Vec::new();
    for column in 0..width {
        let items = (width..).zip(&node.list_type_columns).filter(|(_, (list, _))| *list == column);
        let items: Vec<_> = items.map(|(item, _)| input.column(item)).collect();
        match input.data_type(column) {
            Struct(fields) if node.struct_type_columns.contains(&column) => {
                for field in fields {
                    let name = TypedExpr::literal(field.name().as_str().into());
                    exprs.push(Dialect::datafusion().call(".", vec![input.column(column), name])?);
                }
            }
            _ if items.is_empty() => exprs.push(input.column(column)),
            _ => exprs.extend(items),
        }
    }
    Ok(Plan::new(Node::Project { input, exprs })?)
}
