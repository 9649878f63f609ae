//! Scans of real files, checked against the Arrow reader.

mod corpus;
mod damage;
mod decoding;
mod deletions;
mod delta;
mod files;
mod harness;
mod mapping;
mod pruning;
mod requests;
