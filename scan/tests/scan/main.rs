//! Scans of real files, checked against the Arrow reader.

mod corpus;
mod damage;
mod decoding;
mod delta;
mod files;
mod harness;
mod pruning;
