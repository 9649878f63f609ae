//! A table's definition as the text of a `CREATE TABLE`, in Spark's SQL.

use datafusion::sql::sqlparser::ast::ObjectName;
use photic::Table;
use photic::txlog::{DeclaredColumn, Identity};

use crate::sql::syntax::spark_text::{name, string};

const CONSTRAINT_PREFIX: &str = "delta.constraints.";

/// Writers keep these up to date, so no statement gives them.
const BOOKKEEPING: [&str; 3] = [
    "delta.columnMapping.maxColumnId",
    "delta.inCommitTimestampEnablement",
    "delta.rowTracking.materialized",
];

pub(super) fn of(table_name: &ObjectName, table: &Table) -> String {
    let location = string(&table.snapshot().location().to_string());
    format!("CREATE TABLE {table_name} {}\nLOCATION {location}", definition(table))
}

/// The columns, and each clause but the location.
pub(super) fn definition(table: &Table) -> String {
    let (snapshot, metadata) = (table.snapshot(), table.snapshot().metadata());
    let (mut columns, mut properties): (Vec<_>, _) =
        (metadata.declared_columns().iter().map(column).collect(), Vec::new());
    for (key, value) in &metadata.configuration {
        if let Some(constraint) = key.strip_prefix(CONSTRAINT_PREFIX) {
            columns.push(format!("CONSTRAINT {} CHECK ({value})", name(constraint)));
        } else if !BOOKKEEPING.iter().any(|start| key.starts_with(start)) {
            properties.push(format!("{} = {}", string(key), string(value)));
        }
    }
    let names = |all: &[String]| all.iter().map(|it| name(it)).collect::<Vec<_>>();
    let clustering: Vec<_> =
        snapshot.clustering_columns().iter().map(|path| names(path).join(".")).collect();
    let listed = |clause: &str, items: Vec<String>, [first, next]: [&str; 2]| {
        (!items.is_empty()).then(|| format!("{clause}({first}{})", items.join(next)))
    };
    let (in_a_line, one_a_line) = (["", ", "], ["\n  ", ",\n  "]);
    let clauses = [
        listed("", columns, one_a_line),
        Some("USING delta".into()),
        listed("PARTITIONED BY ", names(snapshot.partition_columns()), in_a_line),
        listed("CLUSTER BY ", clustering, in_a_line),
        metadata.description.as_ref().map(|text| format!("COMMENT {}", string(text))),
        listed("TBLPROPERTIES ", properties, one_a_line),
    ];
    clauses.into_iter().flatten().collect::<Vec<_>>().join("\n")
}

fn column(column: &DeclaredColumn) -> String {
    // The fields of a struct keep their letter case.
    let is_nested = column.data_type.contains('<');
    let parts = [
        Some(name(&column.name)),
        Some(if is_nested { column.data_type.clone() } else { column.data_type.to_uppercase() }),
        (!column.is_nullable).then(|| "NOT NULL".into()),
        column.default.as_ref().map(|sql| format!("DEFAULT {sql}")),
        column.generation.as_ref().map(|sql| format!("GENERATED ALWAYS AS ({sql})")),
        column.identity.map(|Identity { start, step, allows_explicit_values }| {
            let when = if allows_explicit_values { "BY DEFAULT" } else { "ALWAYS" };
            format!("GENERATED {when} AS IDENTITY (START WITH {start} INCREMENT BY {step})")
        }),
        column.comment.as_ref().map(|text| format!("COMMENT {}", string(text))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}
