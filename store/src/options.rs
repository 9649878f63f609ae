//! What a caller says about reaching a store.

use std::collections::BTreeMap;
use std::fmt;

/// Credentials and settings for S3, GCS and Azure, by the names that `object_store` gives them.
///
/// Names match in any case, and win over the usual environment variables. A name that no store
/// knows is an error when the options are used. `Debug` shows no value.
///
/// ```
/// # use photic_store::StorageOptions;
/// let options = StorageOptions::new().set("aws_region", "eu-west-1");
/// let same = StorageOptions::from_iter([("AWS_REGION", "eu-west-1")]);
/// assert_eq!(options, same);
/// ```
#[derive(Clone, Default, PartialEq, Eq)]
#[must_use]
pub struct StorageOptions {
    /// By name in lower case.
    pub(crate) values: BTreeMap<String, String>,
    ignores_environment: bool,
}

impl StorageOptions {
    /// No options: the environment alone says how to reach a store.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets one option. An empty value leaves it unset.
    pub fn set(mut self, name: impl AsRef<str>, value: impl Into<String>) -> Self {
        self.values.insert(name.as_ref().to_ascii_lowercase(), value.into());
        self
    }

    /// Takes nothing from the process's environment, as a service that acts for others may want.
    pub fn ignore_environment(self, ignored: bool) -> Self {
        Self { ignores_environment: ignored, ..self }
    }

    /// The environment's variables that may be used and have a value.
    pub(crate) fn environment(&self) -> BTreeMap<String, String> {
        std::env::vars_os()
            .filter(|(_, value)| !self.ignores_environment && !value.is_empty())
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
            .collect()
    }
}

impl<N: AsRef<str>, V: Into<String>> FromIterator<(N, V)> for StorageOptions {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(options: I) -> Self {
        options.into_iter().fold(Self::new(), |all, (name, value)| all.set(name, value))
    }
}

impl fmt::Debug for StorageOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StorageOptions")
            .field("names", &self.values.keys())
            .field("ignores_environment", &self.ignores_environment)
            .finish_non_exhaustive()
    }
}
