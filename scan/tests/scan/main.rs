//! Scans of real files, checked against the Arrow reader.

mod calendar;
mod corpus;
mod damage;
mod decoding;
mod deletions;
mod delta;
mod files;
mod folders;
mod harness;
mod mapping;
mod pruning;
mod requests;
mod wide;
