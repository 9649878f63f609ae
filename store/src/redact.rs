//! A store that redacts credentials.
//!
//! The stores' own `Debug` output holds keys and tokens, and their errors hold the server's whole
//! reply, which may quote the request's headers. Here an error keeps its kind, and its text becomes
//! one line with a remedy.

use std::error::Error as StdError;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt};
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result, UploadPart,
};

use crate::clouds::Settings;

/// The endings of the canonical names of options whose values are secret.
const SECRET_ENDINGS: [&str; 5] = ["_key", "_token", "_secret", "_key_base64", "proxy_url"];

/// A shorter value is a stand-in, as for a local server, and would blank out ordinary words.
const MIN_SECRET_BYTES: usize = 8;

/// It grows as temporary keys are issued.
#[derive(Clone, Default)]
pub(crate) struct Secrets(Arc<Mutex<Vec<String>>>);

impl Secrets {
    pub(crate) fn add_among(&self, settings: &Settings) {
        let secrets = settings
            .iter()
            .filter(|(name, _)| SECRET_ENDINGS.iter().any(|end| name.ends_with(end)));
        secrets.for_each(|(_, value)| self.add(value));
    }

    pub(crate) fn add(&self, secret: &str) {
        if secret.len() >= MIN_SECRET_BYTES {
            self.all().push(secret.to_owned());
        }
    }

    fn all(&self) -> MutexGuard<'_, Vec<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The text of `error` and of its first cause, on one line and with no secret.
    pub(crate) fn redact_text(&self, error: &dyn StdError) -> String {
        let mut text = error.to_string();
        let first_cause = std::iter::successors(error.source(), |&cause| cause.source()).last();
        if let Some(cause) = first_cause.map(ToString::to_string).filter(|c| !text.contains(c)) {
            text = format!("{text}: {cause}");
        }
        let text = self.all().iter().fold(text, |text, secret| text.replace(secret, "***"));
        summary(&text).split_whitespace().collect::<Vec<_>>().join(" ")
    }

    fn redact(&self, mut error: Error) -> Error {
        let (source, remedy) = match &mut error {
            Error::PermissionDenied { source, .. } | Error::Unauthenticated { source, .. } => {
                (source, "; check the credentials and what they may do")
            }
            Error::Generic { source, .. } => {
                (source, "; check the bucket, region, endpoint and credentials")
            }
            Error::NotFound { source, .. }
            | Error::AlreadyExists { source, .. }
            | Error::Precondition { source, .. }
            | Error::NotModified { source, .. }
            | Error::NotSupported { source } => (source, ""),
            _ => return error,
        };
        *source = format!("{}{remedy}", self.redact_text(source.as_ref())).into();
        error
    }

    fn redact_each<T: 'static>(&self, items: Items<T>) -> Items<T> {
        let secrets = self.clone();
        items.map_err(move |error| secrets.redact(error)).boxed()
    }
}

type Items<T> = BoxStream<'static, Result<T>>;

/// `text` with only the code and the message of the XML reply at its end, if it has one.
fn summary(text: &str) -> String {
    let Some(start) = text.find("<?xml").or(text.find("<Error")) else { return text.to_owned() };
    let (request, reply) = text.split_at(start);
    let element = |name: &str| {
        let (_, content) = reply.split_once(&format!("<{name}>"))?;
        Some(content.split(['<', '\n']).next()?.trim_end_matches('.'))
    };
    let said: Vec<_> = ["Code", "Message"].into_iter().filter_map(element).collect();
    format!("{request}{}", said.join(": "))
}

/// A store, or an upload to one.
pub(crate) struct Redacting<T> {
    inner: T,
    secrets: Secrets,
}

impl<T> Redacting<T> {
    pub(crate) fn new(inner: T, secrets: Secrets) -> Self {
        Self { inner, secrets }
    }
}

impl<T> fmt::Debug for Redacting<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redacting").finish_non_exhaustive()
    }
}

impl fmt::Display for Redacting<Arc<dyn ObjectStore>> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}

#[async_trait]
impl ObjectStore for Redacting<Arc<dyn ObjectStore>> {
    async fn put_opts(&self, at: &Path, bytes: PutPayload, how: PutOptions) -> Result<PutResult> {
        self.inner.put_opts(at, bytes, how).await.map_err(|error| self.secrets.redact(error))
    }

    async fn put_multipart_opts(
        &self,
        at: &Path,
        how: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        match self.inner.put_multipart_opts(at, how).await {
            Ok(upload) => Ok(Box::new(Redacting::new(upload, self.secrets.clone()))),
            Err(error) => Err(self.secrets.redact(error)),
        }
    }

    async fn get_opts(&self, at: &Path, how: GetOptions) -> Result<GetResult> {
        self.inner.get_opts(at, how).await.map_err(|error| self.secrets.redact(error))
    }

    fn delete_stream(&self, paths: Items<Path>) -> Items<Path> {
        self.secrets.redact_each(self.inner.delete_stream(paths))
    }

    fn list(&self, prefix: Option<&Path>) -> Items<ObjectMeta> {
        self.secrets.redact_each(self.inner.list(prefix))
    }

    fn list_with_offset(&self, prefix: Option<&Path>, offset: &Path) -> Items<ObjectMeta> {
        self.secrets.redact_each(self.inner.list_with_offset(prefix, offset))
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.inner.list_with_delimiter(prefix).await.map_err(|error| self.secrets.redact(error))
    }

    async fn copy_opts(&self, from: &Path, to: &Path, how: CopyOptions) -> Result<()> {
        self.inner.copy_opts(from, to, how).await.map_err(|error| self.secrets.redact(error))
    }
}

#[async_trait]
impl MultipartUpload for Redacting<Box<dyn MultipartUpload>> {
    fn put_part(&mut self, bytes: PutPayload) -> UploadPart {
        let secrets = self.secrets.clone();
        self.inner.put_part(bytes).map_err(move |error| secrets.redact(error)).boxed()
    }

    async fn complete(&mut self) -> Result<PutResult> {
        self.inner.complete().await.map_err(|error| self.secrets.redact(error))
    }

    async fn abort(&mut self) -> Result<()> {
        self.inner.abort().await.map_err(|error| self.secrets.redact(error))
    }
}
