//! Benchmarks for Photic.
