"""Names that last, names that do not, and parameters."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import photic
from helpers import ids, rows

NOON = datetime(2026, 1, 31, 12, 0, 0, 1)


@pytest.fixture
def db(tmp_path):
    with photic.connect(tmp_path / "lake") as db:
        yield db


def test_a_warehouse_keeps_its_names(db, tmp_path):
    db.sql("create schema shop; create table shop.t as select * from frame", frame=ids(1, 2))
    db.sql("create view large as select * from shop.t where id > 1")
    with photic.connect(tmp_path / "lake") as later:
        later.table("shop.t").update({"id": "id * 10"})
    assert rows(db.sql("select * from large")) == [(10,), (20,)]


@pytest.mark.parametrize("warehouse", [None, ":memory:"])
def test_without_one_names_end_with_the_connection(tmp_path, monkeypatch, warehouse):
    monkeypatch.chdir(tmp_path)
    with photic.connect(warehouse) as db:
        db.sql("create table t as select 1 id")
        result = db.sql("insert into t values (2); select * from t")
        with pytest.raises(photic.InvalidInputError, match="only in memory"):
            db.table("t")
    assert (rows(result), list(tmp_path.iterdir())) == ([(1,), (2,)], [])
    with pytest.raises(photic.InvalidInputError, match="closed"):
        db.sql("select 1")


@pytest.mark.parametrize(
    "script",
    [
        "create table t as select 1 id",
        "create table t (id int); insert into t values (1)",
        "create view v as select 1 id",
        "insert into frame values (2)",
    ],
)
def test_what_is_about_to_vanish_does_not_look_saved(script):
    with pytest.raises(photic.InvalidInputError, match="is gone"):
        photic.sql(script, frame=ids(1))


def test_a_script_may_read_what_it_made():
    assert rows(photic.sql("create table t as select 1 id; select * from t")) == [(1,)]


def test_a_frames_name_saves_nothing_in_a_warehouse(db):
    with pytest.raises(photic.InvalidInputError, match="only this session's"):
        db.sql("create or replace table f as select * from f", F=ids(1))
    with pytest.raises(photic.InvalidInputError, match="this call only"):
        db.sql("insert into f values (2)", F=ids(1))
    db.register("f", ids(1))
    with pytest.warns(UserWarning, match="not in the warehouse"):
        db.sql("insert into f values (2)")


def test_a_keyword_hides_a_table_for_one_call(db):
    db.sql("create table t as select 1 id; create view v as select 1 id")
    assert rows(db.sql("select * from t", t=ids(2))) == [(2,)]
    with pytest.raises(photic.InvalidInputError, match="nope"):
        db.sql("select nope from t", t=ids(2))
    assert rows(db.sql("select * from t")) == [(1,)]
    for call in (lambda: db.sql("select * from v", v=ids(2)), lambda: db.register("V", ids(2))):
        with pytest.raises(photic.InvalidInputError, match="there is a view"):
            call()


def test_threads_do_not_see_each_others_keywords(db):
    with ThreadPoolExecutor(4) as pool:
        seen = pool.map(lambda n: db.sql("select * from f", f=ids(n)).fetchall(), range(20))
    assert list(seen) == [[(n,)] for n in range(20)]


def test_a_registered_location_follows_its_table(db, table, path):
    db.register("newest", path)
    db.register("opened", table)
    photic.write(path, ids(4), mode="append")
    assert [len(rows(db.sql(f"select * from {it}"))) for it in ("newest", "opened")] == [4, 3]


@pytest.mark.parametrize(
    "value",
    [
        *(None, True, 1, -(2**63), 2**70, 0.1, Decimal("-0.010"), "\\'; drop table t; --", b"\0"),
        *(date(1, 1, 1), NOON, NOON.replace(tzinfo=timezone(timedelta(hours=2))), time(1, 2)),
        *(timedelta(-1, 2, 3), [], [1, None, 2**40], [1, 0.5], [Decimal("0.25"), 30]),
        *([[1], [], None, [2**40]], [{"a": 1}, {"a": None}], {"a": {"b'": ["c"]}}),
    ],
    ids=repr,
)
def test_a_parameter_comes_back_as_it_was(value):
    assert photic.sql("select :Value", params={"value": value}).fetchall() == [(value,)]


def test_other_libraries_values_are_parameters():
    pairs = [
        (np.int8(3), 3),
        (np.True_, True),
        (np.array([1, 2]), [1, 2]),
        (np.datetime64("2026-01-31T12:00:00.000001999"), NOON),
        (np.timedelta64(5, "s"), timedelta(seconds=5)),
        (pd.Timestamp("2026-01-31T12:00:00.000001999"), NOON),
        (pd.NaT, None),
        (pd.NA, None),
        (pa.scalar("a"), "a"),
        (uuid.UUID(int=0), "00000000-0000-0000-0000-000000000000"),
    ]
    given, expected = zip(*pairs, strict=True)
    assert photic.sql(f"select {', '.join('?' * len(given))}", params=given).fetchone() == expected


@pytest.mark.parametrize("dialect", ["spark", "datafusion"])
def test_parameters_stay_values_in_changes(table, dialect):
    photic.configure(dialect=dialect)
    text = "\\' or true; -- :id ?"
    photic.sql("insert into t values (?, ?)", params=[4, text], t=table)
    script = "update t set id = :id where `Part Name` = :text; delete from t where id < :id"
    photic.sql(script, params={"id": 9, "text": text}, t=table)
    assert rows(table) == [(9, text)]


def test_wrong_parameters():
    endless = []
    endless.append(endless)
    for error, message, query, params in [
        (ValueError, "`:a` has no value", "select :a", {"b": 1}),
        (ValueError, "ignoring case", "select :a", {"a": 1, "A": 2}),
        (ValueError, "has 2 values", "select ?", [1, 2]),
        (ValueError, "has 1 values", "select ?, ?", [1]),
        (ValueError, "several statements", "select ?; select ?", [1, 2]),
        (ValueError, "`a`: its items differ", "select :a", {"a": [1, "b"]}),
        (ValueError, "38 digits", "select ?", [10**40]),
        (ValueError, "nested", "select ?", [endless]),
        (ValueError, "surrogates", "select ?", ["\ud800"]),
        (TypeError, "no type for", "select ?", [object()]),
        (TypeError, "as a struct", "select ?", [{1: 2}]),
        (TypeError, "a dict or a list", "select ?", "a"),
    ]:
        with pytest.raises(error, match=message):
            photic.sql(query, params=params)


def test_a_table_may_still_be_named_params(table, path):
    for given in (ids(1, 2, 3), table, str(path)):
        assert rows(photic.sql("select sum(id) from params", params=given)) == [(6,)]
