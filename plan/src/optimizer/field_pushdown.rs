//! Field pushdown: reads a struct's field as a column of the scan.
//!
//! The scan then decodes none of the other fields, and skips rows by this one's statistics. A field
//! of a list's item is likewise an item of the list of that field. This is done while the plan is
//! lifted, so that every later rule sees plain columns.

use std::collections::BTreeMap;
use std::ops::Range;

use arrow::datatypes::DataType;
use photic_expr::TypedExpr;
use photic_expr::source::Flattened;

use super::tree::{Columns, Id};

/// The scanned fields that can be read at the node being lifted, by their parent and position.
#[derive(Default)]
pub(super) struct ScannedFields(BTreeMap<(Id, usize), Id>);

impl ScannedFields {
    /// Notes the fields of a scan whose columns are `table`, and returns their ids.
    pub(super) fn add(&mut self, flattened: &Flattened, table: &Range<Id>) -> Range<Id> {
        let ids = table.end - flattened.fields.len()..table.end;
        let fields = flattened.fields.iter().map(|(parent, at)| (table.start + parent, *at));
        self.0.extend(fields.zip(ids.clone()));
        ids
    }

    /// Adds to `items`, which pairs one new column with the list that it unnests, each field's.
    pub(super) fn unnest(&mut self, items: &mut Vec<(Id, Id)>, columns: &mut Columns) {
        let mut pending = items.clone();
        while let Some((item, list)) = pending.pop() {
            let fields = self.0.range((list, 0)..(list + 1, 0)).map(|(key, id)| (key.1, *id));
            for (at, values) in fields.collect::<Vec<_>>() {
                let field = columns.field(values).clone();
                let DataType::List(value) = field.data_type() else { continue };
                let value = columns.add(field.name(), value.data_type());
                self.0.insert((item, at), value);
                items.push((value, values));
                pending.push((value, values));
            }
        }
    }

    /// Forgets the fields of `parents`, which have passed a node that drops other columns.
    pub(super) fn forget(&mut self, parents: &[Id]) {
        self.0.retain(|(parent, _), _| !parents.contains(parent));
    }

    /// `expr`, reading a scanned field wherever it can.
    pub(super) fn apply(&self, expr: &TypedExpr, columns: &Columns) -> TypedExpr {
        if self.0.is_empty() {
            return expr.clone();
        }
        expr.replace(&mut |node| {
            let (parent, at) = node.as_field()?;
            self.field(&self.apply(parent, columns), at, columns)
        })
    }

    fn field(&self, parent: &TypedExpr, at: usize, columns: &Columns) -> Option<TypedExpr> {
        let scanned = |it: &TypedExpr| Some(columns.read(*self.0.get(&(it.as_column()?, at))?));
        if !parent.op().function().is_some_and(|function| function.picks_item()) {
            return scanned(parent);
        }
        let mut args = parent.args().to_vec();
        args[0] = scanned(&args[0])?;
        TypedExpr::call(parent.op().clone(), args).ok()
    }
}
