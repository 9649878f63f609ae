//! What new rows must obey beyond their types and NOT NULL.
//!
//! The log holds such rules as SQL, which a [`RuleEvaluator`] compiles. A table with a rule that it
//! cannot compile is refused by name before anything is written.
//!
//! An update is held only to the rules whose inputs it sets. The row met the others when it was
//! written, perhaps in another time zone than ours, so to compute them again could change it.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef};
use photic_expr::{Expr, TypedExpr};
use photic_txlog::{DeclaredColumn, Length, RowRule, Transaction, same_name};

use super::condition::{Condition, describe_row, evaluate};
use super::conform::conform;
use super::evaluator::RuleEvaluator;
use crate::read::{map_strings, pad};
use crate::{Error, ErrorKind, Result};

/// The entry in a field's metadata by which an update says that it has not set the column.
const KEPT: &str = "__photic_kept";

/// The default has none, for rows that are in the table already.
#[derive(Default)]
pub(crate) struct Rules {
    /// Columns that another engine would fill in, with the rule by which it would.
    must_be_given: Vec<(String, RowRule)>,
    /// The values of columns that rows may come without, by the column's place.
    fillers: Vec<(usize, TypedExpr)>,
    /// Each says that the generated column at this place has its value.
    equalities: Vec<(usize, Demand)>,
    demands: Vec<Demand>,
    sized: Vec<SizedColumn>,
}

/// A column that is, or has within it, a `char` or a `varchar`.
struct SizedColumn {
    place: usize,
    lengths: Vec<(Vec<String>, Length)>,
    /// Spark gives a rule the stored value, so one that a rule reads is stored as it was given.
    is_padded: bool,
}

/// A condition that every row must meet.
pub(crate) struct Demand {
    pub(crate) condition: Condition,
    /// What to say after "a row with ...".
    pub(crate) complaint: String,
}

impl Rules {
    /// Those of the table's rules that the change `may_break`.
    pub(crate) fn new(
        transaction: &mut Transaction,
        evaluator: &dyn RuleEvaluator,
        may_break: impl Fn(&RowRule) -> bool,
    ) -> Result<Self> {
        let (mut rules, schema, mut adopted) = (Self::default(), transaction.schema(), Vec::new());
        let (all, declared) = (transaction.rules(), transaction.metadata().declared_columns());
        for rule in &all {
            if !may_break(rule) || rules.adopt(rule, (schema, &declared), evaluator)? {
                adopted.push(rule);
            }
        }
        for column in &mut rules.sized {
            let path = [schema.field(column.place).name().clone()];
            column.is_padded = !all.iter().any(|rule| {
                matches!(rule, RowRule::Generated { column, .. } if *column == path)
                    || rule.expression_naming(&path).is_some()
            });
        }
        transaction.admit_rows(|rule| adopted.contains(&rule))?;
        Ok(rules)
    }

    /// Also demands that every row is one of those that it is to replace.
    pub(crate) fn within(mut self, condition: Condition) -> Self {
        let cause = format!("is outside `{}`, which it is to replace", condition.text);
        let complaint = format!("{cause}; leave the row out, or widen the predicate");
        self.demands.push(Demand { condition: condition.as_read(), complaint });
        self
    }

    fn adopt(
        &mut self,
        rule: &RowRule,
        (schema, declared): (&SchemaRef, &[DeclaredColumn]),
        evaluator: &dyn RuleEvaluator,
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
                self.demands.push(Demand::of(rule, schema, evaluator)?);
            }
            RowRule::Generated { column, expression, .. } if let Some(at) = place(column) => {
                let mut value = compile(rule, expression, schema, evaluator)?;
                if *schema.field(at).data_type() == DataType::Float32 {
                    // Spark computes `f * 3` as a float or as a double, by its version.
                    value = value.cast(DataType::Float32);
                }
                let own = Expr::from(TypedExpr::column(at, schema.field(at).data_type().clone()));
                let condition = Condition::new(&own.is_not_distinct_from(value.clone()), schema)?;
                let cause = format!("does not have `{}` = {expression}", column[0]);
                let complaint = format!("{cause}; leave that column out, and it is computed");
                self.equalities.push((at, Demand { condition, complaint }));
                self.fillers.push(value_of(at, value)?);
            }
            RowRule::Default { column, expression, .. } if let Some(at) = place(column) => {
                match compile(rule, expression, schema, evaluator) {
                    Ok(value) => self.fillers.push(value_of(at, value)?),
                    Err(_) => self.must_be_given.push((column[0].clone(), rule.clone())),
                }
            }
            // The pipeline numbers the rows, one batch after another.
            RowRule::Identity { column, .. }
                if declared
                    .iter()
                    .any(|it| *column == [it.name.clone()] && it.identity.is_some()) => {}
            RowRule::Length { column, .. } if let Some(at) = place(&column[..1]) => {
                let lengths = Length::all_in(schema.field(at));
                if lengths.is_empty() {
                    return Ok(false);
                }
                self.sized.retain(|other| other.place != at);
                self.sized.push(SizedColumn { place: at, lengths, is_padded: false });
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// `input` in the columns of `schema`, with those that it lacks and that have a rule computed,
    /// and its strings fitted to their lengths.
    pub(crate) fn complete(&self, input: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
        let rows = self.fill(input, schema)?;
        if self.sized.is_empty() {
            return Ok(rows);
        }
        let mut columns = rows.columns().to_vec();
        for sized in &self.sized {
            let (at, name) = (sized.place, schema.field(sized.place).name());
            if !is_kept(input.schema_ref(), name) {
                columns[at] = sized.fit(name, &columns[at])?;
            }
        }
        Ok(RecordBatch::try_new(schema.clone(), columns)?)
    }

    fn fill(&self, input: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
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
        let is_new = |at: usize| !is_kept(input.schema_ref(), schema.field(at).name());
        let mut equalities = self.equalities.iter().filter(|(at, _)| is_new(*at));
        equalities.try_for_each(|(_, demand)| demand.check(&rows)).map(|()| rows)
    }

    /// Checks `rows`, which have the table's schema and came with the columns of `given`.
    pub(crate) fn check(&self, given: &Schema, rows: &RecordBatch) -> Result<()> {
        for (column, rule) in &self.must_be_given {
            if !has_column(given, column) {
                return Err(unenforceable(rule, "Photic computes no such values; give them"));
            }
        }
        let is_kept = |&at: &usize| is_kept(given, rows.schema_ref().field(at).name());
        let is_new = |read: &[usize]| read.is_empty() || !read.iter().all(is_kept);
        let mut demands = self.demands.iter().filter(|it| is_new(&it.condition.columns));
        demands.try_for_each(|demand| demand.check(rows))
    }
}

impl SizedColumn {
    /// `values` as they are to be stored, unless one is too long.
    fn fit(&self, name: &str, values: &ArrayRef) -> Result<ArrayRef> {
        self.lengths.iter().try_fold(values.clone(), |values, (path, length)| {
            let mut longest = 0;
            let fitted = map_strings(&values, path, &mut |strings| {
                let views = cast(strings, &DataType::Utf8View)?;
                let texts = views.as_string_view().iter().flatten();
                let suspects = texts.filter(|text| text.len() > length.characters());
                longest = suspects.map(|text| text.chars().count()).max().unwrap_or(0);
                match *length {
                    Length::Char(width) if self.is_padded => pad(strings, width),
                    _ => Ok(strings.clone()),
                }
            })?;
            if longest > length.characters() {
                let name = path.iter().fold(name.to_owned(), |all, part| format!("{all}.{part}"));
                let cause =
                    format!("column `{name}` is {length}, but a value has {longest} characters");
                return Err(Error::invalid(format!("{cause}; shorten it")));
            }
            Ok(fitted)
        })
    }
}

impl Demand {
    /// The demand of a CHECK constraint or an invariant.
    pub(crate) fn of(
        rule: &RowRule,
        schema: &SchemaRef,
        evaluator: &dyn RuleEvaluator,
    ) -> Result<Self> {
        let (RowRule::Check { expression: sql, .. } | RowRule::Invariant { expression: sql, .. }) =
            rule
        else {
            unreachable!("other rules are not conditions")
        };
        let condition = Condition::new(&compile(rule, sql, schema, evaluator)?, schema)?;
        let complaint = format!("breaks {rule}; correct the row, or do without the rule");
        Ok(Self { condition, complaint })
    }

    pub(crate) fn check(&self, rows: &RecordBatch) -> Result<()> {
        let read = rows.project(&self.condition.columns)?;
        let failing = !&self.condition.holds(read.columns(), rows.num_rows())?;
        let Some(row) = failing.set_indices().next() else { return Ok(()) };
        let values = match describe_row(&read, row)? {
            values if values.is_empty() => values,
            values => format!(" with {values}"),
        };
        Err(Error::invalid(format!("a row{values} {}", self.complaint)))
    }
}

fn compile(
    rule: &RowRule,
    sql: &str,
    schema: &SchemaRef,
    evaluator: &dyn RuleEvaluator,
) -> Result<Expr> {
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

/// Whether what `rule` computes can change with the value at `path`.
pub(crate) fn depends_on(
    rule: &RowRule,
    path: &[String],
    schema: &SchemaRef,
    evaluator: &dyn RuleEvaluator,
) -> bool {
    let Some(sql) = rule.expression_naming(path) else { return false };
    // The name may be a keyword there, as in `CAST(ts AS DATE)`.
    let bound = compile(rule, sql, schema, evaluator).ok().and_then(|it| it.bind(schema).ok());
    bound.is_none_or(|it| {
        it.columns().iter().any(|&at| same_name(schema.field(at).name(), &path[0]))
    })
}

/// `column`, marked as one whose values an update leaves as they are stored.
pub(crate) fn as_kept(mut column: Field) -> Field {
    column.metadata_mut().insert(KEPT.to_owned(), String::new());
    column
}

pub(crate) fn is_kept(input: &Schema, column: &str) -> bool {
    input.fields().iter().any(|it| it.name() == column && it.metadata().contains_key(KEPT))
}
