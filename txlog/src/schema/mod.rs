//! A table's schema: Delta's JSON and its Arrow form, column mapping, and the rules on columns.

pub(crate) mod bloom_filters;
pub(crate) mod clustering;
mod declared;
pub(crate) mod identity;
mod lengths;
pub(crate) mod rules;
mod schema_json;
mod table_schema;
mod types;
pub(crate) mod values;
pub(crate) mod widening;

pub use self::declared::DeclaredColumn;
pub use self::identity::Identity;
pub use self::lengths::{DECLARED_TYPE, Length};
pub use self::rules::RowRule;
pub(crate) use self::rules::{CONSTRAINT_PREFIX, DEFAULT, GENERATION};
pub(crate) use self::schema_json::{Place, SchemaJson};
pub use self::table_schema::{COMMENT, ColumnMapping};
pub(crate) use self::table_schema::{Fault, TableSchema, to_json, type_to_json};
pub(crate) use self::types::primitive;
