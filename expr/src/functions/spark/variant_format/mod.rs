//! The binary form of a `VARIANT`, and its forms as text.

pub(super) mod decoding;
pub(super) mod encoding;
pub(super) mod writing;
