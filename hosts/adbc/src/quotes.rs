//! Standard SQL's `"name"`, which pandas and BI tools write, and which Spark's SQL takes for a string.

use photic_datafusion::datafusion::sql::sqlparser::tokenizer::{Location, Token};

use crate::catalog::quoted;

/// What a statement means by double quotes.
#[derive(Clone, Copy, Default)]
pub(crate) enum DoubleQuotes {
    #[default]
    Strings,
    Identifiers,
}

impl DoubleQuotes {
    pub(crate) fn in_sparks_sql(self, sql: &str) -> String {
        match self {
            Self::Strings => sql.into(),
            Self::Identifiers => with_backticks(sql),
        }
    }
}

/// `sql` with each `"name"` in backticks. Text that cannot be tokenized is left for the parser to refuse.
fn with_backticks(sql: &str) -> String {
    let tokens = photic_sql::tokenizer(sql).tokenize_with_location().unwrap_or_default();
    let mut names = tokens.iter().filter_map(|it| match &it.token {
        Token::DoubleQuotedString(name) => Some((it.span, quoted(&name.replace("\"\"", "\"")))),
        _ => None,
    });
    let (mut text, mut place, mut next) = (String::new(), Location::new(1, 1), names.next());
    for character in sql.chars() {
        let is_in_name = next.as_ref().is_some_and(|(span, _)| place >= span.start);
        text.extend((!is_in_name).then_some(character));
        place = match character {
            '\n' => Location::new(place.line + 1, 1),
            _ => Location::new(place.line, place.column + 1),
        };
        if let Some((_, name)) = next.take_if(|(span, _)| place == span.end) {
            text.push_str(&name);
            next = names.next();
        }
    }
    text
}
