//! Reads statements from a terminal, with editing and a history that outlasts the process.

use std::path::PathBuf;

use photic_datafusion::SqlDialect;
use rustyline::config::Behavior;
use rustyline::error::ReadlineError;
use rustyline::{Config, DefaultEditor};

use crate::error::{Error, Result};

const HISTORY_ENTRIES: usize = 1000;

pub(crate) struct Prompt {
    editor: DefaultEditor,
    history: Option<PathBuf>,
}

impl Prompt {
    pub(crate) fn new() -> Result<Self> {
        // The prompt is not for standard output, which may be a file of rows.
        let config = Config::builder().behavior(Behavior::PreferTerm);
        let config = config.max_history_size(HISTORY_ENTRIES).map_err(unreadable)?;
        let mut editor = DefaultEditor::with_config(config.build()).map_err(unreadable)?;
        let history = std::env::var_os("PHOTIC_HISTORY").map(PathBuf::from);
        let history = history.or_else(|| Some(std::env::home_dir()?.join(".photic_history")));
        // There may be none yet, and a session can do without.
        let _ = history.as_ref().map(|file| editor.load_history(file));
        Ok(Self { editor, history })
    }

    /// Reads lines until they end a statement. Ctrl-C starts afresh, and Ctrl-D gives None.
    pub(crate) fn read(&mut self, dialect: SqlDialect) -> Result<Option<String>> {
        let mut typed = String::new();
        loop {
            match self.editor.readline(if typed.is_empty() { "photic> " } else { "   ...> " }) {
                Ok(line) => typed.extend([&line, "\n"]),
                Err(ReadlineError::Interrupted) => typed.clear(),
                Err(ReadlineError::Eof) => return Ok(None),
                Err(cause) => return Err(unreadable(cause)),
            }
            if ["quit", "exit", r"\q"].contains(&typed.trim().trim_end_matches(';')) {
                return Ok(None);
            }
            match dialect.split_script(&typed) {
                (_, Some(_)) => {}
                (statements, None) if statements.is_empty() => typed.clear(),
                (_, None) => break,
            }
        }
        let _ = self.editor.add_history_entry(typed.trim_end());
        let _ = self.history.as_ref().map(|file| self.editor.append_history(file));
        Ok(Some(typed))
    }
}

fn unreadable(cause: ReadlineError) -> Error {
    Error::Input { name: "the terminal".into(), cause: cause.into() }
}
