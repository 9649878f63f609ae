//! Creating tables, and changing their columns and properties.

use std::collections::BTreeMap;

use arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use photic_txlog::{ColumnMapping, Transaction};

use super::*;

const NAIVE: DataType = DataType::Timestamp(TimeUnit::Second, None);

fn schema(fields: &[(&str, DataType)]) -> Schema {
    let fields = fields.iter().map(|(name, data_type)| Field::new(*name, data_type.clone(), false));
    Schema::new(fields.collect::<Vec<_>>())
}

fn properties(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect()
}

fn create(fields: &[(&str, DataType)], partition_by: &[&str]) -> Result<Transaction> {
    let partition_by: Vec<String> = partition_by.iter().map(ToString::to_string).collect();
    Transaction::create(&empty_log(), &schema(fields), &partition_by, &BTreeMap::new())
}

fn create_with(pairs: &[(&str, &str)]) -> Result<Transaction> {
    Transaction::create(&empty_log(), &schema(&[("a", DataType::Int64)]), &[], &properties(pairs))
}

async fn reopened(transaction: Transaction) -> Snapshot {
    transaction.commit().await.unwrap().snapshot.log().latest().await.unwrap()
}

/// The versions, then the features of readers and of writers.
fn needs(table: &Snapshot) -> String {
    let protocol = table.protocol();
    let [readers, writers] = [&protocol.reader_features, &protocol.writer_features]
        .map(|features| features.as_ref().map_or("-".to_owned(), |features| features.join(",")));
    format!("{} {} {readers} {writers}", protocol.min_reader_version, protocol.min_writer_version)
}

fn columns(table: &Snapshot) -> Value {
    serde_json::from_str::<Value>(&table.metadata().schema_string).unwrap()["fields"].take()
}

#[tokio::test]
async fn a_new_table_asks_for_no_more_than_it_uses() {
    let naive = reopened(create(&[("a", DataType::new_list(NAIVE, true))], &[]).unwrap()).await;
    assert_eq!(needs(&naive), "3 7 timestampNtz appendOnly,invariants,timestampNtz");
    for (key, value, expected) in [
        ("owner", "me", "1 2 - -"),
        ("delta.appendOnly", "true", "1 2 - -"),
        ("delta.enableDeletionVectors", "false", "1 2 - -"),
        ("delta.enableDeletionVectors", "true", "3 7 deletionVectors +deletionVectors"),
        ("DELTA.enablechangedatafeed", "TRUE", "1 7 - +changeDataFeed"),
        ("delta.columnMapping.mode", "id", "3 7 columnMapping +columnMapping"),
        ("delta.enableRowTracking", "true", "1 7 - +domainMetadata,rowTracking"),
        ("delta.enableInCommitTimestamps", "true", "1 7 - +inCommitTimestamp"),
        ("delta.enableTypeWidening", "true", "3 7 typeWidening +typeWidening"),
        ("delta.checkpointPolicy", "v2", "3 7 v2Checkpoint +v2Checkpoint"),
    ] {
        let table = reopened(create_with(&[(key, value)]).unwrap()).await;
        assert_eq!(needs(&table), expected.replace('+', "appendOnly,invariants,"), "{key}");
    }
}

#[tokio::test]
async fn a_raised_protocol_names_what_the_old_versions_implied() {
    let old = json!({"protocol": {"minReaderVersion": 2, "minWriterVersion": 5}});
    let mut change = Transaction::begin(&log_with(&[old]).await.latest().await.unwrap()).unwrap();
    change.set_property("delta.enableChangeDataFeed", "true").unwrap();
    assert_eq!(change.protocol().min_writer_version, 5);
    change.merge_schema(&schema(&[("at", NAIVE)])).unwrap();
    let implied = "appendOnly,invariants,checkConstraints,changeDataFeed,generatedColumns";
    let new = "columnMapping,timestampNtz";
    assert_eq!(needs(&reopened(change).await), format!("3 7 {new} {implied},{new}"));

    // Without reader version 2, this implies no column mapping.
    let old = json!({"protocol": {"minReaderVersion": 1, "minWriterVersion": 6}});
    let mut change = Transaction::begin(&log_with(&[old]).await.latest().await.unwrap()).unwrap();
    assert_fails(change.require_feature("icebergCompatV1"), &["`icebergCompatV1`"]);
    change.require_feature("deletionVectors").unwrap();
    change.set_property("delta.columnMapping.mode", "name").unwrap();
    let new = "deletionVectors,columnMapping";
    assert_eq!(
        needs(&reopened(change).await),
        format!("3 7 {new} {implied},identityColumns,{new}")
    );
}

#[tokio::test]
async fn a_protocol_that_lists_its_features_lists_all_that_are_in_use() {
    let begin = async |protocol: Value, definition: Value| {
        let log = log_with(&[json!({"protocol": protocol}), definition]).await;
        Transaction::begin(&log.latest().await.unwrap()).unwrap()
    };
    let listing = json!({"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": []});
    let oldest = json!({"minReaderVersion": 1, "minWriterVersion": 1});
    let mut outer = column("s", "");
    outer["type"] = json!({"type": "struct", "fields": [column("x", "long")]});
    let plain = metadata(&[column("a", "long"), outer], &[]);
    for (protocol, path, expected) in [
        (&listing, &["a"][..], "1 7 - invariants"),
        (&listing, &["s", "x"], "1 7 - invariants"),
        (&oldest, &["a"], "1 2 - -"),
    ] {
        let mut change = begin(protocol.clone(), plain.clone()).await;
        change.set_nullable(&Vec::from_iter(path.iter().map(ToString::to_string)), false).unwrap();
        assert_eq!(needs(&reopened(change).await), expected);
    }

    let mut replace = begin(listing.clone(), plain.clone()).await;
    replace.replace_definition(&schema(&[("a", DataType::Int8)]), &[], &BTreeMap::new()).unwrap();
    assert_eq!(needs(&reopened(replace).await), "1 7 - invariants");

    let mut iceberg = begin(listing, plain).await;
    iceberg.require_feature("icebergCompatV2").unwrap();
    assert_eq!(needs(&reopened(iceberg).await), "3 7 columnMapping columnMapping,icebergCompatV2");

    // Spark lets an old protocol lack a feature that is in use, but not one that lists them.
    let mut required = column("a", "long");
    required["nullable"] = false.into();
    let required = metadata(&[required], &[]);
    let mut cluster = begin(oldest.clone(), required.clone()).await;
    cluster.cluster_by(&[vec!["a".into()]]).unwrap();
    let mut domain = begin(oldest, required).await;
    domain.set_domain("mine", "").unwrap();
    for change in [cluster, domain] {
        assert!(needs(&reopened(change).await).contains("invariants,domainMetadata"));
    }
}

#[tokio::test]
async fn a_name_that_spark_takes_only_under_column_mapping_turns_it_on_in_a_new_table() {
    let inner = DataType::Struct(schema(&[("count(*)", DataType::Int64)]).fields);
    let plain = ("a", DataType::Int64);
    for odd in [("Order ID", DataType::Int64), ("list", DataType::new_list(inner, true))] {
        let both = [plain.clone(), odd];
        let table = reopened(create(&both, &[]).unwrap()).await;
        assert_eq!(table.column_mapping(), ColumnMapping::Name);
        assert_eq!(table.physical_schema().field(1).name(), both[1].0);

        let declined = properties(&[("delta.columnMapping.mode", "none")]);
        let unmapped = Transaction::create(&empty_log(), &schema(&both), &[], &declined);
        assert_eq!(needs(&reopened(unmapped.unwrap()).await), "1 2 - -");

        let mut grown = create_with(&[]).unwrap();
        grown.merge_schema(&schema(&both)).unwrap();
        assert_eq!(reopened(grown).await.column_mapping(), ColumnMapping::Name);

        let mut change = Transaction::begin(&reopened(create_with(&[]).unwrap()).await).unwrap();
        assert_fails(change.merge_schema(&schema(&both)), &[both[1].0, "columnMapping.mode"]);
        change.replace_definition(&schema(&both), &[], &BTreeMap::new()).unwrap();
        assert_eq!(reopened(change).await.column_mapping(), ColumnMapping::Name);
    }
}

#[tokio::test]
async fn an_unmapped_table_that_has_such_a_name_takes_any_change_and_stays_unmapped() {
    let log = log_with(&[metadata(&[column("Order ID", "long")], &[])]).await;
    let mut change = Transaction::append(&log.latest().await.unwrap()).unwrap();
    let wider = schema(&[("Order ID", DataType::Int64), ("Ship Date", DataType::Date32)]);
    change.set_property("owner", "ops").unwrap();
    change.merge_schema(&wider).unwrap();
    let mut replace = Transaction::begin(&reopened(change).await).unwrap();
    replace.replace_definition(&wider, &[], &BTreeMap::new()).unwrap();
    assert_eq!(needs(&reopened(replace).await), "1 2 - -");
}

#[test]
fn a_table_that_delta_cannot_hold_is_not_created() {
    let (a, b) = (("a", DataType::Int32), ("b", DataType::new_list(DataType::Int32, true)));
    let both = [a.clone(), b];
    assert_fails(create(&[], &[]), &["no columns"]);
    assert_fails(create(&[a.clone(), ("A", DataType::Utf8)], &[]), &["two columns", "`A`"]);
    assert_fails(create(&[("t", DataType::Time32(TimeUnit::Second))], &[]), &["Time32", "`t`"]);
    assert_fails(create(&[("d", DataType::Decimal256(39, 0))], &[]), &["Decimal256", "`d`"]);
    assert_fails(create(&both, &["c"]), &["`c` is not in the schema"]);
    assert_fails(create(&both, &["b"]), &["`b` has a nested type"]);
    assert_fails(create(&both, &["a", "A"]), &["`a` is given twice"]);
    assert_fails(create(&[a], &["a"]), &["every column"]);

    for span in ["interval 7 days", "1 WEEK 2 hours", "interval 0 seconds"] {
        create_with(&[("delta.logRetentionDuration", span)]).unwrap();
    }
    for span in ["7", "", "interval", "interval -1 days", "interval 1 month"] {
        let refusal = create_with(&[("delta.logRetentionDuration", span)]);
        assert_fails(refusal, &["`delta.logRetentionDuration`", "a span like"]);
    }
    assert_fails(create_with(&[("delta.checkpointInterval", "0")]), &["from 1 up"]);
    assert_fails(create_with(&[("delta.appendOnly", "yes")]), &["one of true, false"]);
    for key in ["delta.enableIcebergCompatV1", "delta.columnMapping.maxColumnId"] {
        assert_fails(create_with(&[(key, "1")]), &["does not set", key]);
    }
    let mut feed = create_with(&[("delta.enableChangeDataFeed", "true")]).unwrap();
    assert_fails(
        feed.merge_schema(&schema(&[("_change_type", DataType::Utf8)])),
        &["`_change_type`"],
    );
}

#[tokio::test]
async fn merging_adds_nullable_columns_at_any_depth_and_keeps_the_rest() {
    let mut list = column("list", "");
    let element = json!({"type": "struct", "fields": [column("x", "long")]});
    list["type"] = json!({"type": "array", "elementType": element, "containsNull": true});
    list["metadata"]["comment"] = "kept".into();
    let mut definition = metadata(std::slice::from_ref(&list), &[]);
    definition["metaData"]["configuration"]["delta.unknownToUs"] = "kept".into();
    let base = log_with(&[definition]).await.latest().await.unwrap();

    let mut same = Transaction::append(&base).unwrap();
    same.merge_schema(base.schema()).unwrap();
    same.commit().await.unwrap();
    assert!(written(base.log(), 1, "metaData").await.is_empty());

    let element = schema(&[("y", DataType::Utf8), ("X", DataType::Int8)]).fields;
    let lists = DataType::new_large_list(DataType::Struct(element), false);
    let mut wider = Transaction::append(&base).unwrap();
    wider.merge_schema(&schema(&[("new", DataType::Int32), ("LIST", lists)])).unwrap();
    let table = reopened(wider).await;
    list["type"]["elementType"]["fields"] = json!([column("x", "long"), column("y", "string")]);
    assert_eq!(columns(&table), json!([list, column("new", "integer")]));
    assert_eq!(table.metadata().configuration, base.metadata().configuration);
}

#[tokio::test]
async fn mapped_columns_never_share_an_id_or_a_physical_name() {
    let mapping = |table: &Snapshot, column: usize| {
        let metadata = &columns(table)[column]["metadata"];
        let name = metadata["delta.columnMapping.physicalName"].as_str().unwrap().to_owned();
        assert_eq!(table.physical_schema().field(column).name(), &name);
        (metadata["delta.columnMapping.id"].as_u64().unwrap(), name)
    };
    let mut change = Transaction::begin(&reopened(create_with(&[]).unwrap()).await).unwrap();
    assert_fails(change.set_property("delta.columnMapping.mode", "id"), &["from `none` to `id`"]);
    change.set_property("delta.columnMapping.mode", "name").unwrap();
    assert_fails(change.unset_property("delta.columnMapping.mode"), &["from `name` to `none`"]);
    change.merge_schema(&schema(&[("b", DataType::Int32)])).unwrap();
    let table = reopened(change).await;
    // The files that are there call it by its old name.
    assert_eq!(mapping(&table, 0), (1, "a".to_owned()));
    let (id, name) = mapping(&table, 1);
    assert!(id == 2 && name.starts_with("col-"));

    let mut replace = Transaction::begin(&table).unwrap();
    replace.replace_definition(&schema(&[("b", DataType::Utf8)]), &[], &BTreeMap::new()).unwrap();
    let table = reopened(replace).await;
    assert!(matches!(mapping(&table, 0), (3, other) if other != name));
    assert_eq!(table.metadata().configuration["delta.columnMapping.maxColumnId"], "3");
}

#[tokio::test]
async fn a_change_that_the_old_files_do_not_fit_must_remove_them() {
    let features = ["domainMetadata", "clustering"];
    let protocol =
        json!({"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": features});
    let clustering = json!({"domain": "delta.clustering", "configuration": "a", "removed": false});
    let actions =
        [json!({"protocol": protocol}), json!({"domainMetadata": clustering}), add("old")];
    let base = log_with(&actions).await.latest().await.unwrap();
    let new = schema(&[("b", DataType::Utf8), ("p", DataType::Int32)]);
    let tracking = properties(&[("delta.enableRowTracking", "true")]);
    let replacement = || {
        let mut replace = Transaction::begin(&base).unwrap();
        assert_fails(replace.replace_definition(&new, &["p".into()], &tracking), &["`clustering`"]);
        replace.replace_definition(&new, &[], &tracking).unwrap();
        replace
    };
    assert_fails(replacement().commit().await, &["remove them all"]);

    let mut replace = replacement();
    replace.remove(&base.files().await.unwrap(), 0).unwrap();
    let table = reopened(replace).await;
    assert_eq!(
        (table.schema().field(0).name().as_str(), table.metadata().id.as_str()),
        ("b", "id")
    );
    assert_eq!(table.domain_metadata("delta.clustering"), Some(r#"{"clusteringColumns":[]}"#));
}

#[tokio::test]
async fn metadata_cannot_repartition_the_files_or_be_another_tables() {
    let two = metadata(&[column("a", "long"), column("p", "long")], &[]);
    let base = log_with(&[two, add("old")]).await.latest().await.unwrap();
    let mut change = Transaction::begin(&base).unwrap();
    let foreign = create_with(&[]).unwrap().metadata().clone();
    assert_fails(change.set_metadata(foreign), &["another table's"]);

    let mut repartitioned = base.metadata().clone();
    repartitioned.partition_columns = vec!["p".into()];
    change.set_metadata(repartitioned).unwrap();
    assert_fails(change.commit().await, &["remove them all"]);
}
