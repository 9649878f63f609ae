//! The check that an exact total fits its type.

use std::ops::RangeInclusive;

use arrow::datatypes::DataType;
use photic_kernels::context::Context;
use photic_kernels::vector::{Bitmap, Flat, Int, int_bounds};
use photic_kernels::{Error, Result, match_ints};

/// What becomes of exact results that their type cannot hold.
pub(super) struct Overflow {
    operation: &'static str,
    data_type: DataType,
    gives_null: bool,
}

impl Overflow {
    pub(super) fn new(operation: &'static str, data_type: &DataType, gives_null: bool) -> Self {
        Self { operation, data_type: data_type.clone(), gives_null }
    }

    /// Checks `results`, of which any that `exact` does not mark have overflowed already. A group
    /// without values must hold zero.
    pub(super) fn check(&self, cx: &Context, results: Flat, exact: Option<Bitmap>) -> Result<Flat> {
        let bounds = int_bounds(&self.data_type).expect("the result is exact");
        let within = match_ints!(&results.values, ints => within(cx, ints, &bounds), _ => None);
        self.unless(cx, results, Bitmap::intersect(cx, within.as_ref(), exact.as_ref()))
    }

    /// Takes each of `results` that `fits` does not mark to have overflowed.
    pub(super) fn unless(&self, cx: &Context, results: Flat, fits: Option<Bitmap>) -> Result<Flat> {
        match fits.filter(|fits| !fits.all()) {
            None => Ok(results),
            Some(fits) if self.gives_null => {
                let validity = Bitmap::intersect(cx, results.validity.as_ref(), Some(&fits));
                Ok(Flat { validity, ..results })
            }
            Some(_) => Err(Error::Overflow {
                operation: self.operation,
                data_type: self.data_type.clone(),
            }),
        }
    }
}

/// Marks the integers that are in `bounds`, unless all are.
fn within<T: Int>(cx: &Context, ints: &[T], bounds: &RangeInclusive<i128>) -> Option<Bitmap> {
    let half = 1u128 << (size_of::<T>() * 8 - 1);
    let holds_every_t = bounds.start().unsigned_abs() >= half && *bounds.end() as u128 >= half - 1;
    let fits = |int: T| bounds.contains(&int.wide());
    (!holds_every_t && !ints.iter().copied().all(fits)).then(|| Bitmap::mark(cx, ints, fits))
}
