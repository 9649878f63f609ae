//! Tables of every type, and a reader that asks for all that their log holds.

use photic_txlog::{Log, Result};
use serde_json::{Value, json};

use crate::{IO, folder};

/// Each is also the name of a column.
pub const TYPES: [&str; 14] = [
    "boolean",
    "byte",
    "short",
    "integer",
    "long",
    "float",
    "double",
    "decimal(5,2)",
    "decimal(38,10)",
    "date",
    "timestamp",
    "timestamp_ntz",
    "string",
    "binary",
];

/// The action that adds a file, with `value` as its field `name`.
pub fn add_with(name: &str, value: Value) -> Vec<u8> {
    json!({"add": {"path": "f", "size": 1, name: value}}).to_string().into()
}

/// Reads a table whose second commit is `commit`, and which holds the `other` files.
pub fn read(partition_by: &[&str], commit: Vec<u8>, other: &[(&str, &[u8])]) -> Result<()> {
    let commits = [definition(partition_by).into(), commit].into_iter().enumerate();
    let commits = commits.map(|(version, text)| (format!("_delta_log/{version:020}.json"), text));
    let other = other.iter().map(|(name, bytes)| (name.to_string(), bytes.to_vec()));
    let log = Log::new(folder(commits.chain(other)));
    IO.block_on(async {
        let snapshot = log.latest().await?;
        for entry in snapshot.history(None).await? {
            drop((entry.timestamp(), entry.parameters(), entry.metrics()));
        }
        let files = snapshot.files().await?;
        assert_eq!(files.row_counts().len(), files.len());
        for column in 0..snapshot.schema().fields().len() {
            assert_eq!(files.statistics(column).null_counts.len(), files.len());
            files.partition_values(column)?;
        }
        for file in 0..files.len() {
            files.path(file)?;
            if let Some(rows) = files.deleted_rows(file) {
                rows.await?;
            }
        }
        Ok(())
    })
}

fn definition(partition_by: &[&str]) -> String {
    let field = |name, kind| json!({"name": name, "type": kind, "nullable": true, "metadata": {}});
    let mut fields = TYPES.map(|name| field(name, json!(name))).to_vec();
    fields.push(field("struct", json!({"type": "struct", "fields": fields[..2]})));
    let protocol = json!({"protocol": {
        "minReaderVersion": 3,
        "minWriterVersion": 7,
        "readerFeatures": ["deletionVectors", "timestampNtz"],
    }});
    let metadata = json!({"metaData": {
        "id": "id",
        "format": {"provider": "parquet"},
        "schemaString": json!({"type": "struct", "fields": fields}).to_string(),
        "partitionColumns": partition_by,
    }});
    format!("{protocol}\n{metadata}\n")
}
