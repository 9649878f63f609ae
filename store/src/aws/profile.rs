//! The AWS CLI's `config` and `credentials` files.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use configparser::ini::Ini;

use crate::clouds::{Refusal, Settings};

/// The settings of each section, by a heading such as `profile dev` or `sso-session work`.
pub(crate) struct Profiles {
    sections: BTreeMap<String, Settings>,
    /// Where the CLI keeps its own files.
    pub(super) folder: PathBuf,
}

impl Profiles {
    pub(crate) fn read(environment: &BTreeMap<String, String>) -> Result<Self, Refusal> {
        let home = environment.get(if cfg!(windows) { "USERPROFILE" } else { "HOME" });
        let folder = home.map(|home| Path::new(home).join(".aws"));
        let mut sections = BTreeMap::<_, Settings>::new();
        for (variable, name) in
            [("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")]
        {
            let path = environment
                .get(variable)
                .map(PathBuf::from)
                .or_else(|| Some(folder.as_ref()?.join(name)));
            for (heading, settings) in
                path.as_deref().map(read_sections).transpose()?.unwrap_or_default()
            {
                let is_bare = name == "credentials" || heading == "default";
                let heading = if is_bare { format!("profile {heading}") } else { heading };
                sections.entry(heading).or_default().extend(settings);
            }
        }
        Ok(Self { sections, folder: folder.unwrap_or_default() })
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.section("profile", name).is_ok()
    }

    pub(crate) fn has_credential_source(&self, name: &str) -> bool {
        self.section("profile", name).is_ok_and(|it| it.contains_key("credential_source"))
    }

    pub(super) fn section(&self, kind: &str, name: &str) -> Result<&Settings, Refusal> {
        let missing = || {
            format!("AWS's config has no {kind} `{name}`; check its name, or run `aws configure`")
        };
        self.sections.get(&format!("{kind} {name}")).ok_or_else(missing)
    }

    /// Adds the profile's region and endpoint to `settings`, where those have none.
    pub(crate) fn add_defaults(&self, name: &str, settings: &mut Settings) -> Result<(), Refusal> {
        let profile = self.section("profile", name)?;
        let services =
            profile.get("services").map(|it| self.section("services", it)).transpose()?;
        // A service's settings are the indented lines of its value.
        let own_endpoint = |service: &str| {
            let mut pairs = services?.get(service)?.lines().filter_map(|line| line.split_once('='));
            pairs
                .find(|(key, _)| key.trim() == "endpoint_url")
                .map(|(_, url)| url.trim().to_owned())
        };
        let endpoint =
            |service| own_endpoint(service).or_else(|| profile.get("endpoint_url").cloned());
        for (names, value) in [
            (["aws_region", "aws_default_region"], profile.get("region").cloned()),
            (["aws_endpoint_url_s3", "aws_endpoint"], endpoint("s3")),
            (["aws_endpoint_url_sts"; 2], endpoint("sts")),
        ] {
            if !names.iter().any(|name| settings.contains_key(*name)) {
                settings.extend(value.map(|value| (names[0].to_owned(), value)));
            }
        }
        Ok(())
    }
}

fn read_sections(path: &Path) -> Result<Vec<(String, Settings)>, Refusal> {
    let refused =
        |cause: &dyn std::fmt::Display| format!("cannot read {}: {cause}; mend it", path.display());
    let text = match std::fs::read_to_string(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        text => text.map_err(|cause| refused(&cause))?,
    };
    let mut reader = Ini::new_cs();
    reader.set_default_section("");
    reader.set_multiline(true);
    // A secret or a URL may have a `#` in it.
    reader.set_inline_comment_symbols(Some(&[]));
    let sections = reader.read(text).map_err(|cause| refused(&cause))?.into_iter().map(
        |(heading, settings)| {
            let words = shlex::split(&heading).map_or(heading, |words| words.join(" "));
            let settings = settings.into_iter().filter_map(|(key, value)| {
                Some((key.to_lowercase(), value.filter(|it| !it.is_empty())?))
            });
            (words, settings.collect())
        },
    );
    Ok(sections.collect())
}
