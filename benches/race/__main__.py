"""Races Photic against DuckDB, Polars and DataFusion on the same Parquet files.

Run `python3 benches/race`. It builds Photic, installs the peers, makes the data, checks every
answer, times every engine, and writes a table and a chart.

This process uses only the standard library and stays small, because Linux counts a parent's peak
memory into that of each child. All that needs a package runs as a script in the peers' environment.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import against
import report
import suites
from engines import ENGINES, FAR, FAR_BEHIND, ORACLE, PEERS, PHOTIC, Engines, Failure
from suites import Query, Suite

HERE = Path(__file__).resolve().parent

USUAL_SUITES = "tpch-1,tpch-10,tpcds-1,tpcds-10,web,analyst,nested"

# What a peer is allowed for starting Python, and for its first run of a query.
STARTUP_SECONDS, WARM_UP_MILLISECONDS = 3, 200


def usable_cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def parse_arguments() -> argparse.Namespace:
    def names(text: str) -> list[str]:
        return text.split(",")

    work = suites.ROOT / "target" / "race"
    parser = argparse.ArgumentParser(prog="benches/race", description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("--suites", type=names, default=USUAL_SUITES, help=f"default: {USUAL_SUITES}")
    add("--queries", type=names, help="numbers, such as 1,6,19 (default: all)")
    add("--engines", type=names, default=",".join(ENGINES), help=f"of {', '.join(ENGINES)}")
    add("--data", type=Path, default=work / "data", help="where the data is kept")
    add("--output", type=Path, default=work, help="where the table and the chart go")
    add("--venv", type=Path, default=work / "venv", help="where the peers are installed")
    add("--binary", type=Path, help="an existing photic binary (default: build one)")
    add("--threads", type=int, default=usable_cores(), help="default: one a core")
    add("--runs", type=int, default=3, help="timed runs after the warm-up (default: 3)")
    add("--memory-limit", help="such as 512MiB; races only the engines that can keep to one")
    add("--seed", type=int, help="draw TPC-H parameters in place of the validation ones")
    add("--no-scaling", action="store_true", help="skip Photic's runs on one and two threads")
    stop = parser.add_mutually_exclusive_group().add_argument
    stop("--check-only", action="store_true", help="stop after checking the answers")
    stop("--against", type=Path, help="another photic binary, to time this one against")
    stop("--dialects", action="store_true", help="time Spark's dialect against DataFusion's")
    stop("--data-only", action="store_true", help="stop after making the data and the queries")
    arguments = parser.parse_args()
    if unknown := set(arguments.engines) - set(ENGINES):
        parser.error(f"no engine {min(unknown)}; choose from {', '.join(ENGINES)}")
    if arguments.threads < 1 or arguments.runs < 1:
        parser.error("--threads and --runs take at least 1")
    if arguments.against:
        arguments.engines = [PHOTIC]
    if arguments.memory_limit:
        arguments.engines = [name for name in arguments.engines if name in (PHOTIC, ORACLE)]
    return arguments


def install_peers(venv: Path) -> Path:
    python = venv / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    pip = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([python, *pip, "-r", HERE / "requirements.txt"], check=True)
    return python


def build_photic() -> Path:
    subprocess.run(["cargo", "build", "--release", "-p", "photic-cli"], cwd=suites.ROOT, check=True)
    return Path(suites.cargo_metadata()["target_directory"]) / "release" / "photic"


def compare_ours(
    engines: Engines, name: str, suite: Suite, query: Query, actual: Path, expected: Path
) -> None:
    """DuckDB divides decimals as floats, so it may rank equal quotients apart. DataFusion decides."""
    try:
        engines.compare(name, query, actual, expected)
    except Failure as difference:
        if not suite.name.startswith("tpcds") or "/" not in query.sql:
            raise
        second = expected.with_name("second.arrow")
        engines.answer("datafusion", suite, query, second, None)
        engines.compare(name, query, actual, second)
        print(f"{suite.name} {query.number} agrees with DataFusion, and not DuckDB: {difference}")


def check(engines: Engines, names: list[str], suite: Suite, query: Query) -> dict[str, str]:
    """What is wrong with each engine that fails the query or gives a wrong answer."""
    problems = {}
    with tempfile.TemporaryDirectory() as folder:
        expected, actual = Path(folder) / "expected.arrow", Path(folder) / "actual.arrow"
        peers = {ORACLE: engines.answer(ORACLE, suite, query, expected, None)}
        for name in names:
            try:
                if name in PEERS and name != ORACLE:
                    most = STARTUP_SECONDS + FAR * min(peers.values()) / 1000
                    taken = engines.answer(name, suite, query, actual, most)
                    engines.compare(name, query, actual, expected)
                    peers[name] = taken
                elif name != ORACLE:
                    engines.answer(name, suite, query, actual, None)
                    compare_ours(engines, name, suite, query, actual, expected)
                elif query.published:
                    engines.compare(name, query, expected, expected)
            except Failure as failure:
                problems[name] = str(failure)
    # The first run of a short query says little.
    most = FAR * min(peers.values()) + WARM_UP_MILLISECONDS
    return problems | {name: FAR_BEHIND for name in names if peers.get(name, 0) > most}


def main() -> int:
    arguments = parse_arguments()
    folders = {name: suites.folder_of(name, arguments.data) for name in arguments.suites}
    python = install_peers(arguments.venv)
    for folder in folders.values():
        subprocess.run([python, HERE / "make_data.py", folder], check=True)
    chosen = [suites.load(name, folder, arguments.seed) for name, folder in folders.items()]
    for suite in chosen:
        if arguments.seed is None:
            suite.write_queries()
    if arguments.data_only:
        return 0

    needs_photic = any(name.startswith(PHOTIC) for name in arguments.engines)
    binary = arguments.binary or (build_photic() if needs_photic else Path("photic"))
    engines = Engines(python, binary, arguments.threads, arguments.runs, arguments.memory_limit)
    entries = [
        (suite, query)
        for suite in chosen
        for query in suite.queries
        if arguments.queries is None or str(query.number) in arguments.queries
    ]
    if not entries:
        raise Failure("no suite has such a query; give numbers, as in --queries 1,6")

    if arguments.dialects:
        against.report(replace(engines, dialect="spark"), engines, entries)
        return 0

    results = []
    for suite, query in entries:
        problems = check(engines, arguments.engines, suite, query)
        verdict = "; ".join(f"{name}: {problem}" for name, problem in problems.items())
        print(f"check {suite.name} {query.number}: {verdict or 'right'}", flush=True)
        results.append(report.Result(suite.name, query.number, query.title, problems))
    if any(PHOTIC in result.problems for result in results):
        raise Failure("Photic got a query wrong, so nothing was timed")
    if arguments.against:
        against.report(engines, replace(engines, binary=arguments.against), entries)
    if arguments.check_only or arguments.against:
        return 0

    for (suite, query), result in zip(entries, results, strict=True):
        for name in arguments.engines:
            if name not in result.problems:
                try:
                    result.timings[name] = engines.time(name, suite, query, arguments.threads)
                except Failure as failure:
                    if name == PHOTIC:
                        raise
                    result.problems[name] = str(failure)
        if PHOTIC in arguments.engines and not arguments.no_scaling:
            for threads in (1, 2):
                timed = result.timings[PHOTIC] if threads == arguments.threads else None
                result.by_threads[threads] = timed or engines.time(PHOTIC, suite, query, threads)
        times = ", ".join(f"{name} {t.milliseconds:.1f}" for name, t in result.timings.items())
        print(f"time {suite.name} {query.number}: {times} ms", flush=True)

    print(report.write(results, engines.describe(), arguments.output))
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (Failure, ValueError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
