//! Casts of arrays, maps and structs. Each part is cast by a lambda, and fields go by position.

use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, AsArray, BooleanArray, StructArray};
use arrow::compute::nullif;
use arrow::datatypes::DataType::{self, *};
use photic_kernels::vector::{Flat, Values};
use photic_kernels::{Error, Result, sql_type};

use super::printing::{self, Style};
use crate::compute::collections::{Collections, column_types, list_of};

use crate::function::Invocation;
use crate::interval_fields::count_intervals;
use crate::lambda::{Body, HigherOrder};
use crate::op::Op;
use crate::registry::Param::Any;
use crate::registry::{Binder, Definition, Flavor};
use crate::typed::TypedExpr;
use crate::types::item_of;

pub(super) fn nested_cast(
    binder: &dyn Binder,
    value: TypedExpr,
    to: &DataType,
    is_try: bool,
) -> Result<TypedExpr> {
    let (from, op) = (value.data_type().clone(), if is_try { Op::TryCast } else { Op::Cast });
    let (parts, wanted) = (column_types(&from), column_types(to));
    match (&from, to) {
        (List(_), List(_)) | (Map(..), Map(..)) => {}
        (Struct(_), Struct(_)) if parts.len() == wanted.len() => {}
        (List(_) | Map(..) | Struct(_), _) if to.is_string() => {
            return printed(binder, value, is_try)?.cast(to);
        }
        (List(_), _) if let Some(item) = item_of(to) => {
            return nested_cast(binder, value, &list_of(item), is_try)?.cast(to);
        }
        _ if let Some(item) = item_of(&from).filter(|_| !matches!(from, List(_))) => {
            return binder.apply(op(to.clone()), vec![value.cast(&list_of(item))?]);
        }
        _ => return Err(no_cast(&from, to)),
    }
    let (labels, mut call) = (value.labels(), HigherOrder::new("CAST", vec![value]));
    let mut rest = labels.iter().flat_map(|it| it.iter().copied());
    for (part, wanted) in parts.into_iter().zip(wanted) {
        let own = rest.by_ref().take(count_intervals(part)).collect();
        let part = TypedExpr::parameter(0, part.clone()).with_labels(Some(own));
        // The dialect labels a timestamp with the session's zone, whichever was asked for.
        let cast = binder.apply(op(wanted.clone()), vec![part.clone()])?.cast(wanted)?;
        call.add(&[part], &cast);
    }
    call.finish(to.clone(), 1, matches!(to, Map(..)), each_part)
        .map(|cast| cast.with_labels(labels.clone()))
}

fn each_part(call: &mut Invocation<'_>, casts: &[Body], to: &DataType) -> Result<Flat> {
    let cast = |parts: &[ArrayRef], rows: &[u32]| -> Result<Vec<_>> {
        casts
            .iter()
            .zip(parts)
            .map(|(cast, part)| cast.evaluate(call, std::slice::from_ref(part), rows))
            .collect()
    };
    let Struct(fields) = to else {
        let all = Collections::live(call, 0)?;
        let columns = cast(&all.columns, &all.rows())?;
        return Collections { columns, ..all }.into_flat(call.cx, to);
    };
    let Values::Opaque(structs) = call.column(0)?.values else { unreachable!("it is a struct") };
    // The fields of a NULL may hold anything.
    let nulls = structs.logical_nulls();
    let is_null = nulls.as_ref().map(|valid| BooleanArray::from(!valid.inner()));
    let parts = structs.as_struct().columns().iter().map(|part| match &is_null {
        Some(is_null) => nullif(part, is_null),
        None => Ok(part.clone()),
    });
    let columns =
        cast(&parts.collect::<Result<Vec<_>, _>>()?, &Vec::from_iter(0..call.len as u32))?;
    let structs = StructArray::try_new_with_length(fields.clone(), columns, nulls, call.len)?;
    Flat::import(call.cx, &(Arc::new(structs) as ArrayRef))
}

/// The text of an array, a map, a struct or an interval.
pub(super) fn printed(binder: &dyn Binder, value: TypedExpr, is_try: bool) -> Result<TypedExpr> {
    static PRINT: LazyLock<Definition> = LazyLock::new(|| {
        let start = Definition::named("string", "").takes([("value", Any), ("has_exponents", Any)]);
        start
            .typed(|binder, args| {
                Style::add_arguments(binder, args);
                Ok(Utf8)
            })
            .kernel(|site| {
                let from = site.args[0].data_type;
                let style =
                    Style { has_exponents: site.args[3].integer() == Some(1), ..Style::of(site)? };
                printing::kernel(from, style, printing::labels(site)?)
                    .ok_or_else(|| no_cast(from, &Utf8))
            })
    });
    let has_exponents = binder.flavor() == Flavor::SparkLegacy && !is_try;
    PRINT.call(binder, vec![value, TypedExpr::literal(i32::from(has_exponents).into())])
}

pub(super) fn no_cast(from: &DataType, to: &DataType) -> Error {
    let cause = format!("there is no cast from {} to {}", sql_type(from), sql_type(to));
    Error::Unsupported(format!("{cause}; convert the value with a function"))
}
