//! User-defined functions (UDFs) over Arrow arrays.

use std::fmt::Debug;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use photic_kernels::Result;

/// A user-defined function (UDF) that takes and returns Arrow arrays.
///
/// It is called on Photic's worker threads. In a condition it may meet rows that a join or another
/// condition goes on to rule out, and an error that it raises for such a row is dropped.
///
/// For a function of single values, a [`Definition`](crate::Definition) is shorter to write.
pub trait ScalarFunction: Debug + Send + Sync {
    /// What `EXPLAIN` and errors call the function.
    fn name(&self) -> &str;

    /// The type of the result for these arguments, or why they will not do.
    fn return_type(&self, arguments: &[DataType]) -> Result<DataType>;

    /// Computes `rows` results from arrays of `rows` values each.
    ///
    /// If it fails, it may be called again with fewer rows at a time: to find the rows at fault, or
    /// after [`OutOfMemory`](crate::Error::OutOfMemory) to take less memory.
    fn invoke(&self, arguments: &[ArrayRef], rows: usize) -> Result<ArrayRef>;

    /// Whether equal arguments can give different results, as with `random()`. Such a function is
    /// called exactly where the plan puts it, once for each row.
    fn is_volatile(&self) -> bool {
        false
    }
}
