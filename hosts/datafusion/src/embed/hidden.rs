//! Optimization barriers: functions that stand for expressions which DataFusion's
//! simplifier must leave as they are.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::AsArray;
use datafusion::arrow::compute::and_kleene;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{Result, ScalarValue, internal_err};
use datafusion::functions::core::coalesce;
use datafusion::logical_expr::{
    ColumnarValue, Expr, Operator, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl,
    Signature, Volatility,
};
use datafusion::physical_expr_common::datum::apply_cmp;

/// Its arguments already have the types that it takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Hidden {
    /// Its argument, which is then no constant. Photic drops the call.
    Unfolded,
    /// `[value, low, high]`.
    Between,
    Coalesce,
}

impl Hidden {
    pub(crate) fn of(function: &ScalarUDF) -> Option<Self> {
        function.inner().downcast_ref().copied()
    }

    pub(crate) fn call(self, args: Vec<Expr>) -> Expr {
        ScalarUDF::from(self).call(args)
    }
}

impl ScalarUDFImpl for Hidden {
    fn name(&self) -> &str {
        match self {
            Self::Unfolded => "unfolded",
            Self::Between => "between",
            Self::Coalesce => "coalesce",
        }
    }

    fn signature(&self) -> &Signature {
        static ANY: LazyLock<Signature> =
            LazyLock::new(|| Signature::variadic_any(Volatility::Immutable));
        &ANY
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        internal_err!("{} has a whole field for its result", self.name())
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        match self {
            Self::Unfolded => Ok(call.arg_fields[0].clone()),
            Self::Between => {
                let is_nullable = call.arg_fields.iter().any(|field| field.is_nullable());
                Ok(Field::new(self.name(), DataType::Boolean, is_nullable).into())
            }
            Self::Coalesce => coalesce().return_field_from_args(call),
        }
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        match self {
            Self::Unfolded => Ok(call.args[0].clone()),
            Self::Between => {
                let compare = |how, bound: usize| {
                    apply_cmp(how, &call.args[0], &call.args[bound])?.into_array(call.number_rows)
                };
                let (low, high) = (compare(Operator::GtEq, 1)?, compare(Operator::LtEq, 2)?);
                Ok(ColumnarValue::Array(Arc::new(and_kleene(low.as_boolean(), high.as_boolean())?)))
            }
            Self::Coalesce => coalesce().invoke_with_args(call),
        }
    }

    fn should_evaluate_const(&self, _: &[&ScalarValue]) -> bool {
        *self != Self::Unfolded
    }
}
