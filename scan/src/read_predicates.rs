//! What the scans of a change have looked for, which decides whether another writer conflicts with it.

use std::sync::Arc;

use arrow::datatypes::{DataType, Schema};
use parking_lot::Mutex;
use photic_expr::source::{RuntimeFilter, ScanRequest};
use photic_expr::{Expr, Scalar, TypedExpr, lit};

use crate::prune::{Condition, matching_files};
use crate::{Manifest, Result};

/// The filters of a source's scans, and the keys that joins gave them. No row outside these has any
/// bearing on their queries. Clones share the record.
#[derive(Clone, Debug, Default)]
pub struct ReadPredicates(Arc<Mutex<Vec<Arc<ReadPredicate>>>>);

#[derive(Debug)]
struct ReadPredicate {
    filter: Option<TypedExpr>,
    condition: Condition,
    by_row: Expr,
}

impl ReadPredicates {
    /// `is_own` tells the columns of `schema` that are the table's, and not virtual.
    pub(crate) fn note(
        &self,
        request: &ScanRequest,
        schema: &Schema,
        is_own: impl Fn(&usize) -> bool + Copy,
    ) {
        let filter = request.filter.clone();
        let condition = Condition::as_it_stands(filter.as_ref(), &request.runtime_filters);
        // A term that is left out only makes for more conflicts.
        let terms = filter.iter().flat_map(TypedExpr::conjuncts);
        let terms = terms.filter(|term| !term.is_volatile() && term.columns().iter().all(is_own));
        let keys = request.runtime_filters.iter().filter(|(column, _)| is_own(column));
        let keys = keys.filter_map(|(column, keys)| {
            as_it_stands(*column, schema.field(*column).data_type(), keys.as_ref())
        });
        let by_row = keys.chain(terms.map(Expr::from)).reduce(Expr::and).unwrap_or(lit(true));
        self.0.lock().push(Arc::new(ReadPredicate { filter, condition, by_row }));
    }

    /// Those of `files` that may hold a row that was looked for, in ascending order.
    pub fn may_match(&self, files: &dyn Manifest) -> Result<Vec<usize>> {
        let (searches, mut matching) = (self.0.lock().clone(), Vec::new());
        for search in searches {
            matching.extend(matching_files(files, search.filter.as_ref(), &search.condition)?);
        }
        matching.sort_unstable();
        matching.dedup();
        Ok(matching)
    }

    /// A condition on the table's own columns that is true of every row that was looked for.
    pub fn by_row(&self) -> Expr {
        self.0.lock().iter().map(|it| it.by_row.clone()).reduce(Expr::or).unwrap_or(lit(false))
    }
}

/// What a runtime filter allows now. Floats are left out, as NaN passes one whatever its bounds.
fn as_it_stands(column: usize, data_type: &DataType, keys: &dyn RuntimeFilter) -> Option<Expr> {
    if data_type.is_floating() || data_type.is_nested() {
        return None;
    }
    let (column, bounds) =
        (Expr::from(TypedExpr::column(column, data_type.clone())), keys.bounds());
    let scalar = |value| Scalar::new(data_type.clone(), value);
    let passes = match keys.few_values() {
        Some([]) => lit(false),
        Some(values) => column.clone().in_list(values.iter().cloned().map(scalar)),
        None => column.clone().between(lit(scalar(bounds.min?)), lit(scalar(bounds.max?))),
    };
    Some(if bounds.nulls { passes.or(column.is_null()) } else { passes })
}
