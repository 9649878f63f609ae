//! The second pass over text: a scan whose morsels are chunks, which the query's own workers parse.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::ArrayRef;
use arrow::datatypes::{FieldRef, Fields, Schema, SchemaRef};
use futures::{StreamExt, stream};
use photic::expr::source::{
    ColumnStatistics, Morsel, MorselSource, Morsels, ScanRequest, Statistics,
};
use photic::expr::{Predicate, TypedExpr};
use photic::kernels::context::Context;
use photic::kernels::vector::{Batch, Flat, Vector};
use photic::kernels::{Error, Result};

use crate::error::Fault;
use crate::guess::Guess;
use crate::progress::Watcher;
use crate::schemas::Surveyed;
use crate::text_file::{FILES_AHEAD, Layout, Piece};
use crate::values::Typing;
use crate::{csv, json};

#[derive(Clone)]
pub(crate) struct TextScan {
    pub(crate) name: String,
    /// Their columns are numbered as in `stored`.
    pub(crate) files: Arc<[Surveyed]>,
    pub(crate) stored: Fields,
    /// Further columns, each with one value for each file.
    pub(crate) by_file: Vec<(FieldRef, ArrayRef)>,
    pub(crate) bytes: u64,
    pub(crate) watcher: Watcher,
}

impl fmt::Debug for TextScan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TextScan").field(&self.name).finish()
    }
}

impl MorselSource for TextScan {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn schema(&self) -> SchemaRef {
        let all = self.stored.iter().chain(self.by_file.iter().map(|(field, _)| field));
        Arc::new(Schema::new(all.cloned().collect::<Fields>()))
    }

    /// The files may have changed since their rows were counted.
    fn statistics(&self, columns: &[usize]) -> Statistics {
        let rows = Some(self.files.iter().map(|file| file.rows as u64).sum());
        Statistics {
            rows,
            exact_rows: false,
            columns: vec![ColumnStatistics::default(); columns.len()],
        }
    }

    fn is_ordered(&self) -> bool {
        true
    }

    fn scan(&self, request: ScanRequest) -> Result<Morsels> {
        let mut read = request.columns.clone();
        read.extend(request.filter.iter().flat_map(TypedExpr::columns));
        read.sort_unstable();
        read.dedup();
        let position = |column: usize| read.partition_point(|&other| other < column);
        let filter = request.filter.map(|filter| filter.remap(position));
        let output = request.columns.into_iter().map(position).collect();
        let scan = Arc::new(Scan { table: self.clone(), read, filter, output });

        let (counters, count) = (request.counters, self.files.len());
        counters.files_total.fetch_add(count as u64, Relaxed);
        let reading = self.watcher.start(format!("reading {}", self.name), self.bytes);
        let start = move |file: usize| {
            counters.files_read.fetch_add(1, Relaxed);
            let (own, scan) = (&scan.table.files[file], scan.clone());
            let pieces = own.file.pieces(reading.clone()).take(own.chunks.unwrap_or(usize::MAX));
            std::future::ready(pieces.map(move |piece| {
                let piece = piece.map_err(|fault| scan.fails(file, fault))?;
                Ok(Box::new(TextMorsel::new(scan.clone(), file, piece)?) as Box<dyn Morsel>)
            }))
        };
        Ok(stream::iter(0..count).map(start).buffered(FILES_AHEAD).flatten().boxed())
    }
}

/// What the morsels of one scan share.
struct Scan {
    table: TextScan,
    /// The table's columns that are parsed, in ascending order. The rest number columns as here.
    read: Vec<usize>,
    filter: Option<TypedExpr>,
    output: Vec<usize>,
}

impl Scan {
    fn fails(&self, file: usize, fault: Fault) -> Error {
        self.table.files[file].guess.iter().for_each(Guess::doubt);
        Error::external(self.table.files[file].file.fails(fault))
    }
}

struct TextMorsel {
    scan: Arc<Scan>,
    file: usize,
    /// None once all its rows have been parsed.
    piece: Option<Piece>,
    parsed_rows: usize,
    predicate: Option<Predicate>,
    /// The last rows that were parsed, and how many of those have been passed on.
    parsed: Batch,
    done: usize,
}

impl TextMorsel {
    fn new(scan: Arc<Scan>, file: usize, piece: Piece) -> Result<Self> {
        let (predicate, parsed) =
            (scan.filter.as_ref().map(Predicate::new).transpose()?, Batch::default());
        Ok(Self { scan, file, piece: Some(piece), parsed_rows: 0, predicate, parsed, done: 0 })
    }

    fn parse(&mut self, cx: &Context, (layout, chunk): Piece) -> Result<()> {
        let Scan { table, read, .. } = &*self.scan;
        let (stored, by_file) = read.split_at(read.partition_point(|&at| at < table.stored.len()));
        let Surveyed { file, columns, guess, .. } = &table.files[self.file];
        let typing = if guess.is_some() { Typing::Guessed } else { Typing::Settled };
        let parsed = match &*layout {
            Layout::Csv(dialect) => {
                let mut own = vec![None; table.stored.len()];
                columns.iter().for_each(|(at, column)| own[*at] = column.as_ref());
                let wanted: Vec<_> =
                    stored.iter().map(|&at| (&*table.stored[at], own[at])).collect();
                csv::batch(dialect, &chunk, &wanted, typing, &file.options)
                    .map(|(rows, all)| (rows, all, true))
            }
            Layout::Json(framing) => {
                json::batch((*framing, &chunk), self.parsed_rows, &table.stored, stored, typing)
            }
        };
        let (len, arrays, is_last) = parsed.map_err(|fault| self.scan.fails(self.file, fault))?;
        self.parsed.reset(len);
        for array in &arrays {
            let mut flat = Flat::import(cx, array)?;
            if array.data_type().is_decimal() {
                flat.values = flat.values.narrowed(cx);
            }
            self.parsed.columns.push(flat.into());
        }
        for at in by_file {
            let value =
                Flat::import(cx, &table.by_file[at - table.stored.len()].1.slice(self.file, 1))?;
            self.parsed.columns.push(Vector::Constant { value: value.into(), len });
        }
        (self.parsed_rows, self.done) = (self.parsed_rows + len, 0);
        guess.iter().filter(|_| is_last && chunk.is_last).for_each(Guess::confirm_file);
        self.piece = (!is_last).then_some((layout, chunk));
        Ok(())
    }
}

impl Morsel for TextMorsel {
    fn next(&mut self, cx: &Context, output: &mut Batch) -> Result<bool> {
        while self.done == self.parsed.len {
            let Some(piece) = self.piece.take() else { return Ok(false) };
            self.parse(cx, piece)?;
        }
        // Even parts, so that a little over a batch leaves no sliver.
        let left = self.parsed.len - self.done;
        let len = left.div_ceil(left.div_ceil(cx.options().batch_rows));
        let columns = self.parsed.columns.iter().map(|column| column.slice(cx, self.done, len));
        let batch = Batch { columns: columns.collect(), len, selection: None };
        self.done += len;

        output.reset(len);
        output.selection = self.predicate.as_mut().map(|it| it.select(cx, &batch)).transpose()?;
        output.columns.extend(self.scan.output.iter().map(|&at| batch.columns[at].clone()));
        Ok(true)
    }
}
