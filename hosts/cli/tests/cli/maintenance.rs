//! What REORG and FSCK do to the files on a disk.

use super::*;

impl Folder {
    /// Whether any data file in `table`'s folder has `value` in any column, shown or not.
    fn stores(&self, table: &str, value: &str) -> bool {
        let files = self.path(table).read_dir().unwrap().map(|it| it.unwrap().path());
        files.filter(|it| it.extension().is_some_and(|it| it == "parquet")).any(|file| {
            self.sql("json", &format!("select * from '{}'", file.display())).contains(value)
        })
    }
}

#[test]
fn a_purge_and_a_vacuum_erase_deleted_rows_and_dropped_columns() {
    let folder = Folder::new();
    folder.lake(
        "create table t tblproperties (delta.enableDeletionVectors = true, delta.enableRowTracking = true,
            delta.columnMapping.mode = 'name') as
        select id, 'person ' || id name, array(struct(id n, 'inner' note)) notes from range(100);
        delete from t where id = 77",
    );
    let purge = "reorg table t apply (purge); vacuum t retain 0 hours force";
    for (change, value) in [
        ("select 1", "person 77"),
        ("alter table t drop column notes.element.note", "inner"),
        ("alter table t drop column name", "person"),
    ] {
        folder.lake(&format!("{change}; vacuum t retain 0 hours force"));
        assert!(folder.stores("lake/t", value));
        folder.lake(purge);
        assert!(!folder.stores("lake/t", value), "{value}");
    }
    folder.lake(purge);
    let sql = "select count(*) n from (describe history t) where operation = 'REORG'";
    assert_eq!(folder.lake(sql), "n\n3\n");
    assert_eq!(folder.lake("select sum(notes[0].n) n from t"), "n\n4873\n");
}

#[test]
fn a_repair_drops_only_the_files_that_are_gone() {
    let (folder, sum) = (Folder::new(), "select sum(amount) n from sales");
    assert_eq!(folder.sql("csv", "fsck repair table sales"), "path,sizeInBytes\n");
    fs::remove_dir_all(folder.path("sales/Region=east")).unwrap();
    for statement in ["fsck repair table sales dry run", "fsck repair table sales"] {
        folder.fails(&["sql", "-tsales=sales", sum], 1, "Region=east");
        let listed = folder.sql("csv", statement);
        assert!(listed.lines().count() == 2 && listed.contains("Region=east"), "{listed}");
    }
    assert_eq!(folder.sql("csv", sum), "n\n30\n");
}

#[test]
fn a_repair_does_not_pass_over_a_lost_deletion_vector() {
    let folder = Folder::new();
    let create = "create table t tblproperties (delta.enableDeletionVectors = true)";
    folder.lake(&format!("{create} as select * from range(100); delete from t where id = 7"));
    let mut files = folder.path("lake/t").read_dir().unwrap().map(|it| it.unwrap().path());
    fs::remove_file(files.find(|it| it.extension().is_some_and(|it| it == "bin")).unwrap())
        .unwrap();
    folder.lake_fails("fsck repair table t", "RESTORE an earlier version");
}
