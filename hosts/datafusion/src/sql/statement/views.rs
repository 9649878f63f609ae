//! ```sql
//! CREATE [OR REPLACE] [[GLOBAL] TEMPORARY] VIEW [IF NOT EXISTS] name [(column [COMMENT 'text'], ...)]
//!     [COMMENT 'text'] [TBLPROPERTIES (...)] AS query
//! DROP VIEW [IF EXISTS] name
//! ```
//!
//! Views in Spark's SQL. Each lasts as long as the session, and is kept as its syntax tree, so it
//! reads whatever its names stand for when it is used.

use std::sync::Arc;

use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::ast::{Expr, Ident, ObjectName, Query, SelectItem, TableFactor};
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use photic::txlog::same_name;

use super::functions::{parse_comment, qualify_tables};
use super::properties::parse_property;
use crate::sql::error::Error;
use crate::sql::execution::Execution;
use crate::sql::rows::Rows;
use crate::sql::settings::{SparkSettings, SqlFunction};
use crate::sql::syntax::build::{as_statement, select_all, select_of, template};
use crate::sql::syntax::mentions::lower_parts;
use crate::sql::syntax::words::{
    Parsed, expect_words, parse_any, parse_list, parse_word, parse_words,
};
use crate::sql::{dialect, tables};

pub(crate) enum Views {
    Create(Box<CreateView>),
    Drop { key: String },
}

pub(crate) struct CreateView {
    key: String,
    or_replace: bool,
    if_not_exists: bool,
    columns: Vec<Ident>,
    query: Box<Query>,
}

impl Views {
    pub(super) fn parse(parser: &mut Parser, state: &SessionState) -> Parsed<Self> {
        if let Some(noun) =
            ["VIEW", "TABLE"].into_iter().find(|noun| parse_words(parser, &["DROP", noun]))
        {
            parse_words(parser, &["IF", "EXISTS"]);
            let name = parser.parse_object_name(false)?;
            return match SparkSettings::view_key(state.config_options(), &lower_parts(&name)) {
                // As in Spark, either noun drops a temporary view.
                Some(key) if noun == "TABLE" && key.contains('.') => {
                    Err(Error::invalid(format!("`{name}` is a view; write DROP VIEW")))
                }
                key => Ok(key.map(|key| Self::Drop { key })),
            };
        }
        if !parse_word(parser, "CREATE") {
            return Ok(None);
        }
        let (or_replace, is_global) =
            (parse_words(parser, &["OR", "REPLACE"]), parse_word(parser, "GLOBAL"));
        let is_temporary = parse_any(parser, &["TEMPORARY", "TEMP"]).is_some();
        if !parse_word(parser, "VIEW") {
            return Ok(None);
        }
        let (if_not_exists, name) =
            (parse_words(parser, &["IF", "NOT", "EXISTS"]), parser.parse_object_name(false)?);
        let key = match &lower_parts(&name)[..] {
            [own] if is_global => format!("global_temp.{own}"),
            [own] if is_temporary => own.clone(),
            _ if is_temporary => {
                return Err(Error::invalid(format!(
                    "a temporary view is in no schema; give `{name}` one part"
                )));
            }
            _ => key_in_schema(&name, state)?,
        };
        let column =
            |parser: &mut Parser| Ok((parser.parse_identifier()?, parse_comment(parser)?).0);
        let columns = if *parser.peek_token_ref() == Token::LParen {
            parse_list(parser, column)?
        } else {
            Vec::new()
        };
        parse_comment(parser)?;
        parse_word(parser, "TBLPROPERTIES")
            .then(|| parse_list(parser, parse_property))
            .transpose()?;
        if parse_word(parser, "USING") {
            return Err(Error::unsupported(
                "a view USING a format is not supported; give the files a name with -t, or register them",
            ));
        }
        expect_words(parser, &["AS"])?;
        Ok(Some(Self::Create(
            CreateView { key, or_replace, if_not_exists, columns, query: parser.parse_query()? }
                .into(),
        )))
    }

    pub(super) async fn run(self, execution: &mut Execution<'_>) -> Result<Rows, Error> {
        match self {
            Self::Create(create) => create.run(execution).await?,
            Self::Drop { key } => SparkSettings::change(&execution.session().context, |it| {
                drop(it.views.remove(&key))
            }),
        }
        Ok(execution.no_rows())
    }
}

fn key_in_schema(name: &ObjectName, state: &SessionState) -> Result<String, Error> {
    let whole = tables::reference(&tables::qualified(name, state))?;
    let is_ours = whole.catalog() == Some(&state.config_options().catalog.default_catalog);
    match state.schema_for_ref(whole.clone()).ok().filter(|_| is_ours) {
        None => Err(Error::invalid(format!(
            "the session has no schema for the view `{name}`; CREATE SCHEMA first"
        ))),
        Some(all) if all.table_exist(whole.table()) => {
            Err(Error::invalid(format!("`{name}` is a table; drop it, or choose another name")))
        }
        Some(_) => Ok(format!("{}.{}", whole.schema().unwrap_or_default(), whole.table())),
    }
}

impl CreateView {
    async fn run(self, execution: &mut Execution<'_>) -> Result<(), Error> {
        let Self { key, or_replace, if_not_exists, columns, query } = self;
        match execution.spark().is_some_and(|it| it.views.contains_key(&key)) {
            true if if_not_exists => return Ok(()),
            true if !or_replace => {
                return Err(Error::invalid(format!(
                    "there is a view `{key}` already; write CREATE OR REPLACE"
                )));
            }
            _ => {}
        }
        let (plan, names) = execution.plan(as_statement(query.clone())).await?;
        let own: Vec<_> = names
            .restore(plan.schema().inner())
            .fields()
            .iter()
            .map(|it| it.name().clone())
            .collect();
        let mut body = Expr::Subquery(with_fixed_columns(query, &own, columns)?);
        qualify_tables(&mut body, execution.state());
        let meanings = dialect::meanings(execution.state().config_options());
        let view =
            Arc::new(SqlFunction { parameters: Vec::new(), body, gives_table: true, meanings });

        // A trial finds a view that would read itself.
        execution.change_settings(|it| drop(it.views.insert(key.clone(), view.clone())));
        execution.plan(as_statement(select_all(vec![Ident::new(&key)].into())?)).await?;
        SparkSettings::change(&execution.session().context, |it| drop(it.views.insert(key, view)));
        Ok(())
    }
}

/// `query`, which has the columns `own`, with just those whatever its tables gain, and under the `given` names if any.
fn with_fixed_columns(
    query: Box<Query>,
    own: &[String],
    given: Vec<Ident>,
) -> Result<Box<Query>, Error> {
    if !given.is_empty() && given.len() != own.len() {
        return Err(Error::invalid(format!(
            "a view has {} columns but {} names; name each one",
            own.len(),
            given.len()
        )));
    }
    if let Some(at) = (0..own.len()).find(|&at| own[..at].iter().any(|it| same_name(it, &own[at])))
    {
        return Err(Error::invalid(format!(
            "a view has two columns named `{}`; give one an alias",
            own[at]
        )));
    }
    let mut fixed = template("SELECT 1 FROM (SELECT 1) AS view")?;
    let (select, mut given) = (select_of(&mut fixed), given.into_iter());
    if let TableFactor::Derived { subquery, .. } = &mut select.from[0].relation {
        *subquery = query;
    }
    let item = |name: &String| {
        let name = Ident::with_quote('"', name);
        SelectItem::ExprWithAlias {
            expr: Expr::Identifier(name.clone()),
            alias: given.next().unwrap_or(name),
        }
    };
    select.projection = own.iter().map(item).collect();
    Ok(fixed)
}
