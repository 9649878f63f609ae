//! What goes to standard error: messages, and on a terminal a progress bar.
//!
//! The bar follows whatever began last: a text file being read, or a query's scans. Loads and
//! maintenance are made of those, so they need no bars of their own.

use std::fmt::Display;
use std::io::{self, IsTerminal, Read, Write};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use photic::operators::{Executor, Profile};

use crate::screen::printable;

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
    file: Weak<File>,
}

struct File {
    label: String,
    size: u64,
    read: AtomicU64,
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

    /// `bytes`, with their reading shown here.
    pub(crate) fn reading<R: Read>(
        &self,
        label: String,
        size: u64,
        bytes: R,
    ) -> impl Read + use<R> {
        let file = Arc::new(File { label, size, read: AtomicU64::new(0) });
        self.state().iter_mut().for_each(|state| state.file = Arc::downgrade(&file));
        Counted { bytes, file }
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
                (Some(file), _) => {
                    (file.label.clone(), Some(file.read.load(Relaxed) as f64 / file.size as f64))
                }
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

struct Counted<R> {
    bytes: R,
    file: Arc<File>,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        self.file.read.fetch_add(count as u64, Relaxed);
        Ok(count)
    }
}
