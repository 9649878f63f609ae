//! Kernels made from closures that take a whole row, for calls of many or optional arguments.

use arrow::array::AsArray;
use arrow::datatypes::{IntervalMonthDayNano, IntervalMonthDayNanoType};
use photic_kernels::vector::{Flat, Values};
use photic_kernels::{Result, match_ints};

use super::by_row::{Output, Slot, TextWriter, each_row, not_text};
use super::call_site::CallSite;
use super::kernel::{Arg, Invocation, Kernel};

/// The arguments of one row. Each getter panics on an argument of another layout.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    args: &'a [Arg<'a>],
    pub(crate) index: usize,
}

impl<'a> Invocation<'a> {
    pub(crate) fn row(&self, index: usize) -> Row<'a> {
        Row { args: self.args, index }
    }
}

impl<'a> Row<'a> {
    /// Another row of the same call.
    pub(crate) fn at(self, index: usize) -> Self {
        Self { index, ..self }
    }

    /// How many arguments there are.
    pub(crate) fn count(self) -> usize {
        self.args.len()
    }

    /// Whether the argument is given, and is not NULL.
    pub(crate) fn has(self, at: usize) -> bool {
        self.args.get(at).is_some_and(|arg| arg.flat.is_valid(arg.slot(self.index)))
    }

    /// An argument's vector, and this row's slot in it.
    pub(crate) fn slot(self, at: usize) -> (&'a Flat, usize) {
        (self.args[at].flat, self.args[at].slot(self.index))
    }

    #[inline]
    pub(crate) fn int(self, at: usize) -> i128 {
        let (flat, slot) = self.slot(at);
        int_at(flat, slot)
    }

    /// An integer whose type has at most 64 bits.
    #[inline]
    pub(crate) fn long(self, at: usize) -> i64 {
        self.int(at) as i64
    }

    pub(crate) fn long_or(self, at: usize, default: i64) -> i64 {
        if at < self.count() { self.long(at) } else { default }
    }

    pub(crate) fn float(self, at: usize) -> f64 {
        self.args[at].floats()[self.slot(at).1]
    }

    pub(crate) fn bit(self, at: usize) -> bool {
        self.args[at].bits().get(self.slot(at).1)
    }

    pub(crate) fn bytes(self, at: usize) -> &'a [u8] {
        self.args[at].strings().get(self.slot(at).1)
    }

    pub(crate) fn text(self, at: usize) -> Result<&'a str> {
        str::from_utf8(self.bytes(at)).map_err(|_| not_text())
    }

    pub(crate) fn text_or(self, at: usize, default: &'a str) -> Result<&'a str> {
        if at < self.count() { self.text(at) } else { Ok(default) }
    }

    pub(crate) fn interval(self, at: usize) -> IntervalMonthDayNano {
        let (Flat { values: Values::Opaque(array), .. }, slot) = self.slot(at) else {
            unreachable!("the type is an interval")
        };
        array.as_primitive::<IntervalMonthDayNanoType>().value(slot)
    }
}

/// One slot of a vector of integers.
#[inline]
pub(crate) fn int_at(flat: &Flat, slot: usize) -> i128 {
    use photic_kernels::vector::Int;
    match_ints!(&flat.values, ints => ints[slot].wide(), _ => unreachable!("the type is exact"))
}

impl Kernel {
    /// Calls `function` on each row in which no argument is NULL.
    pub(crate) fn of_rows<R: Output<Value: Slot>>(
        site: &CallSite<'_>,
        function: impl Fn(Row<'_>) -> R + Send + Sync + 'static,
    ) -> Self {
        let result = site.result.clone();
        Self::new(move |call| {
            let args = call.args;
            each_row(call, &result, |index| function(Row { args, index }).outcome())
        })
    }

    /// The same for a result of text or bytes.
    pub(crate) fn text_of_rows<R: Output<Value = ()>>(
        function: impl Fn(&mut TextWriter, Row<'_>) -> R + Send + Sync + 'static,
    ) -> Self {
        Self::new(move |call| {
            let args = call.args;
            TextWriter::each_row(call, |out, index| function(out, Row { args, index }))
        })
    }
}
