//! Each mistake and each kind of damage gets an error that names the file or column, and the cause.

use std::fs;

use photic::arrow::array::StringArray;
use photic::{OpenOptions, block_on};
use tempfile::TempDir;

use super::*;

fn table_on_disk() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let rows = batch([("id", longs([1])), ("name", Arc::new(StringArray::from(vec!["a"])))]);
    create(folder.path(), &rows, &WriteOptions::new());
    let file = files_on_disk(folder.path()).remove(0);
    (folder, file)
}

fn read_all(location: &Path) -> Result<Vec<String>> {
    Ok(text(&collect(&Dataset::open_blocking(location)?.query_blocking()?)?))
}

fn name(path: &Path) -> &str {
    path.file_name().unwrap().to_str().unwrap()
}

#[test]
fn no_table() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("notes.txt"), "").unwrap();
    for path in [folder.path(), &folder.path().join("missing")] {
        let words = [name(path), "is not a Delta table"];
        assert_fails(Table::open_blocking(path), ErrorKind::NotFound, &words);
        assert_fails(read_all(path), ErrorKind::NotFound, &words);
    }
    assert_fails(Table::open_blocking("hdfs://host/t"), ErrorKind::InvalidInput, &["`hdfs`"]);
}

#[test]
fn a_folder_with_a_log_is_never_bare_parquet() {
    let (folder, file) = table_on_disk();
    let log = folder.path().join("_delta_log");
    fs::remove_file(log.join("00000000000000000000.json")).unwrap();
    assert_fails(read_all(folder.path()), ErrorKind::NotFound, &["no commits in _delta_log"]);
    assert_eq!(read_all(&file).unwrap(), ["1|a"]);

    fs::remove_dir_all(log).unwrap();
    assert_eq!(read_all(folder.path()).unwrap(), ["1|a"]);
    let versioned = block_on(OpenOptions::new().version(0).open_dataset(folder.path()));
    assert_fails(versioned, ErrorKind::InvalidInput, &["no versions"]);
    for path in [folder.path(), &file] {
        assert_fails(Table::open_blocking(path), ErrorKind::NotFound, &["is not a Delta table"]);
    }
}

#[test]
fn no_table_is_created_among_other_files() {
    let (_table, ours) = table_on_disk();
    let sparks = name(&ours).replace(".parquet", "-c000.snappy.parquet");
    for (file, is_refused) in [
        ("rows.parquet", true),
        ("day=1/rows.PQ", true),
        (&sparks, true),
        ("may.csv", true),
        ("notes/README", true),
        ("_day=1/rows.csv", true),
        ("_change_data/rows", true),
        ("metadata/v1.json", true),
        ("inner/_delta_log/00000000000000000000.json", true),
        (name(&ours), true),
        ("_temporary/rows.parquet", false),
        (".gitkeep", false),
    ] {
        let (folder, rows) = (tempfile::tempdir().unwrap(), ids([7]));
        let path = folder.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::copy(&ours, &path).unwrap();
        let create = |at: &Path| {
            Table::create_blocking(at, &rows.schema(), input(&rows), &WriteOptions::new())
        };
        if is_refused {
            let words = [name(&path), "holds other files", "new or empty"];
            assert_fails(create(folder.path()), ErrorKind::InvalidInput, &words);
            assert_fails(create(&path), ErrorKind::InvalidInput, &["is a file"]);
            assert_eq!(folder.path().read_dir().unwrap().count(), 1);
        } else {
            assert_eq!(read(&create(folder.path()).unwrap()), ["7"]);
        }
    }
}

#[test]
fn the_files_of_a_killed_creation_are_no_rows_and_stop_no_other() {
    use futures::StreamExt;
    let (folder, rows) = (tempfile::tempdir().unwrap(), ids([7]));
    let (schema, at) = (rows.schema(), folder.path());
    let options = WriteOptions::new().target_file_size(1);
    let is_data = |file: &PathBuf| file.extension().is_some_and(|it| it == "parquet");

    // Its input never ends, and it is dropped once it has left a file.
    let batches = futures::stream::repeat(rows.clone());
    let batches = batches.then(async |rows| match files_on_disk(at).iter().any(is_data) {
        true => std::future::pending().await,
        false => rows,
    });
    let mut create = Box::pin(Table::create(at, &schema, batches, &options));
    let _ = block_on(std::future::poll_fn(|cx| {
        assert!(create.as_mut().poll(cx).is_pending());
        cx.waker().wake_by_ref();
        match files_on_disk(at).iter().any(is_data) {
            true => std::task::Poll::Ready(Result::<_>::Ok(())),
            false => std::task::Poll::Pending,
        }
    }));
    drop(create);

    assert_fails(read_all(at), ErrorKind::NotFound, &["not a Delta table"]);
    let converted = block_on(Table::convert(at, &[], &WriteOptions::new()));
    assert_fails(converted, ErrorKind::InvalidInput, &["has not committed"]);
    assert_eq!(read(&super::create(at, &ids([8]), &WriteOptions::new())), ["8"]);

    // With the log gone, the files are the user's.
    fs::remove_dir_all(at.join("_delta_log")).unwrap();
    let again = Table::create_blocking(at, &schema, input(&rows), &options);
    assert_fails(again, ErrorKind::InvalidInput, &["holds other files"]);
}

#[test]
fn an_object_that_stands_for_a_folder_is_no_other_file() {
    use photic::object_store::ObjectStoreExt;
    let (location, rows) = (memory(), ids([7]));
    let put = |name: &str, text: &'static str| {
        let path = location.root().clone().join(name);
        futures::executor::block_on(location.store().put(&path, text.into())).unwrap();
    };
    let create =
        || Table::create_blocking(&location, &rows.schema(), input(&rows), &WriteOptions::new());
    put("may", "rows");
    assert_fails(create(), ErrorKind::InvalidInput, &["holds other files"]);
    put("may", "");
    assert_eq!(read(&create().unwrap()), ["7"]);
}

#[test]
fn a_folder_of_tables_is_not_bare_parquet() {
    let parent = tempfile::tempdir().unwrap();
    create(parent.path().join("inner"), &ids([1]), &WriteOptions::new());
    assert!(read_all(parent.path()).unwrap_err().to_string().contains("inner"));
}

#[test]
fn no_such_version_or_column_and_wrong_types() {
    let (folder, _) = table_on_disk();
    let future = block_on(OpenOptions::new().version(4).open(folder.path()));
    assert_fails(future, ErrorKind::NotFound, &["no version 4"]);

    let table = Table::open_blocking(folder.path()).unwrap();
    let filter = |predicate| collect(&table.query_blocking()?.filter(predicate)?);
    let misspelt = filter(col("nmae").is_null());
    assert_fails(misspelt, ErrorKind::InvalidInput, &["no column `nmae`", "name"]);
    let mistyped = filter((col("id") + col("name")).is_null());
    assert_fails(mistyped, ErrorKind::InvalidInput, &["`id + name`", "STRING"]);
}

#[test]
fn a_truncated_or_missing_data_file() {
    let (folder, file) = table_on_disk();
    let whole = fs::read(&file).unwrap();
    for length in [0, 3, whole.len() / 2, whole.len() - 1] {
        fs::write(&file, &whole[..length]).unwrap();
        for location in [folder.path(), &file] {
            assert_fails(read_all(location), ErrorKind::Corrupt, &[name(&file)]);
        }
    }
    fs::remove_file(&file).unwrap();
    assert_fails(read_all(folder.path()), ErrorKind::Storage, &[name(&file)]);
}

#[test]
fn a_broken_log_line() {
    let (folder, _) = table_on_disk();
    let commit = folder.path().join("_delta_log/00000000000000000000.json");
    let whole = fs::read_to_string(&commit).unwrap();
    fs::write(&commit, whole.replace(r#"{"metaData":"#, r#"{"metaData""#)).unwrap();
    let words = [name(&commit), "line 3", "expected `:`"];
    assert_fails(read_all(folder.path()), ErrorKind::Corrupt, &words);
}

#[test]
fn a_file_outside_the_table_is_read_only_when_allowed() {
    let ((folder, file), (_other, outside)) = (table_on_disk(), table_on_disk());
    let commit = folder.path().join("_delta_log/00000000000000000000.json");
    let relative = format!("../{}/{}", name(outside.parent().unwrap()), name(&outside));
    fs::write(&commit, fs::read_to_string(&commit).unwrap().replace(name(&file), &relative))
        .unwrap();
    assert_fails(read_all(folder.path()), ErrorKind::Unsupported, &[&relative, "outside"]);
    let allowed = block_on(OpenOptions::new().allow_external_files(true).open(folder.path()));
    assert_eq!(read(&allowed.unwrap()), ["1|a"]);
}
