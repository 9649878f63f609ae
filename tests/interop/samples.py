"""Rows that are hard to get right. Each sample has a unique `id`."""

from collections.abc import Sequence
from datetime import date, datetime
from decimal import Decimal
from itertools import cycle, islice
from math import inf, nan

import pyarrow as pa

# Statistics keep only a prefix of a long string, and a cut can fall inside or after any of these.
LONG = "x" * 31
LAST_CHARACTER = "\U0010ffff"

DATES = [date(1, 1, 1), date(1582, 10, 4), date(1969, 12, 31), date(2024, 2, 29), date.max]

# Statistics keep only milliseconds, and nanoseconds end in the years 1677 and 2262.
TIMES = [
    datetime(1, 1, 2),
    datetime(1600, 1, 1, 0, 0, 0, 1),
    datetime(1969, 12, 31, 23, 59, 59, 999001),
    datetime(1969, 12, 31, 23, 59, 59, 999999),
    datetime(2024, 2, 29, 12, 0, 0, 123001),
    datetime(2024, 2, 29, 12, 0, 0, 123999),
    datetime(2300, 1, 1),
    datetime(9999, 12, 30, 23, 59, 59, 999999),
]

ROWS_A_FILE = 2


def every_type() -> list[pa.Table]:
    """Batches of two rows, so that nearly every value is the bound of a file."""

    def integers(bits: int) -> list[int | None]:
        most = 2 ** (bits - 1) - 1
        return [-most - 1, -most, -1, 0, most - 1, most, None, 7]

    def decimals(*texts: str) -> list[Decimal]:
        return [Decimal(text) for text in texts]

    def floats(least: float, most: float) -> list[float | None]:
        return [1.0, nan, nan, nan, -inf, inf, -0.0, 0.1, least, most, nan, None]

    strings = ["", "a", 'it\'s "quoted"\\\n', "\0", LONG + "a" * 5000, LONG + "a" * 5000 + "b"]
    strings += [LONG + "é😀z", LONG + "😀😀z", "\uffff" * 70, LAST_CHARACTER * 70, None, "日本語"]
    point = pa.struct([("x", pa.int32()), ("inner", pa.struct([("label", pa.string())]))])
    points = [{"x": 1, "inner": {"label": LONG * 3}}, {"x": None, "inner": None}, None]
    points += [{"x": -5, "inner": {"label": None}}]
    wide = "12345678901234567890.12345678901234567"
    columns = {
        "boolean": (pa.bool_(), [True, True, False, False, True, False, None, True]),
        "byte": (pa.int8(), integers(8)),
        "short": (pa.int16(), integers(16)),
        "integer": (pa.int32(), integers(32)),
        "long": (pa.int64(), integers(64)),
        "float": (pa.float32(), floats(1e-45, 3.4e38)),
        "double": (pa.float64(), floats(5e-324, 1.7976931348623157e308)),
        "money": (pa.decimal128(9, 2), decimals("-9999999.99", "-0.01", "0", "9999999.99")),
        "decimal18": (
            pa.decimal128(18, 0),
            decimals("-" + "9" * 18, "1", "9" * 17 + "8", "9" * 18),
        ),
        "decimal38": (
            pa.decimal128(38, 18),
            decimals(f"-{wide}1", "1e-18", f"{wide}1", f"{wide}2"),
        ),
        "string": (pa.string(), strings),
        "binary": (pa.binary(), [b"", b"\0", b"\xff" * 100, b"\x80abc"]),
        "date": (pa.date32(), DATES),
        "timestamp": (pa.timestamp("us", "UTC"), TIMES),
        "timestamp_ntz": (pa.timestamp("us"), TIMES),
        "struct": (point, points),
        "array": (pa.list_(pa.float64()), [[], [nan, None, 1.5], None, [0.0]]),
        "map": (pa.map_(pa.string(), pa.int64()), [[], [("a", 1), ("b", None)], None]),
        "deep": (pa.list_(pa.map_(pa.int32(), point)), [[[(1, points[0])], None, []], None, []]),
        "a.b": (pa.int32(), [3, 4, 5, 6]),
    }
    # The last file has nothing but nulls.
    count = max(len(values) for _, values in columns.values()) + ROWS_A_FILE
    arrays = {
        name: pa.array(values + [None] * (count - len(values)), kind)
        for name, (kind, values) in columns.items()
    }
    return split(pa.table({"id": range(count), **arrays}), ROWS_A_FILE)


def awkward_strings() -> pa.Table:
    """Partition values that a folder's name or a URI must escape, or might be mistaken for."""
    values = ["a/b", "a%2Fb", "a b", "a+b", "a=b", "100%", "a:b", "#?&", "..", "'\"\\", "*[x]{y}"]
    values += [" padded ", "line\nbreak", "Ünï 日本 😀", "null", "_hidden", "UPPER", "", None]
    return pa.table({"id": range(len(values)), "p": values})


def typed_partitions() -> pa.Table:
    """Partition values of every type but binary, in columns whose names start with `p`."""
    columns = {
        "p_bool": (pa.bool_(), [True, False]),
        "p_byte": (pa.int8(), [-128, 127, 9, 10]),
        "p_long": (pa.int64(), [-(2**63), 2**63 - 1, 9, 10]),
        "p_float": (pa.float32(), [0.1, -1.5, 1e10]),
        "p_double": (pa.float64(), [nan, inf, -inf, 0.1, 1e21]),
        "p_decimal": (pa.decimal128(38, 18), [Decimal("1e-18"), Decimal("12.5"), Decimal(9)]),
        "p_date": (pa.date32(), DATES),
        "p_time": (pa.timestamp("us", "UTC"), TIMES[2:7]),
        "p_ntz": (pa.timestamp("us"), TIMES[2:7]),
    }
    arrays = {
        name: pa.array([*islice(cycle(values), 5), None], kind)
        for name, (kind, values) in columns.items()
    }
    return pa.table({"id": range(6), **arrays})


def numbered(ids: Sequence[int]) -> pa.Table:
    """Plain rows in three parts, for tests of the log."""
    parts, texts = [each % 3 for each in ids], [f"row {each}" for each in ids]
    schema = pa.schema({"id": pa.int64(), "part": pa.int32(), "text": pa.string()})
    return pa.table([ids, parts, texts], schema)


def split(rows: pa.Table, length: int) -> list[pa.Table]:
    """Copies, because deltalake aborts on a slice of nested structs."""
    return [rows.take(list(range(at, at + length))) for at in range(0, len(rows), length)]


def sales(ids: Sequence[int]) -> pa.Table:
    return pa.table(
        {
            "id": pa.array(ids, pa.int32()),
            "region": [["east", "a/b c", None][n % 3] for n in ids],
            "day": [date(2026, 1, 1 + n % 2) for n in ids],
            "price": pa.array([Decimal(n - 20) / 4 for n in ids], pa.decimal128(9, 2)),
            "weight": [n / 2 if n % 5 else None for n in ids],
            "seen": pa.array([n * 1_000_123 for n in ids], pa.timestamp("us", "UTC")),
            "note": ["x" * 100 + str(n) for n in ids],
            "tags": [[n, None] for n in ids],
            "extra": pa.array(
                [[("k", {"a": [n]})] for n in ids],
                pa.map_(pa.string(), pa.struct([("a", pa.list_(pa.int64()))])),
            ),
        }
    )
