//! Temporary keys, from STS, from SSO or from a program, which are renewed before they expire.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use async_trait::async_trait;
use chrono::{DateTime, TimeDelta, Utc};
use http::{HeaderValue, Request, header};
use object_store::aws::{AwsAuthorizer, AwsCredential, AwsCredentialProvider};
use object_store::client::{HttpConnector, HttpRequest, ReqwestConnector};
use object_store::{ClientOptions, CredentialProvider, Error};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Mutex;
use url::{Url, form_urlencoded};

use crate::redact::Secrets;

type Fault = Box<dyn std::error::Error + Send + Sync>;

/// The fields of a request to STS.
type Form = Vec<(&'static str, String)>;

/// A token or a key with less life than this counts as expired.
const LEAST_LIFE: TimeDelta = TimeDelta::minutes(1);

pub(super) enum Issuer {
    Role { endpoint: Url, form: Form, region: String, source: AwsCredentialProvider },
    WebIdentity { endpoint: Url, form: Form, token_file: PathBuf },
    Sso { url: Url, token_file: PathBuf },
    Program(Vec<String>),
}

/// As STS and programs give them.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Keys {
    #[serde(alias = "accessKeyId")]
    access_key_id: String,
    #[serde(alias = "secretAccessKey")]
    secret_access_key: String,
    #[serde(alias = "sessionToken")]
    session_token: Option<String>,
    expiration: Option<DateTime<Utc>>,
}

pub(super) struct Renewing {
    profile: String,
    issuer: Issuer,
    secrets: Secrets,
    held: Mutex<Option<Held>>,
}

struct Held {
    keys: Arc<AwsCredential>,
    /// Halfway to the end, which leaves an upload that has begun time to finish.
    renew_at: Option<DateTime<Utc>>,
    end: Option<DateTime<Utc>>,
}

impl Renewing {
    pub(super) fn new(profile: &str, issuer: Issuer, secrets: Secrets) -> Self {
        Self { profile: profile.to_owned(), issuer, secrets, held: Mutex::default() }
    }

    async fn issue(&self) -> Result<Held, Fault> {
        let keys = match &self.issuer {
            Issuer::Role { endpoint, form, region, source } => {
                let (mut request, keys) =
                    (sts_request(endpoint, "AssumeRole", form)?, source.get_credential().await?);
                AwsAuthorizer::new(&keys, "sts", region).try_authorize(&mut request, None)?;
                from_sts(request).await?
            }
            Issuer::WebIdentity { endpoint, form, token_file } => {
                let token = std::fs::read_to_string(token_file)
                    .map_err(|cause| format!("{}: {cause}", token_file.display()))?;
                self.secrets.add(token.trim());
                let form =
                    [form.clone(), vec![("WebIdentityToken", token.trim().to_owned())]].concat();
                from_sts(sts_request(endpoint, "AssumeRoleWithWebIdentity", &form)?).await?
            }
            Issuer::Sso { url, token_file } => self.ask_sso(url, token_file).await?,
            Issuer::Program(words) => from_program(words.clone()).await?,
        };
        let Keys {
            access_key_id: key_id,
            secret_access_key: secret_key,
            session_token: token,
            expiration,
        } = keys;
        for value in [&key_id, &secret_key].into_iter().chain(&token) {
            self.secrets.add(value);
            // The signer would panic.
            HeaderValue::try_from(value)?;
        }
        let renew_at = expiration.map(|end| end - (end - Utc::now()) / 2);
        Ok(Held {
            keys: Arc::new(AwsCredential { key_id, secret_key, token }),
            renew_at,
            end: expiration,
        })
    }

    async fn ask_sso(&self, url: &Url, token_file: &Path) -> Result<Keys, Fault> {
        let Some(token) = live_token(token_file) else {
            // The CLI renews a token if it can, and its cache is for it alone to write.
            let export = [
                "aws",
                "configure",
                "export-credentials",
                "--format=process",
                &format!("--profile={}", self.profile),
            ];
            let keys = from_program(export.map(str::to_owned).into()).await;
            return keys.map_err(|_| "its SSO session has ended, so run `aws sso login`".into());
        };
        self.secrets.add(&token);
        let mut token = HeaderValue::try_from(token)?;
        token.set_sensitive(true);
        let request = Request::get(url.as_str())
            .header("x-amz-sso_bearer_token", token)
            .body(String::new().into())?;
        let mut keys =
            serde_json::from_str::<Value>(&send(request).await?)?["roleCredentials"].take();
        let millis = keys.as_object_mut().and_then(|it| it.remove("expiration")?.as_i64());
        Ok(Keys {
            expiration: millis.and_then(DateTime::from_timestamp_millis),
            ..serde_json::from_value(keys)?
        })
    }
}

#[async_trait]
impl CredentialProvider for Renewing {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let mut held = self.held.lock().await;
        if let Some(held) =
            held.as_ref().filter(|it| it.renew_at.is_none_or(|time| Utc::now() < time))
        {
            return Ok(held.keys.clone());
        }
        let issued = self.issue().await;
        // An issuer that is down has until the keys expire to come back.
        if let (Err(_), Some(held)) = (&issued, held.as_mut())
            && let Some(end) = held.end.filter(|&end| Utc::now() + LEAST_LIFE < end)
        {
            held.renew_at = Some(end - (end - Utc::now()) / 2);
            return Ok(held.keys.clone());
        }
        let new = issued.map_err(|cause| {
            let cause = format!(
                "cannot sign in as the AWS profile `{}`: {}",
                self.profile,
                self.secrets.redact_text(&*cause)
            );
            Error::Generic { store: "S3", source: cause.into() }
        })?;
        Ok(held.insert(new).keys.clone())
    }
}

impl fmt::Debug for Renewing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Renewing").field(&self.profile).finish()
    }
}

fn live_token(file: &Path) -> Option<String> {
    let cached: Value = serde_json::from_slice(&std::fs::read(file).ok()?).ok()?;
    let end: DateTime<Utc> = cached["expiresAt"].as_str()?.parse().ok()?;
    cached["accessToken"].as_str().filter(|_| Utc::now() + LEAST_LIFE < end).map(str::to_owned)
}

fn sts_request(endpoint: &Url, action: &str, form: &Form) -> Result<HttpRequest, Fault> {
    let mut body = form_urlencoded::Serializer::new(String::new());
    let body = body
        .append_pair("Action", action)
        .append_pair("Version", "2011-06-15")
        .extend_pairs(form)
        .finish();
    Ok(Request::post(endpoint.as_str())
        .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
        .body(body.into())?)
}

async fn from_sts(request: HttpRequest) -> Result<Keys, Fault> {
    #[derive(Deserialize)]
    struct Reply {
        #[serde(rename = "AssumeRoleResult", alias = "AssumeRoleWithWebIdentityResult")]
        result: Issued,
    }
    #[derive(Deserialize)]
    struct Issued {
        #[serde(rename = "Credentials")]
        keys: Keys,
    }
    Ok(quick_xml::de::from_str::<Reply>(&send(request).await?)?.result.keys)
}

async fn from_program(words: Vec<String>) -> Result<Keys, Fault> {
    let program = words[0].clone();
    // What it tells its user goes to the terminal, and never into an error.
    let run = move || {
        Command::new(&words[0])
            .args(&words[1..])
            .stdin(Stdio::null())
            .stderr(Stdio::inherit())
            .output()
    };
    let output = tokio::task::spawn_blocking(run)
        .await?
        .map_err(|cause| format!("cannot run `{program}`: {cause}"))?;
    if !output.status.success() {
        return Err(format!("`{program}` ended with {}", output.status).into());
    }
    serde_json::from_slice(&output.stdout)
        .map_err(|_| format!("`{program}` printed no keys").into())
}

async fn send(request: HttpRequest) -> Result<String, Fault> {
    let options = ClientOptions::new().with_allow_http(request.uri().scheme_str() == Some("http"));
    let response = ReqwestConnector::default().connect(&options)?.execute(request).await?;
    let (status, body) = (response.status(), response.into_body().bytes().await?);
    let text = String::from_utf8_lossy(&body);
    if status.is_success() { Ok(text.into()) } else { Err(format!("{status} {text}").into()) }
}
