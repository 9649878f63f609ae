//! Opens the paths that a statement reads, as tables that only it has.

use std::convert::Infallible;
use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::arrow::util::display::array_value_to_string;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    self, Expr, FunctionArg, FunctionArgExpr, Ident, ObjectName, TableAlias, TableFactor,
    VisitorMut,
};
use photic::{ErrorKind, Location};
use photic_formats::{FileReader, FileTable, Input, METADATA_COLUMN};

use super::state::{Execution, Purpose};
use crate::sql::error::Error;
use crate::sql::syntax::as_of;
use crate::sql::syntax::build::{private_name, select_all};
use crate::sql::syntax::mentions::lower_parts;
use crate::sql::syntax::paths::{Content, PathName, READ_FILES, WITH_METADATA, content_of_call};
use crate::sql::syntax::walk::{CONTINUE, walk};
use crate::sql::tables::{DeltaTable, Refresh};
use crate::sql::unopened::Unopened;

enum Source {
    Path(PathName),
    /// The arguments of `read_files`, or of a function such as `read_csv` that names the format.
    Call(Vec<FunctionArg>, Content),
    /// Files that the session has a name for.
    Named(Location),
}

/// How much of some files a statement wants.
#[derive(Clone, Copy, Default)]
struct Wanted {
    metadata: bool,
    first_rows: Option<usize>,
    is_written: bool,
}

/// Makes each path in `statement` the name of a table, and opens that. Of files whose first rows are only
/// shown, no more than the start is read. Files that are written whole are read once.
pub(super) async fn resolve(
    statement: &mut Statement,
    purpose: Purpose,
    execution: &mut Execution<'_>,
) -> Result<(), Error> {
    let mut mentions = MentionsMetadata(false);
    walk(statement, &mut mentions);
    let limit = limit_of_all(statement);
    let wanted = Wanted {
        metadata: mentions.0,
        first_rows: limit.flatten().filter(|_| purpose == Purpose::Shown),
        is_written: limit == Some(None) && purpose == Purpose::Written,
    };
    let mut paths = Paths { execution, wanted, ctes: Vec::new(), found: Vec::new() };
    walk(statement, &mut paths);
    for (key, source) in paths.found {
        let (session, reader) = (execution.session(), execution.session().file_reader());
        let (location, content, reader) = match source {
            Source::Path(name) => (session.locate(&name.path)?, name.content, reader),
            Source::Named(location) => (location, Content::Any, reader),
            Source::Call(arguments, content) => {
                let (location, reader) = read_files(arguments, reader, execution).await?;
                (location, content, reader)
            }
        };
        execution.open_path(&key, (location, content), reader, wanted).await?;
    }
    Ok(())
}

impl Execution<'_> {
    /// Opens ``delta.`path` `` for a statement that is about that table.
    pub(crate) async fn open_table_at(&mut self, name: &PathName) -> Result<(), Error> {
        let (location, reader) = (self.session.locate(&name.path)?, FileReader::new());
        match self
            .open_path(&name.key(), (location, Content::Delta), reader, Wanted::default())
            .await
        {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        }
    }

    /// Makes `table` the one that the name given refers to, with `_metadata` if that is wanted.
    pub(crate) fn add_files(&mut self, key: &str, table: FileTable) -> Result<(), Error> {
        self.notes.extend_from_slice(table.notes());
        self.paths.insert(key.to_owned(), table.files().location().clone());
        let is_wanted =
            key.starts_with(WITH_METADATA) && table.schema().index_of(METADATA_COLUMN).is_err();
        let table = if is_wanted { table.with_metadata() } else { table };
        self.add_private(key, self.session.engine.of_plan(table.query()?))
    }

    async fn open_path(
        &mut self,
        key: &str,
        (location, content): (Location, Content),
        reader: FileReader,
        wanted: Wanted,
    ) -> Result<(), Error> {
        if DeltaTable::find(&private_name(key), &self.state).is_some()
            || self.paths.contains_key(key)
        {
            return Ok(());
        }
        let options = reader.options().clone();
        let reader = if let Content::Files(format) = content {
            reader.with_options(options.format(format))
        } else {
            reader
        };
        let input = match content {
            Content::Delta => Input::Table(self.session.opener().open(&location).await?),
            _ => reader.find(&location).await?,
        };
        match (input, wanted.first_rows) {
            (Input::Table(table), _) => {
                let name = location.root().filename().unwrap_or(key);
                let table = DeltaTable::new(
                    &name.to_lowercase(),
                    table,
                    self.session.engine.clone(),
                    Refresh::EachStatement,
                );
                self.add_private(key, Arc::new(table))
            }
            (Input::Files(files), Some(rows)) => {
                self.add_files(key, reader.read_start(files, rows).await?)
            }
            (Input::Files(files), None) => {
                let reader = reader.with_guess(self.guess().filter(|_| wanted.is_written));
                self.add_files(key, reader.read(files).await?)
            }
        }
    }
}

/// `read_files(path [, option => value, ...])`.
async fn read_files(
    arguments: Vec<FunctionArg>,
    reader: FileReader,
    execution: &mut Execution<'_>,
) -> Result<(Location, FileReader), Error> {
    let usage = || {
        Error::invalid(format!(
            "{READ_FILES} takes a path and then options; write {READ_FILES}('in', format => 'json')"
        ))
    };
    let (mut options, mut path) = (reader.options().clone(), None);
    for argument in arguments {
        let (name, value) = match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) if path.is_none() => (None, value),
            FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. } => {
                (Some(name.value), value)
            }
            _ => return Err(usage()),
        };
        let value = array_value_to_string(&execution.value(value, READ_FILES).await?, 0)?;
        match name {
            Some(name) => options = options.set(&name, &value)?,
            None => path = Some(value).filter(|it| !it.is_empty()),
        }
    }
    Ok((execution.session().locate(&path.ok_or_else(usage)?)?, reader.with_options(options)))
}

/// The `n`, if any, of `SELECT * FROM table [LIMIT n]`. None for any other statement.
fn limit_of_all(statement: &Statement) -> Option<Option<usize>> {
    let Statement::Statement(inner) = statement else { return None };
    let ast::Statement::Query(query) = &**inner else { return None };
    let limit = match &query.limit_clause {
        None => None,
        Some(ast::LimitClause::LimitOffset {
            limit: Some(Expr::Value(n)), offset: None, ..
        }) => Some(n.to_string().parse().ok()?),
        Some(_) => return None,
    };
    let (table, mut bare) =
        (&query.body.as_select()?.from.first()?.relation, select_all(private_name("")).ok()?);
    let is_plain = matches!(table, TableFactor::Table { sample: None, .. });
    crate::sql::syntax::build::select_of(&mut bare).from[0].relation = table.clone();
    bare.limit_clause = query.limit_clause.clone();
    (is_plain && bare == *query).then_some(limit)
}

struct MentionsMetadata(bool);

impl VisitorMut for MentionsMetadata {
    type Break = Infallible;

    fn pre_visit_ident(&mut self, ident: &mut Ident) -> ControlFlow<Infallible> {
        self.0 |= ident.value.eq_ignore_ascii_case(METADATA_COLUMN);
        CONTINUE
    }
}

struct Paths<'a, 'b> {
    execution: &'a mut Execution<'b>,
    wanted: Wanted,
    /// Any that the statement has, in scope or not.
    ctes: Vec<String>,
    found: Vec<(String, Source)>,
}

impl Paths<'_, '_> {
    /// Where named files are, if the table that the session has for them will not do.
    fn location_of(&self, name: &ObjectName) -> Option<Location> {
        let [own] = &lower_parts(name)[..] else { return None };
        let is_unread = || Unopened::find(name, self.execution.state()).is_some();
        let is_one_pass = self.wanted.first_rows.is_some() || self.wanted.is_written;
        let is_needed = self.wanted.metadata || is_one_pass && is_unread();
        self.execution
            .session()
            .files
            .lock()
            .get(own)
            .filter(|_| is_needed && !self.ctes.contains(own))
            .cloned()
    }
}

impl VisitorMut for Paths<'_, '_> {
    type Break = Infallible;

    fn pre_visit_query(&mut self, query: &mut ast::Query) -> ControlFlow<Infallible> {
        let tables = query.with.iter().flat_map(|with| &with.cte_tables);
        self.ctes.extend(tables.map(|table| table.alias.name.value.to_lowercase()));
        CONTINUE
    }

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Infallible> {
        let TableFactor::Table { name, alias, args, .. } = factor else { return CONTINUE };
        let is_call = args.as_ref().is_some_and(|it| !as_of::is_clause(&it.args));
        let own = || {
            name.0.last().and_then(|it| it.as_ident()).cloned().unwrap_or(Ident::new(READ_FILES))
        };
        let (key, own, source) = if let Some(path) = PathName::of(name, self.execution.state())
            .filter(|it| !is_call && !self.ctes.contains(&it.path.to_lowercase()))
        {
            (path.key(), path.stem(), Source::Path(path))
        } else if let Some(content) = content_of_call(name)
            && let Some(arguments) = args.take_if(|_| is_call)
        {
            self.execution.calls += 1;
            (
                format!("{READ_FILES} {}", self.execution.calls),
                own(),
                Source::Call(arguments.args, content),
            )
        } else if let Some(location) = self.location_of(name).filter(|_| args.is_none()) {
            (format!("named {}", own().value.to_lowercase()), own(), Source::Named(location))
        } else {
            return CONTINUE;
        };
        let is_delta = matches!(&source, Source::Path(it) if it.content == Content::Delta);
        let key =
            if self.wanted.metadata && !is_delta { format!("{WITH_METADATA}{key}") } else { key };
        *name = private_name(&key);
        alias.get_or_insert(TableAlias {
            explicit: true,
            name: own,
            columns: Vec::new(),
            at: None,
        });
        self.found.push((key, source));
        CONTINUE
    }
}
