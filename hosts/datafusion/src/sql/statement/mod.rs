//! Delta's and Spark's statements, which DataFusion lacks.
//!
//! Each has a file with its syntax, a `parse` and a `run`, and a line in each `match` here. `parse`
//! gives None if the text is some other statement, and the last to be tried is DataFusion's own.
//! A query inside a statement is run by [`Execution::query`], as any other is.

mod alter;
mod bloom_filters;
mod clone;
mod columns;
mod copy_into;
mod copy_to;
mod create;
mod ddl;
mod defaults;
mod describe;
mod describe_table;
pub(crate) mod dml;
mod entries;
mod external_files;
mod functions;
mod in_memory;
mod insert;
mod keys;
mod maintenance;
mod name_or_path;
mod partition;
mod properties;
mod refusals;
mod results;
mod schemas;
mod set;
mod show;
mod summarize;
#[cfg(feature = "unity")]
pub(crate) mod unity;
mod variables;
mod views;

use datafusion::execution::SessionState;
use datafusion::sql::parser::{self};
use datafusion::sql::sqlparser::parser::Parser;

use self::alter::AlterTable;
use self::copy_into::CopyInto;
use self::copy_to::CopyTo;
use self::create::CreateTable;
use self::describe::Describe;
use self::describe_table::DescribeTable;
use self::dml::Dml;
use self::entries::Entries;
use self::functions::Functions;
use self::insert::Insert;
use self::maintenance::Maintenance;
use self::schemas::Schemas;
use self::set::Set;
use self::show::Show;
use self::summarize::Summarize;
use self::variables::Variables;
use self::views::CreateView;
use super::dialect::SqlDialect;
use super::error::Error;
use super::execution::Execution;
use super::rows::Rows;
use super::syntax::parser::parse_all;
use super::syntax::words::{Parsed, attempt, parse_word};

pub(super) enum Statement {
    CreateTable(CreateTable),
    Describe(Describe),
    Insert(Insert),
    Dml(Box<Dml>),
    AlterTable(AlterTable),
    Maintenance(Maintenance),
    Show(Show),
    DescribeTable(DescribeTable),
    Variables(Variables),
    Functions(Functions),
    CreateView(Box<CreateView>),
    Entries(Entries),
    CopyInto(Box<CopyInto>),
    CopyTo(CopyTo),
    Summarize(Summarize),
    Schemas(Schemas),
    Set(Set),
    Host(parser::Statement),
}

impl Statement {
    pub(super) fn parse(sql: &str, state: &SessionState) -> Result<Self, Error> {
        parse_all(sql, state, |host| {
            let parser = &mut host.parser;
            attempt(parser, |p| refuse_explained_dml(p, state))?;
            Ok(if let Some(create) = attempt(parser, |p| CreateTable::parse(p, state))? {
                Self::CreateTable(create)
            } else if let Some(describe) = attempt(parser, Describe::parse)? {
                Self::Describe(describe)
            } else if let Some(insert) = attempt(parser, |p| Insert::parse(p, state))? {
                Self::Insert(insert)
            } else if let Some(dml) = attempt(parser, |p| Dml::parse(p, state))? {
                Self::Dml(dml)
            } else if let Some(copy) = attempt(parser, |p| CopyInto::parse(p, state))? {
                Self::CopyInto(copy)
            } else if let Some(copy) = attempt(parser, |p| CopyTo::parse(p, state))? {
                Self::CopyTo(copy)
            } else if let Some(summarize) = attempt(parser, Summarize::parse)? {
                Self::Summarize(summarize)
            } else if let Some(entries) = attempt(parser, |p| Entries::parse(p, state))? {
                Self::Entries(entries)
            } else if let Some(alter) = attempt(parser, |p| AlterTable::parse(p, state))? {
                Self::AlterTable(alter)
            } else if let Some(maintenance) = attempt(parser, Maintenance::parse)? {
                Self::Maintenance(maintenance)
            } else if let Some(sparks) = Self::parse_sparks(parser, sql, state)? {
                sparks
            } else {
                Self::Host(in_memory::checked(host.parse_statement()?)?)
            })
        })
    }

    /// Those that only a session of Spark's SQL has.
    fn parse_sparks(parser: &mut Parser, sql: &str, state: &SessionState) -> Parsed<Self> {
        if SqlDialect::of(state.config_options()) != SqlDialect::Spark {
            return Ok(None);
        }
        refusals::check(parser, &refusals::STATEMENTS)?;
        Ok(if let Some(show) = attempt(parser, Show::parse)? {
            Some(Self::Show(show))
        } else if let Some(show) = attempt(parser, DescribeTable::parse)? {
            Some(Self::DescribeTable(show))
        } else if let Some(variables) = attempt(parser, Variables::parse)? {
            Some(Self::Variables(variables))
        } else if let Some(functions) = attempt(parser, |p| Functions::parse(p, state))? {
            Some(Self::Functions(functions))
        } else if let Some(view) = attempt(parser, |p| CreateView::parse(p, sql, state))? {
            Some(Self::CreateView(view))
        } else if let Some(schemas) = attempt(parser, Schemas::parse)? {
            Some(Self::Schemas(schemas))
        } else {
            attempt(parser, Set::parse)?.map(Self::Set)
        })
    }

    pub(super) async fn run(self, execution: &mut Execution<'_>) -> Result<Rows, Error> {
        match self {
            Self::CreateTable(create) => create.run(execution).await,
            Self::Describe(describe) => describe.run(execution).await,
            Self::Insert(insert) => insert.run(execution).await,
            Self::Dml(dml) => dml.run(execution).await,
            Self::AlterTable(alter) => alter.run(execution).await,
            Self::Maintenance(maintenance) => maintenance.run(execution).await,
            Self::Show(show) => show.run(execution).await,
            Self::DescribeTable(show) => show.run(execution).await,
            Self::Variables(variables) => variables.run(execution).await,
            Self::Functions(functions) => functions.run(execution).await,
            Self::CreateView(view) => view.run(execution).await,
            Self::Entries(entries) => entries.run(execution).await,
            Self::CopyInto(copy) => Box::pin(copy.run(execution)).await,
            Self::CopyTo(copy) => copy.run(execution).await,
            Self::Summarize(summarize) => summarize.run(execution).await,
            Self::Schemas(schemas) => schemas.run(execution).await,
            Self::Set(set) => set.run(execution).await,
            Self::Host(parser::Statement::CopyTo(copy)) => {
                copy_to::check_folder(&copy)?;
                execution.host(parser::Statement::CopyTo(copy)).await
            }
            Self::Host(parser::Statement::CreateExternalTable(table))
                if external_files::is_of_text(&table) =>
            {
                external_files::run(table, execution).await
            }
            Self::Host(statement) => execution.show(statement).await,
        }
    }
}

/// DataFusion would take it for a statement of its own, and say that the table cannot be changed.
fn refuse_explained_dml(parser: &mut Parser, state: &SessionState) -> Parsed<()> {
    if !parse_word(parser, "EXPLAIN") {
        return Ok(None);
    }
    while parse_word(parser, "ANALYZE") || parse_word(parser, "VERBOSE") {}
    Dml::parse(parser, state)?.map_or(Ok(None), |_| {
        Err(Error::invalid("a change cannot be explained; EXPLAIN a SELECT of its rows instead"))
    })
}
