"""Saves what a reader of January 2025 finds in a table. Runs in the old readers' environment.

    old_reader.py READER FOLDER OUTPUT

The Arrow file OUTPUT gets every row, and a column `is_zero` that marks those found by `double = 0`.
"""

import sys

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder


def read(reader: str, folder: str) -> tuple[pa.Table, pa.Table]:
    """All the rows, and those that pass a filter which the reader tests on statistics."""
    files = f"{folder}/*.parquet"
    match reader:
        case "deltalake":
            # Its other ways to read go through pyarrow.
            session = QueryBuilder().register("t", DeltaTable(folder))
            queries = ["select * from t", 'select id from t where "double" between -0.0 and 0.0']
            rows, zeros = (pa.Table.from_batches(session.sql(it).fetchall()) for it in queries)
            return rows, zeros
        case "duckdb":
            query = duckdb.read_parquet(files)
            return query.arrow(), query.filter('"double" = 0').arrow()
        case "polars":
            frame = pl.scan_parquet(files)
            zeros = frame.filter(pl.col("double") == 0.0)
            return frame.collect().to_arrow(), zeros.collect().to_arrow()
        case "pyarrow":
            rows = pq.read_table(folder, page_checksum_verification=True)
            return rows, pq.read_table(folder, filters=pc.field("double") == 0.0)
    raise ValueError(f"no reader is called {reader}")


if __name__ == "__main__":
    reader, folder, output = sys.argv[1:]
    rows, zeros = read(reader, folder)
    if reader in ("duckdb", "polars"):
        # They decode maps, but give them to Arrow in shapes of their own.
        rows = rows.drop_columns(["map", "deep"])
    rows = rows.append_column("is_zero", pc.is_in(rows["id"], zeros["id"].combine_chunks()))
    with pa.ipc.new_file(output, rows.schema) as file:
        file.write_table(rows.combine_chunks())
