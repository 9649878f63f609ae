//! What a session of Spark's SQL keeps besides its tables: settings, variables, functions and views.
//!
//! They are among DataFusion's options, so each statement has a copy, which the binder can reach.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::common::config::{ConfigEntry, ConfigExtension, ConfigOptions, ExtensionOptions};
use datafusion::common::{Result, ScalarValue};
use datafusion::prelude::SessionContext;
use datafusion::sql::sqlparser::ast::{DataType, Expr, Ident};

use crate::embed::error::{cannot_run, invalid};

const ANSI: &str = "sql.ansi.enabled";

/// The starts of the settings that tune Spark and change no answer. They are taken, to no effect.
const TUNING: [&str; 8] = [
    "databricks.delta.autoCompact.",
    "databricks.delta.optimizeWrite.",
    "databricks.io.cache.",
    "sql.adaptive.",
    "sql.autoBroadcastJoinThreshold",
    "sql.codegen.",
    "sql.files.maxPartitionBytes",
    "sql.shuffle.partitions",
];

#[derive(Clone, Debug, Default)]
pub(super) struct SparkSettings {
    /// DataFusion cannot take an extension away, so one that is not in use says so.
    is_in_use: bool,
    pub(super) is_ansi: bool,
    pub(super) user: Option<String>,
    /// By their names in lower case.
    pub(super) variables: BTreeMap<String, Arc<Variable>>,
    /// The values of one statement's markers, in either dialect: `name` for `:name`, and `1` for the first `?`.
    pub(super) parameters: BTreeMap<String, ScalarValue>,
    pub(super) functions: SqlFunctions,
    /// The temporary ones by their names, which hide any table's, and the others as `schema.name`.
    pub(super) views: SqlFunctions,
}

#[derive(Clone, Debug)]
pub(super) struct Variable {
    pub(super) default: Expr,
    pub(super) value: ScalarValue,
}

/// By their names in lower case.
pub(super) type SqlFunctions = BTreeMap<String, Arc<SqlFunction>>;

/// A view is one that gives a table and has no parameters.
#[derive(Debug)]
pub(super) struct SqlFunction {
    pub(super) parameters: Vec<Parameter>,
    /// That of a table function is a subquery.
    pub(super) body: Expr,
    pub(super) gives_table: bool,
    /// As they were when it was defined.
    pub(super) meanings: Meanings,
}

#[derive(Debug)]
pub(super) struct Parameter {
    pub(super) name: Ident,
    pub(super) data_type: DataType,
    pub(super) default: Option<Expr>,
}

/// The settings that change what an expression gives.
#[derive(Clone, Debug)]
pub(super) struct Meanings {
    pub(super) is_ansi: bool,
    pub(super) time_zone: String,
}

impl SparkSettings {
    pub(super) fn new(is_in_use: bool) -> Self {
        Self { is_in_use, is_ansi: true, ..Self::default() }
    }

    /// None unless the session speaks Spark's SQL.
    pub(super) fn of(options: &ConfigOptions) -> Option<&Self> {
        options.extensions.get::<Self>().filter(|it| it.is_in_use)
    }

    pub(super) fn of_mut(options: &mut ConfigOptions) -> Option<&mut Self> {
        options.extensions.get_mut::<Self>()
    }

    pub(super) fn parameter<'a>(
        options: &'a ConfigOptions,
        marker: &str,
    ) -> Option<&'a ScalarValue> {
        options.extensions.get::<Self>()?.parameters.get(&marker.get(1..)?.to_lowercase())
    }

    /// The key of the view that `name` stands for, if it is one's.
    pub(super) fn view_key(options: &ConfigOptions, name: &[String]) -> Option<String> {
        let (views, defaults) = (&Self::of(options)?.views, &options.catalog);
        let keys = match name {
            [own] => vec![own.clone(), format!("{}.{own}", defaults.default_schema)],
            [catalog, rest @ ..] if name.len() == 3 && *catalog == defaults.default_catalog => {
                vec![rest.join(".")]
            }
            _ => vec![name.join(".")],
        };
        keys.into_iter().find(|key| views.contains_key(key))
    }

    /// Changes those of a session, for its later statements.
    pub(super) fn change(context: &SessionContext, change: impl FnOnce(&mut Self)) {
        Self::of_mut(context.state_ref().write().config_mut().options_mut()).map(change);
    }
}

impl ConfigExtension for SparkSettings {
    const PREFIX: &'static str = "spark";
}

impl ExtensionOptions for SparkSettings {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn as_any_mut(&mut self) -> &mut dyn Any {
        self
    }

    fn cloned(&self) -> Box<dyn ExtensionOptions> {
        Box::new(self.clone())
    }

    fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let is_tuning = |start: &&str| key.to_lowercase().starts_with(&start.to_lowercase());
        if !self.is_in_use {
            return Err(invalid(format!(
                "spark.{key} is a setting of Spark's SQL; choose that dialect"
            )));
        } else if key == ANSI {
            let misfit = |_| invalid(format!("spark.{ANSI} cannot be {value}; give true or false"));
            self.is_ansi = value.to_lowercase().parse().map_err(misfit)?;
        } else if !TUNING.iter().any(is_tuning) {
            let remedy = match &*key.to_lowercase() {
                "sql.sources.partitionoverwritemode" if value.eq_ignore_ascii_case("static") => {
                    return Ok(());
                }
                "sql.sources.partitionoverwritemode" => {
                    "name the partitions, with PARTITION (column = value) or REPLACE WHERE"
                }
                "databricks.delta.schema.automerge.enabled" => "write MERGE WITH SCHEMA EVOLUTION",
                _ => "leave it out if the script does not rely on it",
            };
            return Err(cannot_run(format!(
                "Photic has no setting spark.{key} = {value}; {remedy}"
            )));
        }
        Ok(())
    }

    fn entries(&self) -> Vec<ConfigEntry> {
        let description = "Whether an overflow or a bad cast is an error";
        let value = Some(self.is_ansi.to_string());
        let ansi = ConfigEntry { key: format!("spark.{ANSI}"), value, description };
        Vec::from_iter(self.is_in_use.then_some(ansi))
    }
}
