//! A table's store, reached with vended credentials: temporary ones that the catalog issues.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use async_trait::async_trait;
use futures::stream::BoxStream;
use futures::{StreamExt, TryFutureExt};
use http::Method;
use photic::object_store::path::Path;
use photic::object_store::{
    CopyOptions, Error as StoreError, GetOptions, GetResult, ListResult, MultipartUpload,
    ObjectMeta, ObjectStore, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};
use photic::{ErrorKind, Location, StorageOptions};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::api::{Api, Call, retry_after};

/// Where a reply has each key, and the storage option that takes it.
const KEYS: [(&str, &str); 5] = [
    ("/aws_temp_credentials/access_key_id", "aws_access_key_id"),
    ("/aws_temp_credentials/secret_access_key", "aws_secret_access_key"),
    ("/aws_temp_credentials/session_token", "aws_session_token"),
    ("/azure_user_delegation_sas/sas_token", "azure_storage_sas_key"),
    ("/gcp_oauth_token/oauth_token", "google_bearer_token"),
];

/// Credentials that seem to have expired already, as by a wrong clock, are still used for this long.
const LEAST_USE: Duration = Duration::from_secs(1);

/// What a table is opened for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// It takes `SELECT`.
    Read,
    /// It takes `MODIFY` too.
    Write,
}

/// What to ask the catalog for.
pub(super) struct CredentialRequest {
    pub(super) api: Arc<Api>,
    pub(super) storage: StorageOptions,
    pub(super) name: String,
    pub(super) table_id: String,
    pub(super) url: String,
    pub(super) access: Access,
}

struct VendedCredentials {
    location: Location,
    /// Halfway to the end, which leaves an upload that has begun time to finish.
    renew_at: Option<SystemTime>,
    end: Option<SystemTime>,
}

impl CredentialRequest {
    /// The table's location. Even one that takes no credentials is asked for, so that the server decides.
    pub(super) async fn locate(self) -> photic::Result<Location> {
        let vended = self.send().await?;
        if vended.renew_at.is_none() {
            return Ok(vended.location);
        }
        let url = self.url.clone();
        let store = RenewingStore(Arc::new((self, Mutex::new(vended))));
        Ok(Location::in_store(Arc::new(store), &url)?)
    }

    async fn send(&self) -> photic::Result<VendedCredentials> {
        let operation = if self.access == Access::Read { "READ" } else { "READ_WRITE" };
        let purpose = format!("get credentials for {}", self.name);
        let call = Call {
            body: json!({"table_id": self.table_id, "operation": operation}),
            is_repeatable: true,
            ..Call::new(Method::POST, &["temporary-table-credentials"], &purpose)
        };
        let reply = self.api.call(&call).await?;
        let key =
            |(pointer, option)| Some((option, reply.pointer(pointer).and_then(Value::as_str)?));
        let keys: Vec<_> = KEYS.into_iter().filter_map(key).collect();
        let with_key = |all: StorageOptions, (option, key): &(&str, &str)| all.set(option, *key);
        let options = keys.iter().fold(self.storage.clone(), with_key);

        let now = SystemTime::now();
        let end = reply["expiration_time"].as_u64().filter(|_| !keys.is_empty());
        let end = end.and_then(|millis| UNIX_EPOCH.checked_add(Duration::from_millis(millis)));
        let life = end.map(|end| end.duration_since(now).unwrap_or_default());
        let renew_at = life.map(|life| now + (life / 2).max(LEAST_USE));
        Ok(VendedCredentials {
            location: Location::parse_with(&self.url, &options)?,
            renew_at,
            end,
        })
    }
}

#[derive(Clone)]
struct RenewingStore(Arc<(CredentialRequest, Mutex<VendedCredentials>)>);

type Items<T> = BoxStream<'static, Result<T>>;

impl RenewingStore {
    async fn store(&self) -> Result<Arc<dyn ObjectStore>> {
        let (request, vended) = &*self.0;
        let mut vended = vended.lock().await;
        if vended.renew_at.is_some_and(|time| time <= SystemTime::now()) {
            match request.send().await {
                Ok(new) => *vended = new,
                // A catalog that is down has until the credentials expire to come back.
                Err(error)
                    if error.kind() == ErrorKind::Storage
                        && Some(SystemTime::now()) < vended.end =>
                {
                    let pause = retry_after(&error).unwrap_or_default().max(LEAST_USE);
                    let times = [SystemTime::now().checked_add(pause), vended.end];
                    vended.renew_at = times.into_iter().flatten().min();
                }
                Err(error) => {
                    return Err(StoreError::Generic { store: "catalog", source: error.into() });
                }
            }
        }
        Ok(vended.location.store().clone())
    }

    fn items<T: Send + 'static>(
        &self,
        start: impl FnOnce(&dyn ObjectStore) -> Items<T> + Send + 'static,
    ) -> Items<T> {
        let this = self.clone();
        async move { Ok(start(this.store().await?.as_ref())) }.try_flatten_stream().boxed()
    }
}

#[async_trait]
impl ObjectStore for RenewingStore {
    async fn put_opts(&self, at: &Path, bytes: PutPayload, how: PutOptions) -> Result<PutResult> {
        self.store().await?.put_opts(at, bytes, how).await
    }

    async fn put_multipart_opts(
        &self,
        at: &Path,
        how: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.store().await?.put_multipart_opts(at, how).await
    }

    async fn get_opts(&self, at: &Path, how: GetOptions) -> Result<GetResult> {
        self.store().await?.get_opts(at, how).await
    }

    fn delete_stream(&self, paths: Items<Path>) -> Items<Path> {
        self.items(|store| store.delete_stream(paths))
    }

    fn list(&self, prefix: Option<&Path>) -> Items<ObjectMeta> {
        let prefix = prefix.cloned();
        self.items(move |store| store.list(prefix.as_ref()))
    }

    fn list_with_offset(&self, prefix: Option<&Path>, offset: &Path) -> Items<ObjectMeta> {
        let (prefix, offset) = (prefix.cloned(), offset.clone());
        self.items(move |store| store.list_with_offset(prefix.as_ref(), &offset))
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.store().await?.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, how: CopyOptions) -> Result<()> {
        self.store().await?.copy_opts(from, to, how).await
    }
}

impl fmt::Display for RenewingStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the store of {}", self.0.0.name)
    }
}

impl fmt::Debug for RenewingStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
