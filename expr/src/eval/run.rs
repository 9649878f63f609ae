//! Walks the graph for one batch, computing each shared node once for each set of rows.

use super::compile::{KernelStep, Node, NodeId, Step};
use super::remembered::Remembered;
use crate::Result;
use photic_kernels::context::Context;
use photic_kernels::vector::{Batch, Bitmap, Flat, Values, Vector};

/// Compiled expressions, and what one worker remembers about them.
#[derive(Debug)]
pub(super) struct Program {
    nodes: Vec<Node>,
    states: Vec<State>,
    /// The nodes with several readers, whose values are kept until the batch ends.
    shared: Vec<NodeId>,
}

#[derive(Debug, Default)]
pub(super) struct State {
    /// The value on every row of the batch.
    whole: Option<Vector>,
    /// The value on the latest other rows, with their [`Rows::serial`].
    part: Option<(usize, Vector)>,
    pub dictionary: Option<Remembered>,
}

/// Where column values come from.
#[derive(Clone, Copy)]
pub(super) enum Input<'a> {
    Batch(&'a [Vector]),
    /// The entries of the one column that the subtree reads.
    Entries(&'a Flat),
}

/// The rows on which a node is computed.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a> {
    pub input: Input<'a>,
    /// Which rows of the input. None is all of them.
    pub picked: Option<&'a Bitmap>,
    pub len: usize,
    /// Tells these rows from others in the same batch. Zero is the whole batch.
    pub serial: usize,
}

impl Rows<'_> {
    /// These rows of a vector that has all the rows of the input.
    pub(super) fn pick(&self, cx: &Context, vector: &Vector) -> Result<Vector> {
        self.picked.map_or_else(|| Ok(vector.clone()), |picked| vector.compact(cx, picked))
    }
}

/// The rows that have failed under a node that outlives errors. See [`errors`](super::errors).
pub(super) struct Notes {
    /// Marks rows of the input.
    pub failed: Option<Bitmap>,
    /// How many times rows were noted.
    pub count: usize,
    /// Whether to search for the rows at fault when a kernel fails a whole batch.
    pub finds_rows: bool,
}

/// The work on one batch.
pub(super) struct Run<'a> {
    pub cx: &'a Context,
    pub nodes: &'a [Node],
    pub states: &'a mut [State],
    /// None while the first error is to be raised.
    pub notes: Option<Notes>,
    serials: usize,
}

impl Program {
    pub(super) fn new(nodes: Vec<Node>) -> Self {
        let shared = (0..nodes.len()).filter(|&id| is_shared(&nodes[id])).collect();
        Self { states: nodes.iter().map(|_| State::default()).collect(), nodes, shared }
    }

    pub(super) fn run<T>(
        &mut self,
        cx: &Context,
        batch: &Batch,
        work: impl FnOnce(&mut Run<'_>, Rows<'_>) -> T,
    ) -> T {
        let rows =
            Rows { input: Input::Batch(&batch.columns), picked: None, len: batch.len, serial: 0 };
        let (nodes, states) = (&self.nodes[..], &mut self.states[..]);
        let result = work(&mut Run { cx, nodes, states, notes: None, serials: 0 }, rows);
        for &id in &self.shared {
            (self.states[id].whole, self.states[id].part) = (None, None);
        }
        result
    }
}

fn is_shared(node: &Node) -> bool {
    node.readers > 1 && !matches!(node.step, Step::Literal(_))
}

impl Run<'_> {
    /// A serial number for a new set of rows.
    pub(super) fn next_serial(&mut self) -> usize {
        self.serials += 1;
        self.serials
    }

    /// The node's value on `rows`.
    pub(super) fn value(&mut self, id: NodeId, rows: Rows<'_>) -> Result<Vector> {
        match (&self.states[id], rows.input) {
            (State { part: Some((serial, value)), .. }, _) if *serial == rows.serial => {
                return Ok(value.clone());
            }
            (State { whole: Some(value), .. }, Input::Batch(_)) => {
                return rows.pick(self.cx, value);
            }
            _ => {}
        }
        let noted = |run: &Self| run.notes.as_ref().map(|notes| notes.count);
        let before = noted(self);
        let value = match self.through_dictionary(id, rows)? {
            Some(value) => value,
            None => self.compute(id, rows)?,
        };
        match rows.serial {
            // Another reader would take the NULLs of failed rows for values.
            _ if !is_shared(&self.nodes[id]) || noted(self) != before => {}
            0 => self.states[id].whole = Some(value.clone()),
            serial => self.states[id].part = Some((serial, value.clone())),
        }
        Ok(value)
    }

    fn compute(&mut self, id: NodeId, rows: Rows<'_>) -> Result<Vector> {
        let node = &self.nodes[id];
        match &node.step {
            Step::Column { index, decoded } => self.column(*index, *decoded, rows),
            Step::Literal(value) => Ok(Vector::Constant { value: value.clone(), len: rows.len }),
            // With no rows, not even a constant may fail.
            _ if rows.len == 0 => Ok(Flat::nulls(node.expr.data_type(), 0).into()),
            Step::Connective { decider } => self.connective(&node.args, *decider, rows),
            Step::Case => self.case(None, &node.args, rows),
            Step::SimpleCase => {
                let value = self.value(node.args[0], rows)?;
                self.case(Some(&value), &node.args[1..], rows)
            }
            Step::Between => self.between(&node.args, rows),
            Step::NullIf => self.null_if(&node.args, rows),
            Step::Coalesce => self.coalesce(&node.args, rows),
            Step::IsNull => self.is_null(node.args[0], rows),
            Step::Try => self.or_null(node.args[0], rows),
            Step::Catch => self.or_handled(node.args[0], node.args[1], rows),
            Step::MayHold => Ok(self.may_hold(node.args[0], rows)),
            Step::Kernel(step) => self.kernel(step, node, rows),
        }
    }

    fn column(&self, index: usize, decoded: bool, rows: Rows<'_>) -> Result<Vector> {
        let column = match rows.input {
            Input::Batch(columns) => rows.pick(self.cx, &columns[index])?,
            Input::Entries(entries) => rows.pick(self.cx, &entries.clone().into())?,
        };
        match column {
            Vector::Dictionary { .. } if decoded => Ok(column.flatten(self.cx)?.into()),
            _ => Ok(column),
        }
    }

    fn is_null(&mut self, arg: NodeId, rows: Rows<'_>) -> Result<Vector> {
        let validity = self.value(arg, rows)?.validity(self.cx);
        let nulls =
            validity.map_or_else(|| Bitmap::filled(self.cx, rows.len, false), |v| v.not(self.cx));
        Ok(Flat::from(Values::Bool(nulls)).into())
    }

    fn kernel(&mut self, step: &KernelStep, node: &Node, rows: Rows<'_>) -> Result<Vector> {
        let cx = self.cx;
        let mut values = bumpalo::collections::Vec::with_capacity_in(node.args.len(), cx.arena());
        for &arg in &node.args {
            values.push(self.value(arg, rows)?);
        }
        self.apply(step, &node.expr, &mut values, rows)
    }
}
