//! Other writers' files, from the folder that `PHOTIC_CORPUS` names.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{AsArray, Int32Array, RecordBatch, RecordBatchReader};
use arrow::compute::concat_batches;
use arrow::datatypes::{Schema, TimestampMicrosecondType};
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::SchemaDescriptor;
use photic_expr::source::MorselSource;
use photic_expr::{Scalar, col, lit};
use photic_kernels::context::FastPath;
use photic_kernels::vector::Layout;
use photic_scan::ParquetSource;
use photic_store::Location;

use crate::harness::{IO, check, request, scan, table};

/// Goes by the row groups, since one file's footer says that it has no rows.
fn read_with_arrow(path: &Path, stored: &SchemaDescriptor, schema: &Schema) -> RecordBatch {
    let file: Arc<dyn FileReader> = Arc::new(SerializedFileReader::try_from(path).unwrap());
    let levels =
        parquet_to_arrow_field_levels(stored, ProjectionMask::all(), Some(schema.fields()));
    let reader =
        ParquetRecordBatchReader::try_new_with_row_groups(&levels.unwrap(), &file, 1024, None)
            .unwrap();
    concat_batches(&reader.schema(), &reader.map(Result::unwrap).collect::<Vec<_>>()).unwrap()
}

#[test]
#[ignore = "needs PHOTIC_CORPUS"]
fn every_file_matches_the_arrow_reader() {
    let corpus = std::env::var_os("PHOTIC_CORPUS").expect("PHOTIC_CORPUS names the corpus");
    let entries = Path::new(&corpus).join("parquet").read_dir().unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "parquet"));
    assert!(!paths.is_empty());
    for path in paths {
        let name = path.file_name().unwrap().to_str().unwrap();
        let location = Location::local(&path).unwrap();
        let source = IO.block_on(ParquetSource::from_location(&location, IO.handle().clone()));
        let source = source.unwrap();
        if name == "dict-page-offset-zero.parquet" {
            // The Arrow reader cannot parse this footer. These are the rows that pyarrow reads.
            let rows = table([("l_partkey", Arc::new(Int32Array::from(vec![1552; 39])))]);
            check(&source, &request(&source, None), &rows, name);
            continue;
        }
        let builder = ParquetRecordBatchReaderBuilder::try_new(File::open(&path).unwrap()).unwrap();

        // The Arrow reader needs telling, as it is by us, that INT96 would wrap as nanoseconds.
        let is_distant = name == "int96_from_spark.parquet";
        let schema = if is_distant { source.schema() } else { builder.schema().clone() };
        let rows = read_with_arrow(&path, builder.parquet_schema(), &schema);

        let mut everything = request(&source, None);
        check(&source, &everything, &rows, name);
        everything.options = everything.options.without(FastPath::OwnDecoders);
        check(&source, &everything, &rows, name);

        let rows = scan(&source, &everything).unwrap();
        if is_distant {
            let micros = rows.column(0).as_primitive::<TimestampMicrosecondType>();
            assert_eq!(micros.value(2), 253_402_225_200_000_000, "the last day of 9999");
        }
        for (column, (field, array)) in schema.fields().iter().zip(rows.columns()).enumerate() {
            if Layout::of(array.data_type()) == Layout::Opaque || array.is_empty() {
                continue;
            }
            let (operand, middle) =
                (col(field.name()), Scalar::from_array(array, array.len() / 2).unwrap());
            let middle = lit(middle);
            for filter in
                [operand.clone().eq(middle.clone()), operand.clone().gt(middle), operand.is_null()]
            {
                let mut request = request(&source, Some(&filter));
                request.columns = vec![column, 0];
                check(&source, &request, &rows, name);
            }
        }
    }
}
