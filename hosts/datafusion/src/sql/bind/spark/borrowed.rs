//! Syntax that the binder does not give to Spark's compiler of expressions as it is: that of
//! DataFusion, and `json:path`.

use datafusion::arrow::datatypes::{DataType, IntervalUnit};
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::{Expr as HostExpr, ExprSchemable, lit};
use datafusion::sql::sqlparser::ast::{
    self, AccessExpr, BinaryOperator, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Ident,
    Subscript, Value,
};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use photic_expr::parse_type;
use photic_sql::json_path;

use super::naming::function_name;
use crate::embed::error::invalid;
use crate::sql::syntax::build::{call, null, text};

/// Writes `node` in Spark's syntax, if it has the same meaning there.
pub(in crate::sql::bind) fn respell(node: &mut Expr) -> Result<()> {
    *node = match node {
        Expr::Array(list) => call("array", list.elem.drain(..)),
        Expr::Dictionary(fields) => {
            call("named_struct", fields.drain(..).flat_map(|it| [text(&it.key.value), *it.value]))
        }
        Expr::Map(map) => call("map", map.entries.drain(..).flat_map(|it| [*it.key, *it.value])),
        Expr::JsonAccess { value, path } => {
            let path = json_path(path).ok_or_else(|| {
                invalid("a step of a JSON path is not a name, a number or `*`; use get_json_object")
            })?;
            call(":", [(**value).clone(), text(&path)])
        }
        // The mean of one value, in the rows that have the other.
        Expr::Function(it)
            if let Some(at) =
                ["regr_avgy", "regr_avgx"].iter().position(|name| *name == function_name(it)) =>
        {
            let mut mean = it.clone();
            if let FunctionArguments::List(list) = &mut mean.args
                && let [
                    FunctionArg::Unnamed(FunctionArgExpr::Expr(y)),
                    FunctionArg::Unnamed(FunctionArgExpr::Expr(x)),
                ] = &list.args[..]
            {
                let pair = [y, x];
                let value = call("nvl2", [pair[1 - at].clone(), pair[at].clone(), null()]);
                (mean.name, list.args) =
                    (Ident::new("avg").into(), vec![FunctionArg::Unnamed(value.into())]);
            }
            Expr::Function(mean)
        }
        Expr::Function(it) if matches!(&it.args, FunctionArguments::List(list) if list.args.is_empty()) =>
        {
            match &*function_name(it) {
                // A query here is one of Spark's partitions.
                "spark_partition_id" => Expr::value(Value::Number("0".into(), false)),
                "monotonically_increasing_id" => Parser::new(&GenericDialect)
                    .try_with_sql("row_number() over () - 1L")?
                    .parse_expr()?,
                _ => return Ok(()),
            }
        }
        _ => return Ok(()),
    };
    Ok(())
}

/// The operands of `node`, if it has a meaning only in DataFusion, which is then to plan it.
pub(in crate::sql::bind) fn operands(node: &mut Expr) -> Option<Vec<&mut Expr>> {
    use BinaryOperator::*;
    Some(match node {
        Expr::AtTimeZone { timestamp, time_zone: _ } => vec![timestamp],
        Expr::SimilarTo { expr, pattern, .. } => vec![expr, pattern],
        Expr::AnyOp { left, right, .. }
        | Expr::AllOp { left, right, .. }
        | Expr::BinaryOp {
            left,
            op:
                PGRegexMatch | PGRegexIMatch | PGRegexNotMatch | PGRegexNotIMatch | AtArrow | ArrowAt
                | PGOverlap,
            right,
        } => {
            vec![left, right]
        }
        Expr::CompoundFieldAccess { root, access_chain } => match &mut access_chain[..] {
            [AccessExpr::Subscript(Subscript::Slice { lower_bound, upper_bound, stride })] => {
                [&mut **root]
                    .into_iter()
                    .chain(lower_bound)
                    .chain(upper_bound)
                    .chain(stride)
                    .collect()
            }
            _ => return None,
        },
        Expr::Cast { expr, data_type, .. } => {
            *data_type = type_of_the_host(data_type)?;
            vec![expr]
        }
        Expr::TypedString(constant) => {
            constant.data_type = type_of_the_host(&constant.data_type)?;
            Vec::new()
        }
        _ => return None,
    })
}

/// None unless it is one that Spark lacks, and that has a place in a result.
fn type_of_the_host(written: &ast::DataType) -> Option<ast::DataType> {
    use ast::DataType::*;
    let text = written.to_string();
    parse_type(&text, &DataType::Null).err()?;
    let mut parser = Parser::new(&GenericDialect).try_with_sql(&text).ok()?;
    let parsed =
        parser.parse_data_type().ok().filter(|_| *parser.peek_token_ref() == Token::EOF)?;
    let is_unsigned = text.to_lowercase().ends_with("unsigned");
    let is_known = matches!(
        parsed,
        Timestamp(..) | Int2(_) | Int4(_) | Int8(_) | Float4 | Float8 | Bytea | Interval { .. }
    );
    (is_known || is_unsigned).then_some(parsed)
}

/// DataFusion's functions take a length of time as an interval, where Spark's is a duration.
pub(in crate::sql::bind) fn as_interval(value: HostExpr, schema: &DFSchema) -> Result<HostExpr> {
    let interval = DataType::Interval(IntervalUnit::MonthDayNano);
    match value {
        HostExpr::Literal(it, _) if matches!(it.data_type(), DataType::Duration(_)) => {
            Ok(lit(it.cast_to(&interval)?))
        }
        _ if matches!(value.get_type(schema)?, DataType::Duration(_)) => {
            value.cast_to(&interval, schema)
        }
        _ => Ok(value),
    }
}
