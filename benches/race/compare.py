"""Checks one answer. Reads the job as JSON, and exits with what is wrong, if anything is.

Rows may come in any order that the query allows: the ORDER BY columns must agree row by row, and
the rest as a multiset.
"""

import json
import sys
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# Relative. Engines add floats in different orders, and a variance magnifies the difference.
FLOAT_TOLERANCE = 1e-9
# Relative. Polars rounds each product of decimals, which is no reason to drop it from the race.
PEER_TOLERANCE = 1e-4
# Relative. DuckDB divides decimals as floats. Ours are cut after a few places, and a query may go on
# to add many such quotients, or multiply one by 100.
QUOTIENT_TOLERANCE = 1e-5
# Absolute. The published answers are rounded to cents.
PUBLISHED_TOLERANCE = 0.005001
# Relative. Query 17's published average is 348406.02, and the exact one 348406.054.
PUBLISHED_AVERAGE_TOLERANCE = 1e-6


def read(file: str) -> pa.Table:
    table = pa.ipc.open_stream(pa.memory_map(file)).read_all()
    columns = [c.cast(pa.large_string()) if is_text(c.type) else c for c in table.columns]
    return pa.table(columns, names=table.column_names)


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_string_view(kind))


def scale(kind: pa.DataType) -> int | None:
    """The digits after the point of an exact number."""
    return 0 if pa.types.is_integer(kind) else getattr(kind, "scale", None)


def same(actual: pa.ChunkedArray, expected: pa.ChunkedArray, strict: bool) -> pa.Array:
    """Whether each pair of values agrees."""
    scales = scale(actual.type), scale(expected.type)
    has_float = pa.types.is_floating(actual.type) or pa.types.is_floating(expected.type)
    if has_float or scales[0] != scales[1] or (scales[0] and not strict):
        # One side may be a quotient that was cut at its type's last digit.
        last_digit = max((10.0**-digits for digits in scales if digits), default=0.0)
        a, b = (side.cast(pa.float64(), safe=False).to_numpy() for side in (actual, expected))
        tolerance = FLOAT_TOLERANCE if strict else PEER_TOLERANCE
        if scales[0] and scales[1] is None:
            tolerance = max(tolerance, QUOTIENT_TOLERANCE)
        equal = pa.array(np.isclose(a, b, rtol=tolerance, atol=last_digit, equal_nan=True))
    else:
        common = expected.type if scales[0] is None else pa.decimal128(38, scales[0])
        if actual.type != expected.type:
            actual, expected = actual.cast(common), expected.cast(common)
        equal = pc.fill_null(pc.equal(actual, expected), True)
    return pc.and_(equal, pc.equal(pc.is_null(actual), pc.is_null(expected)))


def difference(actual: pa.Table, expected: pa.Table, columns: list[int], strict: bool) -> str:
    for column in columns:
        row = pc.index(same(actual[column], expected[column], strict), False).as_py()
        if row >= 0:
            name = expected.column_names[column]
            return f"{name} in row {row} is {actual[column][row]}, not {expected[column][row]}"
    return ""


def sorted_columns(table: pa.Table, order: list[str]) -> Iterator[int]:
    """The columns that are the first keys of `order`, up to one that the result does not show."""
    names = [name.lower() for name in table.column_names]
    for key in order:
        if not key.isdigit() and names.count(key) != 1:
            return
        yield int(key) - 1 if key.isdigit() else names.index(key)


def against_oracle(actual: pa.Table, expected: pa.Table, order: list[str], strict: bool) -> str:
    if actual.shape != expected.shape:
        return f"{actual.shape} rows and columns, not {expected.shape}"
    columns = list(range(expected.num_columns))
    if not difference(actual, expected, columns, strict):
        return ""
    ordered = list(sorted_columns(expected, order))
    # Fractions go last, since their rounding could decide the order.
    kinds = [column.type for column in expected.columns]
    columns.sort(key=lambda at: pa.types.is_floating(kinds[at]) or bool(scale(kinds[at])))

    def canonical(table: pa.Table) -> pa.Table:
        keys = table.rename_columns([str(at) for at in range(table.num_columns)])
        return table.take(pc.sort_indices(keys, [(str(at), "ascending") for at in columns]))

    return difference(actual, expected, ordered, strict) or difference(
        canonical(actual), canonical(expected), columns, strict
    )


def against_published(actual: pa.Table, published: str, strict: bool) -> str:
    header, *rows = (line.split("|") for line in published.strip().splitlines())
    if actual.shape != (len(rows), len(header)):
        return f"{actual.shape} rows and columns, not the published {len(rows), len(header)}"
    for at, name in enumerate(name.strip() for name in header):
        for row, value in enumerate(actual[at].to_pylist()):
            cell = rows[row][at].strip()
            if scale(actual[at].type) or isinstance(value, float):
                relative = PUBLISHED_AVERAGE_TOLERANCE if name == "avg_yearly" else 0.0
                slack = abs(float(cell)) * (relative if strict else PEER_TOLERANCE)
                agrees = abs(float(value) - float(cell)) <= PUBLISHED_TOLERANCE + slack
            elif name == "ps_partkey":
                # The crate's copy of query 11's answer lacks each key's last two digits.
                agrees = cell in (str(value), str(value)[:-2])
            else:
                agrees = str(value).strip() == cell
            if not agrees:
                return f"{name} in row {row} is {value}, not the published {cell}"
    return ""


def main() -> None:
    job = json.load(sys.stdin)
    actual = read(job["actual"])
    problem = against_oracle(actual, read(job["expected"]), job["order"], job["strict"])
    if not problem and job["published"]:
        problem = against_published(actual, job["published"], job["strict"])
    sys.exit(problem or 0)


if __name__ == "__main__":
    main()
