//! Scripts of several statements.

use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::tokenizer::{Location, Token, Tokenizer};

use crate::sql::dialect::SqlDialect;

/// The statements in `script` that end in `;`, and the unfinished one after them, if any.
///
/// A `;` in a string or a comment ends nothing, and statements of only comments are dropped.
///
/// ```
/// let (whole, rest) = photic_datafusion::split_script("select ';'; -- done;\n; select 'a;");
/// assert_eq!((whole, rest), (vec!["select ';'"], Some("select 'a;")));
/// ```
pub fn split_script(script: &str) -> (Vec<&str>, Option<&str>) {
    SqlDialect::default().split_script(script)
}

impl SqlDialect {
    /// [`split_script`], by this dialect's rules for where a string ends.
    pub fn split_script(self, script: &str) -> (Vec<&str>, Option<&str>) {
        match self {
            Self::DataFusion => split(script, Tokenizer::new(&GenericDialect, script)),
            Self::Spark => split(script, photic_sql::tokenizer(script)),
        }
    }
}

fn split<'a>(script: &'a str, mut tokenizer: Tokenizer<'_>) -> (Vec<&'a str>, Option<&'a str>) {
    let mut tokens = Vec::new();
    let outcome = tokenizer.tokenize_with_location_into_buf(&mut tokens);
    let mut cursor = Cursor { script, offset: 0, location: Location::new(1, 1) };

    let (mut statements, mut start) = (Vec::new(), None);
    for token in &tokens {
        match token.token {
            Token::Whitespace(_) => {}
            Token::SemiColon => {
                let end = cursor.advance_to(token.span.start);
                statements.extend(start.take().map(|start| &script[start..end]));
            }
            _ => start = start.or_else(|| Some(cursor.advance_to(token.span.start))),
        }
    }
    // An open string or comment is the start of a statement, for the parser to judge.
    if outcome.is_err() && start.is_none() {
        start = Some(tokens.last().map_or(0, |last| cursor.advance_to(last.span.end)));
    }
    (statements, start.map(|start| &script[start..]))
}

/// Turns the tokenizer's lines and columns, in ascending order, into byte offsets.
struct Cursor<'a> {
    script: &'a str,
    offset: usize,
    location: Location,
}

impl Cursor<'_> {
    fn advance_to(&mut self, target: Location) -> usize {
        let mut characters = self.script[self.offset..].chars();
        while self.location < target
            && let Some(character) = characters.next()
        {
            let Location { line, column } = self.location;
            self.offset += character.len_utf8();
            self.location = match character {
                '\n' => Location::new(line + 1, 1),
                _ => Location::new(line, column + 1),
            };
        }
        self.offset
    }
}
