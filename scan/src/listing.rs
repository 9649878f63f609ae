//! The files of a table, and the footers read so far.

use std::sync::{Arc, OnceLock};

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Schema, SchemaRef};
use futures::{StreamExt, TryStreamExt, stream};
use hashbrown::HashMap;
use object_store::ObjectMeta;
use object_store::path::Path;
use photic_expr::source::ScanCounters;
use photic_store::Location;
use roaring::RoaringTreemap;
use tokio::runtime::Handle;

use crate::adapt::Matching;
use crate::error::Fault;
use crate::footer::{FileColumn, Footer};
use crate::overlay::Overlay;
use crate::storage::{Stored, Task};
use crate::{Manifest, Result, TableLayout, VirtualColumn};

/// The fewest footers that are read at once.
pub(crate) const FOOTERS_AHEAD: usize = 16;

/// A table's files, each known by its index.
#[derive(Clone, Debug)]
pub(crate) struct Listing {
    pub(crate) location: Location,
    pub(crate) schema: SchemaRef,
    /// The same columns, as the files name them.
    pub(crate) physical_schema: SchemaRef,
    pub(crate) matching: Matching,
    entries: Entries,
    footers: Footers,
    pub(crate) overlay: Overlay,
    pub(crate) io: Handle,
}

#[derive(Clone, Debug)]
enum Entries {
    Manifest(Arc<dyn Manifest>),
    /// Every footer of these is read at the start, since the schema comes from them.
    Bare(Vec<ObjectMeta>),
}

type Slot = OnceLock<Arc<Footer>>;

/// A slot for each file's footer, made a page at a time: a query may open one file in a million.
#[derive(Clone, Debug)]
struct Footers {
    pages: Arc<[OnceLock<Box<[Slot]>>]>,
    files: usize,
}

impl Footers {
    const PAGE_SLOTS: usize = 256;

    fn new(files: usize) -> Self {
        Self { pages: vec![OnceLock::new(); files.div_ceil(Self::PAGE_SLOTS)].into(), files }
    }

    fn get(&self, file: usize) -> Option<&Arc<Footer>> {
        self.pages[file / Self::PAGE_SLOTS].get()?[file % Self::PAGE_SLOTS].get()
    }

    fn keep(&self, file: usize, footer: &Arc<Footer>) {
        let page = &self.pages[file / Self::PAGE_SLOTS];
        let page = page.get_or_init(|| vec![Slot::new(); Self::PAGE_SLOTS].into());
        page[file % Self::PAGE_SLOTS].get_or_init(|| footer.clone());
    }
}

impl Listing {
    pub(crate) fn of_manifest(table: TableLayout, files: Arc<dyn Manifest>, io: Handle) -> Self {
        let TableLayout { location, schema, physical_schema, matches_by_id } = table;
        Self {
            location,
            schema,
            physical_schema,
            matching: if matches_by_id { Matching::ById } else { Matching::ByName },
            footers: Footers::new(files.file_count()),
            overlay: Overlay::default(),
            entries: Entries::Manifest(files),
            io,
        }
    }

    /// It has no columns until their footers are read.
    pub(crate) fn of_bare_files(location: &Location, files: Vec<ObjectMeta>, io: Handle) -> Self {
        Self {
            location: location.clone(),
            schema: Arc::new(Schema::empty()),
            physical_schema: Arc::new(Schema::empty()),
            matching: Matching::ByName,
            footers: Footers::new(files.len()),
            overlay: Overlay::default(),
            entries: Entries::Bare(files),
            io,
        }
    }

    pub(crate) async fn read_footers(&self) -> Result<Vec<Arc<Footer>>> {
        let opening = stream::iter(0..self.len()).map(|file| self.open(file, Arc::default()));
        opening.buffered(FOOTERS_AHEAD).map_ok(|(_, footer)| footer).try_collect().await
    }

    /// Just `files`, which must ascend. Columns with a value for each file are not to be read.
    pub(crate) fn only(&self, files: &[usize]) -> Self {
        let footers = Footers::new(files.len());
        for (at, &file) in files.iter().enumerate() {
            self.footer(file).into_iter().for_each(|footer| footers.keep(at, footer));
        }
        Self {
            location: self.location.clone(),
            schema: self.schema.clone(),
            physical_schema: self.physical_schema.clone(),
            matching: self.matching,
            entries: match &self.entries {
                Entries::Manifest(all) => Entries::Manifest(all.subset(files)),
                Entries::Bare(all) => {
                    Entries::Bare(files.iter().map(|&at| all[at].clone()).collect())
                }
            },
            footers,
            overlay: Overlay { extras: self.overlay.extras.clone(), ..Overlay::default() },
            io: self.io.clone(),
        }
    }

    /// Takes over the footers of the files that are still listed.
    pub(crate) fn inherit(&self, earlier: &Self) {
        if earlier.location.url() != self.location.url() {
            return;
        }
        let read = |file| Some((earlier.identity(file).ok()?, earlier.footer(file)?));
        let footers: HashMap<_, _> = (0..earlier.len())
            .filter(|&file| earlier.footer(file).is_some())
            .filter_map(read)
            .collect();
        for file in (0..self.len()).take_while(|_| !footers.is_empty()) {
            if let Some(&footer) = self.identity(file).ok().and_then(|file| footers.get(&file)) {
                self.footers.keep(file, footer);
            }
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.footers.files
    }

    /// What is known of the files unopened, unless they are bare.
    pub(crate) fn manifest(&self) -> Option<&dyn Manifest> {
        if let Entries::Manifest(files) = &self.entries { Some(files.as_ref()) } else { None }
    }

    /// What the column is, unless it is one of the table's own.
    pub(crate) fn extra(&self, column: usize) -> Option<&VirtualColumn> {
        let extras = &self.overlay.extras;
        extras.get((column + extras.len()).checked_sub(self.schema.fields().len())?)
    }

    /// The physical names that lead to `column`, unless it is none of the table's or is inside a list.
    pub(crate) fn path_of(&self, column: usize) -> Option<Vec<String>> {
        let mut path = match self.extra(column) {
            None => Vec::new(),
            Some(&VirtualColumn::Field { parent }) => {
                let is_struct =
                    matches!(self.schema.field(parent).data_type(), DataType::Struct(_));
                self.path_of(parent).filter(|_| is_struct)?
            }
            Some(_) => return None,
        };
        path.push(self.physical_schema.field(column).name().clone());
        Some(path)
    }

    /// Each file's value of `column`, if a file has only one, as of a partition column.
    pub(crate) fn partition_values(&self, column: usize) -> Result<Option<&ArrayRef>> {
        Ok(match (self.extra(column), self.manifest()) {
            (Some(VirtualColumn::PerFile(values)), _) => Some(values),
            (None, Some(files)) => files.partition_values(column)?,
            _ => None,
        })
    }

    /// The file's footer, if it has been read.
    pub(crate) fn footer(&self, file: usize) -> Option<&Arc<Footer>> {
        self.footers.get(file)
    }

    /// Where a file keeps the table's `column`, if it has it.
    pub(crate) fn stored_column(&self, footer: &Footer, column: usize) -> Option<FileColumn> {
        let wanted = self.physical_schema.field(column);
        match self.extra(column) {
            Some(&VirtualColumn::Field { parent }) => {
                footer.field(&self.stored_column(footer, parent)?, wanted, self.matching)
            }
            _ => footer.column(wanted, self.matching),
        }
    }

    pub(crate) fn is_on_disk(&self) -> bool {
        self.location.disk_path(&Path::from("file")).is_some()
    }

    /// The positions of the file's deleted rows, if it has a deletion vector.
    pub(crate) async fn deleted_rows(&self, file: usize) -> Result<Option<RoaringTreemap>> {
        let Some(read) = self.manifest().and_then(|files| files.deleted_rows(file)) else {
            return Ok(None);
        };
        let read = Task::spawn(&self.io, async { Ok(read.await) }).await;
        Ok(Some(read.map_err(|fault| fault.in_file(&self.describe(file)))??))
    }

    /// How a message names the file.
    pub(crate) fn describe(&self, file: usize) -> String {
        let path = self.identity(file).map(|(path, _)| path);
        self.location.describe(path.as_ref().unwrap_or(self.location.root()))
    }

    pub(crate) async fn open(
        &self,
        file: usize,
        counters: Arc<ScanCounters>,
    ) -> Result<(Arc<Stored>, Arc<Footer>)> {
        let (path, size) = self.identity(file)?;
        let open = async {
            let stored = Stored::open(&self.location, path, size, self.io.clone(), counters)?;
            let footer = match self.footer(file) {
                Some(footer) if footer.stamp == stored.stamp() => footer.clone(),
                // A table's files keep their contents, but a copy or a restore may touch them.
                Some(_) if self.manifest().is_none() => return Err(Fault::Changed),
                _ => stored.spawn(Footer::load(stored.clone())).await?,
            };
            self.footers.keep(file, &footer);
            Ok((stored, footer))
        };
        open.await.map_err(|fault| fault.in_file(&self.describe(file)))
    }

    /// The file's path and size.
    pub(crate) fn identity(&self, file: usize) -> Result<(Path, u64)> {
        Ok(match &self.entries {
            Entries::Manifest(files) => (files.path(file)?, files.size(file)),
            Entries::Bare(files) => (files[file].location.clone(), files[file].size),
        })
    }
}
