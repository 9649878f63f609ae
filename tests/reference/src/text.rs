//! String functions, a character at a time.

use photic_kernels::{Error, Result};

/// Whether all of `text` matches a LIKE pattern.
pub(crate) fn like(text: &str, pattern: &str, ignore_case: bool) -> bool {
    let (mut text, mut pattern) = (text.chars(), pattern.chars());
    loop {
        let wanted = match pattern.next() {
            None => return text.next().is_none(),
            Some('%') if pattern.as_str().is_empty() => return true,
            Some('%') => {
                let rest = text.as_str();
                let mut starts = rest.char_indices().map(|(start, _)| start).chain([rest.len()]);
                return starts.any(|start| like(&rest[start..], pattern.as_str(), ignore_case));
            }
            Some('_') => None,
            Some('\\') => pattern.next().or(Some('\\')),
            literal => literal,
        };
        let Some(found) = text.next() else { return false };
        if wanted.is_some_and(|c| c != found && !(ignore_case && differ_only_in_case(c, found))) {
            return false;
        }
    }
}

fn differ_only_in_case(a: char, b: char) -> bool {
    a.to_lowercase().eq(b.to_lowercase()) || a.to_uppercase().eq(b.to_uppercase())
}

/// The characters at positions `start..start + count`, where the first is at 1.
pub(crate) fn substring(text: &str, start: i128, count: Option<i128>) -> Result<String> {
    if count.is_some_and(|count| count < 0) {
        return Err(Error::InvalidValue("a substring's length is negative; give 0 or more".into()));
    }
    let positions = start..count.map_or(i128::MAX, |count| start + count);
    Ok((1..).zip(text.chars()).filter(|(at, _)| positions.contains(at)).map(|(_, c)| c).collect())
}
