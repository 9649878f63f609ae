//! A built-in function with one part changed, and the rest passed on.

use std::fmt::Debug;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef, TimeUnit};
use datafusion::common::config::ConfigOptions;
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::preimage::PreimageResult;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::type_coercion::functions::fields_with_udf;
use datafusion::logical_expr::{
    ColumnarValue, Documentation, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF,
    ScalarUDFImpl, Signature, TypeSignature,
};

/// What differs from the built-in function.
pub(crate) trait Override: Debug + Send + Sync + 'static {
    /// The argument that is to keep its unit, where the built-in would take it in nanoseconds.
    fn timestamp_argument(&self) -> Option<usize> {
        None
    }

    fn return_type(&self, _: &ScalarUDF, data_type: &DataType) -> DataType {
        data_type.clone()
    }

    /// Whether a call with these constants may be computed while the query is planned.
    fn folds(&self, _: &ScalarUDF, _: &[&ScalarValue]) -> bool {
        true
    }

    fn invoke(&self, builtin: &ScalarUDF, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        builtin.invoke_with_args(call)
    }
}

#[derive(Debug)]
pub(crate) struct Overridden {
    builtin: Arc<ScalarUDF>,
    signature: Signature,
    part: Arc<dyn Override>,
}

impl Overridden {
    pub(crate) fn udf(builtin: Arc<ScalarUDF>, part: impl Override) -> ScalarUDF {
        Self::wrap(builtin, Arc::new(part))
    }

    /// The function that `function` stands for: itself, unless it is overridden.
    pub(crate) fn builtin(function: &ScalarUDF) -> &ScalarUDF {
        function.inner().downcast_ref::<Self>().map_or(function, |it| &it.builtin)
    }

    fn wrap(builtin: Arc<ScalarUDF>, part: Arc<dyn Override>) -> ScalarUDF {
        let mut signature = builtin.signature().clone();
        if part.timestamp_argument().is_some() {
            signature.type_signature = TypeSignature::UserDefined;
        }
        Self { builtin, signature, part }.into()
    }
}

impl ScalarUDFImpl for Overridden {
    fn name(&self) -> &str {
        self.builtin.name()
    }

    fn aliases(&self) -> &[String] {
        self.builtin.aliases()
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn documentation(&self) -> Option<&Documentation> {
        self.builtin.documentation()
    }

    fn with_updated_config(&self, config: &ConfigOptions) -> Option<ScalarUDF> {
        Some(Self::wrap(
            self.builtin.inner().with_updated_config(config)?.into(),
            self.part.clone(),
        ))
    }

    fn coerce_types(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        use DataType::Timestamp;
        let Some(at) = self.part.timestamp_argument() else {
            return self.builtin.coerce_types(given);
        };
        let field = |data_type: &DataType| Arc::new(Field::new("", data_type.clone(), true));
        let fields = fields_with_udf(&given.iter().map(field).collect::<Vec<_>>(), &*self.builtin)?;
        let mut types: Vec<_> = fields.iter().map(|field| field.data_type().clone()).collect();
        if let Some(Timestamp(unit, _)) = types.get_mut(at) {
            *unit = if let Timestamp(own, _) = given[at] { own } else { TimeUnit::Microsecond };
        }
        Ok(types)
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(self.part.return_type(&self.builtin, &self.builtin.return_type(arguments)?))
    }

    fn return_field_from_args(&self, arguments: ReturnFieldArgs) -> Result<FieldRef> {
        let field = self.builtin.return_field_from_args(arguments)?;
        let data_type = self.part.return_type(&self.builtin, field.data_type());
        Ok(Arc::unwrap_or_clone(field).with_data_type(data_type).into())
    }

    fn is_strict(&self) -> bool {
        self.builtin.is_strict()
    }

    fn preimage(&self, args: &[Expr], of: &Expr, info: &SimplifyContext) -> Result<PreimageResult> {
        self.builtin.preimage(args, of, info)
    }

    fn should_evaluate_const(&self, args: &[&ScalarValue]) -> bool {
        self.builtin.should_evaluate_const(args) && self.part.folds(&self.builtin, args)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        self.part.invoke(&self.builtin, call)
    }
}

/// A session overrides each function in one way.
impl PartialEq for Overridden {
    fn eq(&self, other: &Self) -> bool {
        self.builtin == other.builtin
    }
}

impl Eq for Overridden {}

impl Hash for Overridden {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.builtin.hash(state);
    }
}
