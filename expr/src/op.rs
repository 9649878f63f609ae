//! The operations that an expression tree is made of.

use std::fmt::Debug;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;

use crate::Result;
use crate::{Comparison, Scalar};

/// One node's operation. Unless it says otherwise, a NULL argument gives NULL.
#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    /// The input column at this index.
    Column(usize),
    /// A constant.
    Literal(Scalar),
    /// A constant that is computed before the expression runs: a scalar subquery's value.
    Parameter(usize),
    /// `[left, right]`.
    Compare(Comparison),
    /// `[left, right]`, where NULL equals NULL. Never NULL.
    NotDistinct,
    /// `[value]`, against constants of its type, which may include NULL.
    InList(Arc<[Scalar]>),
    /// `[value, low, high]`, as `value >= low AND value <= high` with `value` computed once.
    Between,
    /// Two or more arguments, in three-valued logic.
    And,
    /// Two or more arguments, in three-valued logic.
    Or,
    /// `[value]`.
    Not,
    /// `[value]`. Never NULL.
    IsNull,
    /// `[left, right]`.
    Arithmetic(Arithmetic),
    /// `[value]`.
    Negate,
    /// `[value]`.
    Abs,
    /// `[when, then, when, then, .., otherwise]`. A branch runs only on the rows that take it.
    Case,
    /// `[value, when, then, .., otherwise]`: a CASE on `value = when`, with `value` computed once.
    SimpleCase,
    /// `[value, other]`: NULL where the two are equal, and else `value`.
    NullIf,
    /// The first argument that is not NULL. Later ones run only on the rows that need them.
    Coalesce,
    /// `[value]`, as the given type. A value that does not fit is an error.
    Cast(DataType),
    /// `[value]`, as the given type. A value that does not fit is NULL.
    TryCast(DataType),
    /// `[text, pattern]`, with `\` as the escape.
    Like {
        /// True for ILIKE.
        ignore_case: bool,
    },
    /// `[text]`.
    Upper,
    /// `[text]`.
    Lower,
    /// `[text]`, in characters.
    Length,
    /// `[text]`, in bytes.
    ByteLength,
    /// `[text, start]` or `[text, start, count]`, in characters counted from 1.
    Substring,
    /// `[date or timestamp]`, as an `Int32`.
    DatePart(DatePart),
    /// A caller's function of all the arguments.
    Function(Arc<dyn ScalarFunction>),
}

/// An arithmetic operator. Exact types report overflow and division by zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arithmetic {
    /// `+`
    Add,
    /// `-`
    Subtract,
    /// `*`
    Multiply,
    /// `/`
    Divide,
    /// `%`
    Remainder,
}

/// A field of a date or timestamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DatePart {
    /// The year.
    Year,
    /// The quarter, 1 to 4.
    Quarter,
    /// The month, 1 to 12.
    Month,
    /// The ISO 8601 week of the year, 1 to 53.
    Week,
    /// The day of the month, 1 to 31.
    Day,
    /// The day of the week, from 0 for Sunday.
    DayOfWeek,
    /// The day of the year, 1 to 366.
    DayOfYear,
    /// The hour, 0 to 23.
    Hour,
    /// The minute, 0 to 59.
    Minute,
    /// The whole second, 0 to 59.
    Second,
}

/// A function that the embedder supplies.
///
/// It is called on Photic's worker threads, and only with rows that the query needs.
pub trait ScalarFunction: Debug + Send + Sync {
    /// What `EXPLAIN` and errors call the function.
    fn name(&self) -> &str;

    /// The type of the result for these arguments, or why they will not do.
    fn return_type(&self, arguments: &[DataType]) -> Result<DataType>;

    /// Computes `rows` results from arrays of `rows` values each.
    ///
    /// If it fails with [`Error::OutOfMemory`](crate::Error::OutOfMemory), it is called again with
    /// fewer rows at a time.
    fn invoke(&self, arguments: &[ArrayRef], rows: usize) -> Result<ArrayRef>;

    /// Whether equal arguments can give different results, as with `random()`. Such a function is
    /// called exactly where the plan puts it, once for each row.
    fn is_volatile(&self) -> bool {
        false
    }
}

impl PartialEq for dyn ScalarFunction {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::addr_eq(self, other) && !self.is_volatile()
    }
}
