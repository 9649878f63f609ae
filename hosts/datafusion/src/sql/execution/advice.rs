//! What a user most likely meant, where a name or a quote is not what it seems.

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::sqlparser::tokenizer::Token;
use photic::txlog::same_name;
use photic_formats::FileFormat;

use super::state::Execution;
use crate::sql::error::Error;

impl Execution<'_> {
    /// Keeps the strings that `sql` has in double quotes, which other dialects would take for names.
    pub(in crate::sql) fn watch_quotes(&mut self, sql: &str) {
        if self.spark().is_some() && sql.contains('"') {
            let tokens = photic_sql::tokenizer(sql).tokenize().unwrap_or_default();
            self.double_quoted.extend(tokens.into_iter().filter_map(|token| match token {
                Token::DoubleQuotedString(text) => Some(text),
                _ => None,
            }));
        }
    }

    /// Says so if one of those is the name of a column that `plan` could read.
    pub(super) fn note_quotes(&mut self, plan: &LogicalPlan) {
        if self.double_quoted.is_empty() {
            return;
        }
        let _ = plan.apply_with_subqueries(|node| {
            for column in node.inputs().iter().flat_map(|it| it.schema().fields()) {
                let alike = self.double_quoted.extract_if(.., |it| same_name(it, column.name()));
                if let Some(text) = alike.last() {
                    let name = text.replace('`', "``");
                    self.notes.push(format!("{text:?} is a string; write the column as `{name}`"));
                }
            }
            Ok(TreeNodeRecursion::Continue)
        });
    }

    /// `error`, with a better remedy if it is of a missing table whose cause can be told.
    pub(super) fn advised(&self, error: Error) -> Error {
        let Some(name) = error.missing_table() else { return error };
        let default = &self.state.config_options().catalog.default_catalog;
        let (name, mut known) = (name.trim_start_matches(&format!("{default}.")), Vec::new());
        if let Some(catalog) = self.state.catalog_list().catalog(default) {
            for schema in catalog.schema_names() {
                let tables = catalog.schema(&schema).into_iter().flat_map(|it| it.table_names());
                known.extend(tables.map(|table| format!("{schema}.{table}")));
            }
        }
        known.extend(self.spark().iter().flat_map(|it| it.views.keys().cloned()));
        let namesake = known.iter().find(|it| it.ends_with(&format!(".{name}")));
        let remedy = match (namesake, &self.session.warehouse) {
            (Some(whole), _) => format!("`{whole}` is in another schema"),
            _ if FileFormat::of_file_name(name).is_some() => "put a path in single quotes".into(),
            _ if !known.is_empty() => return error,
            (_, Some(it)) => {
                format!("the warehouse {} has no tables, so check its path", it.location())
            }
            (_, None) => "this session has no warehouse, and has been given no table".into(),
        };
        error.with_remedy(remedy)
    }
}
