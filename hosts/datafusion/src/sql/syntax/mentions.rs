//! The tables and aliases that a statement names.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{ObjectName, Query, Select, SelectItem, VisitorMut};

use super::walk::{CONTINUE, walk};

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
