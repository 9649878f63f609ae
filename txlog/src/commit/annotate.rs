//! Changes what a table says of itself, which no stored row depends on: comments, defaults and
//! Bloom filters.

use arrow::datatypes::{DataType, Field};
use photic_parquet::same_name;

use super::transaction::Transaction;
use crate::schema::{COMMENT, DEFAULT, bloom_filters};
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

    /// Gives a column a Bloom filter in new files, with this chance of a false positive or a usual one.
    pub fn add_bloom_filter(&mut self, column: &str, false_positives: Option<f64>) -> Result<()> {
        let place = self.field_place(&[column.to_owned()])?;
        let (name, schema) = (&place.names[0], self.schema().clone());
        let data_type = schema.field_with_name(name).map_or(&DataType::Null, Field::data_type);
        // Equal floats can differ in their bits.
        let is_hashed = !data_type.is_nested()
            && !data_type.is_floating()
            && !matches!(data_type, DataType::Boolean | DataType::Null);
        if !is_hashed || self.partition_columns().contains(name) {
            let cause = format!("a Bloom filter on `{name}` would never be used");
            let remedy =
                "choose a column of integers, decimals, strings or times that is no partition";
            return Err(self.invalid(format!("{cause}; {remedy}")));
        }
        if let Some(chance) = false_positives.filter(|&it| !(0.0 < it && it < 1.0)) {
            return Err(self.invalid(format!("fpp = {chance} is no chance; give one such as 0.01")));
        }
        self.drop_bloom_filter(column)?;
        self.edit_columns(|columns, _| {
            *columns.metadata_mut(&place, bloom_filters::ENABLED) = true.into();
            if let Some(chance) = false_positives {
                *columns.metadata_mut(&place, bloom_filters::FALSE_POSITIVES) = chance.into();
            }
            Ok(())
        })
    }

    /// Leaves a column's Bloom filter out of new files.
    pub fn drop_bloom_filter(&mut self, column: &str) -> Result<()> {
        let place = self.field_place(&[column.to_owned()])?;
        self.edit_columns(|columns, _| {
            if let Some(entries) = columns.field_mut(&place)["metadata"].as_object_mut() {
                entries.retain(|key, _| !key.starts_with(bloom_filters::PREFIX));
            }
            Ok(())
        })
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
