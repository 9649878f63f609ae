//! A function of Photic's registry as one of DataFusion's, so that it can plan and fold a call.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{Result, ScalarValue, internal_err};
use datafusion::logical_expr::{
    ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility,
};
use photic_expr::{Binder, Definition, Dialect, Error, Evaluator, Param, Scalar, TypedExpr};
use photic_kernels::context::Context;
use photic_kernels::vector::{Batch, Vector};

use super::error::to_host;

/// Whether a subquery's count of rows is one. More is an error.
pub(crate) const SINGLE_ROW: &str = "single_row";

static DIALECT: LazyLock<Dialect> = LazyLock::new(|| {
    let single_row = Definition::named(SINGLE_ROW, "")
        .takes([("count", Param::Integer)])
        .returns(DataType::Boolean);
    Dialect::datafusion().with_function(single_row.by_row(|count: i64| {
        let cause = "a subquery that is used as a value gave more than one row";
        let several = || Error::InvalidValue(format!("{cause}; aggregate it, or add LIMIT 1"));
        if count > 1 { Err(several()) } else { Ok(count == 1) }
    }))
});

pub(super) static ANY_ARGUMENTS: LazyLock<Signature> =
    LazyLock::new(|| Signature::variadic_any(Volatility::Immutable));

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct RegistryFunction(&'static str);

impl RegistryFunction {
    pub(crate) fn udf(name: &'static str) -> ScalarUDF {
        Self(name).into()
    }

    pub(crate) fn of(function: &ScalarUDF) -> Option<&Self> {
        function.inner().downcast_ref()
    }

    pub(crate) fn bind(&self, args: Vec<TypedExpr>) -> photic_kernels::Result<TypedExpr> {
        DIALECT.call(self.0, args)
    }

    /// A call over a column for each field that is not a constant.
    fn over(&self, fields: &[FieldRef], constants: &[Option<&ScalarValue>]) -> Result<TypedExpr> {
        let argument =
            |(at, (field, constant)): (usize, (&FieldRef, &Option<&ScalarValue>))| match constant {
                Some(value) => Scalar::from_array(&value.to_array()?, 0)
                    .map(TypedExpr::literal)
                    .map_err(to_host),
                None => Ok(TypedExpr::column(at, field.data_type().clone())),
            };
        self.bind(fields.iter().zip(constants).enumerate().map(argument).collect::<Result<_>>()?)
            .map_err(to_host)
    }
}

impl ScalarUDFImpl for RegistryFunction {
    fn name(&self) -> &str {
        self.0
    }

    fn signature(&self) -> &Signature {
        &ANY_ARGUMENTS
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        internal_err!("{} has a whole field for its result", self.0)
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        let result = self.over(call.arg_fields, call.scalar_arguments)?;
        Ok(Arc::new(Field::new(self.0, result.data_type().clone(), true)))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let constants = call
            .args
            .iter()
            .map(|arg| if let ColumnarValue::Scalar(it) = arg { Some(it) } else { None });
        let expr = self.over(&call.arg_fields, &Vec::from_iter(constants))?;
        let arrays = call
            .args
            .iter()
            .map(|arg| arg.to_array(call.number_rows))
            .collect::<Result<Vec<_>>>()?;
        let (cx, mut out) = (Context::default(), Vec::new());
        let mut evaluate = || {
            let columns =
                arrays.iter().map(|array| Vector::import(&cx, array)).collect::<Result<_, _>>()?;
            let batch = Batch { columns, len: call.number_rows, selection: None };
            Evaluator::new(std::slice::from_ref(&expr))?.evaluate(&cx, &batch, &mut out)?;
            out[0].flatten(&cx)?.export(&cx, call.return_field.data_type())
        };
        evaluate().map(ColumnarValue::Array).map_err(to_host)
    }
}
