"""CSV, JSON and Parquet as input, and the files of a table."""

from datetime import datetime
from pathlib import Path

import deltalake
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import photic
from helpers import rows

ROWS = [(1, "a,b"), (2, None)]


@pytest.fixture(params=["csv", "json", "jsonl", "parquet"])
def file(request, tmp_path):
    frame = pl.DataFrame(ROWS, ["id", "Part Name"], orient="row")
    file = tmp_path / f"in put.{request.param}"
    getattr(frame, f"write_{request.param.replace('jsonl', 'ndjson')}")(file)
    return file


def test_a_file_is_written_queried_and_merged(file, table, tmp_path):
    photic.write(tmp_path / "new", file)
    assert rows(photic.Table(tmp_path / "new")) == ROWS
    assert rows(photic.sql(f"select * from '{file}'")) == ROWS
    assert rows(photic.sql("select * from f", f=tmp_path / f"*{file.suffix}")) == ROWS
    table.merge(file, "source.id = target.id").when_matched_update_all().execute()
    assert rows(table) == [*ROWS, (3, "b")]


def test_text_is_read_in_the_types_of_the_table(table, tmp_path):
    (file := tmp_path / "in.csv").write_text("Part Name,id\n007,4\n")
    photic.write(table, file, mode="append")
    assert (4, "007") in rows(table)
    file.write_text("Part Name,id\nx,four\n")
    with pytest.raises(photic.InvalidInputError, match="four"):
        photic.write(table, file, mode="append")
    with pytest.raises(photic.NotFoundError, match="none.csv"):
        photic.write(table, tmp_path / "none.csv", mode="append")
    assert photic.Table(table.table_uri).version() == 1


def test_another_tables_location_is_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    photic.write("http_logs", pa.table({"id": [1]}))
    assert photic.write("copy", "http_logs").rows_inserted == 1


def test_a_lazy_frame_is_data(table, path):
    photic.write(table, table.scan_polars().with_columns(pl.col("id") * 2), mode="overwrite")
    lazy = pl.LazyFrame({"id": [4, 5]})
    assert rows(photic.sql("select * from t join l using (id)", t=table, l=lazy)) == [(4, "a")]
    assert rows(photic.sql("select count(id) from l", l=lazy.filter(pl.col("id") < 0))) == [(0,)]
    with pytest.raises(Exception, match="conversion"):
        photic.write(table, pl.LazyFrame({"id": ["x"]}).cast(pl.Int64), mode="append")
    assert photic.Table(path).version() == 1


def test_nanoseconds_are_cut_as_deltalake_cuts_them(path, tmp_path):
    times = pa.array([-1, 1999, None], pa.timestamp("ns"))
    frame = pa.table({"at": times, "in": pa.StructArray.from_arrays([times], ["at"])})
    deltalake.write_deltalake(tmp_path / "theirs", frame)
    for given in (frame, pl.DataFrame(frame), frame.to_pandas(types_mapper=pd.ArrowDtype)):
        photic.write(path, given, mode="overwrite")
        assert rows(photic.Table(path)) == rows(photic.Table(tmp_path / "theirs"))
    assert photic.sql("select max(at) from f", f=frame).fetchone() == (
        datetime(1970, 1, 1, 0, 0, 0, 1),
    )


def test_is_deltatable(table, path, tmp_path):
    pq.write_table(pa.table({"id": [1]}), file := tmp_path / "plain.parquet")
    places = [path, path.as_uri(), tmp_path, tmp_path / "none", file]
    assert list(map(photic.Table.is_deltatable, places)) == [True, True, False, False, False]


@pytest.fixture
def partitioned(path):
    frame = pa.table({"id": [1, 2, 3, 4], "year": [2025, 2026, 2026, None], "p": ["a'/%", *"bcc"]})
    photic.write(path, frame, partition_by=["year", "p"])
    return photic.Table(path)


@pytest.mark.parametrize(
    "filters",
    [
        None,
        [("year", "=", "2026")],
        [("year", "=", "")],
        [("year", "<", "2026"), ("p", "in", ["a'/%", "c"])],
        [[("year", "=", 2025)], [("year", ">", 2025), ("p", "!=", "c")]],
        "year = 2025 or p = 'c'",
    ],
)
def test_files_and_partitions_are_deltalakes(partitioned, path, filters):
    ours, theirs = partitioned, deltalake.DeltaTable(path)
    chosen = {"file_pruning_predicate": filters}
    assert sorted(ours.file_uris(**chosen)) == sorted(theirs.file_uris(**chosen))
    found = [
        {(it["year"], it["p"]) for it in table.partitions(**chosen)} for table in (ours, theirs)
    ]
    assert found[0] == found[1]
    counts = [len(ours.to_pandas(filters)), ours.to_pyarrow_dataset(filters).count_rows()]
    assert counts == [len(ours.file_uris(filters))] * 2


@pytest.mark.parametrize("dialect", ["spark", "datafusion"])
def test_add_actions(partitioned, path, dialect):
    photic.configure(dialect=dialect)
    files = partitioned.get_add_actions().to_polars()
    assert files["size_bytes"].to_list() == [Path(path, it).stat().st_size for it in files["path"]]
    assert sorted(str(path / it) for it in files["path"]) == sorted(partitioned.file_uris())
    assert (files["num_records"].sum(), files["partition.year"].max()) == (4, 2026)


def test_filters_of_a_read(partitioned):
    for filters in ([[("id", "=", 1)], [("id", ">", 2)]], pc.field("id") != 2):
        frame = partitioned.to_pandas([("p", "=", "c")], ["id"], filters=filters)
        assert rows(frame) == [(3,), (4,)]
    assert partitioned.partitions([("year", "=", None)]) == [{"year": None, "p": "c"}]
    assert partitioned.file_uris([("year", "in", [])]) == []
    for filters, message in [
        ([("id", "=", 1)], "no column `id`"),
        (("p", "=", "c"), "a list like"),
    ]:
        with pytest.raises(photic.InvalidInputError, match=message):
            partitioned.file_uris(filters)
