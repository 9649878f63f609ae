"""Bulk ingest."""

import threading
from datetime import date
from decimal import Decimal

import deltalake
import pyarrow as pa
import pytest
from adbc_driver_manager import dbapi

MORE = pa.table({"name": ["Di"], "id": [4]})
MODES = ["create", "append", "replace", "create_append"]


@pytest.mark.parametrize(
    ("mode", "ids"), [("append", [1, 2, 3, 4]), ("create_append", [1, 2, 3, 4]), ("replace", [4])]
)
def test_into_a_table_that_exists(cursor, rows, people, mode, ids):
    assert cursor.adbc_ingest("people", MORE, mode) == 1
    assert rows("select id from people order by id") == [(it,) for it in ids]
    assert len(rows("describe history people")) == 2


@pytest.mark.parametrize("mode", ["create", "replace", "create_append"])
@pytest.mark.parametrize("data", [MORE, MORE.slice(0, 0)], ids=["rows", "no rows"])
def test_into_a_new_table_that_others_can_read(cursor, lake, mode, data):
    assert cursor.adbc_ingest("new", data, mode) == data.num_rows
    assert (
        deltalake.DeltaTable(lake / "new").to_pyarrow_dataset().to_table().to_pylist()
        == data.to_pylist()
    )


def test_values_come_back_as_they_went_in(cursor):
    table = pa.table(
        {
            "a b": pa.array([0, 255, None], pa.uint8()),
            "Large": pa.array(["", "é", None], pa.large_string()),
            "coded": pa.array(["x", None, "y"]).dictionary_encode(),
            "price": [Decimal("0.10"), Decimal("-1.25"), None],
            "day": [None, date(1, 1, 1), date(2024, 2, 29)],
            "at": pa.array([0, 1000, None], pa.timestamp("ms", "Europe/Paris")),
            "nested": [None, {"tags": ["a", None]}, {"tags": None}],
        }
    ).slice(1)
    for mode in ("create", "append"):
        cursor.adbc_ingest("t", table, mode)
    cursor.execute("select * from t order by day")
    assert cursor.fetch_arrow_table().to_pylist() == table.take([0, 0, 1, 1]).to_pylist()


def test_an_append_fills_the_columns_that_it_lacks(cursor, rows):
    cursor.execute(
        "create table t (id bigint generated always as (length(name) - 1L), name varchar(5))"
    )
    cursor.adbc_ingest("t", pa.table({"NAME": ["Di"]}), "append")
    assert rows("select * from t") == [(1, "Di")]


@pytest.mark.parametrize(
    ("table", "data", "options", "message"),
    [
        ("people", MORE, {"mode": "create"}, "ALREADY_EXISTS"),
        ("nobody", MORE, {"mode": "append"}, "NOT_FOUND: .*nobody"),
        ("people", pa.table({"age": [1]}), {"mode": "append"}, "no column `age`"),
        ("people", pa.table({"id": [1.5]}), {"mode": "append"}, "is DOUBLE in the input"),
        ("people", MORE, {"mode": "append", "temporary": True}, "not a temporary table"),
        ("people", MORE, {"mode": "replace", "catalog_name": "other"}, "no catalog `other`"),
        ("", MORE, {"db_schema_name": "default"}, "name is empty"),
        ("new", pa.array([{"id": 1}, None]), {}, "a bound row is NULL"),
    ],
)
def test_a_refusal_changes_nothing(cursor, rows, people, table, data, options, message):
    with pytest.raises(dbapi.ProgrammingError, match=message):
        cursor.adbc_ingest(table, data, **options)
    assert cursor.execute("select * from people order by id").fetch_arrow_table() == people
    assert len(rows("show tables")) == 1


@pytest.mark.parametrize("mode", MODES)
def test_a_stream_that_fails_commits_nothing(cursor, rows, people, mode):
    def batches():
        yield from people.to_batches() * 5
        raise OSError("the tape broke")

    broken = pa.RecordBatchReader.from_batches(people.schema, batches())
    with pytest.raises(dbapi.Error, match="the tape broke"):
        cursor.adbc_ingest("new" if mode == "create" else "people", broken, mode)
    assert rows("select count(*) from people") == [(3,)]
    assert len(rows("show tables")) == 1


def test_the_stream_is_read_on_the_callers_thread(cursor):
    def batches():
        for _ in range(5):
            threads.add(threading.get_ident())
            yield from MORE.to_batches()

    threads = set()
    assert cursor.adbc_ingest("t", pa.RecordBatchReader.from_batches(MORE.schema, batches())) == 5
    assert threads == {threading.get_ident()}


def test_a_result_of_the_same_connection_can_be_ingested(db, cursor, rows):
    with db.execute("select id from range(300000)") as source:
        assert cursor.adbc_ingest("t", source.fetch_record_batch()) == 300000
    assert rows("select sum(id) from t") == [(sum(range(300000)),)]


def test_a_schema_is_not_carried_over_to_the_next_ingest(cursor, rows, people):
    cursor.execute("create schema old")
    cursor.adbc_ingest("people", people, catalog_name="spark_catalog", db_schema_name="old")
    cursor.adbc_ingest("people", MORE, "replace")
    assert rows("select count(*) from old.people") == [(3,)]
    assert rows("select count(*) from people") == [(1,)]


def test_a_temporary_table_hides_a_lasting_one_from_its_connection_alone(
    connect, cursor, rows, people
):
    for mode in MODES:
        cursor.adbc_ingest("people", MORE, mode, temporary=True)
    with pytest.raises(dbapi.ProgrammingError, match="is a temporary table"):
        cursor.adbc_ingest("people", MORE, "append")
    assert rows("select id from people") == [(4,), (4,)]
    with connect().execute("select * from people order by id") as other:
        assert other.fetch_arrow_table() == people
