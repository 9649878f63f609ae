//! An argument that is compiled before it is used, such as a pattern or a time zone.

use std::sync::{Arc, Mutex, PoisonError};

use photic_kernels::Result;

use super::call_site::CallSite;
use super::row::Row;

/// Compiles a constant once. Any other text is compiled whenever it differs from the row before.
pub(crate) struct Compiled<T> {
    at: usize,
    compile: fn(&str) -> Result<T>,
    constant: Option<T>,
    latest: Mutex<Option<(String, Arc<T>)>>,
}

impl<T> Compiled<T> {
    /// For argument number `at`. A call that leaves it out means `default`.
    pub(crate) fn new(
        site: &CallSite<'_>,
        at: usize,
        default: &str,
        compile: fn(&str) -> Result<T>,
    ) -> Result<Self> {
        let text = site.args.get(at).map_or(Some(default), |arg| arg.text());
        Ok(Self { at, compile, constant: text.map(compile).transpose()?, latest: Mutex::default() })
    }

    /// Calls `work` with what `row` has.
    #[inline]
    pub(crate) fn with<R>(&self, row: Row<'_>, work: impl FnOnce(&T) -> Result<R>) -> Result<R> {
        match &self.constant {
            Some(constant) => work(constant),
            None => work(&*self.of(row.text(self.at)?)?),
        }
    }

    fn of(&self, text: &str) -> Result<Arc<T>> {
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        match &*latest {
            Some((same, compiled)) if same == text => Ok(compiled.clone()),
            _ => Ok(latest.insert((text.into(), (self.compile)(text)?.into())).1.clone()),
        }
    }
}
