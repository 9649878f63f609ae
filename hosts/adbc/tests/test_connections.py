"""Databases and connections: their options, and what lasts."""

import os
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import polars as pl
import pytest
from adbc_driver_manager import dbapi


def test_with_the_defaults_each_statement_commits_and_the_user_is_told(
    driver, tmp_path, monkeypatch, rows
):
    monkeypatch.chdir(tmp_path)
    with pytest.warns(dbapi.Warning, match="Cannot disable autocommit"):
        db = dbapi.connect(driver=str(driver), db_kwargs={"uri": "lake"})
    with db, db.cursor() as cursor:
        cursor.execute("create table t as select 1 id")
        db.commit()
        cursor.execute("create view v as select id + 1 from t")
    assert rows("select * from v") == [(2,)]


@pytest.mark.parametrize("options", [{}, {"uri": ":memory:"}])
def test_with_no_warehouse_nothing_is_kept(driver, tmp_path, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    with dbapi.connect(driver, db_kwargs=options, autocommit=True) as db, db.cursor() as cursor:
        cursor.execute("create table t as select 1 id")
        assert cursor.execute("select * from t").fetchall() == [(1,)]
    assert list(tmp_path.iterdir()) == []


def test_connections_on_many_threads_lose_no_commit(connect, rows):
    def insert(db, first):
        with db.cursor() as cursor:
            for value in range(first, first + 5):
                cursor.execute("insert into t values (?)", (value,))

    rows("create table t (id bigint)")
    with ThreadPoolExecutor() as threads:
        list(threads.map(insert, [connect() for _ in range(4)], range(0, 20, 5)))
    assert rows("select id from t order by id") == [(value,) for value in range(20)]


def test_the_memory_limit_holds(connect):
    db = connect({"photic.memory_limit": "1MiB"})
    with db.cursor() as cursor, pytest.raises(dbapi.OperationalError, match="limit is 1.0 MiB"):
        cursor.execute("select size(collect_list(id)) from range(3000000)")


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"colour": "red"}, dbapi.NotSupportedError, "no option `colour`"),
        ({"photic.memory_limit": "much"}, dbapi.ProgrammingError, "such as 256MiB"),
        ({"uri": "tape://lake"}, dbapi.ProgrammingError, "no `tape` storage"),
    ],
)
def test_a_wrong_option_is_refused(connect, options, kind, message):
    with pytest.raises(kind, match=message):
        connect(options)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_gets_an_error_and_does_not_hang(rows):
    rows("select 1")
    if (child := os.fork()) == 0:
        try:
            rows("select 1")
        except dbapi.ProgrammingError as error:
            os._exit(0 if "forked" in str(error) else 1)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0


def test_pandas_writes_and_reads(db):
    frame = pd.DataFrame({"id": [1, 2], "at": pd.to_datetime(["2024-02-29 10:00", None])})
    assert frame.to_sql("t", db, index=False) == 2
    assert frame.to_sql("t", db, index=False, if_exists="replace") == 2
    assert frame.to_sql("t", db, index=False, if_exists="append") == 2
    read = pd.read_sql("select distinct * from t order by id", db)
    pd.testing.assert_frame_equal(read, frame)


def test_double_quotes_can_be_names_as_pandas_writes_them(connect, rows):
    db, frame = connect({"photic.double_quoted_identifiers": "true"}), pd.DataFrame({'a"`é': [1]})
    for mode in ("fail", "delete_rows"):
        frame.to_sql("my table", db, index=False, if_exists=mode)
    pd.testing.assert_frame_equal(pd.read_sql_table("my table", db, columns=[*frame]), frame)
    with db.execute("""select 'é"x"' /* " */, -- "\r\n"b" from (select 1 "b")"t\"""") as cursor:
        assert cursor.fetchall() == [('é"x"', 1)]
    assert rows('select "b"') == [("b",)]


def test_polars_writes_and_reads(db):
    frame = pl.DataFrame({"id": [1, 2], "name": ["Ann", None], "tags": [["a"], []]})
    for mode in ("fail", "replace", "append"):
        assert frame.write_database("t", db, engine="adbc", if_table_exists=mode) == 2
    assert pl.read_database("select * from t order by id", db).equals(frame[[0, 0, 1, 1]])
