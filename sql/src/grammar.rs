//! Spark's grammar for expressions, where the parser's common one departs from it.
//!
//! A function that has a syntax of its own becomes a plain call, and a type stays its text.

use std::any::TypeId;

use photic_expr::{Error, Result, interval_type};
use sqlparser::ast::{
    self, BinaryOperator, CastKind, Expr, FunctionArg, FunctionArguments, Ident, UnaryOperator,
    Value,
};
use sqlparser::dialect::{Dialect, GenericDialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use crate::intervals::in_words;
use crate::tokens::{SparkTokens, tokens};

/// The stack for each token, in bytes. The parser makes `a OR b OR c` a tree as deep as it is long,
/// and dropping one recurses.
const STACK_PER_TOKEN: usize = 256;

/// The stack for a tree of the greatest depth that is compiled.
const LEAST_STACK: usize = 8 << 20;

/// The precedence of `<<`, between those of `+` and `&`.
const SHIFT: u8 = 25;

const TYPED_CONSTANTS: [&str; 5] = ["date", "time", "timestamp", "timestamp_ltz", "timestamp_ntz"];

/// Other dialects give these words a meaning by themselves. Here they name columns.
const PLAIN_NAMES: [&str; 8] = [
    "array",
    "current_catalog",
    "current_user",
    "interval",
    "map",
    "session_user",
    "struct",
    "user",
];

/// With three arguments, the first of these functions is a unit without quotes.
const WITH_UNIT: [&str; 7] =
    ["date_add", "date_diff", "dateadd", "datediff", "timediff", "timestampadd", "timestampdiff"];

type Parsed<T = Expr> = std::result::Result<T, ParserError>;

/// Parses `sql` and hands the tree to `read`.
pub(crate) fn with_parsed<T>(sql: &str, read: impl FnOnce(&Expr) -> Result<T>) -> Result<T> {
    let invalid = |cause| Error::InvalidPlan(format!("{cause}; correct the SQL"));
    let tokens = tokens(sql).map_err(invalid)?;
    stacker::grow(LEAST_STACK + STACK_PER_TOKEN * tokens.len(), || {
        let mut parser = Parser::new(&SparkGrammar).with_tokens_with_locations(tokens);
        let tree = parser.parse_expr().map_err(invalid)?;
        parser.expect_token(&Token::EOF).map_err(invalid)?;
        read(&tree)
    })
}

/// Says yes to each of the parser's questions about a dialect.
macro_rules! supports {
    ($($syntax:ident),* $(,)?) => {$(
        fn $syntax(&self) -> bool {
            true
        }
    )*};
}

/// Spark's grammar, for a parser of [`tokens`](crate::tokens).
#[derive(Debug)]
pub struct SparkGrammar;

impl SparkGrammar {
    /// Reads a type of one word and what follows that in brackets, as a cast holds it.
    pub fn parse_type(parser: &mut Parser) -> Parsed<ast::DataType> {
        data_type(parser, false)
    }
}

impl Dialect for SparkGrammar {
    /// The parser takes some of Spark's syntax only from its dialect of everything.
    fn dialect(&self) -> TypeId {
        TypeId::of::<GenericDialect>()
    }

    fn is_identifier_start(&self, character: char) -> bool {
        SparkTokens.is_identifier_start(character)
    }

    fn is_identifier_part(&self, character: char) -> bool {
        SparkTokens.is_identifier_part(character)
    }

    // Spark lacks these. A query may use them, and the compiler of expressions refuses them.
    supports! {
        support_map_literal_syntax,
        supports_dictionary_syntax,
        supports_empty_projections,
        supports_limit_comma,
        supports_projection_trailing_commas,
        supports_select_wildcard_exclude,
        supports_select_wildcard_rename,
        supports_select_wildcard_replace,
    }

    supports! {
        supports_bang_not_operator,
        supports_create_table_using,
        supports_create_view_comment_syntax,
        supports_cte_without_as,
        supports_explain_with_utility_options,
        supports_filter_during_aggregation,
        supports_from_first_select,
        supports_group_by_expr,
        supports_group_by_with_modifier,
        supports_lambda_functions,
        supports_long_type_as_bigint,
        supports_order_by_all,
        supports_parens_around_table_factor,
        supports_pipe_operator,
        supports_select_item_multi_column_alias,
        supports_select_wildcard_except,
        supports_struct_literal,
        supports_values_as_table_factor,
        supports_window_clause_named_window_reference,
        supports_window_function_null_treatment_arg,
    }

    fn prec_value(&self, of: Precedence) -> u8 {
        use Precedence::*;
        match of {
            Period => 100,
            DoubleColon | AtTz | Colon => 50,
            MulDivModOp => 40,
            PlusMinus => 30,
            Ampersand => 23,
            Caret | Xor => 22,
            Pipe | PgOther => 21,
            Eq => 20,
            Between | Like | Is => 17,
            UnaryNot => 15,
            And => 10,
            Or => 5,
        }
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Parsed<u8>> {
        Some(Ok(match parser.peek_token_ref().token {
            Token::StringConcat => self.prec_value(Precedence::PlusMinus),
            Token::ShiftLeft | Token::ShiftRight => SHIFT,
            _ => return None,
        }))
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Parsed> {
        if parser.consume_token(&Token::Tilde) {
            let operand = parser.parse_subexpr(self.prec_value(Precedence::MulDivModOp));
            return Some(
                operand.map(|it| Expr::UnaryOp { op: UnaryOperator::BitwiseNot, expr: it.into() }),
            );
        }
        // The sign is part of the constant, so `-128Y::int` casts the least TINYINT.
        if let [Token::Minus, Token::Number(..)] = parser.peek_tokens_ref().map(|it| &it.token) {
            parser.advance_token();
            return Some(parser.parse_value().map(|it| Expr::UnaryOp {
                op: UnaryOperator::Minus,
                expr: Expr::Value(it).into(),
            }));
        }
        if let [Token::SingleQuotedString(_), Token::SingleQuotedString(_)] =
            parser.peek_tokens_ref().map(|it| &it.token)
        {
            return Some(Ok(strings(parser)));
        }
        let (word, span) = (next_word(parser, 0)?, parser.peek_token_ref().span);
        let rest: fn(&mut Parser, String) -> Parsed =
            match (word.as_str(), &parser.peek_nth_token_ref(1).token) {
                ("interval", Token::SingleQuotedString(_) | Token::Number(..)) => interval,
                ("interval", Token::Minus | Token::Plus)
                    if is_unit(&parser.peek_nth_token_ref(3).token) =>
                {
                    interval
                }
                (word, Token::SingleQuotedString(_)) if TYPED_CONSTANTS.contains(&word) => {
                    typed_constant
                }
                ("x", Token::SingleQuotedString(_)) => |parser, _| {
                    Ok(Expr::value(Value::HexStringLiteral(parser.parse_literal_string()?)))
                },
                ("not", _)
                    if next_word(parser, 1).is_some_and(|it| it == "exists")
                        && !starts_query(parser, 2) =>
                {
                    negation
                }
                ("exists", _) if starts_query(parser, 1) => return None,
                ("case" | "not", _) | ("map", Token::LBrace) => return None,
                ("array", Token::LBracket) if *parser.peek_nth_token_ref(3) != Token::RBracket => {
                    return None;
                }
                ("struct", Token::LParen) => row,
                (word, Token::LParen) if WITH_UNIT.contains(&word) => call_with_unit,
                ("all" | "some", Token::LParen) if is_after_like(parser) => {
                    |parser, name| parser.parse_function(Ident::new(format!("like {name}")).into())
                }
                ("cast" | "try_cast", Token::LParen) => cast,
                (
                    "extract" | "overlay" | "position" | "substr" | "substring" | "trim",
                    Token::LParen,
                ) => call_with_keywords,
                (_, Token::LParen) => |parser, name| parser.parse_function(Ident::new(name).into()),
                (word, _) if PLAIN_NAMES.contains(&word) => {
                    |_, name| Ok(Expr::Identifier(Ident::new(name)))
                }
                _ => return None,
            };
        parser.advance_token();
        Some(rest(parser, word).map(|mut expr| {
            if let Expr::Function(call) = &mut expr
                && let [ast::ObjectNamePart::Identifier(name)] = &mut call.name.0[..]
            {
                name.span = span;
            }
            expr
        }))
    }

    fn parse_infix(&self, parser: &mut Parser, left: &Expr, precedence: u8) -> Option<Parsed> {
        if parser.consume_token(&Token::DoubleColon) {
            let cast = |data_type| Expr::Cast {
                kind: CastKind::Cast,
                expr: left.clone().into(),
                data_type,
                format: None,
            };
            return Some(data_type(parser, false).map(cast));
        }
        // The parser would swallow a NULL after the keyword.
        let negated = next_word(parser, 0).is_some_and(|it| it == "not");
        if next_word(parser, negated.into()).is_some_and(|it| it == "rlike" || it == "regexp") {
            (0..=usize::from(negated)).for_each(|_| parser.advance_token());
            let test = |pattern: Expr| Expr::RLike {
                negated,
                expr: left.clone().into(),
                pattern: pattern.into(),
                regexp: false,
            };
            return Some(parser.parse_subexpr(precedence).map(test));
        }
        let name = match () {
            () if parser.parse_keyword(Keyword::DIV) => "div",
            () if parser.consume_token(&Token::ShiftLeft) => "<<",
            () if parser.consume_tokens(&[Token::ShiftRight, Token::Gt]) => ">>>",
            () if parser.consume_token(&Token::ShiftRight) => ">>",
            () => return None,
        };
        let (left, op) = (left.clone().into(), BinaryOperator::Custom(name.into()));
        Some(parser.parse_subexpr(precedence).map(|right| Expr::BinaryOp {
            left,
            op,
            right: right.into(),
        }))
    }
}

/// Whether a query starts after `skipped` tokens, within any parentheses.
fn starts_query(parser: &Parser, skipped: usize) -> bool {
    let first = (skipped..).find(|&at| parser.peek_nth_token_ref(at).token != Token::LParen);
    let word = first.and_then(|at| next_word(parser, at));
    word.is_some_and(|it| ["from", "select", "values", "with"].contains(&&*it))
}

fn is_after_like(parser: &Parser) -> bool {
    matches!(&parser.get_current_token().token, Token::Word(it) if matches!(it.keyword, Keyword::LIKE | Keyword::ILIKE))
}

fn negation(parser: &mut Parser, _: String) -> Parsed {
    let expr = parser.parse_subexpr(SparkGrammar.prec_value(Precedence::UnaryNot))?.into();
    Ok(Expr::UnaryOp { op: UnaryOperator::Not, expr })
}

/// The token after `skipped` others in lower case, if it is a word without quotes.
fn next_word(parser: &Parser, skipped: usize) -> Option<String> {
    match &parser.peek_nth_token_ref(skipped).token {
        Token::Word(word) if word.quote_style.is_none() => Some(word.value.to_lowercase()),
        _ => None,
    }
}

fn is_unit(token: &Token) -> bool {
    matches!(token, Token::Word(word) if interval_type(&word.value).is_some())
}

fn text(value: String) -> Expr {
    Expr::value(Value::SingleQuotedString(value))
}

fn named_type(name: String) -> ast::DataType {
    ast::DataType::Custom(Ident::new(name).into(), Vec::new())
}

/// Strings in a row are one string.
fn strings(parser: &mut Parser) -> Expr {
    let mut whole = String::new();
    while let Token::SingleQuotedString(part) = &parser.peek_token_ref().token {
        whole.push_str(part);
        parser.advance_token();
    }
    text(whole)
}

fn call_with_unit(parser: &mut Parser, name: String) -> Parsed {
    let mut call = parser.parse_function(Ident::new(name).into())?;
    if let Expr::Function(ast::Function { args: FunctionArguments::List(list), .. }) = &mut call
        && let [FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(first)), _, _] = &mut list.args[..]
        && let Expr::Identifier(unit) = first
    {
        *first = text(unit.value.clone());
    }
    Ok(call)
}

/// `struct(a, b + 1 AS c, t.*)`.
fn row(parser: &mut Parser, _: String) -> Parsed {
    parser.expect_token(&Token::LParen)?;
    let field = |parser: &mut Parser| {
        let expr = parser.parse_wildcard_expr()?;
        Ok(match parser.parse_optional_alias(&[])? {
            Some(name) => Expr::Named { expr: expr.into(), name },
            None => expr,
        })
    };
    let values = parser.parse_comma_separated0(field, Token::RParen)?;
    parser.expect_token(&Token::RParen)?;
    Ok(Expr::Struct { values, fields: Vec::new() })
}

fn typed_constant(parser: &mut Parser, name: String) -> Parsed {
    let value = parser.parse_value()?;
    Ok(Expr::TypedString(ast::TypedString {
        data_type: named_type(name),
        value,
        uses_odbc_syntax: false,
    }))
}

fn cast(parser: &mut Parser, name: String) -> Parsed {
    parser.expect_token(&Token::LParen)?;
    let expr = parser.parse_expr()?.into();
    parser.expect_keyword_is(Keyword::AS)?;
    let data_type = data_type(parser, true)?;
    parser.expect_token(&Token::RParen)?;
    let kind = if name == "cast" { CastKind::Cast } else { CastKind::TryCast };
    Ok(Expr::Cast { kind, expr, data_type, format: None })
}

/// A type. Unless a parenthesis ends it, it is one word and what follows that in brackets.
fn data_type(parser: &mut Parser, is_enclosed: bool) -> Parsed<ast::DataType> {
    let has_parts =
        next_word(parser, 0).is_some_and(|it| ["array", "map", "struct"].contains(&&*it));
    let (mut words, mut depth) = (Vec::new(), 0);
    loop {
        let next = &parser.peek_token_ref().token;
        let step = match next {
            Token::LParen => 1,
            Token::Lt if has_parts => 1,
            Token::RParen | Token::Gt => -1,
            Token::ShiftRight => -2,
            _ => 0,
        };
        let is_over = depth == 0 && !is_enclosed && words.len() > usize::from(step > 0);
        if is_over || depth + step < 0 || *next == Token::EOF {
            return Ok(named_type(words.join(" ")));
        }
        depth += step;
        words.push(match parser.next_token().token {
            Token::Word(name) if name.quote_style.is_some() => {
                format!("`{}`", name.value.replace('`', "``"))
            }
            other => other.to_string(),
        });
    }
}

/// A call in which keywords may stand for commas, as in `substring(name FROM 2 FOR 3)`.
fn call_with_keywords(parser: &mut Parser, mut name: String) -> Parsed {
    use Keyword::{BOTH, FOR, FROM, IN, LEADING, PLACING, TRAILING};
    parser.expect_token(&Token::LParen)?;
    let mut args = Vec::new();
    if name == "extract" {
        args.push(text(parser.parse_identifier()?.value));
        parser.expect_keyword_is(FROM)?;
    } else if name == "trim" {
        let side = parser.parse_one_of_keywords(&[BOTH, LEADING, TRAILING]);
        match side {
            Some(LEADING) => name.insert(0, 'l'),
            Some(TRAILING) => name.insert(0, 'r'),
            _ => {}
        }
        if !parser.parse_keyword(FROM) && side.is_some() {
            args.push(parser.parse_expr()?);
            parser.expect_keyword_is(FROM)?;
        }
    }
    let until = if name == "position" { SparkGrammar.prec_value(Precedence::Between) } else { 0 };
    loop {
        args.push(parser.parse_subexpr(until)?);
        if !parser.consume_token(&Token::Comma)
            && parser.parse_one_of_keywords(&[FROM, FOR, IN, PLACING]).is_none()
        {
            break;
        }
    }
    parser.expect_token(&Token::RParen)?;
    let args = args.into_iter().map(|arg| FunctionArg::Unnamed(arg.into())).collect();
    Ok(Expr::Function(ast::Function {
        name: Ident::new(name).into(),
        args: FunctionArguments::List(ast::FunctionArgumentList {
            args,
            duplicate_treatment: None,
            clauses: Vec::new(),
        }),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    }))
}

/// Any form of interval, as the one that has all in a string: `INTERVAL '1 day 2 hours'`.
fn interval(parser: &mut Parser, _: String) -> Parsed {
    let mut words = Vec::new();
    loop {
        let is_signed = matches!(parser.peek_token_ref().token, Token::Minus | Token::Plus);
        if !words.is_empty()
            && !is_unit(&parser.peek_nth_token_ref(1 + usize::from(is_signed)).token)
        {
            break;
        }
        let is_negative = is_signed && parser.next_token() == Token::Minus;
        let start = parser.next_token();
        let (Token::Number(amount, false) | Token::SingleQuotedString(amount)) = &start.token
        else {
            return parser.expected("an amount of time", start);
        };
        if !is_unit(&parser.peek_token_ref().token) {
            words.push(amount.clone());
            break;
        }
        let first = parser.parse_identifier()?.value;
        let last = if parser.parse_keyword(Keyword::TO) {
            parser.parse_identifier()?.value
        } else {
            first.clone()
        };
        match in_words(amount, is_negative, &first, &last) {
            Some(part) => words.push(part),
            None => return parser.expected(&format!("an amount of {first} TO {last}"), start),
        }
    }
    Ok(Expr::Interval(ast::Interval {
        value: text(words.join(" ")).into(),
        leading_field: None,
        leading_precision: None,
        last_field: None,
        fractional_seconds_precision: None,
    }))
}
