//! Files of several chunks, each of which is read by itself.

use arrow::array::AsArray;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;

/// Over two chunks.
const BYTES: usize = 5 << 19;

fn texts(table: &FileTable, column: usize) -> Vec<String> {
    let batches = batches(table).unwrap();
    batches
        .iter()
        .flat_map(|it| it.column(column).as_string_view())
        .map(|it| it.unwrap_or_default().into())
        .collect()
}

#[test]
fn a_chunk_never_ends_inside_quotes() {
    let parts = ["\"", "\"\"", "\n", "\r\n", "\r", ",", " ", "x", "é", ",\"", "\n\""];
    for (seed, ending) in (0..).zip(["\n", "\r\n", "\r"]) {
        let (mut random, mut text, mut expected) =
            (StdRng::seed_from_u64(seed), format!("a,b{ending}"), Vec::new());
        while text.len() < BYTES {
            // Some files have no quote after a letter, from which to tell where the quotes stand.
            let count = random.random_range(0..200);
            let value: String = (0..count)
                .map(|_| *parts[..if seed == 0 { 6 } else { 11 }].choose(&mut random).unwrap())
                .collect();
            let first = if seed > 0 && random.random() { "5\" nail" } else { "nut" };
            text += &format!("{first},\"{}\"{ending}", value.replace('"', "\"\""));
            expected.push(value);
        }
        assert!(
            texts(&Store::with(&[("a.csv", &text)]).read("a.csv").unwrap(), 1) == expected,
            "seed {seed}"
        );
    }
}

#[test]
fn a_chunk_of_json_never_ends_inside_a_string() {
    let value = r#"\"},{\\"#.repeat(100);
    let objects = vec![format!("{{\n\"a\":\"{value}\",\"b\":[{{}},{{}}]}}"); BYTES / value.len()];
    for text in [format!("[{}]", objects.join(",")), objects.concat()] {
        let found = texts(&Store::with(&[("a.json", &text)]).read("a.json").unwrap(), 0);
        assert!(found == vec!["\"},{\\".repeat(100); objects.len()]);
    }
}

#[test]
fn the_last_row_has_its_say_in_every_chunk() {
    let (padding, rows) = ("x".repeat(500), BYTES / 500);
    for (usual, last, first_read) in [
        ("7", "0.5", "7.0"),
        ("7", "007", "7"),
        ("1.234", "1.234,5", "1234.0"),
        ("01/02/2026", "31/01/2026", "2026-02-01"),
        ("2026-01-31", "2026-01-31 12:00:00", "2026-01-31T00:00:00"),
        ("0.5", "12345678901234567890", "0.5"),
    ] {
        let text = format!("a;b\n{}{last};x\n", format!("{usual};{padding}\n").repeat(rows));
        let read =
            encoded(&Store::with(&[("a.csv", &text)]).read("a.csv").unwrap(), FileFormat::Tsv);
        assert_eq!(read.lines().nth(1).unwrap(), format!("{first_read}\t{padding}"), "{last}");
        assert_eq!(read.lines().count(), rows + 2);
    }
}

#[test]
fn a_late_fault_names_its_line() {
    let (padding, rows) = ("x".repeat(500), BYTES / 500);
    let csv = format!("a,b\r\n{}", format!("1,\"{padding}\r\n\"\r\n").repeat(rows));
    let json = format!("{{\"a\":[1],\"b\":\"{padding}\"}}\n").repeat(rows);
    for (name, text, message) in [
        ("a.csv", format!("{csv}1,2,3"), format!("line {} has 3 fields", 2 * rows + 2)),
        (
            "a.csv",
            format!("{csv}1,\"x"),
            format!("a quote on line {} is never closed", 2 * rows + 2),
        ),
        (
            "a.json",
            format!("{json}{{\"a\":5}}"),
            format!("line {}: column `a` holds arrays", rows + 1),
        ),
    ] {
        let error = Store::with(&[(name, &text)]).read(name).unwrap_err().to_string();
        assert!(error.contains(&message), "{error}");
    }
}

#[test]
fn the_start_of_a_file_is_read_without_its_end() {
    let store = Store::with(&[("a.csv", &format!("a\n{}\"", "1\n".repeat(BYTES / 2)))]);
    let reader = FileReader::new();
    let start = block_on(reader.read_start(store.find("a.csv", &reader).unwrap(), 5)).unwrap();
    let rows: usize = batches(&start).unwrap().iter().map(RecordBatch::num_rows).sum();
    assert!((5..BYTES / 2).contains(&rows));
    assert!(store.read("a.csv").is_err());
}
