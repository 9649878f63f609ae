//! What the real server cannot be made to do, played by a mock on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use photic::arrow::array::RecordBatch;
use photic::arrow::datatypes::{DataType, Field, Schema};
use photic::object_store::ObjectStoreExt;
use photic::{ErrorKind, Location, StorageOptions, Table, WriteOptions};
use photic_integrations::unity::{Access, Catalog};
use serde_json::{Value, json};

const TOKEN: &str = "secret-token";

/// The text of each request so far.
type Requests = Arc<Mutex<Vec<String>>>;

/// Serves `reply`, which gets a request's text and how many came before it, and gives its URL.
fn serve(reply: impl Fn(&str, usize) -> (u16, Value) + Send + 'static) -> (String, Requests) {
    serve_text(move |request, number| {
        let (status, body) = reply(request, number);
        format!("HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n{body}")
    })
}

fn serve_text(reply: impl Fn(&str, usize) -> String + Send + 'static) -> (String, Requests) {
    let (listener, requests) = (TcpListener::bind("127.0.0.1:0").unwrap(), Requests::default());
    let (url, seen) = (format!("http://{}", listener.local_addr().unwrap()), requests.clone());
    std::thread::spawn(move || {
        for (number, socket) in listener.incoming().map(Result::unwrap).enumerate() {
            let (mut reader, mut head) = (BufReader::new(&socket), String::new());
            while reader.read_line(&mut head).unwrap() > 2 {}
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
            let length = length.map_or(0, |it| it.parse().unwrap());
            reader.take(length).read_to_string(&mut head).unwrap();
            let response = reply(&head, number);
            seen.lock().unwrap().push(head);
            (&socket).write_all(response.as_bytes()).unwrap();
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
async fn only_delta_tables_are_opened_or_dropped() {
    for (kind, format, words) in [
        ("MANAGED", "ICEBERG", "the format ICEBERG"),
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

fn missing() -> (u16, Value) {
    (404, json!({"error_code": "NOT_FOUND"}))
}

fn count(requests: &Requests, method: &str) -> usize {
    requests.lock().unwrap().iter().filter(|request| request.starts_with(method)).count()
}

async fn prices() -> Table {
    let schema = Schema::new(vec![Field::new("price", DataType::Decimal128(9, 2), true)]);
    let (location, rows) =
        (Location::parse("memory://lake/prices").unwrap(), Vec::<RecordBatch>::new());
    Table::create(location, &schema, futures::stream::iter(rows), &WriteOptions::new())
        .await
        .unwrap()
}

#[tokio::test]
async fn a_registration_whose_reply_is_lost_is_not_repeated() {
    let table = prices().await;
    let unknown = Err(ErrorKind::OutcomeUnknown);
    for (found, outcome) in [
        ((200, json!({"storage_location": "memory://lake/prices"})), Ok(())),
        ((200, json!({"storage_location": "memory://lake/theirs"})), unknown),
        (missing(), unknown),
    ] {
        // The last is a connection that closes with no reply.
        for lost in ["HTTP/1.1 502 X\r\nconnection: close\r\n\r\n", ""] {
            let (status, body) = found.clone();
            let (url, requests) = serve_text(move |request, _| match request.starts_with("POST") {
                true => lost.into(),
                false => format!("HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n{body}"),
            });
            assert_eq!(
                client(&url).register("a.b.c", &table).await.map_err(|it| it.kind()),
                outcome
            );
            assert_eq!(count(&requests, "POST"), 1);
        }
    }
}

#[tokio::test]
async fn a_drop_whose_reply_is_lost_spares_the_next_table_of_that_name() {
    for (found, outcome) in [
        ((200, json!({"table_id": "another"})), Ok(())),
        (missing(), Ok(())),
        ((200, table("EXTERNAL", "DELTA")), Err(ErrorKind::OutcomeUnknown)),
    ] {
        let (url, requests) = serve(move |_, number| match number {
            0 => (200, table("EXTERNAL", "DELTA")),
            1 => (502, Value::Null),
            _ => found.clone(),
        });
        assert_eq!(client(&url).unregister("a.b.c").await.map_err(|it| it.kind()), outcome);
        assert_eq!(count(&requests, "DELETE"), 1);
    }
}

#[tokio::test]
async fn what_is_safe_to_repeat_is_retried() {
    let (url, requests) = serve(|_, number| (if number % 2 == 0 { 502 } else { 200 }, json!({})));
    client(&url).list(None).await.unwrap();
    client(&url).grant(&["SELECT"], "a.b.c", "me").await.unwrap();
    assert_eq!([count(&requests, "GET"), count(&requests, "PATCH")], [2, 2]);
}

#[tokio::test]
async fn a_decimal_is_registered_with_its_digits() {
    let (url, requests) = serve(|_, _| (200, json!({})));
    client(&url).register("a.b.c", &prices().await).await.unwrap();
    let request = requests.lock().unwrap().remove(0);
    let body: Value = serde_json::from_str(request.split_once("\r\n\r\n").unwrap().1).unwrap();
    let column = &body["columns"][0];
    assert_eq!([&column["type_precision"], &column["type_scale"]], [9, 2]);
}

#[tokio::test]
async fn retry_after_is_waited_for_or_reported() {
    let busy =
        |wait: &str| format!("HTTP/1.1 429 X\r\nretry-after: {wait}\r\nconnection: close\r\n\r\n");
    let (table, start) = (prices().await, Instant::now());
    let (url, requests) = serve_text(move |_, _| match start.elapsed() < Duration::from_secs(2) {
        true => busy("2"),
        false => "HTTP/1.1 200 X\r\nconnection: close\r\n\r\n{}".into(),
    });
    client(&url).register("a.b.c", &table).await.unwrap();
    assert!(count(&requests, "POST") <= 2);

    for wait in ["3600", "Fri, 31 Dec 2100 23:59:59 GMT"] {
        let (url, requests) = serve_text(move |_, _| busy(wait));
        let error = client(&url).list(None).await.unwrap_err();
        assert!(error.kind() == ErrorKind::Storage && error.to_string().contains("a pause of"));
        assert_eq!(count(&requests, "GET"), 1);
    }
}
