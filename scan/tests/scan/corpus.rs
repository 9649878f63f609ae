//! Other writers' files, from the folder that `PHOTIC_CORPUS` names.

use std::fs::File;
use std::path::Path;

use arrow::array::{AsArray, RecordBatchReader};
use arrow::compute::concat_batches;
use arrow::datatypes::TimestampMicrosecondType;
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use photic_kernels::context::Shortcut;
use photic_kernels::expr::{Scalar, col, lit};
use photic_kernels::source::MorselSource;
use photic_kernels::vector::Layout;
use photic_scan::ParquetSource;
use photic_txlog::Location;

use crate::harness::{IO, check, request, scan};

#[test]
fn every_file_matches_the_arrow_reader() {
    let Some(corpus) = std::env::var_os("PHOTIC_CORPUS") else {
        return eprintln!("skipped: PHOTIC_CORPUS is not set");
    };
    let entries = Path::new(&corpus).join("parquet").read_dir().unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "parquet"));
    assert!(!paths.is_empty());
    for path in paths {
        let name = path.file_name().unwrap().to_str().unwrap();
        let location = Location::local(&path).unwrap();
        let source =
            IO.block_on(ParquetSource::from_location(&location, IO.handle().clone())).unwrap();

        // The Arrow reader needs telling, as it is by us, that INT96 would wrap as nanoseconds.
        let is_distant = name == "int96_from_spark.parquet";
        let options = ArrowReaderOptions::new();
        let options = if is_distant { options.with_schema(source.schema()) } else { options };
        let builder = ParquetRecordBatchReaderBuilder::try_new_with_options(
            File::open(&path).unwrap(),
            options,
        );
        let reader = builder.unwrap().build().unwrap();
        let schema = reader.schema();
        let rows =
            concat_batches(&schema, &reader.map(Result::unwrap).collect::<Vec<_>>()).unwrap();

        let mut everything = request(&source, None);
        check(&source, &everything, &rows, name);
        everything.switches = everything.switches.without(Shortcut::OwnDecoders);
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
