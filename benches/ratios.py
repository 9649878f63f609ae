#!/usr/bin/env python3
"""Runs the kernel and operator benchmarks, and prints their ratios as Markdown tables.

benches/ratios.py            measure, then print
benches/ratios.py --reuse    print the last measurement
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RESULTS = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve() / "ratios"
OPERATOR = "operators/"
LEVELS = ["baseline", "sse2", "sse4.2", "avx2", "avx512", "neon"]

# For each case, each contender's median in nanoseconds a row.
Times = dict[str, dict[str, float]]


def measure() -> None:
    # A case that was since renamed would otherwise linger in the tables.
    shutil.rmtree(RESULTS, ignore_errors=True)
    command = [
        "cargo",
        "bench",
        "-p",
        "photic-benches",
        "--bench",
        "kernels",
        "--bench",
        "operators",
    ]
    env = {**os.environ, "CRITERION_HOME": str(RESULTS)}
    if subprocess.run(command, cwd=ROOT, env=env, stdout=sys.stderr, check=False).returncode:
        sys.exit("the benchmarks failed; see the output above")


def read() -> Times:
    times: Times = defaultdict(dict)
    for path in sorted(RESULTS.glob("**/new/benchmark.json"), key=lambda p: p.stat().st_mtime_ns):
        case = json.loads(path.read_text())
        median = json.loads(path.with_name("estimates.json").read_text())["median"]
        rows = case["throughput"]["Elements"]
        times[case["group_id"]][case["function_id"]] = median["point_estimate"] / rows
    return times


def print_table(times: Times, title: str, ours: list[str], rivals: list[str]) -> None:
    """Prints every contender's time, then each rival's over that of the last of ours."""

    def line(cells: list[str]) -> None:
        print("| " + " | ".join(cells) + " |")

    header = [f"{title}, ns a row", *ours, *rivals, *(f"Speedup over {name}" for name in rivals)]
    line(header)
    line(["---"] + ["---:"] * (len(header) - 1))
    for case, time in times.items():
        best = [time[name] for name in ours if name in time][-1]
        cells = [f"{time[name]:.3f}" if name in time else "" for name in ours + rivals]
        ratios = [f"{time[name] / best:.1f}x" if name in time else "" for name in rivals]
        line([case.removeprefix(OPERATOR).replace("|", "\\|"), *cells, *ratios])
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=(__doc__ or "").splitlines()[0])
    parser.add_argument("--reuse", action="store_true", help="print the last measurement")
    if not parser.parse_args().reuse:
        measure()
    times = read()
    if not times:
        sys.exit(f"no results in {RESULTS}; run without --reuse")
    operators = {case: time for case, time in times.items() if case.startswith(OPERATOR)}
    kernels = {case: time for case, time in times.items() if case not in operators}
    levels = [level for level in LEVELS if any(level in time for time in kernels.values())]
    print_table(operators, "Operator", ["photic"], ["rows"])
    print_table(kernels, "Kernel", levels, ["reference", "arrow"])


if __name__ == "__main__":
    main()
