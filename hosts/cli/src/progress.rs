//! What goes to standard error: messages, and on a terminal a progress bar.
//!
//! The bar follows whatever began last: a text file being read, or a query's scans. Loads and
//! maintenance are made of those, so they need no bars of their own.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use photic::operators::{Executor, Profile};
use photic_formats::display::printable;
use photic_formats::{FileReader, Reading};

/// Work that ends sooner shows no bar.
const DELAY: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(100);
const STEPS: u64 = 1000;

/// Clones are the same display. It is None where nothing is shown.
#[derive(Clone)]
pub(crate) struct Progress(Option<Arc<Mutex<State>>>);

#[derive(Default)]
struct State {
    /// When the present work began, if there is any.
    started: Option<Instant>,
    shown: Option<ProgressBar>,
    query: Option<Profile>,
    file: Weak<Reading>,
}

/// A piece of work. Dropping it clears the bar.
pub(crate) struct Bar(Progress);

impl Progress {
    pub(crate) fn new() -> Self {
        let progress = Self(io::stderr().is_terminal().then(Arc::default));
        if progress.0.is_some() {
            let progress = progress.clone();
            // On a thread of its own, since planning can keep the main one busy.
            let _ = thread::Builder::new().spawn(move || {
                while let Some(()) = progress.state().map(|mut state| state.draw()) {
                    thread::sleep(TICK);
                }
            });
        }
        progress
    }

    pub(crate) fn start(&self) -> Bar {
        self.state().iter_mut().for_each(|state| state.started = Some(Instant::now()));
        Bar(self.clone())
    }

    /// `executor`, with its queries shown here.
    pub(crate) fn watching(&self, executor: Executor) -> Executor {
        let progress = self.clone();
        executor.with_watcher(move |query| {
            progress.state().iter_mut().for_each(|state| state.query = Some(query.clone()));
        })
    }

    /// `reader`, with its passes over text shown here.
    pub(crate) fn watching_files(&self, reader: FileReader) -> FileReader {
        let progress = self.clone();
        reader.with_watcher(move |pass| {
            progress.state().iter_mut().for_each(|state| state.file = Arc::downgrade(pass));
        })
    }

    pub(crate) fn report_notes(&self, notes: &[String]) {
        notes.iter().for_each(|note| self.report(format_args!("note: {note}")));
    }

    /// Prints a line above the bar.
    pub(crate) fn report(&self, line: impl Display) {
        match self.state().and_then(|state| state.shown.clone()) {
            Some(bar) => bar.suspend(|| report(line)),
            None => report(line),
        }
    }

    fn state(&self) -> Option<MutexGuard<'_, State>> {
        Some(self.0.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

/// Prints a line on standard error. If that is closed there is nobody to tell.
pub(crate) fn report(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

impl State {
    fn draw(&mut self) {
        let Some(elapsed) = self.started.map(|it| it.elapsed()).filter(|it| *it >= DELAY) else {
            return;
        };
        let (label, done) =
            match (self.file.upgrade(), self.query.as_ref().and_then(Profile::progress)) {
                (Some(file), _) => (file.label().to_owned(), Some(file.progress())),
                (_, Some(done)) if done < 1.0 => ("scanning".into(), Some(done)),
                _ => ("working".into(), None),
            };
        let template = match done {
            Some(_) => "{elapsed:>4} {msg} {wide_bar} {percent:>3}%",
            None => "{elapsed:>4} {msg} {spinner}",
        };
        let bar = self.shown.get_or_insert_with(|| ProgressBar::new(STEPS).with_elapsed(elapsed));
        bar.set_style(ProgressStyle::with_template(template).expect("the templates are valid"));
        bar.update(|bar| bar.set_pos((done.unwrap_or(0.0) * STEPS as f64) as u64));
        bar.set_message(printable(&label).into_owned());
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        if let Some(mut state) = self.0.state() {
            std::mem::take(&mut *state).shown.iter().for_each(ProgressBar::finish_and_clear);
        }
    }
}
