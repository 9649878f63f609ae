//! Chooses the files that are worth rewriting.

use std::collections::BTreeMap;

use arrow::row::{RowConverter, SortField};
use hashbrown::HashMap;
use photic_txlog::Files;
use serde_json::json;

use crate::Result;

/// What Spark calls its clustering, whose files ours can take the place of.
pub(super) const PROVIDER: &str = "liquid";

/// Spark's tags for the run that clustered a file, a *cube*, and the columns that it went by.
const CUBE: &str = "ZCUBE_ID";
const CUBE_COLUMNS: &str = "ZCUBE_ZORDER_BY";

/// An older cube is clustered again with new rows until it is this many times their size. Cubes then
/// grow geometrically, so there are few, and a row is rewritten only a few times in all.
const CUBE_GROWTH: u64 = 2;

/// `chosen` by partition, each oldest first.
pub(super) fn by_partition(files: &Files, mut chosen: Vec<usize>) -> Result<Vec<Vec<usize>>> {
    files.sort_oldest_first(&mut chosen);
    let values = (0..files.width()).filter_map(|column| files.partition_values(column).transpose());
    let mut values = values.map(|it| it.cloned()).collect::<Result<Vec<_>, _>>()?;
    // A time with no offset may be another instant than the same time in UTC.
    values.extend((0..files.width()).filter_map(|column| files.local_partition_times(column)));
    if values.is_empty() {
        return Ok(vec![chosen]);
    }
    let fields = values.iter().map(|it| SortField::new(it.data_type().clone())).collect();
    let keys = RowConverter::new(fields)?.convert_columns(&values)?;
    chosen.sort_by_key(|&file| keys.row(file));
    Ok(chosen.chunk_by(|&a, &b| keys.row(a) == keys.row(b)).map(<[_]>::to_vec).collect())
}

/// The files of a partition that have a deletion vector or are small, if there are `least` of them.
/// Any two small files fit in one, so a second run finds nothing.
pub(super) fn to_compact(
    files: &Files,
    mut group: Vec<usize>,
    target: u64,
    least: usize,
) -> Vec<usize> {
    let has_vector = |&file: &usize| files.has_deletion_vector(file);
    group.retain(|file| files.size(*file) < target.div_ceil(2) || has_vector(file));
    let is_asked = least <= 2;
    if group.len() >= least || is_asked && group.iter().any(has_vector) {
        group
    } else {
        Vec::new()
    }
}

/// The files to cluster by `columns`: those that are not yet, and the small cubes.
pub(super) fn to_cluster(
    files: &Files,
    group: Vec<usize>,
    columns: &[String],
    target: u64,
    is_full: bool,
) -> Vec<usize> {
    let (mut chosen, mut cubes) = (Vec::new(), HashMap::<_, Vec<_>>::new());
    let columns = json!(columns);
    for file in group {
        let (provider, mut tags) = files.clustering(file);
        let [cube, by] = [CUBE, CUBE_COLUMNS].map(|tag| tags.remove(tag).flatten());
        let is_current =
            by.and_then(|by| serde_json::from_str(&by).ok()).as_ref() == Some(&columns);
        match provider.as_deref() {
            None => chosen.push(file),
            Some(PROVIDER) if is_full || files.has_deletion_vector(file) => chosen.push(file),
            Some(PROVIDER) if is_current => cubes.entry(cube).or_default().push(file),
            Some(_) => {}
        }
    }
    let bytes = |group: &[usize]| group.iter().map(|&file| files.size(file)).sum::<u64>();
    let mut cubes: Vec<_> = cubes.into_values().collect();
    cubes.sort_by_cached_key(|cube| (bytes(cube), cube[0]));
    for cube in cubes {
        if !chosen.is_empty() && bytes(&cube) <= target.max(CUBE_GROWTH * bytes(&chosen)) {
            chosen.extend(cube);
        }
    }
    chosen
}

/// The tags of the files of a new cube.
pub(super) fn cube_tags(columns: &[String]) -> BTreeMap<String, Option<String>> {
    let tags =
        [(CUBE, uuid::Uuid::new_v4().to_string()), (CUBE_COLUMNS, json!(columns).to_string())];
    tags.into_iter().map(|(tag, value)| (tag.to_owned(), Some(value))).collect()
}
