//! A statement's OpenLineage run: the tables that it read, and what became of their columns.

mod columns;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use datafusion::arrow::datatypes::{Fields, Schema};
use datafusion::datasource::listing::ListingTableUrl;
use datafusion::logical_expr::{Expr, LogicalPlan, TableScan, WriteOp};
use photic::{Table, Version};
use photic_integrations::lineage::{Dataset, LineageFile, Run};

use self::columns::{Origins, Tracer};
use super::error::Error;
use super::rows::Rows;

pub(super) struct Lineage {
    run: Run,
    tables: Vec<Dataset>,
    /// Of the columns of the last query that was started.
    query: Vec<Origins>,
    /// Of the columns that the statement writes.
    written: Vec<(String, Origins)>,
    /// What the query itself writes to, which is no Delta table.
    sink: Option<Dataset>,
}

type Identify<'a> = &'a dyn Fn(&TableScan) -> Dataset;

impl Lineage {
    /// A job with no name of its own is known by its text.
    pub(super) fn start(file: &LineageFile, job: Option<&str>, sql: &str) -> Result<Self, Error> {
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(sql.trim());
        let run = file.start(job.unwrap_or(&format!("sql-{hash:016x}")), Some(sql.trim()))?;
        Ok(Self::of(run))
    }

    /// The same run, for another attempt at its statement.
    pub(super) fn restarted(self) -> Self {
        Self::of(self.run)
    }

    fn of(run: Run) -> Self {
        Self { run, tables: Vec::new(), query: Vec::new(), written: Vec::new(), sink: None }
    }

    pub(super) fn note_query(&mut self, plan: &LogicalPlan, identify: Identify) {
        let mut tracer = Tracer::new(&mut self.tables, identify);
        tracer.note_tables(plan);
        let sink = sink_of(plan);
        self.query = tracer.columns(sink.as_ref().map_or(plan, |(_, rows)| rows));
        if let Some((sink, rows)) = sink {
            self.note_sink(sink, rows.schema().as_arrow());
        }
    }

    /// The last query's rows go into `sink`, which is no Delta table.
    pub(super) fn note_sink(&mut self, sink: Dataset, columns: &Schema) {
        self.sink = Some(sink.schema(columns));
        self.note_filled(columns.fields());
    }

    /// The last query's columns go into `columns`, in order.
    pub(super) fn note_filled(&mut self, columns: &Fields) {
        let names = columns.iter().map(|column| column.name().clone());
        self.written.extend(names.zip(std::mem::take(&mut self.query)));
    }

    /// Each of these columns is set to an expression over `input`.
    pub(super) fn note_assigned(
        &mut self,
        input: &LogicalPlan,
        values: Vec<(String, &Expr)>,
        identify: Identify,
    ) {
        let (names, values): (Vec<_>, Vec<_>) = values.into_iter().unzip();
        let origins = Tracer::new(&mut self.tables, identify).values(input, values);
        self.written.extend(names.into_iter().zip(origins));
    }

    /// Ends the run, unless it is a query's, which ends with its rows.
    pub(super) fn finish(self, outcome: Result<Rows, Error>) -> Result<Rows, Error> {
        let Self { mut run, tables, written, sink, .. } = self;
        tables.iter().for_each(|table| run.input(table.clone()));
        let mut rows = match outcome {
            Ok(rows) => rows,
            Err(error) => {
                // The statement's own failure is the one to report.
                let _ = run.fail(&error);
                return Err(error);
            }
        };
        let with_sources = |mut output: Dataset| {
            for (column, origins) in &written {
                for (table, from, how) in origins {
                    output = output.derived(column, &tables[*table], from, *how);
                }
            }
            output
        };
        sink.into_iter().for_each(|sink| run.output(with_sources(sink)));
        if !rows.schema().fields().is_empty() && rows.written().is_none() {
            return Ok(rows.ending(run));
        }
        let Some(change) = rows.written_mut() else { return Ok(run.complete().map(|()| rows)?) };
        run.output(with_sources(dataset(change.table(), change.version())));
        if let Err(error) = run.complete() {
            change.warn(error.to_string());
        }
        Ok(rows)
    }
}

/// The file or the table in memory that running `plan` writes to, and the rows that go there.
fn sink_of(plan: &LogicalPlan) -> Option<(Dataset, &LogicalPlan)> {
    match plan {
        LogicalPlan::Analyze(node) => sink_of(&node.input),
        LogicalPlan::Copy(copy) => {
            let url = ListingTableUrl::parse(&copy.output_url).ok()?;
            Some((Dataset::at_path(url.get_url(), url.prefix()), &copy.input))
        }
        LogicalPlan::Dml(change) if matches!(change.op, WriteOp::Insert(_)) => {
            Some((Dataset::named(change.table_name.table()), &change.input))
        }
        _ => None,
    }
}

pub(super) fn dataset(table: &Table, version: Version) -> Dataset {
    Dataset::at(table.snapshot().location()).version(version).schema(table.schema())
}
