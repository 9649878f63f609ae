"""Does one job with deltalake: peer.py JOB ARGUMENT...

Rows go to standard output as JSON lines, and the time that the job took, which leaves out starting
Python and importing, to standard error. Tables on S3 are reached by the usual AWS_ variables.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder, WriterProperties, write_deltalake
from deltalake.exceptions import CommitFailedError

Rows = list[dict[str, Any]]

SNAPPY = WriterProperties(compression="SNAPPY")

JOBS: dict[str, Callable[..., Rows | None]] = {}


def job(function: Callable[..., Rows | None]) -> Callable[..., Rows | None]:
    JOBS[function.__name__] = function
    return function


@job
def sql(table: str, query: str) -> Rows:
    answer = QueryBuilder().register("t", DeltaTable(table)).execute(query)
    return list(pa.table(answer.read_all()).to_pylist())


@job
def scan(table: str, column: str, predicate: str) -> Rows:
    return list(pa.table(DeltaTable(table).scan([column], predicate).read_all()).to_pylist())


@job
def count(table: str) -> Rows:
    return [{"n": DeltaTable(table).count()}]


@job
def dataset_sum(table: str, column: str) -> Rows:
    pa.set_io_thread_count(64)
    dataset = DeltaTable(table).to_pyarrow_dataset()
    values = dataset.to_table(columns=[column], fragment_readahead=64)[column]
    return [{"n": pc.sum(values).as_py()}]


@job
def append(table: str, file: str) -> None:
    write_deltalake(table, pq.read_table(file), mode="append")


@job
def append_and_checkpoint(table: str, file: str) -> None:
    opened = DeltaTable(table)
    write_deltalake(opened, pq.read_table(file), mode="append")
    opened.create_checkpoint()


@job
def write(table: str, file: str, reading: str) -> None:
    rows = ds.dataset(file).scanner().to_reader() if reading == "stream" else pq.read_table(file)
    write_deltalake(table, rows, writer_properties=SNAPPY)


@job
def upsert(table: str, file: str, key: str, reading: str) -> Rows:
    """Only a source that is not streamed has its range of keys used to skip files."""
    merge = DeltaTable(table).merge(
        pq.read_table(file),
        f"t.{key} = s.{key}",
        source_alias="s",
        target_alias="t",
        writer_properties=SNAPPY,
        streamed_exec=reading == "stream",
    )
    metrics = merge.when_matched_update_all().when_not_matched_insert_all().execute()
    return [{"files_read": metrics["num_target_files_scanned"]}]


@job
def optimize(table: str, file_bytes: str, *z_order: str) -> None:
    optimizer = DeltaTable(table).optimize
    if z_order:
        optimizer.z_order(z_order, target_size=int(file_bytes), writer_properties=SNAPPY)
    else:
        optimizer.compact(target_size=int(file_bytes), writer_properties=SNAPPY)


@job
def contend(table: str, *numbers: str) -> Rows:
    """Starts once every writer has its imports behind it."""
    (writer, writers, changes), folder, failures = map(int, numbers), Path(table).parent, 0
    (folder / f"ready-{writer}").touch()
    while len(list(folder.glob("ready-*"))) < writers:
        time.sleep(0.01)
    started = time.time()
    for change in range(changes):
        try:
            DeltaTable(table).update({"n": "n + 1"}, predicate=f"id = {writer * changes + change}")
        except CommitFailedError:
            failures += 1
    return [{"failures": failures, "started": started, "ended": time.time()}]


@job
def checkpoint(table: str) -> None:
    DeltaTable(table).create_checkpoint()


@job
def describe_files(table: str) -> Rows:
    files = [Path(uri) for uri in DeltaTable(table).file_uris()]
    codecs = {pq.read_metadata(file).row_group(0).column(0).compression for file in files}
    size = sum(file.stat().st_size for file in files)
    return [{"count": len(files), "bytes": size, "codecs": sorted(codecs)}]


@job
def same_rows(table: str, file: str, *keys: str) -> Rows:
    """Compares a column at a time, in the order of `keys`, to hold little in memory."""
    sides = [DeltaTable(table).to_pyarrow_dataset(), ds.dataset(file)]
    order = [(key, "ascending") for key in keys]
    orders = [pc.sort_indices(side.to_table(list(keys)), order) for side in sides]

    def column(side: int, field: pa.Field) -> pa.ChunkedArray:
        kind = pa.large_string() if field.type == pa.string_view() else field.type
        return sides[side].to_table([field.name])[0].cast(kind).take(orders[side])

    return [{"same": all(column(0, field) == column(1, field) for field in sides[1].schema)}]


if __name__ == "__main__":
    started = time.perf_counter()
    result = JOBS[sys.argv[1]](*sys.argv[2:])
    print(json.dumps({"seconds": time.perf_counter() - started}), file=sys.stderr)
    for row in result or []:
        print(json.dumps(row))
    # pyarrow's I/O threads can abort an interpreter that shuts down while they still call into it.
    sys.stdout.flush()
    os._exit(0)
