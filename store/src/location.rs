//! Where a table lives. This is the one place that builds a store.

use std::fmt;
use std::path::{Component, PathBuf};
use std::sync::Arc;

use object_store::ObjectStore;
use object_store::local::LocalFileSystem;
use object_store::memory::InMemory;
use object_store::path::Path;
use url::Url;

use crate::clouds::Cloud;
use crate::connect;
use crate::options::StorageOptions;

/// The text is not a path or URL that can hold a table, or its options cannot reach it.
#[derive(Debug, thiserror::Error)]
#[error("cannot use the location `{location}`: {reason}")]
pub struct InvalidLocation {
    location: String,
    reason: String,
}

type Result<T> = std::result::Result<T, InvalidLocation>;

/// A store, and the path of a table, folder or file in it.
#[derive(Clone)]
pub struct Location {
    store: Arc<dyn ObjectStore>,
    root: Path,
    url: Url,
    is_plain_disk: bool,
    is_catalog_managed: bool,
}

impl Location {
    /// Reads a local path, or a `file://`, `s3://`, `gs://`, `az://` or `abfss://` URL. The usual
    /// environment variables say how to reach a cloud. `memory://` makes a new and empty store.
    /// An `https://` URL is of one file, to read.
    pub fn parse(location: &str) -> Result<Self> {
        Self::parse_with(location, &StorageOptions::new())
    }

    /// [`parse`](Self::parse) with options, which win over the environment. This makes no request.
    pub fn parse_with(location: &str, options: &StorageOptions) -> Result<Self> {
        let refused = |reason| invalid(location, reason);
        let url = has_scheme(location).then(|| parse_url(location)).transpose()?;
        if let Some(url) = &url
            && let Some(cloud) = Cloud::of_scheme(url.scheme())
        {
            return Self::in_store(
                connect::connect(cloud, url, options).map_err(refused)?,
                location,
            );
        }
        connect::check_names(options).map_err(refused)?;
        let Some(url) = url else { return Self::local(location) };
        match url.scheme() {
            "file" => Self::local(url.to_file_path().map_err(|()| {
                invalid(location, "it names a host; write a local file as file:///path")
            })?),
            "memory" => Self::in_store(Arc::new(InMemory::new()), location),
            #[cfg(feature = "http")]
            "http" | "https" => {
                Self::in_store(connect::web_server(&url).map_err(refused)?, location)
            }
            scheme => Err(refused(format!(
                "there is no `{scheme}` storage; use a path, or an s3://, gs:// or az:// URL"
            ))),
        }
    }

    /// A path on local disk, which need not exist yet. Writes are synced before they return.
    pub fn local(path: impl AsRef<std::path::Path>) -> Result<Self> {
        let shown = path.as_ref().display();
        let absolute = absolute(path.as_ref()).map_err(|cause| invalid(&shown, cause))?;
        let root = Path::from_absolute_path(&absolute).map_err(|cause| invalid(&shown, cause))?;
        let url = Url::from_file_path(&absolute).map_err(|()| invalid(&shown, "it has no URL"))?;
        let store = Arc::new(LocalFileSystem::new().with_fsync(true));
        Ok(Self { store, root, url, is_plain_disk: true, is_catalog_managed: false })
    }

    /// The path of `url` in the caller's own store, which serves that URL's bucket or host.
    pub fn in_store(store: Arc<dyn ObjectStore>, url: &str) -> Result<Self> {
        let parsed = parse_url(url)?;
        let root = Path::from_url_path(parsed.path()).map_err(|cause| invalid(url, cause))?;
        Ok(Self { store, root, url: parsed, is_plain_disk: false, is_catalog_managed: false })
    }

    /// The same path in `store`, which shows the commits that a catalog has ratified as files of the
    /// log, and proposes to the catalog each commit that is put.
    #[must_use]
    pub fn managed_through(self, store: Arc<dyn ObjectStore>) -> Self {
        Self { store, is_plain_disk: false, is_catalog_managed: true, ..self }
    }

    /// Whether it is [managed through](Self::managed_through) a catalog.
    pub fn is_catalog_managed(&self) -> bool {
        self.is_catalog_managed
    }

    /// Another path of the same store.
    #[must_use]
    pub fn at(&self, root: Path) -> Self {
        let mut url = self.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.clear().extend(root.as_ref().split('/'));
        }
        Self { root, url, is_catalog_managed: false, ..self.clone() }
    }

    /// The store.
    pub fn store(&self) -> &Arc<dyn ObjectStore> {
        &self.store
    }

    /// The path within the store.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The location as a URL.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// Where `path` is on local disk, unless the store is the caller's and must see every read.
    pub fn disk_path(&self, path: &Path) -> Option<PathBuf> {
        self.is_plain_disk.then(|| LocalFileSystem::new().path_to_filesystem(path).ok())?
    }

    /// How a message names `path`, a file of this store.
    pub fn describe(&self, path: &Path) -> String {
        match self.url.scheme() {
            "file" => format!("/{path}"),
            scheme => format!("{scheme}://{}/{path}", self.url.authority()),
        }
    }

    /// Whether the paths of `other` name the same files here. Each `memory://` store is a world apart.
    pub fn shares_store_with(&self, other: &Self) -> bool {
        self.serves(&other.url)
            && (self.url.scheme() != "memory" || Arc::ptr_eq(&self.store, &other.store))
    }

    /// Whether `other` is this folder or lies in it, by whichever links either is reached.
    pub fn holds(&self, other: &Self) -> bool {
        match self.real_path().zip(other.real_path()) {
            Some((ours, theirs)) => theirs.starts_with(ours),
            None => self.shares_store_with(other) && other.root.prefix_matches(&self.root),
        }
    }

    /// Its path on disk without links, though its last parts may not exist yet.
    fn real_path(&self) -> Option<PathBuf> {
        let path = self.disk_path(&self.root)?;
        path.ancestors()
            .find_map(|it| Some(it.canonicalize().ok()?.join(path.strip_prefix(it).ok()?)))
    }

    /// Whether `url` is in this bucket or host, under any of the schemes of its cloud.
    pub fn serves(&self, url: &Url) -> bool {
        let (ours, theirs) = (self.url.scheme(), url.scheme());
        let is_alias = Cloud::of_scheme(ours).is_some_and(|cloud| cloud.schemes.contains(&theirs));
        (ours == theirs || is_alias) && url.authority() == self.url.authority()
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.describe(&self.root))
    }
}

/// Without the store, which may be the caller's and show its keys.
impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Location").field(&self.url.as_str()).finish()
    }
}

/// Reads the URL of a store's path. It has no part that would be dropped, or shown in messages.
fn parse_url(text: &str) -> Result<Url> {
    let url = Url::parse(text).map_err(|cause| invalid(text, cause))?;
    if url.password().is_some() || url.query().is_some() || url.fragment().is_some() {
        let remedy = "give credentials as storage options, and write `?` as %3F and `#` as %23";
        return Err(invalid(text, format!("it has a password, query or fragment; {remedy}")));
    }
    Ok(url)
}

/// `text` without the parts of a URL that may hold a password or a signature.
fn without_secrets(text: &str) -> String {
    let Some((scheme, rest)) = text.split_once("://") else { return text.to_owned() };
    let rest = match rest.rsplit_once('@') {
        Some((user, host)) if user.contains(':') => format!("***@{host}"),
        _ => rest.to_owned(),
    };
    match rest.split_once('?') {
        Some((path, _)) => format!("{scheme}://{path}?***"),
        None => format!("{scheme}://{rest}"),
    }
}

/// Whether `text` starts like `s3://` or Hadoop's `file:/`. One letter is a Windows drive.
pub fn has_scheme(text: &str) -> bool {
    text.split_once(":/").is_some_and(|(scheme, _)| {
        scheme.len() > 1 && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    })
}

/// Makes `path` absolute and free of `..`, which a store's paths cannot hold.
fn absolute(path: &std::path::Path) -> std::io::Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for component in std::path::absolute(path)?.components() {
        if component == Component::ParentDir {
            // The parent of a link is the parent of its target.
            resolved = resolved.canonicalize()?;
            resolved.pop();
        } else {
            resolved.push(component);
        }
    }
    Ok(resolved)
}

fn invalid(location: impl ToString, reason: impl ToString) -> InvalidLocation {
    let location = without_secrets(&location.to_string());
    InvalidLocation { location, reason: reason.to_string() }
}
