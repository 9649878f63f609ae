//! Parquet files of one column chunk, whose footer is sound whatever its pages are.

use std::sync::Arc;

use futures::executor::block_on_stream;
use parquet::basic::{Compression, Encoding};
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, ParquetMetaData, ParquetMetaDataWriter, RowGroupMetaData,
};
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::SchemaDescriptor;
use photic_expr::col;
use photic_expr::source::{MorselSource, ScanRequest};
use photic_kernels::context::{Context, ExecutionOptions};
use photic_kernels::memory::FixedPool;
use photic_kernels::vector::Batch;
use photic_kernels::{Result, SimdLevel};
use photic_scan::ParquetSource;

use crate::{IO, folder};

const MAGIC: &[u8] = b"PAR1";

const COLUMNS: [&str; 12] = [
    "boolean a",
    "int32 a",
    "int32 a (INT_16)",
    "int32 a (DECIMAL(9,2))",
    "int64 a",
    "int64 a (DECIMAL(18,2))",
    "float a",
    "double a",
    "binary a",
    "binary a (UTF8)",
    "fixed_len_byte_array(7) a (DECIMAL(15,2))",
    "fixed_len_byte_array(16) a (DECIMAL(38,2))",
];

/// The scan makes errors of the Arrow reader's panics. One that escapes still stops the run.
pub fn allow_caught_panics() {
    drop(std::panic::take_hook());
}

/// Scans a chunk of `rows` rows, and validates each array. `choices` pick the column and the scan.
pub fn scan(choices: u16, codec: Compression, rows: u8, pages: &[u8]) -> Result<()> {
    let mut choices = usize::from(choices);
    let mut choose = |count: usize| {
        let choice = choices % count;
        choices /= count;
        choice
    };
    let column =
        format!("{} {}", ["optional", "required"][choose(2)], COLUMNS[choose(COLUMNS.len())]);
    let source = open(file(&column, codec, rows.into(), pages)).unwrap();
    let (schema, levels) = (source.schema(), SimdLevel::available());

    let mut options = ExecutionOptions::default();
    options.batch_rows = [7, 4096][choose(2)];
    options.simd = levels[choose(levels.len())];
    let request = ScanRequest {
        columns: vec![0],
        filter: (choose(2) == 1).then(|| col("a").eq(col("a")).bind(&schema).unwrap()),
        runtime_filters: Vec::new(),
        limit: None,
        workers: 1,
        options,
        memory: FixedPool::unlimited(),
        spill_dir: None,
        counters: Arc::default(),
    };
    let (cx, mut batch) = (Context::new(options), Batch::default());
    for morsel in block_on_stream(source.scan(request)?) {
        let mut morsel = morsel?;
        while morsel.next(&cx, &mut batch)? {
            batch.compact(&cx)?;
            for column in &batch.columns {
                let array = column.flatten(&cx)?.export(&cx, schema.field(0).data_type())?;
                assert_eq!(array.len(), batch.len);
                array.to_data().validate_full().unwrap();
            }
        }
    }
    Ok(())
}

/// Reads the footer of a file.
pub fn open(file: Vec<u8>) -> photic_scan::Result<ParquetSource> {
    let location = folder([("a.parquet".into(), file)]);
    IO.block_on(ParquetSource::from_location(&location, IO.handle().clone()))
}

/// A sound footer, with `bytes` in place of `len` of its own from `start` on.
pub fn with_footer_changed(column: usize, start: usize, len: usize, bytes: &[u8]) -> Vec<u8> {
    let column = format!("optional {}", COLUMNS[column % COLUMNS.len()]);
    let sound = file(&column, Compression::UNCOMPRESSED, 0, &[]);
    let mut footer = sound[MAGIC.len()..sound.len() - 8].to_vec();
    let start = start % footer.len();
    footer.splice(start..footer.len().min(start + len), bytes.iter().copied());
    [MAGIC, &footer, &(footer.len() as u32).to_le_bytes(), MAGIC].concat()
}

fn file(column: &str, codec: Compression, rows: i64, pages: &[u8]) -> Vec<u8> {
    let schema = parse_message_type(&format!("message m {{ {column}; }}")).unwrap();
    let schema = Arc::new(SchemaDescriptor::new(Arc::new(schema)));
    let chunk = ColumnChunkMetaData::builder(schema.column(0))
        .set_compression(codec)
        .set_encodings(vec![Encoding::PLAIN])
        .set_num_values(rows)
        .set_data_page_offset(MAGIC.len() as i64)
        .set_total_compressed_size(pages.len() as i64);
    let group = RowGroupMetaData::builder(schema.clone())
        .set_num_rows(rows)
        .set_column_metadata(vec![chunk.build().unwrap()]);
    let footer = FileMetaData::new(1, rows, None, None, schema, None);
    let footer = ParquetMetaData::new(footer, vec![group.build().unwrap()]);
    let mut file = [MAGIC, pages].concat();
    ParquetMetaDataWriter::new(&mut file, &footer).finish().unwrap();
    file
}
