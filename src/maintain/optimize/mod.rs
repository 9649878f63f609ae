//! OPTIMIZE: moves rows to better files, and changes none.
//!
//! Compaction streams small files, in order, into large ones. Z-order and liquid clustering sort
//! rows by their place on a [`curve`], within the memory budget. Either way the commit says that it only
//! rearranges rows, so appends never conflict with it and streams pass over it.

mod curve;
mod purge;
mod ranks;
mod select;

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, Schema};
use futures::TryStreamExt;
use hashbrown::HashMap;
use photic_kernels::memory::Reservation;
use photic_operators::{Executor, Expr, col, lit};
use photic_scan::PositionFilter;
use photic_txlog::{Files, Operation, Transaction, same_name};
use serde_json::json;

use self::curve::Curve;
use self::ranks::{CurveKey, MAX_COLUMNS};
use crate::constraints::Condition;
use crate::read::{AddressedRows, FILE, columns_of};
use crate::write::{Counts, Pipeline, PipelineOptions, SearchedRows, live_rows, settle};
use crate::{Error, Result, Table, WriteOptions, Written};

/// Small files that a partition gathers before a write compacts them. This is Spark's figure.
const AUTO_COMPACTION_FILES: usize = 50;

/// Rows that are sampled for each new file, which makes their sizes right to about a sixteenth.
const SAMPLED_ROWS_A_FILE: f64 = 256.0;
const SAMPLED_ROWS: std::ops::Range<f64> = 16_384.0..1_000_000.0;

/// What a row is taken to weigh in a file that has no statistics.
const GUESSED_ROW_BYTES: u64 = 32;

/// A dozen sorted batches may wait for the writer, so each is at most one part in this many of a
/// thread's share of the memory limit. But it may always have `LEAST_BATCH_BYTES`.
const SHARE_PER_BATCH_BYTE: usize = 64;
const LEAST_BATCH_BYTES: usize = 512 << 10;

/// A sort leaves one part in this many of the memory limit to the writer of its rows, up to
/// `MAX_WRITER_BYTES`: a full buffer, and as much again being encoded.
const LIMIT_PER_WRITER_BYTE: usize = 4;
const MAX_WRITER_BYTES: usize = 512 << 20;

/// Which files to rewrite, and in what order to put their rows.
///
/// By default, a clustered table has its new files clustered, and any other has its small files
/// compacted. Deletion vectors are applied either way.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Optimize {
    partitions: Option<Expr>,
    z_order: Vec<Vec<String>>,
    is_full: bool,
    is_automatic: bool,
    is_purge: bool,
}

impl Optimize {
    /// Compaction or clustering of the whole table.
    pub fn new() -> Self {
        Self::default()
    }

    /// Rewrites just the files that hold deleted rows or dropped columns, as `REORG` does. A vacuum
    /// then erases those for good.
    pub fn purge() -> Self {
        Self { is_purge: true, ..Self::default() }
    }

    /// Keeps to the partitions for which `predicate` is true. It reads only partition columns.
    pub fn partitions(self, predicate: Expr) -> Self {
        Self { partitions: Some(predicate), ..self }
    }

    /// Rewrites each partition in the Z-order of `columns`, so that a filter on any of them skips
    /// most files. A dotted name that is no column's is a field of a struct.
    pub fn z_order(self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { z_order: columns.into_iter().map(|name| vec![name.into()]).collect(), ..self }
    }

    /// Clusters all of a clustered table anew, as after a change of its clustering columns. A purge
    /// then rewrites every file.
    pub fn full(self, is_full: bool) -> Self {
        Self { is_full, ..self }
    }

    /// The curve and its columns, unless this is compaction.
    fn layout(&self, table: &Table) -> Result<Option<(Curve, Vec<Vec<String>>)>> {
        let clustering = table.snapshot().clustering_columns();
        let refuse = |problem: &str| Err(Error::invalid(problem.to_owned()));
        match (self.z_order.len(), clustering.is_empty()) {
            (1.., _) if self.is_purge => {
                refuse("a purge keeps the order of rows; leave out ZORDER BY")
            }
            _ if self.is_automatic || self.is_purge => Ok(None),
            (_, true) if self.is_full => refuse("FULL is for a clustered table; leave it out"),
            (0, true) => Ok(None),
            (0, false) => Ok(Some((Curve::Hilbert, clustering))),
            (_, false) => refuse("a clustered table takes no ZORDER BY; change its CLUSTER BY"),
            (..=MAX_COLUMNS, true) => {
                let paths = self.z_order.iter().map(|name| ordered_column(table, &name[0]));
                Ok(Some((Curve::ZOrder, paths.collect::<Result<_>>()?)))
            }
            _ => refuse(&format!("ZORDER BY takes at most {MAX_COLUMNS} columns; give fewer")),
        }
    }

    /// Those of `chosen` that are worth rewriting, by partition. `columns` are the curve's.
    fn groups(
        &self,
        files: &Files,
        chosen: Vec<usize>,
        curve: Option<Curve>,
        columns: &[String],
        target: u64,
    ) -> Result<Vec<Vec<usize>>> {
        let select = |mut group: Vec<usize>| match curve {
            Some(Curve::ZOrder) => group,
            Some(Curve::Hilbert) => select::to_cluster(files, group, columns, target, self.is_full),
            None if self.is_purge => group,
            None if self.is_automatic => {
                group.retain(|&file| {
                    files.size(file) < target && files.clustering(file).0.is_none()
                });
                select::to_compact(files, group, target, AUTO_COMPACTION_FILES)
            }
            None => select::to_compact(files, group, target, 2),
        };
        let groups = select::by_partition(files, chosen)?.into_iter().map(select);
        Ok(groups.filter(|group| !group.is_empty()).collect())
    }
}

pub(crate) async fn count_candidates(table: &Table) -> Result<usize> {
    let snapshot = table.snapshot();
    let columns: Vec<_> = snapshot.clustering_columns().iter().map(|it| it.join(".")).collect();
    let (files, curve) = (snapshot.files().await?, columns.first().map(|_| Curve::Hilbert));
    let target = WriteOptions::new().file_bytes(snapshot.metadata()) as u64;
    let groups =
        Optimize::new().groups(&files, (0..files.len()).collect(), curve, &columns, target)?;
    Ok(groups.iter().map(Vec::len).sum())
}

/// Compacts the partitions that have many small files.
async fn after_write(table: &Table, options: &WriteOptions) -> Result<Written> {
    let how = Optimize { is_automatic: true, ..Optimize::new() };
    run(table, &how, &options.for_maintenance()).await
}

pub(crate) async fn run(table: &Table, how: &Optimize, options: &WriteOptions) -> Result<Written> {
    options.check_no_definition()?;
    table.snapshot().log().check_maintainable(if how.is_purge { "REORG" } else { "OPTIMIZE" })?;
    let mut transaction = Transaction::begin(table.snapshot())?;
    if !how.is_purge {
        let (table, executor) = (table.clone(), options.executor.clone());
        transaction.resolve_by_row(SearchedRows { table, search: lit(true), executor });
    }
    rewrite(table, transaction, how, options).await
}

/// Moves the rows to files that suit `transaction`, which may have redefined the table, and commits.
pub(super) async fn rewrite(
    table: &Table,
    mut transaction: Transaction,
    how: &Optimize,
    options: &WriteOptions,
) -> Result<Written> {
    let snapshot = table.snapshot();
    transaction.rearrange_only();
    transaction.admit_rows(|_| true)?;
    let (layout, rows) = (how.layout(table)?, AddressedRows::new(table).await?);
    let (files, target) = (&rows.files, options.file_bytes(snapshot.metadata()) as u64);
    let names: Vec<_> = layout.iter().flat_map(|(_, paths)| paths).map(|it| it.join(".")).collect();

    let (verb, parameter, is_so) = match how.is_purge {
        true => ("REORG", "applyPurge", true),
        false => ("OPTIMIZE", "auto", how.is_automatic),
    };
    let mut operation = Operation::new(verb).with_parameter(parameter, is_so.to_string());
    let mut chosen: Vec<_> = (0..files.len()).collect();
    if let Some(predicate) = &how.partitions {
        let condition = Condition::new(predicate, table.schema())?;
        chosen = condition.matching_partitions(files)?.ok_or_else(|| {
            let cause = format!("`{}` reads more than partition columns", condition.text);
            Error::invalid(format!("{cause}; {verb} chooses whole partitions"))
        })?;
        operation = operation.with_parameter("predicate", condition.text);
    }
    if how.is_purge && !how.is_full {
        chosen = purge::files(table, files, chosen).await?;
    }
    let curve = layout.as_ref().map(|(curve, _)| *curve);
    let groups = how.groups(files, chosen, curve, &names, target)?;
    groups.iter().flatten().try_for_each(|&file| transaction.remove(files, file))?;

    let purpose = PipelineOptions {
        moves_rows: true,
        is_clustered: layout.is_some(),
        ..PipelineOptions::default()
    };
    let mut pipeline = Pipeline::new(snapshot.location(), &mut transaction, purpose, options)?;
    let outcome = async {
        let mut rewriter =
            Rewriter { rows: &rows, pipeline: &mut pipeline, executor: &options.executor };
        let mut counts = Counts { files_removed: groups.concat().len(), ..Counts::default() };
        match &layout {
            None => counts.copied = rewriter.compact(&groups).await?,
            Some((curve, paths)) => {
                for group in &groups {
                    counts.copied += rewriter.arrange(group, *curve, paths, target).await?;
                }
            }
        }
        let mut new = pipeline.finish().await?;
        if let Some((curve, _)) = layout {
            let parameter = if curve == Curve::Hilbert { "clusterBy" } else { "zOrderBy" };
            operation = operation.with_parameter(parameter, json!(names).to_string());
            if curve == Curve::Hilbert {
                let tags = select::cube_tags(&names);
                new.data = new
                    .data
                    .into_iter()
                    .map(|it| it.clustered(select::PROVIDER, tags.clone()))
                    .collect();
            }
        }
        let counts = counts.with_files(&new, &mut transaction)?;
        let operation = operation
            .with_metric("numAddedFiles", counts.files_added as u64)
            .with_metric("numRemovedFiles", counts.files_removed as u64)
            .with_metric("numAddedBytes", counts.bytes_added)
            .with_metric(
                "numRemovedBytes",
                groups.iter().flatten().map(|&it| files.size(it)).sum(),
            );
        Written::commit(table, transaction, operation, counts, options).await
    };
    settle(Box::pin(outcome).await, pipeline).await
}

/// Copies rows to new files, and counts them.
struct Rewriter<'a, 'p> {
    rows: &'a AddressedRows,
    pipeline: &'a mut Pipeline<'p>,
    executor: &'a Executor,
}

impl Rewriter<'_, '_> {
    /// One scan serves all the partitions, so that reading runs ahead across them.
    async fn compact(&mut self, groups: &[Vec<usize>]) -> Result<u64> {
        let places = groups.iter().enumerate();
        let group_of: HashMap<_, _> = places
            .flat_map(|(at, group)| group.iter().map(move |&file| (file as i64, at)))
            .collect();
        let plan = self.rows.picked_with(whole(&groups.concat()), col(FILE))?;
        self.pipeline.copy(self.executor.run(&plan)?.err_into(), |file| group_of[&file]).await
    }

    async fn arrange(
        &mut self,
        group: &[usize],
        curve: Curve,
        paths: &[Vec<String>],
        target_bytes: u64,
    ) -> Result<u64> {
        let files = &self.rows.files;
        let rows =
            |&file: &usize| live_rows(files, file).unwrap_or(files.size(file) / GUESSED_ROW_BYTES);
        let bytes: u64 = group.iter().map(|&file| files.size(file)).sum();
        let new_files = bytes as f64 / target_bytes as f64;
        let sampled = (new_files * SAMPLED_ROWS_A_FILE).clamp(SAMPLED_ROWS.start, SAMPLED_ROWS.end);
        let rows = group.iter().map(rows).sum::<u64>();
        let stride = (rows / sampled as u64).max(1) as usize;

        let all = self.rows.picked(whole(group))?;
        let columns = columns_of(&all);
        let root = |path: &Vec<String>| Ok(columns[all.schema().index_of(&path[0])?].clone());
        let roots = paths.iter().map(root).collect::<Result<Vec<_>>>()?;
        let sample = self.executor.run(&all.project(roots.clone())?)?;
        let (key, sample) = CurveKey::from_sample(curve, paths, sample, stride).await?;
        let cuts = curve::cuts(&sample, sample.len() as f64 / new_files);

        let keyed = self.rows.picked_with(whole(group), Expr::call(Arc::new(key), roots))?;
        let executor = for_wide_rows(self.executor, keyed.schema(), bytes / rows.max(1));
        // The writer takes its memory only once the sort has taken all that it could.
        let memory = executor.memory();
        let room = (memory.limit() / LIMIT_PER_WRITER_BYTE).min(MAX_WRITER_BYTES);
        let _for_writer = Reservation::new(memory.pool(), room);
        let sorted = executor.run(&keyed.sort([col(FILE)])?)?;
        let cell = |key| cuts.partition_point(|&cut| cut <= key);
        let copied = self.pipeline.copy(sorted.err_into(), cell).await?;
        self.pipeline.end_files().await.map(|()| copied)
    }
}

/// `executor`, with batches that are short enough for its budget. A row takes `stored_bytes` in a file.
fn for_wide_rows(executor: &Executor, schema: &Schema, stored_bytes: u64) -> Executor {
    let width = |field: &FieldRef| field.data_type().primitive_width().unwrap_or(size_of::<u128>());
    let row_bytes = schema.fields().iter().map(width).sum::<usize>().max(stored_bytes as usize);
    let batch_bytes = executor.memory().limit() / executor.threads() / SHARE_PER_BATCH_BYTE;
    let mut execution = *executor.options();
    execution.batch_rows =
        (batch_bytes.max(LEAST_BATCH_BYTES) / row_bytes).clamp(1, execution.batch_rows);
    executor.clone().with_options(execution)
}

fn whole(files: &[usize]) -> Vec<(usize, PositionFilter)> {
    files.iter().map(|&file| (file, PositionFilter::All)).collect()
}

/// The path of a column that files can be skipped by, as the schema spells it.
fn ordered_column(table: &Table, name: &str) -> Result<Vec<String>> {
    let (mut found, mut path) = (DataType::Struct(table.schema().fields().clone()), Vec::new());
    for part in table.path_of(name) {
        let members = if let DataType::Struct(members) = &found { &members[..] } else { &[] };
        let Some(member) = members.iter().find(|member| same_name(member.name(), &part)) else {
            return Err(Error::invalid(format!(
                "the table has no column `{name}`; check the name"
            )));
        };
        path.push(member.name().clone());
        found = member.data_type().clone();
    }
    if found.is_nested()
        || found.is_null()
        || table.snapshot().partition_columns().contains(&path[0])
    {
        let cause = format!("`{name}` is a partition column, or has a type with no order");
        return Err(Error::invalid(format!("{cause}; leave it out of ZORDER BY")));
    }
    Ok(path)
}

/// Compacts the table after a change, if it asks for that. The change stands even if this fails.
pub(crate) async fn auto_compact(mut written: Written, options: &WriteOptions) -> Result<Written> {
    if written.files() > 0
        && written.table().snapshot().metadata().compacts_after_writes()
        && !written.table().snapshot().location().is_catalog_managed()
        && let Err(error) = Box::pin(after_write(written.table(), options)).await
    {
        written.warn(format!("small files were not compacted: {error}"));
    }
    Ok(written)
}
