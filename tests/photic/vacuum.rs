//! VACUUM deletes what has aged out, and nothing else.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use photic::{Alter, VacuumOptions};

use super::*;

const DAY: Duration = Duration::from_hours(24);

fn age(file: &Path, by: Duration) {
    File::options().write(true).open(file).unwrap().set_modified(SystemTime::now() - by).unwrap();
}

fn leave(folder: &Path, name: &str, old: Duration) {
    fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
    fs::write(folder.join(name), "PAR1").unwrap();
    age(&folder.join(name), old);
}

fn vacuum(table: &Table, options: VacuumOptions) -> Vec<String> {
    let root = format!("{}/", table.snapshot().location().root());
    let files = block_on(table.vacuum(&options)).unwrap();
    files.iter().map(|file| file.path.as_ref().strip_prefix(&root).unwrap().to_owned()).collect()
}

fn everything() -> VacuumOptions {
    VacuumOptions::new().retain(Duration::ZERO).force(true)
}

#[test]
fn removed_files_go_by_their_tombstones_and_others_by_their_own_time() {
    let (folder, options) = (tempfile::tempdir().unwrap(), WriteOptions::new());
    let place = Arc::new(photic::arrow::array::StringArray::from(vec!["a b/c%+"; 3]));
    let rows = batch([("id", longs(0..3)), ("_p", place)]);
    let definition =
        options.clone().partition_by(["_p"]).property("delta.enableDeletionVectors", "true");
    let mut table = create(folder.path(), &rows, &definition);
    for id in [0, 1] {
        block_on(table.delete(col("id").eq(lit(id)), &options)).unwrap();
    }
    files_on_disk(folder.path()).iter().for_each(|file| age(file, 30 * DAY));
    let stale = ["_change_data/old", "_p=1/old.parquet#1", "old"];
    let spared = [".old", "_old", "_other/old", "metadata/v1.json", "t/old", "t/_delta_log/0.json"];
    stale.iter().chain(&spared).for_each(|name| leave(folder.path(), name, 8 * DAY));
    leave(folder.path(), "new", 6 * DAY);

    let too_soon = block_on(table.vacuum(&VacuumOptions::new().retain(DAY).dry_run(true)));
    assert_fails(too_soon, ErrorKind::InvalidInput, &["24 hours", "168", "FORCE"]);
    assert_eq!(vacuum(&table, VacuumOptions::new().dry_run(true)), stale);
    assert_eq!(vacuum(&table, VacuumOptions::new()), stale);
    assert_eq!(read(&block_on(table.at_version(1)).unwrap()).len(), 2);

    let rest = vacuum(&table, everything());
    assert!(
        rest.len() == 2 && rest[0].starts_with("deletion_vector") && rest[1] == "new",
        "{rest:?}"
    );
    assert_eq!(read(&Table::open_blocking(folder.path()).unwrap()), ["2|a b/c%+"]);
    assert!(spared.iter().all(|name| folder.path().join(name).exists()));
    assert_fails(
        block_on(table.restore(1, &WriteOptions::new())),
        ErrorKind::InvalidInput,
        &["deletion_vector", "VACUUM"],
    );
    assert_eq!(block_on(table.restore(0, &WriteOptions::new())).unwrap().files(), 1);
}

#[test]
fn a_restore_that_a_vacuum_could_undermine_must_be_forced() {
    let (folder, options) = (tempfile::tempdir().unwrap(), &WriteOptions::new());
    let mut table = create(folder.path(), &ids([1]), options);
    table.overwrite_blocking([ids([2])], options).unwrap();
    table.overwrite_blocking([ids([3])], options).unwrap();
    // Only when a file was removed counts, and that of version 0 has ten minutes of its week left.
    files_on_disk(folder.path()).iter().for_each(|file| age(file, 30 * DAY));
    let commit = folder.path().join("_delta_log/00000000000000000001.json");
    let backdated = |line: &str| {
        let mut action: serde_json::Value = serde_json::from_str(line).unwrap();
        if let Some(time) = action.pointer_mut("/remove/deletionTimestamp") {
            *time = (time.as_i64().unwrap() - (7 * 24 * 60 - 10) * 60_000).into();
        }
        format!("{action}\n")
    };
    let text: String = fs::read_to_string(&commit).unwrap().lines().map(backdated).collect();
    fs::write(&commit, text).unwrap();

    let mut table = Table::open_blocking(folder.path()).unwrap();
    let refused = block_on(table.restore(0, options));
    assert_fails(refused, ErrorKind::InvalidInput, &["version 0", "VACUUM", "FORCE"]);
    assert_eq!(read(block_on(table.restore(1, options)).unwrap().table()), ["2"]);
    assert_eq!(read(block_on(table.force_restore(0, options)).unwrap().table()), ["1"]);
}

#[test]
fn a_long_retention_counts_the_removes_that_a_checkpoint_has_forgotten() {
    let folder = tempfile::tempdir().unwrap();
    let options = WriteOptions::new()
        .property("delta.deletedFileRetentionDuration", "interval 0 seconds")
        .property("delta.checkpointInterval", "2");
    let mut table = create(folder.path(), &ids([1]), &options);
    table.overwrite_blocking([ids([2])], &options).unwrap();
    block_on(table.alter(&Alter::new().set_property("a", "b"), &WriteOptions::new())).unwrap();
    files_on_disk(folder.path()).iter().for_each(|file| age(file, 30 * DAY));
    assert_eq!(vacuum(&table, VacuumOptions::new().retain(DAY)), [""; 0]);
    assert_eq!(vacuum(&table, VacuumOptions::new().dry_run(true)).len(), 1);

    let raised = Alter::new().unset_property("delta.deletedFileRetentionDuration");
    block_on(table.alter(&raised, &WriteOptions::new())).unwrap();
    assert_eq!(vacuum(&table, VacuumOptions::new()), [""; 0]);
}

#[test]
#[cfg(unix)]
fn a_live_file_that_is_a_link_keeps_its_target() {
    let folder = tempfile::tempdir().unwrap();
    let table = create(folder.path(), &ids([1]), &WriteOptions::new());
    let file = files_on_disk(folder.path()).remove(0);
    fs::rename(&file, folder.path().join("moved")).unwrap();
    std::os::unix::fs::symlink("moved", &file).unwrap();
    assert_eq!(vacuum(&table, everything()), [""; 0]);
}

#[test]
#[cfg(unix)]
fn no_link_is_followed_and_a_file_that_the_log_names_through_one_stays() {
    use std::os::unix::fs::symlink;
    let folder = tempfile::tempdir().unwrap();
    let [root, alias, outside] = ["table", "alias", "outside"].map(|name| folder.path().join(name));
    create(&root, &ids([1]), &WriteOptions::new());
    leave(&outside, "precious", 30 * DAY);
    symlink(&outside, root.join("folder")).unwrap();
    symlink(outside.join("precious"), root.join("file")).unwrap();
    symlink(&root, &alias).unwrap();
    let commit = root.join("_delta_log/00000000000000000000.json");
    let absolute = format!(r#""path":"file://{}/"#, alias.display());
    fs::write(&commit, fs::read_to_string(&commit).unwrap().replace(r#""path":""#, &absolute))
        .unwrap();
    assert_eq!(vacuum(&Table::open_blocking(&root).unwrap(), everything()), [""; 0]);
}

#[test]
fn a_store_that_is_no_disk_is_vacuumed_too() {
    let mut table = create(memory(), &ids([1]), &WriteOptions::new());
    table.overwrite_blocking([ids([2])], &WriteOptions::new()).unwrap();
    assert_eq!([(); 2].map(|()| vacuum(&table, everything()).len()), [1, 0]);
    assert_eq!(read(&table), ["2"]);
}

#[test]
fn a_file_that_no_writer_of_a_table_could_have_left_stays() {
    let folder = tempfile::tempdir().unwrap();
    let table = create(folder.path(), &ids([1]), &WriteOptions::new());
    let orphans = ["deletion_vector_1.bin", "part-1.snappy.parquet"];
    let users = ["may.csv", "in/june.json.gz", "model.bin", "notes#1"];
    orphans.iter().chain(&users).for_each(|name| leave(folder.path(), name, 8 * DAY));
    assert_eq!(vacuum(&table, VacuumOptions::new()), orphans);
}
