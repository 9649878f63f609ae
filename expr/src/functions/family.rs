//! Where a family's entries go.

use crate::registry::{Definition, DefinitionBuilder, Flavor, Registry};

/// One family's part of one flavor's registry.
pub(super) struct Family<'a> {
    pub registry: &'a mut Registry,
    pub title: &'static str,
    pub flavor: Flavor,
}

impl Family<'_> {
    /// Adds a function to every dialect.
    pub(super) fn all(&mut self, definition: Definition) {
        self.registry.add(self.title, definition);
    }

    /// Adds a function to DataFusion's dialect. SQL then runs it in place of DataFusion's own function
    /// of that name, so the two must agree.
    pub(super) fn datafusion(&mut self, definition: Definition) {
        if !self.flavor.is_spark() {
            self.all(definition);
        }
    }

    /// Adds a function to Spark's dialects.
    pub(super) fn spark(&mut self, definition: Definition) {
        if self.flavor.is_spark() {
            self.all(definition);
        }
    }

    /// Adds a function to Spark's dialects, and its `try_` twin, which is NULL where it would fail.
    /// If `obeys_ansi`, so is the function itself with ANSI mode off.
    pub(super) fn spark_and_try(
        &mut self,
        name: &str,
        summary: &str,
        obeys_ansi: bool,
        finish: impl Fn(DefinitionBuilder) -> Definition,
    ) {
        let gives_null = obeys_ansi && self.is_legacy();
        self.spark(finish(Definition::named(name, summary).fails_to_null(gives_null)));
        let summary = format!("`{name}`, or NULL where that fails.");
        self.spark(finish(Definition::named(&format!("try_{name}"), summary).fails_to_null(true)));
    }

    /// Whether this is Spark with ANSI mode off.
    pub(super) fn is_legacy(&self) -> bool {
        self.flavor == Flavor::SparkLegacy
    }
}
