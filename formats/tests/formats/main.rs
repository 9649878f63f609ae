//! The library as a host sees it. `hosts/cli/tests` has the many spellings of a file.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field};
use photic::Location;
use photic::object_store::ObjectStoreExt;
use photic::object_store::memory::InMemory;
use photic_formats::{
    DateOrder, Error, ReadOptions, SchemaInference, TextEncoder, TextFile, TextFormat, TextTable,
};

/// A file in a store that is no disk, read with no async runtime.
fn file(name: &str, text: &str, options: &ReadOptions) -> TextFile {
    let location =
        Location::in_store(Arc::new(InMemory::new()), &format!("memory:///{name}")).unwrap();
    let put = async {
        Ok::<_, photic::Error>(location.store().put(location.root(), text.to_owned().into()).await)
    };
    photic::block_on(put).unwrap().unwrap();
    TextFile::at(&location, options).unwrap().with_name(name)
}

fn encoded(table: &TextTable, format: TextFormat) -> Result<String, Error> {
    let mut encoder = TextEncoder::new(format);
    let mut bytes = encoder.encode(&RecordBatch::new_empty(table.schema().clone())).unwrap();
    for batch in table.batches()? {
        bytes.extend(encoder.encode(&batch?).unwrap());
    }
    Ok(String::from_utf8(bytes).unwrap())
}

#[test]
fn files_are_typed_together_and_written_with_one_header() {
    let options = ReadOptions::new().date_order(DateOrder::DayFirst).null("N/A");
    let mut inference = SchemaInference::new();
    inference.add(file("a.csv", "n,day\n5,01/02/2026\n,\nN/A,N/A\n", &options)).unwrap();
    inference.add(file("b.JSONL", r#"{"n": 0.5, "tags": ["x"]}"#, &options)).unwrap();
    assert_eq!(inference.notes(), ["a.csv: 1 row with no values is left out"]);

    let tables = inference.finish();
    assert_eq!(encoded(&tables[0], TextFormat::Csv).unwrap(), "n,day\n5.0,2026-02-01\n,\n");
    assert_eq!(encoded(&tables[1], TextFormat::Tsv).unwrap(), "n\ttags\n0.5\t[x]\n");
}

#[test]
fn a_value_that_a_known_type_cannot_hold_ends_the_rows() {
    let mut inference = SchemaInference::new();
    inference.adopt(&vec![Field::new("n", DataType::Int8, true)].into());
    let text = format!("n\n300\n{}", "1\n".repeat(10_000));
    inference.add(file("a.csv", &text, &ReadOptions::new())).unwrap();

    let batches = inference.finish()[0].batches().unwrap();
    let messages: Vec<_> = batches.map(|batch| batch.unwrap_err().to_string()).collect();
    let cause = r#"line 2: column `n` is Int8, which cannot hold "300""#;
    assert_eq!(messages, [format!("cannot read a.csv: {cause}; correct the value")]);
}
