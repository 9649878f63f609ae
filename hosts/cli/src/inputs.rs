//! The inputs of `photic write`.

use futures::{Stream, StreamExt, TryStreamExt, stream};
use photic::arrow::array::RecordBatch;
use photic::arrow::datatypes::{Field, Schema};
use photic::txlog::same_name;
use photic::{Executor, Plan, Table};
use photic_datafusion::integrations::lineage::Dataset;
use photic_formats::{Guess, Input};

use crate::error::Result;
use crate::setup::Setup;

pub(crate) struct Inputs {
    /// Each one's rows, and what lineage calls it.
    pub(crate) all: Vec<(Plan, Dataset)>,
    /// Those that are Delta tables.
    pub(crate) tables: Vec<Table>,
}

impl Inputs {
    /// Text and folders' names are read in the types of the `target`'s columns, or else of an earlier input's.
    pub(crate) async fn open(
        locations: &[String],
        target: Option<&Table>,
        guess: Option<&Guess>,
        setup: &Setup,
    ) -> Result<Self> {
        let (reader, mut found) = (setup.file_reader().with_guess(guess), Vec::new());
        let (mut joint, mut only) = (reader.joint(), None);
        target.iter().for_each(|table| joint.adopt(table.schema().fields()));
        for location in locations {
            found.push(match reader.find(setup.locate_input(location).await?).await? {
                Input::Table(table) => {
                    joint.adopt(table.schema().fields());
                    Some(table)
                }
                Input::Files(files) if locations.len() == 1 => {
                    let known = target.map(|it| it.schema().fields().clone()).unwrap_or_default();
                    only = Some(reader.read_like(files, &known).await?);
                    None
                }
                Input::Files(files) => joint.add(files).await.map(|()| None)?,
            });
        }
        let (mut files, mut all) = (joint.finish()?.into_iter().chain(only), Vec::new());
        for table in &found {
            let (rows, dataset) = match table {
                Some(it) => {
                    (it.query().await?, Dataset::at(it.snapshot().location()).version(it.version()))
                }
                None => {
                    let files = files.next().expect("each input that is no table was added");
                    setup.progress.report_notes(files.notes());
                    (files.query()?, Dataset::at(files.files().location()))
                }
            };
            all.push((rows.clone(), dataset.schema(rows.schema())));
        }
        Ok(Self { all, tables: found.into_iter().flatten().collect() })
    }

    /// The first input's columns, or if they are `merged` every input's, with room for all the NULLs.
    pub(crate) fn columns(&self, merged: bool) -> Schema {
        let (inputs, mut columns) =
            (self.all.iter().map(|(rows, _)| rows.schema()), Vec::<Field>::new());
        for (number, input) in
            inputs.clone().enumerate().filter(|(number, _)| merged || *number == 0)
        {
            for field in input.fields() {
                let is_this = |other: &Field| same_name(other.name(), field.name());
                let is_required = inputs
                    .clone()
                    .all(|it| it.fields().iter().any(|it| is_this(it) && !it.is_nullable()));
                if number == 0 || !columns.iter().any(is_this) {
                    columns.push(Field::clone(field).with_nullable(!is_required));
                }
            }
        }
        Schema::new(columns)
    }

    /// All their rows, one input after another.
    pub(crate) fn rows(
        &self,
        executor: &Executor,
    ) -> impl Stream<Item = photic::Result<RecordBatch>> {
        stream::iter(&self.all).map(|(rows, _)| executor.run(rows)).try_flatten().err_into()
    }
}
