"""A filter that another library pushes down keeps the rows that it would keep of the whole table."""

import operator
import pickle
import random
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from functools import reduce
from pathlib import Path
from zoneinfo import ZoneInfo

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import photic
from helpers import ids, rows

FILTERS = 120
NAN, INF = float("nan"), float("inf")
PARIS = ZoneInfo("Europe/Paris")
# The clocks there go back an hour later.
INSTANT = datetime(2025, 10, 26, 0, 30, tzinfo=timezone.utc)
INSTANTS = [INSTANT + timedelta(microseconds=it) for it in (0, 1, 1000, 3_600_000_000)]
LONG = "x" * 40
TEXTS = [
    "",
    " ",
    "a",
    "a ",
    "A",
    "it's",
    '"',
    "\\",
    "\\'",
    "\\n",
    "\n",
    ":p0",
    "é",
    "😀",
    LONG + "z",
]


def decimals(*texts):
    return list(map(Decimal, texts))


# Each column's type, its values, and more constants to compare it with.
COLUMNS = {
    "tiny": (pa.int8(), [-128, 0, 1, 127], [300, -300, 0.5]),
    "big": (pa.int64(), [-(2**63), 0, 2**53, 2**53 + 1, 2**63 - 1], [2**63, 2.0**53, 0.5]),
    "double": (pa.float64(), [-INF, -1.5, -0.0, 0.0, 0.1, 1.0, INF, NAN], [0, 1]),
    "float": (pa.float32(), [-0.0, 0.0, 0.1, 0.5, 2.0**24, NAN], [0, 2**24 + 1, 1e300]),
    "price": (pa.decimal128(5, 2), decimals("-1.25", "0", "1.25"), [1, *decimals("1.251", "1000")]),
    "wide": (pa.decimal128(38, 0), decimals("0", "1", "2", "9" * 38), decimals("0.5", "1.5")),
    "fine": (pa.decimal128(38, 37), decimals("0", "1E-37", "1"), [0, 100, *decimals("10")]),
    "day": (pa.date32(), [date(1, 1, 1), date(1969, 12, 31), date(9999, 12, 31)], []),
    "instant": (pa.timestamp("us", "UTC"), INSTANTS, [it.astimezone(PARIS) for it in INSTANTS]),
    "local": (pa.timestamp("us"), [it.replace(tzinfo=None) for it in INSTANTS], [INSTANT.date()]),
    "flag": (pa.bool_(), [False, True], []),
    "text": (pa.string(), TEXTS, [LONG]),
    "a.b `c' \\\": é": (pa.string(), TEXTS, []),
    "select": (pa.int32(), [1, 2, 3], [2**40]),
    "bytes": (pa.binary(), [b"", b"\0", b"\xff"], []),
}
COMPARISONS = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
LAYOUTS = {
    "plain": {},
    "partitioned, mapped and deleted from": {
        "partition_by": ["select", "day"],
        "configuration": {
            "delta.columnMapping.mode": "name",
            "delta.enableDeletionVectors": "true",
        },
    },
}


@pytest.fixture(scope="module", params=LAYOUTS)
def varied(request, tmp_path_factory):
    """Each file has few values of each column, so that its statistics can rule it out."""
    path, chance = tmp_path_factory.mktemp("varied"), random.Random(1)
    for file in range(8):
        batch = {"id": range(file * 8, file * 8 + 8), "nested": [{"tags": [LONG]}] * 8}
        for name, (of, values, _) in COLUMNS.items():
            few = chance.choices([*values, None], k=1 if name in ("select", "day") else 2)
            batch[name] = pa.array(chance.choices(few, k=8), of)
        photic.write(path, pa.table(batch), mode="append", **LAYOUTS[request.param])
    table = photic.Table(path)
    assert bool(table.delete("id % 7 = 0").deletion_vectors) == (request.param != "plain")
    return table


def random_filter(chance, depth):
    if depth and chance.random() < 0.6:
        word = chance.choice(["and", "or", "or", "not"])
        return word, *(random_filter(chance, depth - 1) for _ in range(1 if word == "not" else 2))
    name = chance.choice(list(COLUMNS))
    _, own, others = COLUMNS[name]
    word = chance.choice([*COMPARISONS, "in", "in", "between", "is null", "is not null"])
    values = chance.choices(own if chance.random() < 0.6 else others or own, k=2)
    return word, name, [*values, None] if word == "in" and chance.random() < 0.2 else values


def expression(filter, column, constant, among):
    match filter:
        case "not", inner:
            return ~expression(inner, column, constant, among)
        case "and" | "or" as word, *parts:
            left, right = (expression(it, column, constant, among) for it in parts)
            return left & right if word == "and" else left | right
        case "in", name, values:
            return among(column(name), values)
        case "between", name, [low, high] if column is pl.col:
            return column(name).is_between(constant(low), constant(high))
        case "between", name, [low, high]:
            return (constant(low) <= column(name)) & (constant(high) >= column(name))
        case "is null", name, _:
            return column(name).is_null()
        case "is not null", name, _:
            return column(name).is_not_null() if column is pl.col else column(name).is_valid()
        case word, name, [value, _]:
            return COMPARISONS[word](column(name), constant(value))


def sql(filter, values):
    match filter:
        case "not", inner:
            return f"not ({sql(inner, values)})"
        case "and" | "or" as word, left, right:
            return f"({sql(left, values)}) {word} ({sql(right, values)})"
    word, name, constants = filter
    rest = {"in": f"({', '.join('?' * len(constants))})", "between": "? and ?"}.get(word, "?")
    rest = "" if word.startswith("is") else rest
    values += constants[: rest.count("?")]
    return '"' + name.replace('"', '""') + f'" {word} {rest}'


def by_polars(source, filter):
    kept = source.filter(expression(filter, pl.col, pl.lit, pl.Expr.is_in))
    return kept.select("id").collect()["id"].to_list()


def by_pyarrow(source, filter):
    kept = source.to_table(
        ["id", "nested"], expression(filter, pc.field, pc.scalar, pc.Expression.isin)
    )
    return kept["id"].to_pylist()


def by_duckdb(source, filter):
    values = []
    query = f"select id from source where {sql(filter, values)}"
    return [id for (id,) in duckdb.execute(query, values).fetchall()]


@pytest.mark.parametrize("keep", [by_polars, by_pyarrow, by_duckdb])
def test_random_filters_keep_the_same_rows(varied, keep):
    if keep is by_polars:
        pushed, whole = varied.scan_polars(), varied.to_polars().lazy()
    else:
        pushed = varied.to_pyarrow_dataset()
        whole = pa.dataset.dataset(varied.to_pyarrow_table().cast(pushed.schema))
    compared = 0
    for seed in range(FILTERS):
        filter = random_filter(random.Random(seed), seed % 3)
        try:
            expected = sorted(keep(whole, filter))
        except (
            pl.exceptions.PolarsError,
            pa.ArrowException,
            duckdb.Error,
            OverflowError,
            TypeError,
        ):
            continue
        assert sorted(keep(pushed, filter)) == expected, (seed, filter)
        compared += 1
    assert compared > FILTERS * 0.7


@pytest.mark.parametrize(
    "filter",
    [
        pl.col("wide") > Decimal("0.5"),
        pl.col("wide") < Decimal("1.4"),
        pl.col("instant") == pl.lit(INSTANT).cast(pl.Datetime("ms", "UTC")),
        pl.col("instant") <= pl.lit(1761438600000001999).cast(pl.Datetime("ns", "UTC")),
        pl.col("day") < pl.lit(pl.Series([4_000_000], dtype=pl.Date)),
        pl.col("big").is_in(range(-5, 5000)),
        pl.col("text").is_in([*TEXTS[:9], None], nulls_equal=True),
        pl.col("tiny").ne_missing(1),
        pl.col("flag"),
        (pl.col("tiny") > 0) == (pl.col("big") > 0),
        (pl.col("tiny") > 0).is_null() | ((pl.col("select") & 1) == 1),
        reduce(operator.or_, (pl.col("id") == it * 3 for it in range(150))),
    ],
    ids=lambda it: str(it)[:40],
)
def test_unusual_filters_of_polars(varied, filter):
    expected = sorted(varied.to_polars().filter(filter)["id"])
    assert expected
    assert sorted(varied.scan_polars().filter(filter).collect()["id"]) == expected


@pytest.mark.parametrize(
    "filter",
    [
        pc.field("day") < pa.scalar(-1, pa.date64()),
        pc.field("day") < pa.scalar(4_000_000, pa.date32()),
        pc.field("instant") < pa.scalar(1761438600000000001, pa.timestamp("ns", "UTC")),
        pc.field("double").is_null(nan_is_null=True),
        pc.field("big").isin(range(-5, 5000)),
        pc.field("flag"),
        pc.field(0) > 9,
        pc.list_value_length(pc.field("nested", "tags")) > 0,
        pc.if_else(pc.field("flag"), pc.field("id") > 9, pc.field("id") < 30),
        reduce(operator.or_, (pc.field("id") == it * 3 for it in range(100))),
        reduce(operator.or_, (pc.field("id") == it * 3 for it in range(400))),
        reduce(
            lambda all, it: all & (pc.field("id") != it) | (pc.field("id") == it * 2),
            range(60),
            pc.field("flag"),
        ),
    ],
    ids=lambda it: str(it)[:40],
)
def test_unusual_filters_of_pyarrow(varied, filter):
    dataset = varied.to_pyarrow_dataset()
    expected = rows(dataset.to_table().filter(filter).select(["id"]))
    assert expected
    assert rows(dataset.to_table(["id"], filter)) == expected


def test_limits_and_counts(varied):
    lazy, dataset, late = varied.scan_polars(), varied.to_pyarrow_dataset(), pl.col("id") > 50
    assert lazy.select(pl.len()).collect().item() == dataset.count_rows() == varied.count() == 54
    assert len(lazy.head(11).collect()) == len(dataset.head(11)) == 11
    assert lazy.filter(late).head(3).select(late.sum()).collect().item() == 3
    assert lazy.head(0).collect().schema == lazy.filter(pl.col("id") < 0).collect().schema
    assert lazy.sort("id").head(2).collect()["id"].to_list() == [1, 2]
    top = "select id from dataset where id > 50 order by id limit 2"
    assert duckdb.sql(top).fetchall() == [(51,), (52,)]


def test_every_scan_has_the_rows_in_one_order(path):
    """Polars pairs the rows of two scans by their places."""
    photic.configure(threads=4)
    for start, end in [(0, 300_000), *((it, it + 10) for it in range(300_000, 300_100, 10))]:
        values = pa.array(range(start, end))
        photic.write(path, pa.table({"a": values, "b": values}), mode="append")
    table = photic.Table(path)
    lazy = table.scan_polars()
    paired = pl.concat([lazy.select("a"), lazy.select("b")], how="horizontal").collect()
    assert paired["a"].to_list() == paired["b"].to_list() == list(range(300_100))
    assert lazy.slice(299_999, 2).collect()["a"].to_list() == [299_999, 300_000]
    assert table.to_pyarrow_dataset().head(2)["a"].to_pylist() == [0, 1]


def test_an_overwrite_with_a_lazy_frame_of_old_rows_is_a_conflict(table, path):
    lazy = table.scan_polars()
    photic.write(path, ids(4), mode="append")
    with pytest.raises(photic.ConflictError):
        photic.write(table, lazy, mode="overwrite")


def test_a_limit_comes_before_a_filter_that_follows_it(path):
    photic.write(path, ids(*range(10)))
    first = photic.Table(path).scan_polars().head(5).filter(pl.col("id") > 2)
    assert first.collect()["id"].to_list() == [3, 4]


@pytest.mark.parametrize("keep", [by_polars, by_pyarrow, by_duckdb])
def test_files_that_a_filter_rules_out_are_not_opened(path, keep):
    pairs = {
        "int": [1, 2],
        "text": ["it's \\", "z"],
        "double": [0.5, 1.5],
        "price": decimals("1.25", "2.50"),
        "day": [date(2026, 1, 1), date(2026, 2, 1)],
        "instant": [INSTANT, INSTANT + timedelta(1)],
    }
    if keep is not by_duckdb:
        # DuckDB would compare the column as doubles.
        pairs["float"] = pa.array([0.5, 1.5], pa.float32())
    both = pa.table({"id": [0, 1], "nested": [0, 0], **pairs})
    photic.write(path, both[:1])
    wanted = photic.Table(path).file_uris()
    photic.write(path, both[1:], mode="append")
    table = photic.Table(path)
    [other] = set(table.file_uris()) - set(wanted)
    Path(other).unlink()

    source = table.scan_polars() if keep is by_polars else table.to_pyarrow_dataset()
    for name in pairs:
        low, high = both[name].to_pylist()
        equal, less = ("=", name, [low, low]), ("<", name, [high, high])
        for filter in (equal, ("or", equal, less)):
            assert keep(source, filter) == [0], filter
    assert keep(source, ("in", "int", [1, 0])) == keep(source, ("between", "int", [0, 1])) == [0]
    with pytest.raises(Exception, match=Path(other).name):
        keep(source, (">", "int", [0, 0]))


def test_only_the_columns_that_are_needed_are_read(table, monkeypatch):
    lazy, dataset, read, scan = (
        table.scan_polars(),
        table.to_pyarrow_dataset(),
        [],
        photic.Table._scan,
    )
    monkeypatch.setattr(photic.Table, "_scan", lambda *it: read.append(it[1]) or scan(*it))
    assert lazy.select(pl.sum("id")).collect().item() == 6
    assert duckdb.from_arrow(dataset).sum("id").fetchall() == [(6,)]
    assert read == [["id"], ["id"]]


def test_both_stay_at_their_version(table):
    lazy, dataset = table.scan_polars(), table.to_pyarrow_dataset()
    table.delete()
    assert len(lazy.collect()) == pickle.loads(pickle.dumps(dataset)).count_rows() == 3
    assert (
        table.scan_polars().collect().shape == table.to_pyarrow_dataset().to_table().shape == (0, 2)
    )


def test_a_datasets_other_methods_see_its_rows(table):
    dataset = table.to_pyarrow_dataset().filter(pc.field("id") > 1)
    assert rows(dataset.filter(pc.field("id") < 3).to_table()) == [(2, "a")]
    assert duckdb.sql("select id from dataset where id <> 2").fetchall() == [(3,)]
    assert dataset.sort_by([("id", "descending")]).to_table()["id"].to_pylist() == [3, 2]
    assert dataset.join(dataset, "id", right_suffix="r").count_rows() == 2
    with pytest.raises(photic.UnsupportedError, match="scanner"):
        dataset.get_fragments()
