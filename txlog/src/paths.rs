//! The paths of a table's files, which come in two spellings.
//!
//! The log holds URIs, such as `p=a%252Fb/0.parquet`; a store takes the name itself,
//! `p=a%2Fb/0.parquet`. Going from one to the other decodes exactly once.

use std::borrow::Cow;

use object_store::path::Path;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use photic_store::{Location, has_scheme};
use url::Url;

use crate::{Error, Result};

/// The bytes that a path escapes to become a URI.
const ESCAPED_IN_URI: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'=').remove(b'-').remove(b'_').remove(b'.');

/// How the log spells the name `path`.
pub(crate) fn uri_of(path: &str) -> String {
    utf8_percent_encode(path, ESCAPED_IN_URI).to_string()
}

/// The same, with no more escapes than Java's `URI` makes.
pub(crate) fn hadoop_uri_of(path: &str) -> String {
    let spell = |it: char| match it {
        _ if it.is_alphanumeric() || "!~'()*,;:$&+@".contains(it) => it.to_string(),
        _ => uri_of(it.encode_utf8(&mut [0; 4])),
    };
    path.chars().map(spell).collect()
}

/// What the log asks of its table's location.
pub(crate) trait LocationExt {
    /// The store has failed to `verb` the file at `path`.
    fn storage_error(&self, verb: &'static str, path: &Path, cause: object_store::Error) -> Error;

    /// Turns a URI from the log into a path of the store, inside the table or not.
    fn resolve(&self, uri: &str) -> Result<Path>;
}

impl LocationExt for Location {
    fn storage_error(&self, verb: &'static str, path: &Path, cause: object_store::Error) -> Error {
        Error::Storage { verb, file: self.describe(path), cause: Box::new(cause) }
    }

    fn resolve(&self, uri: &str) -> Result<Path> {
        let corrupt = |cause: String| Error::corrupt(format!("the path `{uri}` in {self}"), cause);
        let url;
        let encoded = if has_scheme(uri) {
            url = Url::parse(uri).map_err(|cause| corrupt(cause.to_string()))?;
            if !self.serves(&url) {
                let needs = format!("a file in another store, {uri}");
                return Err(Error::Unsupported { location: self.to_string(), needs });
            }
            url.path()
        } else {
            uri
        };
        let decoded = percent_decode_str(encoded)
            .decode_utf8()
            .map_err(|cause| corrupt(cause.to_string()))?;
        let base = if decoded.starts_with('/') { "" } else { self.root().as_ref() };
        let mut parts = Vec::new();
        for part in base.split('/').chain(decoded.split('/')) {
            match part {
                "" | "." => {}
                ".." => drop(parts.pop()),
                name => parts.push(name),
            }
        }
        Path::parse(parts.join("/")).map_err(|cause| corrupt(cause.to_string()))
    }
}

/// What is equal for all spellings of one path. Writers escape different characters, and may name
/// a file of the table by its whole URL.
pub(crate) fn identity<'a>(location: &Location, uri: &'a str) -> Cow<'a, [u8]> {
    let starts_with_scheme = || {
        let end = uri.bytes().find(|byte| !byte.is_ascii_alphanumeric() && !b"+-.".contains(byte));
        end == Some(b':')
    };
    let is_plain = || memchr::memchr(b':', uri.as_bytes()).is_none() || !starts_with_scheme();
    if (uri.starts_with(['/', '.']) || !is_plain())
        && let Ok(path) = location.resolve(uri)
    {
        let relative = path.as_ref().strip_prefix(location.root().as_ref());
        let relative = relative.and_then(|relative| relative.strip_prefix('/'));
        return Cow::Owned(relative.map_or_else(|| format!("/{path}"), str::to_owned).into_bytes());
    }
    match memchr::memchr(b'%', uri.as_bytes()) {
        Some(_) => percent_decode_str(uri).into(),
        None => uri.as_bytes().into(),
    }
}
