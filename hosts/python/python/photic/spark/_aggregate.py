"""An aggregate in two halves: Photic's in each task, and Spark's after the shuffle."""

import re
from collections.abc import Iterable, Mapping
from itertools import accumulate

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from photic import _spelling as spell
from photic.errors import InvalidInputError

# The aggregates that a task computes for each of the user's.
PARTIALS = {
    "sum": ("sum",),
    "min": ("min",),
    "max": ("max",),
    "count": ("count",),
    "avg": ("sum", "count"),
}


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

    # Each expression of the tasks' query, with a name that needs no quotes in Spark.
    items: dict[str, str] = {}

    def item(sql: str) -> Column:
        return F.col(items.setdefault(sql, f"item_{len(items)}"))

    groups = [item(sql).alias(name) for name, sql in keys.items()]
    grouping = f"group by {', '.join(items)}" if items else ""
    finals = []
    for name, call in aggregates.items():
        function, argument = _split(call)
        partials = [item(f"{partial}({argument}\n)") for partial in PARTIALS[function]]
        finals.append(_final(function, *partials).alias(name))
    query = (
        f"select {', '.join(f'{sql} as {name}' for sql, name in items.items())} from t {grouping}"
    )
    rows = spark.read.format("photic").options(sql=query, **options).load(path)
    return rows.groupBy(*groups).agg(*finals)


def _split(call: str) -> tuple[str, str]:
    found = re.fullmatch(
        r"(\w+)\s*\((?!\s*distinct\b)(.+)\)", call.strip(), re.IGNORECASE | re.DOTALL
    )
    if found and found[1].lower() in PARTIALS:
        # `sum(a) / sum(b)` starts and ends as one call does.
        brackets = re.findall(r"[()]", re.sub(r"'[^']*'|\"[^\"]*\"", "", found[2]))
        if min(accumulate(1 if it == "(" else -1 for it in brackets), default=0) >= 0:
            return found[1].lower(), found[2]
    raise InvalidInputError(
        f"{call!r} cannot be computed in parts; give one call of {', '.join(PARTIALS)}, "
        "without DISTINCT, and compute the rest from the result"
    )


def _final(function: str, partial: Column, count: Column | None = None) -> Column:
    if count is not None:
        return F.try_divide(F.sum(partial), F.sum(count))
    merged = {"min": F.min, "max": F.max}.get(function, F.sum)
    return merged(partial)
