//! What can be wrong with a text file.

use photic::{Error, ErrorKind};

use crate::options::ReadOptions;

/// An error that has yet to name its file. It reads "cause; remedy", and names options as flags.
pub(crate) struct Fault(pub(crate) String);

impl Fault {
    pub(crate) fn in_file(self, name: &str, options: &ReadOptions) -> Error {
        invalid(format!("cannot read {name}: {}", options.respelt(&self.0)))
    }
}

impl<E: std::error::Error> From<E> for Fault {
    fn from(cause: E) -> Self {
        Self(format!("{cause}; check the path and the contents"))
    }
}

pub(crate) fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}
