//! ```sql
//! CREATE [OR REPLACE] EXTERNAL TABLE [IF NOT EXISTS] name [(column type, ...)]
//!     STORED AS {CSV | JSON} LOCATION 'path' [OPTIONS (key value, ...)]
//! ```
//!
//! This is DataFusion's way to name text files. They are read as they are anywhere else.

use datafusion::arrow::datatypes::{Field, Fields};
use datafusion::sql::parser::CreateExternalTable;
use photic_formats::{FileFormat, Input};

use crate::sql::error::Error;
use crate::sql::execution::Execution;
use crate::sql::rows::Rows;
use crate::sql::syntax::mentions::reference;
use crate::sql::syntax::types::data_type;

pub(super) fn is_of_text(table: &CreateExternalTable) -> bool {
    table.file_type.parse().is_ok_and(|it: FileFormat| it != FileFormat::Parquet)
}

pub(super) async fn run(
    table: CreateExternalTable,
    execution: &mut Execution<'_>,
) -> Result<Rows, Error> {
    let (session, name) = (execution.session(), reference(&table.name)?);
    match session.context.table_exist(name.clone())? {
        true if table.if_not_exists => return Ok(execution.no_rows()),
        true if !table.or_replace => {
            return Err(Error::invalid(format!(
                "there is a table `{name}` already; write OR REPLACE"
            )));
        }
        _ => {}
    }
    let declared = table.columns.iter().map(|it| {
        Ok(Field::new(
            &it.name.value,
            data_type(&it.data_type).ok_or_else(|| {
                Error::invalid(format!("there is no type {}; check its spelling", it.data_type))
            })?,
            true,
        ))
    });
    let declared: Fields = declared.collect::<Result<_, Error>>()?;
    let reader = session.file_reader();
    let mut options = reader.options().clone().format(table.file_type.parse()?);
    if !declared.is_empty() {
        options = options.names(declared.iter().map(|it| it.name()));
    }
    for (key, value) in table.options {
        let key = key.trim_start_matches("format.").replace("has_header", "header");
        options =
            options.set(&key, &value.clone().into_string().unwrap_or_else(|| value.to_string()))?;
    }
    let (reader, [path]) = (reader.with_options(options), &table.locations[..]) else {
        return Err(Error::unsupported(
            "a table of text has one LOCATION; give a folder or a glob",
        ));
    };
    let Input::Files(files) = reader.find(session.locate(path)?).await? else {
        return Err(Error::invalid(format!(
            "{path} is a Delta table; write CREATE TABLE name LOCATION 'path'"
        )));
    };
    let files = reader.read_like(files, &declared).await?;
    execution.note(files.notes().iter().cloned());
    session.name_provider(name.clone(), session.engine.of_plan(files.query()?))?;
    execution.note_not_kept(&format!("table `{name}`"), "a view of read_files would be kept");
    session.note_location(name.table(), files.files().location());
    Ok(execution.no_rows())
}
