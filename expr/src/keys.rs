//! Values of any type as bytes that compare as they do, in Arrow's row format.

use std::sync::{Arc, LazyLock};

use arrow::array::{Array, ArrayRef, AsArray, make_array, new_null_array};
use arrow::compute::{SortOptions, cast};
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use arrow::row::{RowConverter, Rows, SortField};
use photic_kernels::context::Context;
use photic_kernels::vector::{Flat, Layout, Value};
use photic_kernels::{Error, Result, holds_variant};

use crate::function::{CallSite, Failure, Function, Kernel, Properties};
use crate::op::Op;
use crate::typed::{TypedExpr, check_arguments};
use crate::types::unsupported;

static NESTED_KEY: LazyLock<Function> = LazyLock::new(|| function("nested_key", true, encoder));
static SORT_KEY: LazyLock<Function> = LazyLock::new(|| function("sort_key", false, encoder));
static FROM_KEY: LazyLock<Function> = LazyLock::new(|| function("from_key", true, decoder));

impl TypedExpr {
    /// An expression that operators can hash and sort in place of this one: itself, unless it is a
    /// struct, a list or the like. `nulls_first` is about the NULLs inside its values.
    pub fn as_key(self, nulls_first: bool) -> Result<Self> {
        if Layout::of(self.data_type()) != Layout::Opaque {
            return Ok(self);
        }
        encoded(&NESTED_KEY, [(self, SortOptions { descending: false, nulls_first })])
    }

    /// The values of type `data_type` of which this is `as_key(false)`.
    pub fn key_as(self, data_type: &DataType) -> Result<Self> {
        if self.data_type() == data_type {
            return Ok(self);
        }
        check_arguments(std::slice::from_ref(&self))?;
        Ok(Self::new(Op::Call(FROM_KEY.clone()), vec![self], data_type.clone()))
    }

    /// One binary value, never NULL, that ascends as rows do when they are sorted by `keys`.
    pub fn sort_key(keys: impl IntoIterator<Item = (Self, SortOptions)>) -> Result<Self> {
        encoded(&SORT_KEY, keys)
    }
}

fn function(name: &str, is_strict: bool, prepare: fn(&CallSite<'_>) -> Result<Kernel>) -> Function {
    let failure = Arc::new(|_: &CallSite<'_>| Failure::Never);
    Properties { is_strict, failure, cost: 100, ..Properties::named(name) }.with_kernel(prepare)
}

/// A call with three arguments for each key: its value, and its two options.
fn encoded(
    function: &Function,
    keys: impl IntoIterator<Item = (TypedExpr, SortOptions)>,
) -> Result<TypedExpr> {
    let mut args = Vec::new();
    for (key, SortOptions { descending, nulls_first }) in keys {
        // Equal variants can differ in their bytes. No host is to compare those either.
        if holds_variant(key.data_type()) {
            let cause = "variants cannot be compared, grouped or sorted";
            return Err(Error::InvalidPlan(format!(
                "{cause}; cast them, or take a part as in v:id::int"
            )));
        }
        if !RowConverter::supports_fields(&[SortField::new(key.data_type().clone())]) {
            return Err(unsupported("keys", key.data_type()));
        }
        args.push(key);
        args.extend([descending, nulls_first].map(|option| TypedExpr::literal(option.into())));
    }
    check_arguments(&args)?;
    Ok(TypedExpr::new(Op::Call(function.clone()), args, DataType::Binary))
}

fn encoder(site: &CallSite<'_>) -> Result<Kernel> {
    let is_set =
        |at: usize| site.args[at].constant.is_some_and(|it| *it.value() == Value::Bool(true));
    let types: Vec<_> = site.args.iter().step_by(3).map(|key| key.data_type.clone()).collect();
    let fields = types.iter().enumerate().map(|(at, data_type)| {
        let options =
            SortOptions { descending: is_set(3 * at + 1), nulls_first: is_set(3 * at + 2) };
        SortField::new_with_options(data_type.clone(), options)
    });
    let converter = RowConverter::new(fields.collect())?;
    Ok(Kernel::new(move |call| {
        let column = |(at, data_type)| with_plain_floats(&call.array(3 * at, data_type)?);
        let columns = types.iter().enumerate().map(column).collect::<Result<Vec<_>>>()?;
        let keys = converter.convert_columns(&columns)?.try_into_binary()?;
        Flat::import(call.cx, &(Arc::new(keys) as ArrayRef))
    }))
}

fn decoder(site: &CallSite<'_>) -> Result<Kernel> {
    let (data_type, options) =
        (site.result.clone(), SortOptions { descending: false, nulls_first: false });
    let converter =
        RowConverter::new(vec![SortField::new_with_options(data_type.clone(), options)])?;
    let null = converter.convert_columns(&[new_null_array(&data_type, 1)])?;
    Ok(Kernel::new(move |call| {
        let (keys, parser) = (call.args[0], converter.parser());
        let rows = keys.strings().iter().enumerate();
        let rows = rows.map(
            |(row, key)| if keys.flat.is_valid(row) { parser.parse(key) } else { null.row(0) },
        );
        Flat::import(call.cx, &cast(&converter.convert_rows(rows)?[0], &data_type)?)
    }))
}

/// A key for each of `values`, in which a NULL sorts first.
pub(crate) fn rows_of(values: &ArrayRef) -> Result<Rows> {
    let converter = RowConverter::new(vec![SortField::new(values.data_type().clone())])?;
    Ok(converter.convert_columns(&[with_plain_floats(values)?])?)
}

/// The same as a vector of bytes.
pub(crate) fn keys_of(cx: &Context, values: &ArrayRef) -> Result<Flat> {
    Flat::import(cx, &(Arc::new(rows_of(values)?.try_into_binary()?) as ArrayRef))
}

/// `values` with one zero and one NaN, at any depth. The row format goes by a float's bits.
fn with_plain_floats(values: &ArrayRef) -> Result<ArrayRef> {
    Ok(match values.data_type() {
        DataType::Float32 => {
            let plain = |float: f32| if float.is_nan() { f32::NAN } else { float + 0.0 };
            Arc::new(values.as_primitive::<Float32Type>().unary::<_, Float32Type>(plain))
        }
        DataType::Float64 => {
            let plain = |float: f64| if float.is_nan() { f64::NAN } else { float + 0.0 };
            Arc::new(values.as_primitive::<Float64Type>().unary::<_, Float64Type>(plain))
        }
        _ => {
            let data = values.to_data();
            let children: Vec<_> = data.child_data().iter().cloned().map(make_array).collect();
            let plain = children.iter().map(with_plain_floats).collect::<Result<Vec<_>>>()?;
            if plain.iter().zip(&children).all(|(new, old)| Arc::ptr_eq(new, old)) {
                return Ok(values.clone());
            }
            make_array(
                data.into_builder()
                    .child_data(plain.iter().map(|it| it.to_data()).collect())
                    .build()?,
            )
        }
    })
}
