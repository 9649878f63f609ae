//! Reads checkpoints: the state at one version, as Parquet with a column for each kind of action.
//!
//! Only the columns asked for are fetched, so opening a table does not pay for its list of files.

use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Int32Type, Int64Type};
use bytes::Bytes;
use futures::future::{BoxFuture, try_join_all};
use futures::{FutureExt, TryFutureExt, TryStreamExt};
use object_store::{ObjectMeta, ObjectStoreExt};
use parquet::arrow::arrow_reader::ArrowReaderOptions;
use parquet::arrow::async_reader::AsyncFileReader;
use parquet::arrow::{ParquetRecordBatchStreamBuilder, ProjectionMask};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use serde_json::Value;

use crate::actions::TableAction;
use crate::error::Cause;
use crate::{Error, Location, Result};

/// Rows decoded at a time; the usual Arrow batch size.
const BATCH_ROWS: usize = 8192;

/// Bytes fetched from the end of a file, in the hope that they hold its whole footer.
const FOOTER_GUESS_BYTES: usize = 64 * 1024;

const TABLE_ACTIONS: [&str; 3] = ["protocol", "metaData", "txn"];

/// The checkpoint's protocol, metadata and application transactions.
pub(crate) async fn table_actions(
    location: &Location,
    parts: &[ObjectMeta],
) -> Result<Vec<TableAction>> {
    let parse = |batch: RecordBatch| {
        let mut actions = Vec::new();
        for (field, column) in batch.schema().fields().iter().zip(batch.columns()) {
            for row in (0..column.len()).filter(|&row| column.is_valid(row)) {
                let line = Value::from_iter([(field.name().clone(), to_json(column, row))]);
                actions.push(serde_json::from_value(line)?);
            }
        }
        Ok(actions)
    };
    Ok(read(location, parts, &TABLE_ACTIONS, parse).await?.into_iter().flatten().collect())
}

/// Decodes `columns`, given as dotted paths, and passes each batch through `convert`.
pub(crate) async fn read<T>(
    location: &Location,
    parts: &[ObjectMeta],
    columns: &[&str],
    convert: impl Fn(RecordBatch) -> Result<T, Cause>,
) -> Result<Vec<T>> {
    // With `TryFutureExt::map_err` in place of this block, callers' futures would not be `Send`.
    let reads = parts.iter().map(|part| async {
        let reader = PartReader { location: location.clone(), part: part.clone() };
        // The `parquet` crate asserts things that a damaged file can break.
        let read = AssertUnwindSafe(read_part(reader, columns, &convert)).catch_unwind().await;
        let read = read.unwrap_or_else(|_| Err("its Parquet data is malformed".into()));
        read.map_err(|cause| blame(location, part, cause))
    });
    Ok(try_join_all(reads).await?.into_iter().flatten().collect())
}

async fn read_part<T>(
    reader: PartReader,
    columns: &[&str],
    convert: impl Fn(RecordBatch) -> Result<T, Cause>,
) -> Result<Vec<T>, Cause> {
    // Without the writer's Arrow schema, every writer's strings and lists decode alike.
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let builder = ParquetRecordBatchStreamBuilder::new_with_options(reader, options).await?;
    let mask = ProjectionMask::columns(builder.parquet_schema(), columns.iter().copied());
    let mut batches = builder.with_projection(mask).with_batch_size(BATCH_ROWS).build()?;
    let mut converted = Vec::new();
    while let Some(batch) = batches.try_next().await? {
        converted.push(convert(batch)?);
    }
    Ok(converted)
}

/// Tells a failure of the store from damage to the file.
fn blame(location: &Location, part: &ObjectMeta, cause: Cause) -> Error {
    let cause = match cause.downcast::<ParquetError>().map(|cause| *cause) {
        Ok(ParquetError::External(cause)) | Err(cause) => cause,
        Ok(cause) => cause.into(),
    };
    match cause.downcast::<object_store::Error>() {
        Ok(cause) => location.storage_error("read", &part.location, *cause),
        Err(cause) => Error::corrupt(location.describe(&part.location), cause),
    }
}

/// One value as a commit would spell it, so that the few table actions have one parser.
fn to_json(array: &dyn Array, row: usize) -> Value {
    if array.is_null(row) {
        return Value::Null;
    }
    match array.data_type() {
        DataType::Int32 => array.as_primitive::<Int32Type>().value(row).into(),
        DataType::Int64 => array.as_primitive::<Int64Type>().value(row).into(),
        DataType::Utf8 => array.as_string::<i32>().value(row).into(),
        DataType::List(_) => {
            let items = array.as_list::<i32>().value(row);
            (0..items.len()).map(|item| to_json(&items, item)).collect()
        }
        DataType::Map(..) => {
            let entries = array.as_map().value(row);
            let entry = |entry| {
                let key = to_json(entries.column(0), entry).as_str()?.to_owned();
                Some((key, to_json(entries.column(1), entry)))
            };
            (0..entries.len()).filter_map(entry).collect()
        }
        DataType::Struct(fields) => {
            let columns = fields.iter().zip(array.as_struct().columns());
            columns.map(|(field, column)| (field.name().clone(), to_json(column, row))).collect()
        }
        _ => Value::Null,
    }
}

struct PartReader {
    location: Location,
    part: ObjectMeta,
}

type Fetch<'a, T> = BoxFuture<'a, Result<T, ParquetError>>;

fn external(cause: object_store::Error) -> ParquetError {
    ParquetError::External(Box::new(cause))
}

impl AsyncFileReader for PartReader {
    fn get_bytes(&mut self, range: Range<u64>) -> Fetch<'_, Bytes> {
        self.location.store().get_range(&self.part.location, range).map_err(external).boxed()
    }

    fn get_byte_ranges(&mut self, ranges: Vec<Range<u64>>) -> Fetch<'_, Vec<Bytes>> {
        async move { self.location.store().get_ranges(&self.part.location, &ranges).await }
            .map_err(external)
            .boxed()
    }

    fn get_metadata<'a>(
        &'a mut self,
        _: Option<&'a ArrowReaderOptions>,
    ) -> Fetch<'a, Arc<ParquetMetaData>> {
        let size = self.part.size;
        let reader = ParquetMetaDataReader::new().with_prefetch_hint(Some(FOOTER_GUESS_BYTES));
        reader.load_and_finish(self, size).map_ok(Arc::new).boxed()
    }
}
