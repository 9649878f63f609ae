//! Requests to the REST API. The token leaves here only in their headers.

use std::fmt;
use std::time::Duration;

use chrono::{DateTime, Utc};
use http::header::{AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderValue, Method, Request, StatusCode};
use photic::object_store::ClientOptions;
use photic::object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, ReqwestConnector,
};
use photic::{Error, ErrorKind, Result};
use serde_json::Value;
use url::Url;

const ROOT: [&str; 3] = ["api", "2.1", "unity-catalog"];

/// Tries of a request that the server is too busy for. Each pause is twice the last.
const ATTEMPTS: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(250);

/// The longest `Retry-After` that is waited for. A longer one fails the request at once.
const MAX_PAUSE: Duration = Duration::from_secs(60);

/// The most of a server's message that an error repeats.
const MAX_MESSAGE_CHARS: usize = 300;

pub(super) struct Api {
    root: Url,
    token: Option<String>,
    client: HttpClient,
}

/// One request.
pub(super) struct Call<'a> {
    pub(super) method: Method,
    pub(super) path: &'a [&'a str],
    pub(super) query: &'a [(&'a str, &'a str)],
    pub(super) body: Value,
    /// What it does, to follow "cannot".
    pub(super) purpose: &'a str,
    /// Whether it can be sent again when it may have taken effect. A second `DELETE` cannot: it
    /// would drop a table that has taken the name meanwhile.
    pub(super) is_repeatable: bool,
}

struct Reply {
    status: StatusCode,
    retry_after: Option<Duration>,
    body: Vec<u8>,
}

impl<'a> Call<'a> {
    pub(super) fn new(method: Method, path: &'a [&'a str], purpose: &'a str) -> Self {
        let is_repeatable = method == Method::GET;
        Self { method, path, query: &[], body: Value::Null, purpose, is_repeatable }
    }
}

impl Api {
    pub(super) fn new(url: &str, token: Option<&str>) -> Result<Self> {
        let invalid = |message: &str| Error::new(ErrorKind::InvalidInput, message.to_owned());
        let is_plain = |url: &Url| {
            let has_secret = !url.username().is_empty() || url.password().is_some();
            matches!(url.scheme(), "http" | "https") && !has_secret && url.query().is_none()
        };
        let mut root = Url::parse(url).ok().filter(is_plain).ok_or_else(|| {
            invalid("the catalog's URL is not a server's; write it as https://host:port")
        })?;
        let has_root = root.path().trim_end_matches('/').ends_with(&ROOT.join("/"));
        if let Ok(mut path) = root.path_segments_mut() {
            path.pop_if_empty().extend(ROOT.iter().filter(|_| !has_root));
        }
        let token = token.map(str::trim).filter(|token| !token.is_empty());
        if token.is_some_and(|token| !token.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(invalid(
                "the catalog's token holds a space or is not ASCII; copy it again",
            ));
        }
        let options = ClientOptions::new().with_allow_http(root.scheme() == "http");
        let client = ReqwestConnector::default().connect(&options);
        let client = client.map_err(|cause| Error::new(ErrorKind::Storage, cause))?;
        Ok(Self { root, token: token.map(str::to_owned), client })
    }

    pub(super) async fn call(&self, call: &Call<'_>) -> Result<Value> {
        self.call_page(call, None).await
    }

    /// The items under `key` of every page.
    pub(super) async fn list(&self, call: &Call<'_>, key: &str) -> Result<Vec<Value>> {
        let (mut items, mut tokens) = (Vec::new(), Vec::<String>::new());
        loop {
            let page = self.call_page(call, tokens.last().map(String::as_str)).await?;
            items.extend(page[key].as_array().into_iter().flatten().cloned());
            match page["next_page_token"].as_str() {
                None | Some("") => return Ok(items),
                Some(next) if tokens.iter().any(|seen| seen == next) => {
                    return Err(self.failed(
                        call,
                        ErrorKind::Storage,
                        "its pages repeat",
                        "check it",
                    ));
                }
                Some(next) => tokens.push(next.to_owned()),
            }
        }
    }

    async fn call_page(&self, call: &Call<'_>, page: Option<&str>) -> Result<Value> {
        let mut url = self.root.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.extend(call.path);
        }
        for (name, value) in call.query.iter().copied().chain(page.map(|it| ("page_token", it))) {
            url.query_pairs_mut().append_pair(name, value);
        }
        let mut attempts = 0;
        loop {
            let reply = self.exchange(call, &url).await.map_err(|it| self.cut_off(call, &*it))?;
            let pause = reply.retry_after.unwrap_or_default().max(FIRST_PAUSE * (1 << attempts));
            attempts += 1;
            // A gateway answers 502 or 503 even if the server behind it has done the work.
            let may_retry = match reply.status.as_u16() {
                429 => true,
                502..=504 => call.is_repeatable,
                _ => false,
            };
            if !may_retry || attempts == ATTEMPTS || pause > MAX_PAUSE {
                return self.read(call, &reply);
            }
            tokio::time::sleep(pause).await;
        }
    }

    /// The error for a request that got no whole reply.
    fn cut_off(&self, call: &Call<'_>, cause: &(dyn std::error::Error + 'static)) -> Error {
        let kind = cause.downcast_ref::<HttpError>().map(HttpError::kind);
        let was_sent = kind.is_some_and(|kind| kind != HttpErrorKind::Connect);
        let causes = std::iter::successors(Some(cause), |it| it.source());
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        match was_sent && !call.is_repeatable {
            true => self.failed(call, ErrorKind::OutcomeUnknown, &cause, LOOK_FIRST),
            false => self.failed(call, ErrorKind::Storage, &cause, "check the catalog's URL"),
        }
    }

    async fn exchange(
        &self,
        call: &Call<'_>,
        url: &Url,
    ) -> Result<Reply, Box<dyn std::error::Error + Send + Sync>> {
        let mut request = Request::builder().method(call.method.clone()).uri(url.as_str());
        if let Some(token) = &self.token {
            let mut value = HeaderValue::try_from(format!("Bearer {token}"))?;
            value.set_sensitive(true);
            request = request.header(AUTHORIZATION, value);
        }
        let request = match &call.body {
            Value::Null => request.body(String::new().into()),
            body => request.header(CONTENT_TYPE, "application/json").body(body.to_string().into()),
        };
        let response = self.client.execute(request?).await?;
        let retry_after = response.headers().get(RETRY_AFTER).and_then(parse_retry_after);
        let status = response.status();
        Ok(Reply { status, retry_after, body: response.into_body().bytes().await?.into() })
    }

    fn read(&self, call: &Call<'_>, reply: &Reply) -> Result<Value> {
        let &Reply { status, retry_after, ref body } = reply;
        let reply: Option<Value> = serde_json::from_slice(body).ok();
        if status.is_success() {
            let reply = if call.method == Method::DELETE { Some(Value::Null) } else { reply };
            let remedy = "check the catalog's URL";
            return reply.ok_or_else(|| self.failed(call, ErrorKind::Storage, "no JSON", remedy));
        }
        let reply = reply.unwrap_or_default();
        // The API for managed tables words its errors in its own way.
        let (code, message) = match &reply["error"] {
            error @ Value::Object(_) => (&error["type"], &error["message"]),
            _ => (&reply["error_code"], &reply["message"]),
        };
        let code = code.as_str().unwrap_or_default();
        let (kind, remedy) = match status.as_u16() {
            401 => (ErrorKind::PermissionDenied, SIGN_IN),
            403 => (ErrorKind::PermissionDenied, "ask for access"),
            404 if code.is_empty() => (ErrorKind::Storage, "check the catalog's URL"),
            404 => (ErrorKind::NotFound, "check the name"),
            409 if code.starts_with("Commit") => (ErrorKind::Conflict, "try again"),
            _ if code.ends_with("ALREADY_EXISTS") || code == "AlreadyExistsException" => {
                (ErrorKind::AlreadyExists, "choose another name")
            }
            408 | 429 => (ErrorKind::Storage, "try again later"),
            400..500 => (ErrorKind::InvalidInput, "check the statement"),
            500.. if !call.is_repeatable => (ErrorKind::OutcomeUnknown, LOOK_FIRST),
            _ => (ErrorKind::Storage, "try again, or check the server"),
        };
        let mut cause = message.as_str().map_or(status.to_string(), str::to_owned);
        if let Some(pause) = retry_after {
            cause = format!("it asks for a pause of {} s: {cause}", pause.as_secs());
        }
        Err(Error::new(kind, Failure { retry_after, ..self.failure(call, &cause, remedy) }))
    }

    fn failed(&self, call: &Call<'_>, kind: ErrorKind, cause: &str, remedy: &'static str) -> Error {
        Error::new(kind, self.failure(call, cause, remedy))
    }

    /// A server's words may repeat the request, token and all.
    fn failure(&self, call: &Call<'_>, cause: &str, remedy: &'static str) -> Failure {
        let cause = self.token.iter().fold(cause.to_owned(), |text, it| text.replace(it, "***"));
        let cause = cause.chars().map(|c| if c.is_control() { ' ' } else { c });
        let cause: String = cause.take(MAX_MESSAGE_CHARS).collect();
        let (purpose, server) = (call.purpose, self.root.authority());
        let cause = format!("cannot {purpose} in the catalog at {server}: {cause}");
        Failure { cause: cause.trim_end_matches('.').to_owned(), remedy, retry_after: None }
    }
}

/// It is a count of seconds, or a date.
fn parse_retry_after(value: &HeaderValue) -> Option<Duration> {
    let text = value.to_str().ok()?.trim();
    let until = || (DateTime::parse_from_rfc2822(text).ok()?.to_utc() - Utc::now()).to_std().ok();
    text.parse().ok().map(Duration::from_secs).or_else(until)
}

impl fmt::Debug for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Api").field(&self.root.as_str()).finish_non_exhaustive()
    }
}

const SIGN_IN: &str = "give a token that is valid there";
const LOOK_FIRST: &str = "it may still take effect, so check SHOW TABLES before you try again";

#[derive(Debug, thiserror::Error)]
#[error("{cause}; {remedy}")]
struct Failure {
    cause: String,
    remedy: &'static str,
    retry_after: Option<Duration>,
}

/// How long the server asked to be left alone.
pub(super) fn retry_after(error: &Error) -> Option<Duration> {
    error.downcast_ref::<Failure>()?.retry_after
}

/// Whether the server knew the user, and refused.
pub(super) fn is_denial(error: &Error) -> bool {
    error.kind() == ErrorKind::PermissionDenied
        && error.downcast_ref::<Failure>().is_some_and(|it| it.remedy != SIGN_IN)
}
