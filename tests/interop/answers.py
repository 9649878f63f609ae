"""What a query should return, worked out in Python so that no engine is the oracle."""

import math
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa

from engines import Deltalake, Photic, Spark, Table

Engine = Photic | Deltalake | Spark

COMPARISONS = {"=": operator.eq, "<": operator.lt, ">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True)
class Filter:
    """A test of one column, or of a struct's field if `path` is longer."""

    path: tuple[str, ...]
    kind: pa.DataType
    test: str
    value: object = None

    def __str__(self) -> str:
        return f"{'.'.join(self.path)} {self.test} {self.value!r:.60}"

    def keeps(self, row: dict) -> bool:
        value = row
        for name in self.path:
            value = value and value[name]
        if self.test not in COMPARISONS:
            return (value is None) == (self.test == "is null")
        return value is not None and COMPARISONS[self.test](_rank(value), _rank(self.value))

    def sql(self, engine: Engine) -> str:
        is_spark = not isinstance(engine, Deltalake)  # Photic speaks Spark's dialect too.
        column = ".".join(f"`{name}`" if is_spark else f'"{name}"' for name in self.path)
        literal = "" if self.value is None else _literal(self.value, self.kind, is_spark)
        return f"{column} {self.test} {literal}"


def filters(rows: pa.Table, tests: Iterable[str] = COMPARISONS) -> list[Filter]:
    """Null tests of every column and field, and comparisons with each value that it holds."""

    def of(path: tuple[str, ...], column: pa.ChunkedArray) -> Iterable[Filter]:
        yield from (Filter(path, column.type, test) for test in ("is null", "is not null"))
        if pa.types.is_struct(column.type):
            for field, child in zip(column.type, column.flatten(), strict=True):
                yield from of((*path, field.name), child)
        elif not pa.types.is_nested(column.type):
            for value in column.drop_null().unique().to_pylist():
                yield from (Filter(path, column.type, test, value) for test in tests)

    return [each for name in rows.column_names if name != "id" for each in of((name,), rows[name])]


def assert_reads(
    engine: Engine, table: Table, expected: pa.Table, where: Sequence[Filter] = ()
) -> None:
    """The table has just these types and rows, and each filter finds just the right `id`s."""
    __tracebackhide__ = True
    queries = [f"select id from t where {each.sql(engine)}" for each in where]
    whole, *filtered = engine.select(table, ["select * from t", *queries])
    assert_same(whole, expected)

    rows = expected.to_pylist() if where else []
    wrong = []
    for each, answer in zip(where, filtered, strict=True):
        found = sorted(answer["id"].to_pylist())
        wanted = sorted(row["id"] for row in rows if each.keeps(row))
        if found != wanted:
            wrong.append(f"{each}: found {found!s:.200}, not {wanted!s:.200}")
    assert not wrong, "\n".join(wrong)


def assert_same(actual: pa.Table, expected: pa.Table) -> None:
    """Rows may be in any order. NaN is NaN, and a zero keeps its sign."""
    assert _shape(pa.struct(actual.schema)) == _shape(pa.struct(expected.schema))
    assert len(actual) == len(expected)
    actual, expected = (rows.cast(_nullable(expected.schema)) for rows in (actual, expected))
    actual, expected = actual.sort_by("id"), expected.sort_by("id")
    for name in expected.column_names:
        assert _texts(actual[name]) == _texts(expected[name]), name


def _texts(column: pa.ChunkedArray) -> list[str]:
    return [repr(value) for value in column.to_pylist()]


def _nullable(schema: pa.Schema) -> pa.Schema:
    return pa.schema(field.with_nullable(True) for field in schema)


def _shape(kind: pa.DataType) -> object:
    """The type, less what Arrow can vary and Delta cannot."""
    if pa.types.is_struct(kind):
        return [(field.name, _shape(field.type)) for field in kind]
    if pa.types.is_map(kind):
        return "map", _shape(kind.key_type), _shape(kind.item_type)
    if pa.types.is_nested(kind) or pa.types.is_dictionary(kind):
        return ("array", _shape(kind.value_type)) if kind.num_fields else _shape(kind.value_type)
    if pa.types.is_timestamp(kind):
        return "timestamp" if kind.tz else "timestamp_ntz", kind.unit
    return str(kind).removeprefix("large_").removesuffix("_view")


def _rank(value: object) -> tuple:
    """NaN equals itself and is above all else. Strings are in the order of their UTF-8 bytes."""
    return (1,) if isinstance(value, float) and math.isnan(value) else (0, value)


def _literal(value: object, kind: pa.DataType, is_spark: bool) -> str:
    match value:
        case bool() | int():
            return str(value).lower()
        case float():
            text = repr(value).replace("inf", "Infinity").replace("nan", "NaN")
            return f"cast('{text}' as {'float' if kind == pa.float32() else 'double'})"
        case Decimal():
            return f"cast('{value:f}' as decimal({kind.precision}, {kind.scale}))"
        case bytes():
            return f"X'{value.hex()}'"
        case str() if is_spark:
            return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
        case str():
            return "'" + value.replace("'", "''") + "'"
        case datetime():
            text = (value.astimezone(UTC) if kind.tz else value).isoformat()
            if is_spark:
                return f"{'timestamp' if kind.tz else 'timestamp_ntz'} '{text}'"
            # DataFusion's timestamp literals are in nanoseconds, which end in the year 2262.
            zone = 'Some("UTC")' if kind.tz else "None"
            return f"arrow_cast('{text}', 'Timestamp(Microsecond, {zone})')"
        case date():
            return f"date '{value}'"
    raise TypeError(f"no literal of {kind}")
