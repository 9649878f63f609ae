//! What can be wrong with a text file.

use photic::{Error, ErrorKind};

/// An error that has yet to name its file. It reads "cause; remedy", and names options as flags.
pub(crate) struct Fault(pub(crate) String);

impl<E: std::error::Error> From<E> for Fault {
    fn from(cause: E) -> Self {
        Self(format!("{cause}; check the path and the contents"))
    }
}

pub(crate) fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}
