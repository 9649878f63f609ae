"""hudi-rs reads a UniForm table as Photic and pyiceberg do."""

import pyarrow as pa
import pytest
from hudi import HudiTableBuilder
from pyiceberg.table import StaticTable

from engines import Refusal, Table
from samples import sales

FORMATS = "delta.universalFormat.enabledFormats"


def hudi(table):
    return HudiTableBuilder.from_base_uri(table.location).with_options(table.options).build()


def in_order(rows):
    return sorted(rows.to_pylist(), key=lambda row: row["id"])


def assert_same(photic, table, formats="hudi"):
    [expected] = photic.select(table, ["select * from t"])
    # hudi-rs gives each file's rows with the columns of that file.
    rows = [row for batch in hudi(table).read() for row in batch.to_pylist()]
    blank = dict.fromkeys(expected.column_names)
    assert sorted((blank | row for row in rows), key=lambda row: row["id"]) == in_order(expected)
    assert hudi(table).get_schema().names == expected.column_names
    if "iceberg" in formats:
        found = StaticTable.from_metadata(table.location).scan().to_arrow()
        assert in_order(found) == in_order(expected)


@pytest.mark.parametrize("formats", ["hudi", "iceberg,hudi"])
@pytest.mark.parametrize("layout", ["", "--partition-by=region,day"])
def test_rows_after_each_kind_of_change(photic, on_disk, formats, layout):
    flags = [f"--property={FORMATS}={formats}", "--property=delta.enableChangeDataFeed=true"]
    photic.write(on_disk, sales(range(6)), *flags, *layout.split())
    for ids in [range(6, 20), range(20, 30)]:
        assert_same(photic, on_disk, formats)
        photic.write(on_disk, sales(ids), "--mode=append")
    for change in [
        "delete from t where id in (3, 7)",
        "delete from t where id >= 20",
        "alter table t add column more int",
        "update t set more = id where id % 4 = 0",
        "optimize t",
        "checkpoint t; vacuum t retain 0 hours force",
        "insert overwrite t select * from t where id < 9",
    ]:
        photic.sql(on_disk, change)
        assert_same(photic, on_disk, formats)


def test_what_a_killed_writer_left_is_not_read(photic, on_disk):
    photic.write(on_disk, sales(range(6)), f"--property={FORMATS}=hudi")
    [file] = on_disk.folder.glob("*.parquet")
    for year in (2001, 2999):
        file.with_name(f"part-{year}_0-0-0_{year}0101000000000.parquet").hardlink_to(file)
    assert_same(photic, on_disk)


def test_a_table_on_s3(photic, on_s3):
    photic.write(on_s3, sales(range(6)), f"--property={FORMATS}=hudi", "--partition-by=day")
    photic.sql(on_s3, "delete from t where id = 2")
    assert_same(photic, on_s3)


def test_a_deep_clone_has_a_timeline_of_its_own(photic, on_disk):
    photic.write(on_disk, sales(range(6)), f"--property={FORMATS}=hudi", "--partition-by=day")
    clone = type(on_disk)(f"{on_disk.location}-clone")
    photic.sql(on_disk, f"create table c deep clone t location '{clone.location}'")
    assert_same(photic, clone)


@pytest.mark.parametrize("cause", ["turned off", "another engine's file", "vacuum"])
def test_a_timeline_that_cannot_follow_is_withdrawn(photic, deltalake, on_disk, cause):
    photic.write(on_disk, pa.table({"id": [1]}), f"--property={FORMATS}=hudi")
    assert_same(photic, on_disk)
    if cause == "turned off":
        photic.sql(on_disk, f"alter table t unset tblproperties ({FORMATS})")
    elif cause == "vacuum":
        deltalake.open(on_disk).delete()
        photic.sql(on_disk, "vacuum t retain 0 hours force")
    else:
        deltalake.append(on_disk, pa.table({"id": [2]}))
        photic.sql(on_disk, "insert into t values (3)")
    with pytest.raises(Exception, match="hoodie.properties"):
        hudi(on_disk).read()


def test_each_type_is_read_or_refused_by_name(photic, on_disk):
    values = "1 id, true b, 1.5F f, 1.25 d, x'01' raw, date '2020-01-02' on_day, map('k', 1) m"
    values += ", timestamp '2020-01-02 03:04:05' instant, array(named_struct('a', 'x')) nested"
    create = f"create table t location '{on_disk.location}' tblproperties ({FORMATS} = 'hudi')"
    with pytest.raises(Refusal, match="timestamp_ntz"):
        photic.sql(Table(""), f"{create} as select timestamp_ntz '2020-01-02 03:04:05' clock")
    photic.sql(Table(""), f"{create} as select {values}")
    assert_same(photic, on_disk)


def test_a_clone_cannot_give_it_other_partitions(photic, on_disk):
    photic.write(on_disk, sales(range(6)), f"--property={FORMATS}=hudi", "--partition-by=day")
    other = type(on_disk)(f"{on_disk.location}-other")
    photic.write(other, sales(range(2)), f"--property={FORMATS}=hudi")
    with pytest.raises(Refusal, match="keeps its partition columns"):
        photic.sql(on_disk, f"create or replace table c deep clone t location '{other.location}'")
    assert_same(photic, other)


def test_cleanup_leaves_the_log_that_the_timeline_needs(photic, on_disk):
    eager = ["delta.logRetentionDuration=interval 0 seconds", "delta.checkpointInterval=2"]
    flags = [f"--property={it}" for it in [f"{FORMATS}=hudi", *eager]]
    photic.write(on_disk, pa.table({"id": [0]}), *flags)
    photic.sql(on_disk, ";".join(f"insert into t values ({id})" for id in range(1, 6)))
    assert not (on_disk.folder / "_delta_log" / f"{0:020}.json").exists()
    assert_same(photic, on_disk)
