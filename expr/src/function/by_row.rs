//! Kernels made from closures over single values.
//!
//! The author writes the body of the loop. NULLs, constants, the widths of integers, the output's
//! buffers and errors by row are handled here, once, and the closure is inlined into the loop.

use std::fmt;

use arrow::buffer::ScalarBuffer;
use arrow::datatypes::{ArrowNativeType, DataType};
use bytemuck::Pod;
use photic_kernels::context::Context;
use photic_kernels::vector::{
    Bitmap, Flat, Int, Layout, Strings, StringsBuilder, Values, int_bounds,
};
use photic_kernels::{Error, Result};

use super::call_site::CallSite;
use super::kernel::{Arg, Invocation, Kernel};
use super::properties::Failure;
use crate::arithmetic::IntRange;
use crate::types::covers;

/// The longest value, in bytes. It keeps an absurd length from ending the process.
const MAX_VALUE_BYTES: usize = 1 << 30;

/// Beyond this much text, a call asks the evaluator for fewer rows at a time.
const MAX_BATCH_BYTES: usize = 16 << 20;

/// One value may take one part in this many of the memory limit, since its readers copy it.
const LIMIT_PER_VALUE_BYTE: usize = 4;

/// The same for one batch. Several are on their way to a query's reader at once.
const LIMIT_PER_BATCH_BYTE: usize = 64;

/// A closure that computes one row. It is not called for a row in which an argument is NULL.
///
/// It takes one to three of `bool`, `f64`, `&str`, `&[u8]`, `i64` and `i128`. An integer also holds
/// an unscaled decimal, a date's days or a timestamp's units. It returns `bool`, `f64`, `i32`, `i64`
/// or `i128`, in an `Option` if it can be NULL, in a [`Result`] if it can fail. For a text result it
/// takes a `&mut` [`TextWriter`] first, and returns `()` or `Result<()>`.
pub trait RowFunction<Shape>: Send + Sync + 'static {
    /// The layout of each argument, and whether it is an integer of just 64 bits.
    const INPUTS: &[(Layout, bool)];

    /// The layout of the result.
    const OUTPUT: Layout;

    /// Why a row could fail, judging by the closure's return type.
    fn failure(result: &DataType) -> Failure;

    /// Computes a batch.
    fn compute(&self, call: &mut Invocation<'_>, result: &DataType) -> Result<Flat>;
}

impl Kernel {
    /// A kernel that calls `function` on each row, if its types suit this call.
    pub fn by_row<Shape, F: RowFunction<Shape>>(site: &CallSite<'_>, function: F) -> Result<Self> {
        let layouts: Vec<_> = F::INPUTS.iter().map(|(layout, _)| *layout).collect();
        let given = site.args.iter().map(|arg| Layout::of(arg.data_type));
        if !given.eq(layouts.iter().copied()) || Layout::of(site.result) != F::OUTPUT {
            return Err(Error::InvalidPlan(format!(
                "a function's closure takes {layouts:?} and gives {:?}, unlike its signature; make them agree",
                F::OUTPUT
            )));
        }
        let in_64_bits = i64::MIN.into()..=i64::MAX.into();
        for (arg, &(_, is_i64)) in site.args.iter().zip(F::INPUTS) {
            if is_i64 && arg.range.as_ref().is_some_and(|range| !covers(&in_64_bits, range)) {
                let cause = format!(
                    "a function's closure takes an i64, which cannot hold {}",
                    arg.data_type
                );
                return Err(Error::InvalidPlan(format!("{cause}; cast it, or take an i128")));
            }
        }
        let result = site.result.clone();
        Ok(Self::new(move |call| function.compute(call, &result)))
    }
}

/// A type that a [`RowFunction`] takes.
pub trait Input: 'static {
    const LAYOUT: Layout;
    const IS_I64: bool;
    type Value<'a>;
    type Slots<'a>;

    fn slots<'a>(cx: &Context, arg: Arg<'a>) -> Self::Slots<'a>;
    fn get<'a>(slots: &Self::Slots<'a>, slot: usize) -> Result<Self::Value<'a>>;
}

macro_rules! input {
    ($input:ty as $value:ty, $layout:ident in $held:ty = |$cx:pat_param, $arg:ident| $read:expr,
     |$slots:ident, $slot:ident| $get:expr) => {
        impl Input for $input {
            const LAYOUT: Layout = Layout::$layout;
            const IS_I64: bool = matches!(Layout::$layout, Layout::Int) && size_of::<Self>() == 8;
            type Value<'a> = $value;
            type Slots<'a> = $held;

            fn slots<'a>($cx: &Context, $arg: Arg<'a>) -> Self::Slots<'a> {
                $read
            }

            #[inline(always)]
            fn get<'a>($slots: &Self::Slots<'a>, $slot: usize) -> Result<Self::Value<'a>> {
                $get
            }
        }
    };
}

input!(bool as bool, Bool in &'a Bitmap = |_, arg| arg.bits(), |bits, at| Ok(bits.get(at)));
input!(f64 as f64, Float in &'a [f64] = |_, arg| arg.floats(), |floats, at| Ok(floats[at]));
input!(i64 as i64, Int in ScalarBuffer<i64> = |cx, arg| arg.flat.values.to_ints(cx),
    |ints, at| Ok(ints[at]));
input!(i128 as i128, Int in ScalarBuffer<i128> = |cx, arg| arg.flat.values.to_ints(cx),
    |ints, at| Ok(ints[at]));
input!(&'static [u8] as &'a [u8], Bytes in &'a Strings = |_, arg| arg.strings(),
    |strings, at| Ok(strings.get(at)));
input!(&'static str as &'a str, Bytes in &'a Strings = |_, arg| arg.strings(),
    |strings, at| str::from_utf8(strings.get(at)).map_err(|_| not_text()));

pub(super) fn not_text() -> Error {
    Error::InvalidValue("a string is not UTF-8; read its column as binary".into())
}

/// A value that a [`RowFunction`] computes, as a vector's slot holds it.
pub trait Slot: Copy + 'static {
    const LAYOUT: Layout;
    /// The values of an integer.
    const RANGE: Option<IntRange> = None;
    type Held: ArrowNativeType + Pod;

    /// None if it is an integer outside `bounds`.
    fn held(self, bounds: &IntRange) -> Option<Self::Held>;
    fn values(cx: &Context, slots: ScalarBuffer<Self::Held>, result: &DataType) -> Values;
}

impl Slot for bool {
    const LAYOUT: Layout = Layout::Bool;
    type Held = u8;

    #[inline(always)]
    fn held(self, _: &IntRange) -> Option<u8> {
        Some(self.into())
    }

    fn values(cx: &Context, slots: ScalarBuffer<u8>, _: &DataType) -> Values {
        Values::Bool(Bitmap::mark(cx, &slots, |bit| bit != 0))
    }
}

impl Slot for f64 {
    const LAYOUT: Layout = Layout::Float;
    type Held = Self;

    #[inline(always)]
    fn held(self, _: &IntRange) -> Option<Self> {
        Some(self)
    }

    fn values(cx: &Context, slots: ScalarBuffer<Self>, result: &DataType) -> Values {
        Values::F64(match result {
            DataType::Float32 => cx.map(&slots, |float| Self::from(float as f32)).freeze(),
            _ => slots,
        })
    }
}

macro_rules! integer_slots {
    ($($int:ty),*) => {$(
        impl Slot for $int {
            const LAYOUT: Layout = Layout::Int;
            const RANGE: Option<IntRange> = Some(Self::MIN as i128..=Self::MAX as i128);
            type Held = Self;

            #[inline(always)]
            fn held(self, bounds: &IntRange) -> Option<Self> {
                bounds.contains(&self.wide()).then_some(self)
            }

            fn values(cx: &Context, slots: ScalarBuffer<Self>, _: &DataType) -> Values {
                Self::into_values(slots).narrowed(cx)
            }
        }
    )*};
}

integer_slots!(i32, i64, i128);

/// A type that a [`RowFunction`] returns.
pub trait Output: 'static {
    const CAN_FAIL: bool = false;
    type Value;

    fn outcome(self) -> Result<Option<Self::Value>>;
}

macro_rules! outputs {
    ($($value:ty),*) => {$(
        impl Output for $value {
            type Value = Self;

            #[inline(always)]
            fn outcome(self) -> Result<Option<Self>> {
                Ok(Some(self))
            }
        }
    )*};
}

outputs!(bool, f64, i32, i64, i128, ());

impl<T: Output> Output for Option<T> {
    const CAN_FAIL: bool = T::CAN_FAIL;
    type Value = T::Value;

    #[inline(always)]
    fn outcome(self) -> Result<Option<T::Value>> {
        self.map_or(Ok(None), T::outcome)
    }
}

impl<T: Output> Output for Result<T> {
    const CAN_FAIL: bool = true;
    type Value = T::Value;

    #[inline(always)]
    fn outcome(self) -> Result<Option<T::Value>> {
        self?.outcome()
    }
}

/// Where a [`RowFunction`] writes one row's text. `write!` works on it too.
#[derive(Debug)]
pub struct TextWriter {
    memory_limit: usize,
    value: Vec<u8>,
    earlier_bytes: usize,
}

impl TextWriter {
    /// Makes room for `bytes` more. Call it first wherever an argument decides the length.
    pub fn reserve(&mut self, bytes: usize) -> Result<()> {
        let needed = bytes.saturating_add(self.value.len());
        if needed > MAX_VALUE_BYTES {
            let cause = "a function would make a value of over 1 GiB";
            return Err(Error::InvalidValue(format!("{cause}; make a shorter one")));
        }
        let most = MAX_BATCH_BYTES.min(self.memory_limit / LIMIT_PER_BATCH_BYTE);
        if needed * LIMIT_PER_VALUE_BYTE > self.memory_limit
            || self.earlier_bytes > 0 && needed + self.earlier_bytes > most
        {
            let needed = (needed + self.earlier_bytes) * LIMIT_PER_VALUE_BYTE;
            return Err(Error::out_of_memory("a function's result", needed, self.memory_limit));
        }
        self.value.reserve(bytes);
        Ok(())
    }

    /// Appends text, or bytes for a binary result.
    #[inline]
    pub fn push(&mut self, text: impl AsRef<[u8]>) {
        self.value.extend_from_slice(text.as_ref());
    }

    /// Appends characters.
    #[inline]
    pub fn push_chars(&mut self, characters: impl IntoIterator<Item = char>) {
        characters.into_iter().for_each(|it| self.push(it.encode_utf8(&mut [0; 4]).as_bytes()));
    }

    /// Appends formatted text.
    pub fn write_fmt(&mut self, text: fmt::Arguments<'_>) {
        std::io::Write::write_fmt(&mut self.value, text).expect("a vector takes any bytes");
    }

    /// What `write` writes, for a part of a value.
    pub(crate) fn text_of(write: impl FnOnce(&mut Self) -> Result<()>) -> Result<String> {
        let mut out = Self { memory_limit: usize::MAX, value: Vec::new(), earlier_bytes: 0 };
        write(&mut out)?;
        String::from_utf8(out.value).map_err(|_| not_text())
    }

    /// A column of what `write` writes for each row that has no NULL argument.
    pub fn each_row<R: Output<Value = ()>>(
        call: &mut Invocation<'_>,
        mut write: impl FnMut(&mut Self, usize) -> R,
    ) -> Result<Flat> {
        let memory_limit = call.cx.options().memory_limit();
        let mut out = Self { memory_limit, value: Vec::new(), earlier_bytes: 0 };
        let (mut column, mut nulls) = (StringsBuilder::default(), Vec::new());
        for row in 0..call.len {
            if call.validity.is_none_or(|valid| valid.get(row)) {
                match write(&mut out, row).outcome() {
                    Ok(Some(())) => {}
                    Ok(None) => nulls.push(row),
                    Err(error) => call.fail(row, error)?,
                }
            }
            column.push(&out.value);
            out.earlier_bytes += out.value.len();
            out.value.clear();
        }
        Ok(Flat { values: Values::Bytes(column.finish()), validity: all_but(call, &nulls) })
    }
}

/// A vector of type `result`, of what `compute` gives for each row that has no NULL argument.
#[inline(always)]
pub(crate) fn each_row<T: Slot>(
    call: &mut Invocation<'_>,
    result: &DataType,
    compute: impl Fn(usize) -> Result<Option<T>>,
) -> Result<Flat> {
    let bounds = int_bounds(result).unwrap_or(0..=0);
    let overflow = || Error::Overflow { operation: "a function", data_type: result.clone() };
    let (mut slots, mut nulls) = (call.cx.filled(call.len, T::Held::default()), Vec::new());
    for row in call.valid_rows() {
        match compute(row).map(|value| value.map(|value| value.held(&bounds))) {
            Ok(Some(Some(slot))) => slots[row] = slot,
            Ok(Some(None)) => call.fail(row, overflow())?,
            Ok(None) => nulls.push(row),
            Err(error) => call.fail(row, error)?,
        }
    }
    Ok(Flat { values: T::values(call.cx, slots.freeze(), result), validity: all_but(call, &nulls) })
}

/// Marks the rows that were computed, other than the `nulls`.
fn all_but(call: &Invocation<'_>, nulls: &[usize]) -> Option<Bitmap> {
    let computed =
        (!nulls.is_empty()).then(|| Bitmap::of_rows(call.cx, call.len, nulls).not(call.cx));
    Bitmap::intersect(call.cx, call.validity, computed.as_ref())
}

// The first `Fn` bound lets the compiler infer the argument types from the closure, and the second
// says that it takes them at any lifetime. `call_with` picks the second.
macro_rules! row_functions {
    ($($input:ident $slots:ident $at:literal),*) => {
        impl<F, $($input: Input,)* R: Output<Value: Slot>> RowFunction<fn($($input),*) -> R> for F
        where
            F: Fn($($input),*) -> R + for<'a> Fn($($input::Value<'a>),*) -> R,
            F: Send + Sync + 'static,
        {
            const INPUTS: &[(Layout, bool)] = &[$(($input::LAYOUT, $input::IS_I64)),*];
            const OUTPUT: Layout = R::Value::LAYOUT;

            fn failure(result: &DataType) -> Failure {
                match int_bounds(result).zip(R::Value::RANGE) {
                    _ if R::CAN_FAIL => Failure::BadValue,
                    Some((bounds, range)) if !covers(&bounds, &range) => Failure::Overflow,
                    _ => Failure::Never,
                }
            }

            fn compute(&self, call: &mut Invocation<'_>, result: &DataType) -> Result<Flat> {
                #[inline(always)]
                fn call_with<$($input,)* R>(f: &impl Fn($($input),*) -> R, $($slots: $input),*) -> R {
                    f($($slots),*)
                }
                let args = call.args;
                $(let $slots = $input::slots(call.cx, args[$at]);)*
                each_row(call, result, |row| {
                    $(let $slots = $input::get(&$slots, args[$at].slot(row))?;)*
                    call_with::<$($input::Value<'_>,)* R>(self, $($slots),*).outcome()
                })
            }
        }

        impl<F, $($input: Input,)* R: Output<Value = ()>>
            RowFunction<(TextWriter, fn($($input),*) -> R)> for F
        where
            F: Fn(&mut TextWriter, $($input),*) -> R,
            F: for<'a> Fn(&mut TextWriter, $($input::Value<'a>),*) -> R + Send + Sync + 'static,
        {
            const INPUTS: &[(Layout, bool)] = &[$(($input::LAYOUT, $input::IS_I64)),*];
            const OUTPUT: Layout = Layout::Bytes;

            fn failure(_: &DataType) -> Failure {
                if R::CAN_FAIL { Failure::BadValue } else { Failure::Never }
            }

            fn compute(&self, call: &mut Invocation<'_>, _: &DataType) -> Result<Flat> {
                #[inline(always)]
                fn call_with<$($input,)* R>(
                    f: &impl Fn(&mut TextWriter, $($input),*) -> R,
                    out: &mut TextWriter,
                    $($slots: $input),*
                ) -> R {
                    f(out, $($slots),*)
                }
                let args = call.args;
                $(let $slots = $input::slots(call.cx, args[$at]);)*
                TextWriter::each_row(call, |out, row| -> Result<R> {
                    $(let $slots = $input::get(&$slots, args[$at].slot(row))?;)*
                    Ok(call_with::<$($input::Value<'_>,)* R>(self, out, $($slots),*))
                })
            }
        }
    };
}

row_functions!(A a 0);
row_functions!(A a 0, B b 1);
row_functions!(A a 0, B b 1, C c 2);
