//! Photic.
