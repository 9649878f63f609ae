use super::*;

#[tokio::test]
async fn paths_are_decoded_once() {
    let uris = ["p=a%252Fb/f", "a+b%20c", "t=12:00/f", "./x/../f", "/t/g", "memory:///t/h%25"];
    let log = log_with(&uris.map(add)).await;
    let expected = ["t/p=a%2Fb/f", "t/a+b c", "t/t=12:00/f", "t/f", "t/g", "t/h%"];
    assert_eq!(paths(&log.latest().await.unwrap()).await, expected);
}

#[tokio::test]
async fn files_outside_the_table_are_refused_unless_allowed() {
    for uri in ["../t2/f", "%2E%2E/t2/f", "a/..%2F..%2Ft2/f", "/t2/f", "memory:///t2/f"] {
        let log = log_with(&[add(uri)]).await;
        let files = log.latest().await.unwrap().files().await.unwrap();
        assert_fails(files.path(0), &[uri, "outside the table"]);
        assert_eq!(paths(&log.with_external_files(true).latest().await.unwrap()).await, ["t2/f"]);
    }
}

#[tokio::test]
async fn a_file_in_another_store_is_never_read_from_ours() {
    let log = log_with(&[add("s3://bucket/t/f")]).await.with_external_files(true);
    let files = log.latest().await.unwrap().files().await.unwrap();
    assert_fails(files.path(0), &["another store", "s3://bucket/t/f"]);
}

#[test]
#[cfg(unix)]
fn a_path_is_text_and_a_url_is_decoded() {
    let root = |text| Location::parse(text).unwrap().root().to_string();
    assert_eq!(root("/no such/a%20b#c?d/"), "no such/a%20b#c?d");
    assert_eq!(root("file:///no%20such/t"), "no such/t");
    assert_eq!(root("tests/../new"), root("new"));
    assert_fails(Location::parse("hdfs://name/t"), &["hdfs://name/t", "`hdfs` storage"]);
}
