//! Puts a query's values into a table's columns, without changing one.
//!
//! DataFusion's own `INSERT` casts, and so stores 1.9 as 1. The writer takes only values of the
//! column's kind that survive the cast. But SQL spells a float as a decimal, a date as text, and an
//! instant with no zone, so those are brought to the column's kind here, and as strictly.
//! Before that, a dialect's [`Policy`] may cast them.

use std::collections::HashSet;
use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, ListArray, MapArray, PrimitiveArray, RecordBatch, StructArray,
    new_null_array,
};
use datafusion::arrow::compute::kernels::cast_utils::parse_decimal;
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, Field, FieldRef, Fields, Float32Type,
    Float64Type, Int64Type, Schema, TimeUnit, TimestampMicrosecondType,
};
use datafusion::common::Result as HostResult;
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use datafusion::sql::sqlparser::ast::{Expr, Ident, Query, SelectItem, SetExpr};
use photic::txlog::same_name;
use photic_formats::{parse_date, parse_timestamp};

use super::assignment_policy::Policy;
use super::error::Error;
use crate::sql::syntax::build::call;

/// The columns of `batch` under the names of `columns`, ready for the writer.
pub(super) fn by_position(
    batch: &RecordBatch,
    columns: &Fields,
    policy: &Policy,
) -> Result<RecordBatch, Error> {
    check_count(batch.num_columns(), columns)?;
    let adapt = |(values, to): (&ArrayRef, &FieldRef)| {
        Ok((
            to.name().clone(),
            adapt(to.name(), &policy.apply(values, to.data_type())?, to.data_type())?,
            true,
        ))
    };
    let adapted: Result<Vec<_>, Error> = batch.columns().iter().zip(columns).map(adapt).collect();
    Ok(RecordBatch::try_from_iter_with_nullable(adapted?)?)
}

/// `batch` with its last columns ready for the writer to put into `columns`.
pub(super) fn at_the_end(
    batch: &RecordBatch,
    columns: &[Field],
    policy: &Policy,
) -> Result<RecordBatch, Error> {
    let mut arrays = batch.columns().to_vec();
    for (values, to) in arrays.iter_mut().rev().zip(columns.iter().rev()) {
        *values = adapt(to.name(), &policy.apply(values, to.data_type())?, to.data_type())?;
    }
    Ok(RecordBatch::try_from_iter_with_nullable(arrays.into_iter().map(|it| ("", it, true)))?)
}

/// `values` in exactly the type of `column`.
pub(super) fn value(
    values: &ArrayRef,
    column: &FieldRef,
    policy: &Policy,
) -> Result<ArrayRef, Error> {
    let schema = Arc::new(Schema::new([column.clone()]));
    let given = RecordBatch::try_from_iter_with_nullable([("", values.clone(), true)])?;
    Ok(photic::host::conform(&by_position(&given, schema.fields(), policy)?, &schema)?
        .column(0)
        .clone())
}

/// Makes each cell of a `VALUES` list take its column's type by itself, and gives the functions
/// that do it. A type that is common to the rows would be one more cast, and a careless one.
///
/// Spark does find one, and that shows in text: `(1), (2.5)` stores `1.0`. So there its rule is kept.
pub(super) fn cell_by_cell(
    query: &mut Query,
    columns: &Fields,
    policy: &Policy,
) -> Result<Vec<Arc<ScalarUDF>>, Error> {
    let values = match &mut *query.body {
        SetExpr::Values(values) => values,
        SetExpr::Query(inner) => return cell_by_cell(inner, columns, policy),
        _ => return Ok(Vec::new()),
    };
    let function = |(at, column): (usize, &FieldRef)| {
        let signature = Signature::any(1, Volatility::Immutable);
        Arc::new(
            Assign {
                name: format!("assign {at}"),
                column: column.clone(),
                policy: policy.clone(),
                signature,
            }
            .into(),
        )
    };
    let functions: Vec<Arc<ScalarUDF>> = columns.iter().enumerate().map(function).collect();
    for row in &mut values.rows {
        check_count(row.content.len(), columns)?;
        let cells = row.content.drain(..).zip(&functions).zip(columns);
        let assigned = cells.map(|((cell, function), column)| {
            let shows_common_type = *policy != Policy::Strict && column.data_type().is_string();
            if shows_common_type { cell } else { call(function.name(), [cell]) }
        });
        row.content = assigned.collect();
    }
    Ok(functions)
}

/// Names the items of each `SELECT` by position, where two could have one name. DataFusion refuses
/// `SELECT 0, 0`, though an insert has no use for the names.
pub(super) fn name_by_position(query: &mut SetExpr) {
    match query {
        SetExpr::Query(inner) => name_by_position(&mut inner.body),
        SetExpr::SetOperation { left, right, .. } => {
            name_by_position(left);
            name_by_position(right);
        }
        SetExpr::Select(select) => {
            let mut names = HashSet::new();
            for (at, item) in select.projection.iter_mut().enumerate() {
                let SelectItem::UnnamedExpr(expr) = item else { continue };
                // ORDER BY may need a column under its own name.
                let column = match expr {
                    Expr::Identifier(name) => Some(&*name),
                    Expr::CompoundIdentifier(parts) => parts.last(),
                    _ => None,
                };
                if column.is_none_or(|name| !names.insert(name.value.to_lowercase())) {
                    let alias = Ident::with_quote('"', format!("item {}", at + 1));
                    *item = SelectItem::ExprWithAlias { expr: expr.clone(), alias };
                }
            }
        }
        _ => {}
    }
}

fn check_count(given: usize, columns: &Fields) -> Result<(), Error> {
    if given == columns.len() {
        return Ok(());
    }
    let names: Vec<_> = columns.iter().map(|column| column.name().as_str()).collect();
    let cause = format!("a row has {given} values for {} columns", names.len());
    Err(Error::invalid(format!("{cause} ({}); give one for each, or list them", names.join(", "))))
}

/// Brings `values` to the kind of `to` at every depth, where SQL spells that kind another way.
fn adapt(name: &str, values: &ArrayRef, to: &DataType) -> Result<ArrayRef, Error> {
    use DataType::*;
    let from = values.data_type();
    let column = Column { name, values, to };
    let like = |field: &FieldRef, values: &ArrayRef| {
        Arc::new(Field::clone(field).with_data_type(values.data_type().clone()))
    };
    Ok(match (from, to) {
        _ if from == to => values.clone(),
        (Dictionary(_, plain), _) => adapt(name, &cast(values, plain)?, to)?,
        (List(element), List(wanted)) => {
            let (_, offsets, elements, nulls) = values.as_list::<i32>().clone().into_parts();
            let elements = adapt(&format!("{name}[]"), &elements, wanted.data_type())?;
            Arc::new(ListArray::try_new(like(element, &elements), offsets, elements, nulls)?)
        }
        (Map(entries, _), Map(wanted, _)) if let Struct(wanted) = wanted.data_type() => {
            let (_, offsets, pairs, nulls, _) = values.as_map().clone().into_parts();
            let (sides, arrays, _) = pairs.into_parts();
            let arrays =
                arrays.iter().zip(wanted).map(|(side, to)| adapt(name, side, to.data_type()));
            let arrays = arrays.collect::<Result<Vec<_>, _>>()?;
            let sides = sides.iter().zip(&arrays).map(|(side, array)| like(side, array)).collect();
            let pairs = StructArray::try_new(sides, arrays, None)?;
            let entries = Field::clone(entries).with_data_type(pairs.data_type().clone());
            Arc::new(MapArray::try_new(entries.into(), offsets, pairs, nulls, false)?)
        }
        (Struct(given), Struct(wanted)) => {
            let (mut fields, mut arrays) = (Vec::new(), Vec::new());
            for (field, array) in given.iter().zip(values.as_struct().columns()) {
                let to = wanted.iter().find(|to| same_name(to.name(), field.name()));
                let name = format!("{name}.{}", field.name());
                let array = adapt(&name, array, to.unwrap_or(field).data_type())?;
                fields.push(like(field, &array));
                arrays.push(array);
            }
            Arc::new(StructArray::try_new(fields.into(), arrays, values.nulls().cloned())?)
        }
        (_, Float32) if from.is_decimal() => column.parse::<Float32Type>(float)?,
        (_, Float64) if from.is_decimal() => column.parse::<Float64Type>(float)?,
        _ if from.is_decimal() && to.is_integer() => {
            let whole = |text: &str| without_zeros(text).parse().ok();
            column.parse::<Int64Type>(whole)?
        }
        // A text file gives its numbers as doubles, and a column with no values as text.
        (Float64, Float32) => column.parse::<Float32Type>(narrow)?,
        (Float32 | Float64, &Decimal128(precision, scale)) => {
            let decimals =
                column.parse::<Decimal128Type>(|text| decimal(text, precision, scale))?;
            Arc::new(decimals.as_primitive::<Decimal128Type>().clone().with_data_type(to.clone()))
        }
        _ if from.is_string() && !to.is_string() && values.null_count() == values.len() => {
            new_null_array(to, values.len())
        }
        (_, Date32) if from.is_string() => column.parse::<Date32Type>(parse_date)?,
        (_, Timestamp(_, zone)) if from.is_string() => {
            let micros = |text: &str| parse_timestamp(text, zone.is_some());
            adapt(name, &column.parse::<TimestampMicrosecondType>(micros)?, to)?
        }
        (Date32, Timestamp(..)) => {
            // By seconds, which no date overflows. The writer checks the rest of the way.
            adapt(name, &cast(values, &Timestamp(TimeUnit::Second, None))?, to)?
        }
        (Timestamp(unit, None), Timestamp(_, Some(_))) => {
            cast(&cast(values, &Int64)?, &Timestamp(*unit, Some("UTC".into())))?
        }
        _ => values.clone(),
    })
}

struct Column<'a> {
    name: &'a str,
    values: &'a ArrayRef,
    to: &'a DataType,
}

impl Column<'_> {
    /// Reads each value's text with `parse`, which gives None if it would not stay the same.
    fn parse<T: ArrowPrimitiveType>(
        &self,
        parse: impl Fn(&str) -> Option<T::Native>,
    ) -> Result<ArrayRef, Error> {
        let Self { name, values, to } = self;
        let misfit = |text| {
            let types = format!("is {} in the input but {to} in the table", values.data_type());
            let cause = format!("column `{name}` {types}, which cannot hold `{text}`");
            Error::invalid(format!("{cause}; correct the value, or cast it"))
        };
        let texts = cast(values, &DataType::Utf8View)?;
        let parsed = texts.as_string_view().iter();
        let parsed = parsed.map(|text| text.map(|t| parse(t).ok_or_else(|| misfit(t))).transpose());
        Ok(Arc::new(parsed.collect::<Result<PrimitiveArray<T>, _>>()?))
    }
}

/// The float that prints as `decimal`, either at its shortest or with as many places.
fn float<T: FromStr + Display>(decimal: &str) -> Option<T> {
    let float: T = decimal.parse().ok()?;
    let places = decimal.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    (float.to_string() == without_zeros(decimal) || format!("{float:.places$}") == decimal)
        .then_some(float)
}

/// The float that is `double`, or that prints as it does.
fn narrow(double: &str) -> Option<f32> {
    let wide: f64 = double.parse().ok()?;
    let float = wide as f32;
    (wide.is_nan() || wide == f64::from(float) || float.to_string().parse() == Ok(wide))
        .then_some(float)
}

/// The decimal that a float prints as.
fn decimal(float: &str, precision: u8, scale: i8) -> Option<i128> {
    let digits = parse_decimal::<Decimal128Type>(float, precision, scale).ok()?;
    (format!("{digits}e{}", -scale).parse::<f64>() == float.parse()).then_some(digits)
}

fn without_zeros(decimal: &str) -> &str {
    match decimal.contains('.') {
        true => decimal.trim_end_matches('0').trim_end_matches('.'),
        false => decimal,
    }
}

fn cast(values: &ArrayRef, to: &DataType) -> Result<ArrayRef, Error> {
    Ok(cast_with_options(values, to, &CastOptions { safe: false, ..CastOptions::default() })?)
}

/// [`value`] as a function of SQL.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Assign {
    name: String,
    column: FieldRef,
    policy: Policy,
    signature: Signature,
}

impl ScalarUDFImpl for Assign {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> HostResult<DataType> {
        Ok(self.column.data_type().clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> HostResult<ColumnarValue> {
        let values = call.args[0].to_array(call.number_rows)?;
        Ok(value(&values, &self.column, &self.policy).map_err(Error::into_inner)?.into())
    }
}
