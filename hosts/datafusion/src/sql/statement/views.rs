//! ```sql
//! CREATE [OR REPLACE] [[GLOBAL] TEMPORARY] VIEW [IF NOT EXISTS] name [(column [COMMENT 'text'], ...)]
//!     [COMMENT 'text'] [TBLPROPERTIES (...)] AS query
//! ```
//!
//! Views in Spark's SQL. Each reads whatever its names stand for when it is used.

use std::sync::Arc;

use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::ast::{Ident, ObjectName, Query, TableFactor};
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Location, Token};
use photic::ErrorKind;
use photic_integrations::warehouse::{Entry, View};

use super::functions::parse_comment;
use super::properties::parse_property;
use crate::sql::error::Error;
use crate::sql::execution::Execution;
use crate::sql::rows::Rows;
use crate::sql::settings::{SparkSettings, SqlFunction};
use crate::sql::syntax::build::{as_statement, select_all};
use crate::sql::syntax::free_names::{Free, FreeNames};
use crate::sql::syntax::mentions::{lower_parts, reference};
use crate::sql::syntax::paths::path_in;
use crate::sql::syntax::walk::walk_expr;
use crate::sql::syntax::words::{
    Parsed, expect_words, parse_any, parse_list, parse_word, parse_words,
};
use crate::sql::{catalog, tables, views, warehouse};

pub(crate) struct CreateView {
    name: ObjectName,
    key: String,
    or_replace: bool,
    if_not_exists: bool,
    columns: Vec<String>,
    query: Box<Query>,
    /// The query as it was written.
    text: String,
}

impl CreateView {
    /// `sql` is the text that `parser` reads.
    pub(super) fn parse(parser: &mut Parser, sql: &str, state: &SessionState) -> Parsed<Box<Self>> {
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
            |parser: &mut Parser| Ok((parser.parse_identifier()?.value, parse_comment(parser)?).0);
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
                "a view USING a format is not supported; write AS SELECT * FROM 'path'",
            ));
        }
        expect_words(parser, &["AS"])?;
        let text = from(sql, parser.peek_token_ref().span.start).trim_end().to_owned();
        Ok(Some(
            Self {
                name,
                key,
                or_replace,
                if_not_exists,
                columns,
                query: parser.parse_query()?,
                text,
            }
            .into(),
        ))
    }

    pub(super) async fn run(self, execution: &mut Execution<'_>) -> Result<Rows, Error> {
        let Self { name, key, or_replace, if_not_exists, columns: aliases, query, text } = self;
        match execution.spark().is_some_and(|it| it.views.contains_key(&key)) {
            true if if_not_exists => return Ok(execution.no_rows()),
            true if !or_replace => {
                return Err(Error::invalid(format!(
                    "there is a view `{key}` already; write CREATE OR REPLACE"
                )));
            }
            _ => {}
        }
        let (session, is_temporary) = (execution.session(), views::is_temporary(&key));
        let kept = session.kept_name(&name, execution.state()).filter(|_| !is_temporary);
        // The view outlasts this statement's parameters, and one that is kept outlasts the session.
        execution.change_settings(|it| it.parameters.clear());
        if kept.is_some() {
            execution.change_settings(|it| (it.variables, it.functions) = Default::default());
        }
        let (plan, names) = execution.plan(as_statement(query.clone())).await?;
        let columns: Vec<_> = names
            .restore(plan.schema().inner())
            .fields()
            .iter()
            .map(|it| it.name().clone())
            .collect();
        let mut view = views::of_query(query, &columns, &aliases, execution.state())?;
        let Some((warehouse, kept)) = kept else {
            let view = try_out(&key, view, execution).await?;
            SparkSettings::change(&session.context, |it| drop(it.views.insert(key, view)));
            return Ok(execution.no_rows().unsaved_if(!is_temporary, || format!("view `{name}`")));
        };
        check_lasting(&mut view, execution)?;
        let stored = View {
            sql: text,
            columns,
            aliases,
            schema: execution.state().config_options().catalog.default_schema.clone(),
            folder: std::env::current_dir().unwrap_or_default().display().to_string(),
            time_zone: view.meanings.time_zone,
            is_ansi: view.meanings.is_ansi,
        };
        try_out(&key, views::of_stored(&stored, execution.state())?, execution).await?;
        match warehouse.add(&kept, Entry::View(stored), or_replace).await {
            Err(error) if if_not_exists && error.kind() == ErrorKind::AlreadyExists => {}
            outcome => outcome?,
        }
        Ok(execution.no_rows())
    }
}

/// A trial finds a view that would read itself.
async fn try_out(
    key: &str,
    view: SqlFunction,
    execution: &mut Execution<'_>,
) -> Result<Arc<SqlFunction>, Error> {
    let view = Arc::new(view);
    execution.change_settings(|it| drop(it.views.insert(key.into(), view.clone())));
    execution.plan(as_statement(select_all(vec![Ident::new(key)].into())?)).await?;
    Ok(view)
}

/// Refuses a view that reads what the next session will lack.
fn check_lasting(view: &mut SqlFunction, execution: &Execution<'_>) -> Result<(), Error> {
    let (state, mut passing) = (execution.state(), None);
    let mut check = |free: Free<'_>| {
        if let Free::Table(table) = free
            && path_in(table, state).is_none()
            && let TableFactor::Table { name, .. } = table
            && !catalog::has_name(name, execution.session())
        {
            let view = SparkSettings::view_key(state.config_options(), &lower_parts(name));
            let is_table = name.0.len() == 3 && !warehouse::is_kept(name, state);
            if view.map_or(is_table, |key| views::is_temporary(&key)) {
                passing = lower_parts(name).pop();
            }
        }
    };
    walk_expr(&mut view.body, &mut FreeNames::new(&mut check));
    passing.map_or(Ok(()), |name| {
        Err(Error::invalid(format!("the view would outlast `{name}`, which ends with the session; write CREATE TEMPORARY VIEW")))
    })
}

/// The rest of `sql` from a token's start.
fn from(sql: &str, start: Location) -> &str {
    let lines: usize =
        sql.split_inclusive('\n').take(start.line.saturating_sub(1) as usize).map(str::len).sum();
    let columns: usize = sql[lines..]
        .chars()
        .take(start.column.saturating_sub(1) as usize)
        .map(char::len_utf8)
        .sum();
    &sql[lines + columns..]
}

fn key_in_schema(name: &ObjectName, state: &SessionState) -> Result<String, Error> {
    let whole = reference(&tables::qualified(name, state))?;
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
