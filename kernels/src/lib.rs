//! Vectors, SIMD kernels and expression evaluation for Photic.
