//! `from_csv`.

use std::sync::Arc;

use arrow::array::{ArrayRef, StructArray};
use arrow::datatypes::DataType::{self, *};
use photic_kernels::vector::{Flat, Value};
use photic_kernels::{Error, Result, sql_type};

use super::options::Options;
use crate::function::{CallSite, Kernel};
use crate::functions::spark::text_values::{self, is_readable};

pub(super) fn check_type(result: &DataType) -> Result<()> {
    match result {
        Struct(fields) if fields.iter().all(|it| is_readable(it.data_type())) => Ok(()),
        _ => Err(Error::Unsupported(format!(
            "from_csv cannot read {}; give fields of plain types, as in 'id INT, name STRING'",
            sql_type(result)
        ))),
    }
}

pub(super) fn kernel(site: &CallSite<'_>) -> Result<Kernel> {
    let options = Options::of(site, false)?;
    let Struct(fields) = site.result.clone() else { unreachable!("the type was checked") };
    let corrupt = fields.find(&options.corrupt_record).map(|(at, _)| at);
    if corrupt.is_some_and(|at| *fields[at].data_type() != Utf8) {
        let cause = format!("the field {} is for malformed records", options.corrupt_record);
        return Err(Error::InvalidPlan(format!("{cause}; make it a STRING")));
    }
    let wanted: Vec<_> = (0..fields.len()).filter(|at| Some(*at) != corrupt).collect();
    Ok(Kernel::new(move |call| {
        let mut columns = vec![vec![Value::Null; call.len]; fields.len()];
        for row in call.valid_rows() {
            let record = call.row(row).text(0)?;
            let texts = options.fields(record)?;
            let mut is_sound = texts.len() == wanted.len();
            for (&at, text) in wanted.iter().zip(texts) {
                match text.map(|it| options.value(&it, fields[at].data_type())) {
                    Some(Some(value)) => columns[at][row] = value,
                    Some(None) => is_sound = false,
                    None => {}
                }
            }
            if !is_sound && options.fails_fast {
                let cause = format!("'{record}' is no record of the given type");
                let remedy = "use the mode PERMISSIVE to get NULLs";
                call.fail(row, Error::InvalidValue(format!("{cause}; {remedy}")))?;
            } else if !is_sound
                && !record.is_empty()
                && let Some(at) = corrupt
            {
                columns[at][row] = Value::Bytes(record.as_bytes().into());
            }
        }
        let columns = fields.iter().zip(&columns);
        let columns =
            columns.map(|(field, it)| text_values::column(call.cx, it, field.data_type()));
        let structs = StructArray::try_new(fields.clone(), columns.collect::<Result<_>>()?, None)?;
        Flat::import(call.cx, &(Arc::new(structs) as ArrayRef))
    }))
}

impl Options {
    fn value(&self, text: &str, to: &DataType) -> Option<Value> {
        let special = self.special_float(text).filter(|_| to.is_floating());
        special.map(Value::Float).or_else(|| text_values::read(text, to, &self.times))
    }
}
