//! What differs between S3, GCS and Azure, as data.
//!
//! Every option here has its canonical name: the one that `object_store` prints.

use std::collections::BTreeMap;
use std::sync::Arc;

use object_store::ObjectStore;
use url::Url;

/// Values of options, by canonical name.
pub(crate) type Settings = BTreeMap<String, String>;

/// Why there is no store, as "cause; remedy".
pub(crate) type Refusal = String;

pub(crate) struct Cloud {
    pub(crate) name: &'static str,
    /// The cargo feature that builds it in.
    pub(crate) feature: &'static str,
    pub(crate) schemes: &'static [&'static str],
    /// Starts the names of options that are for this cloud alone, and its environment variables.
    pub(crate) prefix: &'static str,
    /// The options that name its server.
    pub(crate) endpoints: &'static [&'static str],
    /// The options whose values become part of a host's name.
    pub(crate) host_parts: &'static [&'static str],
    /// Each set of options that is enough to sign in without asking a metadata address.
    pub(crate) credentials: &'static [&'static [&'static str]],
    /// Options that are not enough for that, but belong to one of those sets.
    pub(crate) companions: &'static [&'static str],
    /// The usual way to give credentials.
    pub(crate) advice: &'static str,
    /// None unless the feature is on.
    pub(crate) driver: Option<Driver>,
}

pub(crate) struct Driver {
    /// The canonical name of the option that has this name in lower case, if there is one.
    pub(crate) canonical: fn(&str) -> Option<String>,
    pub(crate) build: fn(url: &str, Settings, max_retries: Option<usize>) -> Built,
}

type Built = object_store::Result<Arc<dyn ObjectStore>>;

#[cfg(any(feature = "aws", feature = "azure", feature = "gcp"))]
pub(crate) fn retry_config(max_retries: Option<usize>) -> object_store::RetryConfig {
    let usual = object_store::RetryConfig::default();
    object_store::RetryConfig { max_retries: max_retries.unwrap_or(usual.max_retries), ..usual }
}

/// The three builders have the same methods, and share no trait.
macro_rules! driver {
    ($feature:literal, $module:ident::{$builder:ident, $key:ident}) => {{
        #[cfg(feature = $feature)]
        let driver = Some(Driver {
            canonical: |name| {
                name.parse::<object_store::$module::$key>().ok().map(|key| key.as_ref().to_owned())
            },
            build: |url, settings, max_retries| {
                let retry = retry_config(max_retries);
                let mut builder = object_store::$module::$builder::new().with_retry(retry);
                for (name, value) in settings {
                    builder = builder.with_config(name.parse()?, value);
                }
                Ok(Arc::new(builder.with_url(url).build()?))
            },
        });
        #[cfg(not(feature = $feature))]
        let driver = None;
        driver
    }};
}

pub(crate) static CLOUDS: [Cloud; 3] = [
    Cloud {
        name: "S3",
        feature: "aws",
        schemes: &["s3", "s3a"],
        prefix: "aws_",
        endpoints: &["aws_endpoint_url_s3", "aws_endpoint"],
        host_parts: &["aws_region", "aws_default_region"],
        credentials: &[
            &["aws_access_key_id", "aws_secret_access_key"],
            &["aws_web_identity_token_file", "aws_role_arn"],
            &["aws_skip_signature"],
        ],
        companions: &["aws_session_token"],
        advice: "set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
        driver: driver!("aws", aws::{AmazonS3Builder, AmazonS3ConfigKey}),
    },
    Cloud {
        name: "GCS",
        feature: "gcp",
        schemes: &["gs"],
        prefix: "google_",
        endpoints: &["google_base_url"],
        host_parts: &[],
        credentials: &[
            &["google_service_account"],
            &["google_service_account_key"],
            &["google_application_credentials"],
            &["google_bearer_token"],
            &["google_skip_signature"],
        ],
        companions: &[],
        advice: "set GOOGLE_APPLICATION_CREDENTIALS to a key file",
        driver: driver!("gcp", gcp::{GoogleCloudStorageBuilder, GoogleConfigKey}),
    },
    Cloud {
        name: "Azure",
        feature: "azure",
        schemes: &["az", "azure", "abfs", "abfss", "adl"],
        prefix: "azure_",
        endpoints: &["azure_storage_endpoint"],
        host_parts: &["azure_storage_account_name"],
        credentials: &[
            &["azure_storage_account_key"],
            &["azure_storage_sas_key"],
            &["azure_storage_token"],
            &["azure_storage_client_id", "azure_storage_tenant_id", "azure_storage_client_secret"],
            &["azure_storage_client_id", "azure_storage_tenant_id", "azure_federated_token_file"],
            &[
                "azure_fabric_token_service_url",
                "azure_fabric_workload_host",
                "azure_fabric_session_token",
                "azure_fabric_cluster_identifier",
            ],
            &["azure_use_azure_cli"],
            &["azure_storage_use_emulator"],
            &["azure_skip_signature"],
        ],
        companions: &["azure_credential_type"],
        advice: "set AZURE_STORAGE_ACCOUNT_NAME and AZURE_STORAGE_ACCOUNT_KEY",
        driver: driver!("azure", azure::{MicrosoftAzureBuilder, AzureConfigKey}),
    },
];

impl Cloud {
    pub(crate) fn of_scheme(scheme: &str) -> Option<&'static Self> {
        CLOUDS.iter().find(|cloud| cloud.schemes.contains(&scheme))
    }

    pub(crate) fn canonical(&self, name: &str) -> Option<String> {
        (self.driver.as_ref()?.canonical)(name)
    }
}

pub(crate) fn fits_in_a_host_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
}

/// A scheme, a host, and perhaps a port and a path: no password, query or character to escape.
pub(crate) fn is_endpoint(text: &str) -> bool {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "-._~:/[]%".contains(c));
    let starts_well = text.split_once("://").is_some_and(|(scheme, rest)| {
        matches!(&*scheme.to_ascii_lowercase(), "http" | "https") && !rest.starts_with('/')
    });
    is_plain && starts_well && Url::parse(text).is_ok()
}

/// Reads true or false, in the spellings that `object_store` takes.
pub(crate) fn switch(name: &str, value: &str) -> Result<bool, Refusal> {
    match value.to_ascii_lowercase().as_str() {
        "true" | "1" | "on" | "yes" | "y" => Ok(true),
        "false" | "0" | "off" | "no" | "n" => Ok(false),
        _ => Err(format!("`{name}` is neither true nor false; give one of them")),
    }
}
