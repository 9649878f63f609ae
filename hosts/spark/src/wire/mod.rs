//! The forms in which plans and data cross between the JVM and this library.
//!
//! The two ship in one jar, so no form here is ever read by another version.

pub(crate) mod blocks;
pub(crate) mod buffer;
pub(crate) mod rows;
pub(crate) mod steps;
pub(crate) mod types;

#[cfg(test)]
mod tests;
