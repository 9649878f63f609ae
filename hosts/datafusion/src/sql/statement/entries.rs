//! ```sql
//! DROP {TABLE | VIEW} [IF EXISTS] name [PURGE]
//! ALTER {TABLE | VIEW} name RENAME TO name
//! ```
//!
//! Both change only a name, except that a warehouse deletes the files of a table that it manages.

use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::ast::ObjectName;
use datafusion::sql::sqlparser::parser::Parser;
use photic::ErrorKind;

use crate::sql::error::Error;
use crate::sql::execution::Execution;
use crate::sql::rows::Rows;
use crate::sql::settings::SparkSettings;
use crate::sql::syntax::mentions::{lower_parts, provider, reference};
use crate::sql::syntax::words::{Parsed, parse_any, parse_word, parse_words};
use crate::sql::{tables, views, warehouse};

pub(crate) struct Entries {
    name: ObjectName,
    /// Its key among the session's views, if it is one.
    view: Option<String>,
    verb: Verb,
}

enum Verb {
    Drop { if_exists: bool },
    Rename(ObjectName),
}

impl Entries {
    pub(super) fn parse(parser: &mut Parser, state: &SessionState) -> Parsed<Self> {
        let (Some(verb), Some(noun)) =
            (parse_any(parser, &["DROP", "ALTER"]), parse_any(parser, &["TABLE", "VIEW"]))
        else {
            return Ok(None);
        };
        let if_exists = verb == "DROP" && parse_words(parser, &["IF", "EXISTS"]);
        let name = parser.parse_object_name(false)?;
        let view = SparkSettings::view_key(state.config_options(), &lower_parts(&name));
        if verb == "ALTER" {
            if noun == "VIEW" && view.is_none() && provider(&name, state).is_some() {
                return Err(Error::invalid(format!("`{name}` is a table; write ALTER TABLE")));
            }
            let to = parse_words(parser, &["RENAME", "TO"])
                .then(|| parser.parse_object_name(false))
                .transpose()?;
            return Ok(to.map(|to| Self { name, view, verb: Verb::Rename(to) }));
        }
        parse_word(parser, "PURGE");
        match (&view, noun) {
            // As in Spark, either noun drops a temporary view.
            (Some(key), "TABLE") if key.contains('.') => {
                Err(Error::invalid(format!("`{name}` is a view; write DROP VIEW")))
            }
            (None, _) if !warehouse::is_kept(&name, state) => Ok(None),
            (None, "VIEW") => Err(Error::invalid(format!("`{name}` is a table; write DROP TABLE"))),
            _ => Ok(Some(Self { name, view, verb: Verb::Drop { if_exists } })),
        }
    }

    pub(super) async fn run(self, execution: &Execution<'_>) -> Result<Rows, Error> {
        let (session, state, Self { name, view, verb }) =
            (execution.session(), execution.state(), self);
        let is_kept = view
            .as_ref()
            .map_or_else(|| warehouse::is_kept(&name, state), |key| !views::is_temporary(key));
        match (verb, session.kept_name(&name, state).filter(|_| is_kept)) {
            (Verb::Drop { if_exists }, Some((warehouse, name))) => {
                match warehouse.drop(&name, view.is_some()).await {
                    Err(error) if if_exists && error.kind() == ErrorKind::NotFound => {}
                    outcome => outcome?,
                }
            }
            (Verb::Drop { .. }, None) => {
                SparkSettings::change(&session.context, |all| {
                    all.views.retain(|key, _| Some(key) != view.as_ref())
                });
            }
            (Verb::Rename(to), kept) => {
                // As in Spark, a new name of one part stays in the same schema.
                let mut whole = tables::qualified(&name, state);
                whole.0.splice(whole.0.len().saturating_sub(to.0.len()).., to.0.iter().cloned());
                match (kept, session.kept_name(&whole, state)) {
                    (Some((warehouse, from)), Some((_, to))) => {
                        warehouse.rename(&from, &to).await?
                    }
                    (Some(_), None) => {
                        return Err(Error::invalid(format!(
                            "`{to}` is in another catalog; give a name in this one"
                        )));
                    }
                    (None, Some(_)) if to.0.len() > 1 => {
                        let cause = format!("`{name}` is only this session's, and is in no schema");
                        return Err(Error::invalid(format!(
                            "{cause}; keep it with CREATE TABLE ... AS"
                        )));
                    }
                    (None, _) => rename_in_session(&name, view, &whole, execution)?,
                }
            }
        }
        Ok(execution.no_rows())
    }
}

fn rename_in_session(
    from: &ObjectName,
    view: Option<String>,
    to: &ObjectName,
    execution: &Execution<'_>,
) -> Result<(), Error> {
    let (session, state, new) = (execution.session(), execution.state(), reference(to)?);
    let key = |old: &String| match old.split_once('.') {
        None => new.table().to_owned(),
        Some(_) => format!("{}.{}", new.schema().unwrap_or_default(), new.table()),
    };
    let is_view = |key: String| execution.spark().is_some_and(|it| it.views.contains_key(&key));
    if session.context.table_exist(new.clone())?
        || tables::is_view(to, state)
        || view.as_ref().map(key).is_some_and(is_view)
    {
        return Err(Error::invalid(format!(
            "there is a `{}` already; drop it, or choose another name",
            new.table()
        )));
    }
    if let Some(old) = view {
        SparkSettings::change(&session.context, |all| {
            drop(all.views.remove(&old).map(|it| all.views.insert(key(&old), it)))
        });
        return Ok(());
    }
    let missing = || {
        Error::invalid(format!(
            "table '{from}' not found in the session; SHOW TABLES lists those there are"
        ))
    };
    let (table, old) = (provider(from, state).ok_or_else(missing)?, reference(from)?);
    session.context.deregister_table(old.clone()).ok().flatten().ok_or_else(missing)?;
    session.name_provider(new.clone(), table)?;
    for places in [&session.locations, &session.files] {
        let mut places = places.lock();
        places.remove(old.table()).map(|it| places.insert(new.table().into(), it));
    }
    let mut sources = session.sources.lock();
    sources.remove(old.table()).map(|it| sources.insert(new.table().into(), it));
    Ok(())
}
