//! The native half of the `photic` package: `photic._native`, which `_native.pyi` describes.
//!
//! It is thin. It runs SQL and writes, and carries Arrow data across. The Python half has the
//! public names, and spells most of them as SQL.

mod capsule;
mod connection;
mod engine;
mod error;
mod files;
mod function;
mod import;
mod nested;
mod parameter;
mod progress;
mod rows;
mod script;
mod stream;
mod table;
mod task;
mod values;
mod write;
mod zone;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        capsule::Batches, connection::Connection, engine::Engine, function::stop_functions,
        parameter::Parameter, progress::progress, progress::watch, rows::ResultRows,
        stream::Stream, table::Table, write::Write,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(_module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        // Every panic comes back as an exception, and the Parquet decoder's only mean a damaged file.
        if std::env::var_os("RUST_BACKTRACE").is_none_or(|wanted| wanted == "0") {
            std::panic::set_hook(Box::new(|_| {}));
        }
        Ok(())
    }
}
