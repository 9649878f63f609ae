//! Damaged files give errors that name them.

use std::sync::Arc;

use arrow::array::{Int64Array, StringArray};
use parquet::file::properties::WriterProperties;
use photic_kernels::expr::{col, lit};
use photic_kernels::source::MorselSource;
use rand::prelude::*;

use crate::decoding::random_file;
use crate::harness::{Folder, encode, request, scan, table, with_row_group};

fn read(folder: &Folder) -> Result<usize, String> {
    let source = folder.open().map_err(|error| error.to_string())?;
    Ok(scan(&source, &request(&source, None)).map_err(|error| error.to_string())?.num_rows())
}

#[test]
fn a_truncated_file_is_named() {
    let (_, file) = random_file(&mut StdRng::seed_from_u64(1), 200);
    for is_on_disk in [true, false] {
        let folder = Folder::new(is_on_disk);
        let cut_short = [0, 3, 8, file.len() / 2, file.len() - 1].map(|len| file[..len].to_vec());
        for damaged in cut_short.into_iter().chain([file[file.len() - 40..].to_vec()]) {
            folder.put("broken.parquet", damaged);
            let error = read(&folder).unwrap_err();
            assert!(error.contains("broken.parquet is damaged"), "{error}");
        }
    }
}

#[test]
fn changed_bytes_never_panic() {
    let seeds = std::env::var("PHOTIC_SEEDS").map_or(60, |seeds| seeds.parse().unwrap());
    let mut refused = 0;
    for seed in 0..seeds {
        let rng = &mut StdRng::seed_from_u64(seed);
        let (_, file) = random_file(rng, 150);
        let folder = Folder::new(rng.random());
        for _ in 0..20 {
            let mut damaged = file.clone();
            for _ in 0..rng.random_range(1..4) {
                damaged[rng.random_range(0..file.len())] =
                    *[0, 0x7f, 0xff, rng.random()].choose(rng).unwrap();
            }
            folder.put("broken.parquet", damaged);
            let Ok(source) = folder.open() else { continue };
            let schema = source.schema();
            source.statistics(&[0]);
            let filter = rng.random_bool(0.5).then(|| col(schema.field(0).name()).is_not_null());
            if let Err(error) = scan(&source, &request(&source, filter.as_ref())) {
                assert!(error.to_string().contains("broken.parquet"), "seed {seed}: {error}");
                refused += 1;
            }
        }
    }
    assert!(refused > 0);
}

#[test]
fn text_that_is_not_utf8_is_refused() {
    for uses_dictionary in [true, false] {
        let long = "x".repeat(200);
        let rows =
            table([("name", Arc::new(StringArray::from(vec!["a", &long, "needle", &long])))]);
        let mut file = encode(
            &rows,
            WriterProperties::builder().set_dictionary_enabled(uses_dictionary).build(),
        );
        let last_letter = memchr::memmem::find(&file, b"needle").unwrap() + 5;
        // With the next string's length, 200, this would be no character either way round.
        file[last_letter] = 0xc3;
        let folder = Folder::new(false);
        folder.put("a.parquet", file);
        let error = read(&folder).unwrap_err();
        assert!(error.contains("in column `name`, a string is not UTF-8"), "{error}");
    }
}

#[test]
fn a_file_that_is_replaced_or_removed_is_noticed() {
    let file = |rows| {
        encode(
            &table([("a", Arc::new(Int64Array::from_iter_values(0..rows)))]),
            WriterProperties::default(),
        )
    };
    let folder = Folder::new(true);
    folder.put("a.parquet", file(10));
    let source = folder.open().unwrap();
    let error =
        || scan(&source, &request(&source, Some(&col("a").gt(lit(1))))).unwrap_err().to_string();

    folder.put("a.parquet", file(20));
    assert!(error().contains("a.parquet has changed"), "{}", error());
    std::fs::remove_file(folder.location.url().to_file_path().unwrap().join("a.parquet")).unwrap();
    assert!(error().starts_with("cannot read /") && error().contains("a.parquet"), "{}", error());
}

#[test]
fn a_wrong_row_count_is_refused() {
    let rows = table([("a", Arc::new(Int64Array::from_iter_values(0..10)))]);
    let file = encode(&rows, WriterProperties::default());
    for count in [9, 1 << 50] {
        let damaged = with_row_group(&file, |group| group.set_num_rows(count));
        let folder = Folder::new(false);
        folder.put("a.parquet", damaged);
        assert!(read(&folder).unwrap_err().contains("disagree on their rows"));
    }
}
