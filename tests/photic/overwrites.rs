//! An overwrite replaces the rows that it names, and no others.

use futures::{StreamExt, stream};
use photic::{Expr, Written, block_on};
use rand::prelude::*;

use super::*;

type Row = (Option<i64>, Option<i64>);
type Test = fn(&Row) -> bool;

fn pairs(rows: &[Row]) -> RecordBatch {
    let column = |pick: fn(&Row) -> _| Arc::new(Int64Array::from_iter(rows.iter().map(pick)));
    batch([("key", column(|row| row.0)), ("id", column(|row| row.1))])
}

fn replacing(predicate: Expr) -> WriteOptions {
    WriteOptions::new().replace_where(predicate)
}

fn append(table: &mut Table, rows: RecordBatch) -> Result<Written> {
    table.append_blocking([rows], &WriteOptions::new())
}

#[test]
fn an_overwrite_replaces_every_row_and_leaves_the_old_version() {
    let mut table = create(memory(), &ids([1, 2]), &WriteOptions::new());
    let before = table.clone();
    append(&mut table.clone(), ids([3])).unwrap();
    let written = table.overwrite_blocking([ids([9])], &WriteOptions::new()).unwrap();
    assert_eq!((written.rows(), written.files(), written.files_removed()), (1, 1, 2));
    assert_eq!((read(&table), read(&before).len()), (vec!["9".to_owned()], 2));

    table.overwrite_blocking([ids([])], &WriteOptions::new()).unwrap();
    assert!(read(&table).is_empty());
}

#[test]
fn replacing_where_a_predicate_holds_agrees_with_a_model() {
    let predicates: [(Expr, Test); 7] = [
        (col("key").eq(lit(1)), |row| row.0 == Some(1)),
        (col("key").is_null(), |row| row.0.is_none()),
        (col("KEY").not_eq(lit(0)), |row| row.0.is_some_and(|key| key != 0)),
        (col("id").gt(lit(6)), |row| row.1 > Some(6)),
        ((col("id") % lit(3)).eq(lit(0)), |row| row.1.is_some_and(|id| id % 3 == 0)),
        (col("key").eq(lit(2)).or(col("id").is_null()), |row| row.0 == Some(2) || row.1.is_none()),
        (lit(false), |_| false),
    ];
    for seed in 0..6 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let rows = |rng: &mut StdRng| -> Vec<Row> {
            let mut value = |end| rng.random_bool(0.8).then(|| rng.random_range(0..end));
            (0..12).map(|_| (value(3), value(10))).collect()
        };
        let mut model = rows(rng);
        let mut layout = WriteOptions::new().target_file_size(32);
        if seed % 2 == 0 {
            layout = layout.partition_by(["key"]);
        }
        if seed % 3 == 0 {
            layout = layout.property("delta.columnMapping.mode", "name");
        }
        let mut table = create(memory(), &pairs(&model), &layout);
        for (predicate, holds) in predicates.sample(rng, predicates.len()) {
            let new: Vec<_> = rows(rng).into_iter().filter(holds).collect();
            let options = layout.clone().replace_where(predicate.clone());
            let written = table.overwrite_blocking([pairs(&new)], &options).unwrap();
            assert_eq!(written.rows(), new.len() as u64);
            model.retain(|row| !holds(row));
            model.extend(new);
            assert_eq!(sorted(read(&table)), sorted(text(&[pairs(&model)])), "{seed}: {predicate}");
        }
    }
}

#[test]
fn only_files_with_a_matching_row_are_rewritten() {
    let mut table = create(memory(), &ids([1, 5, 9]), &WriteOptions::new());
    for rows in [ids([0, 9]), ids([5, 5]), ids([20])] {
        append(&mut table, rows).unwrap();
    }
    let written = table.overwrite_blocking([ids([5])], &replacing(col("id").eq(lit(5)))).unwrap();
    assert_eq!((written.files(), written.files_removed()), (2, 2));
    assert_eq!(read(&table), ["0", "9", "20", "5", "1", "9"]);
}

#[test]
fn whole_partitions_are_replaced_unread() {
    let folder = tempfile::tempdir().unwrap();
    let rows = pairs(&[(Some(1), Some(1)), (Some(2), Some(2))]);
    let mut table = create(folder.path(), &rows, &WriteOptions::new().partition_by(["key"]));
    std::fs::remove_dir_all(folder.path().join("key=1")).unwrap();
    let options = replacing((col("key") * lit(2)).eq(lit(2)));
    table.overwrite_blocking([pairs(&[(Some(1), Some(7))])], &options).unwrap();
    assert_eq!(sorted(read(&table)), ["1|7", "2|2"]);
}

#[test]
fn a_row_outside_the_predicate_or_a_wrong_predicate_changes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let mut table = create(folder.path(), &ids([1, 7]), &WriteOptions::new());
    let null = batch([("id", Arc::new(Int64Array::new_null(1)))]);
    let cases = [
        (col("id").gt(lit(5)), ids([6, 5]), ["id = 5", "`id > 5`"]),
        (col("id").gt(lit(5)), null, ["id = NULL", "`id > 5`"]),
        (col("di").gt(lit(5)), ids([6]), ["no column `di`", "id"]),
        (col("id") + lit(1), ids([6]), ["Int64", "not boolean"]),
    ];
    for (predicate, rows, words) in cases {
        let options = replacing(predicate).target_file_size(1);
        let outcome =
            table.overwrite_blocking(vec![ids([8]); 20].into_iter().chain([rows]), &options);
        assert_fails(outcome, ErrorKind::InvalidInput, &words);
    }
    let appended = table.append_blocking([ids([6])], &replacing(col("id").gt(lit(5))));
    assert_fails(appended, ErrorKind::InvalidInput, &["`replace_where`", "Append"]);
    assert_eq!(read(&Table::open_blocking(folder.path()).unwrap()), ["1", "7"]);
    assert_eq!(files_on_disk(folder.path()).len(), 1);
}

#[test]
fn an_overwrite_conflicts_only_with_rows_that_it_would_have_replaced() {
    let race = |options: WriteOptions, rival: i64| {
        let folder = tempfile::tempdir().unwrap();
        let mut table = create(folder.path(), &ids([1]), &WriteOptions::new());
        let mut other = table.clone();
        let rows = stream::iter([ids([7])])
            .map(move |rows| append(&mut other, ids([rival])).map(|_| rows));
        let outcome = block_on(table.overwrite(rows, &options)).map(|_| sorted(read(&table)));
        assert_eq!(files_on_disk(folder.path()).len(), 2 + usize::from(outcome.is_ok()));
        outcome
    };
    let above_five = || replacing(col("id").gt(lit(5)));
    assert_eq!(race(above_five(), 2).unwrap(), ["1", "2", "7"]);
    assert_fails(race(above_five(), 6), ErrorKind::Conflict, &["version 1"]);
    assert_fails(race(WriteOptions::new(), 2), ErrorKind::Conflict, &["version 1"]);
}

#[test]
fn rows_computed_from_a_version_that_has_since_changed_are_a_conflict() {
    let mut table = create(memory(), &ids([1]), &WriteOptions::new());
    let derived = WriteOptions::new().input_reads_table(true);
    table.append_blocking([ids([2])], &derived).unwrap();
    append(&mut table.clone(), ids([3])).unwrap();
    assert_fails(table.append_blocking([ids([3])], &derived), ErrorKind::Conflict, &["version 2"]);
    assert_eq!(append(&mut table, ids([4])).unwrap().version(), 3);
}

#[test]
fn an_overwrite_of_a_table_that_was_queried_starts_from_its_version() {
    let mut table = create(memory(), &ids([1]), &WriteOptions::new());
    assert_eq!(read(&table), ["1"]);
    append(&mut table.clone(), ids([2])).unwrap();
    let overwrite = |table: &mut Table| table.overwrite_blocking([ids([10])], &WriteOptions::new());
    assert_fails(overwrite(&mut table), ErrorKind::Conflict, &["version 1"]);
    block_on(table.refresh()).unwrap();
    assert_eq!(overwrite(&mut table).unwrap().version(), 2);

    // A change's own search is no query.
    block_on(table.delete(col("id").eq(lit(99)), &WriteOptions::new())).unwrap();
    append(&mut table.clone(), ids([3])).unwrap();
    assert_eq!(overwrite(&mut table).unwrap().version(), 4);
}

#[test]
fn a_replayed_overwrite_removes_nothing() {
    let mut table = create(memory(), &ids([1]), &WriteOptions::new());
    let once = WriteOptions::new().batch("app", 1);
    table.overwrite_blocking([ids([2])], &once).unwrap();
    append(&mut table, ids([3])).unwrap();
    assert!(table.overwrite_blocking([ids([2])], &once).unwrap().is_duplicate());
    assert_eq!(read(&table), ["2", "3"]);
}

#[test]
fn a_merged_column_is_null_to_the_predicate_in_old_rows() {
    let is_five = || col("c").eq(lit(5));
    for (predicate, expected) in [
        (is_five(), &["1|NULL", "2|NULL", "3|5"][..]),
        (is_five().or(col("id").eq(lit(1))), &["2|NULL", "3|5"]),
        (is_five().or(col("c").is_null()), &["3|5"]),
    ] {
        let mut table = create(memory(), &ids([1, 2]), &WriteOptions::new());
        let rows = batch([("id", longs([3])), ("c", longs([5]))]);
        table.overwrite_blocking([rows], &replacing(predicate).merge_schema(true)).unwrap();
        assert_eq!(sorted(read(&table)), expected);
    }
}
