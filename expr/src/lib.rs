//! Scalar expressions: what they mean, what type they have, and how they run.
//!
//! An [`Expr`] names its columns and functions. Binding it to a schema, in a [`Dialect`], gives a
//! [`TypedExpr`], which is what plans hold and rewrite. Each worker compiles that into an
//! [`Evaluator`] or a [`Predicate`] of its own.
//!
//! A dialect finds functions in its registry, where each is one [`Definition`]. A user-defined
//! function (UDF) is another such entry, or a [`ScalarFunction`] over Arrow arrays.

pub mod aggregates;
mod arithmetic;
mod builder;
mod compute;
mod dialect;
mod display;
mod eval;
mod function;
mod functions;
mod interval_fields;
mod keys;
mod lambda;
mod op;
mod order;
mod registry;
mod scalar;
pub mod source;
mod type_names;
mod typed;
mod types;
mod typing;

pub use arithmetic::{Arithmetic, IntRange};
pub use builder::{Expr, col, lit};
pub use compute::dates::{DatePart, fixed_span};
pub use dialect::Dialect;
pub use eval::{Evaluator, Predicate};
pub use function::{
    Arg, Argument, CallSite, Failure, Function, Invocation, Kernel, Nulls, Purity, RowFunction,
    ScalarFunction, Syntax, TextWriter,
};
pub use functions::{check_variants, json_members, murmur3, variants_as_json, variants_of_json};
pub use interval_fields::IntervalFields;
pub use lambda::Lambda;
pub use op::Op;
pub use order::SortKey;
pub use photic_kernels::vector::Value;
pub use photic_kernels::{Comparison, Error, Result, sql_type, type_name};
pub use registry::{Binder, Definition, DefinitionBuilder, Flavor, Param};
pub use scalar::Scalar;
pub use type_names::{interval_type, parse_type};
pub use typed::TypedExpr;
pub use types::{check_nesting, is_free_cast, plain};
pub use typing::common_type;
