//! Spark's strings may hold any bytes, and Photic's scan refuses text that is not UTF-8.
//!
//! So such columns are read as binary, whose vectors are the same, and only called text afterwards.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use photic_expr::source::{MorselSource, Morsels, ScanRequest, Statistics};
use photic_kernels::Result;

/// A source, some of whose binary columns are strings in `schema`.
#[derive(Debug)]
pub(super) struct AsStrings {
    pub(super) source: Arc<dyn MorselSource>,
    pub(super) schema: SchemaRef,
}

impl MorselSource for AsStrings {
    fn name(&self) -> String {
        self.source.name()
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn statistics(&self, columns: &[usize]) -> Statistics {
        self.source.statistics(columns)
    }

    fn scan(&self, request: ScanRequest) -> Result<Morsels> {
        self.source.scan(request)
    }
}
