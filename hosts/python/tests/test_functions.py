"""UDFs."""

import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import photic
from helpers import ids, rows

LONG = pa.int64()


@pytest.fixture
def db():
    with photic.connect() as db:
        db.register("t", ids(1, None, 3))
        db.create_function("Twice", lambda a: pc.multiply(a, 2), [LONG], LONG)
        yield db


def test_columns_constants_and_nulls(db):
    query = "select twice(id), TWICE(4), twice(null) from t"
    assert db.sql(query).fetchall() == [(2, 8, None), (None, 8, None), (6, 8, None)]
    assert db.sql("select twice(id) from t where id > 9").fetchall() == []
    db.create_function("twice", lambda a: a.fill_null(0), [LONG], LONG)
    assert db.sql("select twice(id) from t").fetchall() == [(1,), (0,), (3,)]


def test_changes_of_a_table_may_call_one(db, table):
    db.create_function("shout", pc.utf8_upper, [pa.string()], pa.string())
    db.sql("update d set id = twice(id) where shout(`Part Name`) = 'B'", d=table)
    assert rows(table) == [(1, "a"), (2, "a"), (6, "b")]


@pytest.mark.parametrize(
    "function",
    [
        pa.Array.to_pylist,
        pa.Array.to_pandas,
        pl.Series,
        lambda a: a.to_numpy(zero_copy_only=False),
        lambda a: pa.chunked_array([a[:1], a[1:]]),
        lambda a: a.cast(pa.int8()).dictionary_encode(),
    ],
)
def test_any_librarys_array_may_be_returned(db, function):
    db.create_function("f", function, [LONG], LONG)
    assert db.sql("select f(id) from t").fetchall() == [(1,), (None,), (3,)]


@pytest.mark.parametrize(
    ("declared", "argument", "expected"),
    [
        (pa.int8(), "1", 1),
        (pa.float32(), "1.5", 1.5),
        (pa.decimal128(10, 2), "1.5", Decimal("1.50")),
        (pa.decimal128(10, 2), "7", Decimal(7)),
        (pa.string(), "repeat('ab', 9)", "ab" * 9),
        (pa.binary(), "x'00'", b"\0"),
        (pa.list_(pa.string()), "array('a', null)", ["a", None]),
        (pa.map_(pa.string(), LONG), "map('a', 1)", {"a": 1}),
        (pa.struct({"a": LONG}), "named_struct('a', 1)", {"a": 1}),
    ],
    ids=str,
)
def test_arguments_come_in_their_declared_types(db, declared, argument, expected):
    seen = set()
    db.create_function("f", lambda a: seen.add(a.type) or a, [declared], declared)
    assert db.sql(f"select f({argument}) from t").fetchall() == [(expected,)] * 3
    assert seen == {declared}


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda a: a[1:], "2 values for 3 rows"),
        (lambda a: [], "0 values for 3 rows"),
        (lambda a: a.cast(pa.string()), "result is string, but is declared as int64"),
        (lambda a: [1.5] * 3, "truncated"),
        (lambda a: "123", "gave a str"),
        (lambda a: None, "gave a NoneType"),
        (pc.sum, "gave a Int64Scalar"),
        (lambda a: sys.exit(3), "SystemExit"),
        (lambda a: photic.sql("select 1"), "cannot use Photic itself"),
    ],
)
def test_a_wrong_result_is_an_error(db, function, message):
    db.create_function("f", function, [LONG], LONG)
    with pytest.raises(photic.InvalidInputError, match=f"`f` failed.*{message}"):
        db.sql("select f(id) from t")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("'1'", "argument 1 is string"), ("1.5", "data loss"), ("1, 2", "twice"), ("", "twice")],
)
def test_a_wrong_argument_is_an_error(db, arguments, message):
    with pytest.raises(photic.InvalidInputError, match=message):
        db.sql(f"select twice({arguments})")


def test_an_exception_is_the_cause_and_nothing_is_committed(db, table):
    db.create_function("f", lambda a: 1 / 0, [LONG], LONG)
    with pytest.raises(photic.InvalidInputError, match="ZeroDivisionError") as raised:
        db.sql("update d set id = f(id)", d=table)
    assert isinstance(raised.value.__cause__, ZeroDivisionError)
    assert photic.Table(table.table_uri).version() == 0


def test_a_function_that_uses_its_own_connection_does_not_wait_for_itself(db):
    db.create_function("f", lambda a: db.sql("select 1"), [LONG], LONG)
    with pytest.raises(photic.InvalidInputError, match="cannot use Photic itself"):
        db.sql("select f(id) from t")


def test_wrong_declarations(db):
    for error, message, *declaration in [
        (TypeError, "give a function", "f", 3, [LONG], LONG),
        (TypeError, "give a list", "f", abs, LONG, LONG),
        (TypeError, "pyarrow.int64", "f", abs, [int], LONG),
        (photic.InvalidInputError, "add a parameter", "f", abs, [], LONG),
        *(
            (ValueError, "already", it, abs, [LONG], LONG)
            for it in ("ABS", "sum", "explode", "rank")
        ),
    ]:
        with pytest.raises(error, match=message):
            db.create_function(*declaration)


def test_one_with_side_effects_sees_every_row(db):
    counts = []
    db.create_function("f", lambda a: counts.append(len(a)) or a, [LONG], LONG, side_effects=True)
    db.sql("select f(1) from t")
    assert sum(counts) == 3


def test_threads_share_one(db):
    query = "select sum(twice(value + :n)) from range(100000)"
    with ThreadPoolExecutor(4) as pool:
        sums = pool.map(lambda n: db.sql(query, params={"n": n}).fetchone()[0], range(8))
    assert list(sums) == [100_000 * (99_999 + 2 * n) for n in range(8)]


@pytest.mark.parametrize(
    "read", [pl.DataFrame, pa.table, lambda it: duckdb.from_arrow(it).arrow().read_all()]
)
def test_it_runs_while_another_library_waits_for_a_large_result(db, read):
    assert len(read(db.sql("select twice(value) n from range(9000000)"))) == 9_000_000


@pytest.mark.parametrize(
    "ending",
    [
        "with suppress(KeyboardInterrupt): db.sql('select sum(interrupt(value)) from range(9e18::bigint)')",
        "unread = db.sql('select slow(value) from range(9e18::bigint)')",
        "for _ in range(3): db.sql('select slow(value) from range(9e18::bigint)')",
    ],
    ids=["ctrl-c", "unread", "dropped"],
)
def test_python_exits_cleanly_with_a_query_under_way(ending):
    start = """
        import os, signal, time
        from contextlib import suppress
        import photic, pyarrow as pa
        signals = [signal.SIGINT]
        def slow(values):
            time.sleep(0.0005)
            return values.to_numpy()
        def interrupt(values):
            if signals:
                os.kill(os.getpid(), signals.pop())
            return slow(values)
        db = photic.connect()
        for function in (slow, interrupt):
            db.create_function(function.__name__, function, [pa.int64()], pa.int64())
    """
    script = f"{textwrap.dedent(start)}\n{ending}\nprint(db.sql('select slow(42)').fetchall())"
    assert subprocess.check_output([sys.executable, "-c", script], timeout=120) == b"[(42,)]\n"
