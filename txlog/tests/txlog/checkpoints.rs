//! Checkpoints in every layout that writers use.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{Field, Int64Type};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;
use photic_txlog::Files;

use super::*;

const UUID: &str = "80a083e8-7026-4e79-81be-64bd76c43a11";

/// `values` as a column, in the type that its `name` and first value suggest.
fn to_column(name: &str, values: &[&Value]) -> ArrayRef {
    let nulls = || Some(NullBuffer::from_iter(values.iter().map(|value| !value.is_null())));
    let objects = || values.iter().filter_map(|value| value.as_object());
    match values.iter().find(|value| !value.is_null()) {
        _ if ["partitionValues", "configuration", "tags"].contains(&name)
            && objects().count() > 0 =>
        {
            let mut maps = MapBuilder::new(None, StringBuilder::new(), StringBuilder::new());
            for map in values {
                for (key, value) in map.as_object().into_iter().flatten() {
                    maps.keys().append_value(key);
                    maps.values().append_option(value.as_str());
                }
                maps.append(map.is_object()).unwrap();
            }
            Arc::new(maps.finish())
        }
        Some(Value::Object(_)) => {
            let names: BTreeSet<_> = objects().flat_map(|object| object.keys()).collect();
            let member = |name: &str| {
                let column =
                    to_column(name, &values.iter().map(|it| &it[name]).collect::<Vec<_>>());
                (Field::new(name, column.data_type().clone(), true), column)
            };
            let (fields, members): (Vec<_>, _) = names.iter().map(|name| member(name)).unzip();
            Arc::new(StructArray::new(fields.into(), members, nulls()))
        }
        Some(Value::Array(_)) => {
            let lists = || values.iter().map(|list| list.as_array().map_or(&[][..], Vec::as_slice));
            let items = to_column("item", &lists().flatten().collect::<Vec<_>>());
            let field = Arc::new(Field::new_list_field(items.data_type().clone(), true));
            let offsets = OffsetBuffer::from_lengths(lists().map(<[_]>::len));
            Arc::new(ListArray::new(field, offsets, items, nulls()))
        }
        Some(Value::Number(_)) => {
            Arc::new(Int64Array::from_iter(values.iter().map(|it| it.as_i64())))
        }
        Some(Value::Bool(_)) => {
            Arc::new(BooleanArray::from_iter(values.iter().map(|it| it.as_bool())))
        }
        _ => Arc::new(StringArray::from_iter(values.iter().map(|it| it.as_str()))),
    }
}

pub(crate) fn parquet_of(actions: &[Value], group_rows: usize) -> Vec<u8> {
    let rows = to_column("", &actions.iter().collect::<Vec<_>>());
    let batch = RecordBatch::from(rows.as_struct());
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(group_rows));
    let mut writer =
        ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

/// A file whose column `a` holds just `number`.
pub(crate) fn numbered(number: i64) -> Value {
    let mut file = add(&format!("f{number}"));
    let stats = json!({"numRecords": 1, "minValues": {"a": number}, "maxValues": {"a": number}});
    file["add"]["stats"] = stats.to_string().into();
    file
}

pub(crate) fn remove(path: &str) -> Value {
    json!({"remove": {"path": path}})
}

pub(crate) fn minimums(files: &Files) -> Vec<Option<i64>> {
    files.statistics(0).min.as_primitive::<Int64Type>().iter().collect()
}

/// A checkpoint of a table with the files numbered from 0 up to `files`.
pub(crate) fn checkpoint_of(files: i64) -> Vec<u8> {
    let definition = [protocol(), metadata(&[column("a", "long")], &[])];
    parquet_of(&(0..files).map(numbered).chain(definition).collect::<Vec<_>>(), usize::MAX)
}

#[tokio::test]
async fn every_layout_gives_the_same_table() {
    let definition = [
        protocol(),
        metadata(&[column("a", "long")], &[]),
        json!({"txn": {"appId": "app", "version": 7}}),
        json!({"domainMetadata": {"domain": "d", "configuration": "{}", "removed": false}}),
    ];
    let files = [numbered(0), remove("gone"), numbered(1), numbered(2)];
    let sidecars = [parquet_of(&files[..2], 1), parquet_of(&files[2..], 9)];
    let pointer =
        |path, bytes: &[u8]| json!({"sidecar": {"path": path, "sizeInBytes": bytes.len()}});
    let pointers = [
        pointer("a%20b.parquet", &sidecars[0]),
        pointer("memory:///t/_delta_log/_sidecars/c.parquet", &sidecars[1]),
    ];
    let (inline, apart) =
        ([&definition[..], &files].concat(), [&definition[..], &pointers].concat());
    let lines = |actions: &[Value]| actions.iter().map(|it| format!("{it}\n")).collect::<String>();
    let layouts: [&[(String, Vec<u8>)]; 7] = [
        &[("parquet".into(), parquet_of(&inline, 3))],
        &[("parquet".into(), parquet_of(&apart, 9))],
        &[(format!("{UUID}.parquet"), parquet_of(&inline, 9))],
        &[(format!("{UUID}.parquet"), parquet_of(&apart, 2))],
        &[(format!("{UUID}.json"), lines(&inline).into())],
        &[(format!("{UUID}.json"), lines(&apart).into())],
        &[
            ("0000000001.0000000002.parquet".into(), parquet_of(&files, 9)),
            ("0000000002.0000000002.parquet".into(), parquet_of(&definition, 9)),
        ],
    ];
    for (layout, parts) in layouts.iter().enumerate() {
        let log = empty_log();
        put(&log, "_sidecars/a b.parquet", sidecars[0].clone()).await;
        put(&log, "_sidecars/c.parquet", sidecars[1].clone()).await;
        for (ending, bytes) in *parts {
            put(&log, &format!("{:020}.checkpoint.{ending}", 5), bytes.clone()).await;
        }
        put_commit(&log, 6, &[remove("f1"), numbered(3)]).await;
        let snapshot = log.latest().await.unwrap();
        assert_eq!(paths(&snapshot).await, ["t/f0", "t/f2", "t/f3"], "layout {layout}");
        assert_eq!(minimums(&snapshot.files().await.unwrap()), [0, 2, 3].map(Some));
        assert_eq!(
            (snapshot.last_batch("app"), snapshot.domain_metadata("d")),
            (Some(7), Some("{}"))
        );
    }
}

#[tokio::test]
async fn a_checkpoint_is_guarded_as_a_data_file_is() {
    let sound = checkpoint_of(3);
    let footer = sound.len()
        - 8
        - usize::from(u16::from_le_bytes(*sound[sound.len() - 8..].first_chunk().unwrap()));
    // The footer's second field is its schema: a list, here made a set, which the reader would take.
    let mut hidden = sound.clone();
    assert_eq!(hidden[footer + 2], 0x19);
    hidden[footer + 2] = 0x1a;
    // Each page starts with its type and then its size, here made 2 GiB.
    let mut huge = sound.clone();
    let parts = parquet::file::metadata::ParquetMetaDataReader::decode_metadata(&sound[footer..]);
    for chunk in parts.unwrap().row_group(0).columns() {
        let size = chunk.byte_range().0 as usize + 3;
        huge[size..][..7].copy_from_slice(&[0xfe, 0xff, 0xff, 0xff, 0x0f, 0x15, 2]);
    }
    for (file, symptom) in [(hidden, "schema in its footer"), (huge, "page")] {
        let log = empty_log();
        put(&log, &format!("{:020}.checkpoint.parquet", 0), file).await;
        assert_fails(log.latest().await, &["checkpoint.parquet", symptom]);
    }
}

#[tokio::test]
async fn a_missing_sidecar_is_never_taken_for_empty() {
    let log = log_with(&[]).await;
    let sidecar = json!({"sidecar": {"path": "lost.parquet", "sizeInBytes": 99}});
    let actions = [protocol(), metadata(&[column("a", "long")], &[]), sidecar];
    put(&log, &format!("{:020}.checkpoint.parquet", 0), parquet_of(&actions, 9)).await;
    assert_fails(log.latest().await.unwrap().files().await, &["_sidecars/lost.parquet"]);
}

#[tokio::test]
async fn a_struct_stands_in_for_missing_json() {
    let parsed =
        json!({"numRecords": 4, "minValues": {"a": 8, "s": "x\"y"}, "nullCount": {"a": 1}});
    let [mut both, mut only_struct] = [numbered(1), add("struct")];
    both["add"]["stats_parsed"] = parsed.clone();
    only_struct["add"]["stats_parsed"] = parsed.clone();
    let definition = [protocol(), metadata(&[column("a", "long"), column("s", "string")], &[])];
    for group_rows in [1, 9] {
        let log = empty_log();
        let actions = [&definition[..], &[both.clone(), only_struct.clone(), add("none")]].concat();
        put(&log, &format!("{:020}.checkpoint.parquet", 0), parquet_of(&actions, group_rows)).await;
        let files = log.latest().await.unwrap().files().await.unwrap();
        assert_eq!(minimums(&files), [Some(1), Some(8), None]);
        assert_eq!(files.row_counts().iter().collect::<Vec<_>>(), [Some(1), Some(4), None]);
        assert_eq!(files.statistics(1).min.as_string_view().value(1), "x\"y");
        let batch = files.subset(&[1]).batches().next().unwrap().unwrap();
        let json: Value = serde_json::from_str(batch["stats"].as_string_view().value(0)).unwrap();
        assert_eq!(json, parsed);
    }
}

#[tokio::test]
async fn an_add_keeps_its_members_through_a_checkpoint() {
    let full = json!({"add": {
        "path": "p%3D1/f", "partitionValues": {"p": "1", "q": null}, "size": 3,
        "modificationTime": 4, "stats": "{}", "tags": {"t": "v"}, "baseRowId": 5,
        "defaultRowCommitVersion": 6, "clusteringProvider": "liquid",
        "deletionVector": {
            "storageType": "u", "pathOrInlineDv": "x", "offset": 1, "sizeInBytes": 2,
            "cardinality": 3,
        },
    }});
    let log = log_with(&[full.clone(), add("bare")]).await;
    let listed = async || {
        let files = log.latest().await.unwrap().files().await.unwrap();
        files.batches().collect::<Result<Vec<_>>>().unwrap()
    };
    let from_commit = listed().await;
    assert!(from_commit[0].columns().iter().all(|member| member.is_valid(0)));
    let actions = [protocol(), full, metadata(&[column("a", "long")], &[]), add("bare")];
    put(&log, &format!("{:020}.checkpoint.parquet", 0), parquet_of(&actions, 9)).await;
    delete_commit(&log, 0).await;
    assert_eq!(listed().await, from_commit);
}

/// More files than one task decodes, in one row group that is too long to come with the footer.
#[tokio::test]
async fn statistics_stay_with_their_files_in_a_large_checkpoint() {
    const FILES: i64 = 70_000;
    let (disk, checkpoint) = (tempfile::tempdir().unwrap(), checkpoint_of(FILES));
    let removed = [0, 8191, 8192, 65_535, 65_536, FILES - 1];
    let commit = removed.map(|number| format!("{}\n", remove(&format!("f{number}")))).concat();
    let expected: Vec<_> = (0..FILES).filter(|it| !removed.contains(it)).map(Some).collect();
    for location in [Location::local(disk.path()), Location::parse("memory:///t")] {
        let location = location.unwrap();
        let file = |name: String| location.root().clone().join("_delta_log").join(name);
        let store = location.store();
        store
            .put(&file(format!("{:020}.checkpoint.parquet", 1)), checkpoint.clone().into())
            .await
            .unwrap();
        store.put(&file(format!("{:020}.json", 2)), commit.clone().into()).await.unwrap();

        let files = Log::new(location).latest().await.unwrap().files().await.unwrap();
        assert!(minimums(&files) == expected);
        let some = files.subset(&[0, 9000, 69_000]);
        assert_eq!(minimums(&some), [1, 9003, 69_005].map(Some));
        assert_eq!(some.path(2).unwrap().filename(), Some("f69005"));
    }
}

#[tokio::test]
async fn a_checkpoint_that_is_written_again_is_not_mixed_with_the_first() {
    let (log, name) = (empty_log(), format!("{:020}.checkpoint.parquet", 1));
    let definition = [protocol(), metadata(&[column("a", "long")], &[])];
    let mut actions: Vec<_> = (0..8000).map(numbered).chain(definition).collect();
    put(&log, &name, parquet_of(&actions, usize::MAX)).await;
    let snapshot = log.latest().await.unwrap();
    actions.reverse();
    put(&log, &name, parquet_of(&actions, usize::MAX)).await;

    let files = snapshot.files().await.unwrap();
    let named = |file| files.path(file).unwrap().filename().unwrap()[1..].parse().ok();
    assert!(minimums(&files) == (0..8000).map(named).collect::<Vec<_>>());
}
