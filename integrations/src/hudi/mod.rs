//! UniForm: a Hudi timeline, of table version 8, over a Delta table's own Parquet files.
//!
//! ```text
//! .hoodie/hoodie.properties             without it, readers find no table
//! .hoodie/timeline/I_C.commit           a version that adds the files of instant I, and ended at C
//! .hoodie/timeline/I_C.replacecommit    one that also removes files
//! .hoodie/.aux/delta-version            the last version that is known to be converted
//! .hoodie/.temp/instants/I              reserves I
//! ```
//!
//! Versions are converted in order. A version gives the same file whoever converts it, so writers
//! may race. Where one cannot be converted, the table is withdrawn: a reader then fails, and is not stale.

mod commit;
mod schema;

use std::collections::BTreeSet;

use photic::object_store::path::Path;
use photic::object_store::{Error as StoreError, ObjectStoreExt};
use photic::txlog::HudiInstant;
use photic::{Snapshot, Version};

use crate::fault::Fault;

/// Gives Hudi's readers the rows of `table` or of a later version, or else none.
pub(crate) async fn follow(table: &Snapshot) -> Result<(), Fault> {
    if !table.metadata().wants_hudi_timeline() {
        return Ok(());
    }
    let Err(cause) = convert(table).await else { return Ok(()) };
    HudiInstant::withdraw(table.log()).await?;
    let (version, location) = (table.version(), table.location());
    Err(format!("Hudi cannot read version {version} of {location}: {cause}").into())
}

async fn convert(table: &Snapshot) -> Result<(), Fault> {
    let (log, store) = (table.log(), table.location().store());
    catch_up(table).await?;
    let properties = HudiInstant::properties_path(log);
    match store.head(&properties).await {
        Err(StoreError::NotFound { .. }) => {
            store.put(&properties, properties_of(table).into()).await?
        }
        found => return Ok(found.map(drop)?),
    };
    // The writer of a later version may have withdrawn the table just before.
    match table.refresh().await? {
        newest if newest.metadata().wants_hudi_timeline() => catch_up(&newest).await,
        _ => Ok(HudiInstant::withdraw(log).await?),
    }
}

async fn catch_up(table: &Snapshot) -> Result<(), Fault> {
    let (log, store) = (table.log(), table.location().store());
    let (pointer, done) =
        (HudiInstant::progress_path(log), HudiInstant::converted_version(log).await?);
    let (first, mut before) = match done {
        Some(done) if done >= table.version() => return Ok(()),
        Some(done) => (done + 1, paths(&log.at_version(done).await?).await?),
        None => {
            commit::start_timeline(table).await?;
            (first_version(table).await?, BTreeSet::new())
        }
    };
    for version in first..=table.version() {
        let next = if version == table.version() {
            table.clone()
        } else {
            log.at_version(version).await?
        };
        if next.metadata().wants_hudi_timeline() {
            commit::publish(&next, &before).await?;
            before = paths(&next).await?;
            store.put(&pointer, version.to_string().into()).await?;
        }
    }
    Ok(())
}

/// The version that turned Hudi on, before which the table had no files.
async fn first_version(table: &Snapshot) -> Result<Version, Fault> {
    for version in (0..table.version()).rev() {
        if !table.log().at_version(version).await?.metadata().wants_hudi_timeline() {
            return Ok(version + 1);
        }
    }
    Ok(0)
}

async fn paths(table: &Snapshot) -> Result<BTreeSet<Path>, Fault> {
    let files = table.files().await?;
    Ok((0..files.len()).map(|file| files.path(file)).collect::<Result<_, _>>()?)
}

/// The names of columns need no escapes, since they are also Avro's.
fn properties_of(table: &Snapshot) -> String {
    let (generator, partitions) = match table.partition_columns() {
        [] => ("Nonpartitioned", String::new()),
        columns => (
            if columns.len() == 1 { "Simple" } else { "Complex" },
            format!("hoodie.table.partition.fields={}\n", columns.join(",")),
        ),
    };
    let id: String = table.metadata().id.chars().filter(char::is_ascii_alphanumeric).collect();
    format!(
        "hoodie.table.name=delta_{id}\n\
         hoodie.table.type=COPY_ON_WRITE\n\
         hoodie.table.version=8\n\
         hoodie.table.base.file.format=PARQUET\n\
         hoodie.table.timeline.timezone=UTC\n\
         hoodie.timeline.layout.version=2\n\
         hoodie.timeline.path=timeline\n\
         hoodie.populate.meta.fields=false\n\
         hoodie.datasource.write.hive_style_partitioning=true\n\
         hoodie.datasource.write.partitionpath.urlencode=true\n\
         hoodie.datasource.write.drop.partition.columns=false\n\
         hoodie.table.keygenerator.class=org.apache.hudi.keygen.{generator}KeyGenerator\n\
         {partitions}"
    )
}
