use roaring::{RoaringBitmap, RoaringTreemap};

use super::checkpoints::{parquet_of, remove};
use super::*;

/// The protocol's example of a name, and the file that it stands for.
const NAMED: (&str, &str) =
    ("ab^-aqEH.-t@S}K{vb[*k^", "t/ab/deletion_vector_d2c639aa-8816-431a-aaf6-d3fe2512ff61.bin");

fn portable(rows: &RoaringTreemap) -> Vec<u8> {
    let mut bytes = 1_681_511_377_u32.to_le_bytes().to_vec();
    rows.serialize_into(&mut bytes).unwrap();
    bytes
}

fn vector(kind: &str, place: &str, offset: Option<usize>, size: usize, rows: u64) -> Value {
    json!({
        "storageType": kind, "pathOrInlineDv": place, "offset": offset, "sizeInBytes": size,
        "cardinality": rows,
    })
}

fn inline(bytes: &[u8], rows: u64) -> Value {
    let mut padded = bytes.to_vec();
    padded.resize(bytes.len().next_multiple_of(4), 0);
    vector("i", &z85::encode(padded), None, bytes.len(), rows)
}

fn framed(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes, &crc32fast::hash(bytes).to_be_bytes()].concat()
}

fn with_vector(mut action: Value, vector: &Value) -> Value {
    action
        .as_object_mut()
        .unwrap()
        .values_mut()
        .for_each(|it| it["deletionVector"] = vector.clone());
    action
}

/// Reads `vector` from a table that has `file` under the example's name.
async fn read(vector: Value, file: &[u8]) -> Result<RoaringTreemap> {
    let log = log_with(&[with_vector(add("f"), &vector)]).await;
    log.location().store().put(&NAMED.1.into(), file.to_vec().into()).await.unwrap();
    log.latest().await?.files().await?.deleted_rows(0).unwrap().await
}

#[tokio::test]
async fn an_inline_vector_may_end_in_a_short_group() {
    let rows = RoaringTreemap::from([3]);
    let bytes = portable(&rows);
    let text = z85::encode(&bytes);
    assert!(text.contains("##"), "{text}");
    assert_eq!(read(vector("i", &text, None, bytes.len(), 1), b"").await.unwrap(), rows);
}

#[tokio::test]
async fn every_kind_of_storage_and_container_is_read() {
    let runs = (1 << 16)..(3 << 16);
    let mut rows: RoaringTreemap = (0..20_000).step_by(2).chain(runs).chain([5 << 32]).collect();
    rows.optimize();
    let (bytes, other) = (portable(&rows), framed(&portable(&[1].into())));
    let file = [&[1][..], &framed(&bytes), &other, &framed(&bytes)].concat();
    let (second, url) = (Some(file.len() - framed(&bytes).len()), format!("memory:///{}", NAMED.1));
    for vector in [
        inline(&bytes, rows.len()),
        vector("u", NAMED.0, second, bytes.len(), rows.len()),
        vector("u", NAMED.0, None, bytes.len(), rows.len()),
        vector("p", &url, second, bytes.len(), rows.len()),
    ] {
        assert!(read(vector, &file).await.unwrap() == rows);
    }

    let bitmap = RoaringBitmap::from([3, 4, 7]);
    let mut native =
        [1_681_511_376, 1, bitmap.serialized_size() as u32].map(u32::to_le_bytes).concat();
    bitmap.serialize_into(&mut native).unwrap();
    assert_eq!(read(inline(&native, 3), &[]).await.unwrap(), [3, 4, 7].into());
}

#[tokio::test]
async fn a_damaged_vector_is_an_error() {
    let bytes = portable(&[3, 4].into());
    let (file, size) = ([&[1][..], &framed(&bytes)].concat(), bytes.len());
    for at in 1..file.len() {
        let mut damaged = file.clone();
        damaged[at] ^= 1;
        assert_fails(read(vector("u", NAMED.0, Some(1), size, 2), &damaged).await, &[NAMED.1]);
    }
    for (vector, words) in [
        (vector("u", NAMED.0, Some(1), size, 3), "deletes 2 rows, but the log says 3"),
        (vector("u", NAMED.0, Some(1), size + 4, 2), "size"),
        (vector("u", &NAMED.0[2..], Some(1), size, 2), "cannot read"),
        (vector("u", "short", Some(1), size, 2), "no UUID"),
        (vector("u", &format!("..{}", &NAMED.0[2..]), Some(1), size, 2), "outside the table"),
        (vector("p", "memory:///elsewhere.bin", Some(1), size, 2), "outside the table"),
        (vector("i", "#####", None, 4, 2), "not Z85"),
        (vector("x", "", None, 0, 0), "stored as `x`"),
        (inline(&bytes[..size - 1], 2), "deletion vector of f"),
        (inline(&[0; 8], 2), "unknown format"),
    ] {
        assert_fails(read(vector, &file).await, &[words]);
    }
}

#[tokio::test]
async fn a_file_is_known_by_its_path_and_vector() {
    let [one, two] = [1, 2].map(|rows| inline(&portable(&(0..rows).collect()), rows));
    let deleted = async |log: &Log| {
        let files = log.latest().await.unwrap().files().await.unwrap();
        assert!(files.len() <= 1);
        Some(files.has_deletion_vectors().then(|| files.deleted_rows(0))??.await.unwrap().len())
    };
    for has_checkpoint in [false, true] {
        let log = log_with(&[add("f")]).await;
        let first = [with_vector(add("f"), &one), remove("f")];
        put_commit(&log, 1, &first).await;
        if has_checkpoint {
            let state = [&first[..], &[protocol(), metadata(&[column("a", "long")], &[])]].concat();
            put(&log, &format!("{:020}.checkpoint.parquet", 1), parquet_of(&state, 9)).await;
        }
        assert_eq!(deleted(&log).await, Some(1));
        put_commit(&log, 2, &[remove("f"), with_vector(remove("f"), &two)]).await;
        assert_eq!(deleted(&log).await, Some(1), "those removes name other vectors");
        put_commit(&log, 3, &[with_vector(add("f"), &two), with_vector(remove("f"), &one)]).await;
        assert_eq!(deleted(&log).await, Some(2));
        put_commit(&log, 4, &[with_vector(remove("memory:///t/%66"), &two)]).await;
        assert!(paths(&log.latest().await.unwrap()).await.is_empty());
    }
}

#[tokio::test]
async fn counts_leave_out_the_deleted_rows() {
    let file = |nulls: i64| {
        let mut file = with_vector(add(&nulls.to_string()), &vector("i", "", None, 0, 3));
        file["add"]["stats"] =
            json!({"numRecords": 10, "nullCount": {"a": nulls}}).to_string().into();
        file
    };
    // Seven nulls and three deleted rows need not leave only nulls.
    let log = log_with(&[file(0), file(7), file(10)]).await;
    let files = log.latest().await.unwrap().files().await.unwrap();
    assert_eq!(files.row_counts().iter().collect::<Vec<_>>(), [Some(7); 3]);
    assert_eq!(
        files.statistics(0).null_counts.iter().collect::<Vec<_>>(),
        [Some(0), None, Some(7)]
    );
}
