"""pyiceberg and Iceberg's Java library read a UniForm table as Photic does."""

import os
import subprocess
from pathlib import Path

import pyarrow as pa
import pyspark
import pytest
from pyiceberg.table import StaticTable

from engines import Refusal, Table
from samples import sales

UNIFORM = "--property=delta.universalFormat.enabledFormats=iceberg"
ENABLE = "alter table t set tblproperties (delta.universalFormat.enabledFormats = 'iceberg')"
DISABLE = "alter table t unset tblproperties (delta.universalFormat.enabledFormats)"


@pytest.fixture
def java(on_disk):
    """Puts a question of Reader.java's to a process that keeps the table open."""
    jars = [Path(os.environ["PHOTIC_PEERS"], "iceberg"), Path(pyspark.__file__).with_name("jars")]
    options = ["-XX:TieredStopAtLevel=1", "-cp", ":".join(f"{it}/*" for it in jars)]
    command = ["java", *options, Path(__file__).with_name("iceberg") / "Reader.java"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*command, on_disk.location], text=True, **pipes) as process:

        def ask(question):
            print(question, file=process.stdin, flush=True)
            return next(line[2:].strip() for line in process.stdout if line.startswith("> "))

        yield ask


def iceberg(table):
    names = {
        "aws_endpoint": "s3.endpoint",
        "aws_access_key_id": "s3.access-key-id",
        "aws_secret_access_key": "s3.secret-access-key",
        "aws_region": "s3.region",
    }
    options = {theirs: table.options[ours] for ours, theirs in names.items() if table.options}
    return StaticTable.from_metadata(table.location, options)


def assert_same(photic, table, *filters):
    ours = photic.select(table, [f"select * from t where {it}" for it in ["true", *filters]])
    for condition, expected in zip(["true", *filters], ours, strict=True):
        found = iceberg(table).scan(condition).to_arrow().to_pylist()
        assert expected.num_rows > 0, condition
        assert sorted(found, key=repr) == sorted(expected.to_pylist(), key=repr), condition


def test_rows_and_filters_after_each_kind_of_change(photic, table):
    photic.write(table, sales(range(20)), "--partition-by=region,day", UNIFORM)
    photic.write(table, sales(range(20, 40)), "--mode=append")
    filters = [
        "id >= 35",
        "day = '2026-01-02'",
        "price < -1.25",
        "weight is null",
        "weight > 19.0",
        "seen >= '1970-01-01T00:00:39.004797+00:00'",
        f"note = '{'x' * 100}39'",
    ]
    assert_same(photic, table, *filters, "region = 'a/b c'", "region is null")
    # Of twelve files, by bounds and by partitions.
    assert len(list(iceberg(table).scan("id >= 39").plan_files())) == 1
    assert len(list(iceberg(table).scan("region = 'east'").plan_files())) == 4

    photic.sql(table, "delete from t where id % 7 = 0")
    assert_same(photic, table, *filters)
    photic.sql(table, "alter table t rename column region to area")
    photic.sql(table, "alter table t rename column tags to labels")
    assert_same(photic, table, *filters, "area = 'east'")
    photic.sql(table, "optimize t")
    assert_same(photic, table, *filters, "area = 'east'")
    assert len(list(iceberg(table).scan().plan_files())) == 6

    widen = "alter table t set tblproperties (delta.enableTypeWidening = true)"
    photic.sql(table, f"{widen}; alter table t alter column id type bigint")
    photic.sql(table, "alter table t add column more array<int>; update t set more = [id]")
    photic.sql(table, "vacuum t retain 0 hours force")
    assert_same(photic, table, *filters)


@pytest.mark.parametrize("column", ["price", "seen", "id"])
def test_other_types_of_partition(photic, on_disk, column):
    photic.write(on_disk, sales([1, 30]), f"--partition-by={column}", UNIFORM)
    assert_same(photic, on_disk, "price < 0.00", "id = 30", "seen > '1970-01-01T00:00:09+00:00'")


def test_a_table_that_has_files_already(photic, on_disk):
    vectors = "delta.enableDeletionVectors"
    photic.write(on_disk, sales(range(9)), "--partition-by=region", f"--property={vectors}=true")
    photic.sql(on_disk, "delete from t where id = 3")
    with pytest.raises(Refusal, match=f"set {vectors} to false"):
        photic.sql(on_disk, ENABLE)
    with pytest.raises(Refusal, match="run OPTIMIZE first"):
        photic.sql(on_disk, f"alter table t set tblproperties ({vectors} = false); {ENABLE}")
    photic.sql(on_disk, f"optimize t; {ENABLE}; alter table t rename column price to cost")
    photic.sql(
        on_disk, "insert into t select * replace (50 as id, 'west' as region) from t limit 1"
    )
    assert_same(photic, on_disk, "region = 'east'", "cost < -4.00")
    photic.sql(on_disk, "alter table t drop column weight; alter table t drop column extra")
    assert_same(photic, on_disk)
    photic.sql(on_disk, "restore t to version as of 5")
    assert iceberg(on_disk).scan().to_arrow().num_rows == 8

    photic.sql(on_disk, "create or replace table t as select 1 as id")
    assert_same(photic, on_disk)
    photic.sql(on_disk, "restore t to version as of 0")
    with pytest.raises(FileNotFoundError):
        iceberg(on_disk)


def test_old_files_that_iceberg_would_misread_must_be_rewritten(photic, deltalake, on_disk):
    ids = [
        pa.field(name, pa.int64(), metadata={"PARQUET:field_id": id}) for name, id in ["a2", "b1"]
    ]
    deltalake.append(on_disk, pa.table([[1], [100]], schema=pa.schema(ids)))
    with pytest.raises(Refusal, match="misread the column `a`"):
        photic.sql(on_disk, ENABLE)
    clone = f"create table c deep clone t location '{on_disk.location}-clone'"
    with pytest.raises(Refusal, match="misread the column `a`"):
        photic.sql(on_disk, clone + ENABLE.removeprefix("alter table t set"))
    mapped = "alter table t set tblproperties (delta.columnMapping.mode = 'name')"
    rewrite = "insert overwrite t select * from t"
    with pytest.raises(Refusal, match="misread the column `b`"):
        photic.sql(on_disk, f"{rewrite}; {mapped}; alter table t drop column b; {ENABLE}")
    photic.sql(on_disk, f"{rewrite}; {ENABLE}")
    assert_same(photic, on_disk)


def test_rows_that_keep_their_ids(photic, on_disk):
    photic.write(on_disk, sales(range(4)), UNIFORM, "--property=delta.enableRowTracking=true")
    photic.sql(on_disk, "update t set note = 'z' where id = 1; alter table t drop column price")
    assert_same(photic, on_disk, "note = 'z'")


def test_an_open_java_reader_is_never_stale(photic, on_disk, java):
    photic.write(on_disk, sales([1, 2]), "--partition-by=region", UNIFORM)
    assert (java("open"), java("rows")) == ("", "1 2")
    photic.write(on_disk, sales([3]), "--mode=append")
    # As if its writer had died before the conversion.
    (on_disk.folder / "metadata" / "v1.metadata.json").unlink()
    (on_disk.folder / "metadata" / "version-hint.text").write_text("0")
    photic.write(on_disk, sales([4]), "--mode=append")
    assert java("rows") == "1 2 3 4"

    photic.sql(on_disk, "create or replace table t as select cast(5 as int) as id")
    assert java("rows") == "5"
    assert "does not exist" in java("appended 2")
    photic.sql(on_disk, f"{DISABLE}; insert into t values (6)")
    assert ["is missing" in java("rows") for _ in range(2)] == [True, True]
    assert "does not exist" in java("open")
    photic.sql(on_disk, ENABLE)
    assert (java("open"), java("rows")) == ("", "5 6")


def test_history_and_incremental_reads(photic, on_disk, java):
    photic.write(on_disk, sales([1, 2]), "--partition-by=day", UNIFORM)
    photic.write(on_disk, sales([3]), "--mode=append")
    photic.sql(on_disk, "optimize t; delete from t where id = 2; alter table t drop column note")
    photic.write(on_disk, sales([4]).drop_columns("note"), "--mode=append")
    assert (java("open"), java("rows"), java("appended 0")) == ("", "1 3 4", "3 4")
    assert java("changed 0") == "DELETE 1 INSERT 1 INSERT 1"

    table = iceberg(on_disk)
    operations = [it.summary.operation.value for it in table.snapshots()]
    assert operations == ["append", "append", "replace", "delete", "append", "append"]
    second = table.scan(snapshot_id=table.snapshots()[1].snapshot_id).to_arrow().sort_by("id")
    assert second.to_pylist() == sales([1, 2, 3]).to_pylist()


def test_a_stream_converts_each_batch(photic, on_disk, tmp_path):
    photic.write(on_disk, sales([1]), UNIFORM)
    source = Table(str(tmp_path / "source"))
    photic.write(source, sales([3]))
    stream = ["stream", source.location, on_disk.location, "--app-id=copier", "--once"]
    photic.run(photic.command(on_disk, *stream))
    assert_same(photic, on_disk, "id = 3")


@pytest.mark.full
def test_spark_reads_it_as_delta(photic, spark, on_disk):
    photic.write(on_disk, sales(range(9)), "--partition-by=region", UNIFORM)
    query = "select id, region, tags from t where region = 'east' order by id"
    [ours], [theirs] = photic.select(on_disk, [query]), spark.select(on_disk, [query])
    assert ours.to_pylist() == theirs.to_pylist()
