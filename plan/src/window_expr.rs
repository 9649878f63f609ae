//! Window functions as users write them: over columns known by name, with types still unchecked.

use arrow::datatypes::Field;
use photic_expr::{Expr, SortKey};

use crate::node::fields_of;
use crate::{AggregateExpr, Frame, Node, Operands, Plan, Result, Window, WindowCall};

/// A value that is computed for each row from its partition, for [`Plan::window`].
#[derive(Clone, Debug)]
pub struct WindowExpr {
    function: Function,
    alias: Option<String>,
}

#[derive(Clone, Debug)]
enum Function {
    Ranking(WindowCall),
    Lead(Expr, i64),
    NthValue(Expr, i64, Frame),
    Aggregate(AggregateExpr, Frame),
}

impl WindowExpr {
    fn of(function: Function) -> Self {
        Self { function, alias: None }
    }

    /// The row's place in its partition, from 1.
    pub fn row_number() -> Self {
        Self::of(Function::Ranking(WindowCall::RowNumber))
    }

    /// The place of the first row that ties with it.
    pub fn rank() -> Self {
        Self::of(Function::Ranking(WindowCall::Rank))
    }

    /// Its place, where rows that tie count once.
    pub fn dense_rank() -> Self {
        Self::of(Function::Ranking(WindowCall::DenseRank))
    }

    /// `value` in the row that is `rows` later, or NULL if the partition has none.
    pub fn lead(value: Expr, rows: u32) -> Self {
        Self::of(Function::Lead(value, rows.into()))
    }

    /// `value` in the row that is `rows` earlier, or NULL if the partition has none.
    pub fn lag(value: Expr, rows: u32) -> Self {
        Self::of(Function::Lead(value, -i64::from(rows)))
    }

    /// `value` in row `n` of the frame, where 1 is the first and -1 the last.
    pub fn nth_value(value: Expr, n: i64, frame: Frame) -> Self {
        Self::of(Function::NthValue(value, n, frame))
    }

    /// Names the column that this makes.
    #[must_use]
    pub fn alias(self, name: impl Into<String>) -> Self {
        Self { alias: Some(name.into()), ..self }
    }

    fn bind(&self, input: &Plan, operands: &mut Operands) -> Result<WindowCall> {
        Ok(match &self.function {
            Function::Ranking(call) => call.clone(),
            Function::Lead(value, offset) => {
                let value = operands.column(input.bind(value)?);
                WindowCall::Lead { value, offset: *offset, default: None, ignores_nulls: false }
            }
            Function::NthValue(value, n, frame) => {
                let value = operands.column(input.bind(value)?);
                WindowCall::NthValue { value, n: *n, ignores_nulls: false, frame: *frame }
            }
            Function::Aggregate(call, frame) => {
                WindowCall::Aggregate(operands.aggregate(call.bind(input)?)?, *frame)
            }
        })
    }
}

impl AggregateExpr {
    /// This aggregate of each row's `frame`.
    pub fn over(self, frame: Frame) -> WindowExpr {
        WindowExpr { alias: Some(self.name()), function: Function::Aggregate(self, frame) }
    }
}

impl Plan {
    /// Adds a column for each of `functions`, over the rows with the same `partition` keys, in
    /// `order`. The rows then come in no set order.
    ///
    /// ```
    /// use std::sync::Arc;
    ///
    /// use photic_expr::col;
    /// use photic_kernels::arrow::array::{ArrayRef, Int64Array, RecordBatch};
    /// use photic_plan::{Frame, Plan, WindowExpr, avg};
    ///
    /// let column = |values: [i64; 3]| Arc::new(Int64Array::from(values.to_vec())) as ArrayRef;
    /// let columns = [("shop", [1, 1, 2]), ("day", [1, 2, 1]), ("sales", [30, 50, 40])];
    /// let days = RecordBatch::try_from_iter(columns.map(|(name, it)| (name, column(it))))?;
    /// let week = avg(col("sales")).over(Frame::rows(Some(6), Some(0))).alias("week");
    /// let plan = Plan::from_batches(days.schema(), vec![days])?
    ///     .window([col("shop")], [col("day").asc()], [WindowExpr::row_number(), week])?;
    /// assert_eq!(plan.schema().field(4).name(), "week");
    /// # Ok::<(), photic_plan::Error>(())
    /// ```
    pub fn window(
        self,
        partition: impl IntoIterator<Item = Expr>,
        order: impl IntoIterator<Item = SortKey>,
        functions: impl IntoIterator<Item = WindowExpr>,
    ) -> Result<Self> {
        let (mut operands, mut window) = (Operands::new(self.clone()), Window::default());
        for key in partition {
            window.partition.push(operands.key(self.bind(&key)?)?);
        }
        window.order = self.bind_sort_keys(order, &mut operands)?;
        let mut names = Vec::new();
        for function in functions {
            let call = function.bind(&self, &mut operands)?;
            names.push(function.alias.unwrap_or_else(|| call.name().into()));
            window.calls.push(call);
        }
        let plan = operands.under(|input| Node::Window { input, window })?;
        let added = names.into_iter().zip(plan.data_types().skip(self.width()));
        let added = added.map(|(name, data_type)| Field::new(name, data_type.clone(), true));
        let fields = fields_of(&self).into_iter().chain(added).collect();
        plan.with_fields(fields)
    }
}
