//! Functions that take a lambda, such as `transform(prices, x -> 2 * x)`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int32Array, UInt32Array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{concat, take};
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::Int32Type;
use hashbrown::HashMap;
use photic_kernels::vector::Flat;
use photic_kernels::{Error, Result, sql_type};

use super::array_sets::Keyed;
use super::arrays::zipped;
use super::maps::check_keys;
use crate::compute::collections::{Collections, Picks, column_types, list_of, map_of};
use crate::function::{Invocation, each_row};
use crate::functions::family::Family;
use crate::lambda::{Body, HigherOrder, Lambda};
use crate::registry::Param::{self, Any};
use crate::registry::{Binder, Definition};
use crate::typed::TypedExpr;
use crate::types::{item_of, mismatch};

const ARRAY: (&str, Param) = ("array", Param::List);
const MAP: (&str, Param) = ("map", Param::Map);

/// These entries are for the manual, and for a call that lacks its lambda.
pub(in crate::functions) fn define(family: &mut Family<'_>) {
    let start = |name: &str, summary: &str| Definition::named(name, summary);
    let lambda = |text| (text, Any);
    for entry in [
        start("transform", "What the lambda makes of each item. It may also take the item's place, from 0.").takes([ARRAY, lambda("x -> new")]),
        start("filter", "The items for which the lambda is true. It may also take the item's place, from 0.").takes([ARRAY, lambda("x -> condition")]),
        start("exists", "The OR of the lambda over the items.").takes([ARRAY, lambda("x -> condition")]),
        start("forall", "The AND of the lambda over the items.").takes([ARRAY, lambda("x -> condition")]),
        start("aggregate", "`start`, merged with each item in turn.").aliases(["reduce"]).takes([ARRAY, lambda("start"), lambda("(so_far, x) -> merged"), lambda("all -> result")]).optional(1),
        start("array_sort", "The items in the order in which the lambda is not positive.").takes([ARRAY, lambda("(a, b) -> order")]),
        start("zip_with", "What the lambda makes of the two items at each place. A shorter array is filled with NULLs.").takes([ARRAY, ARRAY, lambda("(a, b) -> new")]),
        start("map_filter", "The entries for which the lambda is true.").takes([MAP, lambda("(key, value) -> condition")]),
        start("transform_keys", "The entries, with the keys that the lambda makes.").takes([MAP, lambda("(key, value) -> new")]),
        start("transform_values", "The entries, with the values that the lambda makes.").takes([MAP, lambda("(key, value) -> new")]),
        start("map_zip_with", "The keys of both maps, each with what the lambda makes of its two values.").takes([MAP, MAP, lambda("(key, a, b) -> new")]),
    ] {
        family.spark(entry.expands(|_, _| Err(Error::InvalidPlan("a function lacks its lambda; give one such as x -> x + 1".into()))));
    }
}

/// A call of `name`, whose `lambdas` follow its other `args`.
pub(crate) fn call_with_lambdas(
    binder: &dyn Binder,
    name: &str,
    args: Vec<TypedExpr>,
    lambdas: &mut [&mut dyn Lambda],
) -> Result<TypedExpr> {
    let collections = if name.contains("zip") { 2 } else { 1 };
    let wants_maps = name.starts_with("map_") || name.starts_with("transform_");
    let each = args.into_iter().enumerate().map(|(at, arg)| match arg.data_type() {
        _ if at >= collections => Ok(arg),
        Map(..) if wants_maps => Ok(arg),
        List(_) if !wants_maps => Ok(arg),
        other if let Some(item) = item_of(other).filter(|_| !wants_maps) => {
            arg.clone().cast(&list_of(item))
        }
        other => Err(mismatch(if wants_maps { "a map" } else { "an array" }, other)),
    });
    let mut args = each.collect::<Result<Vec<_>>>()?;
    if name == "map_zip_with" && args.len() == 2 {
        let keys =
            args.iter().map(|map| TypedExpr::column(0, column_types(map.data_type())[0].clone()));
        let key = binder.unify(keys.collect())?.remove(0);
        args = args
            .iter()
            .map(|map| {
                binder.cast(map.clone(), &map_of(key.data_type(), column_types(map.data_type())[1]))
            })
            .collect::<Result<_>>()?;
    }
    let types: Vec<_> = args.iter().map(|arg| arg.data_type().clone()).collect();
    let parts: Vec<_> = types.iter().take(collections).flat_map(column_types).cloned().collect();
    let mut call = HigherOrder::new(name, args);
    let mut add = |lambda: &mut dyn Lambda, types: &[DataType], result: Option<&DataType>| {
        if lambda.arity() != types.len() {
            return Err(Error::InvalidPlan(format!(
                "a lambda of {name} has {} parameters; give it {}",
                lambda.arity(),
                types.len()
            )));
        }
        let (parameters, body) = lambda.bind(types)?;
        let body = match result {
            Some(Boolean) if !matches!(body.data_type(), Boolean | Null) => {
                return Err(mismatch("a boolean", body.data_type()));
            }
            Some(result)
                if !result.is_nested()
                    && sql_type(body.data_type()) != sql_type(result)
                    && !body.data_type().is_null() =>
            {
                return Err(mismatch(
                    &format!("a lambda that gives {}", sql_type(result)),
                    body.data_type(),
                ));
            }
            Some(result) => binder.cast(body, result)?.cast(result)?,
            None => body,
        };
        Ok(call.add(&parameters, &body))
    };
    let with_place =
        |lambda: &dyn Lambda| [&parts[..], &[Int32][..usize::from(lambda.arity() > 1)]].concat();
    match (name, &types[..], lambdas) {
        ("transform", [_], [lambda]) => {
            let (types, has_place) = (with_place(*lambda), lambda.arity() > 1);
            let item = add(*lambda, &types, None)?;
            call.finish(list_of(&item), 1, false, move |call, bodies, result| {
                replace(call, &bodies[0], result, 0, has_place)
            })
        }
        ("transform_keys" | "transform_values", [_], [lambda]) => {
            let (at, mut halves) = (usize::from(name == "transform_values"), parts.clone());
            halves[at] = add(*lambda, &parts, None)?;
            call.finish(map_of(&halves[0], &halves[1]), 1, at == 0, move |call, bodies, result| {
                replace(call, &bodies[0], result, at, false)
            })
        }
        ("filter" | "map_filter", [result], [lambda]) => {
            let has_place = !wants_maps && lambda.arity() > 1;
            let types = if has_place { with_place(*lambda) } else { parts.clone() };
            add(*lambda, &types, Some(&Boolean))?;
            call.finish(result.clone(), 1, false, move |call, bodies, result| {
                let (all, kept) = evaluated(call, &bodies[0], has_place)?;
                let kept = kept.as_boolean();
                Picks::each_row(call, result, &[&all.columns], |picks, row| {
                    picks.extend(
                        0,
                        all.items(row).filter(|&at| kept.is_valid(at) && kept.value(at)),
                    );
                    Ok(true)
                })
            })
        }
        ("exists" | "forall", [_], [lambda]) => {
            add(*lambda, &parts, Some(&Boolean))?;
            let decisive = name == "exists";
            call.finish(Boolean, 1, false, move |call, bodies, _| {
                let (all, holds) = evaluated(call, &bodies[0], false)?;
                let holds = holds.as_boolean();
                each_row(call, &Boolean, |row| {
                    let is_decided =
                        all.items(row).any(|at| holds.is_valid(at) && holds.value(at) == decisive);
                    Ok((is_decided || all.items(row).all(|at| holds.is_valid(at)))
                        .then_some(is_decided == decisive))
                })
            })
        }
        ("zip_with", [_, _], [lambda]) => {
            let item = add(*lambda, &parts, None)?;
            call.finish(list_of(&item), 2, false, |call, bodies, result| {
                let pairs = zipped(call, 2)?;
                Collections {
                    columns: vec![bodies[0].evaluate(call, &pairs.columns, &pairs.rows())?],
                    ..pairs
                }
                .into_flat(call.cx, result)
            })
        }
        ("map_zip_with", [_, _], [lambda]) => {
            let value = add(*lambda, &[0, 1, 3].map(|at| parts[at].clone()), None)?;
            call.finish(map_of(&parts[0], &value), 2, false, zip_maps)
        }
        ("array_sort", [result], [lambda]) => {
            add(*lambda, &[parts[0].clone(), parts[0].clone()], Some(&Int32))?;
            call.finish(result.clone(), 1, true, sort)
        }
        ("aggregate" | "reduce", [_, start], [merge, finish @ ..]) if finish.len() < 2 => {
            let state = add(*merge, &[start.clone(), parts[0].clone()], Some(start))?;
            let result = finish
                .first_mut()
                .map_or(Ok(state.clone()), |it| add(*it, std::slice::from_ref(&state), None))?;
            call.finish(result, 1, false, move |call, bodies, _| fold(call, bodies, &state))
        }
        _ => Err(Error::InvalidPlan(format!(
            "{name} cannot take these arguments and lambdas; see its entry in the list of functions"
        ))),
    }
}

/// The first argument, and what `body` makes of each of its items or entries.
fn evaluated(
    call: &Invocation<'_>,
    body: &Body,
    has_place: bool,
) -> Result<(Collections, ArrayRef)> {
    let all = Collections::live(call, 0)?;
    let places = has_place.then(|| {
        Arc::new(Int32Array::from_iter_values(
            (0..all.len()).flat_map(|row| 0..all.items(row).len() as i32),
        )) as ArrayRef
    });
    let values = body.evaluate(
        call,
        &Vec::from_iter(all.columns.iter().cloned().chain(places)),
        &all.rows(),
    )?;
    Ok((all, values))
}

fn replace(
    call: &Invocation<'_>,
    body: &Body,
    result: &DataType,
    column: usize,
    has_place: bool,
) -> Result<Flat> {
    let (mut all, values) = evaluated(call, body, has_place)?;
    all.columns[column] = values;
    if column == 0 && matches!(result, Map(..)) {
        check_keys(&all)?;
    }
    all.into_flat(call.cx, result)
}

fn at(values: &ArrayRef, places: impl IntoIterator<Item = Option<usize>>) -> Result<ArrayRef> {
    Ok(take(
        values,
        &UInt32Array::from_iter(places.into_iter().map(|it| it.map(|it| it as u32))),
        None,
    )?)
}

fn zip_maps(call: &mut Invocation<'_>, bodies: &[Body], result: &DataType) -> Result<Flat> {
    let (a, b) = (Keyed::of(call, 0)?, Keyed::of(call, 1)?);
    let (mut pairs, mut lengths) = (Vec::new(), Vec::new());
    for row in 0..call.len {
        let (start, mut others) =
            (pairs.len(), b.items(row).map(|(at, key)| (key, at)).collect::<HashMap<_, _>>());
        pairs.extend(a.items(row).map(|(at, key)| (Some(at), others.remove(key))));
        pairs.extend(
            b.items(row)
                .filter(|(_, key)| others.contains_key(key))
                .map(|(at, _)| (None, Some(at))),
        );
        lengths.push(pairs.len() - start);
    }
    let (a, b) = (&a.arrays.columns, &b.arrays.columns);
    let keys = at(
        &concat(&[&*a[0], &*b[0]])?,
        pairs.iter().map(|(left, right)| left.or(right.map(|at| a[0].len() + at))),
    )?;
    let mut maps =
        Collections { offsets: OffsetBuffer::from_lengths(lengths), columns: vec![keys.clone()] };
    let parameters =
        [keys, at(&a[1], pairs.iter().map(|it| it.0))?, at(&b[1], pairs.iter().map(|it| it.1))?];
    maps.columns.push(bodies[0].evaluate(call, &parameters, &maps.rows())?);
    maps.into_flat(call.cx, result)
}

/// Merges the first items of all rows, then the second, and so on.
fn fold(call: &mut Invocation<'_>, bodies: &[Body], state: &DataType) -> Result<Flat> {
    let (all, mut rows) =
        (Collections::live(call, 0)?, Vec::from_iter(call.valid_rows().map(|row| row as u32)));
    let mut states = at(&call.array(1, state)?, rows.iter().map(|&row| Some(row as usize)))?;
    // The rows whose arrays have ended, and their states.
    let (mut ended, mut finals) = (Vec::new(), vec![states.slice(0, 0)]);
    for round in 0.. {
        let item = |row: u32| all.items(row as usize).nth(round);
        let (going, stopping): (Vec<_>, Vec<_>) =
            (0..rows.len()).partition(|&at| item(rows[at]).is_some());
        ended.extend(stopping.iter().map(|&at| rows[at]));
        finals.push(at(&states, stopping.into_iter().map(Some))?);
        rows = going.iter().map(|&at| rows[at]).collect();
        if rows.is_empty() {
            break;
        }
        let parameters = [
            at(&states, going.into_iter().map(Some))?,
            at(&all.columns[0], rows.iter().map(|&row| item(row)))?,
        ];
        states = bodies[0].evaluate(call, &parameters, &rows)?;
    }
    let finals = concat(&Vec::from_iter(finals.iter().map(AsRef::as_ref)))?;
    let results = bodies
        .get(1)
        .map_or(Ok(finals.clone()), |finish| finish.evaluate(call, &[finals], &ended))?;
    let mut places = vec![None; call.len];
    ended.iter().enumerate().for_each(|(at, &row)| places[row as usize] = Some(at));
    Flat::import(call.cx, &at(&results, places)?)
}

/// A merge sort of all rows at once. Each step asks the lambda about the next pair of every merge.
fn sort(call: &mut Invocation<'_>, bodies: &[Body], result: &DataType) -> Result<Flat> {
    let all = Collections::live(call, 0)?;
    let mut order = Vec::from_iter(0..all.columns[0].len());
    let longest = (0..call.len).map(|row| all.items(row).len()).max().unwrap_or(0);
    for width in
        std::iter::successors(Some(1), |width| Some(2 * width)).take_while(|width| *width < longest)
    {
        let halves = |row: usize| all.items(row).step_by(2 * width).map(move |start| (row, start));
        let mut merges: Vec<_> = (0..call.len)
            .flat_map(halves)
            .map(|(row, start)| {
                let [middle, end] =
                    [1, 2].map(|count| (start + count * width).min(all.items(row).end));
                (row as u32, start, start..middle, middle..end)
            })
            .collect();
        let mut merged = order.clone();
        loop {
            for (_, next, left, right) in
                merges.extract_if(.., |(_, _, left, right)| left.len().min(right.len()) == 0)
            {
                left.chain(right).zip(next..).for_each(|(from, to)| merged[to] = order[from]);
            }
            if merges.is_empty() {
                break;
            }
            let pairs = [
                at(&all.columns[0], merges.iter().map(|it| Some(order[it.3.start])))?,
                at(&all.columns[0], merges.iter().map(|it| Some(order[it.2.start])))?,
            ];
            let answers =
                bodies[0].evaluate(call, &pairs, &Vec::from_iter(merges.iter().map(|it| it.0)))?;
            for ((_, next, left, right), answer) in
                merges.iter_mut().zip(answers.as_primitive::<Int32Type>())
            {
                let null = || {
                    Error::InvalidValue("the lambda of array_sort gave NULL; have it give an integer for any two items".into())
                };
                let from = if answer.ok_or_else(null)? < 0 { right } else { left };
                (merged[*next], *next, from.start) = (order[from.start], *next + 1, from.start + 1);
            }
        }
        order = merged;
    }
    Collections { columns: vec![at(&all.columns[0], order.into_iter().map(Some))?], ..all }
        .into_flat(call.cx, result)
}
