"""Races sixteen processes that update other rows of one file."""

import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from runs import Engines, Failure, Results, Run

WRITERS, CHANGES, ROWS = 16, 10, 10_000

# Gives the count of a writer's changes that failed, and when it began and ended.
Writer = Callable[[Path, int], tuple[int, float, float]]


def updates(engines: Engines) -> Results:
    def ours(table: Path, writer: int) -> tuple[int, float, float]:
        failures, started = 0, time.time()
        for change in range(CHANGES):
            script = f"update t set n = n + 1 where id = {writer * CHANGES + change}"
            try:
                engines.photic_sql(table, script + "; optimize t" * (change == writer % CHANGES))
            except Failure:
                failures += 1
        return failures, started, time.time()

    def theirs(table: Path, writer: int) -> tuple[int, float, float]:
        [row] = engines.deltalake("contend", table, *map(str, [writer, WRITERS, CHANGES])).rows
        return row["failures"], row["started"], row["ended"]

    def race(write: Writer, properties: str = "") -> Run:
        with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(WRITERS) as threads:
            table = Path(folder) / "table"
            rows = f"select id, 0 n from range({ROWS})"
            engines.photic("sql", f"create table t location '{table}' {properties} as {rows}")
            failures, starts, ends = zip(
                *threads.map(write, [table] * WRITERS, range(WRITERS)), strict=True
            )
            landed = WRITERS * CHANGES - sum(failures)
            check = engines.photic_sql(table, "select sum(n) n, count(*) rows from t")
            check.expecting([{"n": landed, "rows": ROWS}])
            seconds = (max(ends) - min(starts)) / landed
            return replace(check, seconds=seconds, peak_mib=0, figures={"Failures": sum(failures)})

    peer = engines.at_its_best(lambda: race(theirs))
    title = f"One of {WRITERS * CHANGES} racing updates"
    yield title, engines.at_its_best(lambda: race(ours)), peer
    vectors = "tblproperties (delta.enableDeletionVectors = true)"
    yield f"{title}, with deletion vectors", engines.at_its_best(lambda: race(ours, vectors)), peer
