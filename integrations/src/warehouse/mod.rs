//! A warehouse: a folder whose schemas, tables and views keep their names between runs.
//!
//! ```text
//! lake/_catalog          the names, as a Delta table that any engine can read
//! lake/sales             the table `sales`, where Spark would put it
//! lake/shop.db/orders    the table `shop.orders`
//! lake/sales-2           `sales` again, after the first was dropped or renamed
//! ```
//!
//! A rename moves no file, which no object store could do in one step. And no folder is given to a
//! second table, so a writer that still has a dropped table open cannot commit to its successor.

mod catalog;
mod names;

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use photic::object_store::path::Path;
use photic::{Error, ErrorKind, Location, Result, StorageOptions, WriteOptions};

use self::catalog::Catalog;
pub use self::names::{DEFAULT_SCHEMA, Entry, Name, Names, View};

/// Of a table's name, what its folder's keeps.
const MAX_FOLDER_CHARS: usize = 100;

/// A warehouse, which any number of processes may use at once. Its calls need a tokio runtime.
#[derive(Clone, Debug)]
pub struct Warehouse {
    location: Location,
    catalog: Arc<Catalog>,
    write: WriteOptions,
}

impl Warehouse {
    /// The one at `location`. Nothing is read yet, and a missing one is made by its first change.
    pub fn new(location: Location) -> Self {
        Self { catalog: Catalog::of(&location).into(), location, write: WriteOptions::new() }
    }

    /// Says in the history of its names who changes them.
    #[must_use]
    pub fn with_user(self, user: &str) -> Self {
        Self { write: self.write.user(user), ..self }
    }

    /// Its folder.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// What it has now. It is the same `Arc` for as long as nothing changes.
    pub async fn names(&self) -> Result<Arc<Names>> {
        Ok(self.catalog.newest().await?.map(|(_, names)| names).unwrap_or_default())
    }

    /// Where a table is. An external one is reached with `storage`. None for a view.
    pub fn locate(&self, entry: &Entry, storage: &StorageOptions) -> Result<Option<Location>> {
        Ok(match entry {
            Entry::Managed(folder) => Some(self.folder(folder)),
            Entry::External(url) => Some(Location::parse_with(url, storage)?),
            Entry::View(_) => None,
        })
    }

    /// Adds a schema.
    pub async fn create_schema(&self, schema: &str) -> Result<()> {
        let create = |names: &mut Names| match names.has_schema(schema) {
            true => Err(Error::new(
                ErrorKind::AlreadyExists,
                format!("the schema `{schema}` exists already; write IF NOT EXISTS"),
            )),
            false => Ok(names.schemas.insert(schema.to_owned())),
        };
        self.catalog.change(&self.write, create).await.map(drop)
    }

    /// Drops a schema, with all that is in it if that `cascades`.
    pub async fn drop_schema(&self, schema: &str, cascades: bool) -> Result<()> {
        self.removing(|names| {
            if !names.schemas.remove(schema) {
                return Err(no_schema(schema));
            }
            let inside: Vec<_> = names
                .entries
                .extract_if(.., |name, _| name.schema == schema)
                .map(|it| it.1)
                .collect();
            match inside.is_empty() || cascades {
                true => Ok(inside),
                false => Err(Error::new(
                    ErrorKind::InvalidInput,
                    format!("the schema `{schema}` is not empty; write CASCADE"),
                )),
            }
        })
        .await
    }

    /// Makes a managed table. `write` is to create it at the location that it is given.
    ///
    /// The name appears only once the table is whole. Unless that `replaces` another table, it is an
    /// error if the name is taken by then.
    pub async fn create_table<T, E: From<Error>, Write: Future<Output = Result<T, E>>>(
        &self,
        name: &Name,
        replaces: bool,
        write: impl FnOnce(Location) -> Write,
    ) -> Result<T, E> {
        let (base, nth) = self.reserve(name, replaces).await?;
        let folder = numbered(&base, nth);
        let made = match write(self.folder(&folder)).await {
            Ok(made) => made,
            Err(error) => {
                // The write's own failure is the one to report.
                let _ = self.release(&base, nth).await;
                return Err(error);
            }
        };
        match self.add(name, Entry::Managed(folder.clone()), replaces).await {
            Err(error)
                if matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::NotFound) =>
            {
                self.delete(&folder).await?;
                Err(error.into())
            }
            outcome => Ok(outcome.map(|()| made)?),
        }
    }

    /// Gives `entry` a name. It may take that from another of its kind only if it `replaces` that.
    pub async fn add(&self, name: &Name, entry: Entry, replaces: bool) -> Result<()> {
        self.removing(|names| {
            check_free(names, name, replaces.then_some(matches!(entry, Entry::View(_))))?;
            Ok(names.entries.insert(name.clone(), entry.clone()).into_iter().collect())
        })
        .await
    }

    /// Drops a table, or a view if it `is_view`.
    pub async fn drop(&self, name: &Name, is_view: bool) -> Result<()> {
        self.removing(|names| {
            let entry =
                names.entries.remove(name).filter(|it| matches!(it, Entry::View(_)) == is_view);
            Ok(vec![entry.ok_or_else(|| no_entry(name))?])
        })
        .await
    }

    /// Gives a table or a view another name, in any schema.
    pub async fn rename(&self, from: &Name, to: &Name) -> Result<()> {
        let rename = |names: &mut Names| {
            let entry = names.entries.remove(from).ok_or_else(|| no_entry(from))?;
            check_free(names, to, None).map(|()| drop(names.entries.insert(to.clone(), entry)))
        };
        self.catalog.change(&self.write, rename).await
    }

    /// Commits `change`, and then deletes the managed tables among the entries that it gives.
    async fn removing(&self, change: impl Fn(&mut Names) -> Result<Vec<Entry>>) -> Result<()> {
        let unused = |names: &mut Names| {
            let managed = change(names)?
                .into_iter()
                .filter_map(|it| if let Entry::Managed(folder) = it { Some(folder) } else { None });
            let is_unused = |folder: &String| {
                let own = self.folder(folder);
                let is_in_it = |it: &Entry| matches!(it, Entry::External(url) if holds(&own, url));
                !names.entries.values().any(is_in_it)
            };
            Ok(managed.filter(is_unused).collect::<Vec<_>>())
        };
        for folder in self.catalog.change(&self.write, unused).await? {
            self.delete(&folder).await?;
        }
        Ok(())
    }

    /// An empty folder that no other table has had, or will have, as its base name and its number.
    async fn reserve(&self, name: &Name, replaces: bool) -> Result<(String, u64)> {
        let plain = |name: &str| {
            let kept = name
                .chars()
                .take(MAX_FOLDER_CHARS)
                .map(|it| if it.is_ascii_alphanumeric() { it } else { '_' });
            // A name that starts with `_` is hidden.
            name.starts_with(|it: char| !it.is_ascii_alphanumeric())
                .then_some('t')
                .into_iter()
                .chain(kept)
                .collect::<String>()
        };
        let base = match name.schema() {
            DEFAULT_SCHEMA => format!("{:t<1}", plain(name.own())),
            schema => format!("{:t<1}.db/{:t<1}", plain(schema), plain(name.own())),
        };
        loop {
            let count = |names: &mut Names| {
                check_free(names, name, replaces.then_some(false))?;
                Ok(*names.folders.entry(base.clone()).and_modify(|uses| *uses += 1).or_insert(1))
            };
            let nth = self.catalog.change(&self.write, count).await?;
            // The user may have put something there.
            if self.is_empty(&numbered(&base, nth)).await? {
                return Ok((base, nth));
            }
        }
    }

    /// Gives back a folder in which no table was made, so that the next attempt gets the same one.
    async fn release(&self, base: &str, nth: u64) -> Result<()> {
        let uncount = |names: &mut Names| {
            names
                .folders
                .get_mut(base)
                .filter(|uses| **uses == nth)
                .into_iter()
                .for_each(|it| *it -= 1);
            Ok(())
        };
        match self.is_empty(&numbered(base, nth)).await? {
            true => self.catalog.change(&self.write, uncount).await,
            false => Ok(()),
        }
    }

    async fn is_empty(&self, folder: &str) -> Result<bool> {
        let place = self.folder(folder);
        if place.disk_path(place.root()).is_some_and(|it| it.is_file()) {
            return Ok(false);
        }
        let first = place.store().list(Some(place.root())).try_next().await;
        Ok(first.map_err(|it| failed(&place, &it))?.is_none())
    }

    async fn delete(&self, folder: &str) -> Result<()> {
        let place = self.folder(folder);
        // A listing would follow a link out of the folder.
        if let Some(path) = place.disk_path(place.root()) {
            let removed = tokio::task::spawn_blocking(|| std::fs::remove_dir_all(path)).await;
            return match removed.map_err(|it| failed(&place, &it))? {
                Err(cause) if cause.kind() != std::io::ErrorKind::NotFound => {
                    Err(failed(&place, &cause))
                }
                _ => Ok(()),
            };
        }
        let files = place.store().list(Some(place.root())).map_ok(|file| file.location).boxed();
        place
            .store()
            .delete_stream(files)
            .try_for_each(async |_| Ok(()))
            .await
            .map_err(|it| failed(&place, &it))
    }

    fn folder(&self, folder: &str) -> Location {
        self.location.at(self.location.root().parts().chain(Path::from(folder).parts()).collect())
    }
}

/// Whether `url` is in `folder`, by whichever links either is reached.
fn holds(folder: &Location, url: &str) -> bool {
    match url.starts_with("file:").then(|| Location::parse(url)) {
        Some(Ok(other)) => folder.holds(&other),
        _ => format!("{url}/").starts_with(&format!("{}/", folder.url())),
    }
}

fn numbered(base: &str, nth: u64) -> String {
    if nth == 1 { base.to_owned() } else { format!("{base}-{nth}") }
}

/// `replaced` says whether a view or a table may be there, if either may.
fn check_free(names: &Names, name: &Name, replaced: Option<bool>) -> Result<()> {
    match names.entries.get(name).map(|it| matches!(it, Entry::View(_))) {
        _ if !names.has_schema(name.schema()) => Err(no_schema(name.schema())),
        Some(is_view) if replaced != Some(is_view) => {
            let noun = if is_view { "view" } else { "table" };
            Err(Error::new(
                ErrorKind::AlreadyExists,
                format!("there is a {noun} `{name}` already; drop it, or choose another name"),
            ))
        }
        _ => Ok(()),
    }
}

fn no_schema(schema: &str) -> Error {
    Error::new(
        ErrorKind::NotFound,
        format!("there is no schema `{schema}`; SHOW SCHEMAS lists those there are"),
    )
}

fn no_entry(name: &Name) -> Error {
    Error::new(
        ErrorKind::NotFound,
        format!("table '{name}' not found; SHOW TABLES lists those there are"),
    )
}

fn failed(folder: &Location, cause: &dyn std::error::Error) -> Error {
    let cause = format!("{folder} is no table's now, but cannot be listed or emptied: {cause}");
    Error::new(ErrorKind::Storage, format!("{cause}; check your access, and delete it yourself"))
}
