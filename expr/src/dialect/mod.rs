//! Dialects: whose meaning an expression has.
//!
//! A dialect is a set of registry entries and of coercion rules, and a session time zone. It does
//! all its work while an expression is bound. What comes out has every cast spelt out and every
//! kernel chosen, and its timestamps' types name their zone, so nothing later asks for the dialect.

mod session;
mod spark_coercion;

pub use session::Dialect;
