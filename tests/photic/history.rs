//! Looking at a table's past, and summing up its present.

use std::fs::File;
use std::time::{Duration, SystemTime};

use photic::{CloneDepth, OpenOptions, WriteMode, block_on};

use super::*;

fn hour(hours: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_hours(hours)
}

/// Versions 0, 1 and 2, with as many rows and one more, committed at hours 10, 20 and 30.
fn three_versions(folder: &Path) -> Table {
    let mut table = create(folder, &ids([0]), &WriteOptions::new().property("owner", "me"));
    for version in 0..3 {
        if version > 0 {
            table.append_blocking([ids([version as i64])], &WriteOptions::new()).unwrap();
        }
        let commit = folder.join(format!("_delta_log/{version:020}.json"));
        let commit = File::options().write(true).open(commit).unwrap();
        commit.set_modified(hour(10 * (version + 1))).unwrap();
    }
    Table::open_blocking(folder).unwrap()
}

#[test]
fn a_time_opens_the_last_version_committed_by_then() {
    let folder = tempfile::tempdir().unwrap();
    let table = three_versions(folder.path());
    for (time, version) in [(10, 0), (19, 0), (20, 1), (99, 2)] {
        let opened =
            block_on(OpenOptions::new().timestamp(hour(time)).open(folder.path())).unwrap();
        assert_eq!((opened.version(), read(&opened).len() as u64), (version, version + 1));
        assert_eq!(block_on(table.at_timestamp(hour(time))).unwrap().version(), version);
    }
    assert_fails(block_on(table.at_timestamp(hour(9))), ErrorKind::NotFound, &[]);
    assert_eq!(read(&block_on(table.at_version(1)).unwrap()), ["0", "1"]);

    let file = &files_on_disk(folder.path())[0];
    let bare = block_on(OpenOptions::new().timestamp(hour(10)).open_dataset(file));
    assert_fails(bare, ErrorKind::InvalidInput, &["no versions"]);
}

#[test]
fn the_detail_sums_up_one_version() {
    let folder = tempfile::tempdir().unwrap();
    let table = three_versions(folder.path());
    let detail = block_on(table.detail()).unwrap();
    let sizes = files_on_disk(folder.path()).into_iter().map(|file| file.metadata().unwrap().len());
    assert_eq!((detail.files, detail.bytes, detail.rows), (3, sizes.sum(), Some(3)));
    assert_eq!((detail.version, detail.last_modified), (2, hour(30)));
    assert_eq!((detail.min_reader_version, detail.min_writer_version), (1, 2));
    assert_eq!(detail.properties["owner"], "me");
}

#[test]
fn the_history_tells_each_write_newest_first() {
    let mut table = create(memory(), &ids([1, 2, 3]), &WriteOptions::new());
    let options = WriteOptions::new().replace_where(col("ID").gt(lit(2)));
    table.overwrite_blocking([ids([7])], &options).unwrap();

    let history = block_on(table.history(None)).unwrap();
    let told: Vec<_> = history.iter().map(|entry| (entry.version(), entry.operation())).collect();
    assert_eq!(told, [(1, Some("WRITE")), (0, Some("CREATE TABLE"))]);
    let (parameters, metrics) = (history[0].parameters(), history[0].metrics());
    assert_eq!((&*parameters["mode"], &*parameters["predicate"]), ("Overwrite", "id > 2"));
    assert_eq!((&*metrics["numOutputRows"], &*metrics["numCopiedRows"]), ("1", "2"));
    assert_eq!(block_on(table.history(Some(1))).unwrap().len(), 1);
}

#[cfg(unix)]
#[test]
fn a_clone_is_kept_out_of_its_source_by_whichever_link() {
    let folder = tempfile::tempdir().unwrap();
    let [source, link] = ["source", "link"].map(|name| folder.path().join(name));
    let (table, options) = (create(&*source, &ids([1]), &WriteOptions::new()), WriteOptions::new());
    std::os::unix::fs::symlink(&source, &link).unwrap();
    let clone = |place: PathBuf| {
        block_on(table.clone_to(&*place, CloneDepth::Deep, WriteMode::ErrorIfExists, &options))
    };
    for inside in [source.join("copy"), link.join("new/copy")] {
        assert_fails(clone(inside), ErrorKind::InvalidInput, &["its source's folder"]);
    }
    assert_eq!(read(clone(folder.path().join("source2")).unwrap().table()), read(&table));
}
