import json

import pyarrow as pa
import pytest

import photic


def test_a_stream_is_drained_followed_and_resumed(table, tmp_path):
    sql = "select id * factor as n from source, scale"
    tables = {"scale": pa.table({"factor": [10]})}

    def start():
        return photic.Stream(table, tmp_path / "copy", sql, app_id="a", max_files=1, tables=tables)

    assert [it.rows_inserted for it in start().drain()] == [3]
    assert start().drain() == []
    following = start().follow(poll_seconds=0.01)
    photic.write(table, pa.table({"id": [4]}), mode="append")
    assert next(following).version == 1
    assert sorted(photic.Table(tmp_path / "copy").to_pandas()["n"]) == [10, 20, 30, 40]

    table.delete("id = 1")
    with pytest.raises(photic.InvalidInputError, match="stream its change feed"):
        next(following)
    with pytest.raises(photic.InvalidInputError, match="no mode"):
        photic.Stream(table, tmp_path / "copy", app_id="a", mode="all")


def test_the_history_and_the_lineage_name_user_and_inputs(table, tmp_path):
    photic.configure(user="ops", lineage=tmp_path / "lineage.jsonl")
    photic.write(tmp_path / "copy", photic.sql("select id from t", t=table))
    [commit] = photic.Table(tmp_path / "copy").history()
    assert commit["userName"] == "ops"
    assert [(it["location"], it["version"]) for it in commit["tablesRead"]] == [
        (table.table_uri, 0)
    ]
    events = map(json.loads, (tmp_path / "lineage.jsonl").read_text().splitlines())
    assert [it["eventType"] for it in events] == ["START", "COMPLETE"]


def test_a_failed_conversion_to_iceberg_is_a_warning(path):
    rows, uniform = pa.table({"n": [1]}), {"delta.universalFormat.enabledFormats": "iceberg"}
    photic.write(path, rows, configuration=uniform)
    (path / "metadata" / "v1.metadata.json").mkdir()
    with pytest.warns(RuntimeWarning, match="has no Iceberg metadata"):
        assert photic.write(path, rows, mode="append").committed
