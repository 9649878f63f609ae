//! The operators, tested from outside.

mod allocation;
mod differential;
mod faults;
mod generate;
mod harness;
mod liveness;
mod rewrites;
mod zealous;
