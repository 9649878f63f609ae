//! ```sql
//! DESCRIBE [TABLE] [EXTENDED] name [column]
//! DESCRIBE [QUERY] query
//! SHOW COLUMNS {IN | FROM} name
//! SHOW CREATE TABLE name
//! SHOW PARTITIONS name
//! SHOW TBLPROPERTIES name [(key)]
//! ```
//!
//! Spark's statements about one table, with the columns that it gives them.

use std::collections::BTreeMap;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Fields;
use datafusion::sql::sqlparser::ast::{
    Distinct, Expr, Ident, ObjectName, OrderBy, OrderByKind, Query, SelectItem,
};
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use photic::Table;
use photic::txlog::same_name;
use photic_expr::type_name;
use photic_integrations::warehouse::Entry;

use super::ddl;
use super::properties::parse_key;
use super::results::of_texts;
use crate::sql::error::Error;
use crate::sql::execution::Execution;
use crate::sql::rows::Rows;
use crate::sql::syntax::build::{select_all, select_of};
use crate::sql::syntax::words::{
    Parsed, is_at_end, is_word, parse_any, parse_list, parse_word, parse_words,
};
use crate::sql::tables::DeltaTable;

pub(crate) enum DescribeTable {
    OfQuery(Box<Query>),
    OfTable(ObjectName, Aspect),
}

pub(crate) enum Aspect {
    Columns { is_extended: bool },
    Column(String),
    Names,
    Definition,
    Partitions,
    Properties { key: Option<String> },
}

/// A column's name, type and comment.
type Line = [Option<String>; 3];

const HEADINGS: [&str; 3] = ["col_name", "data_type", "comment"];

impl DescribeTable {
    pub(super) fn parse(parser: &mut Parser) -> Parsed<Self> {
        if parse_any(parser, &["DESCRIBE", "DESC"]).is_some() {
            return Self::parse_describe(parser).map(Some);
        }
        let starts =
            |parser: &mut Parser, words: &[&str]| parse_words(parser, &[&["SHOW"], words].concat());
        let aspect = match () {
            () if starts(parser, &["COLUMNS", "IN"]) || starts(parser, &["COLUMNS", "FROM"]) => {
                Aspect::Names
            }
            () if starts(parser, &["CREATE", "TABLE"]) => Aspect::Definition,
            () if starts(parser, &["PARTITIONS"]) => Aspect::Partitions,
            () if starts(parser, &["TBLPROPERTIES"]) => Aspect::Properties { key: None },
            () => return Ok(None),
        };
        let name = parser.parse_object_name(false)?;
        Ok(Some(Self::OfTable(
            name,
            match aspect {
                Aspect::Properties { .. } if !is_at_end(parser) => {
                    Aspect::Properties { key: parse_list(parser, parse_key)?.pop() }
                }
                other => other,
            },
        )))
    }

    fn parse_describe(parser: &mut Parser) -> Result<Self, Error> {
        // Any of these words by itself is a table's name.
        let parse_option = |parser: &mut Parser, words: &[&str]| {
            matches!(parser.peek_nth_token_ref(1).token, Token::Word(_) | Token::LParen)
                && parse_any(parser, words).is_some()
        };
        let is_query = ["SELECT", "WITH", "VALUES", "FROM"]
            .iter()
            .any(|it| is_word(&parser.peek_token_ref().token, it));
        if is_query || parse_option(parser, &["QUERY"]) {
            return Ok(Self::OfQuery(parser.parse_query()?));
        }
        parse_word(parser, "TABLE");
        let is_extended = parse_option(parser, &["EXTENDED", "FORMATTED"]);
        let name = parser.parse_object_name(false)?;
        Ok(Self::OfTable(
            name,
            match is_at_end(parser) {
                true => Aspect::Columns { is_extended },
                false => Aspect::Column(parser.parse_identifier()?.value),
            },
        ))
    }

    pub(super) async fn run(self, execution: &mut Execution<'_>) -> Result<Rows, Error> {
        let (name, aspect) = match self {
            Self::OfTable(name, aspect) => (name, aspect),
            Self::OfQuery(query) => {
                let columns = lines_of(&columns_of(query, execution).await?);
                return Ok(execution.rows(of_texts(HEADINGS, &columns)?));
            }
        };
        if matches!(aspect, Aspect::Definition)
            && let Some(text) = kept_view(&name, execution).await?
        {
            return Ok(execution.rows(of_texts(["createtab_stmt"], &[[Some(text)]])?));
        }
        execution.open_to_read(&name).await?;
        let of_columns =
            matches!(aspect, Aspect::Columns { .. } | Aspect::Column(_) | Aspect::Names);
        let (table, mut lines) = match DeltaTable::named(&name, execution.state()) {
            Ok(named) => {
                let table = execution.version_of(&named).await?;
                let declared = table.snapshot().metadata().declared_columns().into_iter();
                (
                    Some(table),
                    declared.map(|it| [Some(it.name), Some(it.data_type), it.comment]).collect(),
                )
            }
            Err(_) if of_columns => {
                (None, lines_of(&columns_of(select_all(name.clone())?, execution).await?))
            }
            Err(error) => return Err(error),
        };
        let rows = match (aspect, table) {
            (Aspect::Names, _) => {
                of_texts(["col_name"], &Vec::from_iter(lines.into_iter().map(|[name, ..]| [name])))
            }
            (Aspect::Column(wanted), _) => {
                let [_, data_type, comment] = line_of(&lines, &wanted).ok_or_else(|| {
                    Error::invalid(format!(
                        "`{name}` has no column `{wanted}`; DESCRIBE it to list them"
                    ))
                })?;
                let facts = HEADINGS
                    .iter()
                    .zip([Some(wanted), data_type, comment])
                    .map(|(fact, value)| [Some((*fact).into()), value.or(Some("NULL".into()))]);
                of_texts(["info_name", "info_value"], &facts.collect::<Vec<_>>())
            }
            (Aspect::Columns { is_extended }, Some(table)) => {
                lines.extend(layout(&table, &lines));
                lines.extend(if is_extended { details(&name, &table) } else { Vec::new() });
                of_texts(HEADINGS, &lines)
            }
            (Aspect::Definition, Some(table)) => {
                of_texts(["createtab_stmt"], &[[Some(ddl::of(&name, &table))]])
            }
            (Aspect::Partitions, Some(table)) => {
                return execution.query(partitions(name, &table)?).await;
            }
            (Aspect::Properties { key }, Some(table)) => properties(&name, &table, key),
            (_, None) => of_texts(HEADINGS, &lines),
        };
        Ok(execution.rows(rows?))
    }
}

async fn columns_of(query: Box<Query>, execution: &mut Execution<'_>) -> Result<Fields, Error> {
    Ok(execution.query(query).await?.schema().fields().clone())
}

fn lines_of(columns: &Fields) -> Vec<Line> {
    columns
        .iter()
        .map(|it| [Some(it.name().clone()), Some(type_name(it.data_type())), None])
        .collect()
}

fn line_of(lines: &[Line], column: &str) -> Option<Line> {
    lines.iter().find(|[name, ..]| name.as_ref().is_some_and(|it| same_name(it, column))).cloned()
}

fn line(label: &str, value: impl Into<String>) -> Line {
    [label.into(), value.into(), String::new()].map(Some)
}

/// The section of partition or clustering columns, if there are any.
fn layout(table: &Table, columns: &[Line]) -> Vec<Line> {
    let snapshot = table.snapshot();
    let (title, names) = match snapshot.clustering_columns() {
        paths if paths.is_empty() => {
            ("# Partition Information", snapshot.partition_columns().to_vec())
        }
        paths => ("# Clustering Information", paths.iter().map(|path| path.join(".")).collect()),
    };
    let heading =
        [line(title, ""), ["# col_name", "data_type", "comment"].map(|it| Some(it.into()))];
    let lines = names.iter().map(|name| line_of(columns, name).unwrap_or_else(|| line(name, "")));
    heading.into_iter().filter(|_| !names.is_empty()).chain(lines).collect()
}

fn details(name: &ObjectName, table: &Table) -> Vec<Line> {
    let (snapshot, metadata) = (table.snapshot(), table.snapshot().metadata());
    let properties: Vec<_> =
        all_properties(table).iter().map(|(key, value)| format!("{key}={value}")).collect();
    let mut lines = vec![
        line("", ""),
        line("# Detailed Table Information", ""),
        line("Name", name.to_string()),
        line("Type", "EXTERNAL"),
    ];
    lines.extend(metadata.description.as_ref().map(|text| line("Comment", text)));
    lines.extend([line("Location", snapshot.location().to_string()), line("Provider", "delta")]);
    lines.push(line("Table Properties", format!("[{}]", properties.join(","))));
    lines
}

/// With the protocol's versions and features, as Spark lists them.
fn all_properties(table: &Table) -> BTreeMap<String, String> {
    let (mut all, protocol) =
        (table.snapshot().metadata().configuration.clone(), table.snapshot().protocol());
    all.insert("delta.minReaderVersion".into(), protocol.min_reader_version.to_string());
    all.insert("delta.minWriterVersion".into(), protocol.min_writer_version.to_string());
    all.extend(
        protocol
            .writer_features
            .iter()
            .flatten()
            .map(|it| (format!("delta.feature.{it}"), "supported".into())),
    );
    all
}

fn properties(name: &ObjectName, table: &Table, key: Option<String>) -> Result<RecordBatch, Error> {
    let mut all = all_properties(table);
    if let Some(key) = key {
        let value = all
            .remove(&key)
            .unwrap_or_else(|| format!("Table {name} does not have property: {key}"));
        all = [(key, value)].into();
    }
    of_texts(
        ["key", "value"],
        &Vec::from_iter(all.into_iter().map(|(key, value)| [Some(key), Some(value)])),
    )
}

/// A query of the values of the partition columns.
fn partitions(name: ObjectName, table: &Table) -> Result<Box<Query>, Error> {
    let columns = table.snapshot().partition_columns();
    if columns.is_empty() {
        return Err(Error::invalid(format!("`{name}` is not partitioned; name a table that is")));
    }
    let mut query = select_all(name)?;
    query.order_by =
        Some(OrderBy { kind: OrderByKind::All(Default::default()), interpolate: None });
    let select = select_of(&mut query);
    select.distinct = Some(Distinct::Distinct);
    select.projection = columns
        .iter()
        .map(|it| SelectItem::UnnamedExpr(Expr::Identifier(Ident::with_quote('"', it))))
        .collect();
    Ok(query)
}

/// The statement that makes the warehouse's view of this name, if it has one.
async fn kept_view(name: &ObjectName, execution: &Execution<'_>) -> Result<Option<String>, Error> {
    let Some((warehouse, kept)) = execution.session().kept_name(name, execution.state()) else {
        return Ok(None);
    };
    let names = warehouse.names().await?;
    let Some(Entry::View(view)) = names.entries().get(&kept) else { return Ok(None) };
    let aliases: Vec<_> =
        view.aliases.iter().map(|it| Ident::with_quote('`', it).to_string()).collect();
    let aliases =
        if aliases.is_empty() { String::new() } else { format!(" ({})", aliases.join(", ")) };
    Ok(Some(format!("CREATE VIEW {name}{aliases} AS {}", view.sql)))
}
