//! `table_changes('t', start [, end])`: a table's change feed, between versions or between times.

use datafusion::sql::sqlparser::ast::{Expr, FunctionArg, FunctionArgExpr, Ident, ObjectName};
use photic::{Plan, Table};

use super::state::Execution;
use super::time_travel::{time_of, version_of};
use crate::sql::error::Error;
use crate::sql::tables::DeltaTable;

pub(super) const FUNCTION: &str = "table_changes";

pub(super) async fn changes(
    arguments: Vec<FunctionArg>,
    execution: &mut Execution<'_>,
) -> Result<(Table, Plan), Error> {
    let usage = || {
        let cause = format!("{FUNCTION} takes a table's name, a start and perhaps an end");
        Error::invalid(format!("{cause}; write {FUNCTION}('t', 2, 5), with versions or times"))
    };
    let arguments = arguments.into_iter().map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Ok(value),
        _ => Err(usage()),
    });
    let mut arguments = arguments.collect::<Result<Vec<_>, _>>()?.into_iter();
    let [Some(name), Some(start), end, None] = std::array::from_fn(|_| arguments.next()) else {
        return Err(usage());
    };
    let name: ObjectName = match name {
        Expr::Value(text) => {
            let text = text.into_string().ok_or_else(usage)?;
            let whole = ObjectName::from(vec![Ident::new(&text)]);
            let is_one_name = DeltaTable::find(&whole, execution.state()).is_some();
            if is_one_name {
                whole
            } else {
                text.split('.').map(Ident::new).collect::<Vec<_>>().into()
            }
        }
        Expr::Identifier(name) => vec![name].into(),
        Expr::CompoundIdentifier(parts) => parts.into(),
        _ => return Err(usage()),
    };
    execution.open_to_read(&name).await?;
    let mut table = execution.version_of(&DeltaTable::named(&name, execution.state())?).await?;
    if let Some(end) = end {
        table = match version_of(end.clone(), execution).await {
            Ok(version) => table.at_version(version).await?,
            Err(_) => {
                table.at_timestamp(time_of(end, execution).await.map_err(|_| usage())?).await?
            }
        };
    }
    let first = match version_of(start.clone(), execution).await {
        Ok(version) => version,
        Err(_) => {
            let time = time_of(start.clone(), execution).await.map_err(|_| usage())?;
            Some(table.first_version_since(time).await?)
                .filter(|&it| it <= table.version())
                .ok_or_else(|| {
                    let cause = format!("version {} was committed before {start}", table.version());
                    Error::invalid(format!("{cause}, so there are no changes yet; start earlier"))
                })?
        }
    };
    let changes = table.changes_since(first).await?;
    Ok((table, changes))
}
