//! Scans the splits of Parquet files that Spark has given a task.
//!
//! The footers are read first. If one is missing or damaged, or has a column that Spark might read in
//! another way ([`compatibility`]), the task takes its rows from Spark's own reader.

mod compatibility;
mod hadoop;
mod manifest;
mod strings;

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use object_store::path::Path;
use photic_expr::source::MorselSource;
use photic_kernels::context::Context;
use photic_kernels::{Error, Result};
use photic_scan::{ParquetSource, TableLayout, VirtualColumn};
use photic_store::{Location, runtime};

use self::hadoop::HadoopStore;
use self::manifest::{Entry, Splits};
use self::strings::AsStrings;
use crate::input::{JvmSource, unnamed_schema};
use crate::task::Task;
use crate::wire::rows;
use crate::wire::steps::{Format, Scan, ScanColumn};
use crate::wire::types::{arrow_types, as_bytes};

/// The source of the scan's rows, and where each of the scan's columns is in it.
pub(crate) fn source(scan: &Scan, task: &Task) -> Result<(Arc<dyn MorselSource>, Vec<usize>)> {
    let stored = scan.columns.iter().filter_map(|column| match column {
        ScanColumn::Stored(member) => Some((member.arrow(), member.stored())),
        _ => None,
    });
    let (mut types, stored): (Vec<_>, Vec<_>) = stored.unzip();
    let mut source = files(scan, task, &types, &stored)?;

    let is_readable = runtime::block_on(source.read_footers()).map_err(Error::external)?.is_ok()
        && !(source.has_times_without_zone() && types.iter().any(compatibility::has_instants))
        && source.layouts()?.iter().all(|(_, file)| {
            compatibility::has_fields(
                file,
                &stored.iter().collect::<Vec<_>>(),
                scan.is_case_sensitive,
            )
        });

    let (mut places, mut next_stored) = (Vec::new(), 0..);
    let mut add = |data_type: DataType, values| {
        source = source.with_column("", data_type.clone(), values);
        types.push(data_type);
        types.len() - 1
    };
    for column in &scan.columns {
        places.extend(match column {
            ScanColumn::Stored(_) => next_stored.next(),
            ScanColumn::Position => Some(add(DataType::Int64, VirtualColumn::Position)),
            ScanColumn::IsDeleted => {
                let zeros = arrow::array::Int8Array::from(vec![0; scan.splits.len()]);
                Some(add(DataType::Int8, VirtualColumn::PerFile(Arc::new(zeros))))
            }
        });
    }
    let (cx, constants) = (Context::default(), arrow_types(&scan.constants));
    for (values, of) in rows::read(&cx, &scan.values.0, &constants)?.columns.iter().zip(constants) {
        let values = values.flatten(&cx)?.export(&cx, &of)?;
        places.push(add(of, VirtualColumn::PerFile(values)));
    }
    if is_readable {
        let source = AsStrings { source: Arc::new(source), schema: unnamed_schema(types) };
        return Ok((Arc::new(source), places));
    }
    let types: Vec<_> = places.iter().map(|&at| types[at].clone()).collect();
    let all = (0..types.len()).collect();
    let sparks = JvmSource { task: task.clone(), id: scan.fallback, format: Format::Rows, types };
    Ok((Arc::new(sparks), all))
}

/// The splits, with just the columns that files hold.
fn files(scan: &Scan, task: &Task, types: &[DataType], stored: &[Field]) -> Result<ParquetSource> {
    let on_disk = |path: &Option<String>| Path::from_absolute_path(path.as_ref()?).ok();
    let paths: Option<Vec<_>> = scan.splits.iter().map(|split| on_disk(&split.path)).collect();
    let (location, paths) = match paths {
        Some(paths) => (Location::local("/"), paths),
        None => {
            let paths = scan.splits.iter().map(|split| split.file.to_string().into()).collect();
            (Location::in_store(Arc::new(HadoopStore(task.clone())), "hadoop://file"), paths)
        }
    };
    let entries = scan.splits.iter().zip(paths);
    let entries =
        entries.map(|(split, path)| Entry::new(split, path, task)).collect::<Result<_>>()?;
    let stored = stored.iter().map(|it| it.clone().with_data_type(as_bytes(it.data_type())));
    let table = TableLayout {
        location: location.map_err(Error::external)?,
        schema: unnamed_schema(types.iter().map(as_bytes)),
        physical_schema: Arc::new(Schema::new(stored.collect::<Vec<_>>())),
        matches_by_id: true,
    };
    let manifest = Arc::new(Splits::new(entries, table.schema.clone()));
    let source =
        ParquetSource::from_manifest(table, manifest, runtime::current().map_err(Error::external)?);
    Ok(source.split(scan.splits.iter().map(|split| split.start..split.end).collect()))
}
