//! Text in Spark's SQL, such as that of a constraint, which the log holds.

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
            Token::Word(word) if word.quote_style.is_some() => backticked(&word.value),
            Token::SingleQuotedString(it) => string(it),
            other => other.to_string(),
        });
    }
    text
}

pub(crate) fn string(text: &str) -> String {
    format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'"))
}

/// In backticks, unless it is a plain word.
pub(crate) fn name(text: &str) -> String {
    let is_plain = text.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
    if is_plain && text.starts_with(|it: char| !it.is_ascii_digit()) {
        text.into()
    } else {
        backticked(text)
    }
}

fn backticked(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

fn is_operator(word: &str) -> bool {
    ["AND", "OR", "NOT", "IN"].iter().any(|operator| word.eq_ignore_ascii_case(operator))
}
