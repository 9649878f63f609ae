//! What the catalog records of a managed table, taken from the text of a commit.

use serde_json::{Map, Value, json};

/// The actions of one commit that the catalog cares for. Each is null if the commit has none.
#[derive(Default)]
pub(super) struct Definition {
    pub(super) timestamp: Value,
    metadata: Value,
    protocol: Value,
    clustering: Value,
}

impl Definition {
    pub(super) fn of(commit: &[u8]) -> serde_json::Result<Self> {
        let mut found = Self::default();
        for action in serde_json::Deserializer::from_slice(commit).into_iter::<Map<String, Value>>()
        {
            for (kind, mut action) in action? {
                match &*kind {
                    "commitInfo" => found.timestamp = action["inCommitTimestamp"].take(),
                    "metaData" => found.metadata = with_columns(action)?,
                    "protocol" => found.protocol = in_kebab_case(action),
                    "domainMetadata" if action["domain"] == "delta.clustering" => {
                        let all: Value =
                            serde_json::from_str(action["configuration"].as_str().unwrap_or("{}"))?;
                        found.clustering = json!({"delta.clustering": {"clusteringColumns": all["clusteringColumns"]}});
                    }
                    _ => {}
                }
            }
        }
        Ok(found)
    }

    /// The request that names a new table.
    pub(super) fn creation(&self, name: &str, location: &str) -> Value {
        json!({
            "name": name,
            "location": location,
            "table-type": "MANAGED",
            "comment": self.metadata["description"],
            "columns": self.metadata["columns"],
            "partition-columns": self.metadata["partitionColumns"],
            "protocol": self.protocol,
            "properties": self.metadata["configuration"],
            "domain-metadata": self.clustering,
            "last-commit-timestamp-ms": self.timestamp,
        })
    }

    pub(super) fn has_metadata(&self) -> bool {
        !self.metadata.is_null()
    }

    /// What changes for a table whose log had properties with `old_keys`. The catalog may have more,
    /// which are not ours to remove.
    pub(super) fn updates(&self, old_keys: &[String]) -> Vec<Value> {
        let mut updates = Vec::new();
        if !self.protocol.is_null() {
            updates.push(json!({"action": "set-protocol", "protocol": self.protocol}));
        }
        if !self.clustering.is_null() {
            updates.push(json!({"action": "set-domain-metadata", "updates": self.clustering}));
        }
        if let Some(properties) = self.metadata["configuration"].as_object() {
            let is_gone = |key: &&String| !properties.contains_key(*key);
            let comment = self.metadata["description"].as_str().unwrap_or_default();
            updates.extend([
                json!({"action": "set-columns", "columns": self.metadata["columns"]}),
                json!({"action": "set-partition-columns", "partition-columns": self.metadata["partitionColumns"]}),
                json!({"action": "set-properties", "updates": properties}),
                json!({"action": "remove-properties", "removals": Vec::from_iter(old_keys.iter().filter(is_gone))}),
                json!({"action": "set-table-comment", "comment": comment}),
            ]);
        }
        updates
    }
}

/// The properties that give a new table what the catalog's reply about its place requires.
pub(super) fn required_properties(staged: &Value) -> Vec<(String, String)> {
    let features =
        ["reader-features", "writer-features"].map(|it| staged["required-protocol"][it].as_array());
    let features = features.into_iter().flatten().flatten().filter_map(Value::as_str);
    let features =
        features.map(|feature| (format!("delta.feature.{feature}"), "supported".to_owned()));
    // One with no value is the writer's to choose.
    let properties = staged["required-properties"].as_object().into_iter().flatten();
    features
        .chain(
            properties.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))),
        )
        .collect()
}

fn with_columns(mut metadata: Value) -> serde_json::Result<Value> {
    let schema = serde_json::from_str(metadata["schemaString"].as_str().unwrap_or_default())?;
    metadata["columns"] = in_kebab_case(schema);
    Ok(metadata)
}

/// The API spells Delta's `elementType` as `element-type`. A column's metadata stays as it is.
fn in_kebab_case(value: Value) -> Value {
    let member = |(key, value): (String, Value)| {
        let words = key.chars().flat_map(|it| {
            it.is_ascii_uppercase().then_some('-').into_iter().chain([it.to_ascii_lowercase()])
        });
        (words.collect::<String>(), if key == "metadata" { value } else { in_kebab_case(value) })
    };
    match value {
        Value::Object(members) => members.into_iter().map(member).collect(),
        Value::Array(items) => items.into_iter().map(in_kebab_case).collect(),
        other => other,
    }
}
