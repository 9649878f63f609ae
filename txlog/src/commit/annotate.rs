//! Changes what a table says of itself, which no stored row depends on: comments and defaults.

use photic_parquet::same_name;

use super::transaction::Transaction;
use crate::schema::{COMMENT, DEFAULT};
use crate::{Metadata, Result, RowRule};

impl Transaction {
    /// Gives the table a comment, or takes it away.
    pub fn set_description(&mut self, text: Option<&str>) -> Result<()> {
        let description = text.map(str::to_owned);
        if description == self.metadata().description {
            return Ok(());
        }
        self.set_metadata(Metadata { description, ..self.metadata().clone() })
    }

    /// Gives a column a comment, or takes it away.
    pub fn set_comment(&mut self, path: &[String], text: Option<&str>) -> Result<()> {
        self.annotate(path, COMMENT, text)
    }

    /// Gives a column a default in Spark's SQL, or takes it away. Only new rows get it.
    pub fn set_default(&mut self, column: &str, expression: Option<&str>) -> Result<()> {
        let is_computed = |rule: &RowRule| {
            matches!(rule, RowRule::Generated { column: own, .. } | RowRule::Identity { column: own, .. }
                if same_name(&own[0], column))
        };
        if expression.is_some() && self.rules().iter().any(is_computed) {
            let cause = format!("column `{column}` is generated, so it cannot have a default");
            return Err(self.invalid(format!("{cause}; leave that out")));
        }
        self.annotate(&[column.to_owned()], DEFAULT, expression)
    }

    fn annotate(&mut self, path: &[String], key: &str, text: Option<&str>) -> Result<()> {
        let place = self.field_place(path)?;
        self.edit_columns(|columns, _| {
            match text {
                Some(text) => *columns.metadata_mut(&place, key) = text.into(),
                None => {
                    columns.field_mut(&place)["metadata"].as_object_mut().map(|it| it.remove(key));
                }
            }
            Ok(())
        })
    }
}
