//! Changes a table's definition, in one commit that rewrites no file.

use arrow::datatypes::{DataType, Field};
use futures::TryStreamExt;
use photic_operators::{Expr, col, lit};
use photic_txlog::{Operation, RowRule, Transaction, same_name};
use serde_json::json;

use super::{iceberg_compat, row_counts};
use crate::constraints::{Demand, conform, set_default};
use crate::write::Counts;
use crate::{ColumnPath, Error, Result, Table, WriteOptions, Written};

/// Changes to a table's columns, rules and properties. They are made in order, all or none.
///
/// A column is given by its name, or by a list of names that lead into structs. Inside an array or
/// a map, the list goes through `element`, `key` or `value`.
///
/// ```
/// # use photic::Alter;
/// # use photic::arrow::datatypes::{DataType, Field};
/// let tidied = Alter::new()
///     .set_property("delta.columnMapping.mode", "name")
///     .rename_column("town", "city")
///     .add_column(Field::new("country", DataType::Utf8, true))
///     .drop_column(["address", "fax"]);
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Alter(Vec<Step>);

#[derive(Debug, Clone)]
enum Step {
    Add(Vec<String>, Field),
    Rename(Vec<String>, String),
    Drop(Vec<String>),
    Widen(Vec<String>, DataType),
    Lengthen(Vec<String>, usize),
    Nullable(Vec<String>, bool),
    Move(Vec<String>, Option<String>),
    Comment(Vec<String>, Option<String>),
    Default(String, Option<String>),
    Describe(Option<String>),
    AddConstraint(String, String),
    DropConstraint(String, bool),
    ClusterBy(Vec<Vec<String>>),
    Set(String, String),
    Unset(String),
    AddBloomFilter(String, Option<f64>),
    DropBloomFilter(String),
    DropBloomFilters,
}

impl Alter {
    /// No changes yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a column, which is NULL in the existing rows.
    pub fn add_column(self, column: Field) -> Self {
        self.then(Step::Add(Vec::new(), column))
    }

    /// Adds a field to the struct `parent`.
    pub fn add_field(self, parent: impl Into<ColumnPath>, field: Field) -> Self {
        self.then(Step::Add(parent.into().0, field))
    }

    /// Renames a column. The table must have `delta.columnMapping.mode`.
    pub fn rename_column(self, column: impl Into<ColumnPath>, name: impl Into<String>) -> Self {
        self.then(Step::Rename(column.into().0, name.into()))
    }

    /// Drops a column. The table must have `delta.columnMapping.mode`.
    pub fn drop_column(self, column: impl Into<ColumnPath>) -> Self {
        self.then(Step::Drop(column.into().0))
    }

    /// Gives a column a wider type. The table must have `delta.enableTypeWidening`.
    pub fn widen_column(self, column: impl Into<ColumnPath>, to: DataType) -> Self {
        self.then(Step::Widen(column.into().0, to))
    }

    /// Makes a `char` or `varchar` column a `varchar` that is at least as long. To lift its limit,
    /// [widen](Self::widen_column) it to a string.
    pub fn lengthen_column(self, column: impl Into<ColumnPath>, characters: usize) -> Self {
        self.then(Step::Lengthen(column.into().0, characters))
    }

    /// Allows NULL in a column, or forbids it after checking the existing rows.
    pub fn set_nullable(self, column: impl Into<ColumnPath>, nullable: bool) -> Self {
        self.then(Step::Nullable(column.into().0, nullable))
    }

    /// Puts a column `after` another of the same struct, or else first.
    pub fn move_column(self, column: impl Into<ColumnPath>, after: Option<String>) -> Self {
        self.then(Step::Move(column.into().0, after))
    }

    /// Gives a column a comment, or takes it away.
    pub fn set_column_comment(self, column: impl Into<ColumnPath>, text: Option<String>) -> Self {
        self.then(Step::Comment(column.into().0, text))
    }

    /// Gives a column a default in Spark's SQL, or takes it away. The existing rows do not change.
    pub fn set_default(self, column: impl Into<String>, sql: Option<String>) -> Self {
        self.then(Step::Default(column.into(), sql))
    }

    /// Gives the table a comment, or takes it away.
    pub fn set_comment(self, text: Option<String>) -> Self {
        self.then(Step::Describe(text))
    }

    /// Adds a CHECK constraint in Spark's SQL, after checking the existing rows.
    pub fn add_constraint(self, name: impl Into<String>, sql: impl Into<String>) -> Self {
        self.then(Step::AddConstraint(name.into(), sql.into()))
    }

    /// Drops a CHECK constraint, which must exist.
    pub fn drop_constraint(self, name: impl Into<String>) -> Self {
        self.then(Step::DropConstraint(name.into(), true))
    }

    /// Drops a CHECK constraint if there is one of this name.
    pub fn drop_constraint_if_exists(self, name: impl Into<String>) -> Self {
        self.then(Step::DropConstraint(name.into(), false))
    }

    /// Chooses up to four columns for [`Table::optimize`] to cluster by, or none.
    pub fn cluster_by(self, columns: impl IntoIterator<Item = impl Into<ColumnPath>>) -> Self {
        self.then(Step::ClusterBy(columns.into_iter().map(|column| column.into().0).collect()))
    }

    /// Sets a property. A `delta.` one must be known to Photic, and well formed.
    pub fn set_property(self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.then(Step::Set(key.into(), value.into()))
    }

    /// Removes a property, if it is set.
    pub fn unset_property(self, key: impl Into<String>) -> Self {
        self.then(Step::Unset(key.into()))
    }

    /// Gives a column a Bloom filter in new files, by which a search for some values skips row groups.
    /// The chance of a false positive is 0.01 unless it is given.
    pub fn add_bloom_filter(self, column: impl Into<String>, false_positives: Option<f64>) -> Self {
        self.then(Step::AddBloomFilter(column.into(), false_positives))
    }

    /// Leaves a column's Bloom filter out of new files.
    pub fn drop_bloom_filter(self, column: impl Into<String>) -> Self {
        self.then(Step::DropBloomFilter(column.into()))
    }

    /// The same for every column.
    pub fn drop_bloom_filters(self) -> Self {
        self.then(Step::DropBloomFilters)
    }

    fn then(mut self, step: Step) -> Self {
        self.0.push(step);
        self
    }
}

pub(crate) async fn run(table: &Table, alter: &Alter, options: &WriteOptions) -> Result<Written> {
    options.check_no_definition()?;
    let mut transaction = Transaction::begin(table.snapshot())?;
    for (at, step) in alter.0.iter().enumerate() {
        step.apply(&mut transaction, options)?;
        if matches!(step, Step::AddConstraint(..) | Step::Nullable(_, false)) {
            if alter.0[..at].iter().any(Step::reshapes) {
                let cause = "a rule cannot be checked on columns that the same change has altered";
                return Err(Error::invalid(format!("{cause}; add it in a change of its own")));
            }
            transaction.read_all();
            step.check_old_rows(table, &transaction, options).await?;
        }
    }
    iceberg_compat::check(table, &transaction).await?;
    row_counts::fill_in(&mut transaction, table.snapshot().location()).await?;
    let mut names = alter.0.iter().map(Step::name);
    let name = names.next().filter(|&first| names.all(|name| name == first));
    let changes: Vec<_> = alter.0.iter().map(Step::describe).collect();
    let operation = Operation::new(name.unwrap_or("ALTER TABLE"))
        .with_parameter("changes", json!(changes).to_string());
    Written::commit(table, transaction, operation, Counts::default(), options).await
}

impl Step {
    fn apply(&self, table: &mut Transaction, options: &WriteOptions) -> Result<()> {
        match self {
            Self::Add(parent, column) => table.add_column(parent, column)?,
            Self::Rename(column, name) => table.rename_column(column, name)?,
            Self::Drop(column) => table.drop_column(column)?,
            Self::Widen(column, to) => table.widen_column(column, to)?,
            Self::Lengthen(column, to) => table.lengthen_column(column, *to)?,
            Self::Nullable(column, nullable) => table.set_nullable(column, *nullable)?,
            Self::Move(column, after) => table.move_column(column, after.as_deref())?,
            Self::Comment(column, text) => table.set_comment(column, text.as_deref())?,
            Self::Default(column, Some(sql)) => {
                set_default(table, column, sql, options.rule_evaluator())?
            }
            Self::Default(column, None) => table.set_default(column, None)?,
            Self::Describe(text) => table.set_description(text.as_deref())?,
            Self::AddConstraint(name, sql) => table.add_constraint(name, sql)?,
            Self::DropConstraint(name, must_exist) => {
                if !table.drop_constraint(name)? && *must_exist {
                    let remedy = "DESCRIBE DETAIL lists them among the properties";
                    return Err(Error::invalid(format!(
                        "there is no constraint `{name}`; {remedy}"
                    )));
                }
            }
            Self::ClusterBy(columns) => table.cluster_by(columns)?,
            Self::Set(key, value) => table.set_property(key, value)?,
            Self::Unset(key) => table.unset_property(key)?,
            Self::AddBloomFilter(column, chance) => table.add_bloom_filter(column, *chance)?,
            Self::DropBloomFilter(column) => table.drop_bloom_filter(column)?,
            Self::DropBloomFilters => {
                for (column, _) in table.metadata().bloom_filters() {
                    table.drop_bloom_filter(&column)?;
                }
            }
        }
        Ok(())
    }

    fn reshapes(&self) -> bool {
        matches!(
            self,
            Self::Add(..) | Self::Rename(..) | Self::Drop(_) | Self::Widen(..) | Self::Move(..)
        )
    }

    /// Checks the rows of `table` against the rule that this step has given to `altered`.
    async fn check_old_rows(
        &self,
        table: &Table,
        altered: &Transaction,
        options: &WriteOptions,
    ) -> Result<()> {
        let (rows, executor) = (table.query().await?, &options.executor);
        if let Self::Nullable(path, _) = self {
            let mut columns = altered.schema().fields().iter();
            let at = columns.position(|column| same_name(column.name(), &path[0]));
            let column = altered.schema().project(at.as_slice())?.into();
            let mut batches = executor.run(&rows.project([col(&path[0])])?)?;
            while let Some(batch) = batches.try_next().await? {
                conform(&batch, &column).map_err(|_| {
                    let cause = format!("`{}` is NULL in some rows", path.join("."));
                    Error::invalid(format!("{cause}; update or delete them first"))
                })?;
            }
            return Ok(());
        }
        let is_new = |rule: &RowRule| match (rule, self) {
            (RowRule::Check { name, .. }, Self::AddConstraint(new, _)) => same_name(name, new),
            _ => false,
        };
        let rule = altered.rules().into_iter().find(is_new).expect("the step has added it");
        let demand = Demand::of(&rule, table.schema(), options.rule_evaluator())?;
        let fails = !Expr::from(demand.condition.expr.clone()).coalesce(lit(false));
        let first: Vec<_> = executor.run(&rows.filter(fails)?.limit(1)?)?.try_collect().await?;
        first.iter().try_for_each(|row| demand.check(row))
    }

    /// Spark's name for such a change.
    fn name(&self) -> &'static str {
        match self {
            Self::Add(..) => "ADD COLUMNS",
            Self::Rename(..) => "RENAME COLUMN",
            Self::Drop(_) => "DROP COLUMNS",
            Self::Widen(..) | Self::Lengthen(..) | Self::Nullable(..) => "CHANGE COLUMN",
            Self::Move(..) | Self::Comment(..) | Self::Default(..) => "CHANGE COLUMN",
            Self::AddConstraint(..) => "ADD CONSTRAINT",
            Self::DropConstraint(..) => "DROP CONSTRAINT",
            Self::ClusterBy(_) => "CLUSTER BY",
            Self::Set(..) | Self::Describe(_) => "SET TBLPROPERTIES",
            Self::Unset(_) => "UNSET TBLPROPERTIES",
            Self::AddBloomFilter(..) | Self::DropBloomFilter(_) | Self::DropBloomFilters => {
                "CHANGE COLUMN"
            }
        }
    }

    fn describe(&self) -> String {
        match self {
            Self::Add(parent, new) => {
                format!("add {}", [parent, &[new.name().clone()][..]].concat().join("."))
            }
            Self::Rename(column, name) => format!("rename {} to {name}", column.join(".")),
            Self::Drop(column) => format!("drop {}", column.join(".")),
            Self::Widen(column, to) => format!("widen {} to {to}", column.join(".")),
            Self::Lengthen(column, to) => format!("widen {} to varchar({to})", column.join(".")),
            Self::Nullable(column, true) => format!("allow NULL in {}", column.join(".")),
            Self::Nullable(column, false) => format!("forbid NULL in {}", column.join(".")),
            Self::Move(column, Some(other)) => format!("put {} after {other}", column.join(".")),
            Self::Move(column, None) => format!("put {} first", column.join(".")),
            Self::Comment(column, _) => format!("comment on {}", column.join(".")),
            Self::Default(column, Some(sql)) => format!("default {column} to {sql}"),
            Self::Default(column, None) => format!("drop the default of {column}"),
            Self::Describe(_) => "comment on the table".to_owned(),
            Self::AddConstraint(name, sql) => format!("add constraint {name}: {sql}"),
            Self::DropConstraint(name, _) => format!("drop constraint {name}"),
            Self::ClusterBy(columns) => {
                format!(
                    "cluster by ({})",
                    Vec::from_iter(columns.iter().map(|it| it.join("."))).join(", ")
                )
            }
            Self::Set(key, value) => format!("set {key} = {value}"),
            Self::Unset(key) => format!("unset {key}"),
            Self::AddBloomFilter(column, _) => format!("add a Bloom filter on {column}"),
            Self::DropBloomFilter(column) => format!("drop the Bloom filter on {column}"),
            Self::DropBloomFilters => "drop every Bloom filter".to_owned(),
        }
    }
}
