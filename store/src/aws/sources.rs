//! Where a profile's keys come from. Nothing here makes a request, or runs a program.

use std::collections::BTreeMap;
use std::sync::Arc;

use object_store::aws::{AmazonS3Builder, AwsCredentialProvider};
use object_store::{ObjectStore, RetryConfig};
use sha1::{Digest, Sha1};
use url::Url;

use super::keys::{Issuer, Renewing};
use super::profile::Profiles;
use crate::clouds::{Refusal, Settings, fits_in_a_host_name, is_endpoint, switch};
use crate::redact::Secrets;

const KEYS: [&str; 3] = ["aws_access_key_id", "aws_secret_access_key", "aws_session_token"];

/// The longest chain of profiles that assume each other's roles. A longer one is a circle.
const MAX_CHAIN: usize = 16;

pub(crate) struct Context<'a> {
    pub(crate) profiles: &'a Profiles,
    pub(crate) environment: &'a BTreeMap<String, String>,
    /// The store's own, without any keys.
    pub(crate) settings: &'a Settings,
    pub(crate) secrets: &'a Secrets,
    pub(crate) allows_instance: bool,
}

/// The store at `url`, signed in as the profile `name`. None if that has no way to.
pub(crate) fn store(
    url: &Url,
    name: &str,
    retry: RetryConfig,
    context: &Context,
) -> Result<Option<Arc<dyn ObjectStore>>, Refusal> {
    let Some(keys) = context.provider(name, 0)? else { return Ok(None) };
    let store = context
        .builder(context.settings)?
        .with_credentials(keys)
        .with_retry(retry)
        .with_url(url.as_str())
        .build();
    Ok(Some(Arc::new(store.map_err(|cause| context.refusal(&cause))?)))
}

impl Context<'_> {
    /// In the CLI's order: a role, SSO, the profile's own keys, and a program.
    fn provider(&self, name: &str, depth: usize) -> Result<Option<AwsCredentialProvider>, Refusal> {
        let profile = self.profiles.section("profile", name)?;
        let has_keys = profile.contains_key(KEYS[0]);
        // A profile that is another's source gives its own keys, even if it has a role too.
        let issuer = if let Some(role) = profile.get("role_arn").filter(|_| depth == 0 || !has_keys)
        {
            self.role(name, profile, role, depth)?
        } else if profile.contains_key("sso_account_id") {
            self.sso(name, profile)?
        } else if has_keys {
            return self.fixed(name, |key| profile.get(key)).map(Some);
        } else if let Some(line) = profile.get("credential_process") {
            let words = shlex::split(line).filter(|words| !words.is_empty());
            Issuer::Program(
                words
                    .ok_or_else(|| faulty(name, "has a `credential_process` with an open quote"))?,
            )
        } else {
            return Ok(None);
        };
        Ok(Some(Arc::new(Renewing::new(name, issuer, self.secrets.clone()))))
    }

    fn role(
        &self,
        name: &str,
        profile: &Settings,
        role: &str,
        depth: usize,
    ) -> Result<Issuer, Refusal> {
        if profile.contains_key("mfa_serial") {
            let remedy = format!(
                "set the keys that `aws configure export-credentials --profile {name}` gives"
            );
            return Err(format!(
                "the AWS profile `{name}` needs an MFA code, which Photic cannot ask for; {remedy}"
            ));
        }
        let session = profile.get("role_session_name").map_or("photic", String::as_str);
        let mut form = vec![("RoleArn", role.to_owned()), ("RoleSessionName", session.to_owned())];
        for (key, field) in [("external_id", "ExternalId"), ("duration_seconds", "DurationSeconds")]
        {
            form.extend(profile.get(key).map(|value| (field, value.clone())));
        }
        let region =
            self.setting(&["aws_region", "aws_default_region"]).map_or("us-east-1", String::as_str);
        let named =
            self.setting(&["aws_endpoint_url_sts"]).or(self.environment.get("AWS_ENDPOINT_URL"));
        let endpoint = self.endpoint(name, named, "sts", region)?;
        if let Some(file) = profile.get("web_identity_token_file") {
            return Ok(Issuer::WebIdentity { endpoint, form, token_file: file.into() });
        }
        let source = match (
            profile.get("source_profile"),
            profile.get("credential_source").map(String::as_str),
        ) {
            _ if depth == MAX_CHAIN => {
                return Err(faulty(name, "is its own `source_profile`, and has no keys"));
            }
            (Some(source), None) => self
                .provider(source, depth + 1)?
                .ok_or_else(|| faulty(source, "has no credentials"))?,
            (None, Some("Environment")) => {
                self.fixed(name, |key| self.environment.get(&key.to_uppercase()))?
            }
            (None, Some("Ec2InstanceMetadata" | "EcsContainer")) if self.allows_instance => {
                self.built_in(self.settings)?
            }
            (None, Some("Ec2InstanceMetadata" | "EcsContainer")) => {
                let cause = format!("the AWS profile `{name}` uses this machine's credentials");
                return Err(format!("{cause}; give the storage option instance_credentials=true"));
            }
            _ => {
                return Err(faulty(
                    name,
                    "needs one `source_profile` or `credential_source` for its role",
                ));
            }
        };
        Ok(Issuer::Role { endpoint, form, region: region.to_owned(), source })
    }

    fn sso(&self, name: &str, profile: &Settings) -> Result<Issuer, Refusal> {
        let session = profile.get("sso_session");
        let shared = session.map_or(Ok(profile), |it| self.profiles.section("sso-session", it))?;
        let needed = |of: &Settings, key: &str| {
            of.get(key).cloned().ok_or_else(|| faulty(name, &format!("has no `{key}`")))
        };
        let named = self.environment.get("AWS_ENDPOINT_URL_SSO");
        let mut url = self.endpoint(name, named, "portal.sso", &needed(shared, "sso_region")?)?;
        url.set_path("federation/credentials");
        url.query_pairs_mut()
            .append_pair("account_id", &needed(profile, "sso_account_id")?)
            .append_pair("role_name", &needed(profile, "sso_role_name")?);
        let key = session.cloned().map_or_else(|| needed(shared, "sso_start_url"), Ok)?;
        let digits: Vec<_> = Sha1::digest(key).iter().map(|byte| format!("{byte:02x}")).collect();
        Ok(Issuer::Sso {
            url,
            token_file: self.profiles.folder.join("sso/cache").join(digits.concat() + ".json"),
        })
    }

    fn fixed<'a>(
        &self,
        name: &str,
        value: impl Fn(&str) -> Option<&'a String>,
    ) -> Result<AwsCredentialProvider, Refusal> {
        let keys: Settings =
            KEYS.iter().filter_map(|key| Some(((*key).to_owned(), value(key)?.clone()))).collect();
        if !KEYS[..2].iter().all(|key| keys.contains_key(*key))
            || keys.values().any(|it| it.contains(char::is_control))
        {
            return Err(faulty(name, "needs a key's id and its secret, each on one line"));
        }
        self.secrets.add_among(&keys);
        self.built_in(&keys)
    }

    /// What `object_store` makes of `settings` by itself.
    fn built_in(&self, settings: &Settings) -> Result<AwsCredentialProvider, Refusal> {
        let store = self.builder(settings)?.with_bucket_name("unused").build();
        Ok(store.map_err(|cause| self.refusal(&cause))?.credentials().clone())
    }

    fn builder(&self, settings: &Settings) -> Result<AmazonS3Builder, Refusal> {
        let add = |builder: AmazonS3Builder, (name, value): (&String, &String)| {
            Ok(builder.with_config(name.parse()?, value))
        };
        settings.iter().try_fold(AmazonS3Builder::new(), add).map_err(|cause| self.refusal(&cause))
    }

    fn endpoint(
        &self,
        profile: &str,
        named: Option<&String>,
        service: &str,
        region: &str,
    ) -> Result<Url, Refusal> {
        let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
        let text = named.cloned().unwrap_or_else(|| format!("https://{service}.{region}.{domain}"));
        let forbids_http =
            self.settings.get("allow_http").is_some_and(|it| switch("allow_http", it) == Ok(false));
        if forbids_http && text.to_ascii_lowercase().starts_with("http:") {
            return Err(faulty(profile, "signs in over plain HTTP, which `allow_http` forbids"));
        }
        let url =
            Url::parse(&text).ok().filter(|_| fits_in_a_host_name(region) && is_endpoint(&text));
        url.ok_or_else(|| faulty(profile, "has a region or an endpoint that names no server"))
    }

    fn setting(&self, names: &[&str]) -> Option<&String> {
        names.iter().find_map(|name| self.settings.get(*name))
    }

    fn refusal(&self, cause: &object_store::Error) -> Refusal {
        format!("{}; check the storage options", self.secrets.redact_text(cause))
    }
}

fn faulty(profile: &str, fault: &str) -> Refusal {
    format!("the AWS profile `{profile}` {fault}; mend it in AWS's config")
}
