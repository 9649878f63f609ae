//! The operators, tested from outside.

mod aggregates;
mod allocation;
mod differential;
mod extensions;
mod faults;
mod generate;
mod harness;
mod limits;
mod liveness;
mod memory;
mod pushdown;
mod rewrites;
mod spark_aggregates;
mod user_aggregates;
mod zealous;
