//! What an expression holds of a function that it calls: declared properties, and a kernel.
//!
//! The optimizer and the evaluator know a function by its properties alone. How a name and some
//! arguments come to mean one function is the [registry's](crate::Definition) business.

mod by_row;
mod call_site;
mod compiled;
mod kernel;
mod properties;
mod row;
mod udf;
mod udf_kernel;

pub(crate) use by_row::{Output, Slot, each_row};
pub use by_row::{RowFunction, TextWriter};
pub use call_site::{Argument, CallSite};
pub(crate) use compiled::Compiled;
pub use kernel::{Arg, Invocation, Kernel};
pub(crate) use kernel::{Outcome, is_about_a_row, with_nulls};
pub use properties::{Failure, Function, Nulls, Purity, Syntax};
pub(crate) use properties::{Precedence, Properties};
pub(crate) use row::{Row, int_at};
pub use udf::ScalarFunction;
