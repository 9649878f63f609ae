//! ```sql
//! SHOW {TABLES | VIEWS} [{IN | FROM} schema] [[LIKE] 'pattern']
//! SHOW {SCHEMAS | DATABASES | NAMESPACES} [[LIKE] 'pattern']
//! SHOW [USER | SYSTEM | ALL] FUNCTIONS [[LIKE] 'pattern']
//! DESCRIBE FUNCTION [EXTENDED] name
//! ```
//!
//! Spark's lists of what a session has. In a pattern, `*` is any text and `|` parts alternatives.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::array::{BooleanArray, RecordBatch, StringArray};
use datafusion::arrow::compute::kernels::comparison::ilike;
use datafusion::arrow::compute::{filter_record_batch, or};
use datafusion::common::TableReference;
use datafusion::execution::SessionState;
use datafusion::logical_expr::TableType;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use photic_expr::Dialect;

use super::results::{batch, texts};
use crate::sql::bind::{COMPOSED, REFUSED};
use crate::sql::error::Error;
use crate::sql::execution::Execution;
use crate::sql::rows::Rows;
use crate::sql::settings::{SparkSettings, SqlFunctions};
use crate::sql::syntax::words::{Parsed, parse_any, parse_string, parse_word, parse_words};
use crate::sql::warehouse::entry_of;

pub(crate) struct Show {
    subject: Subject,
    pattern: Option<String>,
}

enum Subject {
    Tables { schema: Option<String>, only_views: bool },
    Schemas,
    Functions { of_user: bool, of_system: bool },
    Function(String),
}

impl Show {
    pub(super) fn parse(parser: &mut Parser) -> Parsed<Self> {
        let has_name = matches!(parser.peek_nth_token_ref(2).token, Token::Word(_));
        if has_name && ["DESCRIBE", "DESC"].iter().any(|it| parse_words(parser, &[it, "FUNCTION"]))
        {
            parse_word(parser, "EXTENDED");
            let subject = Subject::Function(parser.parse_identifier()?.value.to_lowercase());
            return Ok(Some(Self { subject, pattern: None }));
        }
        if !parse_word(parser, "SHOW") {
            return Ok(None);
        }
        let whose = parse_any(parser, &["USER", "SYSTEM", "ALL"]);
        let subject = match parse_any(
            parser,
            &["TABLES", "VIEWS", "SCHEMAS", "DATABASES", "NAMESPACES", "FUNCTIONS"],
        ) {
            Some("FUNCTIONS") => Subject::Functions {
                of_user: whose != Some("SYSTEM"),
                of_system: whose != Some("USER"),
            },
            Some(word @ ("TABLES" | "VIEWS")) => {
                let schema = parse_any(parser, &["IN", "FROM"])
                    .map(|_| parser.parse_identifier())
                    .transpose()?;
                Subject::Tables {
                    schema: schema.map(|it| it.value.to_lowercase()),
                    only_views: word == "VIEWS",
                }
            }
            Some(_) => Subject::Schemas,
            None => return Ok(None),
        };
        let has_pattern = parse_word(parser, "LIKE")
            || matches!(parser.peek_token_ref().token, Token::SingleQuotedString(_));
        Ok(Some(Self { subject, pattern: has_pattern.then(|| parse_string(parser)).transpose()? }))
    }

    pub(super) async fn run(self, execution: &Execution<'_>) -> Result<Rows, Error> {
        let (state, none) = (execution.state(), SqlFunctions::new());
        let own = execution.spark().map_or(&none, |it| &it.functions);
        let list = |heading, names: BTreeSet<String>| {
            batch(vec![(heading, texts(names.into_iter().map(Some)))])
        };
        let (rows, names) = match self.subject {
            Subject::Tables { schema, only_views } => {
                (tables(execution, schema, only_views).await?, 1)
            }
            Subject::Schemas => {
                let catalog =
                    state.catalog_list().catalog(&state.config_options().catalog.default_catalog);
                (list("namespace", catalog.iter().flat_map(|it| it.schema_names()).collect())?, 0)
            }
            Subject::Functions { of_user, of_system } => {
                let built_in = of_system.then(|| built_in(state)).into_iter().flatten();
                (
                    list(
                        "function",
                        own.keys().filter(|_| of_user).cloned().chain(built_in).collect(),
                    )?,
                    0,
                )
            }
            Subject::Function(name) => {
                let usages =
                    usages(&name, own, state)?.into_iter().map(|usage| format!("Usage: {usage}"));
                let lines = [format!("Function: {name}")].into_iter().chain(usages);
                (batch(vec![("function_desc", texts(lines.map(Some)))])?, 0)
            }
        };
        Ok(execution.rows(match self.pattern {
            Some(pattern) => matching(&rows, names, &pattern)?,
            None => rows,
        }))
    }
}

/// Spark lists the temporary views with those of any schema.
async fn tables(
    execution: &Execution<'_>,
    schema: Option<String>,
    only_views: bool,
) -> Result<RecordBatch, Error> {
    let (state, has_warehouse) = (execution.state(), execution.session().warehouse.is_some());
    let schema = schema.unwrap_or_else(|| state.config_options().catalog.default_schema.clone());
    let missing = |_| {
        Error::invalid(format!("there is no schema `{schema}`; SHOW SCHEMAS lists those there are"))
    };
    let (tables, mut listed) = (
        state.schema_for_ref(TableReference::partial(&*schema, "any")).map_err(missing)?,
        BTreeSet::new(),
    );
    for name in tables.table_names() {
        let is_view = tables.table_type(&name).await? == Some(TableType::View);
        let is_kept = tables.table(&name).await?.is_some_and(|it| entry_of(&it).is_some());
        listed.extend((is_view || !only_views).then_some((has_warehouse && !is_kept, name)));
    }
    for key in SparkSettings::of(state.config_options()).iter().flat_map(|it| it.views.keys()) {
        match key.split_once('.') {
            None => listed.insert((true, key.clone())),
            Some((own, name)) => own == schema && listed.insert((false, name.into())),
        };
    }
    batch(vec![
        (
            "namespace",
            texts(
                listed
                    .iter()
                    .map(|(is_temporary, _)| Some(if *is_temporary { "" } else { &schema })),
            ),
        ),
        (
            if only_views { "viewName" } else { "tableName" },
            texts(listed.iter().map(|(_, name)| Some(name))),
        ),
        ("isTemporary", Arc::new(BooleanArray::from_iter(listed.iter().map(|it| Some(it.0))))),
    ])
}

fn built_in(state: &SessionState) -> BTreeSet<String> {
    let dialect = Dialect::spark();
    let ours = dialect
        .functions()
        .flat_map(|it| it.names())
        .chain(dialect.aggregates().flat_map(|it| it.names()));
    let hosts = state
        .scalar_functions()
        .keys()
        .chain(state.aggregate_functions().keys())
        .chain(state.window_functions().keys());
    let all = ours.chain(hosts).map(String::as_str).chain(COMPOSED);
    let is_callable =
        |name: &&str| name.starts_with(char::is_alphabetic) && !REFUSED.contains(name);
    all.filter(is_callable).map(str::to_owned).collect()
}

fn usages(name: &str, own: &SqlFunctions, state: &SessionState) -> Result<Vec<String>, Error> {
    if let Some(function) = own.get(name) {
        let parameters: Vec<_> =
            function.parameters.iter().map(|it| format!("{} {}", it.name, it.data_type)).collect();
        return Ok(vec![format!("{name}({}) - {}", parameters.join(", "), function.body)]);
    }
    let (dialect, is_it) = (Dialect::spark(), |names: &[String]| names.iter().any(|it| it == name));
    let scalars = dialect
        .functions()
        .filter(|it| is_it(it.names()))
        .map(|it| format!("{} - {}", it.usage(), it.summary()));
    let aggregates = dialect
        .aggregates()
        .filter(|it| is_it(it.names()))
        .map(|it| format!("{} - {}", it.usage(), it.summary()));
    match scalars.chain(aggregates).collect::<Vec<_>>() {
        ours if !ours.is_empty() => Ok(ours),
        _ if built_in(state).contains(name) => Ok(vec![format!(
            "{name}(...) - As in Spark if that has it, and else as in DataFusion."
        )]),
        _ => Err(Error::invalid(format!(
            "there is no function `{name}`; SHOW FUNCTIONS lists those there are"
        ))),
    }
}

/// The rows in which the `column` matches `pattern`, in any letter case.
fn matching(rows: &RecordBatch, column: usize, pattern: &str) -> Result<RecordBatch, Error> {
    let mut is_kept = BooleanArray::from(vec![false; rows.num_rows()]);
    for alternative in pattern.trim().split('|') {
        let like = alternative
            .replace('\\', r"\\")
            .replace('%', r"\%")
            .replace('_', r"\_")
            .replace('*', "%");
        is_kept = or(&is_kept, &ilike(rows.column(column), &StringArray::new_scalar(like))?)?;
    }
    Ok(filter_record_batch(rows, &is_kept)?)
}
