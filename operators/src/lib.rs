//! Query plans and parallel vectorized operators for Photic.
