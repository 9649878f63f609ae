//! What can be wrong with a text file.

/// A file that cannot be read. The message names it, and reads "cause; remedy".
#[derive(Debug, thiserror::Error)]
#[error("cannot read {name}: {fault}")]
pub struct Error {
    name: String,
    fault: String,
}

/// An [`Error`] that has yet to name its file.
pub(crate) struct Fault(pub(crate) String);

impl Fault {
    pub(crate) fn in_file(self, name: &str) -> Error {
        Error { name: name.to_owned(), fault: self.0 }
    }
}

impl<E: std::error::Error> From<E> for Fault {
    fn from(cause: E) -> Self {
        Self(format!("{cause}; check the path and the contents"))
    }
}
