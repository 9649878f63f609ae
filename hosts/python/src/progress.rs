//! How far the process's latest work has come, for Python to draw.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use photic::operators::Profile;
use photic_datafusion::formats::Reading;
use pyo3::prelude::*;

/// None unless someone is watching, since a query's profile keeps its inputs in memory.
static LATEST: Mutex<Option<(Option<Profile>, Weak<Reading>)>> = Mutex::new(None);

pub(crate) fn note_query(query: &Profile) {
    let earlier = LATEST.lock().as_mut().and_then(|latest| latest.0.replace(query.clone()));
    // Not under the lock: freeing Python's buffers takes the GIL, which the painter holds as it waits.
    drop(earlier);
}

pub(crate) fn note_reading(reading: &Arc<Reading>) {
    LATEST.lock().iter_mut().for_each(|latest| latest.1 = Arc::downgrade(reading));
}

#[pyfunction]
pub(crate) fn watch(is_on: bool) {
    let earlier = std::mem::replace(&mut *LATEST.lock(), is_on.then(Default::default));
    drop(earlier);
}

/// What is being done, and how much of it is done if that is known.
#[pyfunction]
pub(crate) fn progress() -> (String, Option<f64>) {
    let (query, reading) = LATEST.lock().clone().unwrap_or_default();
    match (reading.upgrade(), query.and_then(|it| it.progress())) {
        (Some(reading), _) => (reading.label().into(), Some(reading.progress())),
        (_, Some(done)) if done < 1.0 => ("scanning".into(), Some(done)),
        _ => ("working".into(), None),
    }
}
