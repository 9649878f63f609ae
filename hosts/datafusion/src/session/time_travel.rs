//! `t VERSION AS OF 3` and `t TIMESTAMP AS OF '2026-01-31 12:00:00'`.
//!
//! DataFusion's dialect lacks these, so a clause takes two steps. Before parsing, its tokens become
//! an argument of the table, `t("version as of" => 3)`, which every dialect reads. Before planning,
//! that becomes the name of a table that only this statement's catalog has.

use std::convert::Infallible;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::SystemTime;

use chrono::DateTime;
use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::{
    DataType, Field, TimeUnit, TimestampMicrosecondType, UInt64Type,
};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    Expr, FunctionArg, FunctionArgExpr, ObjectName, TableAlias, TableFactor, VisitorMut,
};
use datafusion::sql::sqlparser::dialect::Dialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use photic::{Table, Version};

use super::Error;
use super::execution::{Execution, private_name};
use super::statement::is_word;
use super::tables::{DeltaTable, Moves};
use super::walk::{CONTINUE, walk};

pub(super) const BY_VERSION: &str = "VERSION AS OF";
pub(super) const BY_TIME: &str = "TIMESTAMP AS OF";

/// The words that start a clause, with SQL's own spellings, and what each chooses by.
const STARTS: [(&str, &str); 4] = [
    ("VERSION", BY_VERSION),
    ("SYSTEM_VERSION", BY_VERSION),
    ("TIMESTAMP", BY_TIME),
    ("SYSTEM_TIME", BY_TIME),
];

/// The first step: rewrites each clause among `tokens` as an argument.
pub(super) fn as_arguments(
    mut tokens: Vec<TokenWithSpan>,
    dialect: &dyn Dialect,
) -> Result<Vec<TokenWithSpan>, Error> {
    let is_code = |at: &usize| !matches!(tokens[*at].token, Token::Whitespace(_));
    let code: Vec<usize> = (0..tokens.len()).filter(is_code).collect();
    // From the end, so that the positions of the clauses still to come stay true.
    for window in code.windows(5).rev() {
        let [before, start, is, of, value] = std::array::from_fn(|at| &tokens[window[at]].token);
        if !is_word(of, "OF") || !is_word(is, "AS") {
            continue;
        }
        let Some((_, clause)) = STARTS.iter().find(|(word, _)| is_word(start, word)) else {
            continue;
        };
        // In `SELECT version AS of FROM t` they are a column and its alias.
        let is_alias = is_word(value, "FROM")
            || matches!(value, Token::Comma | Token::RParen | Token::SemiColon);
        // In `RESTORE t TO VERSION AS OF 3` they belong to the statement.
        if is_alias
            || is_word(&tokens[code[0]].token, "RESTORE")
            || !matches!(before, Token::Word(_))
        {
            continue;
        }
        let first = if is_word(before, "FOR") { window[0] } else { window[1] };
        let rest = tokens[window[4]..].to_vec();
        let mut parser = Parser::new(dialect).with_tokens_with_locations(rest);
        parser.parse_expr()?;
        let (end, span) = ((window[4] + parser.index()).min(tokens.len()), tokens[first].span);
        let open = [Token::LParen, Token::make_word(clause, Some('"')), Token::RArrow];
        tokens.insert(end, TokenWithSpan::new(Token::RParen, span));
        tokens.splice(first..=window[3], open.map(|token| TokenWithSpan::new(token, span)));
    }
    Ok(tokens)
}

/// The second step: opens each version that `statement` asks for, and makes it read that.
pub(super) async fn resolve(
    statement: &mut Statement,
    execution: &mut Execution<'_>,
) -> Result<(), Error> {
    let mut journeys = Journeys::default();
    walk(statement, &mut journeys);
    for Journey { table, clause, value, stand_in } in journeys.0 {
        let named = DeltaTable::named(&table, execution.state())?;
        let newest = execution.version_of(&named).await?;
        let earlier = go_back(&newest, clause, value, execution).await?;
        let name = format!("{}@v{}", named.name(), earlier.version());
        let earlier =
            DeltaTable::new(&name, earlier, execution.session().engine.clone(), Moves::Never);
        execution.add_private(&stand_in, Arc::new(earlier))?;
    }
    Ok(())
}

/// `table` as of `value`, which is a version or a time as `clause` says.
pub(super) async fn go_back(
    table: &Table,
    clause: &str,
    value: Expr,
    execution: &mut Execution<'_>,
) -> Result<Table, Error> {
    Ok(match clause {
        BY_VERSION => table.at_version(version_of(value, execution).await?).await?,
        _ => table.at_timestamp(time_of(value, execution).await?).await?,
    })
}

pub(super) async fn version_of(
    value: Expr,
    execution: &mut Execution<'_>,
) -> Result<Version, Error> {
    let version = execution.constant(value, Field::new(BY_VERSION, DataType::UInt64, false)).await;
    let version = version.map_err(|cause| misfit(BY_VERSION, "a count from 0", cause))?;
    Ok(version.as_primitive::<UInt64Type>().value(0))
}

pub(super) async fn time_of(
    value: Expr,
    execution: &mut Execution<'_>,
) -> Result<SystemTime, Error> {
    let in_utc = DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()));
    let time = execution.constant(value, Field::new(BY_TIME, in_utc, false)).await;
    let example = "a time such as '2026-01-31 12:00:00'";
    let time = time.map_err(|cause| misfit(BY_TIME, example, cause))?;
    let time =
        DateTime::from_timestamp_micros(time.as_primitive::<TimestampMicrosecondType>().value(0));
    time.map(SystemTime::from).ok_or_else(|| Error::invalid(format!("{BY_TIME} needs {example}")))
}

/// Rewords an error of ours about a value, which speaks of a column. The host's own are clear.
fn misfit(clause: &str, wanted: &str, cause: Error) -> Error {
    match cause.to_string().contains(clause) {
        true => Error::invalid(format!("{clause} needs {wanted}; DESCRIBE HISTORY lists them")),
        false => cause,
    }
}

struct Journey {
    table: ObjectName,
    clause: &'static str,
    value: Expr,
    /// The name that the statement now reads.
    stand_in: String,
}

#[derive(Default)]
struct Journeys(Vec<Journey>);

impl VisitorMut for Journeys {
    type Break = Infallible;

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Infallible> {
        if let TableFactor::Table { name, alias, args, .. } = factor
            && let Some([FunctionArg::Named { name: word, arg, .. }]) =
                args.as_ref().map(|args| &args.args[..])
            && let FunctionArgExpr::Expr(value) = arg
            && let Some(clause) = [BY_VERSION, BY_TIME].into_iter().find(|by| word.value == *by)
            && let Some(own_name) = name.0.last().and_then(|part| part.as_ident()).cloned()
        {
            let stand_in = format!("{}@{}", own_name.value.to_lowercase(), self.0.len());
            let table = std::mem::replace(name, private_name(&stand_in));
            self.0.push(Journey { table, clause, value: value.clone(), stand_in });
            let columns = Vec::new();
            alias.get_or_insert(TableAlias { explicit: true, name: own_name, columns, at: None });
            *args = None;
        }
        CONTINUE
    }
}
