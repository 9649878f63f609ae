//! What the targets share: ways to put their bytes where Photic will read them.

pub mod log;
pub mod pages;

use std::sync::LazyLock;

use object_store::ObjectStoreExt;
use photic_txlog::Location;
use tokio::runtime::{Builder, Runtime};

static IO: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap());

/// A folder in memory that holds these files.
fn folder(files: impl IntoIterator<Item = (String, Vec<u8>)>) -> Location {
    let location = Location::parse("memory:///t").unwrap();
    for (name, bytes) in files {
        IO.block_on(location.store().put(&format!("t/{name}").into(), bytes.into())).unwrap();
    }
    location
}
