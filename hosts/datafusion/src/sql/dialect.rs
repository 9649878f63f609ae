//! Whose SQL a session speaks.

use std::any::Any;
use std::str::FromStr;
use std::sync::LazyLock;

use datafusion::common::config::{ConfigEntry, ConfigExtension, ConfigOptions, ExtensionOptions};
use datafusion::common::{Result, config_err};
use photic_expr::{Definition, Dialect, Flavor, Param, TypedExpr};

use super::error::Error;
use crate::embed::error::to_host;

/// The parameter that `now()` is bound to, so that a view does not keep the time of its making.
pub(super) const NOW: usize = usize::MAX;

/// The syntax of a session's statements, and the meaning of their expressions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SqlDialect {
    /// DataFusion's, with Delta's statements added.
    #[default]
    DataFusion,
    /// Spark's, which starts in ANSI mode and in UTC.
    Spark,
}

impl FromStr for SqlDialect {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name.to_lowercase().as_str() {
            "datafusion" => Ok(Self::DataFusion),
            "spark" => Ok(Self::Spark),
            _ => Err(Error::invalid(format!(
                "there is no dialect `{name}`; give spark or datafusion"
            ))),
        }
    }
}

impl SqlDialect {
    pub(super) fn of(options: &ConfigOptions) -> Self {
        if options.extensions.get::<SparkSettings>().is_some() {
            Self::Spark
        } else {
            Self::DataFusion
        }
    }

    /// Makes a new session's `options` those of this dialect.
    pub(super) fn configure(self, options: &mut ConfigOptions) {
        if self == Self::Spark {
            options.extensions.insert(SparkSettings { is_ansi: true });
            options.sql_parser.default_null_ordering = "nulls_min".into();
        }
    }
}

/// The meaning of expressions in a session of Spark's SQL, and None in any other.
pub(super) fn spark(options: &ConfigOptions) -> Result<Option<Dialect>> {
    static FLAVORS: LazyLock<[Dialect; 2]> = LazyLock::new(|| {
        let now = Definition::named("now", "")
            .expands(|binder, _| Ok(TypedExpr::parameter(NOW, binder.timestamp_type())));
        // A statement's names lose their letter case, which a map's keys have.
        let key = Definition::named(".", "")
            .takes([("map", Param::Map), ("key", Param::Text)])
            .expands(|_, _| {
                Err(photic_expr::Error::Unsupported(
                    "a map's key cannot follow a dot; write it as map['key']".into(),
                ))
            });
        let added =
            |flavor| Dialect::of(flavor).with_function(now.clone()).with_function(key.clone());
        [Flavor::SparkLegacy, Flavor::SparkAnsi].map(added)
    });
    let zone = time_zone(options);
    let settings = options.extensions.get::<SparkSettings>();
    settings
        .map(|it| FLAVORS[usize::from(it.is_ansi)].clone().with_time_zone(zone))
        .transpose()
        .map_err(to_host)
}

pub(super) fn time_zone(options: &ConfigOptions) -> &str {
    options.execution.time_zone.as_ref().map_or("UTC", |zone| zone.as_str())
}

/// What `SET spark.…` changes. Only a session of Spark's SQL has them.
#[derive(Clone, Debug)]
struct SparkSettings {
    is_ansi: bool,
}

const ANSI: &str = "sql.ansi.enabled";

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
        match (key, value.to_lowercase().parse()) {
            (ANSI, Ok(is_on)) => self.is_ansi = is_on,
            (ANSI, Err(_)) => {
                return config_err!("spark.{ANSI} cannot be {value}; give true or false");
            }
            _ => {
                return config_err!(
                    "Photic has no setting spark.{key}; set spark.{ANSI} or TIME ZONE"
                );
            }
        }
        Ok(())
    }

    fn entries(&self) -> Vec<ConfigEntry> {
        let description = "Whether an overflow or a bad cast is an error";
        vec![ConfigEntry {
            key: format!("spark.{ANSI}"),
            value: Some(self.is_ansi.to_string()),
            description,
        }]
    }
}
