//! Pieces of text that several of Spark's formats share.

use photic_kernels::{Error, Result};

use crate::function::TextWriter;

/// Arrow's strings must be UTF-8, while Spark's hold any bytes.
pub(super) fn as_text(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| {
        let cause = "bytes that are not UTF-8 cannot be a string";
        Error::InvalidValue(format!("{cause}; use hex, base64 or make_valid_utf8"))
    })
}

/// Writes what `one` writes for each of `count` parts, with `between` between them.
pub(super) fn enclosed(
    out: &mut TextWriter,
    [open, between, close]: [&str; 3],
    parts: impl IntoIterator<Item = usize>,
    mut one: impl FnMut(&mut TextWriter, usize) -> Result<()>,
) -> Result<()> {
    out.push(open);
    for (at, part) in parts.into_iter().enumerate() {
        out.push(if at == 0 { "" } else { between });
        one(out, part)?;
    }
    out.push(close);
    Ok(())
}

/// The name of a field, as the text of a type has it.
pub(super) fn quoted_if_needed(name: &str) -> String {
    let is_plain = name.starts_with(|it: char| !it.is_ascii_digit())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
    if is_plain { name.to_owned() } else { format!("`{}`", name.replace('`', "``")) }
}
