//! `photic sql`.

use std::io::{self, IsTerminal};

use futures::future::{self, Either};
use photic_datafusion::{Parameters, Rows, Session};

use crate::arguments::Sql;
use crate::commands::Entry;
use crate::error::{Error, Result};
use crate::output::Output;
use crate::progress::{Progress, report};
use crate::prompt::Prompt;
use crate::setup::Setup;
use crate::{interrupt, tables, write};

pub(crate) async fn run(arguments: Sql, setup: &Setup) -> Result<()> {
    let (format, session) = (arguments.format()?, setup.session(arguments.engine));
    tables::register_all(&session, &arguments.tables, setup).await?;

    let output = Output::new(format, arguments.output.as_deref()).max_rows(arguments.max_rows);
    let named = |all: Parameters, (name, value): &(String, String)| all.named(name, value.as_str());
    let mut runner = Runner {
        session: &session,
        parameters: arguments.parameters.iter().fold(Parameters::new(), named),
        output,
        stats: arguments.stats,
        is_timed: false,
        progress: &setup.progress,
        unsaved: None,
    };
    let script = match (arguments.sql, &arguments.file) {
        (Some(script), _) => script,
        (_, Some(file)) => std::fs::read_to_string(file).map_err(unreadable(file.display()))?,
        _ if io::stdin().is_terminal() => return runner.prompt().await,
        _ => io::read_to_string(io::stdin()).map_err(unreadable("standard input"))?,
    };
    runner.script(script.trim_start_matches('\u{feff}')).await?;
    // Nothing has read what the last statement made, and nothing will.
    runner.unsaved.map_or(Ok(()), |what| Err(Error::Unsaved(what)))
}

struct Runner<'a> {
    session: &'a Session,
    parameters: Parameters,
    output: Output<'a>,
    stats: bool,
    is_timed: bool,
    progress: &'a Progress,
    /// What the last statement made or changed, if that ends with the command.
    unsaved: Option<String>,
}

impl Runner<'_> {
    async fn script(&mut self, script: &str) -> Result<()> {
        let (statements, last) = self.session.dialect().split_script(script);
        for statement in statements.into_iter().chain(last) {
            match self.statement(statement).await {
                // The reader has all it wants, but later statements may be changes.
                Err(error) if error.is_closed_pipe() => {}
                Err(Error::Statement(error)) => {
                    return Err(error.in_script(script, statement).into());
                }
                outcome => outcome?,
            }
        }
        self.output.publish()
    }

    async fn statement(&mut self, sql: &str) -> Result<()> {
        self.unsaved = None;
        self.output.hold(Some(self.progress.start()));
        let outcome = async {
            let mut rows = self.session.sql_with(sql, &self.parameters).await?;
            self.progress.report_notes(rows.notes());
            self.output.print(&mut rows).await.map(|()| rows)
        };
        let outcome = outcome.await;
        self.output.hold(None);
        let rows = outcome?;
        if self.stats {
            report(statistics(&rows));
            rows.written().into_iter().flat_map(write::warnings).for_each(report);
        } else if let Some(what) = rows.unsaved() {
            report(format_args!("note: {what} is only in memory, and ends with this command"));
        } else if let Some(written) = rows.written() {
            report(write::summary(written));
        }
        if self.is_timed {
            report(format_args!("took {:.3} s", rows.statistics().elapsed().as_secs_f64()));
        }
        self.unsaved = rows.unsaved().map(str::to_owned);
        Ok(())
    }

    /// Runs statements as they are typed. An error or Ctrl-C drops only the rest of its entry.
    async fn prompt(&mut self) -> Result<()> {
        report("End each statement with `;`, and the session with Ctrl-D. `help` says more.");
        let mut prompt = Prompt::new(self.session)?;
        loop {
            let script = match prompt.read()? {
                Entry::Sql(script) => script,
                Entry::Timer(is_on) => {
                    self.is_timed = is_on;
                    continue;
                }
                Entry::Answer(text) => {
                    report(text);
                    continue;
                }
                Entry::Quit => return Ok(()),
            };
            let entry = Box::pin(self.script(&script));
            let outcome = match future::select(entry, Box::pin(interrupt::caught())).await {
                Either::Left((outcome, _)) => Some(outcome),
                Either::Right(_) => None,
            };
            self.output.hold(None);
            match outcome {
                Some(Err(error)) => report(format_args!("error: {error}")),
                Some(Ok(())) => {}
                None => report("cancelled"),
            }
        }
    }
}

fn statistics(rows: &Rows) -> serde_json::Value {
    let statistics = rows.statistics();
    let mut line = serde_json::json!({
        "elapsed_ms": statistics.elapsed().as_micros() as f64 / 1000.0,
        "fallbacks": statistics.fallbacks(),
        "files_total": statistics.files_total(),
        "files_read": statistics.files_read(),
        "bytes_read": statistics.bytes_read(),
        "spilled_bytes": statistics.spilled_bytes(),
        "peak_memory_bytes": peak_resident_bytes(),
    });
    if let Some(written) = rows.written() {
        line["version"] = written.version().into();
        line["rows_written"] = written.rows().into();
        line["rows_updated"] = written.rows_updated().into();
        line["rows_deleted"] = written.rows_deleted().into();
        line["rows_copied"] = written.rows_copied().into();
        line["deletion_vectors"] = written.deletion_vectors().into();
        line["files_written"] = written.files().into();
        line["files_removed"] = written.files_removed().into();
    }
    line
}

/// The most memory that this process has held so far, where the system tells it as Linux does.
fn peak_resident_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(kibibytes.trim_end_matches("kB").trim().parse::<u64>().ok()? << 10)
}

fn unreadable(name: impl ToString) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Input { name: name.to_string(), cause: cause.into() }
}
