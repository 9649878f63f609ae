//! What a write's options say of a table that it creates or replaces.

use std::collections::BTreeMap;

use arrow::datatypes::Schema;
use photic_txlog::{Identity, RowRule, Snapshot, Transaction, same_name};

use crate::constraints::{RuleEvaluator, set_default};
use crate::{Error, Result};

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Definition {
    pub(crate) partition_by: Vec<String>,
    pub(crate) cluster_by: Vec<Vec<String>>,
    pub(crate) properties: BTreeMap<String, String>,
    /// Names, and expressions in Spark's SQL.
    pub(crate) constraints: Vec<(String, String)>,
    pub(crate) generated: Vec<(String, String)>,
    pub(crate) defaults: Vec<(String, String)>,
    pub(crate) identities: Vec<(String, Identity)>,
    pub(crate) comment: Option<String>,
}

impl Definition {
    /// This, with what `table` has wherever it is silent and the columns of `schema` allow.
    pub(crate) fn or_that_of(&self, table: &Snapshot, schema: &Schema) -> Self {
        let mut all = self.clone();
        let is_there = |name: &String| schema.fields().iter().any(|it| same_name(it.name(), name));
        if self.partition_by.is_empty() && self.cluster_by.is_empty() {
            all.partition_by = table.partition_columns().to_vec();
            all.partition_by.retain(is_there);
            all.cluster_by = table.clustering_columns();
            all.cluster_by.retain(|path| is_there(&path[0]));
        }
        let mut old = table.metadata().configuration.clone();
        old.retain(|key, _| !self.properties.keys().any(|new| new.eq_ignore_ascii_case(key)));
        all.properties.extend(old);
        all.comment = all.comment.or_else(|| table.metadata().description.clone());
        all
    }

    /// Adds all that starting `transaction` has not.
    pub(crate) fn add_rules(
        &self,
        transaction: &mut Transaction,
        evaluator: &dyn RuleEvaluator,
    ) -> Result<()> {
        transaction.set_description(self.comment.as_deref())?;
        self.generated.iter().try_for_each(|(name, sql)| transaction.set_generated(name, sql))?;
        self.identities.iter().try_for_each(|(name, it)| transaction.set_identity(name, *it))?;
        for (column, sql) in &self.defaults {
            set_default(transaction, column, sql, evaluator)?;
        }
        self.constraints
            .iter()
            .try_for_each(|(name, sql)| transaction.add_constraint(name, sql))?;
        Ok(transaction.cluster_by(&self.cluster_by)?)
    }

    /// Options may repeat the definition of a table that exists, but say no more.
    pub(crate) fn check_same(&self, snapshot: &Snapshot) -> Result<()> {
        let location = snapshot.location();
        let refuse =
            |cause| Err(Error::invalid(format!("{cause}; leave it out, or alter the table")));
        let dotted = |paths: &[Vec<String>]| paths.iter().map(|path| path.join(".")).collect();
        let layouts: [(_, Vec<_>, Vec<_>); 2] = [
            ("partitioned", self.partition_by.clone(), snapshot.partition_columns().to_vec()),
            ("clustered", dotted(&self.cluster_by), dotted(&snapshot.clustering_columns())),
        ];
        for (how, given, actual) in layouts {
            let same = given.len() == actual.len()
                && given.iter().zip(&actual).all(|(a, b)| same_name(a, b));
            if !given.is_empty() && !same {
                let cause = format!("{location} is {how} by {actual:?}, not {given:?}");
                return Err(Error::invalid(format!("{cause}; leave it out, or replace the table")));
            }
        }
        // Delta's own properties are stored in their usual spelling, whichever was given.
        let has = |key: &str, value: &str| {
            let is_deltas = key.to_ascii_lowercase().starts_with("delta.");
            let same = |a: &str, b: &str| a == b || is_deltas && a.eq_ignore_ascii_case(b);
            snapshot.metadata().configuration.iter().any(|(k, v)| same(k, key) && same(v, value))
        };
        if let Some((key, value)) = self.properties.iter().find(|(key, value)| !has(key, value)) {
            return refuse(format!("{location} lacks the property {key}={value}"));
        }
        if self.comment.is_some() && self.comment != snapshot.metadata().description {
            return refuse(format!("{location} has another comment"));
        }
        let declared = snapshot.metadata().declared_columns();
        for (name, identity) in &self.identities {
            if !declared
                .iter()
                .any(|it| same_name(&it.name, name) && it.identity == Some(*identity))
            {
                return refuse(format!("{location} lacks that identity column `{name}`"));
            }
        }
        for (given, sql) in self.constraints.iter().chain(&self.generated).chain(&self.defaults) {
            let is_it = |rule: &RowRule| match rule {
                RowRule::Check { name, expression, .. } => {
                    same_name(name, given) && expression == sql
                }
                RowRule::Generated { column, expression, .. }
                | RowRule::Default { column, expression, .. } => {
                    same_name(&column[0], given) && expression == sql
                }
                _ => false,
            };
            if !Transaction::begin(snapshot)?.rules().iter().any(is_it) {
                return refuse(format!("{location} lacks the rule `{given}` ({sql})"));
            }
        }
        Ok(())
    }
}
