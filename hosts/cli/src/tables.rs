//! Turns a location on the command line into a table of the session.

use std::collections::HashSet;

use futures::future::try_join_all;
use photic::Table;
use photic::host::columns_of_write;
use photic_datafusion::Session;

use crate::error::{Error, Result};
use crate::setup::Setup;
use crate::text::{TextTables, text_file};

/// Names the tables of `--table`, given as names and locations.
pub(crate) async fn register_all(
    session: &Session,
    tables: &[(String, String)],
    setup: &Setup,
) -> Result<()> {
    let mut names = HashSet::new();
    if let Some((name, _)) = tables.iter().find(|(name, _)| !names.insert(name.to_lowercase())) {
        return Err(Error::Usage(format!("two tables are named `{name}`; rename one")));
    }
    let _bar = setup.progress.start();
    let tables = tables.iter().map(|(name, location)| register(session, name, location, setup));
    try_join_all(tables).await.map(drop)
}

async fn register(session: &Session, name: &str, location: &str, setup: &Setup) -> Result<()> {
    let place = setup.locate(location)?;
    let Some(file) = text_file(&place, location, setup) else {
        return Ok(session.register(name, place).await?);
    };
    session.note_location(name, &place);
    TextTables::default().with(name, file).await?.register(session, &setup.progress)
}

/// Names the inputs of `photic write`, given as names and locations, and gives back those that are
/// Delta tables. Text and folders' names are read in the types of the `target`'s columns, or else of
/// an earlier input's.
pub(crate) async fn register_inputs(
    session: &Session,
    inputs: impl Iterator<Item = (&String, &String)>,
    target: Option<&Table>,
    setup: &Setup,
) -> Result<Vec<Table>> {
    let (mut texts, mut tables) = (TextTables::default(), Vec::new());
    let mut known = Vec::new();
    if let Some(target) = target {
        known.extend(target.schema().fields().iter().cloned());
        texts.adopt(target.schema().fields());
    }
    for (name, location) in inputs {
        let place = setup.locate(location)?;
        if let Some(file) = text_file(&place, location, setup) {
            texts = texts.with(name, file).await?;
            continue;
        }
        let open = setup.open.clone().known_columns(known.clone().into());
        let dataset = open.open_dataset(place.clone()).await?;
        session.register_fixed(name, &dataset).await?;
        tables.extend(dataset.as_table().cloned());
        // Columns that no table can have are for the writer to refuse.
        if let Ok(columns) = columns_of_write(&place, None, &dataset.schema(), false) {
            texts.adopt(columns.fields());
            known.extend(columns.fields().iter().cloned());
        }
    }
    texts.register(session, &setup.progress)?;
    Ok(tables)
}
