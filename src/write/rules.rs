//! What new rows must obey beyond their types and NOT NULL.
//!
//! The log holds such rules as SQL, which Photic's core does not parse. A host's [`RuleEvaluator`]
//! does. With none, a table that has such a rule is refused by name before anything is written.

use std::fmt::Debug;
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef};
use photic_kernels::Expr;
use photic_kernels::expr::TypedExpr;
use photic_txlog::{RowRule, Transaction, same_name};

use super::condition::{Condition, evaluate};
use super::{WriteOptions, conform};
use crate::{Error, ErrorKind, Result};

/// Gives meaning to the SQL of a table's CHECK constraints, generated columns and defaults.
pub trait RuleEvaluator: Debug + Send + Sync {
    /// Turns an expression in Spark's SQL into one over `columns`, or says why it cannot. It must
    /// refuse what it would compute unlike Spark, since every writer has to agree.
    fn compile(
        &self,
        sql: &str,
        columns: &SchemaRef,
    ) -> Result<Expr, Box<dyn std::error::Error + Send + Sync>>;
}

/// The default has none, for rows that are in the table already.
#[derive(Default)]
pub(crate) struct Rules {
    /// Columns that another engine would fill in, with the rule by which it would.
    must_be_given: Vec<(String, RowRule)>,
    /// The values of columns that rows may come without, by the column's place.
    fillers: Vec<(usize, TypedExpr)>,
    /// Each says that a generated column has its value.
    equalities: Vec<Demand>,
    demands: Vec<Demand>,
    /// Paths of `varchar` columns, with the most characters in each.
    lengths: Vec<(Vec<String>, usize)>,
}

/// A condition that every row must meet.
pub(crate) struct Demand {
    pub(crate) condition: Condition,
    /// What to say after "a row with ...".
    pub(crate) complaint: String,
}

impl Rules {
    /// The table's rules. `may_set` says whether the change can give a column a value of its own.
    pub(crate) fn new(
        transaction: &mut Transaction,
        options: &WriteOptions,
        may_set: impl Fn(&str) -> bool,
    ) -> Result<Self> {
        let (mut rules, schema, mut adopted) = (Self::default(), transaction.schema(), Vec::new());
        for rule in transaction.rules() {
            let is_idle = matches!(&rule, RowRule::Identity { column, .. } if !may_set(&column[0]));
            if is_idle || rules.adopt(&rule, schema, options)? {
                adopted.push(rule);
            }
        }
        transaction.admit_rows(|rule| adopted.contains(rule))?;
        Ok(rules)
    }

    /// Also demands that every row is one of those that it is to replace.
    pub(super) fn within(mut self, condition: Condition) -> Self {
        let cause = format!("is outside `{}`, which it is to replace", condition.text);
        let complaint = format!("{cause}; leave the row out, or widen the predicate");
        self.demands.push(Demand { condition, complaint });
        self
    }

    fn adopt(
        &mut self,
        rule: &RowRule,
        schema: &SchemaRef,
        options: &WriteOptions,
    ) -> Result<bool> {
        let place = |column: &[String]| match column {
            [name] => schema.index_of(name).ok(),
            _ => None,
        };
        let value_of = |at: usize, expr: Expr| {
            Result::<_>::Ok((at, expr.cast(schema.field(at).data_type().clone()).bind(schema)?))
        };
        match rule {
            RowRule::Check { .. } | RowRule::Invariant { .. } => {
                self.demands.push(Demand::of(rule, schema, options)?);
            }
            RowRule::Generated { column, expression, .. } if let Some(at) = place(column) => {
                let value = compile(rule, expression, schema, options)?;
                let own = Expr::from(TypedExpr::column(at, schema.field(at).data_type().clone()));
                let condition = Condition::new(&own.is_not_distinct_from(value.clone()), schema)?;
                let cause = format!("does not have `{}` = {expression}", column[0]);
                let complaint = format!("{cause}; leave that column out, and it is computed");
                self.equalities.push(Demand { condition, complaint });
                self.fillers.push(value_of(at, value)?);
            }
            RowRule::Default { column, expression, .. } if let Some(at) = place(column) => {
                match compile(rule, expression, schema, options) {
                    Ok(value) => self.fillers.push(value_of(at, value)?),
                    Err(_) => self.must_be_given.push((column[0].clone(), rule.clone())),
                }
            }
            RowRule::Identity { column, allows_explicit_values: true, .. }
                if let [name] = column.as_slice() =>
            {
                self.must_be_given.push((name.clone(), rule.clone()));
            }
            // `char(n)` would have us pad values, and so change them.
            RowRule::Length { column, declared_type, .. }
                if let Some(most) = varchar_length(declared_type) =>
            {
                self.lengths.push((column.clone(), most));
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// `input` in the columns of `schema`, with those that it lacks and that have a rule computed.
    pub(super) fn complete(&self, input: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
        if self.fillers.is_empty() {
            return conform(input, schema);
        }
        let is_missing = |at: &usize| !has_column(input.schema_ref(), schema.field(*at).name());
        let mut missing: Vec<_> = self.fillers.iter().filter(|(at, _)| is_missing(at)).collect();
        // A generated column may read one that takes its default.
        missing.sort_by_key(|(_, value)| !value.columns().is_empty());
        let lenient = |(at, field): (usize, &Arc<Field>)| {
            let is_filled = missing.iter().any(|(filled, _)| *filled == at);
            Field::clone(field).with_nullable(field.is_nullable() || is_filled)
        };
        let lenient: Fields = schema.fields().iter().enumerate().map(lenient).collect();
        let (lenient, mut columns, rows) =
            conform(input, &Schema::new(lenient).into())?.into_parts();
        for (at, value) in missing {
            columns[*at] = evaluate(value, &columns, rows)?;
        }
        let rows = conform(&RecordBatch::try_new(lenient, columns)?, schema)?;
        self.equalities.iter().try_for_each(|demand| demand.check(&rows)).map(|()| rows)
    }

    /// Checks `rows`, which have the table's schema and came with the columns of `given`.
    pub(super) fn check(&self, given: &Schema, rows: &RecordBatch) -> Result<()> {
        for (column, rule) in &self.must_be_given {
            let lacks_identity =
                matches!(rule, RowRule::Identity { .. }) && rows[column.as_str()].null_count() > 0;
            if !has_column(given, column) || lacks_identity {
                return Err(unenforceable(rule, "Photic computes no such values; give them"));
            }
        }
        self.lengths.iter().try_for_each(|(path, most)| check_length(rows, path, *most))?;
        self.demands.iter().try_for_each(|demand| demand.check(rows))
    }
}

impl Demand {
    /// The demand of a CHECK constraint or an invariant.
    pub(crate) fn of(rule: &RowRule, schema: &SchemaRef, options: &WriteOptions) -> Result<Self> {
        let (RowRule::Check { expression: sql, .. } | RowRule::Invariant { expression: sql, .. }) =
            rule
        else {
            unreachable!("other rules are not conditions")
        };
        let condition = Condition::new(&compile(rule, sql, schema, options)?, schema)?;
        let complaint = format!("breaks {rule}; correct the row, or do without the rule");
        Ok(Self { condition, complaint })
    }

    pub(crate) fn check(&self, rows: &RecordBatch) -> Result<()> {
        let read = rows.project(&self.condition.columns)?;
        let failing = !&self.condition.holds(read.columns(), rows.num_rows())?;
        let Some(row) = failing.set_indices().next() else { return Ok(()) };
        let values = match super::describe_row(&read, row)? {
            values if values.is_empty() => values,
            values => format!(" with {values}"),
        };
        Err(Error::invalid(format!("a row{values} {}", self.complaint)))
    }
}

fn compile(rule: &RowRule, sql: &str, schema: &SchemaRef, options: &WriteOptions) -> Result<Expr> {
    let Some(evaluator) = &options.evaluator else {
        return Err(unenforceable(rule, "the write has no evaluator of SQL; give its options one"));
    };
    evaluator.compile(sql, schema).map_err(|why| unenforceable(rule, why))
}

fn unenforceable(rule: &RowRule, why: impl std::fmt::Display) -> Error {
    let feature = rule.feature().map(|it| format!(", of writer feature `{it}`"));
    let message = format!("cannot enforce {rule}{}: {why}", feature.unwrap_or_default());
    Error::new(ErrorKind::Unsupported, message)
}

fn has_column(schema: &Schema, name: &str) -> bool {
    schema.fields().iter().any(|field| same_name(field.name(), name))
}

fn varchar_length(declared_type: &str) -> Option<usize> {
    declared_type.strip_prefix("varchar(")?.strip_suffix(')')?.parse().ok()
}

fn check_length(rows: &RecordBatch, path: &[String], most: usize) -> Result<()> {
    let name = path.join(".");
    let Some(longest) = longest_string(rows, path) else {
        let cause = format!("Photic cannot check that column `{name}` fits varchar({most})");
        return Err(Error::new(ErrorKind::Unsupported, format!("{cause}; use an engine that can")));
    };
    if longest > most {
        let cause =
            format!("column `{name}` is varchar({most}), but a value has {longest} characters");
        return Err(Error::invalid(format!("{cause}; shorten it")));
    }
    Ok(())
}

/// In characters. `None` unless `path` leads through structs to strings.
fn longest_string(rows: &RecordBatch, path: &[String]) -> Option<usize> {
    let (first, rest) = path.split_first()?;
    let mut column = rows.column_by_name(first)?;
    let mut nulls = column.nulls().cloned();
    for member in rest {
        column = column.as_struct_opt()?.column_by_name(member)?;
        nulls = NullBuffer::union(nulls.as_ref(), column.nulls());
    }
    let length = |row| match column.data_type() {
        DataType::Utf8View => Some(column.as_string_view().value(row).chars().count()),
        _ => Some(column.as_string_opt::<i32>()?.value(row).chars().count()),
    };
    let present = (0..column.len()).filter(|&row| nulls.as_ref().is_none_or(|n| n.is_valid(row)));
    present.map(length).try_fold(0, |longest, length| Some(length?.max(longest)))
}
