//! The operators, tested from outside.

mod allocation;
mod differential;
mod faults;
mod generate;
mod harness;
mod limits;
mod liveness;
mod memory;
mod rewrites;
mod zealous;
