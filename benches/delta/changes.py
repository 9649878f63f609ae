"""Races at changing TPC-H's `orders`. Each run has its own copy, and deltalake checks the result."""

import json
import os
import shutil
import statistics
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import layout
from runs import Engines, Failure, Results, Run

Way = Callable[[Path], Run]

KEY = "o_orderkey"
CLUSTERING = ("o_custkey", "o_orderdate")
LIMIT = "--memory-limit=512MiB"
COMPACTED_BYTES = 128 << 20

UPSERT = f"""merge into t using s on t.{KEY} = s.{KEY}
    when matched then update set * when not matched then insert *"""
VECTORS = "alter table t set tblproperties (delta.enableDeletionVectors = true)"

# Each column is weighted by its row's key, so a value in the wrong row shows.
TEXTS = ("o_orderstatus", "o_orderpriority", "o_clerk", "o_comment")
NUMBERS = ["1", "o_custkey", "o_totalprice * 100", "cast(o_orderdate as int)", "o_shippriority + 1"]
NUMBERS += [f"length({text}) * ascii({text}) + ascii(right({text}, 1))" for text in TEXTS]
SUMS = (f"sum(cast({it} as bigint) * ({KEY} % 1009)) as n{at}" for at, it in enumerate(NUMBERS))
FINGERPRINT = f"select count(*) as n, {', '.join(SUMS)} from t"

# Point filters are tried with the values of this many rows.
PROBES = 20


class Bench:
    """Runs changes to copies of `table`, which must leave the rows of `expected` if that is given."""

    def __init__(self, engines: Engines, table: Path, expected: Path | None) -> None:
        self.engines, self.table = engines, table
        self.fingerprint = cache(lambda: expected and self._fingerprint(expected))

    def race(
        self,
        *ways: Way,
        after: str = "",
        measure: Callable[[Path], dict[str, float]] = lambda _: {},
    ) -> Run:
        """The fastest way's median run. Photic first runs the statements in `after`, untimed."""
        with self._scratch() as copy:

            def afresh(way: Way) -> Run:
                shutil.rmtree(copy, ignore_errors=True)
                shutil.copytree(self.table, copy, copy_function=os.link)
                if after:
                    self.engines.photic_sql(copy, after)
                # An engine that syncs must not wait for the last run's files.
                os.sync()
                return way(copy)

            best = self.engines.at_its_best(*(partial(afresh, way) for way in ways))
            if self.fingerprint() and self._fingerprint(copy) != self.fingerprint():
                raise Failure(f"a change to {self.table.name} left the wrong rows")
            return replace(best, figures=best.figures | measure(copy))

    def files(self, table: Path) -> dict[str, float]:
        [files] = self.engines.deltalake("describe_files", table).rows
        if files["codecs"] != ["SNAPPY"]:
            raise Failure(f"the files are in {files['codecs']}, not Snappy")
        return {"Files": files["count"], "MiB": files["bytes"] / 2**20}

    def photic(self, statement: str, *flags: str) -> Way:
        return lambda table: self.engines.photic_sql(table, statement, "--stats", *flags)

    def deltalake(self, job: str, *arguments: str | Path) -> Way:
        return lambda table: self.engines.deltalake(job, table, *arguments)

    def _fingerprint(self, table: Path) -> object:
        return self.engines.deltalake("sql", table, FINGERPRINT).rows

    @contextmanager
    def _scratch(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.table.parent) as scratch:
            yield Path(scratch) / "table"


def merges(engines: Engines, folder: Path) -> Results:
    def ways(bench: Bench, file: str) -> list[Way]:
        return [bench.deltalake("upsert", folder / file, KEY, way) for way in ("stream", "whole")]

    bench = Bench(engines, folder / "large", folder / "merged")
    upsert = partial(bench.photic, UPSERT, f"--table=s={folder / 'source.parquet'}")
    theirs = bench.race(*ways(bench, "source.parquet"), measure=bench.files)
    yield "Upsert 1% of `orders`, rewriting", bench.race(upsert(), measure=bench.files), theirs
    yield "The same with deletion vectors", bench.race(upsert(), after=VECTORS), theirs
    yield "Rewriting, under 512 MiB", bench.race(upsert(LIMIT)), None

    bench = Bench(engines, folder / "large", None)
    ours = bench.race(bench.photic(UPSERT, f"--table=s={folder / 'one.parquet'}"))
    theirs = bench.race(*ways(bench, "one.parquet"))
    [stats] = _statistics(ours)
    if (stats["rows_updated"], stats["rows_written"], stats["files_removed"]) != (1, 0, 1):
        raise Failure(f"a MERGE of one row did {stats}")
    # Photic counts the source's one file too.
    ours = replace(ours, figures={"Files read": stats["files_read"] - 1})
    theirs = replace(theirs, figures={"Files read": theirs.rows[0]["files_read"]})
    yield "Upsert one row", ours, theirs


def compaction(engines: Engines, folder: Path) -> Results:
    bench = Bench(engines, folder / "small", folder / "small")
    ours = bench.race(
        bench.photic("optimize t"), after=_file_size(COMPACTED_BYTES), measure=bench.files
    )
    theirs = bench.race(bench.deltalake("optimize", str(COMPACTED_BYTES)), measure=bench.files)
    yield f"Compact {layout.SMALL_FILES:,} files", ours, theirs


def clustering(engines: Engines, folder: Path) -> Results:
    table, columns = folder / "large", ", ".join(CLUSTERING)
    bench = Bench(engines, table, table)
    file_bytes = int(bench.files(table)["MiB"] * 2**20 / layout.LARGE_FILES)
    sample = f"select {columns} from t limit {PROBES}"
    filters = [
        f"select max(o_totalprice) from t where {column} = '{row[column]}'"
        for row in engines.photic_sql(folder / "source.parquet", sample).rows
        for column in CLUSTERING
    ]

    def skipping(table: Path) -> dict[str, float]:
        lines = _statistics(engines.photic_sql(table, ";".join(filters), "--stats"))
        read = [100 * line["files_read"] / line["files_total"] for line in lines]
        by_column = (read[at :: len(CLUSTERING)] for at in range(len(CLUSTERING)))
        return bench.files(table) | {
            "% of files that a point filter reads, by the worse column": max(
                map(statistics.mean, by_column)
            ),
            "And at most": max(read),
        }

    def skipping_and_second_run(table: Path) -> dict[str, float]:
        [again] = _statistics(engines.photic_sql(table, "optimize t", "--stats"))
        return skipping(table) | {"Files that a second run rewrites": again["files_removed"]}

    sized, z_order = _file_size(file_bytes), f"optimize t zorder by ({columns})"
    ours = bench.race(bench.photic(z_order), after=sized, measure=skipping)
    theirs = bench.race(bench.deltalake("optimize", str(file_bytes), *CLUSTERING), measure=skipping)
    yield "Z-order by two columns", ours, theirs
    yield "The same under 512 MiB", bench.race(bench.photic(z_order, LIMIT), after=sized), None
    clustered = f"{sized}; alter table t cluster by ({columns})"
    ours = bench.race(bench.photic("optimize t"), after=clustered, measure=skipping_and_second_run)
    yield "Cluster by them", ours, None


def _file_size(size: int) -> str:
    return f"alter table t set tblproperties (delta.targetFileSize = {size})"


def _statistics(run: Run) -> Sequence[dict[str, int]]:
    return [json.loads(line) for line in run.log]
