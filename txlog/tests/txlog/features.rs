use std::collections::BTreeMap;

use arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use photic_txlog::Transaction;

use super::*;

fn listing(reader: &[&str], writer: &[&str]) -> Value {
    json!({"protocol": {
        "minReaderVersion": 3, "minWriterVersion": 7,
        "readerFeatures": reader, "writerFeatures": writer,
    }})
}

fn with_property(key: &str, value: &str) -> Value {
    let mut action = metadata(&[column("a", "long")], &[]);
    action["metaData"]["configuration"][key] = value.into();
    action
}

async fn start_append(action: Value) -> Result<Transaction> {
    Transaction::append(&log_with(&[action]).await.latest().await.unwrap())
}

#[tokio::test]
async fn reader_features_are_refused_by_name() {
    for feature in ["catalogManaged", "notInventedYet"] {
        let log = log_with(&[listing(&["timestampNtz", feature], &[feature])]).await;
        assert_fails(log.latest().await, &[&format!("reader feature `{feature}`")]);
    }
}

#[tokio::test]
async fn writer_features_are_refused_by_name_when_they_bind_an_append() {
    let idle =
        ["appendOnly", "invariants", "checkConstraints", "generatedColumns", "changeDataFeed"];
    start_append(listing(&[], &idle)).await.unwrap();
    for feature in ["rowTracking", "inCommitTimestamp", "notInventedYet"] {
        let refusal = start_append(listing(&[], &[feature])).await;
        assert_fails(refusal, &[&format!("writer feature `{feature}`")]);
    }
    let future = json!({"protocol": {"minReaderVersion": 1, "minWriterVersion": 8}});
    assert_fails(start_append(future).await, &["writer version 8"]);
    let constrained = start_append(with_property("delta.constraints.positive", "a > 0")).await;
    assert_fails(constrained, &["`checkConstraints`", "positive"]);

    for (key, feature) in [
        ("delta.invariants", "invariants"),
        ("delta.generationExpression", "generatedColumns"),
        ("delta.identity.start", "identityColumns"),
    ] {
        let (mut inner, mut outer) = (column("inner", "long"), column("outer", ""));
        inner["metadata"][key] = "1".into();
        outer["type"] = json!({"type": "struct", "fields": [inner]});
        assert_fails(start_append(metadata(&[outer], &[])).await, &[feature, "`inner`"]);
    }
}

fn create(fields: &[(&str, DataType)], partition_by: &[&str]) -> Result<Transaction> {
    let fields = fields.iter().map(|(name, data_type)| Field::new(*name, data_type.clone(), true));
    let schema = Schema::new(fields.collect::<Vec<_>>());
    let partition_by: Vec<String> = partition_by.iter().map(ToString::to_string).collect();
    Transaction::create(&empty_log(), &schema, &partition_by, &BTreeMap::new())
}

#[tokio::test]
async fn a_new_table_asks_for_no_more_than_it_uses() {
    let protocol_of = async |data_type| {
        let commit = create(&[("a", data_type)], &[]).unwrap().commit().await.unwrap();
        json!({"protocol": commit.snapshot.log().latest().await.unwrap().protocol()})
    };
    assert_eq!(protocol_of(DataType::Int32).await, protocol());
    let naive = DataType::new_list(DataType::Timestamp(TimeUnit::Second, None), true);
    let expected = listing(&["timestampNtz"], &["appendOnly", "invariants", "timestampNtz"]);
    assert_eq!(protocol_of(naive).await, expected);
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

    let schema = Schema::new(vec![Field::new("a", DataType::Int32, true)]);
    let with = |key: &str, value: &str| {
        let properties = BTreeMap::from([(key.into(), value.into())]);
        Transaction::create(&empty_log(), &schema, &[], &properties)
    };
    with("delta.logRetentionDuration", "interval 7 days").unwrap();
    assert_fails(with("delta.logRetentionDuration", "7"), &["`delta.logRetentionDuration` = `7`"]);
    assert_fails(with("delta.enableDeletionVectors", "true"), &["`delta.enableDeletionVectors`"]);
}
