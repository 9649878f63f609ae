//! A flavor, a time zone and some functions.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::{DataType, TimeUnit};
use photic_kernels::{Error, Result};

use super::spark_coercion::Spark;
use crate::aggregates::{self, AggregateFunction};
use crate::compute::zone::Zone;
use crate::function::Syntax;
use crate::functions::{built_in, call_with_lambdas, to_interval};
use crate::interval_fields::{Field, IntervalFields};
use crate::lambda::Lambda;
use crate::op::Op;
use crate::registry::{Binder, Definition, Flavor, Param, Registry};
use crate::type_names::parse_type;
use crate::typed::TypedExpr;
use crate::types::plain;

/// The meaning of operators, casts and functions. Clones are cheap.
///
/// ```
/// use photic_expr::{Dialect, lit};
/// use photic_kernels::arrow::datatypes::Schema;
///
/// let value = |dialect: Dialect| {
///     let quotient = (lit(3) / lit(4)).bind_in(&dialect, &Schema::empty()).unwrap();
///     quotient.folded().display(&Schema::empty()).to_string()
/// };
/// assert_eq!(value(Dialect::datafusion()), "0");
/// assert_eq!(value(Dialect::spark()), "0.75");
/// ```
#[derive(Clone)]
pub struct Dialect {
    flavor: Flavor,
    zone: Option<Arc<str>>,
    registry: Arc<Registry>,
    added_aggregates: Arc<Vec<AggregateFunction>>,
}

impl Dialect {
    /// DataFusion's meanings, and the default. Each timestamp is read in the zone of its own type.
    pub fn datafusion() -> Self {
        Self::of(Flavor::DataFusion)
    }

    /// Spark's meanings in ANSI mode, which is its default, in a session whose time zone is UTC.
    pub fn spark() -> Self {
        Self::of(Flavor::SparkAnsi)
    }

    /// The meanings of `flavor`.
    pub fn of(flavor: Flavor) -> Self {
        Self {
            flavor,
            zone: flavor.is_spark().then(|| "UTC".into()),
            registry: built_in(flavor),
            added_aggregates: Arc::default(),
        }
    }

    /// Sets the session's time zone, such as `Asia/Tokyo` or `+09:00`. An instant's day and hour are
    /// those that it has there, and a time written without an offset is a time there.
    pub fn with_time_zone(self, name: &str) -> Result<Self> {
        Zone::named(name).map(|_| Self { zone: Some(name.into()), ..self })
    }

    /// Adds a function. It comes before any other of its name that takes the same arguments.
    #[must_use]
    pub fn with_function(mut self, definition: Definition) -> Self {
        Arc::make_mut(&mut self.registry).add("Added", definition);
        self
    }

    /// Adds an aggregate function, in place of any other of its names.
    #[must_use]
    pub fn with_aggregate(mut self, function: AggregateFunction) -> Self {
        Arc::make_mut(&mut self.added_aggregates).push(function);
        self
    }

    /// Its aggregate functions: the built-in ones, and then those that were added.
    pub fn aggregates(&self) -> impl DoubleEndedIterator<Item = &AggregateFunction> {
        aggregates::built_in(self.flavor).iter().chain(self.added_aggregates.iter())
    }

    /// The aggregate function with this name, in any letter case.
    pub fn aggregate(&self, name: &str) -> Result<&AggregateFunction> {
        let has_name =
            |it: &&AggregateFunction| it.names().iter().any(|own| own.eq_ignore_ascii_case(name));
        self.aggregates().rfind(has_name).ok_or_else(|| {
            let remedy = "check its spelling, or add it to the dialect";
            Error::Unsupported(format!("there is no aggregate `{name}`; {remedy}"))
        })
    }

    /// Whose rules it follows.
    pub fn flavor(&self) -> Flavor {
        self.flavor
    }

    /// Whether it has a function of this name.
    pub fn has_function(&self, name: &str) -> bool {
        !self.registry.named(name).is_empty()
    }

    /// Its functions, family by family.
    pub fn functions(&self) -> impl Iterator<Item = &Definition> {
        self.registry.all()
    }

    /// Calls a function that takes lambdas, which follow its other arguments.
    pub fn call_with_lambdas(
        &self,
        name: &str,
        args: Vec<TypedExpr>,
        lambdas: &mut [&mut dyn Lambda],
    ) -> Result<TypedExpr> {
        if !self.flavor.is_spark() {
            return Err(Error::Unsupported(
                "only Spark's dialect has lambdas; bind in that".into(),
            ));
        }
        call_with_lambdas(self, &name.to_lowercase(), self.localized(args)?, lambdas)
    }

    /// `CAST(value AS to)`, or with `is_try` `TRY_CAST`. Unlike a [`DataType`], the name of a type has
    /// the fields of an interval, as in `INTERVAL DAY TO HOUR`.
    pub fn cast_as(&self, value: TypedExpr, to: &str, is_try: bool) -> Result<TypedExpr> {
        let data_type = parse_type(to, &self.timestamp_type())?;
        let labels =
            if self.flavor.is_spark() { IntervalFields::in_type_name(to) } else { Vec::new() };
        if let ([fields], false) = (&labels[..], data_type.is_nested()) {
            return to_interval(self, value, *fields, is_try);
        }
        // The type of such a part does not say what to cut off.
        let cuts =
            labels.iter().any(|it| matches!(it.last, Field::Year | Field::Hour | Field::Minute));
        if cuts && value.has_fields() && value.labels().as_deref() != Some(&labels) {
            let cause = format!("Photic cannot cast the intervals within a value to {to}");
            return Err(Error::Unsupported(format!("{cause}; cast each by itself")));
        }
        let op = if is_try { Op::TryCast } else { Op::Cast };
        Ok(self.apply(op(data_type), vec![value])?.with_labels(Some(labels.into())))
    }

    pub(crate) fn syntax(&self, name: &str, arguments: usize) -> Syntax {
        self.registry.syntax(name, arguments)
    }

    fn spark_rules(&self) -> Option<Spark<'_>> {
        let is_legacy = self.flavor == Flavor::SparkLegacy;
        self.flavor.is_spark().then_some(Spark { binder: self, is_legacy })
    }

    /// An instant's type with the session's zone in it. The cast to that costs nothing.
    fn in_session(&self, data_type: &DataType) -> Option<DataType> {
        let (DataType::Timestamp(unit, Some(own)), Some(zone)) = (plain(data_type), &self.zone)
        else {
            return None;
        };
        (own != zone).then(|| DataType::Timestamp(*unit, Some(zone.clone())))
    }

    fn localized(&self, args: Vec<TypedExpr>) -> Result<Vec<TypedExpr>> {
        let each = |arg: TypedExpr| match self.in_session(arg.data_type()) {
            Some(labelled) => arg.cast(&labelled),
            None => Ok(arg),
        };
        args.into_iter().map(each).collect()
    }
}

impl Binder for Dialect {
    fn call(&self, name: &str, args: Vec<TypedExpr>) -> Result<TypedExpr> {
        self.registry.call(self, name, self.localized(args)?)
    }

    fn apply(&self, op: Op, args: Vec<TypedExpr>) -> Result<TypedExpr> {
        op.check_arity(args.len())?;
        let op = match op {
            Op::Cast(to) => Op::Cast(self.in_session(&to).unwrap_or(to)),
            Op::TryCast(to) => Op::TryCast(self.in_session(&to).unwrap_or(to)),
            other => other,
        };
        let args = self.localized(args)?;
        match self.spark_rules() {
            Some(spark) => spark.apply(op, args),
            None => TypedExpr::call(op, args),
        }
    }

    fn unify(&self, values: Vec<TypedExpr>) -> Result<Vec<TypedExpr>> {
        let values = self.localized(values)?;
        match self.spark_rules() {
            Some(spark) => spark.unify(values),
            None => TypedExpr::unify(values),
        }
    }

    fn implicit_cast(&self, from: &DataType, param: Param) -> Option<DataType> {
        self.spark_rules()?.implicit_cast(from, param)
    }

    fn flavor(&self) -> Flavor {
        self.flavor
    }

    fn timestamp_type(&self) -> DataType {
        let zone = self.zone.clone().unwrap_or_else(|| "UTC".into());
        DataType::Timestamp(TimeUnit::Microsecond, Some(zone))
    }
}

impl Default for Dialect {
    fn default() -> Self {
        Self::datafusion()
    }
}

impl fmt::Debug for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut dialect = f.debug_struct("Dialect");
        dialect.field("flavor", &self.flavor).field("zone", &self.zone).finish_non_exhaustive()
    }
}
