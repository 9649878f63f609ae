//! Scans a [`Source`]: cuts its batches into morsels, and applies the filters that it does not.

use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, SchemaRef};
use futures::stream::{self, StreamExt};
use parking_lot::Mutex;
use photic_expr::source::{ColumnStatistics, Morsel, MorselSource, Morsels};
use photic_expr::source::{ScanRequest, Statistics, morsel_ranges};
use photic_expr::{Predicate, TypedExpr};
use photic_kernels::context::{Context, ExecutionOptions, FastPath};
use photic_kernels::vector::{Batch, Vector};

use crate::source::{BatchStream, FilterPushdown, Pushdown, Source, SourceFilter};
use crate::{Error, Node, Plan, Result, Scan};

impl Plan {
    /// A plan that reads all of `source`.
    pub fn scan(source: Arc<dyn Source>) -> Result<Self> {
        Self::scan_morsels(Arc::new(ArrowSource(source)))
    }

    /// A plan that reads batches in memory, all of which have the given schema.
    pub fn from_batches(schema: SchemaRef, batches: Vec<RecordBatch>) -> Result<Self> {
        let source = InMemory { schema, batches: batches.into() };
        let all: Vec<_> = (0..source.schema.fields().len()).collect();
        source.batches.iter().try_for_each(|batch| check_types(&source, &all, batch))?;
        Self::scan(Arc::new(source))
    }

    /// A plan that reads all of a source that makes its own vectors.
    pub fn scan_morsels(source: Arc<dyn MorselSource>) -> Result<Self> {
        let schema = source.schema();
        let columns = (0..schema.fields().len()).collect();
        Self::new(Node::Scan(Scan { source, columns, filter: None }))?.with_schema(schema)
    }
}

struct InMemory {
    schema: SchemaRef,
    batches: Arc<[RecordBatch]>,
}

impl Debug for InMemory {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} batches of {}", self.batches.len(), self.schema)
    }
}

impl Source for InMemory {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn scan(&self, columns: &[usize]) -> Result<BatchStream> {
        let (batches, columns) = (self.batches.clone(), columns.to_vec());
        let projected = (0..batches.len()).map(move |at| Ok(batches[at].project(&columns)?));
        Ok(stream::iter(projected).boxed())
    }

    fn name(&self) -> String {
        "memory".into()
    }

    fn estimated_rows(&self) -> Option<u64> {
        Some(self.batches.iter().map(|batch| batch.num_rows() as u64).sum())
    }
}

/// Kernels trust a plan's types, so a source that breaks its word is stopped here.
fn check_types(source: &dyn Source, columns: &[usize], batch: &RecordBatch) -> Result<()> {
    let (name, schema) = (|| source.name(), source.schema());
    let mismatch = |cause: String| {
        Err(Error::InvalidValue(format!("{cause}; make its batches match its schema")))
    };
    if batch.num_columns() != columns.len() {
        let (given, wanted) = (batch.num_columns(), columns.len());
        return mismatch(format!("source `{}` gave {given} columns for {wanted}", name()));
    }
    for (array, &column) in batch.columns().iter().zip(columns) {
        let (given, field) = (array.data_type(), schema.field(column));
        if given != field.data_type() {
            let (column, wanted) = (field.name(), field.data_type());
            return mismatch(format!("source `{}` gave {given} for {wanted} `{column}`", name()));
        }
    }
    Ok(())
}

/// Turns a source's batches into morsels, and filters them for it.
#[derive(Debug)]
struct ArrowSource(Arc<dyn Source>);

impl ArrowSource {
    /// The conditions that the source is given, and what is left to test on its rows.
    fn split(
        &self,
        filter: Option<TypedExpr>,
        options: &ExecutionOptions,
    ) -> (Vec<SourceFilter>, Option<TypedExpr>) {
        let may_push =
            |filter: &TypedExpr| options.allows(FastPath::FilterPushdown) && !filter.is_volatile();
        let Some(filter) = filter.clone().filter(may_push) else { return (Vec::new(), filter) };
        let (mut pushed, mut residual) = (Vec::new(), Vec::new());
        for term in filter.conjuncts() {
            let offer = SourceFilter(term.clone());
            let answer = match term.can_fail() {
                true => FilterPushdown::Unsupported,
                false => self.0.filter_pushdown(&offer),
            };
            pushed.extend((answer != FilterPushdown::Unsupported).then_some(offer));
            residual.extend((answer != FilterPushdown::Exact).then_some(term));
        }
        (pushed, TypedExpr::all(residual))
    }
}

impl MorselSource for ArrowSource {
    fn name(&self) -> String {
        self.0.name()
    }

    fn schema(&self) -> SchemaRef {
        self.0.schema()
    }

    fn statistics(&self, columns: &[usize]) -> Statistics {
        let columns = vec![ColumnStatistics::default(); columns.len()];
        Statistics { rows: self.0.estimated_rows(), exact_rows: false, columns }
    }

    fn is_ordered(&self) -> bool {
        self.0.is_ordered()
    }

    fn scan(&self, request: ScanRequest) -> Result<Morsels> {
        let (filters, residual) = self.split(request.filter, &request.options);
        let mut read = request.columns.clone();
        read.extend(residual.iter().flat_map(|filter| filter.columns()));
        read.sort_unstable();
        read.dedup();
        let position = |column: usize| read.partition_point(|&other| other < column);
        let filter = residual.map(|filter| filter.remap(position));
        let output = request.columns.into_iter().map(position).collect();
        let limit = request.limit.filter(|_| filter.is_none());
        let scan = Arc::new(ArrowScan { filter, output, idle: Mutex::default() });

        let source = self.0.clone();
        let batches = source.scan_with(&Pushdown { columns: read.clone(), filters, limit })?;
        let morsels = batches.flat_map(move |batch| {
            let batch = match batch.and_then(|b| check_types(&*source, &read, &b).map(|()| b)) {
                Ok(batch) => Arc::new(batch),
                Err(error) => return stream::iter([Err(error)]).left_stream(),
            };
            let scan = scan.clone();
            let morsels = morsel_ranges(batch.num_rows()).map(move |rows| {
                let (scan, arrays) = (scan.clone(), batch.clone());
                Ok(Box::new(ArrowMorsel { scan, arrays, rows, done: 0, reader: None }) as _)
            });
            stream::iter(morsels).right_stream()
        });
        Ok(morsels.boxed())
    }
}

/// What the morsels of one scan share. Its columns are numbered as the source's batches have them.
struct ArrowScan {
    filter: Option<TypedExpr>,
    output: Vec<usize>,
    /// Readers between morsels, so that a source's small batches do not each compile the filter.
    idle: Mutex<Vec<Reader>>,
}

struct Reader {
    predicate: Option<Predicate>,
    /// The whole morsel, and the batch of it that is being filtered.
    vectors: Vec<Vector>,
    batch: Batch,
}

struct ArrowMorsel {
    scan: Arc<ArrowScan>,
    arrays: Arc<RecordBatch>,
    rows: Range<usize>,
    done: usize,
    /// Taken on first use, so that the worker pays for the import and not the stream.
    reader: Option<Reader>,
}

impl ArrowMorsel {
    fn import(&self, cx: &Context) -> Result<Reader> {
        let idle = self.scan.idle.lock().pop();
        let mut reader = match idle {
            Some(reader) => reader,
            None => {
                let predicate = self.scan.filter.as_ref().map(Predicate::new).transpose()?;
                Reader { predicate, vectors: Vec::new(), batch: Batch::default() }
            }
        };
        for array in self.arrays.columns() {
            reader.vectors.push(if self.rows.len() == array.len() {
                Vector::import(cx, array)?
            } else {
                Vector::import(cx, &array.slice(self.rows.start, self.rows.len()))?
            });
        }
        Ok(reader)
    }
}

impl Morsel for ArrowMorsel {
    fn next(&mut self, cx: &Context, output: &mut Batch) -> Result<bool> {
        let mut reader = self.reader.take().map_or_else(|| self.import(cx), Ok)?;
        let len = cx.options().batch_rows.min(self.rows.len() - self.done);
        output.reset(len);
        reader.batch.reset(len);
        if len == 0 {
            reader.vectors.clear();
            self.scan.idle.lock().push(reader);
            return Ok(false);
        }
        for (vector, array) in reader.vectors.iter().zip(self.arrays.columns()) {
            let mut vector = vector.slice(cx, self.done, len);
            if let (Vector::Flat(flat), DataType::Decimal128(..)) = (&mut vector, array.data_type())
            {
                flat.values = flat.values.narrowed(cx);
            }
            reader.batch.columns.push(vector);
        }
        self.done += len;

        if let Some(predicate) = &mut reader.predicate {
            output.selection = Some(predicate.select(cx, &reader.batch)?);
        }
        output.columns.extend(self.scan.output.iter().map(|&at| reader.batch.columns[at].clone()));
        self.reader = Some(reader);
        Ok(true)
    }
}
