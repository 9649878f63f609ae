use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use photic::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use photic::{Table, WriteOptions, block_on, col, lit};
use photic_integrations::iceberg::UniForm;
use serde_json::Value;

fn ids(values: impl IntoIterator<Item = i64>) -> [RecordBatch; 1] {
    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(values));
    [RecordBatch::try_from_iter([("id", ids)]).unwrap()]
}

fn converting() -> WriteOptions {
    WriteOptions::new().after_commit(Arc::new(UniForm::new()))
}

fn create(folder: &Path, rows: i64) -> Table {
    let options = converting().property("delta.universalFormat.enabledFormats", "iceberg");
    let options = options.row_group_rows(1).target_file_size(1);
    Table::create_blocking(folder, &ids([])[0].schema(), ids(0..rows), &options).unwrap()
}

/// The version and the count of rows that Iceberg's readers see.
fn view(folder: &Path) -> (String, String) {
    let version = fs::read_to_string(folder.join("metadata/version-hint.text")).unwrap();
    let metadata = fs::read(folder.join(format!("metadata/v{version}.metadata.json"))).unwrap();
    let metadata: Value = serde_json::from_slice(&metadata).unwrap();
    (version, metadata["snapshots"][0]["summary"]["total-records"].as_str().unwrap().into())
}

fn files(folder: &Path, start: &str) -> Vec<PathBuf> {
    let all = folder.join("metadata").read_dir().unwrap().map(Result::unwrap);
    all.filter(|it| it.file_name().to_string_lossy().starts_with(start))
        .map(|it| it.path())
        .collect()
}

#[test]
fn a_failed_or_missed_conversion_is_made_up_for_by_the_next() {
    let folder = tempfile::tempdir().unwrap();
    let (mut table, path) = (create(folder.path(), 1), folder.path());
    fs::create_dir(path.join("metadata/v1.metadata.json")).unwrap();
    let written = table.append_blocking(ids([1]), &converting()).unwrap();
    assert!(written.is_committed() && written.warnings()[0].contains("has no Iceberg metadata"));
    table.append_blocking(ids([2]), &WriteOptions::new()).unwrap();
    assert_eq!(view(path), ("0".into(), "1".into()));

    files(path, "list-").iter().for_each(|list| fs::write(list, "damaged").unwrap());
    assert!(table.append_blocking(ids([3]), &converting()).unwrap().warnings().is_empty());
    assert_eq!(view(path), ("3".into(), "4".into()));
}

#[test]
fn a_commit_writes_only_the_manifests_that_it_touches() {
    let folder = tempfile::tempdir().unwrap();
    let (mut table, path) = (create(folder.path(), 1500), folder.path());
    let before = files(path, "files-").len();
    block_on(table.alter(&photic::Alter::new().rename_column("id", "key"), &converting())).unwrap();
    assert_eq!(files(path, "files-").len(), before);
    block_on(table.delete(col("key").eq(lit(700)), &converting())).unwrap();
    assert!(files(path, "files-").len() <= before + 1);
    assert_eq!(view(path), ("2".into(), "1499".into()));
}

#[test]
fn old_metadata_that_nothing_uses_is_swept() {
    let folder = tempfile::tempdir().unwrap();
    let (mut table, path) = (create(folder.path(), 1), folder.path());
    let mut commit = |number: u64, options: &WriteOptions| {
        let change = photic::Alter::new().set_property("number", number.to_string());
        block_on(table.alter(&change, options)).unwrap();
    };
    fs::write(path.join("metadata/theirs.avro"), "").unwrap();
    let long_ago = SystemTime::now() - Duration::from_hours(8 * 24);
    for file in files(path, "") {
        File::options().write(true).open(file).unwrap().set_modified(long_ago).unwrap();
    }
    (1..100).for_each(|number| commit(number, &WriteOptions::new()));
    commit(100, &converting());
    let counts = ["v0", "v100", "list-", "files-", "theirs"].map(|start| files(path, start).len());
    assert_eq!(counts, [0, 1, 1, 1, 1]);
}
