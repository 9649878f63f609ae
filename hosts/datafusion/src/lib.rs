//! Runs DataFusion queries on Photic.
