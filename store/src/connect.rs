//! From options and the environment to a cloud's store.
//!
//! Left to themselves, the builders drop a misspelt option, ask a metadata address for credentials
//! when they have none, and panic at the first request on a value that no URL or header can hold.
//! So everything is checked here first. A refusal names options, and never repeats a value.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use object_store::ObjectStore;
use url::Url;

#[cfg(feature = "aws")]
use crate::aws;
use crate::clouds::{CLOUDS, Cloud, Refusal, Settings, fits_in_a_host_name, is_endpoint, switch};
use crate::options::StorageOptions;
use crate::redact::{Redacting, Secrets};

/// Our own options. The rest are `object_store`'s.
const INSTANCE_CREDENTIALS: &str = "instance_credentials";
const MAX_RETRIES: &str = "max_retries";
const PROFILE: &str = "aws_profile";

/// The endings of the options that are true or false, and count as credentials when true.
const OPTIONS: [&str; 3] = ["skip_signature", "use_azure_cli", "use_emulator"];

/// The options whose values are documents, of several lines.
const DOCUMENTS: [&str; 2] = ["google_service_account_key", "proxy_ca_certificate"];

/// Refuses an option that no store knows. One set of options may serve several stores.
pub(crate) fn check_names(options: &StorageOptions) -> Result<(), Refusal> {
    let is_known =
        |name: &str| is_ours(name) || CLOUDS.iter().any(|cloud| cloud.canonical(name).is_some());
    match options.values.keys().find(|name| !is_known(name)) {
        Some(name) => Err(format!("there is no storage option `{name}`; check its spelling")),
        None => Ok(()),
    }
}

/// Builds the store of `url`'s bucket. This makes no request.
pub(crate) fn connect(
    cloud: &Cloud,
    url: &Url,
    options: &StorageOptions,
) -> Result<Arc<dyn ObjectStore>, Refusal> {
    let Cloud { name, feature, .. } = cloud;
    let Some(driver) = &cloud.driver else {
        return Err(format!("{name} is not built in; build Photic with its `{feature}` feature"));
    };
    check_names(options)?;
    if !url.host_str().is_some_and(fits_in_a_host_name) {
        return Err(format!("it names no bucket; write {}://bucket/path", url.scheme()));
    }
    let own = |name| options.values.get(name).filter(|value| !value.is_empty());
    let instance = own(INSTANCE_CREDENTIALS).map(|value| switch(INSTANCE_CREDENTIALS, value));
    let max_retries = own(MAX_RETRIES).map(|value| value.parse()).transpose();
    let max_retries =
        max_retries.map_err(|_| format!("`{MAX_RETRIES}` is not a count; give one, such as 3"))?;

    let (allows_instance, secrets) = (instance.transpose()?.unwrap_or(false), Secrets::default());

    let (environment, given) = (options.environment(), given(cloud, options)?);
    #[cfg(feature = "aws")]
    let uses_profiles = cloud.feature == "aws" && !signs_in(cloud, &given);
    let mut settings = merged(cloud, given, inherited(cloud, &environment));
    #[cfg(feature = "aws")]
    let profile = uses_profiles
        .then(|| choose_profile(cloud, own(PROFILE), allows_instance, &mut settings, &environment))
        .transpose()?
        .flatten();
    check_values(cloud, &settings)?;
    allow_http_endpoint(cloud, &mut settings)?;
    add_google_fallbacks(cloud, &mut settings, &environment);
    secrets.add_among(&settings);
    #[cfg(feature = "aws")]
    if let Some((profiles, name)) = &profile {
        let context = aws::Context {
            profiles,
            environment: &environment,
            settings: &settings,
            secrets: &secrets,
            allows_instance,
        };
        if let Some(store) =
            aws::store(url, name, crate::clouds::retry_config(max_retries), &context)?
        {
            return Ok(Arc::new(Redacting::new(store, secrets)));
        }
    }
    if !allows_instance && !signs_in(cloud, &settings) {
        return Err(format!(
            "there are no credentials for {name}; {}, or give the storage option \
             {INSTANCE_CREDENTIALS}=true to use this machine's, or skip_signature=true for \
             public data",
            cloud.advice
        ));
    }

    match (driver.build)(url.as_str(), settings, max_retries) {
        Ok(store) => Ok(Arc::new(Redacting::new(store, secrets))),
        Err(cause) => Err(format!("{}; check the storage options", secrets.redact_text(&cause))),
    }
}

/// The profile to sign in as, whose region and endpoint go into `settings`. As for the AWS CLI, one that
/// the caller has `named` wins over the environment's keys, and those win over `AWS_PROFILE`.
#[cfg(feature = "aws")]
fn choose_profile(
    cloud: &Cloud,
    named: Option<&String>,
    allows_instance: bool,
    settings: &mut Settings,
    environment: &BTreeMap<String, String>,
) -> Result<Option<(aws::Profiles, String)>, Refusal> {
    if named.is_some() {
        remove_credentials(cloud, settings);
    }
    let chosen =
        named.or(environment.get("AWS_PROFILE")).or(environment.get("AWS_DEFAULT_PROFILE"));
    let has_keys = signs_in(cloud, settings);
    if has_keys && chosen.is_none() {
        return Ok(None);
    }
    let (profiles, name) =
        (aws::Profiles::read(environment)?, chosen.map_or("default", String::as_str));
    if !profiles.has(name) && (has_keys || chosen.is_none()) {
        return Ok(None);
    }
    if allows_instance && chosen.is_none() && !profiles.has_credential_source(name) {
        return Ok(None);
    }
    profiles.add_defaults(name, settings)?;
    Ok((!has_keys).then(|| (profiles, name.to_owned())))
}

/// The files of `url`'s server, which gets no credentials.
#[cfg(feature = "http")]
pub(crate) fn web_server(url: &Url) -> Result<Arc<dyn ObjectStore>, Refusal> {
    use object_store::http::HttpBuilder;
    use object_store::{ClientOptions, RetryConfig};

    /// A mistyped host should fail in a moment.
    const MAX_RETRIES: usize = 3;

    let client =
        ClientOptions::new().with_allow_http(url.scheme() == "http").with_timeout_disabled();
    let builder =
        HttpBuilder::new().with_url(url.origin().ascii_serialization()).with_client_options(client);
    match builder
        .with_retry(RetryConfig { max_retries: MAX_RETRIES, ..RetryConfig::default() })
        .build()
    {
        Ok(store) => Ok(Arc::new(store)),
        Err(cause) => Err(format!("{cause}; check the URL")),
    }
}

/// The caller's options for this cloud.
fn given(cloud: &Cloud, options: &StorageOptions) -> Result<Settings, Refusal> {
    let mut settings = Settings::new();
    for (name, value) in options.values.iter().filter(|(_, value)| !value.is_empty()) {
        match cloud.canonical(name) {
            Some(canonical) => {
                if settings.insert(canonical.clone(), value.clone()).is_some_and(|v| v != *value) {
                    return Err(format!("`{canonical}` is given under two names; keep one"));
                }
            }
            None if is_ours(name) || CLOUDS.iter().any(|other| name.starts_with(other.prefix)) => {}
            None => {
                let Cloud { name: cloud, prefix, .. } = cloud;
                return Err(format!("{cloud} has no option `{name}`; its own start with {prefix}"));
            }
        }
    }
    Ok(settings)
}

/// The environment's options for this cloud. It holds other tools' too, so none is unknown.
fn inherited(cloud: &Cloud, environment: &BTreeMap<String, String>) -> Settings {
    let setting = |(variable, value): (&String, &String)| {
        let name = match variable.as_str() {
            "AZURE_STORAGE_ACCOUNT" => "azure_storage_account_name".to_owned(),
            "AZURE_STORAGE_KEY" => "azure_storage_account_key".to_owned(),
            "IDENTITY_ENDPOINT" => "azure_identity_endpoint".to_owned(),
            _ => variable.to_ascii_lowercase(),
        };
        let canonical = cloud.canonical(&name).filter(|_| name.starts_with(cloud.prefix))?;
        Some((canonical, value.clone()))
    };
    environment.iter().filter_map(setting).collect()
}

/// Options win. If they name a server or are enough to sign in, none of the environment's ways to
/// do that remain: its session token, for one, would spoil the caller's keys.
fn merged(cloud: &Cloud, given: Settings, mut inherited: Settings) -> Settings {
    if signs_in(cloud, &given) {
        remove_credentials(cloud, &mut inherited);
    }
    if cloud.endpoints.iter().any(|name| given.contains_key(*name)) {
        inherited.retain(|name, _| !cloud.endpoints.contains(&name.as_str()));
    }
    inherited.extend(given);
    inherited
}

fn remove_credentials(cloud: &Cloud, settings: &mut Settings) {
    let credentials = [cloud.credentials.concat(), cloud.companions.to_vec()].concat();
    settings.retain(|name, _| !credentials.contains(&name.as_str()));
}

/// Whether the store would work without asking a metadata address.
fn signs_in(cloud: &Cloud, settings: &Settings) -> bool {
    let is_set = |name: &&str| {
        settings.get(*name).is_some_and(|value| !is_switch(name) || switch(name, value) == Ok(true))
    };
    match settings.get("azure_credential_type").map(String::as_str) {
        Some("managed_identity") => false,
        Some("azure_cli") => true,
        _ => cloud.credentials.iter().any(|names| names.iter().all(is_set)),
    }
}

fn check_values(cloud: &Cloud, settings: &Settings) -> Result<(), Refusal> {
    for (name, value) in settings {
        let name = name.as_str();
        if value.contains(char::is_control) && !DOCUMENTS.contains(&name) {
            return Err(format!("`{name}` holds a line break or control character; remove it"));
        }
        if cloud.host_parts.contains(&name) && !fits_in_a_host_name(value) {
            return Err(format!("`{name}` cannot be part of a host's name; check its value"));
        }
        if cloud.endpoints.contains(&name) && !is_endpoint(value) {
            return Err(format!("`{name}` is not a server's URL; write it as https://host:port"));
        }
        if is_switch(name) {
            switch(name, value)?;
        }
    }
    Ok(())
}

/// To name an `http://` endpoint is to allow it, unless `allow_http` says otherwise.
fn allow_http_endpoint(cloud: &Cloud, settings: &mut Settings) -> Result<(), Refusal> {
    let endpoint = cloud.endpoints.iter().find_map(|name| settings.get(*name));
    if endpoint.is_some_and(|url| url.to_ascii_lowercase().starts_with("http:")) {
        let allowed = settings.entry("allow_http".into()).or_insert("true".into());
        if !switch("allow_http", allowed)? {
            return Err("the endpoint is plain HTTP, which `allow_http` forbids; use HTTPS".into());
        }
    }
    Ok(())
}

fn add_google_fallbacks(
    cloud: &Cloud,
    settings: &mut Settings,
    environment: &BTreeMap<String, String>,
) {
    if cloud.feature != "gcp" {
        return;
    }
    let skips = settings.get("google_skip_signature");
    if skips.is_some_and(|value| switch("google_skip_signature", value) == Ok(true)) {
        // Uploads ask for a token even so, and must not ask a metadata address.
        settings.entry("google_bearer_token".into()).or_default();
    }
    // Where `gcloud auth application-default login` leaves its file.
    let (home, folder) = if cfg!(windows) { ("APPDATA", "") } else { ("HOME", ".config") };
    if let Some(home) = environment.get(home).filter(|_| !signs_in(cloud, settings)) {
        let file = Path::new(home).join(folder).join("gcloud/application_default_credentials.json");
        if file.exists() {
            settings.insert("google_application_credentials".into(), file.display().to_string());
        }
    }
}

fn is_ours(name: &str) -> bool {
    [INSTANCE_CREDENTIALS, MAX_RETRIES, PROFILE].contains(&name)
}

fn is_switch(name: &str) -> bool {
    OPTIONS.iter().any(|ending| name.ends_with(ending))
}
