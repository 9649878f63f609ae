//! Syntax trees that we make up ourselves.

use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    self, Expr, FunctionArg, FunctionArgumentList, FunctionArguments, Ident, ObjectName, Query,
    SetExpr,
};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;

use crate::sql::error::Error;

/// The name of the catalog, and of its one schema, for tables that only one statement sees.
pub(crate) const PRIVATE: &str = "photic statement";

/// How SQL names a table that only one statement sees.
pub(crate) fn private_name(name: &str) -> ObjectName {
    [PRIVATE, PRIVATE, name].map(|part| Ident::with_quote('"', part)).to_vec().into()
}

pub(crate) fn template(sql: &str) -> Result<Box<Query>, Error> {
    Ok(Parser::new(&GenericDialect).try_with_sql(sql)?.parse_query()?)
}

pub(crate) fn select_all(table: ObjectName) -> Result<Box<Query>, Error> {
    let mut query = template("SELECT * FROM t")?;
    if let ast::TableFactor::Table { name, .. } = &mut select_of(&mut query).from[0].relation {
        *name = table;
    }
    Ok(query)
}

/// The `SELECT` of a query that was made from a [`template`].
pub(crate) fn select_of(query: &mut Query) -> &mut ast::Select {
    let SetExpr::Select(select) = &mut *query.body else { unreachable!("a template is a SELECT") };
    select
}

/// Undoes [`as_statement`], whose result no walk makes into another kind of statement.
pub(crate) fn as_query(statement: Statement) -> Box<Query> {
    if let Statement::Statement(inner) = statement
        && let ast::Statement::Query(query) = *inner
    {
        return query;
    }
    unreachable!("the statement was a query")
}

pub(crate) fn as_statement(query: Box<Query>) -> Statement {
    Statement::Statement(Box::new(ast::Statement::Query(query)))
}

pub(crate) fn call(function: &str, arguments: impl IntoIterator<Item = Expr>) -> Expr {
    let args =
        arguments.into_iter().map(|argument| FunctionArg::Unnamed(argument.into())).collect();
    let list = FunctionArgumentList { duplicate_treatment: None, args, clauses: Vec::new() };
    Expr::Function(ast::Function {
        name: vec![Ident::new(function)].into(),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(list),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}

pub(crate) fn text(value: &str) -> Expr {
    Expr::value(ast::Value::SingleQuotedString(value.into()))
}

pub(crate) fn null() -> Expr {
    Expr::value(ast::Value::Null)
}

pub(crate) fn cast(value: Expr, data_type: ast::DataType) -> Expr {
    Expr::Cast { kind: ast::CastKind::Cast, expr: value.into(), data_type, format: None }
}
