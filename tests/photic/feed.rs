//! The change feed shows the rows that changed and no others, under its own three names.

use std::fs;

use photic::arrow::array::StringArray;
use photic::{Alter, StreamMode};

use super::streams::{app, append, drain, options, rows_at};
use super::*;

const FEED: &str = "delta.enableChangeDataFeed";

fn changes(table: &Table, first: u64) -> Result<Vec<String>> {
    let plan = block_on(table.changes_since(first))?;
    let names = table.schema().fields().iter().map(|field| field.name().as_str());
    let shown = names.chain(["_change_type", "_commit_version"]).map(col);
    Ok(sorted(text(&collect(&plan.project(shown)?)?)))
}

/// Changes the text of a commit to what another writer would have left.
pub(super) fn respell(folder: &Path, version: u64, from: &str, to: &str) -> Table {
    let file = folder.join(format!("_delta_log/{version:020}.json"));
    let text = fs::read_to_string(&file).unwrap();
    assert!(text.contains(from), "{from} is not in {text}");
    fs::write(&file, text.replace(from, to)).unwrap();
    fs::remove_file(file.with_extension("crc")).ok();
    Table::open_blocking(folder).unwrap()
}

#[test]
fn a_merge_that_rewrote_files_and_changed_no_row_has_no_changes() {
    for (updated, rows_in_feed) in [(0, 0), (1, 4)] {
        let (folder, copy) = (tempfile::tempdir().unwrap(), memory());
        let mut table = create(folder.path(), &ids([1, 2]), &options().property(FEED, "true"));
        let (of_feed, feed_copy) = (app().mode(StreamMode::ChangeFeed), memory());
        drain(&table, &feed_copy, &of_feed).unwrap();
        drain(&table, &copy, &app()).unwrap();

        table.overwrite_blocking([ids([1, 2])], &options()).unwrap();
        let metrics = format!(
            r#""operationMetrics":{{"numTargetRowsInserted":"0",
            "numTargetRowsUpdated":"{updated}","numTargetRowsDeleted":"0","#
        );
        respell(folder.path(), 1, r#""WRITE""#, r#""MERGE""#);
        let start = r#""operationMetrics":{"#;
        let mut table = respell(folder.path(), 1, start, &metrics.replace('\n', ""));
        assert_eq!(changes(&table, 1).unwrap().len(), rows_in_feed);
        assert_eq!(drain(&table, &feed_copy, &of_feed).unwrap(), [rows_in_feed as u64]);

        append(&mut table, [3]);
        assert_eq!(drain(&table, &copy, &app()).is_ok(), updated == 0);
        assert_eq!(rows_at(&copy).len(), 3 - updated);
    }
}

/// A table whose column `mine` is stored under the name `stored`.
fn renamed_from(stored: &str, folder: &Path) -> Table {
    let rows = batch([("id", longs([1])), (stored, Arc::new(StringArray::from(vec!["x"])))]);
    let mut table = create(folder, &rows, &options());
    let rename = Alter::new().set_property("delta.columnMapping.mode", "name");
    block_on(table.alter(&rename.rename_column(stored, "mine"), &options())).unwrap();
    table
}

fn turn_feed_on(table: &mut Table) -> Result<u64> {
    Ok(block_on(table.alter(&Alter::new().set_property(FEED, "true"), &options()))?.version())
}

fn update(table: &mut Table) {
    block_on(table.update(col("id").eq(lit(1)), [("id", lit(2))], &options())).unwrap();
}

#[test]
fn a_column_renamed_from_the_feeds_version_or_time_keeps_its_values() {
    for stored in ["_commit_version", "_commit_timestamp"] {
        let folder = tempfile::tempdir().unwrap();
        let mut table = renamed_from(stored, folder.path());
        turn_feed_on(&mut table).unwrap();
        update(&mut table);
        assert_eq!(
            changes(&table, 2).unwrap(),
            ["1|x|update_preimage|3", "2|x|update_postimage|3"]
        );
    }
}

#[test]
fn the_feed_is_not_turned_on_over_a_column_that_is_stored_as_its_change_type() {
    for stored in ["_change_type", "_CHANGE_TYPE"] {
        let folder = tempfile::tempdir().unwrap();
        let mut table = renamed_from(stored, folder.path());
        assert_fails(turn_feed_on(&mut table), ErrorKind::InvalidInput, &["`mine` is stored as"]);

        block_on(table.alter(&Alter::new().drop_column("mine"), &options())).unwrap();
        let first = turn_feed_on(&mut table).unwrap();
        update(&mut table);
        assert_eq!(
            changes(&table, first).unwrap(),
            ["1|update_preimage|4", "2|update_postimage|4"]
        );
    }
}

#[test]
fn a_feed_that_is_on_over_such_a_column_is_right_or_refused() {
    let folder = tempfile::tempdir().unwrap();
    renamed_from("_change_type", folder.path());
    let on = format!(r#""configuration":{{"{FEED}":"true","#);
    let mut table = respell(folder.path(), 1, r#""configuration":{"#, &on);
    let rows = batch([("id", longs([5])), ("mine", Arc::new(StringArray::from(vec!["y"])))]);
    table.append_blocking([rows], &options()).unwrap();
    assert_eq!(changes(&table, 2).unwrap(), ["5|y|insert|2"]);
    let (copy, of_feed) = (memory(), app().mode(StreamMode::ChangeFeed));
    drain(&table, &copy, &of_feed).unwrap();

    update(&mut table);
    assert_eq!(sorted(read(&table)), ["2|x", "5|y"]);
    assert_fails(changes(&table, 2), ErrorKind::InvalidInput, &["version 3", "`mine` is stored"]);
    assert_fails(drain(&table, &copy, &of_feed), ErrorKind::InvalidInput, &["`mine` is stored"]);
}

#[test]
fn a_table_with_one_of_the_feeds_names_is_not_streamed_as_a_feed() {
    let table = create(memory(), &batch([("_commit_version", longs([7]))]), &options());
    let outcome = drain(&table, &memory(), &app().mode(StreamMode::ChangeFeed));
    assert_fails(outcome, ErrorKind::InvalidInput, &["`_commit_version`; rename"]);
}
