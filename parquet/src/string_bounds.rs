//! Upper bounds for strings that statistics cut short.

/// A short string above all that start with `prefix`, if there is one: `"ab"` gives `"ac"`.
pub fn string_after_prefix(prefix: &str) -> Option<String> {
    let mut bound = prefix.trim_end_matches(char::MAX).to_owned();
    let last = bound.pop()?;
    bound.push((last..=char::MAX).nth(1)?);
    Some(bound)
}
