//! Changes a table's columns and rules, and leaves its files as they are.
//!
//! A column is given by its path of names, outermost first. Inside an array or a map, a path goes
//! through `element`, `key` or `value`.

use arrow::datatypes::{DataType, Field};
use photic_parquet::same_name;
use serde_json::{Value, json};

use super::draft::OldFiles;
use super::transaction::Transaction;
use crate::protocol::{features, properties};
use crate::schema::{
    CONSTRAINT_PREFIX, GENERATION, Place, SchemaJson, clustering, rules, to_json, type_to_json,
    widening,
};
use crate::{ColumnMapping, Length, Metadata, Result, RowRule};

/// Spark's limit. Each further column weakens the skipping on all the others.
const MAX_CLUSTERING_COLUMNS: usize = 4;

impl Transaction {
    /// Adds a column to the struct at `parent`, or with none to the table. It is NULL in old rows.
    pub fn add_column(&mut self, parent: &[String], column: &Field) -> Result<()> {
        let name = column.name();
        if !column.is_nullable() {
            let cause = format!("column `{name}` would be NULL in the old rows");
            return Err(self.invalid(format!("{cause}; add it, fill it, and then set NOT NULL")));
        }
        self.edit_columns(|columns, _| {
            let mut added = to_json(&vec![column.clone()].into())?;
            let members = columns.members_mut(parent)?;
            check_vacant(members, name)?;
            members.push(added["fields"][0].take());
            Ok(())
        })
    }

    /// Renames a column. The table must have column mapping.
    pub fn rename_column(&mut self, path: &[String], name: &str) -> Result<()> {
        let place = self.mapped_column(path, "rename")?;
        self.edit_columns(|columns, metadata| {
            let (old, parent) = place.names.split_last().expect("a column has a name");
            if !same_name(old, name) {
                check_vacant(columns.members_mut(parent)?, name)?;
            }
            columns.field_mut(&place)["name"] = name.into();
            let partitions = metadata.partition_columns.iter_mut();
            partitions
                .filter(|it| parent.is_empty() && *it == old)
                .for_each(|it| *it = name.into());
            Ok(())
        })
    }

    /// Drops a column. The table must have column mapping. The values stay in the files.
    pub fn drop_column(&mut self, path: &[String]) -> Result<()> {
        let place = self.mapped_column(path, "drop")?;
        let shown = place.names.join(".");
        if matches!(&place.names[..], [name] if self.partition_columns().contains(name)) {
            let cause = format!("`{shown}` is a partition column");
            return Err(self.invalid(format!("{cause}; replace the table to lose it")));
        }
        if self.clustering_columns().iter().any(|column| column.starts_with(&place.names)) {
            let cause = format!("the table is clustered by `{shown}`");
            return Err(self.invalid(format!("{cause}; first CLUSTER BY other columns, or NONE")));
        }
        self.edit_columns(|columns, _| {
            let (name, parent) = place.names.split_last().expect("a column has a name");
            let members = columns.members_mut(parent)?;
            members.retain(|member| member["name"] != name.as_str());
            if members.is_empty() {
                return Err(format!("`{shown}` is the last column there; add another first"));
            }
            Ok(())
        })
    }

    /// Puts a column `after` another of the same struct, or else first.
    pub fn move_column(&mut self, path: &[String], after: Option<&str>) -> Result<()> {
        let place = self.field_place(path)?;
        self.edit_columns(|columns, _| {
            let (name, parent) = place.names.split_last().expect("a column has a name");
            let members = columns.members_mut(parent)?;
            let position = |members: &[Value], name: &str| {
                let mut names = members.iter().map(|it| it["name"].as_str().unwrap_or_default());
                names.position(|own| same_name(own, name)).ok_or_else(|| {
                    format!("there is no other column `{name}` to follow; name one, or write FIRST")
                })
            };
            let moved = members.remove(position(members, name)?);
            let at = after.map_or(Ok(0), |other| position(members, other).map(|at| at + 1))?;
            members.insert(at, moved);
            Ok(())
        })
    }

    /// Gives a column a type that holds all its values. The table must have type widening on.
    pub fn widen_column(&mut self, path: &[String], to: &DataType) -> Result<()> {
        let place = self.place(path)?;
        let (shown, from) = (place.names.join("."), self.draft.columns.type_at(&place).clone());
        let to = type_to_json(&shown, to).map_err(|reason| self.invalid(reason))?;
        if from == to {
            return Ok(());
        }
        if to == "string" && Length::of_type(&from).is_some() {
            return self.set_type(&place, to);
        }
        // The text `0.1` in the log would become another number.
        let is_float_partition = from == "float" && self.partition_columns().contains(&shown);
        if is_float_partition || !widening::may_write(&from, &to) {
            let cause = format!("column `{shown}` cannot be widened from {from} to {to}");
            return Err(self.invalid(format!("{cause}; replace the table with a cast of it")));
        }
        if !properties::is_on(self.metadata(), properties::TYPE_WIDENING) {
            return Err(self.needs_property("widen", &shown, properties::TYPE_WIDENING, "true"));
        }
        self.check_unread(&place, "widen")?;
        self.edit_columns(|columns, _| {
            let mut change = json!({"fromType": from, "toType": to});
            if !place.inner.is_empty() {
                change["fieldPath"] = place.inner.join(".").into();
            }
            *columns.type_mut(&place) = to;
            let changes = columns.metadata_mut(&place, widening::CHANGES);
            match changes.as_array_mut() {
                Some(changes) => changes.push(change),
                None => *changes = json!([change]),
            }
            Ok(())
        })
    }

    /// Makes a `char` or `varchar` column a `varchar` that is at least as long.
    pub fn lengthen_column(&mut self, path: &[String], characters: usize) -> Result<()> {
        let (place, to) = (self.place(path)?, Length::Varchar(characters));
        let from = self.draft.columns.type_at(&place);
        if Length::of_type(from).is_none_or(|from| from.characters() > characters) {
            let cause =
                format!("column `{}` cannot be widened from {from} to {to}", path.join("."));
            return Err(self.invalid(format!("{cause}; add a CHECK constraint on its length")));
        }
        self.set_type(&place, to.to_string().into())
    }

    /// For a change that files do not see.
    fn set_type(&mut self, place: &Place, to: Value) -> Result<()> {
        self.edit_columns(|columns, _| {
            *columns.type_mut(place) = to;
            Ok(())
        })
    }

    /// Allows or forbids NULL in a column. If you forbid it, you vouch that no row has one.
    pub fn set_nullable(&mut self, path: &[String], nullable: bool) -> Result<()> {
        let place = self.field_place(path)?;
        self.edit_columns(|columns, _| {
            columns.field_mut(&place)["nullable"] = nullable.into();
            Ok(())
        })
    }

    /// Makes `column` always equal an expression in Spark's SQL. Only a new or replaced table can
    /// gain such a column.
    pub fn set_generated(&mut self, column: &str, expression: &str) -> Result<()> {
        let place = self.place(&[column.to_owned()])?;
        let (column, expression) = (place.names.clone(), expression.to_owned());
        let rule = RowRule::Generated { column, expression: expression.clone() };
        if self.rules().contains(&rule) {
            return Ok(());
        }
        if self.base.is_some() && !self.replaces_table {
            let cause = format!("column `{}` exists, so it cannot be generated", place.names[0]);
            return Err(self.invalid(format!("{cause}; replace the table")));
        }
        if rules::reads_clock(&expression) {
            let cause = format!("generated column `{}` reads the clock", place.names[0]);
            return Err(
                self.invalid(format!("{cause}, so no later check could pass; give its value"))
            );
        }
        self.edit_columns(|columns, _| {
            *columns.metadata_mut(&place, GENERATION) = expression.into();
            Ok(())
        })?;
        let rules = self.rules();
        let generated = rules.iter().filter_map(|rule| match rule {
            RowRule::Generated { column, expression } => Some((column.join("."), expression)),
            _ => None,
        });
        for (name, _) in generated.clone() {
            if let Some((reader, _)) = generated.clone().find(|(_, it)| rules::names(it, &name)) {
                let cause = format!("generated column `{reader}` reads generated column `{name}`");
                return Err(self.invalid(format!("{cause}; compute it from the others")));
            }
        }
        Ok(())
    }

    /// Adds a CHECK constraint, in Spark's SQL. You vouch that the rows which stay meet it.
    pub fn add_constraint(&mut self, name: &str, expression: &str) -> Result<()> {
        let mut metadata = self.metadata().clone();
        let key = format!("{CONSTRAINT_PREFIX}{}", name.to_lowercase());
        if let Some((_, old)) = metadata.configuration.iter().find(|(it, _)| same_name(it, &key)) {
            let cause = format!("there is a constraint `{name}` already ({old})");
            return Err(self.invalid(format!("{cause}; drop it, or choose another name")));
        }
        metadata.configuration.insert(key, expression.to_owned());
        self.set_metadata(metadata)
    }

    /// Drops a CHECK constraint, and returns whether there was one of this name.
    pub fn drop_constraint(&mut self, name: &str) -> Result<bool> {
        let (mut metadata, key) = (self.metadata().clone(), format!("{CONSTRAINT_PREFIX}{name}"));
        metadata.configuration.retain(|other, _| !same_name(other, &key));
        let was_there = metadata != *self.metadata();
        self.set_metadata(metadata).map(|()| was_there)
    }

    /// Chooses the columns that OPTIMIZE clusters by. With none, it only compacts.
    pub fn cluster_by(&mut self, columns: &[Vec<String>]) -> Result<()> {
        if columns.len() > MAX_CLUSTERING_COLUMNS {
            let cause = format!("a table has at most {MAX_CLUSTERING_COLUMNS} clustering columns");
            return Err(self.invalid(format!("{cause}; keep those that filters use most")));
        }
        if !columns.is_empty() && !self.partition_columns().is_empty() {
            return Err(self.invalid("a table is partitioned or clustered, not both; choose one"));
        }
        let mut physical = Vec::new();
        for column in columns {
            let names = self.place(column)?.names;
            let (logical, stored) = (self.schema().fields(), self.physical_schema().fields());
            match clustering::translate(&names, logical, stored) {
                Some((path, to)) if has_bounds(to) && !physical.contains(&path) => {
                    physical.push(path);
                }
                _ => {
                    let cause = format!("cannot cluster by `{}`", names.join("."));
                    let remedy = "give distinct columns of numbers, dates, times or strings";
                    return Err(self.invalid(format!("{cause}; {remedy}")));
                }
            }
        }
        if !physical.is_empty() && !features::has(self.protocol(), "clustering") {
            self.add_feature("clustering")?;
        }
        if features::has(self.protocol(), "clustering") {
            self.write_clustering(clustering::to_json(&physical));
        }
        Ok(())
    }

    /// The paths of the columns that the table will be clustered by.
    pub fn clustering_columns(&self) -> Vec<Vec<String>> {
        let written = self.changes.domains.get(clustering::DOMAIN);
        let json = written.map(|it| it.configuration.as_str()).or(self.domain(clustering::DOMAIN));
        clustering::columns(json, &self.draft.schema)
    }

    /// The physical paths of the columns to keep statistics on, if the table lists them. Those that it
    /// is clustered by are among them.
    pub fn statistics_columns(&self) -> Option<Vec<Vec<String>>> {
        let (logical, stored) = (self.schema().fields(), self.physical_schema().fields());
        let listed =
            self.metadata().statistics_columns()?.into_iter().chain(self.clustering_columns());
        let physical = |path: Vec<String>| {
            clustering::translate(&self.place(&path).ok()?.names, logical, stored).map(|it| it.0)
        };
        Some(listed.filter_map(physical).collect())
    }

    pub(super) fn write_clustering(&mut self, json: String) {
        self.changes.domains.remove(clustering::DOMAIN);
        if self.domain(clustering::DOMAIN) != Some(&json) {
            self.write_domain(clustering::DOMAIN, json, false);
        }
    }

    pub(super) fn edit_columns(
        &mut self,
        edit: impl FnOnce(&mut SchemaJson, &mut Metadata) -> Result<(), String>,
    ) -> Result<()> {
        let (mut columns, mut metadata) = (self.draft.columns.clone(), self.metadata().clone());
        edit(&mut columns, &mut metadata).map_err(|reason| self.invalid(reason))?;
        if columns == self.draft.columns {
            return Ok(());
        }
        metadata.schema_string = columns.to_schema_string();
        self.redefine(self.draft.changed(metadata, OldFiles::Stay))
    }

    fn place(&self, path: &[String]) -> Result<Place> {
        self.draft.columns.find(path).map_err(|reason| self.invalid(reason))
    }

    pub(super) fn field_place(&self, path: &[String]) -> Result<Place> {
        let place = self.place(path)?;
        if !place.inner.is_empty() {
            let cause = format!("`{}` is a part of an array or a map", path.join("."));
            return Err(self.invalid(format!("{cause}; name a column or a struct's field")));
        }
        Ok(place)
    }

    /// A column that files do not know by its name, and that nothing else names.
    fn mapped_column(&self, path: &[String], verb: &str) -> Result<Place> {
        let place = self.field_place(path)?;
        if self.draft.schema.mapping == ColumnMapping::None {
            let column = place.names.join(".");
            return Err(self.needs_property(verb, &column, properties::COLUMN_MAPPING, "name"));
        }
        self.check_unread(&place, verb).map(|()| place)
    }

    /// These features cannot be taken back, so they are never turned on unasked.
    fn needs_property(&self, verb: &str, column: &str, key: &str, value: &str) -> crate::Error {
        self.invalid(format!(
            "to {verb} `{column}` takes a feature that some engines cannot read; \
             first SET TBLPROPERTIES ('{key}' = '{value}')"
        ))
    }

    fn check_unread(&self, place: &Place, verb: &str) -> Result<()> {
        let shown = place.names.join(".");
        let name = &place.names[place.names.len() - place.inner.len() - 1];
        let reads = |expression: &str| rules::names(expression, name);
        let reader = self.rules().into_iter().find_map(|rule| match rule {
            RowRule::Check { name, expression } if reads(&expression) => {
                Some(format!("constraint `{name}`"))
            }
            RowRule::Generated { column, expression }
            | RowRule::Invariant { column, expression }
                if reads(&expression) =>
            {
                Some(format!("the rule of column `{}`", column.join(".")))
            }
            _ => None,
        });
        let leads_through = |listed: &Vec<String>| {
            listed.len() >= place.names.len()
                && listed.iter().zip(&place.names).all(|(a, b)| same_name(a, b))
        };
        let indexed = self.metadata().statistics_columns();
        let property = indexed.filter(|list| verb != "widen" && list.iter().any(leads_through));
        match reader.or(property.map(|_| format!("the property {}", properties::STATS_COLUMNS))) {
            Some(reader) => Err(self.invalid(format!(
                "cannot {verb} `{shown}`, which {reader} reads; drop that first"
            ))),
            None => Ok(()),
        }
    }
}

fn check_vacant(members: &[Value], name: &str) -> Result<(), String> {
    let mut names = members.iter().filter_map(|member| member["name"].as_str());
    match names.find(|taken| same_name(taken, name)) {
        Some(taken) => Err(format!("there is a column `{taken}` already; choose another name")),
        None => Ok(()),
    }
}

/// Whether every engine keeps a minimum and a maximum of this type.
fn has_bounds(data_type: &DataType) -> bool {
    data_type.is_numeric() || data_type.is_temporal() || data_type.is_string()
}
