"""Whether two engines gave one answer."""

import math
from collections.abc import Sequence
from typing import Any

from engine import Run

# Relative. Spark's own sums of floats vary by as much from run to run.
FLOAT_TOLERANCE = 1e-9

Row = Sequence[Any]


def difference(actual: Run, expected: Run, order: list[str]) -> str | None:
    """Rows that tie on the keys in `order` may come in any order, and everything else is exact."""
    if actual.columns != expected.columns or len(actual.rows) != len(expected.rows):
        return f"{len(actual.rows)} rows of {actual.columns}, not {len(expected.rows)}"
    if all(map(_same, actual.rows, expected.rows)):
        return None
    names = [name.lower() for name in expected.columns]
    keys = []
    for key in (key.rpartition(".")[2] for key in order):
        if not key.isdigit() and names.count(key) != 1:
            break
        keys.append(int(key) - 1 if key.isdigit() else names.index(key))
    in_order = [[[row[at] for at in keys] for row in run.rows] for run in (actual, expected)]
    in_any = [sorted(run.rows, key=_sort_key) for run in (actual, expected)]
    pairs = [*zip(*in_order, strict=True), *zip(*in_any, strict=True)]
    return next(
        (f"{ours}, not {theirs}" for ours, theirs in pairs if not _same(ours, theirs)), None
    )


def _sort_key(row: Row) -> str:
    return repr([f"{value:.6g}" if isinstance(value, float) else value for value in row])


def _same(actual: Row, expected: Row) -> bool:
    return all(
        math.isclose(a, b, rel_tol=FLOAT_TOLERANCE)
        if isinstance(a, float) and isinstance(b, float)
        else a == b
        for a, b in zip(actual, expected, strict=True)
    )
