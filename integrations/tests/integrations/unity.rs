//! What the real server cannot be made to do, played by a mock on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use photic::object_store::ObjectStoreExt;
use photic::{ErrorKind, StorageOptions};
use photic_integrations::unity::{Access, Catalog};
use serde_json::{Value, json};

const TOKEN: &str = "secret-token";

/// The head of each request so far.
type Requests = Arc<Mutex<Vec<String>>>;

/// Serves `reply`, which gets a request's head and how many came before it, and gives its URL.
fn serve(reply: impl Fn(&str, usize) -> (u16, Value) + Send + 'static) -> (String, Requests) {
    let (listener, requests) = (TcpListener::bind("127.0.0.1:0").unwrap(), Requests::default());
    let (url, seen) = (format!("http://{}", listener.local_addr().unwrap()), requests.clone());
    std::thread::spawn(move || {
        for (number, socket) in listener.incoming().map(Result::unwrap).enumerate() {
            let (mut reader, mut head) = (BufReader::new(&socket), String::new());
            while reader.read_line(&mut head).unwrap() > 2 {}
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
            reader.read_exact(&mut vec![0; length.map_or(0, |it| it.parse().unwrap())]).unwrap();
            let (status, body) = reply(&head, number);
            seen.lock().unwrap().push(head);
            write!(&socket, "HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n{body}").unwrap();
        }
    });
    (url, requests)
}

fn client(url: &str) -> Catalog {
    Catalog::new(url, Some(TOKEN)).unwrap()
}

fn table(kind: &str, format: &str) -> Value {
    json!({
        "table_id": "id",
        "table_type": kind,
        "data_source_format": format,
        "storage_location": "s3://bucket/table",
    })
}

#[tokio::test]
async fn keys_are_renewed_before_they_expire() {
    let (store, reads) = serve(|_, _| (404, Value::Null));
    let (url, _) = serve(|head, number| {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64;
        let keys = json!({
            "access_key_id": "dummy",
            "secret_access_key": "dummy",
            "session_token": format!("lease-{number}"),
        });
        let life = if number == 1 { 2000 } else { 3_600_000 };
        let lease = json!({"aws_temp_credentials": keys, "expiration_time": now + life});
        let status = if number == 2 { 500 } else { 200 };
        (status, if head.starts_with("GET") { table("EXTERNAL", "DELTA") } else { lease })
    });
    let storage = StorageOptions::new().ignore_environment(true).set("aws_endpoint", store);
    let location = client(&url).with_storage_options(storage);
    let location = location.locate("a.b.c", Access::Read).await.unwrap();
    // The first renewal fails. The next is tried a second later.
    for pause in [1100, 1100, 0] {
        tokio::time::sleep(Duration::from_millis(pause)).await;
        location.store().head(location.root()).await.unwrap_err();
    }
    let reads = reads.lock().unwrap();
    assert_eq!(reads.iter().filter(|head| head.contains("security-token: lease-3")).count(), 2);
    assert!(!reads.concat().contains(TOKEN));
}

#[tokio::test]
async fn pages_are_followed_through_empty_ones_and_a_busy_server() {
    let (url, requests) = serve(|_, number| match number {
        0 => (200, json!({"tables": [{"name": "x"}], "next_page_token": "a&b"})),
        1 => (429, Value::Null),
        2 => (200, json!({"next_page_token": "last"})),
        _ => (200, json!({"tables": [{"name": "y"}], "next_page_token": null})),
    });
    assert_eq!(client(&url).list(Some("c.s t")).await.unwrap(), ["x", "y"]);
    let query = "/tables?catalog_name=c&schema_name=s+t&page_token=a%26b ";
    assert!(requests.lock().unwrap()[2].contains(query));

    let (url, _) = serve(|_, _| (200, json!({"next_page_token": "same"})));
    assert!(client(&url).list(None).await.unwrap_err().to_string().contains("pages repeat"));
}

#[tokio::test]
async fn names_stay_text_and_the_token_is_never_repeated() {
    let (url, requests) = serve(|head, _| (500, json!({"message": head})));
    let catalog = client(&format!("{url}/api/2.1/unity-catalog/"));
    let error = catalog.locate("a.b/x.c?d#e", Access::Read).await.unwrap_err();
    assert!(
        requests.lock().unwrap()[0]
            .starts_with("GET /api/2.1/unity-catalog/tables/a.b%2Fx.c%3Fd%23e ")
    );
    let shown = format!("{error} {error:?} {catalog:?}");
    assert!(shown.contains("Bearer ***") && !shown.contains(TOKEN), "{shown}");

    for (url, token) in
        [(&*url, "secret\nx: y"), ("http://me:secret@127.0.0.1", "t"), ("host", "t")]
    {
        let error = Catalog::new(url, Some(token)).unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidInput && !error.to_string().contains("secret"));
    }
}

#[tokio::test]
async fn only_external_delta_tables_are_opened_or_dropped() {
    for (kind, format, words) in [
        ("MANAGED", "DELTA", "a.b.c is catalog-managed"),
        ("EXTERNAL", "CSV", "the format CSV"),
        ("VIEW", "", "the kind VIEW"),
    ] {
        let (url, requests) = serve(move |_, _| (200, table(kind, format)));
        let opened = client(&url).locate("a.b.c", Access::Write).await.map(drop);
        for error in [opened, client(&url).unregister("a.b.c").await].map(Result::unwrap_err) {
            assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains(words));
        }
        assert!(requests.lock().unwrap().iter().all(|head| head.starts_with("GET")));
    }
}
