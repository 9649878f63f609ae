//! The tables and aliases that a statement names.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::execution::SessionState;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{ObjectName, Query, Select, SelectItem, VisitorMut};
use futures::FutureExt;

use super::walk::{CONTINUE, walk};
use crate::sql::error::Error;
use crate::sql::settings::SparkSettings;

/// The tables that `statement` names.
pub(crate) fn relations(statement: &mut Statement) -> Vec<ObjectName> {
    let mut mentions = Mentions::default();
    walk(statement, &mut mentions);
    mentions.relations
}

/// The tables and aliases in a statement.
#[derive(Default)]
pub(crate) struct Mentions {
    pub(crate) relations: Vec<ObjectName>,
    pub(crate) aliases: HashMap<String, String>,
    pub(crate) ctes: HashSet<String>,
}

impl VisitorMut for Mentions {
    type Break = Infallible;

    fn pre_visit_relation(&mut self, relation: &mut ObjectName) -> ControlFlow<Infallible> {
        self.relations.push(relation.clone());
        CONTINUE
    }

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Infallible> {
        let tables = query.with.iter().flat_map(|with| &with.cte_tables);
        self.ctes.extend(tables.map(|table| table.alias.name.value.to_lowercase()));
        CONTINUE
    }

    /// Inner queries are visited first, so the outermost spelling wins.
    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<Infallible> {
        for item in &select.projection {
            if let SelectItem::ExprWithAlias { alias, .. } = item {
                self.aliases.insert(alias.value.to_lowercase(), alias.value.clone());
            }
        }
        CONTINUE
    }
}

pub(crate) fn lower_parts(name: &ObjectName) -> Vec<String> {
    name.0.iter().filter_map(|part| Some(part.as_ident()?.value.to_lowercase())).collect()
}

/// A table's name as the catalog has ours: in lower case.
pub(crate) fn reference(name: &ObjectName) -> Result<TableReference, Error> {
    match &lower_parts(name)[..] {
        [table] => Ok(TableReference::bare(&**table)),
        [schema, table] => Ok(TableReference::partial(&**schema, &**table)),
        [catalog, schema, table] => Ok(TableReference::full(&**catalog, &**schema, &**table)),
        _ => Err(Error::invalid(format!("`{name}` is no table's name; give at most three parts"))),
    }
}

/// The table of this name in the statement's catalogs, if it has one and no view hides that.
pub(crate) fn provider(name: &ObjectName, state: &SessionState) -> Option<Arc<dyn TableProvider>> {
    let is_view = SparkSettings::view_key(state.config_options(), &lower_parts(name)).is_some();
    let name = reference(name).ok().filter(|_| !is_view)?;
    // Ours are in a catalog in memory, which never has to wait.
    state.schema_for_ref(name.clone()).ok()?.table(name.table()).now_or_never()?.ok()?
}
