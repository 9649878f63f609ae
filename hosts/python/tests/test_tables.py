"""Writes, changes and maintenance."""

import pickle
import shutil
from datetime import date, datetime, timezone
from decimal import Decimal

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import photic
from helpers import ids, rows


def test_modes(path):
    photic.write(path, ids(1))
    with pytest.raises(photic.AlreadyExistsError):
        photic.write(path, ids(9))
    assert not photic.write(path, ids(9), mode="ignore").committed
    for is_first in (True, False):
        written = photic.write(path, ids(2, 3), mode="append", app_id="job", batch_id=4)
        assert written.committed == is_first
    photic.write(path, ids(5), mode="overwrite", predicate="id > 2")
    photic.write(path, pa.table({"more": ["x"]}), mode="append", schema_mode="merge")
    assert rows(photic.Table(path)) == [(1, None), (2, None), (5, None), (None, "x")]
    assert photic.Table(path).transaction_version("job") == 4

    new = pa.table({"a": [1], "b": [2]})
    photic.write(path, new, mode="overwrite", schema_mode="overwrite", partition_by="b")
    assert photic.Table(path).detail().partition_columns == ["b"]
    assert rows(deltalake.DeltaTable(path).to_pyarrow_table(engine="datafusion")) == [(1, 2)]


def test_a_table_moves_only_by_its_own_changes(table, path):
    photic.write(path, ids(4), mode="append")
    assert rows(photic.sql("select count(*) from t", t=table)) == [(3,)]
    result = photic.sql("delete from t where id < 3; optimize t; select id from t", t=table)
    assert rows(result) == rows(table.scan("id")) == [(3,), (4,)]
    assert [it["operation"] for it in table.history(2)] == ["OPTIMIZE", "DELETE"]

    time = datetime.fromtimestamp(table.history()[-1]["timestamp"] / 1000, timezone.utc)
    for old in (
        photic.Table(path, version=0),
        pickle.loads(pickle.dumps(photic.Table(path, time))),
    ):
        assert len(rows(old)) == 3
        with pytest.raises(photic.InvalidInputError, match="fixed at"):
            old.delete()
        with pytest.raises(photic.InvalidInputError, match="fixed at"):
            photic.sql("delete from t", t=old)


def test_changes_and_their_feed(table):
    source = pa.table({"id": [1, 2, 4], "Part Name": ["x", "y", "z"]})
    merged = (
        table.merge(source, "t.id = s.id", source_alias="s", target_alias="t")
        .when_matched_delete("s.id = 1 -- a comment")
        .when_matched_update_all()
        .when_not_matched_insert({"id": "s.id + 1"})
        .when_not_matched_by_source_update({"t.Part Name": "'old'"})
        .execute()
    )
    assert (merged.rows_inserted, merged.rows_updated, merged.rows_deleted) == (1, 2, 1)
    assert table.update({"id": "id * 10"}, predicate="id = 2").rows_updated == 1
    assert not table.delete("id = 99").committed
    assert rows(table) == [(20, "y"), (3, "old"), (5, None)]
    assert [row[:3] for row in rows(table.load_cdf(2))] == [
        (2, "y", "update_preimage"),
        (20, "y", "update_postimage"),
    ]


def test_names_and_values_stay_text(path):
    values = {
        'a"; drop table t; --': "it's'; --\\",
        "b.c": b"\0'",
        "d": Decimal("1E+3"),
        "f": float("inf"),
        "day": date(9999, 1, 2),
        "at": datetime(2026, 1, 31, 12, 0, 0, 1, timezone.utc),
        "list": [1, None],
        "point": {"x'": True},
    }
    given = pa.Table.from_pylist([values]).set_column(2, "d", pa.array([1000]))
    photic.write(path, pa.Table.from_pylist([{}], given.schema))
    table = photic.Table(path)
    table.update(new_values=values)
    assert pa.table(table.scan(values)).to_pylist() == [values]
    with pytest.raises(photic.InvalidInputError, match="several statements"):
        table.scan(predicate="true); delete from t where (true")


def test_maintenance(table):
    photic.write(table, ids(4), mode="append")
    assert table.optimize.compact().files_removed == 2
    assert table.optimize.z_order(["id", "Part Name"]).rows_copied == 4
    table.restore(0)
    with pytest.raises(photic.InvalidInputError, match="168"):
        table.vacuum(0)
    listed = table.vacuum(0, enforce_retention_duration=False)
    assert len(listed) == 3
    assert table.vacuum(0, dry_run=False, enforce_retention_duration=False) == listed

    table.alter.set_table_properties({"delta.columnMapping.mode": "name", "team": "o'k"})
    table.alter.add_columns({"price": "decimal(10, 2)", "note": "string"})
    table.alter.rename_column("Part Name", "part")
    table.alter.drop_columns("note")
    table.alter.add_constraint({"positive": "id > 0"})
    with pytest.raises(photic.InvalidInputError, match="positive"):
        photic.write(table, ids(0), mode="append")
    table.alter.drop_constraint("positive")
    table.create_checkpoint()
    assert table.schema().names == ["id", "part", "price"]
    assert (table.detail().rows, table.detail().configuration["team"]) == (3, "o'k")


def test_convert(path):
    pq.write_to_dataset(pa.table({"id": [1], "year": [2026]}), path, partition_cols=["year"])
    assert rows(photic.convert(path, {"year": "string"})) == [(1, "2026")]


def test_errors_have_a_class_and_a_remedy(table, path):
    for error, message, call in [
        (photic.NotFoundError, "not a Delta table", lambda: photic.Table(path / "none")),
        (photic.NotFoundError, "version 7", lambda: photic.Table(path, 7)),
        (photic.InvalidInputError, "choose one of id", lambda: table.scan("nope")),
        (photic.InvalidInputError, "syntax error", lambda: photic.sql("")),
        (photic.PhoticError, "division by zero", lambda: table.scan(predicate="1 / (id - 1) > 0")),
        (photic.InvalidInputError, "no mode", lambda: photic.write(path, ids(), mode="add")),
        (photic.InvalidInputError, "`regoin`", lambda: photic.Table(path, None, {"regoin": "x"})),
        (photic.InvalidInputError, "no size", lambda: photic.configure(memory_limit="plenty")),
        (TypeError, "in SQL", lambda: table.alter.add_columns({"n": pa.int8()})),
        (TypeError, "__arrow_c_stream__", lambda: photic.write(path, [1])),
    ]:
        with pytest.raises(error, match=message):
            call()

    photic.configure(memory_limit="100KiB")
    with pytest.raises(photic.OutOfResourcesError):
        photic.sql("select count(distinct value * 7919) from range(500000)")


def test_a_write_that_loses_is_a_conflict(table):
    def batches():
        yield from ids(7).to_batches() * 20
        photic.write(table.table_uri, ids(8), mode="append")

    with pytest.raises(photic.ConflictError):
        source = pa.RecordBatchReader.from_batches(ids().schema, batches())
        photic.write(table, source, mode="overwrite")


@pytest.mark.parametrize("by_location", [False, True])
def test_rows_of_a_table_overwrite_only_the_version_that_they_came_from(table, path, by_location):
    kept = photic.sql("select * from t where id > 1", t=path if by_location else table)
    photic.write(path, ids(4), mode="append")
    with pytest.raises(photic.ConflictError):
        photic.write(path, kept, mode="overwrite")
    with pytest.raises(photic.InvalidInputError, match="fixed at"):
        photic.write(photic.Table(path, 0), ids(5), mode="overwrite")


def test_an_overwrite_is_held_to_the_oldest_version_behind_its_rows(table, path):
    again = photic.sql("select * from r", r=photic.sql("select * from t", t=path))
    photic.write(path, ids(4), mode="append")
    beside_the_newest = photic.sql("select * from old", new=path, old=table)
    for stale in (again, beside_the_newest):
        with pytest.raises(photic.ConflictError):
            photic.write(path, stale, mode="overwrite")
    for stale in (again, table):
        for overwrite in ("insert overwrite t", "create or replace table t as"):
            with pytest.raises(photic.ConflictError):
                photic.sql(f"{overwrite} select * from old", t=path, old=stale)
    assert photic.Table(path).version() == 1
    fresh = photic.sql("select * from t", t=path)
    assert photic.sql("insert overwrite t select * from r", t=path, r=fresh).written.committed


def test_an_overwrite_of_a_table_that_was_read_starts_from_that_version(table, path):
    frame = table.to_pyarrow_table()
    unnamed = photic.sql(f"create table t location '{path}'; select * from t")
    photic.write(path, ids(4), mode="append")
    for target, stale in ((table, frame), (path, unnamed)):
        with pytest.raises(photic.ConflictError):
            photic.write(target, stale, mode="overwrite")
    with pytest.raises(photic.ConflictError):
        photic.sql("insert overwrite t select * from frame", t=table, frame=frame)
    table.refresh()
    assert photic.write(table, frame, mode="overwrite").committed


def test_a_copy_of_the_folder_is_no_old_read(table, path, tmp_path_factory):
    backup = shutil.copytree(path, tmp_path_factory.mktemp("backup") / "t")
    before = rows(table)
    photic.write(path, ids(4), mode="append")
    photic.sql("insert overwrite t select * from backup", t=path, backup=backup)
    assert rows(photic.Table(path)) == before


def test_a_new_schema_keeps_the_properties_and_the_layout(path):
    retention = {"delta.logRetentionDuration": "interval 365 days"}
    photic.write(path, pa.table({"a": [1], "p": [1]}), partition_by="p", configuration=retention)
    new = pa.table({"b": ["x", "y"], "p": [1, 2]})
    photic.write(path, new, mode="overwrite", schema_mode="overwrite")
    table = photic.Table(path)
    assert (table.detail().configuration, table.detail().partition_columns) == (retention, ["p"])

    photic.write(table, new, mode="append")
    assert table.optimize.compact([("p", "in", ["2"])], target_size=1).files_removed == 0
    assert table.optimize.compact([("p", "in", ["2"])]).files_removed == 2


def test_a_merge_can_be_run_again(table):
    source = pa.table({"id": [1], "Part Name": ["x"]}).to_reader()
    merge = table.merge(source, "target.id = source.id").when_not_matched_by_source_delete()
    merge.when_matched_update_all(except_cols=["part name"])
    assert [merge.execute().rows_deleted for _ in range(2)] == [2, 0]
    assert rows(table) == [(1, "a")]


@pytest.mark.parametrize(("dialect", "half"), [("spark", 0.5), ("datafusion", 0)])
def test_names_and_values_stay_text_in_either_dialect(tmp_path, dialect, half):
    photic.configure(dialect=dialect)
    assert photic.sql("select 1 / 2 as n").to_pyarrow_table()["n"].to_pylist() == [half]

    name, text = "a`b\\\"c'", "\\' or ''\\n\"`;\\"
    photic.write(tmp_path / "t", pa.table({name: ["old"]}))
    table = photic.Table(tmp_path / "t")
    table.update(new_values={name: text})
    table.alter.set_table_properties({name: text})
    assert table.scan([name]).to_pyarrow_table().to_pylist() == [{name: text}]
    assert table.detail().configuration[name] == text
