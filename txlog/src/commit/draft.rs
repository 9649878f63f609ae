//! What a table is to be, apart from its rows: a protocol, columns and properties that agree.
//!
//! Every change makes a new draft through one door, which maps new columns, raises the
//! protocol to what is now in use, and refuses what would make the existing files wrong.

use std::collections::BTreeMap;

use arrow::datatypes::Schema;
use uuid::Uuid;

use crate::actions::Format;
use crate::protocol::{
    column_mapping, column_names, features, hudi_compat, iceberg_compat, is_on, known_features,
    properties,
};
use crate::schema::{SchemaJson, TableSchema};
use crate::{ColumnMapping, Metadata, Protocol, Snapshot};

/// These stay on when a table is replaced, since its history or its readers depend on them.
const LASTING_PROPERTIES: [&str; 5] = [
    properties::COLUMN_MAPPING,
    properties::ICEBERG_COMPATIBLE,
    properties::IN_COMMIT_TIMESTAMPS,
    properties::ROW_TRACKING,
    properties::UNIVERSAL_FORMATS,
];

#[derive(Debug, Clone)]
pub(super) struct Draft {
    pub(super) protocol: Protocol,
    pub(super) metadata: Metadata,
    pub(super) schema: TableSchema,
    pub(super) columns: SchemaJson,
}

/// Whether data files written under the old definition stay in the table.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum OldFiles {
    Stay,
    Go,
}

impl Draft {
    pub(super) fn of(snapshot: &Snapshot) -> Result<Self, String> {
        Ok(Self {
            protocol: snapshot.protocol().clone(),
            metadata: snapshot.metadata().clone(),
            schema: snapshot.table_schema().clone(),
            columns: SchemaJson::parse(&snapshot.metadata().schema_string)?,
        })
    }

    /// Whether `later` differs only in that identity columns have given out more numbers.
    pub(super) fn only_lags_behind(&self, later: &Metadata) -> bool {
        let Ok(theirs) = SchemaJson::parse(&later.schema_string) else { return false };
        let (mut ours, schema_string) = (self.columns.clone(), later.schema_string.clone());
        ours.keep_identity_marks(&theirs)
            && ours == theirs
            && *later == Metadata { schema_string, ..self.metadata.clone() }
    }

    pub(super) fn new(
        schema: &Schema,
        partition_columns: &[String],
        properties: &BTreeMap<String, String>,
        now: i64,
    ) -> Result<Self, String> {
        let properties = properties.iter().map(|(key, value)| properties::checked(key, value));
        let mut metadata = Metadata {
            id: Uuid::new_v4().to_string(),
            name: None,
            description: None,
            format: Format { provider: "parquet".to_owned(), options: BTreeMap::new() },
            schema_string: SchemaJson::from_arrow(schema.fields())?.to_schema_string(),
            partition_columns: partition_columns.to_vec(),
            configuration: properties.collect::<Result<_, _>>()?,
            created_time: Some(now),
        };
        iceberg_compat::imply(&mut metadata);
        // Files that are converted in place know each column by its own name.
        let is_implied = column_names::imply_mapping(&mut metadata)?;
        let physical_name = if is_implied { str::to_owned } else { fresh_name };
        Self::complete(features::plainest(), metadata, physical_name)?.checked_for_statistics()
    }

    /// The definition of `source` for a new table, or in place of the `old` one.
    pub(super) fn cloned(source: &Snapshot, old: Option<&Self>, now: i64) -> Result<Self, String> {
        let mut metadata = source.metadata().clone();
        let max_id =
            |it: &Metadata| it.configuration.get(properties::MAX_COLUMN_ID)?.parse::<u64>().ok();
        let max_id = max_id(&metadata).max(old.and_then(|old| max_id(&old.metadata)));
        metadata
            .configuration
            .retain(|key, _| !properties::is_bookkeeping(key) && !is_catalogs(key));
        (metadata.id, metadata.name, metadata.created_time) =
            (Uuid::new_v4().to_string(), None, Some(now));
        let mut protocol = old.map_or_else(features::plainest, |old| old.protocol.clone());
        if let Some(replaced @ Self { metadata: old, .. }) = old {
            (metadata.id, metadata.name, metadata.created_time) =
                (old.id.clone(), old.name.clone(), old.created_time);
            let lasts = |key: &str| {
                properties::is_bookkeeping(key)
                    || key == properties::IN_COMMIT_TIMESTAMPS
                    || replaced.is_required(key)
            };
            metadata
                .configuration
                .extend(old.configuration.clone().into_iter().filter(|(key, _)| lasts(key)));
        }
        metadata
            .configuration
            .extend(max_id.map(|id| (properties::MAX_COLUMN_ID.into(), id.to_string())));
        if source.column_mapping() == ColumnMapping::None {
            metadata.configuration.remove(properties::COLUMN_MAPPING);
        }
        features::writer_features(source.protocol())
            .filter(|feature| !["catalogManaged", "checkpointProtection"].contains(feature))
            .for_each(|feature| features::require(&mut protocol, feature));
        Self::complete(protocol, metadata, fresh_name)
    }

    /// Whether the table's catalog, if it has one, may require a property. So it outlasts a replacement.
    fn is_required(&self, key: &str) -> bool {
        let is_of_format =
            key == properties::DELETION_VECTORS || key.starts_with("delta.checkpoint");
        is_catalogs(key) || is_of_format && features::has(&self.protocol, "catalogManaged")
    }

    /// From the metadata of another draft, which lacks nothing.
    pub(super) fn exactly(protocol: Protocol, metadata: Metadata) -> Result<Self, String> {
        Self::complete(protocol, metadata, fresh_name)
    }

    /// The same table with other columns and properties, for none of its old files.
    pub(super) fn replaced(
        &self,
        schema: &Schema,
        partition_columns: &[String],
        properties: &BTreeMap<String, String>,
    ) -> Result<Self, String> {
        let mut metadata = self.metadata.clone();
        metadata.schema_string = SchemaJson::from_arrow(schema.fields())?.to_schema_string();
        metadata.partition_columns = partition_columns.to_vec();
        metadata.configuration.retain(|key, value| {
            LASTING_PROPERTIES.contains(&key.as_str())
                || self.is_required(key)
                || properties.get(key) == Some(value)
        });
        for (key, value) in properties {
            if metadata.configuration.get(key) != Some(value) {
                metadata.configuration.extend([properties::checked(key, value)?]);
            }
        }
        if column_names::needing_mapping(&self.metadata)?.is_none() {
            column_names::imply_mapping(&mut metadata)?;
        }
        self.changed(metadata, OldFiles::Go)
    }

    /// The same table with any columns of `schema` that it lacks.
    pub(super) fn merged(&self, schema: &Schema, is_new_table: bool) -> Result<Self, String> {
        let mut columns = self.columns.clone();
        columns.merge(schema.fields())?;
        if columns == self.columns {
            return Ok(self.clone());
        }
        let mut metadata =
            Metadata { schema_string: columns.to_schema_string(), ..self.metadata.clone() };
        if is_new_table {
            column_names::imply_mapping(&mut metadata)?;
        }
        self.changed(metadata, OldFiles::Stay)
    }

    /// The table as `earlier` defined it, for exactly that version's files.
    pub(super) fn restored(&self, earlier: &Snapshot) -> Result<Self, String> {
        let mut metadata = earlier.metadata().clone();
        // Ids are never given twice, and the times of the history must keep their meaning.
        let lasts =
            |key: &str| properties::is_bookkeeping(key) || key == properties::IN_COMMIT_TIMESTAMPS;
        metadata.configuration.remove(properties::IN_COMMIT_TIMESTAMPS);
        let kept = self.metadata.configuration.iter().filter(|(key, _)| lasts(key));
        metadata.configuration.extend(kept.map(|(key, value)| (key.clone(), value.clone())));
        if earlier.column_mapping() == ColumnMapping::None && column_mapping(&metadata).is_some() {
            metadata.configuration.remove(properties::COLUMN_MAPPING);
        }
        let mut columns = SchemaJson::parse(&metadata.schema_string)?;
        if columns.keep_identity_marks(&self.columns) {
            metadata.schema_string = columns.to_schema_string();
        }
        let mut protocol = self.protocol.clone();
        // Another engine may have dropped a feature since.
        features::writer_features(earlier.protocol())
            .for_each(|feature| features::require(&mut protocol, feature));
        Self::complete(protocol, metadata, fresh_name)
    }

    pub(super) fn changed(&self, mut new: Metadata, old_files: OldFiles) -> Result<Self, String> {
        let old = &self.metadata;
        if new.id != old.id {
            return Err("the metadata is another table's; keep this table's id".to_owned());
        }
        let kept = old.configuration.iter().filter(|(key, _)| properties::is_bookkeeping(key));
        new.configuration.extend(kept.map(|(key, value)| (key.clone(), value.clone())));
        iceberg_compat::imply(&mut new);
        column_names::check_added(old, &new)?;

        if is_on(&new, properties::ROW_TRACKING) {
            new.configuration.remove(properties::ROW_TRACKING_SUSPENDED);
        }
        // The property means nothing under a protocol that lacks the feature.
        let old_mapping =
            column_mapping(old).filter(|_| self.schema.mapping != ColumnMapping::None);
        let physical_name = match (old_mapping, column_mapping(&new), old_files) {
            // The existing files know each column by the name that it has now.
            (None, Some("name"), OldFiles::Stay) => str::to_owned,
            (None, _, OldFiles::Go) => fresh_name,
            (before, after, _) if before == after => fresh_name,
            (before, after, _) => {
                let (before, after) = (before.unwrap_or("none"), after.unwrap_or("none"));
                let cause = format!("column mapping cannot go from `{before}` to `{after}`");
                return Err(format!("{cause}; copy the rows to a new table"));
            }
        };
        let suits_iceberg = |metadata| is_on(metadata, properties::ICEBERG_COMPATIBLE);
        if suits_iceberg(old) && suits_iceberg(&new) && old_files == OldFiles::Go {
            iceberg_compat::check_partitioning(old, &new)?;
        }
        let draft = Self::complete(self.protocol.clone(), new, physical_name)?;
        hudi_compat::check_change(
            (old, &self.columns),
            (&draft.metadata, &draft.columns),
            old_files == OldFiles::Stay,
        )?;
        if properties::has_change_feed(&draft.metadata) && !properties::has_change_feed(old) {
            column_names::check_change_files(&draft.schema.arrow, &draft.schema.physical)?;
        }
        let is_same_list = draft.metadata.statistics_columns() == old.statistics_columns();
        if is_same_list && old_files == OldFiles::Stay {
            Ok(draft)
        } else {
            draft.checked_for_statistics()
        }
    }

    /// Spark cannot write to a table that asks for statistics on what can have none.
    fn checked_for_statistics(self) -> Result<Self, String> {
        for path in self.metadata.statistics_columns().unwrap_or_default() {
            let place = self.columns.find(&path);
            let place =
                place.map_err(|cause| format!("in {}, {cause}", properties::STATS_COLUMNS))?;
            let (name, data_type) = (place.names.join("."), self.columns.type_at(&place));
            if self.schema.partition_columns.contains(&name)
                || !place.inner.is_empty()
                || ["binary", "boolean", "void"].iter().any(|it| data_type == it)
            {
                let cause = format!("`{name}` is a partition column, or has a type with no bounds");
                return Err(format!("{cause}; leave it out of {}", properties::STATS_COLUMNS));
            }
        }
        Ok(self)
    }

    fn complete(
        mut protocol: Protocol,
        mut metadata: Metadata,
        physical_name: fn(&str) -> String,
    ) -> Result<Self, String> {
        let mut columns = SchemaJson::parse(&metadata.schema_string)?;
        metadata.configuration.retain(|key, _| !properties::PROTOCOL_VERSIONS.contains(&&**key));
        let is_feature = |key: &String, _: &mut String| key.starts_with(properties::FEATURE_PREFIX);
        for (key, _) in metadata.configuration.extract_if(.., is_feature) {
            let feature = &key[properties::FEATURE_PREFIX.len()..];
            if known_features::can_require(feature) {
                features::require(&mut protocol, feature);
            }
        }
        iceberg_compat::check(&metadata, &columns)?;
        let suits_iceberg = is_on(&metadata, properties::ICEBERG_COMPATIBLE);
        let physical_name =
            if metadata.wants_hudi_timeline() { str::to_owned } else { physical_name };
        if column_mapping(&metadata).is_some() {
            let max_id =
                metadata.configuration.entry(properties::MAX_COLUMN_ID.into()).or_default();
            let unmapped = columns.clone();
            let mut highest = columns.map(max_id.parse().unwrap_or(0), physical_name);
            if suits_iceberg {
                highest = columns.number_inner_types(highest);
            }
            *max_id = highest.to_string();
            if columns != unmapped {
                metadata.schema_string = columns.to_schema_string();
            }
        }
        hudi_compat::check(&metadata, &columns)?;
        if is_on(&metadata, properties::ROW_TRACKING) {
            for (key, prefix) in [
                (properties::ROW_ID_COLUMN, "_row-id"),
                (properties::ROW_VERSION_COLUMN, "_row-commit-version"),
            ] {
                let name = || format!("{prefix}-{}", fresh_name(""));
                metadata.configuration.entry(key.to_owned()).or_insert_with(name);
            }
        }
        if !is_on(&metadata, properties::IN_COMMIT_TIMESTAMPS) {
            metadata.configuration.remove(properties::TIMESTAMPS_SINCE_TIME);
            metadata.configuration.remove(properties::TIMESTAMPS_SINCE_VERSION);
        }
        for feature in features::in_use(&metadata, &columns) {
            features::require(&mut protocol, feature);
        }
        let schema = TableSchema::parse(&metadata)?;
        metadata.partition_columns.clone_from(&schema.partition_columns);
        let draft = Self { protocol, metadata, schema, columns };
        draft.check_partitioning()?;
        if properties::has_change_feed(&draft.metadata) {
            column_names::check_feed_names(&draft.schema.arrow)?;
        }
        Ok(draft)
    }

    fn check_partitioning(&self) -> Result<(), String> {
        let columns = &self.schema.partition_columns;
        if let Some(twice) = (0..columns.len()).find(|&at| columns[..at].contains(&columns[at])) {
            return Err(format!("the partition column `{}` is given twice", columns[twice]));
        }
        if columns.len() == self.schema.arrow.fields().len() {
            return Err("every column is a partition column; leave one for the data files".into());
        }
        if !columns.is_empty() && features::has(&self.protocol, "clustering") {
            let cause = "a table that has had `clustering` can never have partitions";
            return Err(format!("{cause}; leave them out, or copy the rows to a new table"));
        }
        Ok(())
    }
}

/// A physical name that no column has had, so that a new column never shows a dropped one's values.
fn fresh_name(_: &str) -> String {
    format!("col-{}", Uuid::new_v4())
}

/// Whether a property ties a table to the catalog that manages it.
fn is_catalogs(key: &str) -> bool {
    key.starts_with("io.unitycatalog.")
}
