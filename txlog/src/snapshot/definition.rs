//! Everything that the log says of a table, its files aside.

use std::collections::BTreeMap;

use crate::actions::{DomainMetadata, TableAction, Txn};
use crate::protocol::{features, reader_features};
use crate::schema::{Fault, TableSchema};
use crate::{ColumnMapping, Error, Log, Metadata, Protocol, Result, Version};

/// Invariant: we can read the table that this defines.
#[derive(Clone)]
pub(crate) struct Definition {
    pub(crate) protocol: Protocol,
    pub(crate) metadata: Metadata,
    pub(crate) schema: TableSchema,
    /// By application.
    pub(crate) txns: BTreeMap<String, Txn>,
    /// By name, without those that were removed.
    pub(crate) domains: BTreeMap<String, DomainMetadata>,
}

impl Definition {
    /// The table at `version`, given the `actions` that follow `base`, oldest first.
    pub(crate) fn new(
        log: &Log,
        version: Version,
        base: Option<&Self>,
        actions: impl Iterator<Item = Result<TableAction>>,
    ) -> Result<Self> {
        let (mut txns, mut domains) =
            base.map(|base| (base.txns.clone(), base.domains.clone())).unwrap_or_default();
        let (mut protocol, mut metadata) = (None, None);
        for action in actions {
            let action = action?;
            protocol = action.protocol.or(protocol);
            metadata = action.meta_data.or(metadata);
            txns.extend(action.txn.map(|txn| (txn.app_id.clone(), txn)));
            domains.extend(action.domain_metadata.map(|domain| (domain.domain.clone(), domain)));
        }
        domains.retain(|_, domain| !domain.removed);
        if let (Some(Self { protocol, metadata, schema, .. }), None, None) =
            (base, &protocol, &metadata)
        {
            let (protocol, metadata, schema) = (protocol.clone(), metadata.clone(), schema.clone());
            return Ok(Self { protocol, metadata, schema, txns, domains });
        }

        let corrupt =
            |cause| Error::corrupt(format!("version {version} of {}", log.location()), cause);
        let lacks = |action| corrupt(format!("it has no {action} action"));
        let protocol = protocol.or_else(|| Some(base?.protocol.clone()));
        let protocol = protocol.ok_or_else(|| lacks("protocol"))?;
        reader_features::check_reader(&protocol).map_err(|needs| log.unsupported(needs))?;
        if features::has(&protocol, "catalogManaged") && !log.location().is_catalog_managed() {
            return Err(Error::CatalogManaged { location: log.location().to_string() });
        }
        let metadata = metadata.or_else(|| Some(base?.metadata.clone()));
        let metadata = metadata.ok_or_else(|| lacks("metaData"))?;
        reader_features::check_format(&metadata).map_err(|needs| log.unsupported(needs))?;
        let schema = schema_of(&protocol, &metadata).map_err(|fault| match fault {
            Fault::Malformed(cause) => corrupt(cause),
            Fault::Unsupported(needs) => log.unsupported(needs),
        })?;
        Ok(Self { protocol, metadata, schema, txns, domains })
    }
}

fn schema_of(protocol: &Protocol, metadata: &Metadata) -> Result<TableSchema, Fault> {
    let is_mapped = reader_features::allows_column_mapping(protocol);
    let mapping = if is_mapped { ColumnMapping::of(metadata)? } else { ColumnMapping::None };
    TableSchema::new(metadata, mapping)
}
