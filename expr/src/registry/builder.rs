//! Declares a function, one property at a time.

use std::sync::Arc;

use arrow::datatypes::DataType;
use photic_kernels::vector::Values::Bytes;
use photic_kernels::{Error, Result};

use super::binder::Binder;
use super::definition::Definition;
use super::null_propagation::{Reading, known_null};
use super::only::Only;
use super::signature::{Param, Signature};
use crate::arithmetic::IntRange;
use crate::compute::text::all_ascii;
use crate::function::{
    CallSite, Failure, Kernel, Output, Properties, Purity, Row, RowFunction, Slot, Syntax,
    TextWriter,
};
use crate::interval_fields::IntervalFields;
use crate::op::Op;
use crate::scalar::Scalar;
use crate::typed::TypedExpr;
use crate::types::plain;

type Typing = dyn Fn(&dyn Binder, &mut Vec<TypedExpr>) -> Result<DataType> + Send + Sync;
type Simplify = dyn Fn(&dyn Binder, &[TypedExpr]) -> Result<Option<TypedExpr>> + Send + Sync;
type Prepare = dyn Fn(&CallSite<'_>) -> Result<Kernel> + Send + Sync;

/// A [`Definition`] that still lacks its body.
///
/// Unless it says otherwise, a function gives the type of its first argument, is NULL where any
/// argument is, and may fail. It ends with [`by_row`](Self::by_row), [`kernel`](Self::kernel) or
/// [`expands`](Self::expands).
#[must_use]
pub struct DefinitionBuilder {
    aliases: Vec<String>,
    summary: String,
    signature: Signature,
    defaults: Vec<Scalar>,
    typing: Box<Typing>,
    simplify: Option<Box<Simplify>>,
    ascii: Option<Box<Prepare>>,
    properties: Properties,
    declares_failure: bool,
    reading: Option<Reading>,
    fields: Option<IntervalFields>,
}

impl Definition {
    /// Starts a function. `summary` is what the manual says of it.
    pub fn named(name: &str, summary: impl Into<String>) -> DefinitionBuilder {
        let unknown = || Error::InvalidPlan("a function has no result type; declare one".into());
        DefinitionBuilder {
            aliases: Vec::new(),
            summary: summary.into(),
            signature: Signature::default(),
            defaults: Vec::new(),
            typing: Box::new(move |_, args| {
                args.first().map(|first| plain(first.data_type()).clone()).ok_or_else(unknown)
            }),
            simplify: None,
            ascii: None,
            properties: Properties::named(name),
            declares_failure: false,
            reading: None,
            fields: None,
        }
    }
}

/// Names and signature.
impl DefinitionBuilder {
    /// Gives it other names too.
    pub fn aliases<const N: usize>(self, names: [&str; N]) -> Self {
        Self { aliases: names.map(str::to_owned).into(), ..self }
    }

    /// Has it written as an operator.
    pub fn syntax(mut self, syntax: Syntax) -> Self {
        self.properties.syntax = syntax;
        self
    }

    /// Its parameters, each with the name that the summary uses.
    pub fn takes<const N: usize>(mut self, params: [(&'static str, Param); N]) -> Self {
        self.signature.params = params.into();
        self
    }

    /// Lets a call leave out the last `count` arguments.
    pub fn optional(mut self, count: usize) -> Self {
        self.signature.optional = count;
        self
    }

    /// Lets a call leave out the last argument, for which the kernel then gets `value`.
    pub fn last_defaults_to(self, value: impl Into<Scalar>) -> Self {
        Self { defaults: vec![value.into()], ..self.optional(1) }
    }

    /// Lets a call repeat the last argument.
    pub fn variadic(mut self) -> Self {
        self.signature.repeats = true;
        self
    }

    /// Leaves the calls whose arguments fail `condition` to another function of its name.
    pub(crate) fn only_if(mut self, condition: fn(&[TypedExpr]) -> bool) -> Self {
        self.signature.condition = Some(condition);
        self
    }

    /// Has Spark's dialects cast nothing else for the parameters of these names.
    pub(crate) fn only<const N: usize>(mut self, names: [&'static str; N], types: Only) -> Self {
        self.signature.only.extend(names.map(|name| (name, types)));
        self
    }

    /// Says which NULLs keep Spark from computing its other arguments, where those are not the usual.
    pub(crate) fn reading(self, reading: Reading) -> Self {
        Self { reading: Some(reading), ..self }
    }

    /// If it [fails to NULL](Self::fails_to_null), so do its arguments. It gives `result`.
    pub(crate) fn returns_trying_arguments(self, result: DataType) -> Self {
        let is_try = self.properties.fails_to_null;
        self.typed(move |binder, args| {
            for arg in args.iter_mut().filter(|_| is_try) {
                *arg = binder.apply(Op::Try, vec![arg.clone()])?;
            }
            Ok(result.clone())
        })
    }

    /// It gives an interval of these fields.
    pub(crate) fn with_fields(self, fields: IntervalFields) -> Self {
        Self { fields: Some(fields), ..self }
    }

    /// The type of its result.
    pub fn returns(self, data_type: DataType) -> Self {
        self.typed(move |_, _| Ok(data_type.clone()))
    }

    /// Works out the type of its result from the arguments, which it may also cast or refuse.
    pub fn typed(
        self,
        typing: impl Fn(&dyn Binder, &mut Vec<TypedExpr>) -> Result<DataType> + Send + Sync + 'static,
    ) -> Self {
        Self { typing: Box::new(typing), ..self }
    }
}

/// Properties, which [`Function`](crate::Function) explains.
impl DefinitionBuilder {
    /// Its kernel decides what NULL arguments give.
    pub fn handles_nulls(mut self) -> Self {
        self.properties.is_strict = false;
        self
    }

    /// Equal arguments can give different results.
    pub fn volatile(mut self) -> Self {
        self.properties.purity = Purity::Volatile;
        self
    }

    /// No row makes it fail.
    pub fn cannot_fail(self) -> Self {
        self.fails(|_| Failure::Never)
    }

    /// Why a row could make a given call fail.
    pub fn fails(mut self, why: impl Fn(&CallSite<'_>) -> Failure + Send + Sync + 'static) -> Self {
        self.properties.failure = Arc::new(why);
        Self { declares_failure: true, ..self }
    }

    /// If `is_so`, a row that its kernel fails is NULL.
    pub fn fails_to_null(mut self, is_so: bool) -> Self {
        self.properties.fails_to_null = is_so;
        self
    }

    /// The exact results of a given call if no type limited them.
    pub fn range(
        mut self,
        range: impl Fn(&CallSite<'_>) -> Option<IntRange> + Send + Sync + 'static,
    ) -> Self {
        self.properties.range = Arc::new(range);
        self
    }

    /// Its time for one row, where 1 is a SIMD pass over a column of numbers.
    pub fn cost(mut self, cost: usize) -> Self {
        self.properties.cost = cost;
        self
    }

    /// About how many different results a table gives.
    pub fn distinct_values(mut self, count: u32) -> Self {
        self.properties.distinct_values = Some(count);
        self
    }

    /// About what share of rows it is TRUE for.
    pub fn pass_rate(mut self, share: f64) -> Self {
        self.properties.pass_rate = Some(share);
        self
    }

    /// It gives the field of a struct whose position `field` tells.
    pub(crate) fn reads_field(mut self, field: fn(&CallSite<'_>) -> Option<usize>) -> Self {
        self.properties.field = Some(field);
        self
    }

    /// It gives an item of a list, which it picks by position.
    pub(crate) fn picks_item(mut self) -> Self {
        self.properties.picks_item = true;
        self
    }

    /// If `is_so`, it is a case-sensitive LIKE.
    pub(crate) fn like(mut self, is_so: bool) -> Self {
        self.properties.is_like = is_so;
        self
    }
}

/// Bodies.
impl DefinitionBuilder {
    /// A cheaper expression with the same meaning, for the arguments that have one.
    pub fn simplifies(
        self,
        to: impl Fn(&dyn Binder, &[TypedExpr]) -> Result<Option<TypedExpr>> + Send + Sync + 'static,
    ) -> Self {
        Self { simplify: Some(Box::new(to)), ..self }
    }

    /// A faster body for batches whose strings are all ASCII, where a character is a byte.
    pub fn if_ascii<Shape>(self, body: impl RowFunction<Shape> + Clone) -> Self {
        Self { ascii: Some(Box::new(move |site| Kernel::by_row(site, body.clone()))), ..self }
    }

    /// Computes each row with a closure. Its return type tells whether the function can fail.
    pub fn by_row<Shape, F: RowFunction<Shape> + Clone>(self, body: F) -> Definition {
        let this =
            if self.declares_failure { self } else { self.fails(|it| F::failure(it.result)) };
        this.kernel(move |site| Kernel::by_row(site, body.clone()))
    }

    /// Computes each row with a closure over all of its arguments.
    pub(crate) fn of_rows<R: Output<Value: Slot>>(
        self,
        body: impl Fn(Row<'_>) -> R + Clone + Send + Sync + 'static,
    ) -> Definition {
        self.of_any_rows(move |site| Kernel::of_rows(site, body.clone()))
    }

    /// The same for a result of text or bytes.
    pub(crate) fn text_of_rows<R: Output<Value = ()>>(
        self,
        body: impl Fn(&mut TextWriter, Row<'_>) -> R + Clone + Send + Sync + 'static,
    ) -> Definition {
        self.of_any_rows(move |_| Kernel::text_of_rows(body.clone()))
    }

    /// One that [handles NULLs](Self::handles_nulls) is called for every row.
    fn of_any_rows(
        self,
        kernel: impl Fn(&CallSite<'_>) -> Kernel + Send + Sync + 'static,
    ) -> Definition {
        let is_strict = self.properties.is_strict;
        self.kernel(move |site| {
            Ok(if is_strict { kernel(site) } else { kernel(site).strict_in(0) })
        })
    }

    /// Computes each batch with the kernel that `prepare` makes for the call.
    pub fn kernel(
        mut self,
        prepare: impl Fn(&CallSite<'_>) -> Result<Kernel> + Send + Sync + 'static,
    ) -> Definition {
        let (ascii, simplify) = (self.ascii.take(), self.simplify.take());
        let typing = std::mem::replace(&mut self.typing, Box::new(|_, _| Ok(DataType::Null)));
        let function = self.properties.clone().with_kernel(move |site| match &ascii {
            Some(ascii) => Ok(by_encoding(ascii(site)?, prepare(site)?)),
            None => prepare(site),
        });
        let usual = if self.properties.is_strict { Reading::Usual } else { Reading::All };
        let (reading, fields) = (self.reading.unwrap_or(usual), self.fields);
        self.expands(move |binder, mut args| {
            if let Some(simpler) = simplify.as_ref().and_then(|to| to(binder, &args).transpose()) {
                return simpler;
            }
            let data_type = typing(binder, &mut args)?;
            let call = TypedExpr::new(Op::Call(function.clone()), args, data_type);
            let call = if fields.is_some() { call.with_fields(fields) } else { call };
            let null = binder.flavor().is_spark().then(|| known_null(&call, reading)).flatten();
            // What the kernel refuses is refused now, while a host can still run it another way.
            match (function.prepare(&call.call_site()), null) {
                (Ok(_), null) => Ok(null.unwrap_or(call)),
                // Beside a NULL, a wrong pattern does not matter. A wrong type does.
                (Err(_), Some(null))
                    if function.prepare(&without_constants(call.call_site())).is_ok() =>
                {
                    Ok(null)
                }
                (Err(error), _) => Err(error),
            }
        })
    }

    /// Has no kernel of its own: a call stands for the expression that `expand` builds.
    pub fn expands(
        self,
        expand: impl Fn(&dyn Binder, Vec<TypedExpr>) -> Result<TypedExpr> + Send + Sync + 'static,
    ) -> Definition {
        Definition {
            names: [self.properties.name].into_iter().chain(self.aliases).collect(),
            summary: self.summary,
            family: "",
            syntax: self.properties.syntax,
            signature: self.signature,
            defaults: self.defaults,
            bind: Arc::new(expand),
        }
    }
}

fn without_constants(mut site: CallSite<'_>) -> CallSite<'_> {
    site.args.iter_mut().for_each(|arg| arg.constant = None);
    site
}

fn by_encoding(ascii: Kernel, general: Kernel) -> Kernel {
    Kernel::new(move |call| {
        let mut values = call.args.iter().map(|arg| &arg.flat.values);
        let is_ascii = values.all(|it| !matches!(it, Bytes(text) if !all_ascii(call.cx, text)));
        if is_ascii { &ascii } else { &general }.apply(call)
    })
}
