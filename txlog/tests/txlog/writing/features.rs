//! Every writer feature is honoured, or refused by name before anything is written.

use std::time::{Duration, SystemTime};

use photic_txlog::{NewFile, Operation, RowRule, Transaction};

use super::*;

fn writer_features(features: &[&str]) -> Value {
    json!({"protocol": {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": features}})
}

fn with_properties(properties: Value) -> Value {
    let mut action = metadata(&[column("a", "long")], &[]);
    action["metaData"]["configuration"] = properties;
    action
}

async fn table(actions: &[Value]) -> Snapshot {
    log_with(actions).await.latest().await.unwrap()
}

fn append_rows(base: &Snapshot, files: &[(&str, u64)]) -> Transaction {
    let mut transaction = Transaction::append(base).unwrap();
    for (path, rows) in files {
        transaction
            .add(NewFile::new(path, 1).with_statistics(json!({"numRecords": rows}).to_string()));
    }
    transaction
}

#[tokio::test]
async fn a_feature_that_we_lack_is_refused_by_name() {
    let idle =
        ["invariants", "checkConstraints", "generatedColumns", "identityColumns", "clustering"];
    Transaction::append(&table(&[writer_features(&idle)]).await).unwrap();
    for feature in ["icebergCompatV1", "icebergCompatV3", "collations", "notInventedYet"] {
        let base = table(&[writer_features(&["appendOnly", feature])]).await;
        let name = format!("writer feature `{feature}`");
        assert_fails(Transaction::begin(&base), &[&name]);
        assert_fails(base.log().checkpoint().await, &[&name]);
        assert_fails(base.log().remove_expired().await, &[&name]);
    }
    let future = json!({"protocol": {"minReaderVersion": 1, "minWriterVersion": 8}});
    assert_fails(Transaction::begin(&table(&[future]).await), &["writer version 8"]);
}

#[tokio::test]
async fn rows_are_refused_unless_the_caller_enforces_each_rule() {
    let invariant = json!({"expression": {"expression": "s.n > 0"}}).to_string();
    let mut cases = vec![(
        with_properties(json!({"delta.constraints.positive": "a > 0"})),
        "`checkConstraints` for constraint `positive` (a > 0)",
    )];
    for (key, value, message) in [
        ("delta.invariants", json!(invariant), "`invariants` for the invariant of `s.n` (s.n > 0)"),
        (
            "delta.generationExpression",
            json!("1"),
            "`generatedColumns` for generated column `s.n` (1)",
        ),
        ("CURRENT_DEFAULT", json!("7"), "`allowColumnDefaults` for the default of `s.n` (7)"),
        ("delta.identity.start", json!(1), "`identityColumns` for identity column `s.n`"),
        ("__CHAR_VARCHAR_TYPE_STRING", json!("char(2)"), "column `s.n` fits char(2)"),
    ] {
        let (mut inner, mut outer) = (column("n", "string"), column("s", ""));
        inner["metadata"][key] = value;
        let element = json!({"type": "struct", "fields": [inner]});
        outer["type"] = json!({"type": "array", "elementType": element, "containsNull": true});
        cases.push((metadata(&[outer], &[]), message));
    }
    for (definition, message) in cases {
        let base = table(&[definition, add("old")]).await;
        assert_fails(Transaction::append(&base), &[message]);
        let adding = || {
            let mut transaction = Transaction::begin(&base).unwrap();
            transaction.add(NewFile::new("new", 1));
            transaction
        };
        assert_fails(adding().commit().await, &[message]);

        let (mut enforcing, mut rules) = (adding(), Vec::<RowRule>::new());
        let enforce = |rule: &RowRule| {
            rules.push(rule.clone());
            true
        };
        enforcing.admit_rows(enforce).unwrap();
        assert_eq!(rules.len(), 1);
        enforcing.commit().await.unwrap();
        // Removing rows breaks no rule.
        let mut delete = Transaction::begin(&base).unwrap();
        delete.remove(&base.files().await.unwrap(), 0).unwrap();
        assert_eq!(paths(&delete.commit().await.unwrap().snapshot).await, ["t/new"]);
    }
}

#[tokio::test]
async fn an_append_only_table_may_be_rearranged_but_loses_no_row() {
    let base = table(&[with_properties(json!({"delta.appendOnly": "true"})), add("old")]).await;
    let files = base.files().await.unwrap();
    let mut change = append_rows(&base, &[("new", 1)]);
    change.set_property("delta.appendOnly", "false").unwrap();
    assert_fails(change.check_removal(), &["`appendOnly`"]);
    assert_fails(change.remove(&files, 0), &["`appendOnly`"]);

    change.rearrange_only();
    change.remove(&files, 0).unwrap();
    change.commit().await.unwrap();
    for action in ["add", "remove"] {
        assert_eq!(written(base.log(), 1, action).await[0]["dataChange"], false);
    }
}

#[tokio::test]
async fn a_remove_repeats_its_add_and_a_change_file_changes_no_data() {
    let features = ["deletionVectors"];
    let protocol = json!({"protocol": {
        "minReaderVersion": 3, "minWriterVersion": 7,
        "readerFeatures": features, "writerFeatures": features,
    }});
    let old = json!({
        "path": "p%3da+b", "partitionValues": {}, "size": 9, "tags": {"k": "v"},
        "baseRowId": 4, "defaultRowCommitVersion": 0,
        "deletionVector": {
            "storageType": "u", "pathOrInlineDv": "ab^-aqEH.-t@S}K{vb[*k^",
            "offset": 1, "sizeInBytes": 40, "cardinality": 6,
        },
    });
    let base = table(&[protocol, json!({"add": old})]).await;
    let mut delete = Transaction::begin(&base).unwrap();
    for _ in 0..2 {
        delete.remove(&base.files().await.unwrap(), 0).unwrap();
    }
    delete.add_change_file(NewFile::new("_change_data/c", 3));
    let operation = Operation::new("DELETE").with_parameter("predicate", "\"a\"\n");
    delete.set_operation(operation.with_metric("numDeletedRows", 2));
    assert!(paths(&delete.commit().await.unwrap().snapshot).await.is_empty());

    let [remove] = &written(base.log(), 1, "remove").await[..] else { panic!("not one remove") };
    for (member, value) in old.as_object().unwrap() {
        assert_eq!(&remove[member], value, "{member}");
    }
    assert!(remove["deletionTimestamp"].is_i64() && remove["dataChange"] == true);
    let change =
        json!({"path": "_change_data/c", "partitionValues": {}, "size": 3, "dataChange": false});
    assert_eq!(written(base.log(), 1, "cdc").await, [change]);
    let info = &written(base.log(), 1, "commitInfo").await[0];
    assert_eq!(info["operationParameters"], json!({"predicate": "\"a\"\n"}));
    assert_eq!(info["operationMetrics"], json!({"numDeletedRows": "2"}));
    assert_eq!((&info["isBlindAppend"], &info["readVersion"]), (&json!(false), &json!(0)));
}

#[tokio::test]
async fn row_ids_follow_on_from_the_winners() {
    let tracking = writer_features(&["rowTracking", "domainMetadata"]);
    let base = table(std::slice::from_ref(&tracking)).await;
    append_rows(&base, &[("a", 3), ("b", 4)]).commit().await.unwrap();
    let last = append_rows(&base, &[("c", 5)]).commit().await.unwrap().snapshot;
    let adds = [written(base.log(), 1, "add").await, written(base.log(), 2, "add").await].concat();
    let ids = adds.iter().map(|add| json!([add["baseRowId"], add["defaultRowCommitVersion"]]));
    assert_eq!(ids.collect::<Value>(), json!([[0, 1], [3, 1], [7, 2]]));
    assert_eq!(last.domain_metadata("delta.rowTracking"), Some(r#"{"rowIdHighWaterMark":11}"#));

    let mut uncounted = Transaction::append(&last).unwrap();
    uncounted.add(NewFile::new("d", 1));
    assert_fails(uncounted.commit().await, &["`rowTracking`", "count of rows in d"]);

    let suspended = with_properties(json!({"delta.rowTrackingSuspended": "true"}));
    let base = table(&[tracking, suspended]).await;
    append_rows(&base, &[("a", 3)]).commit().await.unwrap();
    assert_eq!(written(base.log(), 1, "add").await[0].get("baseRowId"), None);
}

#[tokio::test]
async fn in_commit_timestamps_rise_though_the_clock_is_behind() {
    let base = table(&[]).await;
    let behind = at_time(base.log(), SystemTime::now() - Duration::from_hours(1));
    let mut enable = Transaction::begin(&behind.latest().await.unwrap()).unwrap();
    enable.set_property("delta.enableInCommitTimestamps", "true").unwrap();
    let rival = append_rows(&base, &[("a", 1)]).commit().await.unwrap().snapshot;
    let enabled = enable.commit().await.unwrap().snapshot;
    let next = append_rows(&enabled, &[("b", 1)]).commit().await.unwrap().snapshot;

    let stamp = async |version| {
        written(base.log(), version, "commitInfo").await[0]["inCommitTimestamp"].as_u64().unwrap()
    };
    let time = SystemTime::UNIX_EPOCH + Duration::from_millis(stamp(2).await);
    assert!(time > rival.timestamp().await.unwrap());
    assert_eq!(stamp(3).await, stamp(2).await + 1);
    let properties = &next.metadata().configuration;
    assert_eq!(properties["delta.inCommitTimestampEnablementVersion"], "2");
    assert_eq!(
        properties["delta.inCommitTimestampEnablementTimestamp"],
        stamp(2).await.to_string()
    );
}

#[tokio::test]
async fn domains_are_set_and_removed_but_not_deltas_own() {
    let base = table(&[]).await;
    let mut set = Transaction::begin(&base).unwrap();
    assert_fails(set.set_domain("delta.rowTracking", "{}"), &["`delta.rowTracking` is Delta's"]);
    set.set_domain("com.example", "state").unwrap();
    let base = set.commit().await.unwrap().snapshot;
    assert_eq!(base.domain_metadata("com.example"), Some("state"));
    let protocol = writer_features(&["appendOnly", "invariants", "domainMetadata"]);
    assert_eq!(json!({"protocol": base.protocol()}), protocol);

    let mut unset = Transaction::begin(&base).unwrap();
    unset.remove_domain("com.example").unwrap();
    assert_eq!(unset.commit().await.unwrap().snapshot.domain_metadata("com.example"), None);
    let tombstone = json!({"domain": "com.example", "configuration": "state", "removed": true});
    assert_eq!(written(base.log(), 2, "domainMetadata").await, [tombstone]);
}
