//! Random expression trees over a table with columns of every kind.

use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::TimeUnit::*;
use photic_expr::{Op, Scalar, TypedExpr};
use photic_kernels::Comparison;
use photic_reference::random::{Callee, list_type, pick, random_array};
use rand::RngExt;
use rand::rngs::StdRng;

/// Types that can meet in one operation.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Truth,
    Integer,
    Number,
    Text,
    Instant,
    Nested,
}

pub(crate) const KINDS: [Kind; 6] =
    [Kind::Truth, Kind::Integer, Kind::Number, Kind::Text, Kind::Instant, Kind::Nested];

fn random_type(rng: &mut StdRng, kind: Kind) -> DataType {
    let zoned = |zone: &str| Timestamp(Microsecond, Some(zone.into()));
    let options = match kind {
        Kind::Truth => vec![Boolean],
        Kind::Integer => vec![Int8, Int16, Int32, Int32, Int64, Int64, UInt8, UInt32, UInt64],
        Kind::Number => vec![
            Decimal128(15, 2),
            Decimal128(38, 4),
            Decimal128(5, 0),
            Decimal64(12, 3),
            Decimal32(7, 1),
            Float32,
            Float64,
        ],
        Kind::Text => vec![Utf8, Utf8View, LargeUtf8, Dictionary(Box::new(Int32), Box::new(Utf8))],
        Kind::Instant => vec![
            Date32,
            Date32,
            Timestamp(Second, None),
            Timestamp(Nanosecond, None),
            zoned("UTC"),
            zoned("Asia/Kolkata"),
        ],
        Kind::Nested => vec![list_type()],
    };
    pick(rng, &options)
}

/// Makes trees, and with them the types of the columns that they read.
pub(crate) struct Trees<'a> {
    pub rng: &'a mut StdRng,
    pub columns: Vec<DataType>,
    /// Earlier subtrees. Using them again makes shared subexpressions and repeated columns.
    made: Vec<(Kind, TypedExpr)>,
}

impl<'a> Trees<'a> {
    pub(crate) fn new(rng: &'a mut StdRng) -> Self {
        Self { rng, columns: Vec::new(), made: Vec::new() }
    }

    pub(crate) fn tree(&mut self, kind: Kind, depth: usize) -> TypedExpr {
        let earlier: Vec<_> =
            self.made.iter().filter(|(other, _)| *other == kind).cloned().collect();
        if !earlier.is_empty() && self.rng.random_bool(0.35) {
            return pick(self.rng, &earlier).1;
        }
        let call = depth.checked_sub(1).map(|depth| self.call(kind, depth));
        let tree = call.and_then(|(callee, args)| callee.of(args)).unwrap_or_else(|| {
            self.columns.push(random_type(self.rng, kind));
            TypedExpr::column(self.columns.len() - 1, self.columns.last().unwrap().clone())
        });
        self.made.push((kind, tree.clone()));
        tree
    }

    fn constants(&mut self, data_type: &DataType, count: usize) -> Vec<Scalar> {
        let array = random_array(self.rng, data_type, count);
        (0..count).map(|row| Scalar::from_array(&array, row).unwrap()).collect()
    }

    fn operand(&mut self, kind: Kind, depth: usize) -> TypedExpr {
        let kind =
            if kind == Kind::Number { pick(self.rng, &[kind, kind, Kind::Integer]) } else { kind };
        if self.rng.random_bool(0.3) {
            let data_type = random_type(self.rng, kind);
            return TypedExpr::literal(self.constants(&data_type, 1).remove(0));
        }
        let depth = self.rng.random_range(0..=depth);
        self.tree(kind, depth)
    }

    /// An operation that uses its first operand again, which is often too large to be written out.
    fn reusing_a_value(&mut self, kind: Kind, ordered: Kind, depth: usize) -> (Op, Vec<TypedExpr>) {
        let (op, kinds) = match (kind, self.rng.random()) {
            (Kind::Truth, true) => (Op::Between, vec![ordered; 3]),
            (_, true) => (Op::NullIf, vec![kind; 2]),
            _ => (Op::SimpleCase, vec![ordered, ordered, kind, ordered, kind, kind]),
        };
        let mut args: Vec<_> = kinds.into_iter().map(|kind| self.operand(kind, depth)).collect();
        let copies = vec![args[0].clone(); pick(self.rng, &[1, 16, 16])];
        args[0] = TypedExpr::call(Op::Coalesce, copies).unwrap();
        (op, args)
    }

    fn call(&mut self, kind: Kind, depth: usize) -> (Callee, Vec<TypedExpr>) {
        use Comparison::*;
        use Kind::*;
        let ordered = pick(self.rng, &KINDS[..5]);
        let comparison = Op::Compare(pick(self.rng, &[Eq, Eq, NotEq, Lt, LtEq, Gt, GtEq]));
        let target = random_type(self.rng, kind);
        let cast = pick(self.rng, &[Op::Cast(target.clone()), Op::TryCast(target)]).into();
        if self.rng.random_bool(0.15) {
            let (op, args) = self.reusing_a_value(kind, ordered, depth);
            return (op.into(), args);
        }
        if self.rng.random_bool(0.1) {
            return (Op::Try.into(), vec![self.tree(kind, depth + 1)]);
        }
        let choice = self.rng.random_range(0..12);
        let mut named = |names: &[&'static str]| Callee::from(pick(self.rng, names));
        let (callee, kinds) = match (kind, choice) {
            (_, 0) | (Nested, 2..8) => (Op::Case.into(), vec![Truth, kind, Truth, kind, kind]),
            (_, 1) | (Nested, _) => (Op::Coalesce.into(), vec![kind; 3]),
            (Truth, 2 | 3) => (comparison.into(), vec![ordered; 2]),
            (Truth, 4 | 5) => (pick(self.rng, &[Op::And, Op::Or]).into(), vec![Truth; 3]),
            (Truth, 6) => {
                let options = [
                    (Op::Not.into(), vec![Truth]),
                    (Op::IsNull.into(), vec![ordered]),
                    (Op::NotDistinct.into(), vec![ordered; 2]),
                ];
                pick(self.rng, &options)
            }
            (Truth, 7) => {
                let (value, count) = (self.tree(ordered, depth), pick(self.rng, &[0, 1, 3, 60]));
                let list = Op::InList(self.constants(value.data_type(), count).into());
                return (list.into(), vec![value]);
            }
            (Truth, 8 | 9) => {
                // Bounds and alternatives for one value, which fuse into ranges and lists.
                let value = self.tree(ordered, depth);
                let bounds =
                    self.constants(value.data_type(), 3).into_iter().map(TypedExpr::literal);
                let terms = bounds.filter_map(|bound| {
                    let op = Op::Compare(pick(self.rng, &[Eq, Eq, Lt, LtEq, Gt, GtEq]));
                    TypedExpr::call(op, vec![value.clone(), bound]).ok()
                });
                let terms = terms.collect();
                return (pick(self.rng, &[Op::And, Op::Or]).into(), terms);
            }
            (Truth, 10) => (named(&["starts_with", "ends_with", "contains"]), vec![Text; 2]),
            (Truth, _) => (named(&["like", "ilike"]), vec![Text; 2]),
            (Integer | Number, 2..7) => (named(&["+", "-", "*", "/", "%"]), vec![kind; 2]),
            (Integer | Number, 7) => (named(&["-", "abs"]), vec![kind]),
            (Integer, 8) => (named(&["length", "octet_length"]), vec![Text]),
            (Integer, 9) => {
                (named(&["year", "quarter", "month", "day", "dayofweek"]), vec![Instant])
            }
            (Integer, 10) => (named(&["dayofyear", "hour", "minute", "second"]), vec![Instant]),
            (Integer | Number, _) => {
                (cast, vec![pick(self.rng, &[Number, Number, Integer, Text, Truth])])
            }
            (Text, 2..6) => (named(&["upper", "lower"]), vec![Text]),
            (Text, 6..11) => (
                "substring".into(),
                [Text, Integer, Integer][..self.rng.random_range(2..=3)].to_vec(),
            ),
            (Text, _) => (cast, vec![pick(self.rng, &[Number, Text])]),
            (Instant, 2..7) => (cast, vec![Instant]),
            (Instant, _) => {
                let operator = named(&["+", "-"]);
                let (months, days, nanoseconds) =
                    pick(self.rng, &[(0, 90, 0), (13, -1, 0), (0, 1, 1500)]);
                let span = TypedExpr::literal(Scalar::interval(months, days, nanoseconds));
                return (operator, vec![self.tree(Instant, depth), span]);
            }
        };
        (callee, kinds.into_iter().map(|kind| self.operand(kind, depth)).collect())
    }
}
