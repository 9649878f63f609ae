"""Cancellation. No statement here would end without it."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from adbc_driver_manager import dbapi

ENDLESS = "range(1000000000000000)"


@pytest.mark.parametrize("whose", ["cursor", "db"])
def test_a_running_query_is_cancelled_from_another_thread(cursor, request, whose):
    with ThreadPoolExecutor() as threads:
        query = threads.submit(cursor.execute, f"select max(id % 7) from {ENDLESS}")
        # It cannot be known when the query has begun.
        while not query.done():
            request.getfixturevalue(whose).adbc_cancel()
            time.sleep(0.05)
    with pytest.raises(dbapi.OperationalError, match="CANCELLED"):
        query.result()
    assert cursor.execute("select 1").fetchall() == [(1,)]


def test_a_result_is_cancelled_while_it_is_read(db, cursor):
    with db.execute("select * from range(100000)") as other:
        assert cursor.execute(f"select * from {ENDLESS}").fetchone() is not None
        cursor.adbc_cancel()
        with pytest.raises(dbapi.OperationalError, match="CANCELLED"):
            cursor.fetch_arrow_table()
        assert other.fetch_arrow_table().num_rows == 100000


def test_a_cancelled_ingest_commits_nothing(cursor, rows, people):
    def batches():
        for count in itertools.count():
            if count == 20:
                cursor.adbc_cancel()
            yield from people.to_batches()

    endless = pa.RecordBatchReader.from_batches(people.schema, batches())
    with pytest.raises(dbapi.OperationalError, match="CANCELLED"):
        cursor.adbc_ingest("people", endless, "append")
    assert rows("select count(*) from people") == [(3,)]
    assert [name for _, name, _ in rows("show tables")] == ["people"]


def test_a_cancellation_does_not_reach_the_next_statement(db, cursor):
    cursor.adbc_cancel()
    db.adbc_cancel()
    assert cursor.execute("select count(*) from range(100000)").fetchall() == [(100000,)]
