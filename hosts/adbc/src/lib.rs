//! Photic as an [ADBC](https://arrow.apache.org/adbc/) driver, for any language that has a driver manager.
//!
//! A *database* is a warehouse and a budget of memory, a *connection* is a session, and a *statement* is
//! SQL, a Substrait plan or a bulk ingest. `adbc_ffi` turns these into the C interface, and `entry`
//! adds what that leaves out.

mod bound;
mod catalog;
mod columns;
mod connection;
mod database;
mod entry;
mod error;
mod info;
mod ingest;
mod insert;
mod options;
mod parameters;
mod quotes;
mod results;
mod sql;
mod statement;
mod stream;
mod substrait;
mod worker;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
