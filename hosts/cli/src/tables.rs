//! Turns a location on the command line into a table of the session.

use photic::Table;
use photic::arrow::datatypes::Fields;
use photic_datafusion::Session;

use crate::Result;
use crate::setup::Setup;
use crate::text::TextFile;

/// Names a table for `photic sql`.
pub(crate) async fn register(
    session: &Session,
    name: &str,
    location: &str,
    setup: &Setup,
) -> Result<()> {
    let place = setup.locate(location)?;
    match TextFile::at(&place, location) {
        Some(file) => file.register(session, name, Fields::empty()).await,
        None => Ok(session.register(name, place).await?),
    }
}

/// Names an input of `photic write`, and gives it back if it is a Delta table. Text is read in the
/// types of the `target`'s columns.
pub(crate) async fn register_input(
    session: &Session,
    name: &str,
    location: &str,
    target: Option<&Table>,
    setup: &Setup,
) -> Result<Option<Table>> {
    let place = setup.locate(location)?;
    if let Some(file) = TextFile::at(&place, location) {
        let known = target.map(|table| table.schema().fields().clone()).unwrap_or_default();
        return file.register(session, name, known).await.map(|()| None);
    }
    let dataset = setup.open.open_dataset(place).await?;
    session.register_fixed(name, &dataset).await?;
    Ok(dataset.as_table().cloned())
}
