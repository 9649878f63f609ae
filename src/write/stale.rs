//! Finds the version that an overwrite's rows were computed from.

use crate::{Error, ErrorKind, Result, Table};

impl Table {
    /// This table at the oldest of its versions among `sources`, or None if it is not among them.
    ///
    /// An overwrite of the result with [`input_reads_table`](crate::WriteOptions::input_reads_table)
    /// conflicts with the commits that rows computed from `sources` have not seen.
    pub async fn version_behind(&self, sources: &[Table]) -> Result<Option<Table>> {
        let id = |table: &Table| table.snapshot().metadata().id.clone();
        let mut oldest: Option<&Table> = None;
        for source in sources.iter().filter(|source| id(source) == id(self)) {
            // A copy of the folder has the table's id, but none of its later commits.
            let mut latest = source.clone();
            if source.version() < self.version()
                && let Err(error) = latest.refresh().await
                && error.kind() != ErrorKind::NotFound
            {
                return Err(error);
            }
            if latest.version() >= self.version()
                && oldest.is_none_or(|it| source.version() < it.version())
            {
                oldest = Some(source);
            }
        }
        let Some(read) = oldest.filter(|read| read.version() < self.version()) else {
            return Ok(oldest.map(|_| self.clone()));
        };
        match self.at_version(read.version()).await {
            Ok(then) if then.schema() == self.schema() => Ok(Some(then)),
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => {
                let (location, version) = (self.snapshot().location(), read.version());
                let cause = format!(
                    "{location} has changed since the rows were read from its version {version}"
                );
                Err(Error::new(ErrorKind::Conflict, format!("{cause}; compute them again")))
            }
        }
    }
}
