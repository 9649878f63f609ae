//! What Spark's optimizer and its `avg` do with decimals.

use arrow::datatypes::{DataType, i256};
use photic_expr::{CallSite, Definition, DefinitionBuilder, Failure, Kernel};
use photic_kernels::vector::{Int, Values, int_bounds};
use photic_kernels::{Error, match_ints};

/// `UnscaledValue` and `MakeDecimal`.
pub(super) fn reinterpret(start: DefinitionBuilder) -> Definition {
    let always_fits = |site: &CallSite<'_>| site.result_holds(site.args[0].range.clone());
    start
        .range(|site| site.args[0].range.clone())
        .fails(move |site| if always_fits(site) { Failure::Never } else { Failure::Overflow })
        .cost(0)
        .kernel(move |site| {
            let (bounds, data_type) = (int_bounds(site.result), site.result.clone());
            let bounds = bounds.filter(|_| !always_fits(site));
            Ok(Kernel::new(move |call| {
                let column = call.column(0)?;
                let fits = bounds.as_ref().is_none_or(|bounds| {
                    match_ints!(&column.values, ints => {
                        call.valid_rows().all(|row| bounds.contains(&ints[row].wide()))
                    }, _ => false)
                });
                if fits { Ok(column) } else { Err(overflow(&data_type)) }
            }))
        })
}

/// `DecimalDivideWithOverflowCheck`, for a divisor that is a count.
pub(super) fn divide(start: DefinitionBuilder) -> Definition {
    start.kernel(|site| {
        let scale = |of: &DataType| if let DataType::Decimal128(_, it) = of { *it } else { 0 };
        let places =
            scale(site.result) - scale(site.args[0].data_type) + scale(site.args[1].data_type);
        let unit = u32::try_from(places).ok().and_then(|places| 10_i128.checked_pow(places));
        let (Some(unit), Some(bounds)) = (unit, int_bounds(site.result)) else {
            return Err(Error::Unsupported("a quotient has fewer places than its dividend".into()));
        };
        let data_type = site.result.clone();
        Ok(Kernel::new(move |call| {
            let ints = |at| call.column(at).map(|it| it.values.to_ints::<i128>(call.cx));
            let (dividends, divisors) = (ints(0)?, ints(1)?);
            let mut quotients = call.cx.filled(call.len, 0);
            for row in call.valid_rows() {
                let quotient = rounded_quotient(dividends[row], unit, divisors[row]);
                let quotient = quotient.filter(|it| bounds.contains(it));
                quotients[row] = quotient.ok_or_else(|| overflow(&data_type))?;
            }
            Ok(Values::I128(quotients.freeze()).narrowed(call.cx).into())
        }))
    })
}

/// `dividend * unit / divisor`, with a half rounded away from zero. None unless the divisor is positive.
fn rounded_quotient(dividend: i128, unit: i128, divisor: i128) -> Option<i128> {
    let half = Some(divisor).filter(|it| *it > 0)? / 2 * dividend.signum();
    match dividend.checked_mul(unit).and_then(|scaled| scaled.checked_add(half)) {
        Some(scaled) => Some(scaled / divisor),
        None => {
            let [dividend, unit, half, divisor] =
                [dividend, unit, half, divisor].map(i256::from_i128);
            ((dividend * unit + half) / divisor).to_i128()
        }
    }
}

fn overflow(data_type: &DataType) -> Error {
    Error::Overflow { operation: "a decimal", data_type: data_type.clone() }
}
