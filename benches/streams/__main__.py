"""Races a stream against the same micro-batches through deltalake, and times a long run's commits."""

import argparse
import json
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import photic
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake import CommitProperties, DeltaTable, Transaction, write_deltalake

QUERY = "select id, at, device, kind, value * 2 as value from source where kind <> 'ping'"
CHECK = "select count(*), sum(id), sum(device), max(at), sum(length(kind)), sum(value) from t"
CHECKPOINT_INTERVAL = 10


def events(first: int, count: int) -> photic.Result:
    return photic.sql(f"""
        select value as id, to_timestamp_micros(1700000000000000 + value * 997) as at,
            cast(floor(random() * 100000) as int) as device,
            ['ping', 'view', 'view', 'click', 'buy'][1 + cast(floor(random() * 5) as int)] as kind,
            cast(floor(random() * 10000) as bigint) as value
        from range({first}, {first + count})""")


def by_photic(source: Path, target: Path, _commits: int) -> None:
    photic.Stream(source, target, QUERY, app_id="photic", max_files=1).drain()


def by_deltalake(read: Callable[[DeltaTable, int], pa.Table]) -> Callable[[Path, Path, int], None]:
    def stream(source: Path, target: Path, commits: int) -> None:
        origin, sink = DeltaTable(source), DeltaTable(target)
        for version in range(1, commits + 1):
            rows = read(origin, version)
            rows = rows.filter(pc.field("kind") != "ping")
            rows = rows.set_column(4, "value", pc.multiply(rows["value"], 2))
            offset = CommitProperties(app_transactions=[Transaction("deltalake", version)])
            write_deltalake(sink, rows, mode="append", commit_properties=offset)

    return stream


def from_the_feed(table: DeltaTable, version: int) -> pa.Table:
    rows = pa.table(table.load_cdf(version, version)).select(range(5))
    return rows.set_column(3, "kind", rows["kind"].cast(pa.string()))


def from_the_files(table: DeltaTable, version: int) -> pa.Table:
    folder = Path(table.table_uri.removeprefix("file://"))
    actions = map(json.loads, (folder / f"_delta_log/{version:020}.json").read_text().splitlines())
    files = [folder / it["add"]["path"] for it in actions if "add" in it]
    return pa.concat_tables(pq.ParquetFile(file).read() for file in files)


def race(work: Path, commits: int, rows: int, runs: int) -> str:
    source, empty, target = work / "source", work / "empty", work / "target"
    photic.write(source, events(0, 0), configuration={"delta.enableChangeDataFeed": "true"})
    by_photic(source, empty, 0)
    for commit in range(commits):
        photic.write(source, events(commit * rows, rows), mode="append")
    expected = photic.sql(f"with t as ({QUERY}) {CHECK}", source=source).to_pyarrow_table()

    ways = [by_photic, by_deltalake(from_the_feed), by_deltalake(from_the_files)]
    times: list[list[float]] = [[] for _ in ways]
    for _ in range(1 + runs):
        for way, own in zip(ways, times, strict=True):
            shutil.copytree(empty, target)
            started = time.perf_counter()
            way(source, target, commits)
            own.append(time.perf_counter() - started)
            table = photic.Table(target)
            if (
                table.version() != commits
                or photic.sql(CHECK, t=table).to_pyarrow_table() != expected
            ):
                sys.exit(f"error: {way.__name__} gave other rows, or other micro-batches")
            shutil.rmtree(target)
    for folder in (source, empty):
        shutil.rmtree(folder)
    ours, *theirs = (commits * rows / statistics.median(own[1:]) / 1e6 for own in times)
    return f"| {commits} of {rows:,} rows | {ours:.2f} | {max(theirs):.2f} | {ours / max(theirs):.2f}x |"


def commit_costs(work: Path, commits: int) -> None:
    """Each micro-batch takes a commit that has just been made, so both logs grow."""
    photic.write(work / "live", events(0, 0), configuration={"delta.checkpointInterval": "100"})
    source = photic.Table(work / "live")
    stream = photic.Stream(source, work / "copy", app_id="copy")
    stream.drain()
    rows, times = events(0, 100).to_pyarrow_table(), {}
    for version in range(1, commits + 1):
        photic.sql("insert into t select * from new", t=source, new=rows)
        started = time.perf_counter()
        written = stream.step()
        times[version] = (time.perf_counter() - started) * 1000
        if written is None or (written.version, written.rows_inserted) != (version, len(rows)):
            sys.exit(f"error: micro-batch {version} wrote {written}")

    print("\n| Commits | Median ms | With a checkpoint |\n| --- | ---: | ---: |")
    tenth = commits // 10
    for first in (1, commits // 2 - tenth // 2 + 1, commits - tenth + 1):
        versions = range(first, first + tenth)
        plain = statistics.median(times[it] for it in versions if it % CHECKPOINT_INTERVAL)
        checkpoints = statistics.median(
            times[it] for it in versions if not it % CHECKPOINT_INTERVAL
        )
        print(f"| {first:,} to {versions[-1]:,} | {plain:.2f} | {checkpoints:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="benches/streams/run", description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="for the tables")
    parser.add_argument("--runs", type=int, default=3, help="after the warm-up (default: 3)")
    parser.add_argument("--commits", type=int, default=10_000, help="of the long run, or 0")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.work) as folder:
        work = Path(folder).resolve()
        print(
            "| Micro-batches | Photic, million rows a second | deltalake | Photic over deltalake |"
        )
        print("| --- | ---: | ---: | ---: |")
        for commits, rows in [(100, 10_000), (50, 200_000), (10, 1_000_000)]:
            print(race(work, commits, rows, arguments.runs), flush=True)
        if arguments.commits:
            commit_costs(work, arguments.commits)


if __name__ == "__main__":
    main()
