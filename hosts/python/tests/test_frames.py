"""Rows cross in both directions, with each library."""

import sqlite3
from datetime import date, datetime, timezone
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import photic
from helpers import ids, rows

RECORD = {
    "id": 1,
    "text": "long enough not to fit in a view",
    "price": Decimal("1.25"),
    "day": date(2026, 1, 31),
    "at": datetime(2026, 1, 31, 12, tzinfo=timezone.utc),
    "tags": ["a", None],
    "point": {"x": 0.5},
}
ROWS = pa.Table.from_pylist([RECORD, {"id": 2}])

MAKERS = {
    "pyarrow": lambda: ROWS,
    "polars": lambda: pl.DataFrame(ROWS),
    "pandas": ROWS.to_pandas,
    "duckdb": lambda: duckdb.from_arrow(ROWS),
}


@pytest.mark.parametrize("library", MAKERS)
def test_each_librarys_frames_are_written_and_queried(path, library):
    assert photic.write(path, MAKERS[library]()).rows_inserted == 2
    assert rows(photic.Table(path)) == rows(ROWS)
    query = "select t.id, d.text from t join d using (id) where d.price > 1"
    assert rows(photic.sql(query, t=path, d=MAKERS[library]())) == [(1, RECORD["text"])]


def test_each_library_reads_tables_and_results(path):
    photic.write(path, ROWS)
    table = photic.Table(path)
    for source in (table, table.scan()):
        assert pl.DataFrame(source).sort("id").row(0, named=True) == RECORD
        assert sorted(pd.DataFrame.from_arrow(source)["id"]) == [1, 2]
        assert duckdb.sql("select sum(id), max(text) from source").fetchall() == [
            (3, RECORD["text"])
        ]
        assert len(source.to_pandas()) == len(source.to_polars()) == 2


def test_categories_and_slices_keep_their_values(path):
    frame = pl.DataFrame({"kind": ["a", "b", "a"], "n": [1, 2, 3]})
    frame = frame.cast({"kind": pl.Categorical, "n": pl.UInt8})[1:]
    photic.write(path, frame)
    query = "select kind, sum(n) from t group by kind"
    assert rows(photic.sql(query, t=frame)) == rows(photic.Table(path)) == [("a", 3), ("b", 2)]


def test_pandas_metadata_reaches_no_result_and_no_table(path, tmp_path):
    frame = pd.DataFrame({"c": ["2", "1"]}, index=pd.RangeIndex(7, 9)).astype("string")
    frame.to_parquet(tmp_path / "in.parquet")
    for source in (frame, pa.table(frame), tmp_path / "in.parquet"):
        cast = photic.sql("select cast(c as int) c from d", d=source).to_pandas()
        assert (cast["c"].tolist(), cast["c"].dtype) == ([2, 1], "int32")
        ordered = photic.sql("select * from d order by c", d=source).to_pandas()
        assert ordered["c"].to_dict() == {0: "1", 1: "2"}
    photic.write(path, frame)
    photic.sql(f"copy d to '{tmp_path}/out.parquet'", d=frame)
    for file in (*path.glob("*.parquet"), tmp_path / "out.parquet"):
        assert pq.read_schema(file).pandas_metadata is None


def test_integers_beside_a_null_stay_exact_in_pandas(path):
    frame = pd.DataFrame({"n": pd.array([2**53 + 1, None], "Int64"), "id": [1, 2]})
    photic.write(path, frame)
    for result in (photic.sql("select * from d", d=frame), photic.Table(path)):
        pd.testing.assert_frame_equal(result.to_pandas(), frame, check_exact=True)


def test_a_pandas_index_of_integers_is_a_column_only_if_it_has_a_name(path):
    frame = pd.DataFrame({"n": [5, 6, 7, 8], "id": [1, 2, 3, 4]})
    filtered = frame[frame["id"] != 2]
    for given, expected in [
        (filtered, filtered),
        (pa.table(filtered), filtered),
        (frame.set_index("id"), frame),
        (filtered.set_index("id"), filtered),
        (filtered.set_index("id", append=True), filtered),
        (frame.set_index("id", drop=False), frame),
    ]:
        photic.write(path, given, mode="overwrite")
        for result in (photic.Table(path), photic.sql("select * from d", d=given)):
            assert pa.table(result).to_pydict() == expected.to_dict("list")


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        (pd.date_range("2026-01-31", periods=2), [datetime(2026, 1, 31), datetime(2026, 2, 1)]),
        (pd.Index(["mean", "max"]), ["mean", "max"]),
        (pd.Index([0.5, 0.9]), [0.5, 0.9]),
        (pd.CategoricalIndex([7, 9]), [7, 9]),
        (pd.period_range("1970-03", periods=2, freq="M"), [2, 3]),
        (pd.MultiIndex.from_tuples([("a", 0), ("b", 0)]), ["a", "b"]),
    ],
    ids=lambda it: type(it).__name__,
)
def test_any_other_pandas_index_is_kept_without_a_name(path, index, expected):
    frame = pd.DataFrame({"n": [1, 2]}, index=index)
    for given in (frame, pa.table(frame)):
        photic.write(path, given, mode="overwrite")
        table = photic.Table(path)
        assert pa.table(table).to_pydict() == {"n": [1, 2], "__index_level_0__": expected}
        assert pa.table(photic.sql("select * from d", d=given)).column_names == table.schema().names


@pytest.mark.parametrize("make", [pl.DataFrame, pd.DataFrame, pa.table])
def test_a_column_of_nones_takes_the_tables_type_or_is_text(path, tmp_path, make):
    nones = make({"id": [0, 1], "n": [None, None], "l": [[], [None]], "s": [{"x": None}] * 2})[1:]
    row = (1, None, [None], {"x": None})
    assert rows(photic.sql("select * from d where n is null", d=nones)) == [row]

    photic.write(path, pa.table({"id": [2], "n": [3], "l": [[4]], "s": [{"x": 5}]}))
    photic.write(path, nones, mode="append", schema_mode="merge")
    table = photic.Table(path)
    assert rows(table) == [row, (2, 3, [4], {"x": 5})]
    table.merge(nones, "target.id = source.id + 1").when_matched_update_all().execute()
    assert rows(table) == [row, row]

    photic.write(tmp_path / "new", nones)
    new = photic.Table(tmp_path / "new")
    assert (rows(new), new.schema().field("n").type) == ([row], pa.string_view())


def test_buffers_cross_without_a_copy():
    given = ids(*range(1000))
    back = pa.table(photic.sql("select * from t", t=given))
    assert back["id"].chunk(0).buffers()[1].address == given["id"].chunk(0).buffers()[1].address


def test_a_large_result_streams_once_and_says_so():
    result = photic.sql("select * from range(10000000)")
    assert duckdb.sql("select count(*) from result").fetchall() == [(10_000_000,)]
    with pytest.raises(Exception, match="run the query again"):
        pa.table(result)


def test_a_result_feeds_a_write(path):
    written = photic.write(path, photic.sql("select value % 7 n from range(9000000)"))
    assert written.rows_inserted == 9_000_000


def test_a_generator_is_read_on_the_calling_thread(path):
    cursor = sqlite3.connect(":memory:").execute("select 1 union all select 2")
    batches = (ids(*row).to_batches()[0] for row in cursor)
    photic.write(path, pa.RecordBatchReader.from_batches(ids().schema, batches))
    assert rows(photic.Table(path)) == [(1,), (2,)]


@pytest.mark.parametrize(
    ("raised", "seen"), [(RuntimeError, photic.PhoticError), (KeyboardInterrupt, KeyboardInterrupt)]
)
def test_input_that_fails_commits_nothing(table, raised, seen):
    def batches():
        yield from ids(7).to_batches()
        raise raised

    with pytest.raises(seen):
        photic.write(
            table, pa.RecordBatchReader.from_batches(ids().schema, batches()), mode="append"
        )
    assert photic.Table(table.table_uri).version() == 0


def test_duckdb_may_read_a_table_while_photic_reads_duckdb(path):
    photic.write(path, photic.sql("select * from range(300000)"))
    relation = duckdb.from_arrow(photic.Table(path))
    for _ in range(8):
        assert rows(photic.sql("select count(*) from r", r=relation)) == [(300_000,)]


def test_pyarrow_can_compute_on_our_text(table):
    text = table.to_pyarrow_table(columns=["Part Name"]).sort_by("Part Name")
    assert text.column(0).to_pylist() == ["a", "a", "b"]
