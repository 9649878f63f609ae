//! From a path to a table.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use arrow::datatypes::{Fields, Schema};
use photic::host::columns_of_write;
use photic::scan::{ParquetSource, folder_columns};
use photic::txlog::same_name;
use photic::{Error, ErrorKind, Executor, IntoLocation, OpenOptions, Plan, Result};
use photic_store::ComputePool;
use photic_store::runtime::{self, Handle, within};

use crate::error::Fault;
use crate::file_table::{FileTable, Scan};
use crate::format::FileFormat;
use crate::guess::Guess;
use crate::listing::{self, Files, Input};
use crate::options::ReadOptions;
use crate::progress::{Reading, Watcher};
use crate::schemas::{Pass, Schemas, Surveyed};
use crate::text_file::TextFile;
use crate::text_scan::TextScan;

/// Finds files, and reads them for their columns.
#[derive(Clone, Default)]
#[must_use]
pub struct FileReader {
    options: ReadOptions,
    open: OpenOptions,
    pool: ComputePool,
    watcher: Watcher,
    guess: Option<Guess>,
}

impl FileReader {
    /// One with the default options, on rayon's global pool.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads files with `options`.
    pub fn with_options(self, options: ReadOptions) -> Self {
        Self { options, ..self }
    }

    /// Those that it reads with.
    pub fn options(&self) -> &ReadOptions {
        &self.options
    }

    /// Opens a path that is a Delta table's with `open`.
    pub fn with_open_options(self, open: OpenOptions) -> Self {
        Self { open, ..self }
    }

    /// Infers types on the threads of `executor`.
    pub fn with_executor(self, executor: &Executor) -> Self {
        Self { pool: ComputePool::new(executor.pool().cloned()), ..self }
    }

    /// Tells `watcher` of each pass over text as it starts, as for a progress bar.
    pub fn with_watcher(self, watcher: impl Fn(&Arc<Reading>) + Send + Sync + 'static) -> Self {
        Self { watcher: Watcher(Some(Arc::new(watcher))), ..self }
    }

    /// Has [`read`](Self::read) take the types of text from its start, where that leaves little doubt.
    pub fn with_guess(self, guess: Option<&Guess>) -> Self {
        Self { guess: guess.cloned(), ..self }
    }

    /// A plan that reads every row of whatever is at `location`.
    pub async fn query(&self, location: impl IntoLocation) -> Result<Plan> {
        match self.find(location).await? {
            Input::Table(table) => table.query().await,
            Input::Files(files) => self.read(files).await?.query(),
        }
    }

    /// What a file's or a folder's path, or a glob, stands for. No file is read.
    pub async fn find(&self, location: impl IntoLocation) -> Result<Input> {
        within(
            &current()?,
            listing::find(location.into_location()?, self.options.format, &self.open),
        )
        .await
    }

    /// Reads `files` for their columns: the footers of Parquet, and all of any text.
    pub async fn read(&self, files: Files) -> Result<FileTable> {
        self.read_like(files, &Fields::empty()).await
    }

    /// The same, but text and folders' names take the types of their namesakes in `known`.
    pub async fn read_like(&self, files: Files, known: &Fields) -> Result<FileTable> {
        let mut joint = JointReader { reader: self.clone(), ..self.joint() };
        joint.adopt(known);
        joint.add(files).await?;
        Ok(joint.finish()?.remove(0))
    }

    /// A table of at least the first `rows` of `files`. Of text it has only the start, which gives the types.
    pub async fn read_start(&self, files: Files, rows: usize) -> Result<FileTable> {
        if files.format != FileFormat::Parquet {
            let mut joint = JointReader { enough_rows: Some(rows.max(1)), ..self.joint() };
            let first = Files { all: files.all[..1].to_vec(), ..files.clone() };
            // What the start leaves open, such as the order of a date, the rest may settle.
            if joint.add(first).await.is_ok()
                && let Ok(mut tables) = joint.finish()
                && let Some(table) = tables.pop()
                && let Scan::Text(scan) = &table.scan
                && !scan.files[0].is_disputed
                && (scan.files[0].rows >= rows || files.all.len() == 1)
            {
                return Ok(table);
            }
        }
        self.read(files).await
    }

    /// Starts to read several inputs, whose columns of one name get one type.
    pub fn joint(&self) -> JointReader {
        let (schemas, known, inputs) = Default::default();
        // A later input could undo what made a guess at an earlier one safe.
        let reader = self.clone().with_guess(None);
        JointReader { reader, schemas, known, inputs, enough_rows: None }
    }
}

impl fmt::Debug for FileReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FileReader").field(&self.options).finish()
    }
}

/// Reads inputs together, so that `5` in one file and `0.10` in the next make a float.
pub struct JointReader {
    reader: FileReader,
    schemas: Schemas,
    known: Vec<arrow::datatypes::FieldRef>,
    inputs: Vec<(Files, Opened)>,
    enough_rows: Option<usize>,
}

enum Opened {
    Parquet(ParquetSource),
    Text(Vec<Surveyed>),
}

impl JointReader {
    /// Gives these types to the columns of these names, unless they have one already. Pass the
    /// fields of the table that the rows are for.
    pub fn adopt(&mut self, known: &Fields) {
        self.schemas.columns.adopt(known);
        self.known.extend(known.iter().cloned());
    }

    /// Reads one more input.
    pub async fn add(&mut self, files: Files) -> Result<()> {
        let (runtime, FileReader { options, pool, watcher, guess, .. }) =
            (current()?, &self.reader);
        let opened = if files.format == FileFormat::Parquet {
            let known = self.known.clone().into();
            let source = ParquetSource::from_files(
                &files.folder,
                files.all.clone(),
                &known,
                runtime.clone(),
            );
            let source = within(&runtime, source).await.map_err(|it| files.blame_name(it.into()));
            let source = source?.with_name(files.name_of(files.location.root()));
            // Columns that no table can have are for a writer to refuse.
            if let Ok(columns) = columns_of_write(
                &files.location,
                None,
                &photic::expr::source::MorselSource::schema(&source),
                false,
            ) {
                self.adopt(&Schema::clone(&columns).fields);
            }
            Opened::Parquet(source)
        } else {
            let options = Arc::new(options.clone());
            let text = files.all.iter().map(|file| TextFile {
                location: files.location.at(file.location.clone()),
                name: files.name_of(&file.location),
                format: files.format,
                options: options.clone(),
                runtime: runtime.clone(),
            });
            let reading = watcher
                .start(format!("checking {}", files.name_of(files.location.root())), files.bytes());
            let pass = Pass { pool: pool.clone(), reading, enough_rows: self.enough_rows };
            Opened::Text(match guess {
                Some(guess) => self.schemas.guess(text.collect(), pass, guess).await?,
                None => self.schemas.add(text.collect(), pass).await?,
            })
        };
        self.inputs.push((files, opened));
        Ok(())
    }

    /// A table for each input, in the order in which they were added. The first has the notes of all.
    pub fn finish(mut self) -> Result<Vec<FileTable>> {
        let mut notes = self.schemas.notes();
        let inputs = std::mem::take(&mut self.inputs);
        notes.extend(inputs.iter().filter_map(|(files, _)| {
            let (path, count) = files.left_out.as_ref()?;
            let others =
                if *count > 1 { format!(", as are {} more", count - 1) } else { String::new() };
            Some(format!(
                "{} is not {}, and is left out{others}",
                files.name_of(path),
                files.format
            ))
        }));
        let table = |(files, opened)| {
            let notes = std::mem::take(&mut notes);
            match opened {
                Opened::Parquet(source) => {
                    Ok(FileTable { files, scan: Scan::Parquet(source), notes })
                }
                Opened::Text(surveyed) => self.text_table(files, surveyed, notes),
            }
        };
        inputs.into_iter().map(table).collect()
    }

    fn text_table(
        &self,
        files: Files,
        mut surveyed: Vec<Surveyed>,
        notes: Vec<String>,
    ) -> Result<FileTable> {
        let (mut shared, mut places) = (Vec::new(), std::collections::HashMap::new());
        for (at, _) in surveyed.iter_mut().flat_map(|file| &mut file.columns) {
            *at = *places.entry(*at).or_insert_with(|| {
                shared.push(self.schemas.columns.field(*at));
                shared.len() - 1
            });
        }
        if shared.is_empty() && surveyed.iter().all(|it| it.rows == 0) {
            shared =
                (0..self.schemas.columns.len()).map(|at| self.schemas.columns.field(at)).collect();
        }
        let (stored, first) = (Fields::from(shared), &surveyed[0]);
        if stored.is_empty() {
            return Err(first
                .file
                .fails(Fault("it has no object with a key; check what wrote it".into())));
        }
        if files.format != FileFormat::Json && !self.reader.options.merges_schemas {
            surveyed.iter().try_for_each(|other| check_same_columns(first, other, &stored))?;
        }
        let paths: Vec<_> = files.all.iter().map(|file| file.location.clone()).collect();
        let mut by_folder = folder_columns(&files.folder, &paths)?;
        by_folder.retain(|column| !stored.iter().any(|own| same_name(own.name(), &column.name)));

        let (name, watcher) = (files.name_of(files.location.root()), self.reader.watcher.clone());
        let scan = TextScan {
            name,
            files: surveyed.into(),
            stored,
            by_file: Vec::new(),
            bytes: files.bytes(),
            watcher,
        };
        let (mut table, known) =
            (FileTable { files, scan: Scan::Text(scan), notes }, self.known.clone().into());
        by_folder
            .iter()
            .for_each(|column| table.add_column(&column.name, column.values_like(&known)));
        Ok(table)
    }
}

/// A header that differs is more often a mistake, such as a missing one, than a new column.
fn check_same_columns(first: &Surveyed, other: &Surveyed, all: &Fields) -> Result<()> {
    let [ours, theirs] =
        [first, other].map(|file| file.columns.iter().map(|it| it.0).collect::<HashSet<_>>());
    let Some(&odd) = ours.symmetric_difference(&theirs).min() else { return Ok(()) };
    let cause =
        format!("only one of it and {} has the column `{}`", first.file.name, all[odd].name());
    Err(other.file.fails(Fault(format!("{cause}; correct its header, or give --merge-schema"))))
}

fn current() -> Result<Handle> {
    runtime::current().map_err(|cause| Error::new(ErrorKind::OutOfResources, cause))
}
