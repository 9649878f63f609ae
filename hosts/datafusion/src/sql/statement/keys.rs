//! ```sql
//! [CONSTRAINT name] {PRIMARY KEY | UNIQUE} [(column, ...)] [option ...]
//! [CONSTRAINT name] [FOREIGN KEY (column, ...)] REFERENCES table [(column, ...)] [option ...]
//! ```
//!
//! As in Databricks, a key only informs: nothing enforces it, and no plan relies on it. Delta's log has
//! no place for one, so it is kept as a property.

use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;

use crate::sql::error::Error;
use crate::sql::syntax::spark_text;
use crate::sql::syntax::words::{
    Parsed, attempt, expect_words, parse_list, parse_path, parse_word, parse_words,
};

const OPTIONS: [&[&str]; 9] = [
    &["NOT", "ENFORCED"],
    &["RELY"],
    &["NORELY"],
    &["DEFERRABLE"],
    &["INITIALLY", "DEFERRED"],
    &["ENABLE", "NOVALIDATE"],
    &["MATCH", "FULL"],
    &["ON", "UPDATE", "NO", "ACTION"],
    &["ON", "DELETE", "NO", "ACTION"],
];

/// The property that holds the key of this name.
pub(super) fn property(name: &str) -> String {
    format!("photic.keys.{}", name.to_lowercase())
}

/// The property and the text of a key, if one is next. It may follow the definition of its `column`.
pub(super) fn parse(parser: &mut Parser, column: Option<&str>) -> Parsed<(String, String)> {
    attempt(parser, |parser| {
        let name =
            parse_word(parser, "CONSTRAINT").then(|| parser.parse_identifier().ok()).flatten();
        let kinds = ["PRIMARY KEY", "FOREIGN KEY", "UNIQUE"];
        let kind =
            kinds.into_iter().find(|it| parse_words(parser, &it.split(' ').collect::<Vec<_>>()));
        let columns = match column {
            Some(column) => vec![column.to_owned()],
            // `unique` may be a column's name.
            None if kind.is_some() && *parser.peek_token_ref() == Token::LParen => {
                parse_names(parser)?
            }
            None => return Ok(None),
        };
        let mut text = format!("{} ({})", kind.unwrap_or(kinds[1]), joined(&columns, ", "));
        match kind {
            None if !parse_word(parser, "REFERENCES") => return Ok(None),
            Some("FOREIGN KEY") => expect_words(parser, &["REFERENCES"])?,
            _ => {}
        }
        if text.starts_with(kinds[1]) {
            text.push_str(&format!(" REFERENCES {}", joined(&parse_path(parser)?, ".")));
            if *parser.peek_token_ref() == Token::LParen {
                text.push_str(&format!(" ({})", joined(&parse_names(parser)?, ", ")));
            }
        }
        while OPTIONS.iter().any(|words| parse_words(parser, words)) {}
        if parse_word(parser, "ENFORCED") {
            return Err(Error::unsupported(format!(
                "Photic cannot enforce {text}; write NOT ENFORCED"
            )));
        }
        let unnamed = match kind {
            Some("PRIMARY KEY") => "pk".to_owned(),
            Some("UNIQUE") => format!("{}_uk", columns.join("_")),
            _ => format!("{}_fk", columns.join("_")),
        };
        Ok(Some((property(&name.map_or(unnamed, |it| it.value)), text)))
    })
}

fn parse_names(parser: &mut Parser) -> Result<Vec<String>, Error> {
    parse_list(parser, |parser| Ok(parser.parse_identifier()?.value))
}

fn joined(names: &[String], separator: &str) -> String {
    names.iter().map(|it| spark_text::name(it)).collect::<Vec<_>>().join(separator)
}
