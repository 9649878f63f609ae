//! Expressions over a plan's columns. A method gives None if Photic refuses the types it chose.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, IntervalMonthDayNanoArray, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, IntervalMonthDayNano};
use photic_expr::{Arithmetic, Comparison, DatePart, Op, Scalar, ScalarFunction, TypedExpr};
use photic_operators::Result;
use photic_plan::Plan;
use photic_reference::random::Callee;

use super::{Generator, plain};

/// A family of types that can be compared with one another.
#[derive(Clone, Debug, PartialEq)]
enum Family {
    Number,
    Text,
    Only(DataType),
}

impl Family {
    fn of(data_type: &DataType) -> Self {
        match plain(data_type) {
            number if number.is_numeric() => Self::Number,
            DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => Self::Text,
            other => Self::Only(other.clone()),
        }
    }
}

/// A caller's function that returns its argument, which therefore has to reach Arrow and return.
#[derive(Debug)]
struct Identity;

impl ScalarFunction for Identity {
    fn name(&self) -> &str {
        "identity"
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(plain(&arguments[0]).clone())
    }

    fn invoke(&self, arguments: &[ArrayRef], _rows: usize) -> Result<ArrayRef> {
        Ok(cast(&arguments[0], plain(arguments[0].data_type()))?)
    }
}

fn call<const N: usize>(callee: impl Into<Callee>, args: [TypedExpr; N]) -> Option<TypedExpr> {
    callee.into().of(args)
}

fn literal(array: &dyn arrow::array::Array) -> TypedExpr {
    TypedExpr::literal(Scalar::from_array(array, 0).unwrap())
}

fn integer(value: i64) -> TypedExpr {
    literal(&Int64Array::from(vec![value]))
}

impl Generator {
    /// A column of `input` that is not nested.
    pub(super) fn flat_column(&mut self, input: &Plan) -> Option<TypedExpr> {
        self.column_where(input, |data_type| !plain(data_type).is_nested())
    }

    fn column_where(
        &mut self,
        input: &Plan,
        test: impl Fn(&DataType) -> bool,
    ) -> Option<TypedExpr> {
        let columns: Vec<_> = (0..input.width()).filter(|&c| test(input.data_type(c))).collect();
        self.try_pick(&columns).map(|column| input.column(column))
    }

    /// An expression of any flat type, with up to `depth` levels of calls.
    pub(crate) fn expr(&mut self, input: &Plan, depth: usize) -> Option<TypedExpr> {
        let family = match self.below(8) {
            _ if depth == 0 => return self.flat_column(input),
            0 => Family::Number,
            1 | 2 => return self.condition(input, depth),
            _ => Family::of(self.flat_column(input)?.data_type()),
        };
        self.member(&family, input, depth)
    }

    /// A boolean expression.
    pub(crate) fn condition(&mut self, input: &Plan, depth: usize) -> Option<TypedExpr> {
        let below = self.below(depth.max(1));
        if depth > 1 && self.chance(0.6) {
            let op = self.pick(&[Op::And, Op::And, Op::Or, Op::Or, Op::Not]);
            let count = if op == Op::Not { 1 } else { self.pick(&[2, 2, 3]) };
            let terms = (0..count).map(|_| self.condition(input, depth - 1));
            return TypedExpr::call(op, terms.collect::<Option<_>>()?).ok();
        }
        let value = self.expr(input, below)?;
        let family = Family::of(value.data_type());
        match self.below(12) {
            0 => call(Op::IsNull, [value]),
            1 => call(Op::Not, [call(Op::IsNull, [value])?]),
            2 => call(Op::NotDistinct, [value.clone(), self.partner(&value, input, below)?]),
            3 | 4 => {
                let length = self.pick(&[1, 2, 3, 9, 40]);
                let list = (0..length).map(|_| self.constant(value.data_type())).collect();
                call(Op::InList(list), [value])
            }
            5 => {
                let mut bound = |comparison| {
                    let bound = TypedExpr::literal(self.constant(value.data_type()));
                    call(Op::Compare(comparison), [value.clone(), bound])
                };
                call(Op::And, [bound(Comparison::GtEq)?, bound(Comparison::LtEq)?])
            }
            6..9 if family == Family::Text => {
                let pattern = match self.chance(0.85) {
                    true => self.pattern(value.data_type()),
                    false => self.leaf(&family, input),
                };
                call(self.pick(&["like", "like", "ilike"]), [value, pattern])
            }
            6..9 if value.data_type() == &DataType::Boolean => Some(value),
            _ => {
                let other = self.partner(&value, input, below)?;
                let args = if self.chance(0.8) { [value, other] } else { [other, value] };
                call(self.comparison(), args)
            }
        }
    }

    pub(super) fn comparison(&mut self) -> Op {
        use Comparison::*;
        Op::Compare(self.pick(&[Eq, NotEq, Lt, LtEq, Gt, GtEq]))
    }

    /// Something to compare or combine with `value`.
    fn partner(&mut self, value: &TypedExpr, input: &Plan, depth: usize) -> Option<TypedExpr> {
        if self.chance(0.5) {
            return Some(TypedExpr::literal(self.constant(value.data_type())));
        }
        self.member(&Family::of(value.data_type()), input, depth)
    }

    fn member(&mut self, family: &Family, input: &Plan, depth: usize) -> Option<TypedExpr> {
        let Some(below) = depth.checked_sub(1) else { return Some(self.leaf(family, input)) };
        let first_depth = self.below(depth);
        let first = self.member(family, input, first_depth)?;
        match (self.below(10), family) {
            (0 | 1, _) => {
                let mut args = vec![self.condition(input, below)?, first.clone()];
                if self.chance(0.3) {
                    args.extend([self.condition(input, 1)?, self.partner(&first, input, below)?]);
                }
                args.push(self.partner(&first, input, below)?);
                TypedExpr::call(Op::Case, args).ok()
            }
            (2, _) => call(Op::Coalesce, [first.clone(), self.partner(&first, input, below)?]),
            (3, _) if self.chance(0.3) => TypedExpr::udf(Arc::new(Identity), vec![first]).ok(),
            (3, _) if self.chance(0.3) => call(Op::Try, [first]),
            (3 | 4, _) => self.cast_into(family, input, below),
            (_, Family::Number) => self.number(first, input, below),
            (_, Family::Text) => self.text(first, input),
            (_, Family::Only(DataType::Date32 | DataType::Timestamp(..))) => {
                let (months, days) = (self.pick(&[0, 0, 1, -13]), self.pick(&[0, 1, 90, -400]));
                let interval = vec![IntervalMonthDayNano::new(months, days, 0)];
                let op = self.pick(&[Arithmetic::Add, Arithmetic::Subtract]);
                call(op.symbol(), [first, literal(&IntervalMonthDayNanoArray::from(interval))])
            }
            _ => Some(first),
        }
    }

    fn number(&mut self, first: TypedExpr, input: &Plan, depth: usize) -> Option<TypedExpr> {
        use Arithmetic::*;
        use DatePart::*;
        let text = self.column_where(input, |t| Family::of(t) == Family::Text);
        let time = self.column_where(input, |t| plain(t).is_temporal());
        match (self.below(10), text, time) {
            (0, ..) => call("-", [first]),
            (1, ..) => call("abs", [first]),
            (2..5, Some(text), _) => call(self.pick(&["length", "octet_length"]), [text]),
            (2..7, _, Some(time)) => {
                let parts = [Year, Quarter, Month, Day, DayOfWeek, DayOfYear, Hour, Minute, Second];
                call(self.pick(&parts).function_name(), [time])
            }
            _ => {
                let op = self.pick(&[Add, Subtract, Multiply, Divide, Remainder]);
                let second = match self.chance(0.2) {
                    true => integer(self.pick(&[-1, 1, 2, 7, 100])),
                    false => self.partner(&first, input, depth)?,
                };
                let args = if self.chance(0.8) { [first, second] } else { [second, first] };
                let result = call(op.symbol(), args)?;
                let exposes_zeros = op == Divide && result.data_type().is_floating();
                (self.may_expose_zeros || !exposes_zeros).then_some(result)
            }
        }
    }

    fn text(&mut self, first: TypedExpr, input: &Plan) -> Option<TypedExpr> {
        let mut position = |choices: &[i64]| {
            let column = self.column_where(input, |t| plain(t).is_signed_integer());
            column.filter(|_| self.chance(0.2)).unwrap_or_else(|| integer(self.pick(choices)))
        };
        let (start, count) = (position(&[-2, 0, 1, 1, 2, 5, 13]), position(&[0, 1, 2, 4, 12, 13]));
        match self.below(5) {
            0 => call("upper", [first]),
            1 => call("lower", [first]),
            2 => call("substring", [first, start]),
            _ => call("substring", [first, start, count]),
        }
    }

    fn cast_into(&mut self, family: &Family, input: &Plan, depth: usize) -> Option<TypedExpr> {
        let (value, target) = (self.expr(input, depth)?, self.type_in(family));
        let exposes_zeros = plain(value.data_type()).is_floating() && !target.is_numeric();
        let op = if self.chance(0.5) { Op::Cast(target) } else { Op::TryCast(target) };
        call(op, [value]).filter(|_| self.may_expose_zeros || !exposes_zeros)
    }

    fn type_in(&mut self, family: &Family) -> DataType {
        if let Family::Only(data_type) = family {
            return data_type.clone();
        }
        std::iter::repeat_with(|| self.flat_type()).find(|t| Family::of(t) == *family).unwrap()
    }

    fn leaf(&mut self, family: &Family, input: &Plan) -> TypedExpr {
        let parameter =
            self.parameter.as_ref().map(|(id, value)| (*id, value.data_type(0).clone()));
        if let Some((id, data_type)) = parameter
            && Family::of(&data_type) == *family
            && self.chance(0.6)
        {
            return TypedExpr::parameter(id, data_type);
        }
        let column = self.column_where(input, |data_type| Family::of(data_type) == *family);
        column.filter(|_| self.chance(0.95)).unwrap_or_else(|| {
            let data_type = self.type_in(family);
            TypedExpr::literal(self.constant(&data_type))
        })
    }

    fn constant(&mut self, data_type: &DataType) -> Scalar {
        let data_type = plain(data_type);
        if self.chance(0.03) {
            return Scalar::null(data_type.clone());
        }
        let domain = self.domain(data_type);
        Scalar::from_array(&domain, self.below(domain.len())).unwrap()
    }

    /// A LIKE pattern made by cutting holes in a string that the column may hold.
    fn pattern(&mut self, data_type: &DataType) -> TypedExpr {
        let domain = self.domain(plain(data_type));
        let string = cast(&domain.slice(self.below(domain.len()), 1), &DataType::Utf8).unwrap();
        let chars: Vec<_> = string.as_string::<i32>().value(0).chars().collect();
        let (mut pattern, mut position) = (String::new(), 0);
        let (any_run, any_one) = (self.pick(&[0.0, 0.1, 0.4]), self.pick(&[0.0, 0.0, 0.2]));
        let mut holes = 0;
        while position <= chars.len() {
            let at_end = position == 0 || position == chars.len();
            if holes < 4 && self.chance(if at_end { 0.5 } else { any_run }) {
                pattern.push('%');
                position += self.below(chars.len() - position + 1);
                holes += 1;
            }
            match chars.get(position) {
                Some(_) if self.chance(any_one) => pattern.push('_'),
                Some(&special @ ('%' | '_' | '\\')) => pattern.extend(['\\', special]),
                other => pattern.extend(other),
            }
            position += 1;
        }
        literal(&StringArray::from(vec![pattern]))
    }
}
