//! Writes to copies of the public tables in `PHOTIC_CORPUS`, which other engines made.

use std::fs;

use photic::Scalar;
use photic::arrow::array::Array;

use super::*;

/// Larger tables add time, and no features.
const MAX_ROWS: usize = 2000;

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() {
            copy(&from, &to);
        } else {
            fs::write(to, fs::read(from).unwrap()).unwrap();
        }
    }
}

fn rows_at(folder: &Path) -> Vec<String> {
    sorted(read(&Table::open_blocking(folder).unwrap()))
}

/// Appends the table's own rows, then replaces those that share a value with the first by one copy.
fn double_then_replace(folder: &Path, mut table: Table, rows: Vec<RecordBatch>) -> Result<()> {
    let once = text(&rows);
    table.append_blocking(rows.clone(), &WriteOptions::new())?;
    assert_eq!(rows_at(folder), sorted([once.clone(), once].concat()), "{folder:?}");

    let Some(first) = rows.first() else { return Ok(()) };
    let has_value = |at: &usize| {
        !first.column(*at).data_type().is_nested() && first.column(*at).logical_null_count() == 0
    };
    let Some(at) = (0..first.num_columns()).rfind(has_value) else { return Ok(()) };
    let value = Scalar::from_array(first.column(at), 0)?;
    let predicate = col(first.schema_ref().field(at).name()).eq(lit(value));
    let others = table.query_blocking()?.filter(!predicate.clone().coalesce(lit(false)))?;
    let expected = [collect(&others)?, vec![first.slice(0, 1)]].concat();
    table.overwrite_blocking([first.slice(0, 1)], &WriteOptions::new().replace_where(predicate))?;
    assert_eq!(rows_at(folder), sorted(text(&expected)), "{folder:?}");
    Ok(())
}

#[test]
#[ignore = "needs PHOTIC_CORPUS"]
fn each_takes_an_append_and_an_overwrite_or_names_the_feature_that_forbids_it() {
    let (mut written, mut refusals) = (0, Vec::new());
    for case in corpus::corpus("delta").read_dir().unwrap().map(Result::unwrap) {
        let Ok(original) = Table::open_blocking(case.path().join("table")) else { continue };
        let Ok(rows) = original.query_blocking().and_then(|plan| collect(&plan)) else { continue };
        if rows.iter().map(RecordBatch::num_rows).sum::<usize>() > MAX_ROWS {
            continue;
        }
        let scratch = tempfile::tempdir().unwrap();
        let folder = scratch.path().join(case.file_name());
        copy(&case.path().join("table"), &folder);
        match double_then_replace(&folder, Table::open_blocking(&folder).unwrap(), rows) {
            Ok(()) => written += 1,
            Err(error) => refusals.push(error.to_string()),
        }
    }
    let names_it = |why: &str| why.contains("writer feature `") || why.contains("AS IDENTITY");
    let unexplained: Vec<_> = refusals.iter().filter(|why| !names_it(why)).collect();
    assert!(unexplained.is_empty(), "{unexplained:#?}");
    assert!(written > 4 * refusals.len(), "{written} written, and {refusals:#?}");
}
