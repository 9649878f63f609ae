//! UniForm: Iceberg metadata, of format 2, over a Delta table's own Parquet files.
//!
//! ```text
//! metadata/version-hint.text     the newest N
//! metadata/vN.metadata.json      Delta's version N, with the snapshots that led to it
//! metadata/list-*.avro           a snapshot's manifests
//! metadata/files-*.avro          each with some of its data files
//! metadata/withdrawn.json        the last metadata that was withdrawn, to carry on from
//! ```
//!
//! Iceberg's Java reader finds the newest N by counting up from the one that it has, or by listing
//! the folder if there is no hint. So the numbers must have no gap, and must end at the table's
//! present rows. Versions are converted in order, each by whichever writer first creates its file.
//! Where that cannot be done, the older files are withdrawn: a reader then fails, and is not stale.

mod avro;
mod folder;
mod list;
mod manifest;
mod metadata;
mod new_metadata;
mod partition_spec;
mod schema;
mod snapshot;
mod values;

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use photic::{CommitHook, HookFuture, Snapshot, Table, Version};

use self::folder::{Folder, WITHDRAWN, file_name, metadata_name};
use self::list::Listed;
use self::metadata::TableMetadata;
use crate::fault::Fault;

/// How often a conversion goes on to a version that was committed meanwhile. After that the
/// version's own writer is left to it.
const ROUNDS: usize = 3;

/// The most versions that one commit converts, each of which costs a read of the table's files.
const MAX_BACKLOG: Version = 100;

/// Unused metadata is looked for at every so many versions.
const SWEEP_INTERVAL: Version = 100;

/// It is deleted at this age: VACUUM's default, after which its data files may be gone too.
const UNUSED_LIFE: Duration = Duration::from_hours(7 * 24);

/// Converts each commit to a table whose `delta.universalFormat.enabledFormats` has `iceberg` or `hudi`.
///
/// ```
/// # use std::sync::Arc;
/// # use photic_integrations::{iceberg::UniForm, photic::WriteOptions};
/// let options = WriteOptions::new().after_commit(Arc::new(UniForm::new()));
/// ```
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct UniForm {}

impl UniForm {
    /// A hook for [`photic::WriteOptions::after_commit`].
    pub fn new() -> Self {
        Self {}
    }
}

impl CommitHook for UniForm {
    fn committed<'a>(&'a self, table: &'a Table) -> HookFuture<'a> {
        Box::pin(async {
            let (iceberg, hudi) = futures::join!(
                follow(table.snapshot().clone()),
                crate::hudi::follow(table.snapshot())
            );
            iceberg.and(hudi)
        })
    }

    fn writes_iceberg_metadata(&self) -> bool {
        true
    }
}

/// Gives Iceberg's readers the rows of `table` or of a later version, or else none.
async fn follow(mut table: Snapshot) -> Result<(), Fault> {
    let mut rounds = 0;
    while table.metadata().wants_iceberg_metadata() {
        let converted = convert(&table).await;
        converted.map_err(|cause| unconverted(&table, cause, "the next write tries again"))?;
        // The writer of a later version may have withdrawn the metadata before ours was there.
        let newest = table.refresh().await?;
        rounds += 1;
        let is_left = rounds >= ROUNDS && newest.metadata().wants_iceberg_metadata();
        if is_left || newest.version() == table.version() {
            return Ok(());
        }
        table = newest;
    }
    let mut features = table.protocol().writer_features.iter().flatten();
    let may_have_had_it = features.any(|feature| feature == "icebergCompatV2");
    if may_have_had_it && withdraw(&table).await? {
        let remedy = "set delta.universalFormat.enabledFormats to have it";
        return Err(unconverted(&table, "UniForm is off".into(), remedy));
    }
    Ok(())
}

fn unconverted(table: &Snapshot, cause: Fault, remedy: &str) -> Fault {
    let (version, location) = (table.version(), table.location());
    format!("version {version} of {location} has no Iceberg metadata: {cause}; {remedy}").into()
}

async fn convert(table: &Snapshot) -> Result<(), Fault> {
    let folder = Folder::of(table.location());
    // Whatever stops this, the older versions must go. A lasting fault is then met again.
    if let Ok(true) = catch_up(&folder, table).await {
        return Ok(());
    }
    withdraw(table).await?;
    let earlier = folder.get(WITHDRAWN).await?.and_then(|text| TableMetadata::parse(&text, table));
    if earlier.as_ref().is_none_or(|it| it.version() < table.version()) {
        publish(&folder, table, earlier.as_ref()).await?;
    }
    let Some((newest, _)) = folder.newest().await? else { return Ok(()) };
    folder.point_at(newest).await
}

/// Converts each version since the last that was. False if no short run of them leads to `table`.
async fn catch_up(folder: &Folder<'_>, table: &Snapshot) -> Result<bool, Fault> {
    let newest = folder.newest().await?.and_then(|(number, text)| own(number, &text, table));
    let Some(mut newest) = newest.filter(|it| it.version() + MAX_BACKLOG >= table.version()) else {
        return Ok(false);
    };
    let (first, version) = (newest.version(), table.version());
    if first < version && newest.snapshots.len() == 1 {
        // Its history starts here, so any older files may lie behind a gap.
        folder.remove_stranded(first).await?;
    }
    for missed in first + 1..version {
        let missed = table.log().at_version(missed).await?;
        if !missed.metadata().wants_iceberg_metadata() {
            return Ok(false);
        }
        newest = publish(folder, &missed, Some(&newest)).await?;
    }
    if first < version {
        newest = publish(folder, table, Some(&newest)).await?;
    }
    folder.point_at(newest.version()).await?;
    if first / SWEEP_INTERVAL < version / SWEEP_INTERVAL {
        // What stays is found again.
        let _ = sweep(folder, &newest).await;
    }
    Ok(true)
}

/// Writes the metadata of one version, and returns it, or that of a writer who came first.
async fn publish(
    folder: &Folder<'_>,
    table: &Snapshot,
    earlier: Option<&TableMetadata>,
) -> Result<TableMetadata, Fault> {
    let name = metadata_name(table.version());
    let text = snapshot::convert(folder, table, earlier).await?.to_string();
    let stored = folder.put_if_absent(&name, text.into()).await?;
    let stored = stored.and_then(|text| own(table.version(), &text, table));
    stored.ok_or_else(|| format!("something else has the name {}", folder.describe(&name)).into())
}

/// The metadata in the file with this `number`, if it is a conversion of that version of `table`.
fn own(number: Version, text: &[u8], table: &Snapshot) -> Option<TableMetadata> {
    TableMetadata::parse(text, table).filter(|metadata| metadata.version() == number)
}

/// Deletes the metadata from before the version of `table`. Returns whether there was any.
async fn withdraw(table: &Snapshot) -> Result<bool, Fault> {
    let folder = Folder::of(table.location());
    let Some((number, text)) = folder.newest().await? else { return Ok(false) };
    if own(number, &text, table).is_some() {
        // A full disk must not stop the deletion.
        let _ = folder.put(WITHDRAWN, text).await;
        return folder.remove_before(table.version()).await;
    }
    // It is damaged, or another program's or another table's. Readers would count up into it.
    Ok(table.metadata().wants_iceberg_metadata() && folder.remove_before(Version::MAX).await?)
}

async fn sweep(folder: &Folder<'_>, newest: &TableMetadata) -> Result<(), Fault> {
    let mut in_use = HashSet::new();
    for snapshot in &newest.snapshots {
        let listed = Listed::read_all(folder, &snapshot.manifest_list).await?;
        in_use.extend(listed.iter().flatten().map(|it| it.file_name().to_owned()));
        in_use.insert(file_name(&snapshot.manifest_list).to_owned());
        in_use.insert(metadata_name(snapshot.version()));
    }
    folder.sweep(SystemTime::now() - UNUSED_LIFE, &in_use).await
}
