use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use apache_avro::Reader;
use photic::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use photic::object_store::local::LocalFileSystem;
use photic::{
    Alter, CommitHook, HookFuture, Location, Optimize, Table, WriteMode, WriteOptions, block_on,
    col, lit,
};
use photic_integrations::iceberg::UniForm;
use serde_json::{Value, json};

const FORMATS: &str = "delta.universalFormat.enabledFormats";

fn ids(values: impl IntoIterator<Item = i64>) -> [RecordBatch; 1] {
    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(values));
    [RecordBatch::try_from_iter([("id", ids)]).unwrap()]
}

fn converting() -> WriteOptions {
    WriteOptions::new().after_commit(Arc::new(UniForm::new()))
}

/// For a writer that dies between its commit and the conversion.
fn dying() -> WriteOptions {
    #[derive(Debug)]
    struct Dead;
    impl CommitHook for Dead {
        fn committed<'a>(&'a self, _: &'a Table) -> HookFuture<'a> {
            Box::pin(async { Ok(()) })
        }

        fn writes_iceberg_metadata(&self) -> bool {
            true
        }
    }
    WriteOptions::new().after_commit(Arc::new(Dead))
}

fn create(folder: &Path, rows: i64) -> Table {
    let options = converting().property(FORMATS, "iceberg");
    let options = options.row_group_rows(1).target_file_size(1);
    Table::create_blocking(folder, &ids([])[0].schema(), ids(0..rows), &options).unwrap()
}

/// The table in `folder`, as if that were the root of the store that `url` names.
fn open_as(url: &str, folder: &Path) -> Table {
    let store = Arc::new(LocalFileSystem::new_with_prefix(folder).unwrap());
    Table::open_blocking(Location::in_store(store, url).unwrap()).unwrap()
}

fn metadata(folder: &Path, version: u64) -> Value {
    let text = fs::read(folder.join(format!("metadata/v{version}.metadata.json"))).unwrap();
    serde_json::from_slice(&text).unwrap()
}

fn snapshots(folder: &Path, version: u64) -> Vec<Value> {
    metadata(folder, version)["snapshots"].as_array().unwrap().clone()
}

/// The version and the count of rows that Iceberg's readers see.
fn view(folder: &Path) -> (u64, u64) {
    let hint = fs::read_to_string(folder.join("metadata/version-hint.text")).unwrap();
    let snapshot = snapshots(folder, hint.parse().unwrap()).pop().unwrap();
    let rows = snapshot["summary"]["total-records"].as_str().unwrap();
    (hint.parse().unwrap(), rows.parse().unwrap())
}

/// The numbers of the metadata files.
fn numbers(folder: &Path) -> Vec<u64> {
    let number = |file: &PathBuf| file.file_name()?.to_str()?[1..].split('.').next()?.parse().ok();
    let mut numbers: Vec<_> = files(folder, "v").iter().filter_map(number).collect();
    numbers.sort_unstable();
    numbers
}

fn avro(folder: &Path, url: &Value) -> Vec<Value> {
    let name = url.as_str().unwrap().rsplit('/').next().unwrap();
    let rows = Reader::new(File::open(folder.join("metadata").join(name)).unwrap()).unwrap();
    rows.map(|row| row.unwrap().try_into().unwrap()).collect()
}

/// A version's operation, and what it did with each file, with the file's sequence number.
fn changes(folder: &Path, version: u64) -> String {
    let (snapshot, mut entries) = (snapshots(folder, version).pop().unwrap(), Vec::new());
    for manifest in avro(folder, &snapshot["manifest-list"]) {
        let is_new = manifest["added_snapshot_id"] == snapshot["snapshot-id"];
        for entry in avro(folder, &manifest["manifest_path"]) {
            let status = if is_new { entry["status"].as_u64().unwrap() } else { 0 };
            let sequence =
                entry["sequence_number"].as_u64().or(manifest["sequence_number"].as_u64());
            assert!(sequence >= manifest["min_sequence_number"].as_u64() || status == 2);
            let status = ["existing", "added", "deleted"][status as usize];
            entries.push(format!("{status} {}", sequence.unwrap()));
        }
    }
    entries.sort();
    format!("{}: {}", snapshot["summary"]["operation"].as_str().unwrap(), entries.join(", "))
}

fn files(folder: &Path, start: &str) -> Vec<PathBuf> {
    let all = folder.join("metadata").read_dir().unwrap().map(Result::unwrap);
    all.filter(|it| it.file_name().to_string_lossy().starts_with(start))
        .map(|it| it.path())
        .collect()
}

#[test]
fn a_file_is_added_once_and_each_commit_has_its_operation() {
    let folder = tempfile::tempdir().unwrap();
    let (mut table, path, options) = (create(folder.path(), 2), folder.path(), converting());
    table.append_blocking(ids([2, 3]), &options).unwrap();
    block_on(table.delete(col("id").eq(lit(0)), &options)).unwrap();
    block_on(table.delete(col("id").eq(lit(2)), &options)).unwrap();
    block_on(table.alter(&Alter::new().set_property("a", "b"), &options)).unwrap();
    block_on(table.optimize(&Optimize::new(), &options)).unwrap();
    table.overwrite_blocking(ids([8, 9]), &options).unwrap();
    let expected = [
        "append: added 1, added 1",
        "append: added 2, existing 1, existing 1",
        "delete: deleted 1, existing 1, existing 2",
        "overwrite: added 4, deleted 2, existing 1",
        "append: existing 1, existing 4",
        "replace: added 6, deleted 1, deleted 4",
        "overwrite: added 7, deleted 6",
    ];
    assert_eq!(Vec::from_iter((0..7).map(|version| changes(path, version))), expected);
}

#[test]
fn a_partition_spec_is_never_redefined() {
    let folder = tempfile::tempdir().unwrap();
    let (mut table, path) = (create(folder.path(), 1), folder.path());
    let column = ids([1])[0].column(0).clone();
    let rows = RecordBatch::try_from_iter([("id", column.clone()), ("day", column)]).unwrap();
    for (version, partitions, field_id) in
        [(1, &["day"][..], json!(1000)), (2, &["day"], json!(1001)), (3, &[], Value::Null)]
    {
        let options = converting().partition_by(partitions.iter().copied());
        let (schema, rows) = (rows.schema(), futures::stream::iter([rows.clone()]));
        block_on(table.write(WriteMode::Replace, &schema, rows, &options)).unwrap();
        let metadata = metadata(path, version);
        let (spec, snapshot) = (&metadata["partition-specs"][0], &metadata["snapshots"][0]);
        let manifest = &avro(path, &snapshot["manifest-list"])[0];
        let spec_ids =
            [&metadata["default-spec-id"], &spec["spec-id"], &manifest["partition_spec_id"]];
        assert_eq!(spec_ids, [version; 3]);
        assert_eq!(spec["fields"][0]["field-id"], field_id);
        assert_eq!(changes(path, version), format!("overwrite: added {}", version + 1));
    }
    assert_eq!(metadata(path, 3)["last-partition-id"], 1001);
}

#[test]
fn missed_versions_are_converted_by_the_next_write_or_by_a_retry() {
    let folder = tempfile::tempdir().unwrap();
    let (mut table, path) = (create(folder.path(), 1), folder.path());
    table.append_blocking(ids([1]), &dying()).unwrap();
    table.append_blocking(ids([2]), &converting()).unwrap();
    assert_eq!(changes(path, 1), "append: added 2, existing 1");

    table.append_blocking(ids([3]), &dying().batch("app", 1)).unwrap();
    assert!(table.append_blocking(ids([3]), &converting().batch("app", 1)).unwrap().is_duplicate());
    assert_eq!(view(path), (3, 4));
    for options in [dying(), converting()] {
        block_on(table.delete(col("id").eq(lit(0)), &options)).unwrap();
    }
    assert_eq!((view(path), numbers(path)), ((4, 3), vec![0, 1, 2, 3, 4]));
}

#[test]
fn a_backlog_that_is_too_long_leaves_no_gap() {
    let folder = tempfile::tempdir().unwrap();
    let (mut table, path) = (create(folder.path(), 1), folder.path());
    for number in 0..100 {
        block_on(table.alter(&Alter::new().set_property("n", number.to_string()), &dying()))
            .unwrap();
    }
    table.append_blocking(ids([1]), &converting()).unwrap();
    assert_eq!((numbers(path), snapshots(path, 101).len()), (vec![101], 1));
    assert_eq!(changes(path, 101), "append: added 102, existing 1");
}

#[test]
fn racing_writers_make_one_history() {
    let folder = tempfile::tempdir().unwrap();
    let (table, path) = (create(folder.path(), 1), folder.path());
    std::thread::scope(|scope| {
        for mut table in vec![table; 4] {
            scope.spawn(move || {
                for id in 0..5 {
                    let written = table.append_blocking(ids([id]), &converting()).unwrap();
                    assert!(written.warnings().is_empty(), "{:?}", written.warnings());
                }
            });
        }
    });
    assert_eq!(view(path), (20, 21));
    let each = (0..=20).map(|version| snapshots(path, version).pop().unwrap());
    assert_eq!(snapshots(path, 20), Vec::from_iter(each));
}

#[test]
fn a_failed_conversion_leaves_no_stale_rows_to_read() {
    let folder = tempfile::tempdir().unwrap();
    let (mut table, path) = (create(folder.path(), 1), folder.path());
    fs::create_dir(path.join("metadata/v1.metadata.json")).unwrap();
    let written = table.append_blocking(ids([1]), &converting()).unwrap();
    assert!(written.is_committed() && written.warnings()[0].contains("has no Iceberg metadata"));
    fs::remove_dir(path.join("metadata/v1.metadata.json")).unwrap();
    assert_eq!(files(path, "v"), [] as [PathBuf; 0]);

    assert!(table.append_blocking(ids([2]), &converting()).unwrap().warnings().is_empty());
    assert_eq!(changes(path, 2), "append: added 3, added 3, existing 1");
}

#[test]
fn damaged_metadata_is_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let (mut table, path) = (create(folder.path(), 1), folder.path());
    for (version, start) in (1..).zip(["list-", "files-", "version-hint", "v3"]) {
        files(path, start).iter().for_each(|file| fs::write(file, "damaged").unwrap());
        // Its new file has the manifests read.
        assert!(
            table.overwrite_blocking(ids([1, 2]), &converting()).unwrap().warnings().is_empty()
        );
        assert_eq!(view(path), (version, 2));
    }
    assert_eq!(numbers(path), [4]);
}

#[test]
fn no_metadata_is_left_to_find_while_uniform_is_off() {
    let folder = tempfile::tempdir().unwrap();
    let (mut table, path) = (create(folder.path(), 1), folder.path());
    let written = block_on(table.alter(&Alter::new().unset_property(FORMATS), &converting()));
    assert!(written.unwrap().warnings()[0].contains("UniForm is off"));
    assert_eq!(files(path, "v"), [] as [PathBuf; 0]);
    assert!(table.append_blocking(ids([1]), &converting()).unwrap().warnings().is_empty());

    block_on(table.alter(&Alter::new().set_property(FORMATS, "iceberg"), &converting())).unwrap();
    assert_eq!((numbers(path), &*changes(path, 3)), (vec![3], "append: added 4, existing 1"));
}

#[test]
fn a_commit_that_nothing_would_convert_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let (mut table, bare) = (create(folder.path(), 1), WriteOptions::new());
    for outcome in [
        table.append_blocking(ids([1]), &bare),
        block_on(table.delete(col("id").eq(lit(0)), &bare)),
        block_on(table.alter(&Alter::new().unset_property(FORMATS), &bare)),
    ] {
        assert!(outcome.unwrap_err().to_string().contains("UniForm::new()"));
    }
    assert_eq!(Table::open_blocking(folder.path()).unwrap().version(), 0);
}

#[test]
fn a_file_keeps_its_url_under_another_scheme_but_not_in_another_place() {
    let folder = tempfile::tempdir().unwrap();
    let path = &folder.path().join("t");
    create(path, 1);
    for url in ["abfss://one/t", "az://one/t"] {
        open_as(url, folder.path()).append_blocking(ids([1]), &converting()).unwrap();
    }
    assert_eq!(changes(path, 1), "overwrite: added 2, added 2");
    assert_eq!(changes(path, 2), "append: added 3, existing 2, existing 2");
}

/// Opens a copy of a table whose metadata has one snapshot, in which every file is added. It has
/// three versions of one file each, and the second was not converted.
fn open_stored(root: &Path) -> (Table, PathBuf) {
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/uniform-0.1");
    let path = root.join("tmp/sales");
    for folder in ["_delta_log", "metadata"] {
        fs::create_dir_all(path.join(folder)).unwrap();
        for file in stored.join(folder).read_dir().unwrap().map(Result::unwrap) {
            fs::copy(file.path(), path.join(folder).join(file.file_name())).unwrap();
        }
    }
    (open_as("file:///tmp/sales", root), path)
}

#[test]
fn stored_metadata_with_no_history_and_a_gap_carries_on() {
    let root = tempfile::tempdir().unwrap();
    let (mut table, path) = open_stored(root.path());
    let column = ids([9])[0].column(0).clone();
    let rows = RecordBatch::try_from_iter([("id", column.clone()), ("day", column)]).unwrap();
    assert!(table.append_blocking([rows], &converting()).unwrap().warnings().is_empty());
    assert_eq!((view(&path), numbers(&path)), ((3, 4), vec![2, 3]));
    assert_eq!(changes(&path, 3), "append: added 4, existing 3, existing 3, existing 3");
    assert_eq!(snapshots(&path, 3)[0], snapshots(&path, 2)[0]);
    assert_eq!(metadata(&path, 3)["partition-specs"], metadata(&path, 2)["partition-specs"]);
}

#[test]
fn stored_metadata_that_lost_only_its_hint_is_withdrawn() {
    let root = tempfile::tempdir().unwrap();
    let (mut table, path) = open_stored(root.path());
    block_on(table.alter(&Alter::new().unset_property(FORMATS), &dying())).unwrap();
    fs::remove_file(path.join("metadata/version-hint.text")).unwrap();
    block_on(table.alter(&Alter::new().set_property("a", "b"), &converting())).unwrap();
    assert_eq!(files(&path, "v"), [] as [PathBuf; 0]);
}

#[test]
fn a_commit_writes_only_the_manifests_that_it_touches() {
    let folder = tempfile::tempdir().unwrap();
    let (mut table, path) = (create(folder.path(), 1500), folder.path());
    let before = files(path, "files-").len();
    block_on(table.alter(&Alter::new().rename_column("id", "key"), &converting())).unwrap();
    assert_eq!(files(path, "files-").len(), before);
    block_on(table.delete(col("key").eq(lit(700)), &converting())).unwrap();
    assert!(files(path, "files-").len() <= before + 2);
    assert_eq!(view(path), (2, 1499));
}

#[test]
fn old_metadata_that_no_snapshot_uses_is_swept() {
    let folder = tempfile::tempdir().unwrap();
    let (mut table, path) = (create(folder.path(), 1), folder.path());
    for id in 1..100 {
        table.overwrite_blocking(ids([id]), &converting()).unwrap();
    }
    fs::write(path.join("metadata/theirs.avro"), "").unwrap();
    let long_ago = SystemTime::now() - Duration::from_hours(8 * 24);
    for file in files(path, "") {
        File::options().write(true).open(file).unwrap().set_modified(long_ago).unwrap();
    }
    table.overwrite_blocking(ids([100]), &converting()).unwrap();
    assert_eq!(numbers(path), Vec::from_iter(51..=100));
    assert_eq!(["list-", "files-", "theirs"].map(|start| files(path, start).len()), [50, 100, 1]);
    assert_eq!(changes(path, 51), "overwrite: added 52, deleted 51");
}
