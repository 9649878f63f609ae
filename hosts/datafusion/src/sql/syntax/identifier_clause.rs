//! `IDENTIFIER('a.b')`: a name that is given as text, and so can never be more than a name.

use datafusion::arrow::datatypes::{Field, Schema};
use datafusion::common::ScalarValue;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use photic_expr::{Dialect, Scalar, TypedExpr};
use photic_sql::{Compiler, SparkGrammar};

use super::words::{closing, is_word};
use crate::embed::error::to_host;
use crate::sql::error::Error;

/// Puts its name in place of each clause. The text may be computed from `variables`,
/// among which a parameter is `:name`.
pub(crate) fn resolved(
    mut tokens: Vec<TokenWithSpan>,
    dialect: &Dialect,
    variables: &[(String, &ScalarValue)],
) -> Result<Vec<TokenWithSpan>, Error> {
    for at in (0..tokens.len()).rev() {
        if is_word(&tokens[at].token, "IDENTIFIER")
            && let Some(end) = closing(&tokens, at + 1)
        {
            let (text, span) =
                (text_of(tokens[at + 1..=end].to_vec(), dialect, variables)?, tokens[at].span);
            let name = parts_of(&text).ok_or_else(|| {
                let remedy = "put each part that is not a plain word in backticks";
                Error::invalid(format!(
                    "IDENTIFIER is given {text:?}, which is not a name; {remedy}"
                ))
            })?;
            tokens.splice(at..=end, name.into_iter().map(|token| TokenWithSpan::new(token, span)));
        }
    }
    Ok(tokens)
}

fn text_of(
    mut argument: Vec<TokenWithSpan>,
    dialect: &Dialect,
    variables: &[(String, &ScalarValue)],
) -> Result<String, Error> {
    // Only variables are in reach, so `system.session.` adds nothing to a name.
    while let Some(at) = argument.iter().position(|it| *it == Token::Period).filter(|at| *at > 0) {
        argument.drain(at - 1..=at);
    }
    for at in (0..argument.len()).rev() {
        let follows_colon = at > 0 && argument[at - 1] == Token::Colon;
        match &mut argument[at].token {
            Token::Word(name) if follows_colon => {
                argument[at - 1].token = Token::make_word(&format!(":{}", name.value), Some('`'));
                argument.remove(at);
            }
            Token::Word(name) => name.value = name.value.to_lowercase(),
            Token::Placeholder(marker) => {
                argument[at].token = Token::make_word(&marker.replace('$', ":"), Some('`'))
            }
            _ => {}
        }
    }
    let syntax = Parser::new(&SparkGrammar).with_tokens_with_locations(argument).parse_expr()?;
    let field = |(name, value): &(String, &ScalarValue)| Field::new(name, value.data_type(), true);
    let columns = Schema::new(variables.iter().map(field).collect::<Vec<_>>());
    let text =
        Compiler::new(dialect, &columns).expr(&syntax).map_err(to_host)?.replace(&mut |part| {
            let value = variables[part.as_column()?].1.to_array().ok()?;
            Scalar::from_array(&value, 0).ok().map(TypedExpr::literal)
        });
    text.folded().as_literal().and_then(Scalar::as_text).map(str::to_owned).ok_or_else(|| {
        Error::invalid(format!(
            "IDENTIFIER{syntax} has no text; give a string or a variable that is not NULL"
        ))
    })
}

/// Each word is quoted, so that none is taken for a keyword.
fn parts_of(name: &str) -> Option<Vec<Token>> {
    let tokens = photic_sql::tokens(name).ok().filter(|all| all.len() % 2 == 1)?;
    let part = |(at, token): (usize, TokenWithSpan)| match (at % 2, token.token) {
        (0, Token::Word(word)) => Some(Token::make_word(&word.value, Some('`'))),
        (1, Token::Period) => Some(Token::Period),
        _ => None,
    };
    tokens.into_iter().enumerate().map(part).collect()
}
