//! The library as a host sees it. `hosts/cli/tests` has the many spellings of a file.

mod chunks;
mod guesses;
mod listing;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field};
use photic::object_store::ObjectStoreExt;
use photic::object_store::memory::InMemory;
use photic::{Executor, Location, Result, block_on};
use photic_formats::{
    DateOrder, Encoder, ExportOptions, FileFormat, FileReader, FileTable, Files, Input, ReadOptions,
};

/// Files in a store that is no disk, read with no async runtime.
struct Store(Arc<InMemory>);

impl Store {
    fn with(files: &[(&str, &str)]) -> Self {
        let store = Arc::new(InMemory::new());
        for &(name, text) in files {
            block_on(async {
                Ok::<_, photic::Error>(store.put(&name.into(), text.to_owned().into()).await)
            })
            .unwrap()
            .unwrap();
        }
        Self(store)
    }

    fn find(&self, path: &str, reader: &FileReader) -> Result<Files> {
        let location = Location::in_store(self.0.clone(), &format!("memory:///{path}"))?;
        let Input::Files(files) = block_on(reader.find(location))? else { panic!("it is a table") };
        Ok(files)
    }

    fn read(&self, path: &str) -> Result<FileTable> {
        block_on(FileReader::new().read(self.find(path, &FileReader::new())?))
    }
}

fn batches(table: &FileTable) -> Result<Vec<RecordBatch>> {
    Ok(Executor::new().collect(&table.query()?)?)
}

fn encoded(table: &FileTable, format: FileFormat) -> String {
    let mut encoder = Encoder::new(format, &table.schema(), &ExportOptions::new()).unwrap();
    let mut bytes: Vec<_> =
        batches(table).unwrap().iter().flat_map(|it| encoder.encode(it).unwrap()).collect();
    bytes.extend(encoder.finish().unwrap());
    String::from_utf8(bytes).unwrap()
}

#[test]
fn files_are_typed_together_and_written_with_one_header() {
    let store = Store::with(&[
        ("a.csv", "n,day\n5,01/02/2026\n,\nN/A,N/A\n"),
        ("b.JSONL", r#"{"n": 0.5, "tags": ["x"]}"#),
    ]);
    let reader = FileReader::new()
        .with_options(ReadOptions::new().date_order(DateOrder::DayFirst).null("N/A"));
    let mut joint = reader.joint();
    for name in ["a.csv", "b.JSONL"] {
        block_on(joint.add(store.find(name, &reader).unwrap())).unwrap();
    }
    let tables = joint.finish().unwrap();
    assert_eq!(tables[0].notes(), ["memory:///a.csv: 1 row with no values is left out"]);
    assert_eq!(encoded(&tables[0], FileFormat::Csv), "n,day\n5.0,2026-02-01\n,\n");
    assert_eq!(encoded(&tables[1], FileFormat::Tsv), "n\ttags\n0.5\t[x]\n");
}

#[test]
fn a_value_that_a_known_type_cannot_hold_is_an_error() {
    let (store, reader) = (Store::with(&[("a.csv", "n\n1\n300\n")]), FileReader::new());
    let known = vec![Field::new("n", DataType::Int8, true)].into();
    let table = block_on(reader.read_like(store.find("a.csv", &reader).unwrap(), &known)).unwrap();
    let cause = r#"line 3: column `n` is TINYINT, which cannot hold "300""#;
    assert_eq!(
        batches(&table).unwrap_err().to_string(),
        format!("cannot read memory:///a.csv: {cause}; correct the value")
    );
}

#[test]
fn a_message_names_an_option_as_sql_does() {
    let error =
        Store::with(&[("a.csv", "day\n01/02/2026\n")]).read("a.csv").unwrap_err().to_string();
    assert!(error.ends_with("add the option dayFirst or the option monthFirst"), "{error}");
}

#[test]
fn json_is_lines_or_an_array_or_a_run_of_objects() {
    for text in [
        "{\"a\":1,\"b\":\"},[\"}\n{\"a\":2}",
        "\u{feff} [{\"a\":1,\"b\":\"},[\"},{\"a\":2}]",
        "[\r\n  {\r\n \"a\": 1,\r\n \"b\": \"},[\"\r\n  },\r\n  {\"a\": 2}\r\n]\r\n",
        "{\n  \"a\": 1,\n  \"b\": \"},[\"\n}\n{\n  \"a\": 2\n}",
    ] {
        let table = Store::with(&[("a.json", text)]).read("a.json").unwrap();
        assert_eq!(encoded(&table, FileFormat::Csv), "a,b\n1,\"},[\"\n2,\n", "{text}");
    }
    for (text, message) in [
        ("[{\"a\":1},{\"a\":2}", "its array is not closed"),
        ("[{\"a\":1},", "its array is not closed"),
        ("[{\"a\":1}]\n[{\"a\":2}]", "is not JSON"),
        ("[{\"a\":1},\n2]", "line 2 is not an object"),
        ("[{\"a\":1}{\"a\":2}]", "is not JSON"),
        ("{\n\"a\":1}\n{\n\"a\":", "line 4 is not JSON"),
        ("[]", "no object with a key"),
    ] {
        let error = Store::with(&[("a.json", text)]).read("a.json").unwrap_err().to_string();
        assert!(error.contains(message), "{text}: {error}");
    }
}

#[test]
#[cfg(unix)]
fn an_export_is_never_more_open_than_the_file_that_it_replaces() {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    use futures::StreamExt;
    use photic::IntoLocation;

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("pay.csv");
    fs::write(&path, "old").unwrap();
    fs::set_permissions(&path, PermissionsExt::from_mode(0o600)).unwrap();
    let open_to_others = || {
        let all = folder.path().read_dir().unwrap().map(|it| it.unwrap().metadata().unwrap());
        all.map(|it| it.permissions().mode() & 0o077).collect::<Vec<_>>()
    };
    let rows = arrow::array::record_batch!(("n", Int64, [1])).unwrap();
    let (columns, location) = (rows.schema(), path.clone().into_location().unwrap());
    let rows = futures::stream::iter([Ok::<_, photic::Error>(rows)]);
    let rows = rows.inspect(|_| assert_eq!(open_to_others(), [0, 0]));
    block_on(photic_formats::export(&location, &columns, rows, &ExportOptions::new())).unwrap();
    assert_eq!((fs::read_to_string(&path).unwrap(), open_to_others()), ("n\n1\n".into(), vec![0]));
}
