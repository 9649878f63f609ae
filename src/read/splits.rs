//! One version of a table, cut up for other processes to read.
//!
//! A split is the log's own entries for some files, as text. Whoever reads it needs the table's
//! definition at that version, and never its list of files.

use std::sync::Arc;

use photic_operators::{Expr, Plan};
use photic_scan::files_that_may_match;
use photic_store::runtime::within;

use super::manifest::{DeltaManifest, source_of};
use super::padding;
use super::query::plan_over;
use crate::{Result, Table};

/// What opening a file costs, as bytes read, so that no split has too many.
const OPENING_BYTES: u64 = 1 << 20;

/// The files that may have a row for `predicate`, in splits of about `bytes`. There is always one.
pub async fn splits(table: &Table, predicate: Option<&Expr>, bytes: u64) -> Result<Vec<String>> {
    let files = within(table.runtime(), table.snapshot().files()).await?;
    let predicate = predicate.map(|it| it.bind(table.schema())).transpose()?;
    let predicate = predicate.map(|it| padding::on_stored(&it, table.schema()));
    let chosen = files_that_may_match(&DeltaManifest(&*files), predicate.as_ref())?;

    let weight = |file: usize| files.size(file).saturating_add(OPENING_BYTES) as f64;
    let total: f64 = chosen.iter().map(|&file| weight(file)).sum();
    // Equal shares, since a stage ends with its slowest task.
    let share = total / (total / bytes.max(1) as f64).ceil();
    let (mut before, mut places) = (0.0, Vec::new());
    for file in chosen {
        places.push((((before + weight(file) / 2.0) / share) as usize, file));
        before += weight(file);
    }
    let groups = places.chunk_by(|a, b| a.0 == b.0).chain(places.is_empty().then_some(&[][..]));
    let text =
        |group: &[(usize, usize)]| files.to_json(&Vec::from_iter(group.iter().map(|it| it.1)));
    Ok(groups.map(text).collect::<Result<_, _>>()?)
}

/// The rows of one of the [`splits`] of this same version.
pub fn read_split(table: &Table, split: &str) -> Result<Plan> {
    let files = Arc::new(table.snapshot().files_from_json(split)?);
    plan_over(&source_of(table.snapshot(), files, table.runtime()))
}
