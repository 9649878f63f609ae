//! ```sql
//! SET TIME ZONE 'zone'
//! SET key [= value]
//! REFRESH TABLE name
//! ```
//!
//! As in Spark, a key and a value need no quotes.

use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{self, Ident, ObjectName};
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use photic_expr::Dialect;

use super::results::of_texts;
use crate::embed::error::to_host;
use crate::sql::error::Error;
use crate::sql::execution::Execution;
use crate::sql::rows::Rows;
use crate::sql::syntax::build::{select_all, text};
use crate::sql::syntax::words::{
    Parsed, is_at_end, parse_path, parse_string, parse_word, parse_words,
};

const SPARKS_ZONE: &str = "spark.sql.session.timeZone";
const ZONE: &str = "datafusion.execution.time_zone";

pub(crate) enum Set {
    Value {
        key: String,
        value: Option<String>,
    },
    /// Each statement sees the newest version anyway, so this only looks for the table.
    Refresh(ObjectName),
}

impl Set {
    pub(super) fn parse(parser: &mut Parser) -> Parsed<Self> {
        Ok(Some(if parse_words(parser, &["SET", "TIME", "ZONE"]) {
            Self::Value { key: SPARKS_ZONE.into(), value: Some(parse_string(parser)?) }
        } else if parse_word(parser, "SET") {
            let key = parse_path(parser)?.join(".");
            // Databricks has shorter names for two.
            let key = match &*key.to_lowercase() {
                "timezone" => SPARKS_ZONE.into(),
                "ansi_mode" => "spark.sql.ansi.enabled".into(),
                _ => key,
            };
            let has_value = parser.consume_token(&Token::Eq) || parse_word(parser, "TO");
            Self::Value { key, value: has_value.then(|| parse_value(parser)) }
        } else if parse_words(parser, &["REFRESH", "TABLE"]) {
            Self::Refresh(parser.parse_object_name(false)?)
        } else {
            return Ok(None);
        }))
    }

    pub(super) async fn run(self, execution: &mut Execution<'_>) -> Result<Rows, Error> {
        let (key, value) = match self {
            Self::Value { key, value: None } => return shown(key, execution),
            Self::Value { key, value: Some(zone) } if key == SPARKS_ZONE || key == ZONE => {
                Dialect::spark().with_time_zone(&zone).map_err(to_host)?;
                (ZONE.into(), zone)
            }
            Self::Value { key, .. }
                if execution
                    .spark()
                    .is_some_and(|it| it.variables.contains_key(&key.to_lowercase())) =>
            {
                return Err(Error::invalid(format!("`{key}` is a variable; write SET VAR")));
            }
            Self::Value { key, .. }
                if !key.starts_with("spark.") && !key.starts_with("datafusion.") =>
            {
                return Err(Error::unsupported(format!(
                    "Photic has no setting {key}; DECLARE a variable instead"
                )));
            }
            Self::Value { key, value: Some(value) } => (key, value),
            Self::Refresh(name) => {
                return execution.query(select_all(name)?).await.map(|_| execution.no_rows());
            }
        };
        // DataFusion's own statement also tells its functions of the change.
        let variable = key.split('.').map(Ident::new).collect::<Vec<_>>().into();
        let set = ast::Set::SingleAssignment {
            scope: None,
            hivevar: false,
            variable,
            values: vec![text(&value)],
        };
        execution.host(Statement::Statement(ast::Statement::Set(set).into())).await
    }
}

/// All up to the statement's end.
fn parse_value(parser: &mut Parser) -> String {
    let tokens = std::iter::from_fn(|| (!is_at_end(parser)).then(|| parser.next_token().token));
    tokens
        .map(
            |token| {
                if let Token::SingleQuotedString(text) = token { text } else { token.to_string() }
            },
        )
        .collect()
}

fn shown(key: String, execution: &Execution<'_>) -> Result<Rows, Error> {
    let mut all = execution.state().config_options().entries().into_iter();
    let value = all
        .find(|it| it.key == if key == SPARKS_ZONE { ZONE } else { &key })
        .and_then(|it| it.value);
    Ok(execution
        .rows(of_texts(["key", "value"], &[[Some(key), value.or(Some("<undefined>".into()))]])?))
}
