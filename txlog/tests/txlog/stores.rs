//! Cloud stores. Building one makes no request, and every request goes to a server of the test's.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};

use photic_txlog::{Error, StorageOptions, Transaction};

use super::*;

const SECRET: &str = "ZHVtbXlzZWNyZXQx";
const NOWHERE: &str = "http://127.0.0.1:1";

type Options<'a> = &'a [(&'a str, &'a str)];

/// Each cloud's URL, its option for the endpoint, and dummy credentials.
const CLOUDS: [(&str, &str, Options); 4] = [
    (
        "s3://bucket/t",
        "AWS_ENDPOINT_URL",
        &[("access_key_id", "dummy"), ("secret_access_key", SECRET), ("token", SECRET)],
    ),
    ("gs://bucket/t", "google_base_url", &[("google_bearer_token", SECRET)]),
    ("az://bucket/t", "azure_endpoint", &[("account_name", "dummy"), ("account_key", SECRET)]),
    ("abfss://bucket@dummy.dfs.core.windows.net/t", "endpoint", &[("bearer_token", SECRET)]),
];

fn parse(url: &str, options: &[Options]) -> Result<Location> {
    let options = StorageOptions::from_iter(options.concat());
    Ok(Location::parse_with(url, &options.set("max_retries", "0").ignore_environment(true))?)
}

fn s3(options: Options) -> Result<Location> {
    let (url, _, keys) = CLOUDS[0];
    parse(url, &[keys, &[("aws_endpoint", NOWHERE)], options])
}

/// A server that gives each request the status and body that `answer` chooses, and the requests.
fn server(
    mut answer: impl FnMut(&str) -> (u16, String) + Send + 'static,
) -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let (sender, requests) = channel();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut reader = BufReader::new(&client);
            let lines = reader.by_ref().lines().map_while(|line| line.ok());
            let request = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
            let length = request.lines().find_map(|line| line.strip_prefix("content-length: "));
            let _ = reader.read_exact(&mut vec![0; length.map_or(0, |it| it.parse().unwrap())]);
            let (status, body) = answer(&request);
            let _ = sender.send(request);
            let head =
                format!("HTTP/1.1 {status} X\r\nconnection: close\r\netag: 1\r\ncontent-length");
            let _ = write!(client, "{head}: {}\r\n\r\n{body}", body.len());
        }
    });
    (endpoint, requests)
}

/// Quotes the request, as S3 does.
fn denial(request: &str) -> (u16, String) {
    let message = format!("<Code>Denied</Code><Message>Not {SECRET}.</Message>");
    (403, format!("<Error>{message}<R>{request}</R></Error>"))
}

#[tokio::test]
async fn a_commit_that_is_denied_on_the_clients_own_retry_may_have_landed() {
    let (mut probes, mut has_landed) = (0, false);
    let (endpoint, _requests) = server(move |request| match request {
        _ if has_landed => denial(request),
        _ if request.starts_with("GET") => (200, "<ListBucketResult></ListBucketResult>".into()),
        _ if request.contains("00000.json") => {
            has_landed = true;
            (500, String::new())
        }
        _ => {
            probes += 1;
            (if probes == 1 { 200 } else { 412 }, String::new())
        }
    });
    let (url, endpoint_option, keys) = CLOUDS[0];
    let options = StorageOptions::from_iter(keys.iter().copied()).set(endpoint_option, endpoint);
    let location = Location::parse_with(url, &options.ignore_environment(true)).unwrap();
    let like = log_with(&[]).await.latest().await.unwrap();
    let create = Transaction::create(&Log::new(location), like.schema(), &[], &Default::default());
    let outcome = create.unwrap().commit().await;
    assert!(matches!(outcome, Err(Error::OutcomeUnknown { .. })), "{outcome:?}");
}

#[tokio::test]
async fn requests_are_signed_and_nothing_shows_the_secret() {
    for (url, endpoint_option, keys) in CLOUDS {
        let (endpoint, requests) = server(denial);
        let location = parse(url, &[keys, &[(endpoint_option, &endpoint)]]).unwrap();
        assert_eq!(location.to_string(), url);
        let log = Log::new(location.clone());
        let error = log.latest().await.unwrap_err();

        let request = requests.recv().unwrap().to_lowercase();
        assert!(request.starts_with("get /bucket") && request.contains("authorization: "));
        let message = error.to_string();
        assert!(message.contains("Denied: Not ***; check the") && !message.contains('\n'));
        let options = StorageOptions::from_iter(keys.iter().copied());
        let shown = format!("{message} {error:?} {log:?} {options:?} {:?}", location.store());
        assert!(!shown.contains(SECRET) && !shown.contains("uthorization"), "{shown}");
    }
}

#[test]
fn instance_credentials_must_be_asked_for() {
    for (url, endpoint_option, _) in CLOUDS {
        let with = |option| {
            parse(
                url,
                &[&[(endpoint_option, NOWHERE), ("azure_storage_account_name", "a"), option]],
            )
        };
        for off in ["instance_credentials", "skip_signature", "aws_access_key_id"] {
            assert_fails(with((off, "false")), &["no credentials", "instance_credentials=true"]);
        }
        with(("instance_credentials", "true")).unwrap();
        with(("skip_signature", "TRUE")).unwrap();
    }
    let (url, endpoint_option, keys) = CLOUDS[2];
    let managed = [(endpoint_option, NOWHERE), ("credential_type", "managed_identity")];
    assert_fails(parse(url, &[keys, &managed]), &["instance_credentials=true"]);
}

#[test]
fn an_unknown_option_is_refused_and_another_clouds_is_left_to_it() {
    assert_fails(s3(&[("aws_regoin", "x")]), &["no storage option `aws_regoin`"]);
    assert_fails(parse("/t", &[&[("regoin", "x")]]), &["no storage option `regoin`"]);
    assert_fails(s3(&[("access_key", SECRET)]), &["S3 has no option `access_key`"]);
    assert_fails(s3(&[("region", "a"), ("aws_region", "b")]), &["`aws_region`", "two names"]);
    s3(&[("azure_storage_account_key", SECRET)]).unwrap();
    parse("/t", &[CLOUDS[0].2]).unwrap();
}

#[test]
fn a_value_that_no_request_can_hold_is_refused_unrepeated() {
    let cases = [
        ("token", format!("{SECRET}\n"), "line break"),
        ("aws_endpoint", "127.0.0.1:1".into(), "https://host:port"),
        ("aws_endpoint", "http:127.0.0.1:1".into(), "https://host:port"),
        ("aws_endpoint", format!("http://me:{SECRET}@127.0.0.1:1"), "https://host:port"),
        ("aws_region", "eu west".into(), "host's name"),
        ("allow_http", "false".into(), "plain HTTP"),
        ("instance_credentials", SECRET.into(), "neither true nor false"),
        ("timeout", "soon".into(), "check the storage options"),
    ];
    for (name, value, words) in cases {
        let message = s3(&[(name, &value)]).unwrap_err().to_string();
        assert!(message.contains(words) && !message.contains(SECRET), "{message}");
    }
}

#[test]
fn a_secret_in_a_url_is_refused_unrepeated() {
    let (_, _, keys) = CLOUDS[0];
    for url in ["s3://me:$@bucket/t", "s3://me:$/$@bucket/t", "az://c/t?sig=$", "ftp://me:$@h/t"] {
        let message = parse(&url.replace('$', SECRET), &[keys]).unwrap_err().to_string();
        assert!(message.contains("***") && !message.contains(SECRET), "{message}");
    }
    assert_fails(parse("s3://bucket/a#b", &[keys]), &["%23"]);
    assert_fails(parse("s3:///t", &[keys]), &["s3://bucket/path"]);
}

#[tokio::test]
async fn hadoops_scheme_names_the_same_bucket() {
    let store = log_with(&[add("s3a://bucket/t/f")]).await.location().store().clone();
    let log = Log::new(Location::in_store(store, "s3://bucket/t").unwrap());
    assert_eq!(paths(&log.latest().await.unwrap()).await, ["t/f"]);
}
