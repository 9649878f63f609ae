//! SQL's names for the types that DataFusion's and Arrow's messages name.

use datafusion::arrow::datatypes::DataType;
use photic_expr::sql_type;

/// The longest text of a type that is looked for.
const MAX_TYPE_BYTES: usize = 4096;

/// `message` with `BIGINT` for `Int64`, and so on. A user's text, which is in quotes, stays as it is.
pub(super) fn in_sql(message: &str) -> String {
    let (mut text, mut rest) = (String::new(), message);
    while let Some(first) = rest.chars().next() {
        let (is_word_start, len) = (!text.ends_with(is_in_word), first.len_utf8());
        let len = match first {
            // DataFusion also quotes a signature, as in 'f(Int64)'.
            '\'' if text.ends_with("types ") => len,
            '`' | '"' | '\'' if is_word_start => rest[1..].find(first).map_or(len, |at| at + 2),
            'A'..='Z' if is_word_start && let Some((data_type, len)) = type_at(rest) => {
                text.push_str(&sql_type(&data_type));
                rest = &rest[len..];
                continue;
            }
            _ => len,
        };
        text.push_str(&rest[..len]);
        rest = &rest[len..];
    }
    text
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '/' | '-' | '.')
}

/// The type that `text` starts with, and the length of its name.
fn type_at(text: &str) -> Option<(DataType, usize)> {
    let mut len = text
        .find(|it: char| !it.is_alphanumeric() && !matches!(it, '_' | '/'))
        .unwrap_or(text.len());
    if text[len..].starts_with('(') {
        let mut depth = 0;
        len += 1 + text[len..].bytes().take(MAX_TYPE_BYTES).position(|byte| {
            depth += i32::from(byte == b'(') - i32::from(byte == b')');
            depth == 0
        })?;
    }
    // These are words too.
    let name = Some(&text[..len]).filter(|name| !["Null", "Binary"].contains(name))?;
    Some((name.parse().ok()?, len))
}
