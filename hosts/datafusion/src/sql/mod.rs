//! The statement layer: SQL text in, Arrow batches and statistics out.
//!
//! A statement is parsed by [`syntax`] and [`statement`]. Its queries get their tables from
//! [`execution`] and their plans from [`bind`], and run on [`embed`](crate::embed).

mod assignment;
mod assignment_policy;
mod bind;
#[cfg_attr(not(feature = "unity"), path = "no_catalog.rs")]
mod catalog;
mod coercion;
mod copy;
mod dialect;
mod engine;
mod error;
mod execution;
mod functions;
mod lineage;
mod names;
mod rows;
mod run;
mod session;
mod settings;
mod statement;
mod stream;
mod struct_fields;
mod syntax;
mod tables;
mod type_names;
mod unopened;
mod variant_keys;
mod versions;
mod views;
mod warehouse;

pub use self::dialect::SqlDialect;
pub use self::engine::TableReader;
pub use self::error::Error;
pub use self::rows::{Rows, Statistics};
pub use self::run::Parameters;
pub use self::session::Session;
pub use self::stream::SqlStream;
pub use self::syntax::script::split_script;
