//! Folders and globs.

use super::*;

fn store() -> Store {
    Store::with(&[
        ("in/year=2025/b.csv", "n,s\n2,b\n"),
        ("in/year=2025/a.csv", "S;N\na;1\n"),
        ("in/year=2026/c.csv", "n,s\n3.5,c\n"),
        ("in/year=2026/empty.csv", ""),
        ("in/_SUCCESS", "x"),
        ("in/.hidden.csv", "x\n1\n"),
        ("in/README.md", "x"),
        ("mixed/a.csv", "n\n1\n"),
        ("mixed/b.csv", "m\n2\n"),
        ("mixed/a.json", "{\"n\":1}"),
        ("table/_delta_log/00000000000000000000.json", "{}"),
        ("table/a.parquet", "x"),
    ])
}

#[test]
fn a_folder_or_a_glob_is_one_table() {
    let all = "S,N,year\na,1.0,2025\nb,2.0,2025\nc,3.5,2026\n";
    for (path, expected) in [
        ("in", all),
        ("in/year=*", all),
        ("in/*/*.csv", all),
        ("in/**/*.csv", all),
        ("in/year=2025/[b-z].csv", "n,s\n2,b\n"),
        ("mixed/*.json", "n\n1\n"),
    ] {
        assert_eq!(encoded(&store().read(path).unwrap(), FileFormat::Csv), expected, "{path}");
    }
    assert_eq!(
        store().read("in").unwrap().notes(),
        ["memory:///in/README.md is not CSV, and is left out"]
    );
}

#[test]
fn what_could_be_a_mistake_is_refused() {
    for (path, message) in [
        ("mixed", "has both CSV and JSON files"),
        ("mixed/*.csv", "only one of it and memory:///mixed/a.csv has the column `n`"),
        ("in/*.tsv", "there is no Delta table or file at"),
        ("table/*.parquet", "has the files of a Delta table"),
        ("**/*.parquet", "has the files of a Delta table"),
        ("in/[a", "is no glob"),
    ] {
        let error = store().read(path).unwrap_err().to_string();
        assert!(error.contains(message), "{path}: {error}");
    }
}

#[test]
fn columns_that_differ_can_be_merged_and_rows_know_their_file() {
    let reader = FileReader::new().with_options(ReadOptions::new().merge_schema(true));
    let table = block_on(reader.read(store().find("mixed/*.csv", &reader).unwrap())).unwrap();
    assert_eq!(encoded(&table, FileFormat::Csv), "n,m\n1,\n,2\n");
    let rows = encoded(&table.with_metadata(), FileFormat::Json);
    assert!(
        rows.lines().nth(1).unwrap().contains(r#""file_name":"b.csv","file_size":4"#),
        "{rows}"
    );
}
