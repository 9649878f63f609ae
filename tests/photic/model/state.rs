//! What the table should be: rows of a key, a partition and a value, and at times one more column.

use photic::arrow::array::{Int32Array, StringArray};
use photic::arrow::compute::cast;
use photic::arrow::datatypes::DataType;

use crate::*;

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Row {
    pub(super) k: i64,
    pub(super) p: Option<&'static str>,
    pub(super) v: Option<i32>,
    pub(super) extra: Option<i64>,
}

#[derive(Debug, Clone, Default)]
pub(super) struct State {
    pub(super) rows: Vec<Row>,
    pub(super) is_renamed: bool,
    pub(super) is_wide: bool,
    pub(super) is_constrained: bool,
    /// Tells the extra column from one of the same name that was dropped.
    pub(super) extra: Option<i64>,
    /// Whether the change feed cannot be read across this version.
    pub(super) breaks_feed: bool,
}

impl PartialEq for State {
    fn eq(&self, other: &Self) -> bool {
        (self.lines(), self.batch(&[]).schema()) == (other.lines(), other.batch(&[]).schema())
    }
}

impl State {
    /// What the value column is called.
    pub(super) fn v(&self) -> &'static str {
        if self.is_renamed { "Value" } else { "v" }
    }

    pub(super) fn batch(&self, rows: &[Row]) -> RecordBatch {
        let each = || rows.iter();
        let values = Int32Array::from_iter(each().map(|row| row.v));
        let values = cast(&values, if self.is_wide { &DataType::Int64 } else { &DataType::Int32 });
        let all = batch([
            ("k", longs(each().map(|row| row.k))),
            ("p", Arc::new(StringArray::from_iter(each().map(|row| row.p)))),
            (self.v(), values.unwrap()),
            ("extra", Arc::new(Int64Array::from_iter(each().map(|row| row.extra)))),
        ]);
        all.project(&[0, 1, 2, 3][..3 + usize::from(self.extra.is_some())]).unwrap()
    }

    pub(super) fn lines(&self) -> Vec<String> {
        sorted(text(&[self.batch(&self.rows)]))
    }

    /// These rows in the columns of `later`.
    pub(super) fn as_of(&self, later: &Self) -> Self {
        let row =
            |row: &Row| Row { extra: row.extra.filter(|_| self.extra == later.extra), ..*row };
        Self { rows: self.rows.iter().map(row).collect(), ..later.clone() }
    }

    pub(super) fn assert_is(&self, table: &Table, after: &str) {
        let all = table.query_blocking().unwrap();
        let about = format!("version {}, after {after}", table.version());
        assert_eq!(sorted(text(&collect(&all).unwrap())), self.lines(), "{about}");
        assert_eq!(table.schema().field(2), self.batch(&[]).schema().field(2), "{about}");
        // These two go by the log's statistics.
        let count = collect(&all.clone().aggregate([], [photic::count_all()]).unwrap()).unwrap();
        assert_eq!(text(&count), [self.rows.len().to_string()], "{about}");
        let low = collect(&all.filter(col(self.v()).lt(lit(30))).unwrap()).unwrap();
        let expected = self.rows.iter().filter(|row| row.v.is_some_and(|v| v < 30));
        assert_eq!(text(&low).len(), expected.count(), "{about}");
    }
}
