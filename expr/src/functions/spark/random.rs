//! Random values. With a seed, they are those that Spark gives the rows of its first partition, in
//! whichever order the rows are computed here.

use std::sync::{Arc, Mutex, PoisonError};

use arrow::datatypes::DataType::{self, *};
use photic_kernels::vector::{Flat, Values};
use photic_kernels::{Error, Result};
use rand::seq::SliceRandom;

use super::hashes::murmur3;
use crate::compute::collections::{Collections, Picks};
use crate::function::{Invocation, Kernel, TextWriter};
use crate::functions::family::Family;
use crate::op::Op;
use crate::registry::Param::{self, Any, Integer, Long, Number};
use crate::registry::{Binder, Definition, Only};
use crate::typed::{TypedExpr, call_site};
use crate::types::plain;

pub(in crate::functions) fn define(family: &mut Family<'_>) {
    let start = |name, summary| {
        Definition::named(name, summary)
            .takes([("seed", Long)])
            .optional(1)
            .only(["seed"], Only::INT_OR_BIGINT)
    };
    family.spark(
        start("rand", "A random number from 0 up to 1.")
            .aliases(["random"])
            .expands(|binder, seed| doubles(binder, "rand", &seed, Generator::double)),
    );
    family.spark(
        start("randn", "A random number of the standard normal distribution.")
            .expands(|binder, seed| doubles(binder, "randn", &seed, Generator::gaussian)),
    );
    family.spark(
        Definition::named("uniform", "A random number from `least` up to `limit`, in their type.")
            .takes([("least", Number), ("limit", Number), ("seed", Long)])
            .only(["least", "limit"], Only::NUMBER)
            .only(["seed"], Only::INT_OR_BIGINT)
            .optional(1)
            .expands(|binder, mut args| {
                let share = binder.call("rand", args.split_off(2))?;
                let to = plain(binder.unify(args.clone())?[0].data_type()).clone();
                let (least, limit) = (
                    binder.cast(args[0].clone(), &Float64)?,
                    binder.cast(args[1].clone(), &Float64)?,
                );
                let width = binder.call("-", vec![limit, least.clone()])?;
                binder.cast(
                    binder.call("+", vec![least, binder.call("*", vec![width, share])?])?,
                    &to,
                )
            }),
    );
    family.spark(
        Definition::named("randstr", "`length` random letters and digits.")
            .takes([("length", Integer), ("seed", Long)])
            .only(["seed"], Only::INT_OR_BIGINT)
            .optional(1)
            .expands(|binder, mut args| {
                let seed = args.split_off(1);
                args[0] = binder
                    .apply(Op::Coalesce, vec![args[0].clone(), TypedExpr::literal(0_i64.into())])?;
                seeded(binder, "randstr", args, &seed, Utf8, |call, generator| {
                    let first = call.row(0);
                    TextWriter::each_row(call, |out, row| {
                        generator.text(out, first.at(row).long(0))
                    })
                })
            }),
    );
    family.spark(
        Definition::named("uuid", "A random UUID, as text.")
            .returns(Utf8)
            .volatile()
            .text_of_rows(|out, _| write!(out, "{}", uuid::Uuid::new_v4())),
    );
    family.spark(
        Definition::named("shuffle", "The items in a random order.")
            .takes([("array", Param::List)])
            .volatile()
            .kernel(|site| {
                let result = site.result.clone();
                Ok(Kernel::new(move |call| {
                    let arrays = Collections::of(call, 0)?;
                    Picks::each_row(call, &result, &[&arrays.columns], |picks, row| {
                        let mut items = Vec::from_iter(arrays.items(row));
                        items.shuffle(&mut rand::rng());
                        picks.extend(0, items);
                        Ok(true)
                    })
                }))
            }),
    );
}

fn doubles(
    binder: &dyn Binder,
    name: &str,
    seed: &[TypedExpr],
    next: fn(&mut Generator) -> f64,
) -> Result<TypedExpr> {
    seeded(binder, name, Vec::new(), seed, Float64, move |call, generator| {
        let mut doubles = call.cx.draft(call.len);
        doubles.fill_with(|| next(generator));
        Ok(Values::F64(doubles.freeze()).into())
    })
}

/// A call that has a generator of its own, which all of its workers share.
fn seeded(
    binder: &dyn Binder,
    name: &str,
    args: Vec<TypedExpr>,
    seed: &[TypedExpr],
    result: DataType,
    work: impl Fn(&mut Invocation<'_>, &mut Generator) -> Result<Flat> + Copy + Send + Sync + 'static,
) -> Result<TypedExpr> {
    let seed = match call_site(seed, &Null).args.first() {
        Some(seed) if seed.constant.is_some_and(|it| it.is_null()) => 0,
        Some(seed) => seed.required_integer("a seed")? as i64,
        None => rand::random(),
    };
    let generator = Arc::new(Mutex::new(Generator::new(seed)));
    let start = Definition::named(name, "").takes([("argument", Any)]).optional(1);
    let function = start.returns(result).volatile().kernel(move |_| {
        let generator = generator.clone();
        Ok(Kernel::new(move |call| {
            work(call, &mut generator.lock().unwrap_or_else(PoisonError::into_inner))
        }))
    });
    function.call(binder, args)
}

/// Marsaglia's xorshift, under the methods of Java's `Random`.
struct Generator {
    state: u64,
    spare_gaussian: Option<f64>,
}

impl Generator {
    fn new(seed: i64) -> Self {
        /// The seed of Scala's hash of an array.
        const SCRAMBLE: u32 = 0x3c07_4a61;
        let low = murmur3(&seed.to_be_bytes(), SCRAMBLE);
        let high = murmur3(&seed.to_be_bytes(), low);
        Self { state: u64::from(high) << 32 | u64::from(low), spare_gaussian: None }
    }

    fn bits(&mut self, count: u32) -> u64 {
        self.state ^= self.state << 21;
        self.state ^= self.state >> 35;
        self.state ^= self.state << 4;
        self.state & ((1 << count) - 1)
    }

    fn double(&mut self) -> f64 {
        (self.bits(26) << 27 | self.bits(27)) as f64 / (1_u64 << 53) as f64
    }

    /// By the polar method, which makes two at a time.
    fn gaussian(&mut self) -> f64 {
        if let Some(spare) = self.spare_gaussian.take() {
            return spare;
        }
        loop {
            let [x, y] = [(); 2].map(|()| 2.0 * self.double() - 1.0);
            let square = x * x + y * y;
            if square < 1.0 && square != 0.0 {
                let scale = (-2.0 * libm::log(square) / square).sqrt();
                self.spare_gaussian = Some(y * scale);
                return x * scale;
            }
        }
    }

    fn text(&mut self, out: &mut TextWriter, length: i64) -> Result<()> {
        const CHARACTERS: &[u8; 62] =
            b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
        let negative = |_| {
            Error::InvalidValue(format!("a string cannot have {length} characters; give 0 or more"))
        };
        out.reserve(length.try_into().map_err(negative)?)?;
        (0..length).for_each(|_| {
            out.push([CHARACTERS[(self.bits(32) as i32 % 62).unsigned_abs() as usize]])
        });
        Ok(())
    }
}
