//! ```sql
//! CREATE {SCHEMA | DATABASE} [IF NOT EXISTS] name [COMMENT 'text']
//! DROP {SCHEMA | DATABASE} [IF EXISTS] name [CASCADE | RESTRICT]
//! USE [SCHEMA | DATABASE] name
//! USE CATALOG name
//! ```
//!
//! A schema holds only names. It lasts as long as the session, unless that has a warehouse.

use std::sync::Arc;

use datafusion::catalog::MemorySchemaProvider;
use datafusion::sql::sqlparser::parser::Parser;
use photic::ErrorKind;

use crate::sql::error::Error;
use crate::sql::execution::Execution;
use crate::sql::rows::Rows;
use crate::sql::settings::SparkSettings;
use crate::sql::syntax::words::{
    Parsed, parse_any, parse_path, parse_string, parse_word, parse_words,
};

const NOUNS: [&str; 3] = ["SCHEMA", "DATABASE", "NAMESPACE"];

pub(crate) struct Schemas {
    path: Vec<String>,
    verb: Verb,
}

enum Verb {
    Create { if_not_exists: bool },
    Drop { if_exists: bool, cascades: bool },
    Use,
}

impl Schemas {
    pub(super) fn parse(parser: &mut Parser) -> Parsed<Self> {
        if parse_words(parser, &["USE", "CATALOG"]) {
            let path = vec![parser.parse_identifier()?.value, "default".into()];
            return Ok(Some(Self { path, verb: Verb::Use }));
        }
        let (verb, noun) =
            (parse_any(parser, &["CREATE", "DROP", "USE"]), parse_any(parser, &NOUNS));
        let Some(verb) = verb.filter(|it| noun.is_some() || *it == "USE") else { return Ok(None) };
        let is_lenient = parse_words(
            parser,
            if verb == "DROP" { &["IF", "EXISTS"] } else { &["IF", "NOT", "EXISTS"] },
        );
        let path = parse_path(parser)?;
        Ok(Some(Self {
            path,
            verb: match verb {
                "CREATE" => {
                    parse_word(parser, "COMMENT").then(|| parse_string(parser)).transpose()?;
                    Verb::Create { if_not_exists: is_lenient }
                }
                "DROP" => Verb::Drop {
                    if_exists: is_lenient,
                    cascades: parse_any(parser, &["CASCADE", "RESTRICT"]) == Some("CASCADE"),
                },
                _ => Verb::Use,
            },
        }))
    }

    pub(super) async fn run(self, execution: &Execution<'_>) -> Result<Rows, Error> {
        let (context, defaults) =
            (&execution.session().context, &execution.state().config_options().catalog);
        let whole = self.path.join(".").to_lowercase();
        let name = whole.strip_prefix(&format!("{}.", defaults.default_catalog)).unwrap_or(&whole);
        let refusal = |cause: &str| Err(Error::invalid(format!("the schema `{name}` {cause}")));
        let Some(catalog) =
            context.catalog(&defaults.default_catalog).filter(|_| !name.contains('.'))
        else {
            return refusal(
                "is in another catalog; leave out the first part, or for Unity Catalog write each table as catalog.schema.table",
            );
        };
        let is_in_it =
            |view: &String| view.split_once('.').is_some_and(|(schema, _)| schema == name);
        let has_views = execution.spark().is_some_and(|it| it.views.keys().any(is_in_it));
        let warehouse = execution.session().warehouse.as_ref();
        let unless = |outcome: photic::Result<()>, is_lenient: bool, kind| match outcome {
            Err(error) if is_lenient && error.kind() == kind => Ok(()),
            outcome => outcome,
        };
        match (self.verb, catalog.schema(name)) {
            (Verb::Create { .. }, _) if name == "global_temp" => {
                return refusal("is for temporary views; choose another name");
            }
            (Verb::Create { if_not_exists }, _) if let Some(warehouse) = warehouse => {
                unless(
                    warehouse.create_schema(name).await,
                    if_not_exists,
                    ErrorKind::AlreadyExists,
                )?;
            }
            (Verb::Create { .. }, None) => {
                catalog.register_schema(name, Arc::new(MemorySchemaProvider::new()))?;
                return Ok(execution.no_rows().unsaved_if(true, || format!("schema `{name}`")));
            }
            (Verb::Create { if_not_exists: true }, _)
            | (Verb::Drop { if_exists: true, .. }, None) => {}
            (Verb::Create { .. }, Some(_)) => {
                return refusal("exists already; write IF NOT EXISTS");
            }
            (_, None) => return refusal("does not exist; SHOW SCHEMAS lists those that do"),
            (Verb::Use, _) => {
                context.state_ref().write().config_mut().options_mut().catalog.default_schema =
                    name.into()
            }
            (Verb::Drop { .. }, _) if name == "default" || name == defaults.default_schema => {
                return refusal("is the first or is in use; drop its tables instead");
            }
            (Verb::Drop { cascades: false, .. }, Some(tables))
                if has_views || !tables.table_names().is_empty() =>
            {
                return refusal("is not empty; write CASCADE");
            }
            (Verb::Drop { if_exists, cascades }, _) if let Some(warehouse) = warehouse => {
                unless(
                    warehouse.drop_schema(name, cascades).await,
                    if_exists,
                    ErrorKind::NotFound,
                )?;
            }
            (Verb::Drop { .. }, _) => {
                catalog.deregister_schema(name, true)?;
                SparkSettings::change(context, |settings| {
                    settings.views.retain(|view, _| !is_in_it(view))
                });
            }
        }
        Ok(execution.no_rows())
    }
}
