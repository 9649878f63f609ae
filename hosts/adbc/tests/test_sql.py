"""Statements in SQL: their results, parameters, counts and errors."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from adbc_driver_manager import AdbcStatusCode, dbapi

# The division fails only after many batches have been given.
FAILS_LATE = "select 1 div (id - 299999) from range(300000)"


def test_a_result_has_plain_arrow_types(cursor, people):
    assert cursor.execute("select * from people order by id").fetch_arrow_table() == people
    nested = cursor.execute("select array(name) a from people where false").fetch_arrow_table()
    assert nested == pa.table({"a": pa.array([], pa.list_(pa.string()))})


def test_a_long_result_is_whole_and_outlives_its_connection(connect):
    with connect() as db, db.cursor() as cursor:
        stream = cursor.execute("select id from range(100000) order by id").fetch_arrow()
    assert pa.table(stream)["id"].to_pylist() == list(range(100000))


def test_a_name_may_hold_a_nul(cursor):
    assert cursor.execute(r"select 'a\0b'").fetch_arrow_table().to_pylist() == [{r"a\0b": "a\0b"}]


def test_a_statement_has_its_effect_though_its_result_is_never_read(cursor, tmp_path):
    cursor.execute(f"copy (select * from range(200000)) to '{tmp_path}/out.parquet'")
    cursor.close()
    assert pq.read_metadata(tmp_path / "out.parquet").num_rows == 200000


def test_parameters_keep_their_values(rows):
    values = (None, True, 2**40, 1.5, Decimal("1.50"), "x'; --\0", b"\xff", [1, 2], {"a": 1})
    values += (date(2024, 2, 29), datetime(2024, 2, 29, 10, tzinfo=UTC))
    assert rows("select " + ", ".join("?" * len(values)), values) == [values]


@pytest.mark.parametrize(
    ("sql", "parameters"),
    [
        ("select ?, ?", (1, 2)),
        ("select $2, $1", (2, 1)),
        ("select :a, :B", {"b": 2, "unused": 3, "a": 1}),
        ("select :b, :a + :b - :b", (1, 2)),
        ("select :a, :b", pa.table({"b": [2], "a": [1]})),
    ],
)
def test_markers_are_matched_by_place_or_by_name(rows, sql, parameters):
    assert rows(sql, parameters) == [(1, 2)]


@pytest.mark.parametrize(
    ("sql", "parameters", "message"),
    [
        ("select ?, ?", (1,), r"`\$2` has no value"),
        ("select '?'", (1,), "markers for 0 of its 1 parameters"),
        ("select :a", {"b": 1}, "`:a` has no value"),
        ("select :a, :b", pa.table({"b": [1], "c": [2]}), "`:a` has no value"),
    ],
)
def test_parameters_that_do_not_fit_are_refused(rows, sql, parameters, message):
    with pytest.raises(dbapi.ProgrammingError, match=message):
        rows(sql, parameters)


def test_a_query_runs_for_each_row_of_parameters(rows, people):
    ids = pa.table({"id": [3, None, 1]})
    assert rows("select name from people where id = ?", ids) == [("Cy",), ("Ann",)]


@pytest.mark.parametrize(
    ("sql", "parameters"),
    [
        ("insert into people values (?, ?)", [(4, "Di"), (5, None)]),
        ("INSERT INTO default.`people` (name, id) VALUES ($2, $1);", [(4, "Di"), (5, None)]),
        (
            "insert into people values (:id, :Name)",
            [{"name": "Di", "id": 4}, {"name": None, "id": 5}],
        ),
    ],
)
def test_many_rows_of_an_insert_are_one_commit(cursor, rows, people, sql, parameters):
    cursor.executemany(sql, parameters)
    assert cursor.rowcount == 2
    assert rows("select * from people where id > 3 order by id") == [(4, "Di"), (5, None)]
    assert len(rows("describe history people")) == 2


def test_other_statements_commit_row_by_row_and_say_where_they_stopped(cursor, rows, people):
    with pytest.raises(dbapi.DataError, match="at row 3 .* before it were committed: division"):
        cursor.executemany("insert into people values (60 div ?, 'new')", [(6,), (3,), (0,), (1,)])
    assert rows("select id from people where name = 'new' order by id") == [(10,), (20,)]


@pytest.mark.parametrize(
    ("sql", "count"),
    [
        ("insert into people values (4, 'Di'), (5, 'Ed')", 2),
        ("/* all */ insert overwrite people values (4, 'Di')", 1),
        ("update people set name = 'x' where id > 1", 2),
        ("delete from people where id = 9", 0),
        ("delete from people", 3),
        (
            """merge into people p using values (1), (9) s(id) on p.id = s.id
            when matched then delete when not matched then insert (id) values (s.id)""",
            2,
        ),
        ("select * from people", -1),
    ],
)
def test_rowcount(cursor, people, sql, count):
    assert cursor.execute(sql).rowcount == count


def test_executemany_adds_up_its_counts(cursor, people):
    cursor.executemany("update people set name = ? where id >= ?", [("x", 2), ("y", 3), ("z", 9)])
    assert cursor.rowcount == 3


def test_a_script_stops_at_its_first_error(cursor, rows):
    script = "create table t (a string); insert into t values (';');\nselect b from t; drop table t"
    with pytest.raises(dbapi.ProgrammingError, match="on line 2: no column `b`"):
        cursor.executescript(script)
    assert rows("select * from t") == [(";",)]


def test_a_schema_can_be_had_without_a_run(cursor, rows, people):
    assert cursor.adbc_execute_schema("select * from people where id = ?; -- one") == people.schema
    assert cursor.adbc_execute_schema("select ? a", (1.5,)) == pa.schema({"a": pa.float64()})
    assert cursor.adbc_prepare("select :b, :a, :b").names == ["b", "a"]
    with pytest.raises(dbapi.NotSupportedError):
        cursor.adbc_execute_schema("delete from people")
    assert rows("select count(*) from people") == [(3,)]


@pytest.mark.parametrize(
    ("sql", "kind", "sqlstate", "message"),
    [
        ("selec 1", dbapi.ProgrammingError, "42000", "syntax error"),
        ("select * from nobody", dbapi.ProgrammingError, "42S02", "SHOW TABLES"),
        ("create table t (a int)", dbapi.ProgrammingError, "42S01", "already"),
        ("select 1 / 0", dbapi.DataError, "22000", "division by zero"),
        ("select int('x')", dbapi.DataError, "22000", "TRY_CAST"),
        (
            "insert into t select 2147483647 + int(id) from range(2)",
            dbapi.DataError,
            "22000",
            "over",
        ),
        ("insert into t values (null)", dbapi.IntegrityError, "23000", "NOT NULL"),
        ("insert into t values (-1)", dbapi.IntegrityError, "23000", "constraint `positive`"),
        ("begin", dbapi.NotSupportedError, "0A000", "each statement by itself"),
    ],
)
def test_an_error_has_its_class(cursor, sql, kind, sqlstate, message):
    cursor.execute("create table t (a int not null)")
    cursor.execute("alter table t add constraint positive check (a > 0)")
    with pytest.raises(kind, match=message) as raised:
        cursor.execute(sql)
    assert raised.value.sqlstate == sqlstate
    assert cursor.execute("select count(*) from t").fetchall() == [(0,)]


def test_an_error_in_the_stream_has_its_class_and_never_becomes_an_end(cursor):
    cursor.execute(FAILS_LATE)
    for _ in range(2):
        with pytest.raises(dbapi.DataError, match="^INVALID_DATA: division by zero") as raised:
            cursor.fetch_arrow_table()
        assert raised.value.status_code == AdbcStatusCode.INVALID_DATA
