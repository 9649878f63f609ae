//! From DataFusion's logical plans to Photic's.
//!
//! The plan is walked from its leaves. A node that we can run joins its children's
//! fragments into a larger one; a node that we cannot run seals them, each into one extension
//! node, and stays with the host. To a node of ours above it, it is then a source of Arrow batches:
//!
//! ```text
//! Filter                    Photic [Filter, host input]
//!   AsOfJoin                  AsOfJoin
//!     Aggregate      =>         Photic [Aggregate, Scan]
//!       TableScan               ...
//! ```
//!
//! Invariant: a fragment's columns have the positions and types of its logical node's.

mod aggregate;
mod arguments;
mod attempt;
mod expr;
mod host_call;
mod join;
mod join_keys;
mod leaves;
mod node;
mod null_aware;
mod photic_call;
mod plan;
mod scalar_ops;
mod translator;
mod unnest;
mod wide_sums;
mod window;

pub(crate) use self::translator::{Fallback, Translator};
pub(crate) use photic_call::PhoticCall;
