"""Does one job in DuckDB or Polars, and prints its seconds, which leave out starting Python.

Usage: peer.py JOB SOURCE [TARGET]
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import duckdb
import polars as pl


def scan(source: Path) -> pl.LazyFrame:
    if source.suffix == ".csv":
        return pl.scan_csv(source, try_parse_dates=True)
    return pl.scan_ndjson(source)


def copy(source: Path, target: Path, keeps_order: bool = True) -> None:
    db = duckdb.connect(config={"preserve_insertion_order": keeps_order})
    db.execute("COPY (FROM query_table($1)) TO $2 (FORMAT parquet)", [str(source), str(target)])


def check(source: Path, table: Path) -> None:
    """Fails unless the table's files hold the rows that DuckDB reads in `source`."""
    text = duckdb.table(str(source))
    loaded = duckdb.read_parquet(str(table / "*.parquet"))
    if text.columns != loaded.columns:
        sys.exit(f"{table} has the columns {loaded.columns}")
    row = ", ".join(f"{name}::{kind}" for name, kind in zip(text.columns, text.types, strict=True))
    digest = f"count(*), sum(hash({row}))"
    if text.aggregate(digest).fetchall() != loaded.aggregate(digest).fetchall():
        sys.exit(f"{table} has other rows than {source}")


JOBS: dict[str, Callable[..., object]] = {
    "duckdb": copy,
    "duckdb-unordered": lambda source, target: copy(source, target, keeps_order=False),
    "polars": lambda source, target: scan(source).sink_parquet(target, compression="snappy"),
    "polars-eager": lambda source, target: (
        scan(source).collect().write_parquet(target, compression="snappy")
    ),
    "duckdb-peek": lambda source: duckdb.execute(
        "FROM query_table($1) LIMIT 5", [str(source)]
    ).fetchall(),
    "polars-peek": lambda source: scan(source).head(5).collect(),
    "to-json": lambda source, target: duckdb.execute(
        "COPY (FROM query_table($1)) TO $2 (FORMAT json)", [str(source), str(target)]
    ),
    "check": check,
}

if __name__ == "__main__":
    started = time.perf_counter()
    JOBS[sys.argv[1]](*map(Path, sys.argv[2:]))
    print(time.perf_counter() - started)
