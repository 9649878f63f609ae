//! The function registry: from a name and some arguments to a typed call.
//!
//! A [`Definition`] is all that Photic knows of one function: its names, its signature, its
//! properties and its kernel. Several may share a name if their arguments differ.

mod binder;
mod builder;
mod definition;
mod flavor;
mod null_propagation;
mod only;
mod signature;
mod table;
mod variants;

pub use binder::Binder;
pub use builder::DefinitionBuilder;

pub use definition::Definition;
pub use flavor::Flavor;
pub(crate) use null_propagation::{Reading, known_null};
pub(crate) use only::Only;
pub use signature::Param;
pub(crate) use table::Registry;
