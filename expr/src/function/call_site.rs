//! What is known of one call before any row arrives.

use arrow::datatypes::DataType;
use photic_kernels::vector::{Value, int_bounds};
use photic_kernels::{Error, Result};

use crate::arithmetic::IntRange;
use crate::scalar::Scalar;
use crate::types::covers;

/// One call of a function in an expression.
#[derive(Debug)]
pub struct CallSite<'a> {
    /// The arguments, after coercion.
    pub args: Vec<Argument<'a>>,
    /// The type of the result.
    pub result: &'a DataType,
}

/// One argument of a call.
#[derive(Clone, Debug)]
pub struct Argument<'a> {
    /// Its type, which may be a dictionary of the type that the function asked for.
    pub data_type: &'a DataType,
    /// Its value, if it is a constant.
    pub constant: Option<&'a Scalar>,
    /// The integers that can hold its values, if its type is an exact one.
    pub range: Option<IntRange>,
}

impl CallSite<'_> {
    /// Whether the result's type holds all of `range`.
    pub fn result_holds(&self, range: Option<IntRange>) -> bool {
        int_bounds(self.result).zip(range).is_some_and(|(bounds, range)| covers(&bounds, &range))
    }
}

impl<'a> Argument<'a> {
    /// Its text, if it is a constant string.
    pub fn text(&self) -> Option<&'a str> {
        self.constant?.as_text()
    }

    /// Its value, if it is a constant integer.
    pub fn integer(&self) -> Option<i128> {
        if let Value::Int(int) = self.constant?.value() { Some(*int) } else { None }
    }

    /// Its text, for a function that runs only on a constant. `what` names it in the error.
    pub fn required_text(&self, what: &str) -> Result<&'a str> {
        self.text().ok_or_else(|| not_constant(what))
    }

    /// Its value, for a function that runs only on a constant. `what` names it in the error.
    pub fn required_integer(&self, what: &str) -> Result<i128> {
        self.integer().ok_or_else(|| not_constant(what))
    }
}

fn not_constant(what: &str) -> Error {
    Error::Unsupported(format!("{what} is computed or NULL; give a constant"))
}
