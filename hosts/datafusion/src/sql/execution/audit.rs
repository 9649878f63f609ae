//! What a statement tells of itself, in the table's history and in its lineage.

use datafusion::arrow::datatypes::{Fields, Schema};
use datafusion::logical_expr::{Expr, LogicalPlan, TableScan};
use photic::{Location, Table, Version, WriteOptions};
use photic_integrations::lineage::Dataset;

use super::state::Execution;
use crate::sql::error::Error;
use crate::sql::lineage;
use crate::sql::lineage::Lineage;
use crate::sql::rows::Rows;

impl Execution<'_> {
    /// `options`, with the versions that the statement's queries have read.
    pub(crate) fn audited(&self, options: WriteOptions) -> WriteOptions {
        self.versions.bound().chain(&self.feeds).fold(options, WriteOptions::input)
    }

    /// Says that the table called `name` has rows of this version of `table`.
    pub(crate) fn note_stand_in(&mut self, name: &str, table: &Table, version: Version) {
        self.stand_ins.insert(name.to_owned(), (table.clone(), version));
    }

    /// Says that the table called `name` is a change feed that ends at `table`.
    pub(crate) fn note_feed(&mut self, name: &str, table: Table) {
        self.note_stand_in(name, &table, table.version());
        self.feeds.push(table);
    }

    pub(crate) fn start_lineage(&mut self, job: Option<&str>, sql: &str) -> Result<(), Error> {
        let file = self.session.lineage.as_ref();
        self.lineage = file.map(|file| Lineage::start(file, job, sql)).transpose()?;
        Ok(())
    }

    /// Says that the last query's columns go into `columns`, in order.
    pub(crate) fn note_filled(&mut self, columns: &Fields) {
        self.lineage.iter_mut().for_each(|lineage| lineage.note_filled(columns));
    }

    /// Says that the last query's rows go into the file at `location`.
    pub(crate) fn note_exported(&mut self, location: &Location, columns: &Schema) {
        self.lineage.iter_mut().for_each(|it| it.note_sink(Dataset::at(location), columns));
    }

    /// Says that each of these columns is set to an expression over `input`.
    pub(crate) fn note_assigned(&mut self, input: &LogicalPlan, values: Vec<(String, &Expr)>) {
        self.trace(|lineage, identify| lineage.note_assigned(input, values, identify));
    }

    pub(crate) fn finish(self, outcome: Result<Rows, Error>) -> Result<Rows, Error> {
        let outcome = outcome.map(|rows| rows.computed_from(self.sources()).noting(&self.notes));
        let outcome = outcome.map_err(|error| self.advised(error));
        self.lineage.into_iter().fold(outcome, |outcome, lineage| lineage.finish(outcome))
    }

    pub(super) fn trace(
        &mut self,
        note: impl FnOnce(&mut Lineage, &dyn Fn(&TableScan) -> Dataset),
    ) {
        let Self { lineage: Some(lineage), versions, stand_ins, paths, session, .. } = self else {
            return;
        };
        note(lineage, &|scan| {
            let name = scan.table_name.table();
            if let Some(table) = versions.scanned_by(scan) {
                lineage::dataset(table, table.version())
            } else if let Some((table, version)) = stand_ins.get(name) {
                lineage::dataset(table, *version)
            } else if let Some(location) = paths.get(name) {
                Dataset::at(location)
            } else {
                session.locations.lock().get(name).map_or_else(|| Dataset::named(name), Dataset::at)
            }
        });
    }
}
