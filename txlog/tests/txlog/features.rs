use super::*;

fn listing(reader: &[&str], writer: &[&str]) -> Value {
    json!({"protocol": {
        "minReaderVersion": 3, "minWriterVersion": 7,
        "readerFeatures": reader, "writerFeatures": writer,
    }})
}

#[tokio::test]
async fn reader_features_are_refused_by_name() {
    for (feature, words) in [
        ("catalogManaged", "use its name in its catalog"),
        ("notInventedYet", "reader feature `notInventedYet`"),
    ] {
        let log = log_with(&[listing(&["timestampNtz", feature], &[feature])]).await;
        assert_fails(log.latest().await, &[words]);
    }
}
