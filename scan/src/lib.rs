//! Pruned Parquet scans for Photic.
