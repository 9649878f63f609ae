//! Chooses the Parquet files in a folder.

use futures::{StreamExt, TryStreamExt, stream};
use object_store::{ObjectMeta, ObjectStoreExt};
use photic_store::Location;

use super::sink_log::{self, is_hidden};
use crate::error::Fault;
use crate::listing::FOOTERS_AHEAD;
use crate::{Error, Result};

/// How the name of a Parquet file usually ends.
const EXTENSIONS: [&str; 3] = ["parquet", "parq", "pq"];

/// How a Parquet file starts, and one whose footer is encrypted.
const MAGIC: [&[u8]; 2] = [b"PAR1", b"PARE"];
const MAGIC_BYTES: u64 = 4;

/// The file at `location`, or else the Parquet files under it, by name.
pub async fn parquet_files(location: &Location) -> Result<Vec<ObjectMeta>> {
    let (store, root) = (location.store(), location.root());
    if let Ok(file) = store.head(root).await {
        return Ok(vec![file]);
    }
    let listed = store.list(Some(root)).try_collect().await;
    let all: Vec<ObjectMeta> =
        listed.map_err(|cause| Fault::from(cause).in_file(&location.to_string()))?;
    for file in &all {
        if file.location.parts().any(|part| part.as_ref() == "_delta_log") {
            let table = file.location.parts().take_while(|part| part.as_ref() != "_delta_log");
            let table = location.describe(&table.collect());
            return Err(Error::HoldsTable { location: location.to_string(), table });
        }
    }
    let mut files = sink_log::without_uncommitted(location, all).await?;
    files.retain(|file| !is_hidden(&file.location, root));
    files.sort_unstable_by(|a, b| a.location.cmp(&b.location));
    let files = parquet_among(location, files).await?;
    if files.is_empty() {
        return Err(Error::NoFiles { location: location.to_string() });
    }
    Ok(files)
}

fn is_named_parquet(file: &ObjectMeta) -> bool {
    let extension = file.location.extension().unwrap_or_default();
    EXTENSIONS.iter().any(|known| known.eq_ignore_ascii_case(extension))
}

/// Hive and Impala give their files no extension or an odd one, so first bytes decide for those.
async fn parquet_among(location: &Location, files: Vec<ObjectMeta>) -> Result<Vec<ObjectMeta>> {
    let checks = stream::iter(files).map(|file| if_parquet(location, file));
    let files: Vec<_> = checks.buffered(FOOTERS_AHEAD).try_collect().await?;
    let files: Vec<_> = files.into_iter().flatten().collect();
    // Beside `a.parquet`, `a.parquet.bak` may as well be a copy as more rows.
    let is_odd =
        |file: &&ObjectMeta| file.location.extension().is_some() && !is_named_parquet(file);
    if let Some(odd) = files.iter().find(is_odd).filter(|_| files.iter().any(is_named_parquet)) {
        return Err(Error::UnfitFile {
            file: location.describe(&odd.location),
            cause: "is Parquet, but is not named like the other files".into(),
            remedy: "end its name with .parquet to read it, or start it with _ to leave it out",
        });
    }
    Ok(files)
}

async fn if_parquet(location: &Location, file: ObjectMeta) -> Result<Option<ObjectMeta>> {
    if is_named_parquet(&file) {
        return Ok(Some(file));
    }
    if file.size < MAGIC_BYTES {
        return Ok(None);
    }
    let start = location.store().get_range(&file.location, 0..MAGIC_BYTES).await;
    let start = start.map_err(|it| Fault::from(it).in_file(&location.describe(&file.location)))?;
    Ok(MAGIC.contains(&&start[..]).then_some(file))
}
