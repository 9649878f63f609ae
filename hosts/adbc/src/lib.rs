//! Photic as an [ADBC](https://arrow.apache.org/adbc/) driver, for any language that has a driver manager.
//!
//! A *database* is a warehouse and a budget of memory, a *connection* is a session, and a *statement* is
//! SQL, a Substrait plan or a bulk ingest. `adbc_ffi` turns these into the C interface.

mod catalog;
mod connection;
mod database;
mod error;
mod info;
mod ingest;
mod options;
mod statement;
mod substrait;
mod worker;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[expect(missing_docs, reason = "the macro writes the C entry points")]
pub mod entry {
    adbc_ffi::export_driver!(AdbcDriverPhoticInit, crate::database::PhoticDriver);
}
