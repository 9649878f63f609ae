//! What a MERGE reads when it has clauses for the rows that its source does not match.

use photic::Merge;

use super::*;

/// Keys 0 to 29, ten to a day.
fn days(folder: &Path) -> Table {
    let rows = batch([("k", longs(0..30)), ("day", longs((0..30).map(|k| k / 10)))]);
    create(folder, &rows, &WriteOptions::new().partition_by(["day"]))
}

fn with_keys(keys: &[i64]) -> Merge {
    Merge::new(plan_of(&ids(keys.iter().copied())), col("k").eq(col("id")))
}

#[test]
fn only_the_files_that_a_key_or_a_condition_allows_are_opened() {
    for is_day_2 in [col("day").eq(lit(2)), (col("day") % lit(3)).eq(lit(2))] {
        let folder = tempfile::tempdir().unwrap();
        let mut table = days(folder.path());
        std::fs::remove_dir_all(folder.path().join("day=1")).unwrap();
        let merge = with_keys(&[3, 21, 22, 99])
            .when_matched_update(col("k").lt(lit(22)), [("k", -col("k"))])
            .when_not_matched_insert(None, [("k", col("id")), ("day", lit(2))])
            .when_not_matched_by_source_delete(is_day_2);
        let written = block_on(table.merge(&merge, &WriteOptions::new())).unwrap();
        assert_eq!([written.rows(), written.rows_updated(), written.rows_deleted()], [1, 2, 8]);
        let left = table.query_blocking().unwrap().filter(col("day").eq(lit(2))).unwrap();
        assert_eq!(sorted(text(&collect(&left).unwrap())), ["-21|2", "22|2", "99|2"]);
    }
}

#[test]
fn a_matched_row_may_match_twice_and_cannot_fail_a_condition() {
    let folder = tempfile::tempdir().unwrap();
    let merge =
        with_keys(&[0, 0]).when_not_matched_by_source_delete((lit(10) / col("k")).gt(lit(0)));
    let written = block_on(days(folder.path()).merge(&merge, &WriteOptions::new())).unwrap();
    assert_eq!(written.rows_deleted(), 10);
}

#[test]
fn it_conflicts_only_with_changes_to_those_files() {
    for (day, is_harmless) in [(0, false), (1, true), (2, false)] {
        let folder = tempfile::tempdir().unwrap();
        let mut table = days(folder.path());
        block_on(table.clone().delete(col("k").eq(lit(10 * day)), &WriteOptions::new())).unwrap();
        let merge = with_keys(&[3])
            .when_matched_delete(None)
            .when_not_matched_by_source_delete(col("day").eq(lit(2)));
        let outcome = block_on(table.merge(&merge, &WriteOptions::new().pinned()));
        assert_eq!(outcome.is_ok(), is_harmless, "day {day}: {outcome:?}");
    }
}
