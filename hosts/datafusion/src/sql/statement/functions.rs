//! ```sql
//! CREATE [OR REPLACE] [TEMPORARY] FUNCTION [IF NOT EXISTS] name([parameter type [DEFAULT value], ...])
//!     [RETURNS {type | TABLE [(column type, ...)]}] [characteristic ...] RETURN {value | query}
//! DROP [TEMPORARY] FUNCTION [IF EXISTS] name
//! ```
//!
//! A function lasts as long as the session.

use std::sync::Arc;

use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::ast::{
    Expr, FunctionArg, Ident, Query, SelectItem, TableAliasColumnDef, TableFactor,
    TableFunctionArgs,
};
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use photic::txlog::same_name;
use photic_sql::SparkGrammar;

use crate::sql::dialect;
use crate::sql::error::Error;
use crate::sql::execution::Execution;
use crate::sql::rows::Rows;
use crate::sql::settings::{Parameter, SparkSettings, SqlFunction};
use crate::sql::syntax::build::{as_statement, call, cast, null, select_of, template};
use crate::sql::syntax::words::{
    Parsed, expect_words, is_word, parse_any, parse_list, parse_path, parse_string, parse_word,
    parse_words,
};
use crate::sql::views::qualify_tables;

/// These say what a function is like, which its body shows.
const CHARACTERISTICS: [&[&str]; 5] = [
    &["LANGUAGE", "SQL"],
    &["DETERMINISTIC"],
    &["NOT", "DETERMINISTIC"],
    &["CONTAINS", "SQL"],
    &["READS", "SQL", "DATA"],
];

pub(crate) struct Functions {
    name: String,
    /// None to drop it.
    function: Option<Box<SqlFunction>>,
    or_replace: bool,
    /// Whether it has `IF EXISTS` or `IF NOT EXISTS`.
    is_lenient: bool,
    is_temporary: bool,
}

impl Functions {
    pub(super) fn parse(parser: &mut Parser, state: &SessionState) -> Parsed<Self> {
        let Some(verb) = parse_any(parser, &["CREATE", "DROP"]) else { return Ok(None) };
        let or_replace = verb == "CREATE" && parse_words(parser, &["OR", "REPLACE"]);
        let is_temporary = parse_any(parser, &["TEMPORARY", "TEMP"]).is_some();
        if !parse_word(parser, "FUNCTION") {
            return Ok(None);
        }
        let is_lenient = parse_words(
            parser,
            if verb == "DROP" { &["IF", "EXISTS"] } else { &["IF", "NOT", "EXISTS"] },
        );
        let name = parse_path(parser)?.join(".").to_lowercase();
        let function =
            (verb == "CREATE").then(|| parse_function(parser, state).map(Box::new)).transpose()?;
        Ok(Some(Self { name, function, or_replace, is_lenient, is_temporary }))
    }

    pub(super) async fn run(self, execution: &mut Execution<'_>) -> Result<Rows, Error> {
        let (name, context) = (self.name, &execution.session().context);
        let exists = execution.spark().is_some_and(|it| it.functions.contains_key(&name));
        match (self.function, exists) {
            (None, true) => SparkSettings::change(context, |it| drop(it.functions.remove(&name))),
            (None, false) | (Some(_), true) if self.is_lenient => {}
            (None, false) => {
                return Err(Error::invalid(format!(
                    "there is no function `{name}`; SHOW USER FUNCTIONS lists those there are"
                )));
            }
            (Some(_), true) if !self.or_replace => {
                return Err(Error::invalid(format!(
                    "there is a function `{name}` already; write CREATE OR REPLACE"
                )));
            }
            (Some(function), _) => {
                let (trial, function) = (trial_call(&name, &function)?, Arc::from(function));
                execution.change_settings(|it| {
                    it.parameters.clear();
                    drop(it.functions.insert(name.clone(), Arc::clone(&function)))
                });
                execution.plan(as_statement(trial)).await?;
                if !self.is_temporary {
                    execution.note_not_kept(&format!("function `{name}`"), "write TEMPORARY");
                }
                SparkSettings::change(context, |it| drop(it.functions.insert(name, function)));
            }
        }
        Ok(execution.no_rows())
    }
}

fn parse_function(parser: &mut Parser, state: &SessionState) -> Result<SqlFunction, Error> {
    if is_word(&parser.peek_token_ref().token, "AS") {
        return Err(Error::unsupported(
            "a function in Java or Scala is not supported; write it in SQL, with RETURN",
        ));
    }
    let has_none = parser.consume_tokens(&[Token::LParen, Token::RParen]);
    let parameters = if has_none { Vec::new() } else { parse_list(parser, parse_parameter)? };
    if let Some(at) = (0..parameters.len()).find(|&at| {
        parameters[..at].iter().any(|it| same_name(&it.name.value, &parameters[at].name.value))
    }) {
        return Err(Error::invalid(format!(
            "the parameter `{}` is there twice; rename one",
            parameters[at].name
        )));
    }
    let (gives_table, mut columns, mut result) =
        (parse_words(parser, &["RETURNS", "TABLE"]), Vec::new(), None);
    if gives_table && *parser.peek_token_ref() == Token::LParen {
        columns = parse_list(parser, parse_parameter)?;
    } else if !gives_table && parse_word(parser, "RETURNS") {
        result = Some(SparkGrammar::parse_type(parser)?);
    }
    while parse_comment(parser)? || CHARACTERISTICS.iter().any(|words| parse_words(parser, words)) {
    }
    if parse_word(parser, "LANGUAGE") {
        return Err(Error::unsupported(format!(
            "a function in {} is not supported; write it in SQL",
            parser.peek_token()
        )));
    }
    expect_words(parser, &["RETURN"])?;
    let is_query = gives_table
        || ["SELECT", "WITH"].iter().any(|it| is_word(&parser.peek_token_ref().token, it));
    let body = if is_query {
        Expr::Subquery(with_columns(parser.parse_query()?, columns)?)
    } else {
        parser.parse_expr()?
    };
    let (mut body, meanings) =
        (result.into_iter().fold(body, cast), dialect::meanings(state.config_options()));
    qualify_tables(&mut body, state);
    Ok(SqlFunction { parameters, body, gives_table, meanings })
}

fn parse_parameter(parser: &mut Parser) -> Result<Parameter, Error> {
    let (name, data_type) = (parser.parse_identifier()?, SparkGrammar::parse_type(parser)?);
    let default = parse_word(parser, "DEFAULT").then(|| parser.parse_expr()).transpose()?;
    parse_comment(parser)?;
    Ok(Parameter { name, data_type, default })
}

pub(super) fn parse_comment(parser: &mut Parser) -> Result<bool, Error> {
    Ok(parse_word(parser, "COMMENT").then(|| parse_string(parser)).transpose()?.is_some())
}

/// `query` with the names and types of `columns`, if there are any.
fn with_columns(query: Box<Query>, columns: Vec<Parameter>) -> Result<Box<Query>, Error> {
    if columns.is_empty() {
        return Ok(query);
    }
    let mut typed = template("SELECT 1 FROM (SELECT 1) AS result")?;
    let select = select_of(&mut typed);
    if let TableFactor::Derived { subquery, alias: Some(alias), .. } = &mut select.from[0].relation
    {
        alias.columns = columns
            .iter()
            .map(|it| TableAliasColumnDef { name: it.name.clone(), data_type: None })
            .collect();
        *subquery = query;
    }
    let item = |it: Parameter| SelectItem::ExprWithAlias {
        expr: cast(Expr::Identifier(it.name.clone()), it.data_type),
        alias: it.name,
    };
    select.projection = columns.into_iter().map(item).collect();
    Ok(typed)
}

/// A query that calls `function` with NULLs. To plan it finds the faults of the body.
fn trial_call(name: &str, function: &SqlFunction) -> Result<Box<Query>, Error> {
    let nulls = function.parameters.iter().map(|_| null());
    let mut query = template(if function.gives_table { "SELECT * FROM f" } else { "SELECT 1" })?;
    let select = select_of(&mut query);
    match select.from.first_mut().map(|it| &mut it.relation) {
        Some(TableFactor::Table { name: own, args, .. }) => {
            *own = Ident::new(name).into();
            *args = Some(TableFunctionArgs {
                args: nulls.map(|it| FunctionArg::Unnamed(it.into())).collect(),
                settings: None,
            });
        }
        _ => select.projection = vec![SelectItem::UnnamedExpr(call(name, nulls))],
    }
    Ok(query)
}
