//! The part of `protobuf-src` that the `substrait` crate's build uses.

use std::path::PathBuf;

/// A program that takes the arguments which `prost-build` gives `protoc`.
pub fn protoc() -> PathBuf {
    env!("PROTOC").into()
}
