//! Between instants, the clocks of time zones, and seconds since 1970.

use arrow::datatypes::DataType::{self, Int64, Timestamp};
use arrow::datatypes::TimeUnit;
use photic_kernels::Result;

use super::family::Family;
use crate::compute::zone::{Zone, out_of_range};
use crate::function::Kernel;
use crate::registry::Definition;
use crate::registry::Param::{Clock, Text};
use crate::scalar::Scalar;
use crate::types::{plain, units_per_day, unsupported};

pub(super) fn define(family: &mut Family<'_>) {
    family.datafusion(
        Definition::named(
            "to_local_time",
            "What the clock shows at `time` in its zone, as a timestamp with none.",
        )
        .takes([("time", Clock)])
        .typed(|_, args| Ok(Timestamp(unit_of(args[0].data_type())?, None)))
        .cost(5)
        .kernel(|site| {
            let data_type = plain(site.args[0].data_type).clone();
            let zone = Zone::of(&data_type)?;
            Ok(Kernel::new(move |call| {
                let clocks = zone.clocks(call.cx, &data_type, call.args[0].flat);
                Ok(clocks.ok_or_else(out_of_range)?.into())
            }))
        }),
    );
    family.datafusion(
        Definition::named(
            "timezone",
            "The clock of a constant `zone` at an instant, or the instant at which it shows a time that has no \
             zone. It is written `time AT TIME ZONE zone`.",
        )
        .takes([("zone", Text), ("time", Clock)])
        .expands(|binder, mut args| {
            let time = args.remove(1);
            let zone = args[0].as_literal().and_then(Scalar::as_text).unwrap_or_default();
            Zone::named(zone)?;
            let is_instant = matches!(plain(time.data_type()), Timestamp(_, Some(_)));
            let zoned = Timestamp(unit_of(time.data_type())?, Some(zone.into()));
            let zoned = binder.cast(time, &zoned)?;
            if is_instant { binder.call("to_local_time", vec![zoned]) } else { Ok(zoned) }
        }),
    );
    family.datafusion(
        Definition::named("to_unixtime", "The whole seconds from 1970 to `time`.")
            .takes([("time", Clock)])
            .typed(|_, args| unit_of(args[0].data_type()).map(|_| Int64))
            .cannot_fail()
            .kernel(|site| {
                let per_second =
                    units_per_day(site.args[0].data_type).map_or(1, |units| units / 86_400);
                Kernel::by_row(site, move |time: i64| time / per_second)
            }),
    );
}

fn unit_of(data_type: &DataType) -> Result<TimeUnit> {
    match plain(data_type) {
        Timestamp(unit, _) => Ok(*unit),
        other => Err(unsupported("time zones", other)),
    }
}
