//! A function's work on one batch, and how it reports errors by row.
//!
//! A kernel sees flat or constant arguments: dictionaries are dealt with before it. It calls
//! [`Invocation::fail`] for a row that has no result. That ends the query if the row is needed.
//! Under `TRY`, or while another condition may yet rule the row out, it is noted and work goes on.

use std::fmt;

use arrow::array::{ArrayRef, BooleanArray};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::DataType;
use bumpalo::collections::Vec as ArenaVec;
use photic_kernels::context::Context;
use photic_kernels::slice::Operand;
use photic_kernels::vector::{Bitmap, Flat, Strings, Values, Vector};
use photic_kernels::{Error, Result};

/// One argument of a kernel. A constant has one slot, and is neither NULL nor the only argument.
#[derive(Clone, Copy, Debug)]
pub struct Arg<'a> {
    /// The slots.
    pub flat: &'a Flat,
    /// Whether one slot stands for every row.
    pub is_constant: bool,
}

impl<'a> Arg<'a> {
    /// Calls `work` with `values` as its arguments.
    pub(crate) fn with_all<T>(
        cx: &Context,
        values: &mut [Vector],
        work: impl FnOnce(&[Arg<'_>]) -> Result<T>,
    ) -> Result<T> {
        let mut has_column = values.iter().any(|value| !matches!(value, Vector::Constant { .. }));
        for value in values.iter_mut() {
            match value {
                Vector::Flat(_) => {}
                Vector::Constant { value, .. } if has_column && value.is_valid(0) => {}
                _ => (*value, has_column) = (value.flatten(cx)?.into(), true),
            }
        }
        let args = values.iter().map(|value| match value {
            Vector::Flat(flat) => Arg { flat, is_constant: false },
            Vector::Constant { value, .. } => Arg { flat: value, is_constant: true },
            Vector::Dictionary { .. } => unreachable!("it was just decoded"),
        });
        work(&ArenaVec::from_iter_in(args, cx.arena()))
    }

    /// The slot that holds `row`.
    #[inline(always)]
    pub fn slot(self, row: usize) -> usize {
        if self.is_constant { 0 } else { row }
    }

    /// `slots`, which are this argument's in some width, for the slice kernels.
    pub fn operand<T: Copy>(self, slots: &[T]) -> Operand<'_, T> {
        if self.is_constant { Operand::Constant(slots[0]) } else { Operand::Column(slots) }
    }

    /// Marks the rows that are not NULL. None marks them all.
    pub fn validity(self) -> Option<&'a Bitmap> {
        self.flat.validity.as_ref().filter(|_| !self.is_constant)
    }

    /// The slots of a string or binary argument. Panics on any other.
    pub fn strings(self) -> &'a Strings {
        let Values::Bytes(strings) = &self.flat.values else {
            unreachable!("the type is a string")
        };
        strings
    }

    /// The slots of a float argument. Panics on any other.
    pub fn floats(self) -> &'a ScalarBuffer<f64> {
        let Values::F64(floats) = &self.flat.values else { unreachable!("the type is a float") };
        floats
    }

    /// The slots of a boolean argument. Panics on any other.
    pub fn bits(self) -> &'a Bitmap {
        let Values::Bool(bits) = &self.flat.values else { unreachable!("the type is boolean") };
        bits
    }
}

/// One call of a kernel.
#[derive(Debug)]
pub struct Invocation<'a> {
    /// The worker's buffers and options.
    pub cx: &'a Context,
    /// The arguments.
    pub args: &'a [Arg<'a>],
    /// The number of rows, at least one.
    pub len: usize,
    /// Marks the rows in which no argument is NULL. None marks them all.
    pub validity: Option<&'a Bitmap>,
    /// The rows that have failed, unless the first is to end the call.
    failed: Option<Vec<usize>>,
}

impl<'a> Invocation<'a> {
    /// The rows in which no argument is NULL.
    #[inline]
    pub fn valid_rows(&self) -> impl Iterator<Item = usize> + use<'a> {
        let validity = self.validity;
        (0..self.len).filter(move |&row| validity.is_none_or(|valid| valid.get(row)))
    }

    /// Reports that `row` has no result. The kernel goes on only if this returns `Ok`, and may then
    /// leave anything in the row's slot.
    #[cold]
    pub fn fail(&mut self, row: usize, error: Error) -> Result<()> {
        match &mut self.failed {
            Some(failed) if is_about_a_row(&error) => failed.push(row),
            _ => return Err(error),
        }
        Ok(())
    }

    /// Whether [`Self::fail`] would let the kernel go on.
    pub fn outlives_failures(&self) -> bool {
        self.failed.is_some()
    }

    /// An argument with a slot for every row.
    pub fn column(&self, at: usize) -> Result<Flat> {
        match self.args[at] {
            Arg { flat, is_constant: true } => flat.gather(self.cx, &self.cx.filled(self.len, 0)),
            Arg { flat, .. } => Ok(flat.clone()),
        }
    }

    /// An argument, whose type is `data_type`, as an Arrow array with a value for every row.
    pub fn array(&self, at: usize, data_type: &DataType) -> Result<ArrayRef> {
        self.column(at)?.export(self.cx, data_type)
    }
}

type Body = dyn Fn(&mut Invocation<'_>) -> Result<Flat> + Send + Sync;

/// A function's work on a batch, with whatever could be worked out before the first row.
///
/// One that cannot tell which row is at fault returns an error for the whole batch. The evaluator
/// then finds the rows by calling it on halves, where it needs to know.
pub struct Kernel(Box<Body>);

/// What a kernel made of a batch.
pub(crate) struct Outcome {
    pub values: Flat,
    pub failed: Vec<usize>,
}

impl Kernel {
    /// A kernel that computes whole vectors.
    pub fn new(body: impl Fn(&mut Invocation<'_>) -> Result<Flat> + Send + Sync + 'static) -> Self {
        Self(Box::new(body))
    }

    /// A kernel that computes every slot, NULL or not, and never fails.
    pub fn dense(body: impl Fn(&Context, &[Arg<'_>]) -> Values + Send + Sync + 'static) -> Self {
        Self::new(move |call| Ok(body(call.cx, call.args).into()))
    }

    /// Runs this kernel as part of another.
    pub fn apply(&self, call: &mut Invocation<'_>) -> Result<Flat> {
        (self.0)(call)
    }

    /// This kernel, for a function that is NULL just where one of its first `count` arguments is.
    pub(crate) fn strict_in(self, count: usize) -> Self {
        Self::new(move |call| {
            let validity = valid_in_all(call.cx, &call.args[..count]);
            let failed = call.failed.take();
            let mut inner = Invocation { validity: validity.as_ref(), failed, ..*call };
            let values = self.apply(&mut inner);
            call.failed = inner.failed;
            validity.iter().try_fold(values?, |values, valid| with_nulls(call.cx, values, valid))
        })
    }

    /// Computes `len` rows. With `is_strict`, a row in which an argument is NULL gives NULL.
    pub(crate) fn run(
        &self,
        cx: &Context,
        values: &mut [Vector],
        len: usize,
        is_strict: bool,
        notes_failures: bool,
    ) -> Result<Outcome> {
        Arg::with_all(cx, values, |args| {
            let validity = valid_in_all(cx, args);
            let failed = notes_failures.then(Vec::new);
            let mut call = Invocation { cx, args, len, validity: validity.as_ref(), failed };
            let mut values = self.apply(&mut call)?;
            if is_strict && let Some(valid) = call.validity {
                values = with_nulls(cx, values, valid)?;
            }
            Ok(Outcome { values, failed: call.failed.unwrap_or_default() })
        })
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Kernel")
    }
}

fn valid_in_all(cx: &Context, args: &[Arg<'_>]) -> Option<Bitmap> {
    args.iter().fold(None, |all, arg| Bitmap::intersect(cx, all.as_ref(), arg.validity()))
}

/// `flat`, with NULL in the rows that `valid` does not mark.
pub(crate) fn with_nulls(cx: &Context, flat: Flat, valid: &Bitmap) -> Result<Flat> {
    let values = match flat.values {
        Values::Opaque(array) => {
            let nulls = BooleanArray::from(valid.not(cx).export());
            Values::Opaque(arrow::compute::nullif(&array, &nulls)?)
        }
        slots => slots,
    };
    Ok(Flat { values, validity: Bitmap::intersect(cx, flat.validity.as_ref(), Some(valid)) })
}

/// Whether a row's values are to blame, rather than the plan, the machine or a bug.
pub(crate) fn is_about_a_row(error: &Error) -> bool {
    use Error::{Arrow, DivisionByZero, External, InvalidValue, Overflow};
    matches!(error, Overflow { .. } | DivisionByZero | InvalidValue(_) | Arrow(_) | External(_))
}
