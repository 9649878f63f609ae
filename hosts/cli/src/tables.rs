//! Names the tables of `--table`.

use std::collections::HashSet;

use futures::future::try_join_all;
use photic_datafusion::Session;

use crate::error::{Error, Result};
use crate::setup::Setup;

/// `tables` are names and locations.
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
    let register = async |(name, location): &(String, String)| {
        Ok::<_, Error>(session.register(name, setup.locate(location)?).await?)
    };
    try_join_all(tables.iter().map(register)).await.map(drop)
}
