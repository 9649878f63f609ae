//! A view as a session has it: the syntax tree of its query, with each table's whole name.

use std::path::Path;

use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::ast::{Expr, Ident, Query, SelectItem, TableFactor};
use photic::txlog::same_name;
use photic_integrations::warehouse::View;

use super::error::Error;
use super::settings::{Meanings, SparkSettings, SqlFunction};
use super::syntax::as_of;
use super::syntax::build::{call, select_of, template, text};
use super::syntax::free_names::{Free, FreeNames};
use super::syntax::mentions::lower_parts;
use super::syntax::parser::parse_all;
use super::syntax::paths::path_in;
use super::syntax::walk::walk_expr;
use super::{dialect, tables};

/// Whether the view that has this key among the session's is in no schema.
pub(super) fn is_temporary(key: &str) -> bool {
    key.split_once('.').is_none_or(|(schema, _)| schema == "global_temp")
}

/// The view of `query`, which has the columns `own`, under the `given` names if any.
pub(super) fn of_query(
    query: Box<Query>,
    own: &[String],
    given: &[String],
    state: &SessionState,
) -> Result<SqlFunction, Error> {
    let mut body = Expr::Subquery(with_fixed_columns(query, own, given)?);
    qualify_tables(&mut body, state);
    Ok(SqlFunction {
        parameters: Vec::new(),
        body,
        gives_table: true,
        meanings: dialect::meanings(state.config_options()),
    })
}

/// A warehouse's view, which means what it did in the session that made it.
pub(super) fn of_stored(view: &View, state: &SessionState) -> Result<SqlFunction, Error> {
    let mut state = state.clone();
    let options = state.config_mut().options_mut();
    options.catalog.default_schema = view.schema.clone();
    options.extensions.insert(SparkSettings::new(true));
    let query = parse_all(&view.sql, &state, |host| Ok(host.parser.parse_query()?))?;
    let mut function = of_query(query, &view.columns, &view.aliases, &state)?;
    let mut anchor = |free: Free<'_>| {
        if let Free::Table(table) = free
            && let Some(path) = path_in(table, &state).filter(|it| !it.contains(":/"))
        {
            *path = Path::new(&view.folder).join(&*path).display().to_string();
        }
    };
    walk_expr(&mut function.body, &mut FreeNames::new(&mut anchor));
    Ok(SqlFunction {
        meanings: Meanings { is_ansi: view.is_ansi, time_zone: view.time_zone.clone() },
        ..function
    })
}

/// A view that fails with `error` when it is read.
pub(super) fn failing(error: &Error, state: &SessionState) -> SqlFunction {
    let mut query = template("SELECT 1").expect("the template is SQL");
    select_of(&mut query).selection =
        Some(Expr::IsNull(call("raise_error", [text(&error.to_string())]).into()));
    let meanings = dialect::meanings(state.config_options());
    SqlFunction { parameters: Vec::new(), body: Expr::Subquery(query), gives_table: true, meanings }
}

/// Gives each table in `body` its whole name, so that only a temporary view is known by one part.
pub(super) fn qualify_tables(body: &mut Expr, state: &SessionState) {
    let mut qualify = |free: Free<'_>| {
        if let Free::Table(table) = free
            && path_in(table, state).is_none()
            && let TableFactor::Table { name, args, .. } = table
            && args.as_ref().is_none_or(|it| as_of::is_clause(&it.args))
            && SparkSettings::view_key(state.config_options(), &lower_parts(name))
                .is_none_or(|key| key.contains('.'))
        {
            *name = tables::qualified(name, state);
        }
    };
    walk_expr(body, &mut FreeNames::new(&mut qualify));
}

/// `query`, which has the columns `own`, with just those whatever its tables gain, and under the `given` names if any.
fn with_fixed_columns(
    query: Box<Query>,
    own: &[String],
    given: &[String],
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
    let (select, mut given) =
        (select_of(&mut fixed), given.iter().map(|it| Ident::with_quote('"', it)));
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
