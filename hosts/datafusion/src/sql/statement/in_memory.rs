//! DataFusion's tables in memory, which enforce few of the rules that they can be given.

use datafusion::sql::parser::Statement as HostStatement;
use datafusion::sql::sqlparser::ast::{self, ColumnDef, ColumnOption};

use crate::sql::error::Error;
use crate::sql::syntax::types::with_lengths;

/// `statement`, unless it creates a table in memory with a rule that DataFusion would not enforce.
/// It would still trust a key to be unique.
pub(super) fn checked(statement: HostStatement) -> Result<HostStatement, Error> {
    use ColumnOption::{Comment, Default, NotNull, Null};
    let HostStatement::Statement(inner) = &statement else { return Ok(statement) };
    let ast::Statement::CreateTable(table) = &**inner else { return Ok(statement) };
    let ignored = table.columns.iter().find_map(|ColumnDef { name: _, data_type, options }| {
        let rule = options
            .iter()
            .find(|it| !matches!(it.option, Null | NotNull | Default(_) | Comment(_)));
        rule.map(ToString::to_string)
            .or_else(|| with_lengths(data_type).map(|_| data_type.to_string()))
    });
    match ignored.or_else(|| table.constraints.first().map(ToString::to_string)) {
        Some(rule) => Err(Error::unsupported(format!(
            "a table in memory cannot have `{rule}`, which it would not enforce; \
             leave that out, or give the table a LOCATION"
        ))),
        None => Ok(statement),
    }
}
