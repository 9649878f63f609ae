//! Refuses chains of operators that are too long to plan.
//!
//! The parser limits nested brackets, but makes `a + b + c` a tree as deep as it is long. Planning
//! that takes quadratic time and dropping it recurses, so chains are measured before parsing.

use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::Error;

const MAX_CHAIN: usize = 10_000;

/// The lengths of the chains that are under way inside one pair of brackets.
#[derive(Clone, Copy, Default)]
struct Chains {
    tokens: usize,
    conditions: usize,
    queries: usize,
}

pub(in crate::session) fn check(tokens: &[TokenWithSpan]) -> Result<(), Error> {
    let (mut open, mut outer) = (Chains::default(), Vec::new());
    for TokenWithSpan { token, span } in tokens {
        let keyword = if let Token::Word(word) = token { word.keyword } else { Keyword::NoKeyword };
        open = match (token, keyword) {
            (Token::Whitespace(_), _) => continue,
            (Token::LParen | Token::LBracket, _) => {
                outer.push(Chains { tokens: open.tokens + 1, ..open });
                Chains::default()
            }
            (Token::RParen | Token::RBracket, _) => outer.pop().unwrap_or_default(),
            (_, Keyword::UNION | Keyword::INTERSECT | Keyword::EXCEPT | Keyword::JOIN) => {
                Chains { queries: open.queries + 1, ..Chains::default() }
            }
            (Token::Comma, _) | (_, Keyword::WHEN) => Chains { tokens: 0, conditions: 0, ..open },
            (_, Keyword::AND | Keyword::OR) => {
                Chains { tokens: 0, conditions: open.conditions + 1, ..open }
            }
            _ => Chains { tokens: open.tokens + 1, ..open },
        };
        if open.tokens.max(open.conditions).max(open.queries) > MAX_CHAIN {
            return Err(Error::invalid(format!(
                "a chain of operators passes {MAX_CHAIN} parts on line {}; use an IN list, or \
                 split it up with views",
                span.start.line
            )));
        }
    }
    Ok(())
}
