//! Names of three parts, which are Unity Catalog's.
//!
//! Each statement asks the server anew and keeps the table to itself, so a grant that is revoked
//! holds from the next statement on.

use datafusion::sql::sqlparser::ast::ObjectName;
use photic::{Location, Table};
use photic_integrations::unity::{Access, Catalog};

use super::error::Error;
use super::session::Session;
use super::syntax::build::PRIVATE;

impl Session {
    /// Looks up each `catalog.schema.table` in `catalog`, and runs `GRANT` and the like on it.
    #[must_use]
    pub fn with_catalog(self, catalog: Catalog) -> Self {
        Self { catalog: Some(catalog), ..self }
    }

    /// [`locate`](Self::locate), which also takes the name of one of the catalog's tables.
    pub async fn locate_table(&self, table: &str, access: Access) -> Result<Location, Error> {
        match self.catalog.as_ref().filter(|_| Catalog::is_table_name(table)) {
            Some(catalog) => Ok(catalog.locate(table, access).await?),
            None => self.locate(table),
        }
    }
}

/// The table of this name, if the name is one for the catalog to keep.
pub(super) async fn open_to_read(
    name: &ObjectName,
    session: &Session,
) -> Result<Option<Table>, Error> {
    let Some((catalog, full_name)) = remote(name, session) else { return Ok(None) };
    Ok(Some(session.opener().open(catalog.locate(&full_name, Access::Read).await?).await?))
}

/// Whether the name is one for the catalog to keep.
pub(super) fn has_name(name: &ObjectName, session: &Session) -> bool {
    remote(name, session).is_some()
}

/// Refuses two names that differ in case and are not those of one table. A statement knows its
/// tables by their names in lower case, so it would take the two for one.
pub(super) async fn check_same_table(
    one: &str,
    other: &str,
    session: &Session,
) -> Result<(), Error> {
    let Some(catalog) = session.catalog.as_ref().filter(|_| one != other) else { return Ok(()) };
    // It may be no table's name, but that of a struct's field.
    if let Ok(one) = catalog.spelling(one).await
        && let Ok(other) = catalog.spelling(other).await
        && one != other
        && (exists(catalog, &one).await || exists(catalog, &other).await)
    {
        let cause = format!("{one} and {other} differ only in case");
        return Err(Error::invalid(format!("{cause}; copy one to a table of another name first")));
    }
    Ok(())
}

async fn exists(catalog: &Catalog, name: &str) -> bool {
    catalog.has_table(name).await.unwrap_or(false)
}

/// The place of a new managed table, and the properties that it must have.
pub(super) async fn stage(
    name: &ObjectName,
    session: &Session,
) -> Result<(Location, Vec<(String, String)>), Error> {
    let (catalog, full_name) = remote(name, session).expect("the name is the catalog's");
    Ok(catalog.stage(&full_name).await?)
}

pub(super) async fn register(
    name: &ObjectName,
    table: &Table,
    session: &Session,
) -> Result<(), Error> {
    let Some((catalog, full_name)) = remote(name, session) else { return Ok(()) };
    catalog.register(&full_name, table).await.map_err(|error| {
        let location = table.snapshot().location();
        let remedy = format!("then register the table at {location} by its LOCATION alone");
        photic::Error::new(error.kind(), format!("{error}, {remedy}")).into()
    })
}

pub(super) fn remote<'a>(name: &ObjectName, session: &'a Session) -> Option<(&'a Catalog, String)> {
    let parts: Vec<_> = name.0.iter().filter_map(|part| Some(&*part.as_ident()?.value)).collect();
    let catalog = session.catalog.as_ref()?;
    let is_ours = parts.len() == 3 && is_remote(&parts[0].to_lowercase(), session);
    is_ours.then(|| (catalog, parts.join(".")))
}

pub(super) fn is_remote(catalog: &str, session: &Session) -> bool {
    catalog != PRIVATE && session.context.catalog(catalog).is_none()
}
