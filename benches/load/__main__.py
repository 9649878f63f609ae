"""Races loading TPC-H's lineitem from one text file: Photic into Delta, its peers into Parquet.

This process stays small, because Linux counts a parent's peak memory into that of each child.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent


class Run(NamedTuple):
    seconds: float
    peak_mib: float


# Each engine's ways of doing one job.
Ways = dict[str, list[Callable[[], Run]]]


def measure(*command: str | Path) -> tuple[Run, str]:
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        sys.exit(f"error: {command} failed")
    return Run(time.perf_counter() - started, usage.ru_maxrss / 2**10), printed


def peer(job: str, *paths: Path) -> Run:
    run, printed = measure(sys.executable, HERE / "peer.py", job, *paths)
    return run._replace(seconds=float(printed.split()[-1]))


def load(binary: Path, source: Path, table: Path) -> Run:
    shutil.rmtree(table, ignore_errors=True)
    return measure(binary, "write", table, source)[0]


def peek(binary: Path, source: Path) -> Run:
    query = "select * from read_files(:path) limit 5"
    return measure(binary, "sql", "--param", f"path={source}", query)[0]


def text_file(work: Path, scale: str, extension: str) -> Path:
    path = work / f"lineitem-{scale}.{extension}"
    unfinished = work / f"lineitem.{extension}"
    if not path.exists():
        unfinished.unlink(missing_ok=True)
        if extension == "csv":
            generator = Path(sys.executable).with_name("tpchgen-cli")
            measure(generator, "csv", "-s", scale, "--tables", "lineitem", "--output-dir", work)
        else:
            peer("to-json", text_file(work, scale, "csv"), unfinished)
        unfinished.rename(path)
    return path


def repeated(source: Path, times: int) -> Path:
    """A file with the rows of `source`, that many `times` over."""
    path = source.with_stem("repeated")
    with path.open("wb") as whole:
        for nth in range(times):
            with source.open("rb") as part:
                if nth > 0 and source.suffix == ".csv":
                    part.readline()
                shutil.copyfileobj(part, whole)
    return path


def race(title: str, ways: Ways, runs: int) -> None:
    """Warms up with every way, and then the engines take turns with their fastest."""
    best = [min(own, key=lambda way: way().seconds) for own in ways.values()]
    turns = [[way() for way in best] for _ in range(runs)]
    medians = [sorted(own)[runs // 2] for own in zip(*turns, strict=True)]
    for engine, run in zip(ways, medians, strict=True):
        ratio = run.seconds / medians[0].seconds
        print(f"| {title} | {engine} | {run.seconds:.3f} | {ratio:.2f}x | {run.peak_mib:,.0f} |")
        title = ""


def main() -> None:
    parser = argparse.ArgumentParser(prog="benches/load/run", description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("--binary", type=Path, required=True)
    add("--scale", default="1", help="of TPC-H (default: 1)")
    add("--formats", nargs="+", choices=["csv", "jsonl"], default=["csv", "jsonl"])
    add("--runs", type=int, default=5, help="timed runs after the warm-up (default: 5)")
    add("--repeat", type=int, help="also load the rows this many times over, to see the memory")
    add("--work", type=Path, default=HERE.parents[1] / "target" / "load", help="for the files")
    arguments = parser.parse_args()
    binary, work = arguments.binary, arguments.work
    work.mkdir(parents=True, exist_ok=True)
    sources = [text_file(work, arguments.scale, extension) for extension in arguments.formats]

    print(
        "| Job | Engine | Seconds | Over Photic's | Peak MiB |\n| --- | --- | ---: | ---: | ---: |"
    )
    table, parquet = work / "table", work / "peer.parquet"
    for source in sources:
        loads: Ways = {"Photic": [partial(load, binary, source, table)]}
        peeks: Ways = {"Photic": [partial(peek, binary, source)]}
        for engine, other in {"DuckDB": "unordered", "Polars": "eager"}.items():
            job = engine.lower()
            loads[engine] = [partial(peer, it, source, parquet) for it in (job, f"{job}-{other}")]
            peeks[engine] = [partial(peer, f"{job}-peek", source)]
        race(f"Load {source.name}, {source.stat().st_size / 1e6:,.0f} MB", loads, arguments.runs)
        peer("check", source, table)
        race("Its first five rows", peeks, arguments.runs)
        if arguments.repeat:
            large = repeated(source, arguments.repeat)
            run = load(binary, large, table)
            large.unlink()
            title = f"Load it {arguments.repeat} times over"
            print(f"| {title} | Photic | {run.seconds:.3f} | | {run.peak_mib:,.0f} |")


if __name__ == "__main__":
    main()
