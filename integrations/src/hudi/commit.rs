//! One Delta version as a completed instant of the timeline.

use std::collections::{BTreeMap, BTreeSet};
use std::time::UNIX_EPOCH;

use apache_avro::types::Value as Avro;
use apache_avro::{Schema, Writer};
use photic::Snapshot;
use photic::arrow::array::Array;
use photic::object_store::ObjectStoreExt;
use photic::object_store::path::Path;
use photic::txlog::HudiInstant;
use serde_json::{Value, json};

use super::schema;
use crate::fault::Fault;

/// Lists, by the path of their partition.
type ByPartition = BTreeMap<String, Vec<Avro>>;

/// Readers take a file from before the first instant for one whose commit has been archived. That must not
/// befall what a killed writer has left, so the timeline starts with an empty commit in 1970.
pub(super) async fn start_timeline(table: &Snapshot) -> Result<(), Fault> {
    let instant = HudiInstant::at(1);
    complete(table, [&instant, &instant], ByPartition::new(), ByPartition::new()).await
}

/// Writes the instant that leads from the data files `before` to those of `table`.
pub(super) async fn publish(table: &Snapshot, before: &BTreeSet<Path>) -> Result<(), Fault> {
    let (files, store) = (table.files().await?, table.location().store());
    let (mut gone, mut instants) = (before.clone(), BTreeSet::new());
    let (mut written, mut replaced) = (ByPartition::new(), ByPartition::new());
    for file in 0..files.len() {
        let path = files.path(file)?;
        if files.has_deletion_vector(file) {
            return Err(foreign(table, &path));
        } else if gone.remove(&path) {
            continue;
        }
        let (partition, id, instant) = parts(table, &path)?;
        let rows = files.row_counts().is_valid(file).then(|| files.row_counts().value(file));
        let relative = [&*partition, path.filename().unwrap_or_default()].join("/");
        let text = |it: &str| some(Avro::String(it.into()));
        let numbers =
            [rows.unwrap_or(0), files.size(file).cast_signed()].map(|it| some(Avro::Long(it)));
        let texts = [id, relative.trim_start_matches('/'), &partition].map(text);
        let statistics =
            STATISTICS.map(str::to_owned).into_iter().zip(texts.into_iter().chain(numbers));
        instants.insert(instant.to_owned());
        written.entry(partition).or_default().push(Avro::Record(statistics.collect()));
    }
    for path in &gone {
        let (partition, id, _) = parts(table, path)?;
        replaced.entry(partition).or_default().push(Avro::String(id.into()));
    }

    let commit = table.history(Some(1)).await?.pop().ok_or("its commit is gone")?;
    let millis = i64::try_from(commit.timestamp().duration_since(UNIX_EPOCH)?.as_millis())?;
    let instant = match (instants.pop_first(), instants.is_empty()) {
        (Some(instant), true) => instant,
        (None, _) => {
            HudiInstant::reserve(table.log(), millis, &format!("version {}", table.version()))
                .await?
        }
        _ => {
            return Err(
                "one commit has the files of several instants; copy the rows to a new table".into(),
            );
        }
    };
    for partition in written.keys() {
        // Hudi's Java reader knows a partition by this file.
        let depth = table.partition_columns().len();
        let marker =
            Path::parse(format!("{}/{partition}", table.location().root()).trim_end_matches('/'))?;
        let text = format!("commitTime={instant}\npartitionDepth={depth}\n");
        if !before.iter().any(|file| file.prefix_matches(&marker)) {
            store.put(&marker.join(".hoodie_partition_metadata"), text.into()).await?;
        }
    }
    complete(table, [&instant, &HudiInstant::at(millis).max(instant.clone())], written, replaced)
        .await
}

async fn complete(
    table: &Snapshot,
    [instant, end]: [&str; 2],
    written: ByPartition,
    replaced: ByPartition,
) -> Result<(), Fault> {
    let action = if replaced.is_empty() { "commit" } else { "replacecommit" };
    let path =
        HudiInstant::folder(table.log()).join("timeline").join(format!("{instant}_{end}.{action}"));
    table.location().store().put(&path, encode(table, written, replaced)?.into()).await?;
    Ok(())
}

/// A data file's partition, id and instant.
fn parts<'a>(table: &Snapshot, file: &'a Path) -> Result<(String, &'a str, &'a str), Fault> {
    let folders = file.prefix_match(table.location().root()).map(Vec::from_iter);
    let (Some(folders), Some((id, instant))) = (folders, HudiInstant::split(file)) else {
        return Err(foreign(table, file));
    };
    let folders: Vec<&str> = folders[..folders.len() - 1].iter().map(AsRef::as_ref).collect();
    Ok((folders.join("/"), id, instant))
}

fn foreign(table: &Snapshot, file: &Path) -> Fault {
    let file = table.location().describe(file);
    format!(
        "another engine wrote {file} in a way that Hudi would misread; copy the rows to a new table"
    )
    .into()
}

/// The fields of a written file's record: three strings and two numbers.
const STATISTICS: [&str; 5] = ["fileId", "path", "partitionPath", "numWrites", "fileSizeInBytes"];

fn encode(table: &Snapshot, written: ByPartition, replaced: ByPartition) -> Result<Vec<u8>, Fault> {
    let optional =
        |name: &str, of: Value| json!({"name": name, "type": ["null", of], "default": null});
    let lists = |of: Value| json!({"type": "map", "values": {"type": "array", "items": of}});
    let map = |lists: ByPartition| {
        Avro::Map(lists.into_iter().map(|(key, it)| (key, Avro::Array(it))).collect())
    };
    let types = ["string", "string", "string", "long", "long"];
    let statistics: Value =
        STATISTICS.into_iter().zip(types).map(|(name, of)| optional(name, of.into())).collect();
    let statistics = json!({"type": "record", "name": "HoodieWriteStat", "fields": statistics});
    let columns =
        ("schema".to_owned(), Avro::String(schema::of(table.schema().fields())?.to_string()));

    let (name, operation) = match replaced.is_empty() {
        true => ("HoodieCommitMetadata", "BULK_INSERT"),
        false => ("HoodieReplaceCommitMetadata", "INSERT_OVERWRITE"),
    };
    let mut members = vec![
        ("partitionToWriteStats", lists(statistics), map(written)),
        ("extraMetadata", json!({"type": "map", "values": "string"}), Avro::Map([columns].into())),
        ("operationType", "string".into(), Avro::String(operation.into())),
    ];
    if !replaced.is_empty() {
        members.push(("partitionToReplaceFileIds", lists("string".into()), map(replaced)));
    }
    let (fields, values): (Vec<_>, Vec<_>) = members
        .into_iter()
        .map(|(name, of, value)| (optional(name, of), (name.to_owned(), some(value))))
        .unzip();
    let schema = json!({"type": "record", "namespace": "org.apache.hudi.avro.model", "name": name, "fields": fields});
    let schema = Schema::parse(schema)?;
    let mut writer = Writer::new(&schema, Vec::new())?;
    writer.append_value(Avro::Record(values))?;
    Ok(writer.into_inner()?)
}

fn some(value: Avro) -> Avro {
    Avro::Union(1, Box::new(value))
}
