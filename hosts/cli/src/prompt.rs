//! Reads statements from a terminal, with editing, completion and a history that outlasts the process.

use std::path::PathBuf;

use photic_datafusion::Session;
use rustyline::config::Behavior;
use rustyline::error::ReadlineError;
use rustyline::history::DefaultHistory;
use rustyline::{CompletionType, Config, Editor};

use crate::commands::Entry;
use crate::completion::Assistant;
use crate::error::{Error, Result};

const HISTORY_ENTRIES: usize = 1000;

pub(crate) struct Prompt<'a> {
    session: &'a Session,
    editor: Editor<Assistant<'a>, DefaultHistory>,
    history: Option<PathBuf>,
}

impl<'a> Prompt<'a> {
    pub(crate) fn new(session: &'a Session) -> Result<Self> {
        // The prompt is not for standard output, which may be a file of rows.
        let config =
            Config::builder().behavior(Behavior::PreferTerm).completion_type(CompletionType::List);
        let config = config.max_history_size(HISTORY_ENTRIES).map_err(unreadable)?;
        let mut editor = Editor::with_config(config.build()).map_err(unreadable)?;
        let history = std::env::var_os("PHOTIC_HISTORY").map(PathBuf::from);
        let history = history.or_else(|| Some(std::env::home_dir()?.join(".photic_history")));
        // There may be none yet, and a session can do without.
        let _ = history.as_ref().map(|file| editor.load_history(file));
        Ok(Self { session, editor, history })
    }

    /// Reads a command, or lines until they end a statement. Ctrl-C starts afresh.
    pub(crate) fn read(&mut self) -> Result<Entry> {
        let mut typed = String::new();
        let entry = loop {
            let is_first = typed.is_empty();
            self.editor.set_helper(Some(Assistant { session: self.session, typed: typed.clone() }));
            match self.editor.readline(if is_first { "photic> " } else { "   ...> " }) {
                Ok(line) => typed.extend([&line, "\n"]),
                Err(ReadlineError::Interrupted) => typed.clear(),
                Err(ReadlineError::Eof) => return Ok(Entry::Quit),
                Err(cause) => return Err(unreadable(cause)),
            }
            match self.session.dialect().split_script(&typed) {
                _ if is_first && let Some(command) = Entry::of_command(&typed) => break command,
                (_, Some(_)) => {}
                (statements, None) if statements.is_empty() => typed.clear(),
                (_, None) => break Entry::Sql(typed.clone()),
            }
        };
        if !matches!(entry, Entry::Quit) {
            let _ = self.editor.add_history_entry(typed.trim_end());
            let _ = self.history.as_ref().map(|file| self.editor.append_history(file));
        }
        Ok(entry)
    }
}

fn unreadable(cause: ReadlineError) -> Error {
    Error::Input { name: "the terminal".into(), cause: cause.into() }
}
