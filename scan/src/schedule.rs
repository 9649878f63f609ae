//! Turns a request into a stream of morsels: which files, which row groups, which bytes.
//!
//! Each stage runs a little ahead of the next, so that waiting overlaps with decoding, and only a
//! little, so that memory is bounded and a runtime filter that tightens still spares most reads.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use futures::{StreamExt, TryStreamExt, future, stream};
use photic_expr::source::{Morsel, Morsels, ScanRequest};
use photic_kernels::context::{Context, FastPath};

use crate::Error;
use crate::claim::claims;
use crate::filter::Tests;
use crate::footer::REMOTE_GUESS_BYTES;
use crate::listing::{FOOTERS_AHEAD, Listing};
use crate::morsel::RowGroupMorsel;
use crate::prefetch::{Read, prefetch};
use crate::prune::{Condition, FileZones, matching_partitions};
use crate::scan::Scan;

/// Row groups being fetched however large they are, beyond one for each worker.
const SPARE_FETCHES: usize = 2;

pub(crate) fn start(
    listing: Arc<Listing>,
    request: ScanRequest,
) -> photic_kernels::Result<Morsels> {
    let prunes = request.options.allows(FastPath::Pruning);
    let filter = request.filter.as_ref();
    let condition =
        if prunes { Condition::new(filter, &request.runtime_filters) } else { Condition::ALWAYS };
    let tests = Tests::new(&request)?;
    let mut columns: Vec<_> = request.columns.iter().copied().chain(tests.columns()).collect();
    columns.sort_unstable();
    columns.dedup();
    let pruned_columns = condition.columns();
    if let Some(searches) = &listing.overlay.searches {
        searches.note(&request, &listing.schema, |&column| listing.extra(column).is_none());
    }
    let mut files: Vec<_> = match (listing.manifest(), filter) {
        _ if let Some(order) = &listing.overlay.order => order.to_vec(),
        (Some(files), Some(filter)) if prunes => {
            let cx = Context::new(request.options);
            matching_partitions(&cx, files, filter).ones().collect()
        }
        _ => (0..listing.len()).collect(),
    };
    let file_zones = FileZones::for_scan(
        listing.manifest(),
        |column| Some((listing.path_of(column)?, listing.schema.field(column).data_type())),
        &pruned_columns,
        &files,
    )?;
    request.counters.files_total.fetch_add(listing.len() as u64, Relaxed);
    let searched_columns = condition.searched_columns();
    let scan =
        Scan { listing, request, columns, condition, pruned_columns, searched_columns, file_zones };
    if let Some(manifest) = scan.listing.manifest() {
        files = scan.file_zones.select(manifest, files, &scan.condition);
        if scan.listing.overlay.order.is_none() {
            manifest.sort_oldest_first(&mut files);
        }
    }
    scan.request.counters.files_chosen.fetch_add(files.len() as u64, Relaxed);
    Ok(morsels(Arc::new(scan), Arc::new(tests), files))
}

fn morsels(scan: Arc<Scan>, tests: Arc<Tests>, files: Vec<usize>) -> Morsels {
    let (workers, mut options) = (scan.request.workers.max(1), scan.request.options);
    if scan.listing.overlay.is_ordered {
        // Stolen rows would come after those of later row groups.
        options = options.without(FastPath::WorkStealing);
    }
    let limit = scan.request.memory.limit();
    let bytes = (!scan.listing.is_on_disk()).then_some(REMOTE_GUESS_BYTES);
    let opening = move |file| Ok(Read { bytes, outcome: scan.clone().open(file) });
    let groups = prefetch(stream::iter(files).map(opening), FOOTERS_AHEAD, limit)
        .try_filter_map(future::ok)
        .map_ok(|file| stream::iter(file.matching_groups()).map(Ok::<_, Error>))
        .try_flatten()
        .map_ok(|group| Read { bytes: group.remote_bytes(), outcome: group.prepare() });
    let groups = prefetch(groups, workers + SPARE_FETCHES, limit).try_filter_map(future::ok);
    let morsel =
        move |claim| Box::new(RowGroupMorsel::new(claim, tests.clone())) as Box<dyn Morsel>;
    claims(groups.boxed(), options).map_ok(morsel).err_into().boxed()
}
