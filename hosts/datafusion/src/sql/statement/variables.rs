//! ```sql
//! DECLARE [OR REPLACE] [VARIABLE] name [type] [{DEFAULT | =} value]
//! SET {VAR | VARIABLE} name = {value | DEFAULT}, ...
//! DROP TEMPORARY {VAR | VARIABLE} [IF EXISTS] name
//! ```

use std::sync::Arc;

use datafusion::arrow::datatypes::Field;
use datafusion::common::ScalarValue;
use datafusion::sql::sqlparser::ast::{DataType, Expr};
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use photic_sql::SparkGrammar;

use super::defaults::is_default;
use crate::sql::assignment;
use crate::sql::error::Error;
use crate::sql::execution::Execution;
use crate::sql::rows::Rows;
use crate::sql::settings::{SparkSettings, Variable};
use crate::sql::syntax::build::{cast, null};
use crate::sql::syntax::words::{
    Parsed, is_at_end, parse_any, parse_path, parse_word, parse_words,
};

pub(crate) enum Variables {
    Declare { name: String, or_replace: bool, data_type: Option<DataType>, default: Box<Expr> },
    Set(Vec<(String, Expr)>),
    Drop { name: String, if_exists: bool },
}

const NOUNS: [&str; 2] = ["VARIABLE", "VAR"];

impl Variables {
    pub(super) fn parse(parser: &mut Parser) -> Parsed<Self> {
        if parse_word(parser, "DECLARE") {
            let or_replace = parse_words(parser, &["OR", "REPLACE"]);
            parse_any(parser, &NOUNS);
            let parse_sign = |parser: &mut Parser| {
                parse_word(parser, "DEFAULT") || parser.consume_token(&Token::Eq)
            };
            let (name, is_untyped) = (parse_name(parser)?, parse_sign(parser));
            if is_at_end(parser) {
                return Ok(parser.expected("a type or a value", parser.peek_token())?);
            }
            let data_type = (!is_untyped).then(|| SparkGrammar::parse_type(parser)).transpose()?;
            let default =
                if is_untyped || parse_sign(parser) { parser.parse_expr()? } else { null() };
            return Ok(Some(Self::Declare {
                name,
                or_replace,
                data_type,
                default: default.into(),
            }));
        }
        if NOUNS.iter().any(|noun| parse_words(parser, &["SET", noun])) {
            let mut values = Vec::new();
            while values.is_empty() || parser.consume_token(&Token::Comma) {
                let name = parse_name(parser)?;
                parser.expect_token(&Token::Eq)?;
                values.push((name, parser.parse_expr()?));
            }
            return Ok(Some(Self::Set(values)));
        }
        if !NOUNS.iter().any(|noun| parse_words(parser, &["DROP", "TEMPORARY", noun])) {
            return Ok(None);
        }
        let if_exists = parse_words(parser, &["IF", "EXISTS"]);
        Ok(Some(Self::Drop { name: parse_name(parser)?, if_exists }))
    }

    pub(super) async fn run(self, execution: &mut Execution<'_>) -> Result<Rows, Error> {
        let known = execution.spark().map(|it| it.variables.clone()).unwrap_or_default();
        let missing =
            |name| Error::invalid(format!("there is no variable `{name}`; DECLARE it first"));
        let mut changes = Vec::new();
        match self {
            Self::Declare { name, or_replace: false, .. } if known.contains_key(&name) => {
                return Err(Error::invalid(format!(
                    "there is a variable `{name}` already; write DECLARE OR REPLACE"
                )));
            }
            Self::Declare { name, data_type, default, .. } => {
                let typed = data_type.iter().cloned().fold((*default).clone(), cast);
                let value = ScalarValue::try_from_array(&execution.value(typed, &name).await?, 0)?;
                changes.push((name, Some(Variable { default: *default, value })));
            }
            Self::Set(values) => {
                for (name, value) in values {
                    let old = known.get(&name).ok_or_else(|| missing(name.clone()))?;
                    let value = if is_default(&value) { old.default.clone() } else { value };
                    let (value, policy) =
                        (execution.value(value, &name).await?, execution.policy().by_position());
                    let value = assignment::value(
                        &value,
                        &Field::new(&name, old.value.data_type(), true).into(),
                        &policy,
                    )?;
                    let value = ScalarValue::try_from_array(&value, 0)?;
                    changes.push((name, Some(Variable { value, ..Variable::clone(old) })));
                }
            }
            Self::Drop { name, if_exists } if if_exists || known.contains_key(&name) => {
                changes.push((name, None))
            }
            Self::Drop { name, .. } => return Err(missing(name)),
        }
        SparkSettings::change(&execution.session().context, |settings| {
            for (name, variable) in changes {
                match variable {
                    Some(variable) => settings.variables.insert(name, Arc::new(variable)),
                    None => settings.variables.remove(&name),
                };
            }
        });
        Ok(execution.no_rows())
    }
}

fn parse_name(parser: &mut Parser) -> Result<String, Error> {
    let path = parse_path(parser)?.join(".").to_lowercase();
    let name = ["system.session.", "session."]
        .iter()
        .find_map(|it| path.strip_prefix(it))
        .unwrap_or(&path);
    match name.contains('.') {
        true => Err(Error::invalid(format!("`{path}` cannot name a variable; leave out the dots"))),
        false => Ok(name.to_owned()),
    }
}
