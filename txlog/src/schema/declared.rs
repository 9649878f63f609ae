//! A table's columns as its DDL has them.

use serde_json::Value;

use super::identity::{HIGH_WATER_MARK, Identity};
use super::lengths::type_text;
use super::rules::{DEFAULT, GENERATION};
use super::schema_json::SchemaJson;
use super::table_schema::COMMENT;
use crate::Metadata;

/// What was declared of a column. Expressions are in Spark's SQL.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct DeclaredColumn {
    /// Its name.
    pub name: String,
    /// Its type, such as `array<varchar(8)>`.
    pub data_type: String,
    /// Whether it allows NULL.
    pub is_nullable: bool,
    /// Its comment.
    pub comment: Option<String>,
    /// Its value in a row that comes without it.
    pub default: Option<String>,
    /// What it always equals.
    pub generation: Option<String>,
    /// How it numbers new rows.
    pub identity: Option<Identity>,
    /// The last number that it gave out.
    pub high_water_mark: Option<i64>,
}

impl Metadata {
    /// The table's columns. There are none if the schema is not JSON, and no such table opens.
    pub fn declared_columns(&self) -> Vec<DeclaredColumn> {
        let Ok(columns) = SchemaJson::parse(&self.schema_string) else { return Vec::new() };
        let declared = |(path, field): (Vec<&str>, &Value)| {
            let text = |key: &str| field["metadata"][key].as_str().map(str::to_owned);
            (path.len() == 1).then(|| DeclaredColumn {
                name: path[0].to_owned(),
                data_type: type_text(&field["type"]),
                is_nullable: field["nullable"] != false,
                comment: text(COMMENT),
                default: text(DEFAULT),
                generation: text(GENERATION),
                identity: Identity::of(&field["metadata"]),
                high_water_mark: field["metadata"][HIGH_WATER_MARK].as_i64(),
            })
        };
        columns.all().into_iter().filter_map(declared).collect()
    }
}
