//! Damaged files give errors that name them.

use std::sync::Arc;

use arrow::array::{Int64Array, StringArray};
use parquet::file::properties::WriterProperties;
use photic_expr::source::{MorselSource, ScanRequest};
use photic_expr::{col, lit};
use photic_kernels::context::{ExecutionOptions, FastPath};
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

/// A file with no rows whose schema is `depth` groups, each with the given number of children.
fn nested_footer(depth: u32, children: u8) -> Vec<u8> {
    let len = depth + 1;
    let mut footer = vec![0x15, 2, 0x19, 0xfc];
    footer.extend([len as u8 | 0x80, (len >> 7) as u8 | 0x80, (len >> 14) as u8]);
    (0..depth).for_each(|_| footer.extend([0x35, 2, 0x18, 1, b'g', 0x15, 2 * children, 0]));
    footer.extend([0x15, 2, 0x25, 2, 0x18, 1, b'a', 0, 0x16, 0, 0x19, 0x0c, 0]);
    [b"PAR1", &footer[..], &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat()
}

#[test]
fn a_schema_that_is_too_deep_or_misshapen_is_refused() {
    let read = |depth, children| {
        let folder = Folder::new(false);
        folder.put("a.parquet", nested_footer(depth, children));
        read(&folder)
    };
    assert_eq!(read(99, 1), Ok(0));
    assert!(read(100_000, 1).unwrap_err().contains("a schema of over 100 levels"));
    assert!(read(3, 50).unwrap_err().contains("too few columns"));
}

#[test]
fn a_schema_cannot_hide_behind_another_type() {
    let deep = nested_footer(100_000, 1);
    let list = deep.iter().position(|&byte| byte == 0x19).unwrap();
    // The version as a string, the schema as a set, and the root's name as an integer.
    let name = deep.iter().position(|&byte| byte == 0x18).unwrap();
    for (at, other_type) in [(4, 0x18), (list, 0x1a), (name, 0x15)] {
        let (folder, mut file) = (Folder::new(false), deep.clone());
        file[at] = other_type;
        folder.put("a.parquet", file);
        assert!(read(&folder).unwrap_err().contains("schema in its footer is malformed"));
    }
}

#[test]
fn a_count_inside_a_page_of_delta_strings_is_held_to_its_header() {
    use parquet::basic::Encoding::{DELTA_BYTE_ARRAY, DELTA_LENGTH_BYTE_ARRAY};
    let texts = (0..100).map(|row| format!("{}{row}", "abc".repeat(row % 7)));
    let rows = table([("a", Arc::new(arrow::array::StringViewArray::from_iter_values(texts)))]);
    // Blocks of 128 in 4 miniblocks, and 100 values.
    let start = [0x80, 1, 4, 100];
    for (encoding, lists) in [(DELTA_LENGTH_BYTE_ARRAY, 1), (DELTA_BYTE_ARRAY, 2)] {
        let options = WriterProperties::builder().set_dictionary_enabled(false);
        let sound = encode(&rows, options.set_encoding(encoding).build());
        let starts: Vec<_> = memchr::memmem::find_iter(&sound, &start).collect();
        assert_eq!(starts.len(), lists);
        let folder = Folder::new(false);
        folder.put("a.parquet", sound.clone());
        assert_eq!(read(&folder), Ok(100));
        for at in starts {
            let mut file = sound.clone();
            file[at + 3..][..8].copy_from_slice(&[0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 1, 2]);
            folder.put("a.parquet", file);
            assert!(read(&folder).unwrap_err().contains("more values than its header says"));
        }
    }
}

#[test]
fn long_values_come_in_short_batches() {
    let texts = (0..300).map(|row| format!("{row}{}", "x".repeat(50_000)));
    let rows = table([("a", Arc::new(arrow::array::StringViewArray::from_iter_values(texts)))]);
    let folder = Folder::new(false);
    folder.put("a.parquet", encode(&rows, WriterProperties::builder().build()));
    let source = folder.open().unwrap();
    let (cx, mut batch, mut lengths) = (Default::default(), Default::default(), Vec::new());
    let morsels = photic_expr::source::MorselSource::scan(&source, request(&source, None));
    for morsel in futures::executor::block_on_stream(morsels.unwrap()) {
        let mut morsel = morsel.unwrap();
        while morsel.next(&cx, &mut batch).unwrap() {
            lengths.push(batch.len);
        }
    }
    assert_eq!(lengths.iter().sum::<usize>(), 300);
    assert!(lengths.iter().all(|rows| rows * 50_000 < 4 << 20), "{lengths:?}");
}

#[test]
fn both_readers_check_a_pages_size_and_checksum() {
    let rows = table([("a", Arc::new(Int64Array::from(vec![7])))]);
    let plain = WriterProperties::builder().set_dictionary_enabled(false);
    let file = encode(&rows, plain.build());
    // The header's type, decoded size and stored size take two bytes each, and its details follow.
    let (stored, details) = (usize::from(file[9] / 2), &file[11..]);
    let body = memchr::memmem::find(&file, &7_i64.to_le_bytes()).unwrap() + 8;
    let with_header = |decoded: &[u8], checksum: u32| {
        let zigzag = u64::from(checksum << 1 ^ (checksum.cast_signed() >> 31).cast_unsigned());
        let checksum = (0..5).map(|at| (zigzag >> (7 * at)) as u8 & 0x7f | u8::from(at < 4) << 7);
        let mut page = [&file[4..7], decoded, &file[8..10], &[0x15]].concat();
        page.extend(checksum.chain([0x1c]).chain(details[..body - 11].iter().copied()));
        let changed = [b"PAR1", &page[..], &file[body..]].concat();
        with_row_group(&changed, |mut group| {
            let chunk = group.take_columns().remove(0).into_builder();
            let chunk = chunk.set_total_compressed_size(page.len() as i64).build().unwrap();
            group.set_column_metadata(vec![chunk])
        })
    };
    let right = crc32fast::hash(&file[body - stored..body]);
    for execution in
        [ExecutionOptions::default(), ExecutionOptions::default().without(FastPath::OwnDecoders)]
    {
        let read = |file| {
            let folder = Folder::new(false);
            folder.put("a.parquet", file);
            let source = folder.open().unwrap();
            let request = ScanRequest { options: execution, ..request(&source, None) };
            scan(&source, &request).map_err(|error| error.to_string())
        };
        assert_eq!(read(with_header(&file[7..8], right)), Ok(rows.clone()));
        assert!(read(with_header(&file[7..8], right ^ 1)).unwrap_err().contains("checksum"));
        let huge = with_header(&[0xfe, 0xff, 0xff, 0xff, 0x0f], right);
        assert!(read(huge).unwrap_err().contains("a page of over 1 GiB"));
    }
}
