//! Gives a folder of Parquet files a log, and leaves the files where they are.
//!
//! Folders named as Hive does, such as `year=2026`, become partition columns. Only footers are read,
//! unless the files hold a partition column too.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringViewArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema};
use futures::TryStreamExt;
use hashbrown::{HashMap, HashSet};
use object_store::path::Path;
use photic_expr::source::MorselSource;
use photic_operators::{Executor, Plan, col};
use photic_scan::{FolderColumn, ParquetSource, SINK_LOG, VirtualColumn};
use photic_store::{Location, runtime};
use photic_txlog::{Error as LogError, Log, NewFile, Operation, Transaction, is_hidden, same_name};
use serde_json::json;

use crate::constraints::allowing_nulls;
use crate::read::{PRIVATE_PREFIX, creation_marker};
use crate::write::{Counts, partition_text, summary_to_json};
use crate::{Error, ErrorKind, Result, Table, WriteOptions, Written};

pub(crate) async fn run(log: &Log, declared: &[Field], options: &WriteOptions) -> Result<Written> {
    let (location, runtime) = (log.location(), runtime::current()?);
    match log.latest().await {
        Err(LogError::NotATable { .. }) => {}
        Ok(_) => return Err(LogError::TableExists { location: location.to_string() }.into()),
        Err(error) => return Err(error.into()),
    }
    let source = ParquetSource::from_location_unpartitioned(location, runtime.clone()).await?;
    let (paths, layouts): (Vec<_>, Vec<_>) = source.layouts()?.into_iter().unzip();
    check_no_others(location, &paths).await?;
    check_distinct(location, &paths)?;
    source.check_portable()?;
    let partitions = partition_values(location, &source.folder_columns()?, declared)?;
    let shown = StringViewArray::from_iter_values(paths.iter().map(|it| location.describe(it)));
    for partition in &partitions {
        check_as_stored(&source, &shown, partition, &options.executor).await?;
    }

    let is_partition = |name: &str| partitions.iter().any(|(it, _)| same_name(it.name(), name));
    let names: Vec<_> = partitions.iter().map(|(field, _)| field.name().clone()).collect();
    let mut seen = HashSet::new();
    let layouts = paths.iter().zip(layouts).filter(|(_, layout)| seen.insert(layout.clone()));
    let stored = common_columns(log, layouts)?;
    let stored = stored.iter().filter(|field| !is_partition(field.name()));
    let columns = stored.cloned().chain(partitions.iter().map(|(field, _)| field.clone().into()));
    let schema = Schema::new(columns.map(|field| allowing_nulls(&field)).collect::<Fields>());
    let mut transaction = Transaction::create(log, &schema, &names, &options.declined_mapping())?;
    let data = transaction.schema().fields().iter().filter(|field| !is_partition(field.name()));
    let data = Schema::new(data.cloned().collect::<Fields>());
    if source.shreds_variants() {
        transaction.set_property("delta.enableVariantShredding", "true")?;
    }
    options.define_converted(&mut transaction)?;

    let mut counts = Counts { files_added: paths.len(), ..Counts::default() };
    for (at, file) in source.summarize(&data)?.into_iter().enumerate() {
        let statistics = summary_to_json(data.fields(), &file);
        let mut new = NewFile::new(&relative(location, &file.path).join("/"), file.bytes);
        for (field, values) in &partitions {
            new = new
                .with_partition_value(field.name(), partition_text(field, values, at)?.as_deref());
        }
        transaction.add(new.with_statistics(statistics));
        counts.inserted += file.rows;
    }
    let operation = Operation::new("CONVERT")
        .with_parameter("sourceFormat", "parquet")
        .with_parameter("partitionedBy", json!(names).to_string())
        .with_metric("numConvertedFiles", paths.len() as u64);
    transaction.set_operation(operation);
    let table =
        Table::new(Box::pin(options.signing(transaction).commit()).await?.snapshot, runtime);
    Written::committed(table, false, counts, options).await
}

fn relative(location: &Location, file: &Path) -> Vec<String> {
    let parts = file.prefix_match(location.root()).into_iter().flatten();
    parts.map(|part| part.as_ref().to_owned()).collect()
}

/// Any other file might hold rows that the table would lack, and VACUUM would delete it.
async fn check_no_others(location: &Location, adopted: &[Path]) -> Result<()> {
    let root = location.root();
    if adopted.contains(root) {
        return Err(Error::invalid(format!("{location} is a file; give the folder that holds it")));
    }
    let (adopted, mut files): (HashSet<_>, _) =
        (adopted.iter().collect(), location.store().list(Some(root)));
    let failed = |cause| Error::new(ErrorKind::Storage, format!("cannot list {location}: {cause}"));
    let mut other = None;
    while let Some(file) = files.try_next().await.map_err(failed)? {
        if file.location.parts().any(|part| part.as_ref() == SINK_LOG) {
            let cause =
                format!("{location} is a Spark stream's, whose later files VACUUM would delete");
            return Err(Error::invalid(format!("{cause}; write the rows to a new table instead")));
        }
        if creation_marker::is_marker(&file) {
            let cause = format!("{location} holds the files of a write that has not committed");
            return Err(Error::invalid(format!(
                "{cause}; let it end, or remove its files and {}",
                location.describe(&file.location)
            )));
        }
        // A marker later in the list would explain it better.
        if !adopted.contains(&file.location) && !is_hidden(&file.location, root) {
            other.get_or_insert(file.location);
        }
    }
    let Some(other) = other else { return Ok(()) };
    let cause = format!("{} would be no part of the table", location.describe(&other));
    Err(Error::invalid(format!("{cause}; move it away")))
}

/// A link to a file or a folder that is there too would give its rows twice.
fn check_distinct(location: &Location, files: &[Path]) -> Result<()> {
    let mut seen = HashMap::new();
    for file in files {
        let real = location.disk_path(file).and_then(|it| it.canonicalize().ok());
        if let Some(first) = real.and_then(|real| seen.insert(real, file)) {
            let [first, second] = [first, file].map(|it| location.describe(it));
            return Err(Error::invalid(format!(
                "{first} and {second} are one file; remove the link"
            )));
        }
    }
    Ok(())
}

/// Every column that any of these files has. Other engines read a column only under the name and in
/// the type that the table declares, so the files must agree on both.
fn common_columns<'a>(
    log: &Log,
    layouts: impl Iterator<Item = (&'a Path, Fields)>,
) -> Result<Fields> {
    let mut all = None::<Transaction>;
    for (file, layout) in layouts {
        let layout = Schema::new(layout.iter().map(allowing_nulls).collect::<Fields>());
        let create = || Transaction::create(log, &layout, &[], &Default::default());
        let (own, all) = (create()?, all.get_or_insert(create()?));
        all.merge_schema(&layout)?;
        if let Some(column) =
            own.schema().fields().iter().find(|it| !is_among(it, all.schema().fields()))
        {
            let (name, file) = (column.name(), log.location().describe(file));
            let cause =
                format!("column `{name}` has another type or spelling in {file} than before");
            return Err(Error::invalid(format!("{cause}; write the rows to a new table instead")));
        }
    }
    Ok(all.map(|all| all.schema().fields().clone()).unwrap_or_default())
}

fn is_among(field: &Field, all: &[FieldRef]) -> bool {
    use DataType::{List, Map, Struct};
    let same = all.iter().find(|it| it.name() == field.name());
    same.is_some_and(|same| match (field.data_type(), same.data_type()) {
        (Struct(own), Struct(all)) => own.iter().all(|it| is_among(it, all)),
        (List(own), List(all)) | (Map(own, _), Map(all, _)) => {
            is_among(own, std::slice::from_ref(all))
        }
        (own, all) => own == all,
    })
}

/// Each partition column, in its declared type or else the first that spells its values the same.
fn partition_values(
    location: &Location,
    folders: &[FolderColumn],
    declared: &[Field],
) -> Result<Vec<(Field, ArrayRef)>> {
    let names: Vec<_> = folders.iter().map(|column| column.name.as_str()).collect();
    let is_as_declared = names.len() == declared.len()
        && names.iter().zip(declared).all(|(name, field)| same_name(name, field.name()));
    if !declared.is_empty() && !is_as_declared {
        let cause = format!("the folders of {location} are partitioned by ({})", names.join(", "));
        return Err(Error::invalid(format!("{cause}; declare just those, in that order")));
    }
    let column = |(at, column): (usize, &FolderColumn)| {
        let FolderColumn { name, texts } = column;
        let Some(field) = declared.get(at) else {
            let values = column.values();
            return Ok((Field::new(name, values.data_type().clone(), true), values));
        };
        let to = field.data_type();
        let values = cast(texts, if to.is_binary() { &DataType::BinaryView } else { to })?;
        // A cast to these would round without a word.
        let may_round = to.is_decimal() || *to == DataType::Date32;
        if values.null_count() > texts.null_count() || may_round && column.exactly_as(to).is_none()
        {
            let cause = format!("a folder of `{name}` does not name a value of {to}");
            return Err(Error::invalid(format!("{cause}; declare another type")));
        }
        Ok((field.clone(), values))
    };
    folders.iter().enumerate().map(column).collect()
}

/// A partition value hides the files' own column of that name, so the two must be the same.
async fn check_as_stored(
    source: &ParquetSource,
    files: &StringViewArray,
    (field, values): &(Field, ArrayRef),
    executor: &Executor,
) -> Result<()> {
    let (schema, name) = (source.schema(), field.name());
    let Some(stored) = schema.fields().iter().find(|it| same_name(it.name(), name)) else {
        return Ok(());
    };
    let [folder, file] = ["folder", "file"].map(|it| format!("{PRIVATE_PREFIX}{it}"));
    let values = VirtualColumn::PerFile(cast(values, stored.data_type())?);
    let source = source.with_column(&folder, stored.data_type().clone(), values);
    let source = source.with_column(
        &file,
        DataType::Utf8View,
        VirtualColumn::PerFile(Arc::new(files.clone())),
    );
    let own = || col(stored.name());
    let differs = own().is_not_null().and(!own().is_not_distinct_from(col(folder)));
    let plan = Plan::scan_morsels(Arc::new(source))?.filter(differs)?.project([col(file)])?;
    let mut found = executor.run(&plan.limit(1)?)?;
    while let Some(batch) = found.try_next().await? {
        if let Some(file) = batch.column(0).as_string_view().iter().flatten().next() {
            let cause = format!("{file} holds other values of `{name}` than its folder names");
            return Err(Error::invalid(format!("{cause}; write the rows to a new table instead")));
        }
    }
    Ok(())
}
