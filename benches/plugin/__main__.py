"""Races Spark with Photic's plug-in against Spark alone, and against Comet."""

import argparse
import multiprocessing
import pickle
import statistics
import sys
import tempfile
from pathlib import Path

import answers
import changes
import engine
import workloads
from engine import Run
from workloads import Workload

Results = dict[str, dict[str, Run]]


def options() -> argparse.Namespace:
    def words(text: str) -> list[str]:
        return text.split(",")

    parser = argparse.ArgumentParser(prog="benches/plugin/run", description=__doc__)
    parser.add_argument("--suites", type=words, default="tpch-10,tpch-10-deleted,tpcds-10")
    parser.add_argument(
        "--engines",
        type=words,
        default="spark,photic,comet",
        help=f"among {', '.join(engine.ENGINES)}",
    )
    parser.add_argument("--queries", type=words, help="only these, such as 1,14a")
    parser.add_argument("--runs", type=int, default=1, help="timed runs of each query")
    parser.add_argument("--cold", action="store_true", help="skip the warm-up at scale 1")
    parser.add_argument("--changes", metavar="SCALE", help="race a MERGE and a stream instead")
    parser.add_argument("--conf", action="append", default=[], metavar="KEY=VALUE")
    for hidden in ("--target", "--jars", "--photic", "--comet"):
        parser.add_argument(hidden, type=Path, required=True, help=argparse.SUPPRESS)
    return parser.parse_args()


def run_engine(name: str, suites: list[Workload], args: argparse.Namespace) -> Results:
    def warm_up(suite: Workload) -> Workload | None:
        small = workloads.at_scale_one(suite.name)
        is_timed = "-" not in name and not args.cold
        return (
            None if not is_timed else workloads.load(small, args.target / "race/data", args.queries)
        )

    work = args.target / "plugin"
    work.mkdir(exist_ok=True)
    own = {"spark": [], "comet": [args.comet]}.get(name, [args.photic])
    job = argparse.Namespace(
        engine=name,
        class_path=":".join(map(str, [args.jars / "*", *own])),
        work=work,
        settings=dict(setting.split("=", 1) for setting in args.conf),
        workloads=[(warm_up(suite), suite) for suite in suites],
        runs=args.runs,
        output=work / f"{name}.pickle",
    )
    process = multiprocessing.get_context("spawn").Process(target=engine.main, args=[job])
    process.start()
    process.join()
    if process.exitcode:
        sys.exit(f"error: {name} failed")
    results: Results = pickle.loads(job.output.read_bytes())
    return results


def race_changes(args: argparse.Namespace) -> None:
    names = ["tpch-1", f"tpch-{args.changes}"]
    warm_up, data = (workloads.load(name, args.target / "race/data").folder for name in names)
    with tempfile.TemporaryDirectory(dir=args.target) as folder:
        spark = engine.start("photic", f"{args.jars}/*:{args.photic}", Path(folder), {})
        changes.race(spark, warm_up, data, Path(folder), args.runs)
        spark.stop()


def report(suite: Workload, runs: dict[str, dict[str, Run]]) -> list[str]:
    """Prints the suite's table, and returns what is wrong with Photic's answers and plans."""
    peers = [name for name in ("spark", "comet") if name in runs and "photic" in runs]
    titles = [*(f"{name}, s" for name in runs), *(f"{name} over photic" for name in peers)]
    print(
        f"\n## {suite.name}\n\n| Query | {' | '.join(titles)} |\n|{' ---: |' * (len(titles) + 1)}"
    )
    columns = [[it.seconds for it in run.values()] for run in runs.values()]
    for peer in peers:
        columns.append([it.seconds / runs["photic"][n].seconds for n, it in runs[peer].items()])
    lines = [*zip(suite.queries, zip(*columns, strict=True), strict=True)]
    lines.append(("**Geometric mean**", tuple(map(statistics.geometric_mean, columns))))
    lines.append(("Least", tuple(map(min, columns))))
    for title, figures in lines:
        print(f"| {title} | {' | '.join(f'{figure:.2f}' for figure in figures)} |")

    faults = []
    for own in (it for it in runs if it.startswith("photic")):
        for name, ours in runs[own].items():
            found: list[str | None] = [*ours.fallbacks]
            if "spark" in runs:
                order = suite.queries[name].order()
                found.append(answers.difference(ours, runs["spark"][name], order))
            faults += [f"{own}, {suite.name} query {name}: {fault}" for fault in found if fault]
    return faults


def main() -> None:
    args = options()
    names = [] if args.changes else args.suites
    suites = [workloads.load(name, args.target / "race/data", args.queries) for name in names]
    results = {}
    for name in args.engines:
        # Files alone do not say which rows are deleted, and Comet's own claim is for TPC-H.
        own = [
            it for it in suites if name != "comet" or it.name.count("-") == 1 and "tpch" in it.name
        ]
        results[name] = run_engine(name, own, args) if own else {}
    if args.changes:
        race_changes(args)
    faults = []
    for suite in suites:
        faults += report(
            suite, {n: it[suite.name] for n, it in results.items() if suite.name in it}
        )
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
