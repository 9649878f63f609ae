//! Whose SQL a session speaks.

use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use datafusion::catalog::{
    CatalogProvider, CatalogProviderList, MemoryCatalogProvider, MemoryCatalogProviderList,
};
use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::execution::SessionState;
use photic_expr::{Definition, Dialect, Flavor, TypedExpr};

use super::error::Error;
use super::settings::{Meanings, SparkSettings};
use crate::embed::error::to_host;

/// The parameter that `now()` is bound to, so that a view does not keep the time of its making.
pub(super) const NOW: usize = usize::MAX;

/// The syntax of a session's statements, and the meaning of their expressions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SqlDialect {
    /// Spark's, which starts in ANSI mode and in UTC.
    #[default]
    Spark,
    /// DataFusion's, with Delta's statements added.
    DataFusion,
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
        SparkSettings::of(options).map_or(Self::DataFusion, |_| Self::Spark)
    }

    /// Makes `state` that of a session in this dialect. Its tables stay in the default schema.
    pub(super) fn configure(self, state: &mut SessionState) {
        let (catalog, schema, nulls) = match self {
            Self::Spark => ("spark_catalog", "default", "nulls_min"),
            Self::DataFusion => ("datafusion", "public", "nulls_max"),
        };
        let (old, catalogs) = (state.catalog_list().clone(), MemoryCatalogProviderList::new());
        let (own, tables) = (MemoryCatalogProvider::new(), state.schema_for_ref("any"));
        let options = state.config_mut().options_mut();
        for name in
            old.catalog_names().into_iter().filter(|it| *it != options.catalog.default_catalog)
        {
            old.catalog(&name).and_then(|other| catalogs.register_catalog(name, other));
        }
        // Neither can fail: a session has its default schema, and a catalog in memory takes any.
        let _ = tables.and_then(|tables| own.register_schema(schema, tables));
        catalogs.register_catalog(catalog.into(), Arc::new(own));

        options.catalog.default_catalog = catalog.into();
        options.catalog.default_schema = schema.into();
        options.sql_parser.default_null_ordering = nulls.into();
        options.extensions.insert(SparkSettings::new(self == Self::Spark));
        state.register_catalog_list(Arc::new(catalogs));
    }
}

/// The meaning of expressions in a session of Spark's SQL, and None in any other.
pub(super) fn spark(options: &ConfigOptions) -> Result<Option<Dialect>> {
    SparkSettings::of(options).map(|_| spark_with(&meanings(options))).transpose()
}

pub(super) fn spark_with(meanings: &Meanings) -> Result<Dialect> {
    static FLAVORS: LazyLock<[Dialect; 2]> = LazyLock::new(|| {
        let now = Definition::named("now", "")
            .expands(|binder, _| Ok(TypedExpr::parameter(NOW, binder.timestamp_type())));
        [Flavor::SparkLegacy, Flavor::SparkAnsi]
            .map(|it| Dialect::of(it).with_function(now.clone()))
    });
    FLAVORS[usize::from(meanings.is_ansi)]
        .clone()
        .with_time_zone(&meanings.time_zone)
        .map_err(to_host)
}

pub(super) fn meanings(options: &ConfigOptions) -> Meanings {
    let is_ansi = SparkSettings::of(options).is_none_or(|it| it.is_ansi);
    Meanings { is_ansi, time_zone: time_zone(options).into() }
}

pub(super) fn time_zone(options: &ConfigOptions) -> &str {
    options.execution.time_zone.as_ref().map_or("UTC", |zone| zone.as_str())
}
