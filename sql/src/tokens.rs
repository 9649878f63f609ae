//! From text to tokens, with Spark's rules for strings, quoted names and the suffixes of numbers.

use std::any::TypeId;

use sqlparser::dialect::{Dialect, GenericDialect};
use sqlparser::parser::ParserError;
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

#[derive(Debug)]
pub(crate) struct SparkTokens;

impl Dialect for SparkTokens {
    /// The tokenizer reads raw strings only for its dialect of everything.
    fn dialect(&self) -> TypeId {
        TypeId::of::<GenericDialect>()
    }

    fn is_delimited_identifier_start(&self, character: char) -> bool {
        character == '`'
    }

    fn is_identifier_start(&self, character: char) -> bool {
        character.is_alphabetic() || character == '_'
    }

    fn is_identifier_part(&self, character: char) -> bool {
        character.is_alphanumeric() || character == '_'
    }

    fn supports_string_literal_backslash_escape(&self) -> bool {
        true
    }

    fn supports_nested_comments(&self) -> bool {
        true
    }

    fn supports_pipe_operator(&self) -> bool {
        true
    }
}

/// Gives the tokens of `sql` as they are written, white space and escapes included.
pub fn tokenizer(sql: &str) -> Tokenizer<'_> {
    Tokenizer::new(&SparkTokens, sql).with_unescape(false)
}

/// The tokens of `sql`, without white space. Every string is single-quoted, and has no escapes left.
pub fn tokens(sql: &str) -> Result<Vec<TokenWithSpan>, ParserError> {
    let mut tokens: Vec<TokenWithSpan> = Vec::new();
    for mut next in tokenizer(sql).tokenize_with_location()? {
        let touching = tokens.last_mut().filter(|last| last.span.end == next.span.start);
        match (touching.map(|last| &mut last.token), &mut next.token) {
            (_, Token::Whitespace(_)) => continue,
            (_, Token::Word(name)) if name.quote_style.is_some() => {
                name.value = name.value.replace("``", "`")
            }
            (Some(Token::Number(digits, false)), Token::Word(suffix))
                if ["Y", "S", "L", "F", "D", "BD"]
                    .iter()
                    .any(|it| it.eq_ignore_ascii_case(&suffix.value)) =>
            {
                digits.push_str(&suffix.value.to_ascii_uppercase());
                continue;
            }
            // A name may start with digits, as `2020_sales` does.
            (Some(first), Token::Word(rest))
                if first.to_string().bytes().all(|it| it.is_ascii_digit()) =>
            {
                *first = Token::make_word(&format!("{first}{}", rest.value), None);
                continue;
            }
            (
                _,
                Token::SingleQuotedRawStringLiteral(text)
                | Token::DoubleQuotedRawStringLiteral(text),
            ) => {
                next.token = Token::SingleQuotedString(std::mem::take(text));
            }
            (_, written @ (Token::SingleQuotedString(_) | Token::DoubleQuotedString(_))) => {
                let bad = || {
                    ParserError::TokenizerError(format!(
                        "a string has a bad escape{}",
                        next.span.start
                    ))
                };
                next.token = Token::SingleQuotedString(string(written).ok_or_else(bad)?);
            }
            _ => {}
        }
        tokens.push(next);
    }
    Ok(tokens)
}

fn string(token: &Token) -> Option<String> {
    match token {
        Token::SingleQuotedString(text) => unescaped(text, '\''),
        Token::DoubleQuotedString(text) => unescaped(text, '"'),
        _ => None,
    }
}

fn unescaped(raw: &str, quote: char) -> Option<String> {
    let (mut text, mut rest) = (String::new(), raw.chars());
    while let Some(next) = rest.next() {
        if next != '\\' {
            // A quote inside a string is one of a pair.
            text.push(if next == quote { rest.next()? } else { next });
            continue;
        }
        let after = rest.as_str();
        let code = |skip: usize, digits: usize, radix| {
            let digits = after
                .get(skip..skip + digits)
                .filter(|it| it.chars().all(|it| it.is_digit(radix)))?;
            Some((u32::from_str_radix(digits, radix).ok()?, skip + digits.len()))
        };
        let escaped = rest.next()?;
        let numbered = match escaped {
            'u' => code(1, 4, 16),
            'U' => code(1, 8, 16),
            '0' | '1' => code(0, 3, 8),
            _ => None,
        };
        match (numbered, escaped) {
            (Some((code, len)), _) => {
                text.push(char::from_u32(code)?);
                rest = after[len..].chars();
            }
            // These two keep their backslash, for LIKE.
            (_, '%' | '_') => text.extend(['\\', escaped]),
            _ => {
                let controls = [
                    ('0', '\0'),
                    ('b', '\x08'),
                    ('n', '\n'),
                    ('r', '\r'),
                    ('t', '\t'),
                    ('Z', '\x1a'),
                ];
                text.push(controls.iter().find(|it| it.0 == escaped).map_or(escaped, |it| it.1));
            }
        }
    }
    Some(text)
}
