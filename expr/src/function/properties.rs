//! A function as the optimizer and the evaluator know it.
//!
//! Every default is the cautious one, so a property that is left out costs speed and never rows.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use photic_kernels::Result;

use super::call_site::CallSite;
use super::kernel::Kernel;
use super::udf::ScalarFunction;
use crate::arithmetic::IntRange;

/// Which NULL arguments are certain to make a result NULL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nulls {
    /// Any one of them: the operation is strict.
    Any,
    /// The first.
    First,
    /// All of them together.
    All,
    /// Nothing is known.
    Unknown,
}

/// Why a row could raise an error, from the least likely cause to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Failure {
    /// No row can.
    Never,
    /// A result may be too large for its type.
    Overflow,
    /// Ordinary values may, such as a zero divisor or text that is no number.
    BadValue,
}

/// How freely a function may be called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purity {
    /// On any values at any time: on constants while planning, or on a dictionary's entries.
    Pure,
    /// Equal arguments give equal results, but it is another engine's or a user's code, of unknown
    /// cost. It is not called while planning.
    Foreign,
    /// Equal arguments can give different results. It is called exactly where the plan puts it.
    Volatile,
}

/// How SQL writes a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// `name(a, b)`
    Call,
    /// `a name b`, binding as loosely as a comparison.
    Predicate,
    /// `a name b`, binding as `+` does.
    Additive,
    /// `a name b`, binding as `*` does.
    Multiplicative,
    /// The name, and then its one operand.
    Prefix,
    /// `name(a AS type)`
    Cast,
}

/// How tightly an operation holds its arguments.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Precedence {
    Or,
    And,
    Not,
    Predicate,
    Additive,
    Multiplicative,
    Prefix,
    /// Calls and leaves, which never need parentheses.
    Atom,
}

impl Syntax {
    pub(crate) fn precedence(self) -> Precedence {
        match self {
            Self::Predicate => Precedence::Predicate,
            Self::Additive => Precedence::Additive,
            Self::Multiplicative => Precedence::Multiplicative,
            Self::Prefix => Precedence::Prefix,
            Self::Call | Self::Cast => Precedence::Atom,
        }
    }
}

type AtSite<T> = Arc<dyn Fn(&CallSite<'_>) -> T + Send + Sync>;

/// A value of a type that this module need not know.
pub(crate) trait Comparable: Any + Send + Sync {
    fn equals(&self, other: &dyn Any) -> bool;
}

impl<T: PartialEq + Any + Send + Sync> Comparable for T {
    fn equals(&self, other: &dyn Any) -> bool {
        other.downcast_ref() == Some(self)
    }
}

/// See the methods of [`Function`].
#[derive(Clone)]
pub(crate) struct Properties {
    pub name: String,
    pub syntax: Syntax,
    pub is_strict: bool,
    pub purity: Purity,
    pub failure: AtSite<Failure>,
    pub fails_to_null: bool,
    pub range: AtSite<Option<IntRange>>,
    pub cost: usize,
    pub distinct_values: Option<u32>,
    pub pass_rate: Option<f64>,
    pub is_like: bool,
    pub field: Option<fn(&CallSite<'_>) -> Option<usize>>,
    pub picks_item: bool,
    pub udf: Option<Arc<dyn ScalarFunction>>,
    /// A function with lambdas is made for one call. It equals another of its name whose lambdas are equal.
    pub lambdas: Option<Arc<dyn Comparable>>,
}

impl Properties {
    pub(crate) fn named(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            syntax: Syntax::Call,
            is_strict: true,
            purity: Purity::Pure,
            failure: Arc::new(|_| Failure::BadValue),
            fails_to_null: false,
            range: Arc::new(|_| None),
            cost: 30,
            distinct_values: None,
            pass_rate: None,
            is_like: false,
            field: None,
            picks_item: false,
            udf: None,
            lambdas: None,
        }
    }

    pub(crate) fn with_kernel(
        self,
        prepare: impl Fn(&CallSite<'_>) -> Result<Kernel> + Send + Sync + 'static,
    ) -> Function {
        Function(Arc::new((self, Arc::new(prepare))))
    }
}

/// A scalar function, as an expression calls it. Clones are cheap.
#[derive(Clone)]
pub struct Function(Arc<(Properties, AtSite<Result<Kernel>>)>);

impl Function {
    fn declared(&self) -> &Properties {
        &self.0.0
    }

    /// What `EXPLAIN` and errors call it.
    pub fn name(&self) -> &str {
        &self.declared().name
    }

    /// How SQL writes a call.
    pub fn syntax(&self) -> Syntax {
        self.declared().syntax
    }

    /// Which NULL arguments make the result NULL. The evaluator enforces this.
    pub fn nulls(&self) -> Nulls {
        if self.declared().is_strict { Nulls::Any } else { Nulls::Unknown }
    }

    /// How freely it may be called.
    pub fn purity(&self) -> Purity {
        self.declared().purity
    }

    /// Whether a row that its kernel fails is NULL, rather than an error.
    pub fn fails_to_null(&self) -> bool {
        self.declared().fails_to_null
    }

    /// Why this call could raise an error. A volatile function counts as one that can, since that
    /// keeps it from rows that the query has ruled out.
    pub fn failure(&self, site: &CallSite<'_>) -> Failure {
        match self.purity() {
            Purity::Volatile => Failure::BadValue,
            _ if self.fails_to_null() => Failure::Never,
            _ => (self.declared().failure)(site),
        }
    }

    /// The results of this call if no type limited them, where they are exact and that is known.
    pub fn range(&self, site: &CallSite<'_>) -> Option<IntRange> {
        (self.declared().range)(site)
    }

    /// An estimate of the time for one row, where 1 is a SIMD pass over a column of numbers.
    pub fn cost(&self) -> usize {
        self.declared().cost
    }

    /// About how many different results a table gives, if that does not follow from the arguments.
    pub fn distinct_values(&self) -> Option<u32> {
        self.declared().distinct_values
    }

    /// About what share of rows it is TRUE for, if it is a test with a known habit.
    pub fn pass_rate(&self) -> Option<f64> {
        self.declared().pass_rate
    }

    /// Whether it is a case-sensitive `text LIKE pattern`, so that a pattern's prefix bounds the text.
    pub fn is_like(&self) -> bool {
        self.declared().is_like
    }

    /// The position of a field, if this call just gives that field of its first argument, a struct.
    pub fn field(&self, site: &CallSite<'_>) -> Option<usize> {
        self.declared().field?(site)
    }

    /// Whether it just gives an item of its first argument, a list, or else NULL.
    pub fn picks_item(&self) -> bool {
        self.declared().picks_item
    }

    /// Whether it has lambdas, or is a UDF.
    pub(crate) fn runs_other_code(&self) -> bool {
        self.declared().lambdas.is_some() || self.as_udf().is_some()
    }

    /// The UDF that it calls, if it is one.
    pub fn as_udf(&self) -> Option<&Arc<dyn ScalarFunction>> {
        self.declared().udf.as_ref()
    }

    /// The kernel for this call.
    pub fn prepare(&self, site: &CallSite<'_>) -> Result<Kernel> {
        (self.0.1)(site)
    }
}

/// No two calls of a volatile function are equal, so none is ever shared.
impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        let is_one_udf = self.as_udf().zip(other.as_udf()).is_some_and(|(a, b)| Arc::ptr_eq(a, b));
        let lambdas = self.declared().lambdas.as_deref().zip(other.declared().lambdas.as_deref());
        let is_alike = lambdas.is_some_and(|(a, b)| self.name() == other.name() && a.equals(b));
        (Arc::ptr_eq(&self.0, &other.0) || is_one_udf || is_alike)
            && self.purity() != Purity::Volatile
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
