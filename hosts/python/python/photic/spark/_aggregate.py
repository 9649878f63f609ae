"""An aggregate in two halves: Photic's in each task, and Spark's after the shuffle."""

import re
from collections.abc import Iterable, Mapping
from itertools import accumulate

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import DataType, DecimalType, NumericType, StructType

from photic import _spelling as spell
from photic.errors import InvalidInputError
from photic.spark._session import TIME_ZONE

FUNCTIONS = ("sum", "min", "max", "count", "avg")

# Spark averages decimals in doubles if the result has no more digits than this.
DOUBLE_DIGITS = 15


def aggregate(
    spark: SparkSession,
    path: str,
    aggregates: Mapping[str, str],
    group_by: str | Iterable[str] | Mapping[str, str] | None = None,
    **options: str | int,
) -> DataFrame:
    """Aggregates a table, so that only each task's groups reach Spark. Call `register` first.

    Args:
        aggregates: By result column, a `sum`, `count`, `min`, `max` or `avg` of a SQL expression.
        group_by: Columns, or SQL expressions by result column.
        options: Those of a read, such as `predicate`.
    """
    if isinstance(group_by, Mapping):
        keys = {name: spell.expression(sql) for name, sql in group_by.items()}
    else:
        keys = {name: spell.name(name) for name in spell.as_list(group_by)}
    if not aggregates:
        raise InvalidInputError("there is nothing to compute; give an aggregate")

    calls = {name: _split(call) for name, call in aggregates.items()}

    def read(items: Mapping[str, str], grouping: str = "") -> DataFrame:
        columns = ", ".join(f"{sql} as {name}" for sql, name in items.items())
        reader = spark.read.format("photic").option("timeZone", spark.conf.get(TIME_ZONE))
        return reader.options(sql=f"select {columns} from t {grouping}", **options).load(path)

    # How an average is summed depends on its argument's type.
    averaged = {spell.expression(sql) for function, sql in calls.values() if function == "avg"}
    probes = {sql: f"item_{at}" for at, sql in enumerate(averaged)}
    probed = read(probes).schema if probes else StructType()

    # Each expression of the tasks' query, with a name that needs no quotes in Spark.
    items: dict[str, str] = {}

    def item(sql: str) -> str:
        return items.setdefault(sql, f"item_{len(items)}")

    groups = [F.col(item(sql)).alias(name) for name, sql in keys.items()]
    grouping = f"group by {', '.join(items)}" if items else ""
    finals, sums = {}, {}
    for name, (function, argument) in calls.items():
        if function == "avg":
            argument = spell.expression(argument)
            own = probed[probes[argument]].dataType
            in_doubles = isinstance(own, NumericType) and not isinstance(own, DecimalType)
            total = item(f"sum(cast({argument} as double))" if in_doubles else f"sum{argument}")
            finals[name] = _average(F.sum(total), F.sum(item(f"count{argument}")), own)
            continue
        partial = item(f"{function}{spell.expression(argument)}")
        finals[name] = {"min": F.min, "max": F.max}.get(function, F.sum)(partial)
        if function == "sum":
            sums[name] = partial
    rows = read(items, grouping)
    # A sum of sums of decimals would have ten more digits than Spark's own.
    finals |= {name: finals[name].cast(rows.schema[it].dataType) for name, it in sums.items()}
    return rows.groupBy(*groups).agg(*(final.alias(name) for name, final in finals.items()))


def _split(call: str) -> tuple[str, str]:
    found = re.fullmatch(
        r"(\w+)\s*\((?!\s*distinct\b)(.+)\)", call.strip(), re.IGNORECASE | re.DOTALL
    )
    if found and found[1].lower() in FUNCTIONS:
        # `sum(a) / sum(b)` starts and ends as one call does.
        brackets = re.findall(r"[()]", re.sub(r"'[^']*'|\"[^\"]*\"", "", found[2]))
        if min(accumulate(1 if it == "(" else -1 for it in brackets), default=0) >= 0:
            return found[1].lower(), found[2]
    raise InvalidInputError(
        f"{call!r} cannot be computed in parts; give one call of {', '.join(FUNCTIONS)}, "
        "without DISTINCT, and compute the rest from the result"
    )


def _average(total: Column, count: Column, own: DataType) -> Column:
    """Spark's `avg` of values of the type `own`, to the last digit of a decimal."""
    if not isinstance(own, DecimalType):
        return F.try_divide(total, count)
    precision, scale = min(own.precision + 4, 38), min(own.scale + 4, 38)
    if precision <= DOUBLE_DIGITS:
        unit = F.lit(10**own.scale)
        mean = F.try_divide((total * unit).cast("double"), count) / unit
        return mean.cast(DecimalType(precision, scale))

    # Spark's `/` keeps too few places of a wide decimal, and Arrow's has 76 digits.
    def divide(totals: pa.Array, counts: pa.Array) -> pa.Array:
        counts = pc.if_else(pc.equal(counts, 0), None, counts).cast(pa.decimal256(19, 0))
        means = pc.divide(totals.cast(pa.decimal256(39, own.scale)), counts)
        rounded = pc.round(means, scale, round_mode="half_towards_infinity")
        return rounded.cast(pa.decimal128(precision, scale))

    # PySpark's type stubs lack this function.
    in_arrow = F.arrow_udf(divide, DecimalType(precision, scale))  # type: ignore[attr-defined]
    quotient: Column = in_arrow(total, count)
    return quotient
