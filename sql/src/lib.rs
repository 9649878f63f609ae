//! Spark's SQL: its tokens, its grammar, and the compiler of its expressions.
//!
//! This crate only reads the syntax. A Spark [`Dialect`](photic_expr::Dialect) gives it meaning, and
//! whatever either lacks is refused by name.
//!
//! ```
//! use arrow::datatypes::{DataType, Field, Schema};
//! use photic_expr::{Dialect, type_name};
//! use photic_sql::Compiler;
//!
//! let columns = Schema::new(vec![Field::new("line", DataType::Utf8, true)]);
//! let sql = "transform(split(line, ','), word -> length(word))";
//! let lengths = Compiler::new(&Dialect::spark(), &columns).compile(sql)?;
//! assert_eq!(type_name(lengths.data_type()), "array<int>");
//! # Ok::<(), photic_expr::Error>(())
//! ```

mod calls;
mod compile;
mod grammar;
mod intervals;
mod literals;
mod syntax;
mod tokens;

pub use compile::Compiler;
pub use grammar::SparkGrammar;
pub use syntax::{field_name, json_path};
pub use tokens::{tokenizer, tokens};
