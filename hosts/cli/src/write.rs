//! `photic write`.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use photic::arrow::datatypes::{Field, Schema};
use photic::operators::Executor;
use photic::{WriteMode, WriteOptions};
use photic_datafusion::Session;
use rayon::ThreadPool;

use crate::arguments::{Mode, Write};
use crate::tables::Access;
use crate::{Result, report, tables};

pub(crate) async fn run(arguments: Write, access: Access, pool: Arc<ThreadPool>) -> Result<()> {
    let Write { table, inputs, mode, partition_by, properties, app_id, batch_id } = arguments;
    let location = access.locate(&table)?;
    let session = Session::with_executor(Executor::new().with_pool(pool.clone()));
    let (mut queries, mut schemas) = (Vec::new(), Vec::new());
    for (number, input) in inputs.iter().enumerate() {
        tables::register(&session, &format!("input{number}"), input, &access).await?;
        let query = format!("select * from input{number}");
        schemas.push(session.sql(&query).await?.schema().clone());
        queries.push(query);
    }
    // A new table has the first input's columns, with room for the NULLs of the others.
    let field = |field: &Arc<Field>| {
        let is_required = |schema: &Arc<Schema>| {
            schema.field_with_name(field.name()).is_ok_and(|field| !field.is_nullable())
        };
        Field::clone(field).with_nullable(!schemas.iter().all(is_required))
    };
    let schema = Schema::new(schemas[0].fields().iter().map(field).collect::<Vec<_>>());

    let mut options = WriteOptions::new().partition_by(partition_by).pool(pool);
    for (key, value) in properties {
        options = options.property(key, value);
    }
    if let Some((app_id, batch_id)) = app_id.zip(batch_id) {
        options = options.batch(app_id, batch_id);
    }
    let mode = match mode {
        Mode::Error => WriteMode::ErrorIfExists,
        Mode::Append => WriteMode::Append,
    };
    let batches = stream::iter(&queries).then(|query| session.sql(query)).try_flatten();
    let written = options.write(location, mode, &schema, batches).await?;

    let (rows, files, version) = (written.rows(), written.files(), written.version());
    report(match batch_id.filter(|_| written.is_duplicate()) {
        Some(batch) => format!("batch {batch} is already committed to {table}; wrote nothing"),
        None => format!("committed version {version} of {table}: {rows} rows in {files} files"),
    });
    Ok(())
}
