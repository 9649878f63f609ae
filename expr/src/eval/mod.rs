//! Runs expressions on batches.
//!
//! [`compile`] turns trees into one graph in which equal subtrees are one node, and [`run`] walks
//! it on demand. Kernels are dense: they compute every row that they are given. So what a guard
//! (CASE, COALESCE, AND, OR, or the batch's selection vector) has ruled out is dealt with in one place,
//! [`guard`], which either lets harmless work run on all rows or compacts the input first.
//!
//! ```text
//! CASE WHEN b > 0 THEN a / b ELSE 0 END
//!
//!   b > 0    on all rows                 b     [ 2  0  5  0 ]
//!   a / b    can fail, so on rows 0, 2   a / b [ 4     1    ]
//!   0        on all rows, then overlaid        [ 4  0  1  0 ]
//! ```
//!
//! [`errors`] lets a row fail without ending the query, where something may yet rule it out.

mod compile;
mod dictionary;
mod errors;
mod evaluator;
mod fold;
mod guard;
mod remembered;
mod run;
mod special_forms;

pub use evaluator::{Evaluator, Predicate};
