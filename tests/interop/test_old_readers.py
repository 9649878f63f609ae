"""Readers of January 2025 open what Photic writes."""

import subprocess
from pathlib import Path

import pyarrow as pa
import pytest

import logs
import samples
from answers import assert_same
from engines import TIMEOUT_SECONDS, Table


@pytest.fixture(scope="module")
def written(photic, tmp_path_factory):
    table = Table(str(tmp_path_factory.mktemp("old") / "table"))
    batches = samples.every_type()
    photic.create(table, batches)
    logs.keep_only_the_checkpoint(table)
    return table, pa.concat_tables(batches)


@pytest.mark.parametrize("reader", ["deltalake", "duckdb", "polars", "pyarrow"])
def test_every_type(reader, written, old_python, tmp_path):
    table, rows = written
    script, output = Path(__file__).with_name("old_reader.py"), tmp_path / "found.arrow"
    command = [old_python, script, reader, table.location, output]
    subprocess.run(command, timeout=TIMEOUT_SECONDS, check=True)
    found = pa.ipc.open_file(output).read_all()
    names = found.column_names[:-1]
    assert set(rows.column_names) - set(names) <= {"map", "deep"}
    assert_same(found.select(names), rows.select(names))
    # The only zero is negative, and is the least value of its file.
    assert found.filter(found["is_zero"])["id"].to_pylist() == [6]
