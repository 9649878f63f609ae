//! Gives a folder of Parquet files a log, and leaves the files where they are.
//!
//! Only footers are read. Folders named as Hive does, such as `year=2026`, become partition columns.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, TimeUnit};
use futures::TryStreamExt;
use hashbrown::{HashMap, HashSet};
use object_store::path::Path;
use percent_encoding::percent_decode_str;
use photic_scan::ParquetSource;
use photic_txlog::{Error as LogError, Location, Log, NewFile, Operation, Transaction, same_name};
use serde_json::json;

use crate::write::{self, Counts, NULL_FOLDER, is_hidden, partition_text};
use crate::{Error, ErrorKind, Result, Table, WriteOptions, Written, runtime};

/// A partition column, and its text for each file.
type Folders = (String, StringArray);

pub(crate) async fn run(log: &Log, declared: &[Field], options: &WriteOptions) -> Result<Written> {
    let (location, runtime) = (log.location(), runtime::current()?);
    match log.latest().await {
        Err(LogError::NotATable { .. }) => {}
        Ok(_) => return Err(LogError::TableExists { location: location.to_string() }.into()),
        Err(error) => return Err(error.into()),
    }
    let source = ParquetSource::from_location(location, runtime.clone()).await?;
    let (paths, layouts): (Vec<_>, Vec<_>) = source.layouts()?.into_iter().unzip();
    check_no_others(location, &paths).await?;
    check_distinct(location, &paths)?;
    let partitions = partition_values(location, folders(location, &paths)?, declared)?;

    let is_partition = |name: &str| partitions.iter().any(|(it, _)| same_name(it.name(), name));
    let names: Vec<_> = partitions.iter().map(|(field, _)| field.name().clone()).collect();
    let mut seen = HashSet::new();
    let layouts = paths.iter().zip(layouts).filter(|(_, layout)| seen.insert(layout.clone()));
    let stored = common_columns(log, layouts)?;
    let stored = stored.iter().filter(|field| !is_partition(field.name()));
    let columns = stored.cloned().chain(partitions.iter().map(|(field, _)| field.clone().into()));
    let schema =
        Schema::new(columns.map(|field| write::allowing_nulls(&field)).collect::<Fields>());
    let mut transaction = Transaction::create(log, &schema, &names, &Default::default())?;
    let data = transaction.schema().fields().iter().filter(|field| !is_partition(field.name()));
    let data = Schema::new(data.cloned().collect::<Fields>());
    options.define_converted(&mut transaction)?;

    let mut counts = Counts { files_added: paths.len(), ..Counts::default() };
    for (at, file) in source.summarize(&data)?.into_iter().enumerate() {
        let statistics = write::summary_to_json(data.fields(), &file);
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
    Ok(Written::committed(table, false, counts, options).await)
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
    while let Some(file) = files.try_next().await.map_err(failed)? {
        // Spark's streams list their own good files there, among those of failed tasks.
        let is_stream = file.location.prefix_matches(&root.clone().join("_spark_metadata"));
        if is_stream || !adopted.contains(&file.location) && !is_hidden(&file.location, root) {
            let cause =
                format!("{} would be no part of the table", location.describe(&file.location));
            return Err(Error::invalid(format!("{cause}; move it away, or name it as Parquet")));
        }
    }
    Ok(())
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
        check_times(&layout)?;
        let layout = Schema::new(layout.iter().map(write::allowing_nulls).collect::<Fields>());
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

/// Delta keeps microseconds, and a reader would cut the rest without a word.
fn check_times(fields: &Fields) -> Result<()> {
    let mut pending = fields.to_vec();
    while let Some(field) = pending.pop() {
        match field.data_type() {
            DataType::Timestamp(TimeUnit::Nanosecond, _) => {
                let cause =
                    format!("column `{}` holds nanoseconds, which Delta lacks", field.name());
                return Err(Error::invalid(format!(
                    "{cause}; write the rows to a new table instead"
                )));
            }
            DataType::Struct(members) => pending.extend(members.iter().cloned()),
            DataType::List(inner)
            | DataType::LargeList(inner)
            | DataType::FixedSizeList(inner, _)
            | DataType::Map(inner, _) => pending.push(inner.clone()),
            _ => {}
        }
    }
    Ok(())
}

fn folders(location: &Location, files: &[Path]) -> Result<Vec<Folders>> {
    let decode =
        |text: &str| percent_decode_str(text).decode_utf8().map_or(text.into(), String::from);
    let pairs = |file: &Path| -> Vec<_> {
        let names = relative(location, file);
        let folders = names[..names.len() - 1].iter().filter_map(|name| name.split_once('='));
        folders.map(|(column, value)| (decode(column), decode(value))).collect()
    };
    let pairs: Vec<_> = files.iter().map(pairs).collect();
    let columns = |file: usize| pairs[file].iter().map(|(column, _)| column);
    if let Some(odd) = (0..files.len()).find(|&file| !columns(file).eq(columns(0))) {
        let [first, odd] = [0, odd].map(|file| location.describe(&files[file]));
        let cause = format!("{first} and {odd} are not in folders of the same partition columns");
        return Err(Error::invalid(format!("{cause}; move one")));
    }
    let column = |(at, name): (usize, &String)| {
        let values = pairs.iter().map(|file| file[at].1.as_str());
        (
            name.clone(),
            values.map(|it| Some(it).filter(|&it| !["", NULL_FOLDER].contains(&it))).collect(),
        )
    };
    Ok(columns(0).enumerate().map(column).collect())
}

/// Each partition column, in its declared type or else the first that spells its values the same.
fn partition_values(
    location: &Location,
    folders: Vec<Folders>,
    declared: &[Field],
) -> Result<Vec<(Field, ArrayRef)>> {
    let names: Vec<_> = folders.iter().map(|(name, _)| name.as_str()).collect();
    let is_as_declared = names.len() == declared.len()
        && names.iter().zip(declared).all(|(name, field)| same_name(name, field.name()));
    if !declared.is_empty() && !is_as_declared {
        let cause = format!("the folders of {location} are partitioned by ({})", names.join(", "));
        return Err(Error::invalid(format!("{cause}; declare just those, in that order")));
    }
    let column = |(at, (name, texts)): (usize, Folders)| {
        let texts: ArrayRef = Arc::new(texts);
        let exactly = |to: &DataType| cast(&texts, to).ok().filter(|it| is_same_text(it, &texts));
        let Some(field) = declared.get(at) else {
            let typed =
                [DataType::Int32, DataType::Int64, DataType::Date32].iter().find_map(exactly);
            let values = typed.filter(|it| it.null_count() < it.len()).unwrap_or(texts);
            return Ok((Field::new(name, values.data_type().clone(), true), values));
        };
        let to = field.data_type();
        let values = cast(&texts, if to.is_binary() { &DataType::BinaryView } else { to })?;
        // A cast to these would round without a word.
        let may_round = to.is_decimal() || *to == DataType::Date32;
        if values.null_count() > texts.null_count() || may_round && !is_same_text(&values, &texts) {
            let cause = format!("a folder of `{name}` does not name a value of {to}");
            return Err(Error::invalid(format!("{cause}; declare another type")));
        }
        Ok((field.clone(), values))
    };
    folders.into_iter().enumerate().map(column).collect()
}

fn is_same_text(values: &ArrayRef, texts: &ArrayRef) -> bool {
    cast(values, &DataType::Utf8).is_ok_and(|again| &again == texts)
}
