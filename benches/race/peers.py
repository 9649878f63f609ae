"""Runs statements from standard input on a peer, with the options and statistics of `photic sql`.

Each peer is at its best: DuckDB caches footers and returns string views, and Polars uses its
streaming engine.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from uuid import uuid4

# SQL text to its whole result, as anything that has `__arrow_c_stream__`.
Run = Callable[[str], Any]
Tables = dict[str, list[str]]

# A peer that runs out of memory tries again on a new connection. Only the last try is timed.
TRIES = 4


def duckdb(tables: Tables, threads: int, limit: str | None = None) -> Run:
    import duckdb

    connection = duckdb.connect(config={"threads": threads})
    connection.execute("set parquet_metadata_cache = true")
    connection.execute("set enable_progress_bar = false")
    connection.execute("set default_null_order = 'nulls_last_on_asc_first_on_desc'")
    connection.execute("set arrow_output_version = '1.4'; set produce_arrow_string_view = true")
    for name, files in tables.items():
        connection.read_parquet(files).create_view(name)
    if limit is None:
        return lambda sql: connection.sql(sql).to_arrow_table()
    # Without its caches of files, and with rows in any order, it runs out of memory less often.
    connection.execute("set parquet_metadata_cache = false; set enable_external_file_cache = false")
    connection.execute("set preserve_insertion_order = false")
    connection.execute("set memory_limit = ?", [limit])
    connection.execute(
        "set temp_directory = ?", [str(Path(tempfile.gettempdir(), f"duckdb-{uuid4()}"))]
    )
    # Batches are dropped as they come, since a whole result may itself exceed the limit.
    return lambda sql: sum(batch.num_rows for batch in connection.sql(sql).to_arrow_reader(2**16))


def polars(tables: Tables, threads: int) -> Run:
    os.environ["POLARS_MAX_THREADS"] = str(threads)
    import polars

    context = polars.SQLContext({name: polars.scan_parquet(each) for name, each in tables.items()})
    return lambda sql: context.execute(sql).collect(engine="streaming")


def datafusion(tables: Tables, threads: int) -> Run:
    os.environ["TOKIO_WORKER_THREADS"] = str(threads)
    import datafusion

    config = datafusion.SessionConfig().with_target_partitions(threads)
    config = config.set("datafusion.sql_parser.parse_float_as_decimal", "true")
    context = datafusion.SessionContext(config)
    for name, files in tables.items():
        context.register_parquet(name, Path(files[0]).parent)
    return lambda sql: context.sql(sql).to_arrow_table()


def save(result: object, file: str) -> None:
    import pyarrow as pa

    # Each batch of string views would be written with all the buffers that it points into.
    table = pa.table(result)
    plain = [
        f.with_type(pa.large_string()) if f.type == pa.string_view() else f for f in table.schema
    ]
    with pa.ipc.new_stream(file, pa.schema(plain)) as writer:
        writer.write_table(table.cast(pa.schema(plain)))


def main() -> None:
    peers: dict[str, Callable[[Tables, int], Run]] = {
        "duckdb": lambda tables, threads: duckdb(tables, threads, arguments.memory_limit),
        "polars": polars,
        "datafusion": datafusion,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=peers)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--memory-limit", help="for DuckDB, and without -o")
    parser.add_argument("-t", dest="tables", action="append", required=True)
    parser.add_argument("-o", dest="output")
    arguments = parser.parse_args()

    folders = dict(table.split("=", 1) for table in arguments.tables)
    files = {name: sorted(map(str, Path(at).glob("*.parquet"))) for name, at in folders.items()}
    run = peers[arguments.peer](files, arguments.threads)
    for sql in sys.stdin.read().split(";\n"):
        for tries_left in reversed(range(TRIES)):
            started = time.perf_counter()
            try:
                result = run(sql)
                break
            except Exception as error:
                if not (tries_left and arguments.memory_limit and "Out of Memory" in str(error)):
                    raise
            run = peers[arguments.peer](files, arguments.threads)
        elapsed = time.perf_counter() - started
        print(json.dumps({"elapsed_ms": elapsed * 1000}), file=sys.stderr)
        if arguments.output:
            save(result, arguments.output)
        del result


if __name__ == "__main__":
    main()
