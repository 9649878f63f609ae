//! DROP FEATURE: lowers a table's protocol, so that engines which lack a feature can use it again.
//!
//! It takes two commits, each followed by a checkpoint. The first stops using the feature and rewrites
//! the files that need it. The second lowers the protocol. An engine without the feature then starts
//! from one of those checkpoints, and `checkpointProtection` keeps cleanup from exposing what is behind.

use super::changes::ROW_TRACKING_DOMAIN;
use super::draft::Draft;
use super::transaction::Transaction;
use crate::protocol::reader_features::READER_FEATURES;
use crate::protocol::{column_names, features, known_features, properties};
use crate::schema::{clustering, widening};
use crate::snapshot::Listing;
use crate::{ColumnMapping, Result};

const PROTECTION: &str = "checkpointProtection";

/// The properties that go with each feature.
const PROPERTIES: [(&str, &[&str]); 10] = [
    ("appendOnly", &[properties::APPEND_ONLY]),
    ("changeDataFeed", &[properties::CHANGE_FEED]),
    ("columnMapping", &[properties::COLUMN_MAPPING, properties::MAX_COLUMN_ID]),
    ("deletionVectors", &[properties::DELETION_VECTORS]),
    ("icebergCompatV2", &[properties::ICEBERG_COMPATIBLE]),
    ("inCommitTimestamp", &[properties::IN_COMMIT_TIMESTAMPS]),
    (
        "rowTracking",
        &[
            properties::ROW_TRACKING,
            properties::ROW_TRACKING_SUSPENDED,
            properties::ROW_ID_COLUMN,
            properties::ROW_VERSION_COLUMN,
        ],
    ),
    ("typeWidening", &[properties::TYPE_WIDENING]),
    ("v2Checkpoint", &[properties::CHECKPOINT_POLICY]),
    ("variantShredding", &[properties::VARIANT_SHREDDING]),
];

/// The data files that only an engine with some feature can read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NeedingFeature {
    /// There are none.
    None,
    /// Those with a deletion vector.
    WithVectors,
    /// Any of them may be.
    All,
}

impl Transaction {
    /// The first step: turns `feature` off. You must rewrite the files that still need it, and
    /// write a checkpoint after the commit.
    pub fn stop_using(&mut self, feature: &str) -> Result<NeedingFeature> {
        let feature = self.droppable(feature)?;
        self.read_all();
        let (mut metadata, mut columns) = (self.metadata().clone(), self.draft.columns.clone());
        let own = PROPERTIES.iter().filter(|(name, _)| *name == feature).flat_map(|it| it.1);
        own.for_each(|key| drop(metadata.configuration.remove(*key)));
        let clustered_by = self.clustering_columns();
        let was_changed = match feature {
            "columnMapping" => {
                columns.remove_metadata(|key| key.starts_with("delta.columnMapping."))
            }
            "typeWidening" => columns.remove_metadata(|key| key == widening::CHANGES),
            _ => false,
        };
        if was_changed {
            metadata.schema_string = columns.to_schema_string();
        }
        let was_mapped = self.draft.schema.mapping != ColumnMapping::None;
        if feature == "columnMapping"
            && let Ok(Some(name)) = column_names::needing_mapping(&metadata)
        {
            return Err(
                self.invalid(format!("the name `{name}` takes column mapping; rename it first"))
            );
        }
        self.redefine(Draft::exactly(self.protocol().clone(), metadata))?;
        self.check_unused(feature)?;
        Ok(match feature {
            "columnMapping" if was_mapped => {
                self.cluster_by(&clustered_by).map(|()| NeedingFeature::All)?
            }
            "typeWidening" if was_changed => NeedingFeature::All,
            "variantShredding" if columns.of_type("variant").is_some() => NeedingFeature::All,
            "deletionVectors" => NeedingFeature::WithVectors,
            _ => NeedingFeature::None,
        })
    }

    /// The second step, from the version that the first has made: takes `feature` out of the protocol.
    pub async fn drop_feature(&mut self, feature: &str) -> Result<()> {
        let feature = self.droppable(feature)?;
        self.check_unused(feature)?;
        self.read_all();
        let base =
            self.base.clone().ok_or_else(|| self.invalid("the table is new; create it first"))?;
        let (mut protocol, mut metadata) =
            (features::without(self.protocol(), feature), self.metadata().clone());
        match feature {
            "deletionVectors" if base.files().await?.has_deletion_vectors() => {
                return Err(self.invalid("some files have deletion vectors; REORG them first"));
            }
            "rowTracking" => {
                let files = base.files().await?;
                let mut adds = files.adds(&Vec::from_iter(0..files.len()))?;
                adds.retain(|add| add.base_row_id.is_some());
                self.restate(adds)?;
                self.drop_domain(ROW_TRACKING_DOMAIN);
            }
            "clustering" => self.drop_domain(clustering::DOMAIN),
            PROTECTION => {
                let end = features::protected_before(self.protocol(), &metadata);
                let listing = Listing::from_version(&self.log, 0).await?;
                if listing.commits.keys().next().is_some_and(|&oldest| oldest < end) {
                    return Err(self.invalid(format!(
                        "the log has versions before {end}, which need a dropped feature; a day after \
                         that version, drop this with TRUNCATE HISTORY"
                    )));
                }
                metadata.configuration.remove(properties::PROTECTED_BEFORE);
            }
            _ => {}
        }
        if READER_FEATURES.contains(&feature) {
            features::require(&mut protocol, PROTECTION);
            let version = (base.version() + 1).to_string();
            metadata.configuration.insert(properties::PROTECTED_BEFORE.to_owned(), version);
        }
        self.redefine(Draft::exactly(protocol, metadata))
    }

    /// The usual spelling of a feature that the table has.
    fn droppable(&self, feature: &str) -> Result<&'static str> {
        self.log.check_maintainable("DROP FEATURE")?;
        let known = known_features::spelling(feature).map(|it| it.trim_end_matches("-preview"));
        known.filter(|it| features::has(self.protocol(), it)).ok_or_else(|| {
            let all: Vec<_> = features::writer_features(self.protocol()).collect();
            self.invalid(format!("the table has no feature `{feature}`; choose one of {all:?}"))
        })
    }

    fn check_unused(&self, feature: &str) -> Result<()> {
        let mut others = features::writer_features(self.protocol());
        let mut domains = self.base.iter().flat_map(|base| base.domains());
        let needs = match others.find(|it| features::prerequisite(it) == Some(feature)) {
            Some(other) => format!("the feature `{other}`"),
            None if features::in_use(self.metadata(), &self.draft.columns).contains(&feature) => {
                "a column or a constraint".to_owned()
            }
            None if feature == "clustering" && !self.clustering_columns().is_empty() => {
                "CLUSTER BY".to_owned()
            }
            None => match domains.next().filter(|_| feature == "domainMetadata") {
                Some(domain) => format!("the domain `{}`", domain.domain),
                None => return Ok(()),
            },
        };
        Err(self.invalid(format!("{needs} of the table needs `{feature}`; drop that first")))
    }
}
