//! Runs the statements of one call.

use std::collections::HashMap;

use futures::TryStreamExt;
use photic::arrow::array::RecordBatch;
use photic_datafusion::{Error as SqlError, Parameters, Session};
use pyo3::prelude::*;

use crate::error::{Error, Result};
use crate::parameter::Parameter;
use crate::rows::{Report, ResultRows, report};

/// The attributes of Python's `Script`.
#[derive(FromPyObject)]
pub(crate) struct Script {
    text: String,
    parameters: HashMap<String, Parameter>,
    kept_bytes: usize,
    is_one_statement: bool,
}

/// The last statement's rows, and what the others committed.
pub(crate) type Outcome = (ResultRows, Vec<Report>);

impl Script {
    /// `inputs` are the batches of Python's that the session has names for.
    pub(crate) async fn run(self, session: &Session, inputs: Vec<RecordBatch>) -> Result<Outcome> {
        let Self { text, parameters, kept_bytes, is_one_statement } = self;
        let (mut statements, last) = if is_one_statement {
            (Vec::new(), None)
        } else {
            session.dialect().split_script(&text)
        };
        let last = last.or_else(|| statements.pop()).unwrap_or(&text);
        if parameters.contains_key("1") {
            check_positions(session, statements.iter().copied().chain([last]), parameters.len())?;
        }
        let parameters = parameters
            .into_iter()
            .fold(Parameters::new(), |all, (name, value)| all.named(&name, value.0));
        let (mut reports, mut notes) = (Vec::new(), Vec::new());
        for statement in statements {
            let named = |error: SqlError| error.in_script(&text, statement);
            let mut rows = session.sql_with(statement, &parameters).await.map_err(named)?;
            while rows.try_next().await.map_err(named)?.is_some() {}
            reports.extend(rows.written().cloned().map(report));
            notes.extend_from_slice(rows.notes());
        }
        let rows = session
            .sql_with(last, &parameters)
            .await
            .map_err(|error| error.in_script(&text, last))?;
        Ok((ResultRows::start(rows, kept_bytes, inputs, notes).await?, reports))
    }
}

/// Each statement counts its `?` from 1, so a second would take the values that were meant for the first.
fn check_positions<'a>(
    session: &Session,
    statements: impl Iterator<Item = &'a str>,
    given: usize,
) -> Result<()> {
    let mut counts = Vec::new();
    for statement in statements {
        counts.extend(
            session.markers(statement)?.iter().filter_map(|it| it.parse::<usize>().ok()).max(),
        );
    }
    match counts.iter().sum::<usize>() {
        _ if counts.len() > 1 => Err(Error::invalid(
            "several statements have `?` markers; write `:name` instead, and give a dict",
        )),
        marked if marked != given => Err(Error::invalid(format!(
            "params has {given} values, and the SQL has `?` for {marked}; give one for each"
        ))),
        _ => Ok(()),
    }
}
