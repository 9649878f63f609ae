//! What a user asks of the catalog: tables by name, and grants.

use std::sync::Arc;

use http::Method;
use photic::{Error, ErrorKind, Location, Result, Snapshot, StorageOptions, Table};
use serde_json::{Value, json};

use super::api::{Api, Call, is_denial};
use super::columns;
use super::credentials::{Access, CredentialRequest};
use super::definition;
use super::managed_log::ManagedLog;
use super::managed_store::ManagedStore;

/// What the API calls the things with names of one, two and three parts.
pub(super) const KINDS: [&str; 3] = ["catalogs", "schemas", "tables"];

/// One privilege that one principal has.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Grant {
    /// A user or a group.
    pub principal: String,
    /// Such as `SELECT` or `USE SCHEMA`.
    pub privilege: String,
}

/// A server, and who is asking. Names are `catalog`, `catalog.schema` or `catalog.schema.table`,
/// in any case.
#[derive(Debug, Clone)]
pub struct Catalog {
    api: Arc<Api>,
    storage: StorageOptions,
}

impl Catalog {
    /// The server at `url`, such as `https://host:8080`. This makes no request.
    pub fn new(url: &str, token: Option<&str>) -> Result<Self> {
        Ok(Self { api: Arc::new(Api::new(url, token)?), storage: StorageOptions::new() })
    }

    /// Reaches tables with `options`, such as a region, beside the credentials that the catalog vends.
    #[must_use]
    pub fn with_storage_options(self, options: StorageOptions) -> Self {
        Self { storage: options, ..self }
    }

    /// Whether `text` is written as `catalog.schema.table`, and no file has that name.
    pub fn is_table_name(text: &str) -> bool {
        table_parts(text).is_ok()
            && !text.contains(['/', '\\'])
            && !std::path::Path::new(text).exists()
    }

    /// The names of what the user can see in `parent`: a schema's tables, a catalog's schemas, or
    /// with none the catalogs.
    pub async fn list(&self, parent: Option<&str>) -> Result<Vec<String>> {
        let Some(parent) = parent else { return self.children(None).await };
        self.in_any_case(parent, |parent| async move { self.children(Some(&parent)).await }).await
    }

    /// Where the table is, with vended credentials that are renewed for as long as it is used.
    /// A managed table's location reads and makes its commits through the catalog.
    pub async fn locate(&self, name: &str, access: Access) -> Result<Location> {
        let (verb, needs) = match access {
            Access::Read => ("read", "SELECT"),
            Access::Write => ("change", "SELECT and MODIFY"),
        };
        let locate = |name: String| async move {
            let located = self.locate_as(&name, access);
            self.explained(located.await, verb, &name, format!("{needs} on {name}")).await
        };
        self.in_any_case(name, locate).await
    }

    /// Whether the name is taken. It is an error if its schema is missing, or hidden from the user.
    pub async fn has_table(&self, name: &str) -> Result<bool> {
        table_parts(name)?;
        let name = &self.spelling(name).await?;
        let [catalog, schema, _] = table_parts(name)?;
        let found = match self.get("tables", name).await {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                self.get("schemas", &format!("{catalog}.{schema}")).await.map(|_| false)
            }
            found => found.map(|_| true),
        };
        self.explained(found, "see", name, format!("SELECT on {name}, if it exists")).await
    }

    /// Gives `table` a name.
    pub async fn register(&self, name: &str, table: &Table) -> Result<()> {
        self.in_any_case(name, |name| self.register_as(name, table.snapshot())).await
    }

    /// Finds a place for a new managed table, and gives the properties that the table must have.
    /// The commit that creates a table there gives it the name.
    pub async fn stage(&self, name: &str) -> Result<(Location, Vec<(String, String)>)> {
        let stage = |name: String| async move {
            let [catalog, schema, _] = table_parts(&name)?;
            let needs = format!("CREATE TABLE on {catalog}.{schema}");
            self.explained(self.stage_as(&name).await, "create", &name, needs).await
        };
        self.in_any_case(name, stage).await
    }

    /// Takes a table's name away. An external table's files stay, and the catalog deletes a managed one's.
    pub async fn unregister(&self, name: &str) -> Result<()> {
        let unregister = |name: String| async move {
            let dropped = self.drop_table(&name).await;
            self.explained(dropped, "drop", &name, format!("ownership of {name}")).await
        };
        self.in_any_case(name, unregister).await
    }

    /// Gives `principal` privileges, such as `SELECT`, on the catalog, schema or table `name`.
    pub async fn grant(&self, privileges: &[&str], name: &str, principal: &str) -> Result<()> {
        self.change(name, json!({"principal": principal, "add": privileges, "remove": []})).await
    }

    /// Undoes [`grant`](Self::grant).
    pub async fn revoke(&self, privileges: &[&str], name: &str, principal: &str) -> Result<()> {
        self.change(name, json!({"principal": principal, "add": [], "remove": privileges})).await
    }

    /// The privileges that were granted on `name` itself, as far as the user may see them.
    pub async fn grants(&self, name: &str) -> Result<Vec<Grant>> {
        let assignments = |name: String| async move {
            let (path, purpose) =
                (["permissions", kind_of(&name)?, &name], format!("see grants on {name}"));
            self.api.list(&Call::new(Method::GET, &path, &purpose), "privilege_assignments").await
        };
        let mut grants = Vec::new();
        for assignment in self.in_any_case(name, assignments).await? {
            let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
            let grant =
                |it| Grant { principal: text(&assignment["principal"]), privilege: text(it) };
            grants.extend(assignment["privileges"].as_array().into_iter().flatten().map(grant));
        }
        grants.sort();
        Ok(grants)
    }

    pub(super) async fn children(&self, parent: Option<&str>) -> Result<Vec<String>> {
        let parts = parent.map(parts).transpose()?.unwrap_or_default();
        let Some(kind) = KINDS.get(parts.len()) else {
            return Err(invalid("a table holds no others; name a catalog or a schema".into()));
        };
        let query: Vec<_> = ["catalog_name", "schema_name"].into_iter().zip(parts).collect();
        let (path, purpose) = ([*kind], format!("list {kind}"));
        let call = Call { query: &query, ..Call::new(Method::GET, &path, &purpose) };
        let items = self.api.list(&call, kind).await?;
        Ok(items.iter().filter_map(|item| Some(item["name"].as_str()?.to_owned())).collect())
    }

    async fn locate_as(&self, name: &str, access: Access) -> Result<Location> {
        let table = self.delta_table(name).await?;
        let is_managed = table["properties"]["delta.feature.catalogManaged"] == "supported";
        if !is_managed && table["table_type"] == "MANAGED" && access == Access::Write {
            let cause = format!(
                "{name} is managed without the feature `catalogManaged`, so only its catalog's own engine may change it"
            );
            return Err(Error::new(
                ErrorKind::Unsupported,
                format!("{cause}; add that feature there"),
            ));
        }
        let request = self.credential_request(
            name,
            [&table["table_id"], &table["storage_location"]],
            access,
        )?;
        let id = request.table_id.clone();
        let files = request.locate().await?;
        if !is_managed {
            return Ok(files);
        }
        Ok(ManagedStore::over(ManagedLog::new(self.api.clone(), table_parts(name)?, id, files)))
    }

    async fn stage_as(&self, name: &str) -> Result<(Location, Vec<(String, String)>)> {
        let parts @ [catalog, schema, own] = table_parts(name)?;
        let path = ["delta", "v1", "catalogs", catalog, "schemas", schema, "staging-tables"];
        let purpose = format!("create {name}");
        let call = Call { body: json!({"name": own}), ..Call::new(Method::POST, &path, &purpose) };
        let staged = self.api.call(&call).await?;
        let request = self.credential_request(
            name,
            [&staged["table-id"], &staged["location"]],
            Access::Write,
        )?;
        let log = ManagedLog::new(
            self.api.clone(),
            parts,
            request.table_id.clone(),
            request.locate().await?,
        );
        Ok((ManagedStore::over(log.staged()), definition::required_properties(&staged)))
    }

    fn credential_request(
        &self,
        name: &str,
        id_and_url: [&Value; 2],
        access: Access,
    ) -> Result<CredentialRequest> {
        let [Some(table_id), Some(url)] = id_and_url.map(|it| it.as_str().map(str::to_owned))
        else {
            return Err(invalid(format!("{name} has no location; register it again")));
        };
        let (api, storage) = (self.api.clone(), self.storage.clone());
        Ok(CredentialRequest { api, storage, name: name.to_owned(), table_id, url, access })
    }

    async fn register_as(&self, name: String, table: &Snapshot) -> Result<()> {
        let ([catalog, schema, own_name], url) = (table_parts(&name)?, table.location().url());
        let body = json!({
            "catalog_name": catalog,
            "schema_name": schema,
            "name": own_name,
            "table_type": "EXTERNAL",
            "data_source_format": "DELTA",
            "storage_location": url.as_str(),
            "columns": columns::of(table),
            "comment": table.metadata().description,
        });
        let purpose = format!("register {name}");
        let call = Call { body, ..Call::new(Method::POST, &["tables"], &purpose) };
        let is_there = |found: Option<Value>| {
            let place = found.as_ref().and_then(|it| it["storage_location"].as_str());
            place.is_some_and(|it| it.trim_end_matches('/') == url.as_str().trim_end_matches('/'))
        };
        let registered = self.send_once(&call, &name, is_there).await;
        let needs = format!(
            "CREATE TABLE on {catalog}.{schema}, or CREATE EXTERNAL TABLE on the table's location"
        );
        self.explained(registered, "register", &name, needs).await
    }

    async fn drop_table(&self, name: &str) -> Result<()> {
        let table = self.delta_table(name).await?;
        let (path, purpose) = (["tables", name], format!("drop {name}"));
        let is_gone =
            |found: Option<Value>| found.is_none_or(|it| it["table_id"] != table["table_id"]);
        self.send_once(&Call::new(Method::DELETE, &path, &purpose), name, is_gone).await
    }

    /// If the reply to `call` is lost, the table that `name` then has may show that it `took_effect`.
    async fn send_once(
        &self,
        call: &Call<'_>,
        name: &str,
        took_effect: impl FnOnce(Option<Value>) -> bool,
    ) -> Result<()> {
        let unknown = match self.api.call(call).await {
            Err(error) if error.kind() == ErrorKind::OutcomeUnknown => error,
            outcome => return outcome.map(drop),
        };
        match self.get("tables", name).await {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(unknown),
            found => took_effect(found.ok()).then_some(()).ok_or(unknown),
        }
    }

    async fn change(&self, name: &str, change: Value) -> Result<()> {
        let change = &change;
        let patch = |name: String| async move {
            let path = ["permissions", kind_of(&name)?, &name];
            let purpose = format!("change grants on {name}");
            let call = Call {
                body: json!({"changes": [change]}),
                // It adds to a set, or takes from one.
                is_repeatable: true,
                ..Call::new(Method::PATCH, &path, &purpose)
            };
            let changed = self.api.call(&call).await.map(drop);
            self.explained(changed, "change grants on", &name, format!("ownership of {name}")).await
        };
        self.in_any_case(name, patch).await
    }

    pub(super) async fn get(&self, kind: &str, name: &str) -> Result<Value> {
        self.api.call(&Call::new(Method::GET, &[kind, name], &format!("find {name}"))).await
    }

    async fn delta_table(&self, name: &str) -> Result<Value> {
        table_parts(name)?;
        let table = self.get("tables", name).await?;
        let [kind, format] = ["table_type", "data_source_format"].map(|key| table[key].as_str());
        let what = match (kind.unwrap_or("unknown"), format.unwrap_or("unknown")) {
            ("EXTERNAL" | "MANAGED", "DELTA") => return Ok(table),
            ("EXTERNAL" | "MANAGED", format) => format!("has the format {format}"),
            (kind, _) => format!("is of the kind {kind}"),
        };
        let remedy = "use another engine, or a Delta table";
        Err(Error::new(ErrorKind::Unsupported, format!("{name} {what}; {remedy}")))
    }

    /// Servers do not say which privilege was missing. The first container that the user cannot
    /// see does, and if there is none it is what the action itself `needs`.
    async fn explained<T>(
        &self,
        outcome: Result<T>,
        verb: &str,
        name: &str,
        needs: String,
    ) -> Result<T> {
        if !outcome.as_ref().is_err_and(is_denial) {
            return outcome;
        }
        let (parts, mut needs) = (parts(name)?, needs);
        let containers = [("catalogs", "USE CATALOG"), ("schemas", "USE SCHEMA")];
        for (depth, (kind, privilege)) in (1..parts.len()).zip(containers) {
            let container = parts[..depth].join(".");
            if self.get(kind, &container).await.as_ref().is_err_and(is_denial) {
                needs = format!("{privilege} on {container}, and {needs}");
                break;
            }
        }
        let message = format!("the catalog does not let you {verb} {name}; ask for {needs}");
        Err(Error::new(ErrorKind::PermissionDenied, message))
    }
}

pub(super) fn parts(name: &str) -> Result<Vec<&str>> {
    let parts: Vec<_> = name.split('.').collect();
    if parts.len() > 3 || parts.contains(&"") {
        return Err(invalid(format!(
            "`{name}` is no name in a catalog; write catalog.schema.table"
        )));
    }
    Ok(parts)
}

fn table_parts(name: &str) -> Result<[&str; 3]> {
    let refusal = |_| invalid(format!("`{name}` is no table's name; write catalog.schema.table"));
    parts(name)?.try_into().map_err(refusal)
}

fn kind_of(name: &str) -> Result<&'static str> {
    Ok(["catalog", "schema", "table"][parts(name)?.len() - 1])
}

pub(super) fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}
