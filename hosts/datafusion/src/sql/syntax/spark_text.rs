//! A constraint's text, which the log holds in Spark's SQL.

use datafusion::sql::sqlparser::tokenizer::Token;

/// The text in which Spark would read these tokens as a session does.
pub(crate) fn text_of(tokens: &[Token]) -> String {
    let mut text = String::new();
    for (at, token) in tokens.iter().enumerate() {
        let before = at.checked_sub(1).map(|before| &tokens[before]);
        let is_joined = matches!(token, Token::RParen | Token::Comma | Token::Period)
            || matches!(before, None | Some(Token::LParen | Token::Period))
            || *token == Token::LParen
                && matches!(before, Some(Token::Word(it)) if !is_operator(&it.value));
        if !is_joined {
            text.push(' ');
        }
        text.push_str(&match token {
            Token::Word(word) if word.quote_style.is_some() => {
                format!("`{}`", word.value.replace('`', "``"))
            }
            Token::SingleQuotedString(it) => {
                format!("'{}'", it.replace('\\', r"\\").replace('\'', r"\'"))
            }
            other => other.to_string(),
        });
    }
    text
}

fn is_operator(word: &str) -> bool {
    ["AND", "OR", "NOT", "IN"].iter().any(|operator| word.eq_ignore_ascii_case(operator))
}
