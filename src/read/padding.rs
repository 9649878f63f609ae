//! Reads `char(n)` columns as Spark does: with each string padded to `n` characters.
//!
//! Files may hold a value padded or not, so `'a'` and `'a  '` are one value of a `char(3)`. A scan
//! is asked for the stored forms, which keeps its pruning, and its rows are then padded.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, ListArray, MapArray, StringViewArray, StructArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow::error::ArrowError;
use futures::{StreamExt, TryStreamExt};
use photic_expr::source::{Morsel, MorselSource, Morsels, ScanRequest, Statistics};
use photic_expr::{Comparison, Op, Scalar, ScalarFunction, TypedExpr, Value};
use photic_kernels::context::Context;
use photic_kernels::vector::{Batch, Vector};
use photic_operators::Plan;
use photic_scan::ParquetSource;
use photic_txlog::{Length, same_name};

use super::private_columns::PRIVATE_PREFIX;

/// A constant with more trailing spaces is not spelt out in every form. This is Hive's longest `char`.
const MAX_LISTED_SPACES: usize = 255;

/// The rows of `source`. With `keeps_stored`, each padded column comes again at the end as it is
/// stored, under its [`stored_name`].
pub(crate) fn scan(source: &ParquetSource, keeps_stored: bool) -> crate::Result<Plan> {
    let mut fields = source.schema().fields().to_vec();
    let mut columns: Vec<_> = fields.iter().map(|it| Padding::of(it)).enumerate().collect();
    let padded: Vec<_> = columns.iter().filter(|it| it.1.is_some()).map(|it| it.0).collect();
    if padded.is_empty() {
        return Ok(Plan::scan_morsels(Arc::new(source.clone()))?);
    }
    for at in padded.into_iter().filter(|_| keeps_stored) {
        let stored =
            Field::new(stored_name(fields[at].name()), fields[at].data_type().clone(), true);
        fields.push(stored.into());
        columns.push((at, None));
    }
    let (source, schema) = (source.clone(), Schema::new(fields).into());
    Ok(Plan::scan_morsels(Arc::new(PaddedSource { source, schema, columns }))?)
}

pub(crate) fn stored_name(column: &str) -> String {
    format!("{PRIVATE_PREFIX}unpadded_{column}")
}

/// `expr`, which is over a table's columns as they are read, over the columns as they are stored.
pub(crate) fn on_stored(expr: &TypedExpr, schema: &Schema) -> TypedExpr {
    restated(expr, &|at| (at, Padding::of(schema.field(at))))
}

/// A column of a scan, and what to do to its values.
type Origin = (usize, Option<Arc<Padding>>);

fn restated(expr: &TypedExpr, origin: &impl Fn(usize) -> Origin) -> TypedExpr {
    let stored = |column: &TypedExpr| {
        let (at, padding) = origin(column.as_column()?);
        Some((TypedExpr::column(at, column.data_type().clone()), padding))
    };
    let call = |op, arg| TypedExpr::call(op, vec![arg]).expect("padding changes no type");
    let among = |column: &TypedExpr, constants: &[Scalar]| {
        let (column, padding) = stored(column)?;
        Some(call(Op::InList(padding?.stored_forms(constants)?.into()), column))
    };
    expr.replace(&mut |node| match (node.op(), node.args()) {
        (Op::Column(_), _) => match stored(node)? {
            (column, Some(padding)) => {
                Some(TypedExpr::udf(padding, vec![column]).expect("padding changes no type"))
            }
            (column, None) => Some(column),
        },
        (Op::IsNull, [column]) => Some(call(Op::IsNull, stored(column)?.0)),
        (Op::InList(constants), [column]) => among(column, constants),
        (Op::Compare(Comparison::Eq), [a, b]) => [(a, b), (b, a)]
            .into_iter()
            .find_map(|(column, it)| among(column, std::slice::from_ref(it.as_literal()?))),
        _ => None,
    })
}

/// The paths from a column down to its `char` strings, with their widths.
#[derive(Debug)]
struct Padding(Vec<(Vec<String>, usize)>);

impl Padding {
    fn of(column: &Field) -> Option<Arc<Self>> {
        let widths = Length::all_in(column).into_iter().filter_map(|(path, length)| match length {
            Length::Char(width) => Some((path, width)),
            Length::Varchar(_) => None,
        });
        let widths: Vec<_> = widths.collect();
        (!widths.is_empty()).then(|| Arc::new(Self(widths)))
    }

    fn apply(&self, column: &ArrayRef) -> Result<ArrayRef, ArrowError> {
        self.0.iter().try_fold(column.clone(), |column, (path, width)| {
            map_strings(&column, path, &mut |strings| pad(strings, *width))
        })
    }

    /// Every stored value that reads as one of `constants`.
    fn stored_forms(&self, constants: &[Scalar]) -> Option<Vec<Scalar>> {
        let width = self.0.iter().find(|(path, _)| path.is_empty())?.1;
        let mut forms = Vec::new();
        for constant in constants {
            let Value::Bytes(bytes) = constant.value() else { return None };
            let text = str::from_utf8(bytes).ok()?;
            let shortest = match text.chars().count().cmp(&width) {
                std::cmp::Ordering::Less => return None,
                std::cmp::Ordering::Equal => text.trim_end_matches(' ').len(),
                std::cmp::Ordering::Greater => text.len(),
            };
            if text.len() - shortest > MAX_LISTED_SPACES {
                return None;
            }
            let form = |end: usize| Value::Bytes(bytes[..end].into());
            let data_type = constant.data_type();
            forms
                .extend((shortest..=text.len()).map(|it| Scalar::new(data_type.clone(), form(it))));
        }
        Some(forms)
    }
}

impl ScalarFunction for Padding {
    fn name(&self) -> &str {
        "padded"
    }

    fn return_type(&self, arguments: &[DataType]) -> photic_kernels::Result<DataType> {
        Ok(arguments[0].clone())
    }

    fn invoke(&self, arguments: &[ArrayRef], _: usize) -> photic_kernels::Result<ArrayRef> {
        Ok(self.apply(&arguments[0])?)
    }
}

/// `strings`, each with at least `width` characters.
pub(crate) fn pad(strings: &ArrayRef, width: usize) -> Result<ArrayRef, ArrowError> {
    if width.saturating_mul(strings.len()) > i32::MAX as usize {
        let cause = format!("char({width}) is too wide to pad; make the column a varchar");
        return Err(ArrowError::InvalidArgumentError(cause));
    }
    let views = cast(strings, &DataType::Utf8View)?;
    let lack = |text: &str| width.saturating_sub(text.chars().count());
    if views.as_string_view().iter().flatten().all(|text| lack(text) == 0) {
        return Ok(strings.clone());
    }
    let padded = |text: &str| text.to_owned() + &" ".repeat(lack(text));
    let padded: StringViewArray = views.as_string_view().iter().map(|it| it.map(padded)).collect();
    cast(&padded, strings.data_type())
}

/// `column` with `change` made to the strings at `path`, if it has any there.
pub(crate) fn map_strings(
    column: &ArrayRef,
    path: &[String],
    change: &mut impl FnMut(&ArrayRef) -> Result<ArrayRef, ArrowError>,
) -> Result<ArrayRef, ArrowError> {
    Ok(match (column.data_type(), path) {
        (data_type, []) if data_type.is_string() => change(column)?,
        (DataType::Struct(_), [name, rest @ ..]) => {
            let (fields, mut members, nulls) = column.as_struct().clone().into_parts();
            if let Some(at) = fields.iter().position(|field| same_name(field.name(), name)) {
                members[at] = map_strings(&members[at], rest, change)?;
            }
            Arc::new(StructArray::try_new(fields, members, nulls)?)
        }
        (DataType::List(_), [_, rest @ ..]) => {
            let (field, offsets, elements, nulls) = column.as_list::<i32>().clone().into_parts();
            let elements = map_strings(&elements, rest, change)?;
            Arc::new(ListArray::try_new(field, offsets, elements, nulls)?)
        }
        (DataType::Map(..), [_, ..]) => {
            let (field, offsets, pairs, nulls, is_sorted) = column.as_map().clone().into_parts();
            let pairs = map_strings(&(Arc::new(pairs) as ArrayRef), path, change)?;
            Arc::new(MapArray::try_new(
                field,
                offsets,
                pairs.as_struct().clone(),
                nulls,
                is_sorted,
            )?)
        }
        _ => column.clone(),
    })
}

#[derive(Debug)]
struct PaddedSource {
    source: ParquetSource,
    schema: SchemaRef,
    columns: Vec<Origin>,
}

impl MorselSource for PaddedSource {
    fn name(&self) -> String {
        self.source.name()
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn statistics(&self, columns: &[usize]) -> Statistics {
        let (stored, places) = self.stored(columns);
        let known = self.source.statistics(&stored);
        let columns = places.into_iter().map(|place| known.columns[place].clone()).collect();
        Statistics { columns, ..known }
    }

    fn is_ordered(&self) -> bool {
        self.source.is_ordered()
    }

    fn prefers_probe_side(&self) -> bool {
        self.source.prefers_probe_side()
    }

    fn scan(&self, mut request: ScanRequest) -> photic_kernels::Result<Morsels> {
        let (stored, places) = self.stored(&request.columns);
        let output = |(&at, place): (&usize, usize)| {
            (place, self.columns[at].1.clone(), self.schema.field(at).data_type().clone())
        };
        let outputs: Arc<[_]> = request.columns.iter().zip(places).map(output).collect();
        request.columns = stored;
        request.filter = request.filter.map(|it| restated(&it, &|at| self.columns[at].clone()));
        request
            .runtime_filters
            .retain(|&(at, _)| matches!(self.columns[at], (own, None) if own == at));
        let wrap = move |rows| Box::new(PaddedMorsel { rows, outputs: outputs.clone() }) as _;
        Ok(self.source.scan(request)?.map_ok(wrap).boxed())
    }
}

impl PaddedSource {
    /// The distinct columns of the scan that are behind `columns`, and the place of each among those.
    fn stored(&self, columns: &[usize]) -> (Vec<usize>, Vec<usize>) {
        let origins = || columns.iter().map(|&at| self.columns[at].0);
        let mut stored: Vec<_> = origins().collect();
        stored.sort_unstable();
        stored.dedup();
        let places = origins().map(|at| stored.partition_point(|&other| other < at)).collect();
        (stored, places)
    }
}

/// A column to return: its place among those read, its padding and its type.
type Output = (usize, Option<Arc<Padding>>, DataType);

struct PaddedMorsel {
    rows: Box<dyn Morsel>,
    outputs: Arc<[Output]>,
}

impl Morsel for PaddedMorsel {
    fn next(&mut self, cx: &Context, output: &mut Batch) -> photic_kernels::Result<bool> {
        if !self.rows.next(cx, output)? {
            return Ok(false);
        }
        let stored = std::mem::take(&mut output.columns);
        for (place, padding, data_type) in self.outputs.iter() {
            output.columns.push(match padding {
                Some(padding) => {
                    let values = stored[*place].flatten(cx)?.export(cx, data_type)?;
                    Vector::import(cx, &padding.apply(&values)?)?
                }
                None => stored[*place].clone(),
            });
        }
        Ok(true)
    }
}
