//! Checks the arguments of each operation, and gives the type of its result.
//!
//! Result types are DataFusion's, so that a plan has one schema whichever engine runs it.

use arrow::array::timezone::Tz;
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{
    DECIMAL32_MAX_PRECISION, DECIMAL64_MAX_PRECISION, DECIMAL128_MAX_PRECISION,
};

use crate::coerce::{common_of, digits, plain, power_of_ten, units_per_day};
use crate::comparisons::{between, comparable, in_list, null_if, simple_case};
use crate::{Arithmetic, Op, Scalar, TypedExpr};
use crate::{Error, Result};
use photic_kernels::vector::Layout;

/// The deepest tree, in nodes. Trees are walked by recursion, on stacks that may be only 2 MiB.
pub(crate) const MAX_DEPTH: usize = 256;

/// The digits that a decimal quotient has after the point, beyond its dividend's. Arrow's choice.
const QUOTIENT_DIGITS: i32 = 4;

impl TypedExpr {
    /// Applies `op` to `args`, casting them as it needs.
    ///
    /// Fails with [`Error::InvalidPlan`] if the call makes no sense, and with
    /// [`Error::Unsupported`] if it does but Photic cannot run it.
    pub fn call(op: Op, args: Vec<Self>) -> Result<Self> {
        check_arity(&op, args.len())?;
        if args.iter().any(|arg| arg.depth() >= MAX_DEPTH) {
            return Err(too_deep());
        }
        args.iter().try_for_each(|arg| check_nesting(arg.data_type()))?;
        let (args, data_type) = match &op {
            Op::Column(_) | Op::Parameter(_) => {
                return Err(Error::Internal(format!("{op:?} was built without its type")));
            }
            Op::Literal(value) => return Ok(Self::literal(value.clone())),
            Op::Cast(to) | Op::TryCast(to) => return args[0].clone().convert(op.clone(), to),
            Op::InList(list) => return in_list(&args[0], list),
            Op::Between => return between(args),
            Op::NullIf => return null_if(args),
            Op::SimpleCase => return simple_case(args),
            Op::Compare(_) | Op::NotDistinct => (comparable(args)?, Boolean),
            Op::And | Op::Or => {
                let terms = each(args, boolean)?;
                let joined = if op == Op::And { Self::all(terms) } else { Self::any(terms) };
                return Ok(joined.expect("the arity was checked"));
            }
            Op::Not => (each(args, boolean)?, Boolean),
            Op::IsNull => (args, Boolean),
            Op::Arithmetic(operator) => arithmetic(*operator, args)?,
            Op::Negate | Op::Abs => {
                let data_type = plain(args[0].data_type()).clone();
                check_numeric(&data_type)?;
                (args, data_type)
            }
            Op::Case => case(args, boolean)?,
            Op::Coalesce => with_first_type(Self::unify(args)?),
            Op::Like { .. } => (each(args, text)?, Boolean),
            Op::Upper | Op::Lower => with_first_type(each(args, text)?),
            Op::Length | Op::ByteLength => {
                let is_binary = Layout::of(args[0].data_type()) == Layout::Bytes;
                let args = if is_binary && op == Op::ByteLength { args } else { each(args, text)? };
                let is_large = matches!(plain(args[0].data_type()), LargeUtf8 | LargeBinary);
                (args, if is_large { Int64 } else { Int32 })
            }
            Op::Substring => {
                let args = args.into_iter().enumerate();
                let args = args.map(|(at, arg)| if at == 0 { text(arg) } else { integer(arg) });
                with_first_type(args.collect::<Result<_>>()?)
            }
            Op::DatePart(_) => (each(args, instant)?, Int32),
            Op::Function(function) => {
                let types: Vec<_> = args.iter().map(|arg| arg.data_type().clone()).collect();
                (args, function.return_type(&types)?)
            }
        };
        Ok(Self::new(op, args, data_type))
    }
}

/// Refuses a type that Arrow, which walks types by recursion, could overflow a worker's stack on.
pub fn check_nesting(data_type: &DataType) -> Result<()> {
    fn is_within(data_type: &DataType, levels: usize) -> bool {
        let fits = |inner: &DataType| levels > 0 && is_within(inner, levels - 1);
        match data_type {
            List(item) | LargeList(item) | ListView(item) | LargeListView(item) => {
                fits(item.data_type())
            }
            FixedSizeList(item, _) | Map(item, _) | RunEndEncoded(_, item) => {
                fits(item.data_type())
            }
            Struct(fields) => fields.iter().all(|field| fits(field.data_type())),
            Union(fields, _) => fields.iter().all(|(_, field)| fits(field.data_type())),
            Dictionary(_, values) => fits(values),
            _ => true,
        }
    }
    const MAX_NESTING: usize = 100;
    if is_within(data_type, MAX_NESTING) {
        return Ok(());
    }
    Err(Error::Unsupported(format!("a type is nested over {MAX_NESTING} deep; flatten it")))
}

pub(crate) fn too_deep() -> Error {
    Error::Unsupported(format!(
        "an expression is nested over {MAX_DEPTH} deep; compute part of it in an earlier step"
    ))
}

fn check_arity(op: &Op, count: usize) -> Result<()> {
    let fits = match op {
        Op::Column(_) | Op::Literal(_) | Op::Parameter(_) => count == 0,
        Op::Compare(_) | Op::NotDistinct | Op::Arithmetic(_) | Op::Like { .. } => count == 2,
        Op::And | Op::Or | Op::Coalesce => count > 0,
        Op::Case => count > 1,
        Op::SimpleCase => count > 2,
        Op::NullIf => count == 2,
        Op::Between => count == 3,
        Op::Substring => count == 2 || count == 3,
        Op::Function(_) => true,
        _ => count == 1,
    };
    fits.then_some(()).ok_or_else(|| {
        Error::InvalidPlan(format!("{op:?} cannot take {count} arguments; check the call"))
    })
}

fn each(args: Vec<TypedExpr>, check: fn(TypedExpr) -> Result<TypedExpr>) -> Result<Vec<TypedExpr>> {
    args.into_iter().map(check).collect()
}

fn with_first_type(args: Vec<TypedExpr>) -> (Vec<TypedExpr>, DataType) {
    let data_type = plain(args[0].data_type()).clone();
    (args, data_type)
}

/// `arg` if its type passes `test`. An untyped NULL becomes an `example`.
fn expect(
    arg: TypedExpr,
    wanted: &str,
    example: &DataType,
    test: impl Fn(&DataType) -> bool,
) -> Result<TypedExpr> {
    match plain(arg.data_type()) {
        Null => arg.cast(example),
        found if test(found) => Ok(arg),
        found => Err(Error::InvalidPlan(format!("expected {wanted} but found {found}; cast it"))),
    }
}

fn boolean(arg: TypedExpr) -> Result<TypedExpr> {
    expect(arg, "a boolean", &Boolean, |found| *found == Boolean)?.cast(&Boolean)
}

fn text(arg: TypedExpr) -> Result<TypedExpr> {
    expect(arg, "a string", &Utf8, DataType::is_string)
}

fn integer(arg: TypedExpr) -> Result<TypedExpr> {
    expect(arg, "an integer", &Int64, DataType::is_integer)?.cast(&Int64)
}

fn instant(arg: TypedExpr) -> Result<TypedExpr> {
    if let Timestamp(_, Some(zone)) = plain(arg.data_type()) {
        zone.parse::<Tz>()?;
    }
    if matches!(plain(arg.data_type()), Time32(_) | Time64(_) | Interval(_) | Duration(_)) {
        return Err(unsupported("date parts", arg.data_type()));
    }
    expect(arg, "a date or timestamp", &Date32, |found| units_per_day(found).is_some())
}

pub(crate) fn unsupported(what: &str, data_type: &DataType) -> Error {
    Error::Unsupported(format!("{what} of {data_type} are not supported; cast to a simpler type"))
}

fn check_numeric(data_type: &DataType) -> Result<()> {
    match data_type {
        Float32 | Float64 => Ok(()),
        _ if digits(data_type).is_some() => Ok(()),
        _ if data_type.is_numeric() || data_type.is_temporal() || data_type.is_null() => {
            Err(unsupported("such calculations", data_type))
        }
        _ => Err(Error::InvalidPlan(format!("expected a number but found {data_type}; cast it"))),
    }
}

/// The branches of a CASE, with each `when` passed through `test`.
pub(crate) fn case(
    mut args: Vec<TypedExpr>,
    test: fn(TypedExpr) -> Result<TypedExpr>,
) -> Result<(Vec<TypedExpr>, DataType)> {
    if args.len().is_multiple_of(2) {
        args.push(TypedExpr::literal(Scalar::null(Null)));
    }
    let last = args.len() - 1;
    let is_result = |at: usize| at % 2 == 1 || at == last;
    let common = common_of((0..=last).filter(|&at| is_result(at)).map(|at| args[at].data_type()))?;
    let args = args.into_iter().enumerate();
    let args = args.map(|(at, arg)| if is_result(at) { arg.cast(&common) } else { test(arg) });
    Ok((args.collect::<Result<_>>()?, common))
}

fn arithmetic(
    operator: Arithmetic,
    mut args: Vec<TypedExpr>,
) -> Result<(Vec<TypedExpr>, DataType)> {
    use Arithmetic::{Add, Subtract};
    if operator == Add && units_per_day(args[1].data_type()).is_some() {
        args.swap(0, 1);
    }
    let [left, right] = [0, 1].map(|at| plain(args[at].data_type()).clone());
    match (&left, operator, &right) {
        (Date32, Subtract, Date32) => return Ok((args, Int64)),
        (Date32, Add | Subtract, days) if days.is_integer() => return Ok((args, Date32)),
        (Date32 | Date64 | Timestamp(..), Add | Subtract, Interval(_)) => return Ok((args, left)),
        (Timestamp(unit, _), Subtract, Timestamp(..)) if left == right => {
            return Ok((args, Duration(*unit)));
        }
        (Timestamp(a, _), Add | Subtract, Duration(b)) if a == b => return Ok((args, left)),
        (Null, _, other) | (other, _, Null) => check_numeric(other)?,
        // Text is the clearer mistake to report, as in a date plus a string.
        _ if right.is_string() => check_numeric(&right)?,
        _ => check_numeric(&left).and(check_numeric(&right))?,
    }
    match digits(&left).zip(digits(&right)) {
        Some((a, b)) if left.is_decimal() || right.is_decimal() => {
            let data_type = decimal_result(operator, [&left, &right], a, b)?;
            let as_decimal = |(arg, (precision, _)): (TypedExpr, (i32, i32))| {
                let is_integer = plain(arg.data_type()).is_integer();
                if is_integer { arg.cast(&Decimal128(precision as u8, 0)) } else { Ok(arg) }
            };
            Ok((args.into_iter().zip([a, b]).map(as_decimal).collect::<Result<_>>()?, data_type))
        }
        _ => match TypedExpr::unify(args)? {
            args if args[0].data_type().is_decimal() => arithmetic(operator, args),
            args => Ok(with_first_type(args)),
        },
    }
}

/// Hive's rules, as Arrow applies them.
fn decimal_result(
    operator: Arithmetic,
    types: [&DataType; 2],
    (p1, s1): (i32, i32),
    (p2, s2): (i32, i32),
) -> Result<DataType> {
    let (decimal, most): (fn(u8, i8) -> DataType, _) = match types {
        [Decimal32(..), Decimal32(..)] => (Decimal32, DECIMAL32_MAX_PRECISION),
        [Decimal64(..), Decimal64(..)] => (Decimal64, DECIMAL64_MAX_PRECISION),
        _ => (Decimal128, DECIMAL128_MAX_PRECISION),
    };
    let (most, finer) = (i32::from(most), s1.max(s2));
    let (precision, scale) = match operator {
        Arithmetic::Add | Arithmetic::Subtract => (finer + (p1 - s1).max(p2 - s2) + 1, finer),
        Arithmetic::Multiply => (p1 + p2 + 1, s1 + s2),
        Arithmetic::Remainder => (finer + (p1 - s1).min(p2 - s2), finer),
        Arithmetic::Divide => {
            let scale = (s1 + QUOTIENT_DIGITS).min(most);
            ((p1 - s1 + s2 + scale).max(scale), scale)
        }
    };
    let shifts = operand_shifts(operator, s1, s2, scale);
    if scale.abs() > most || shifts.into_iter().any(|shift| power_of_ten(shift).is_none()) {
        return Err(Error::Unsupported(format!(
            "{} {operator} {} needs over {most} digits of scale; cast to a smaller scale first",
            types[0], types[1]
        )));
    }
    Ok(decimal(precision.clamp(1, most) as u8, scale as i8))
}

/// The powers of ten by which operands of scales `s1` and `s2` are multiplied, so that integer
/// arithmetic on them gives a result of scale `scale`.
pub(crate) fn operand_shifts(operator: Arithmetic, s1: i32, s2: i32, scale: i32) -> [i32; 2] {
    match operator {
        Arithmetic::Multiply => [0, 0],
        Arithmetic::Divide => [(scale - s1 + s2).max(0), (s1 - s2 - scale).max(0)],
        _ => [scale - s1, scale - s2],
    }
}
