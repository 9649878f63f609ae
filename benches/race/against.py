"""Times one build of Photic against another, on the race's data.

The two take turns on each query, and swap who goes first, so that a busy spell costs both alike.
"""

import statistics
from dataclasses import replace
from pathlib import Path

from engines import PHOTIC, Engines
from suites import Query, Suite

ROUNDS = 4


def ratio(engines: Engines, other: Path, suite: Suite, query: Query) -> float:
    """The median over the rounds of this build's time over the other's."""
    builds = [engines, replace(engines, binary=other)]
    ratios = []
    for turn in range(ROUNDS):
        order = builds[:: -1 if turn % 2 else 1]
        times = {it.binary: it.time(PHOTIC, suite, query, it.threads).milliseconds for it in order}
        ratios.append(times[engines.binary] / times[other])
    return statistics.median(ratios)


def report(engines: Engines, other: Path, entries: list[tuple[Suite, Query]]) -> None:
    """Prints each query's ratio, and each suite's geometric mean. Above 1, this build is slower."""
    by_suite: dict[str, list[float]] = {}
    for suite, query in entries:
        by_suite.setdefault(suite.name, []).append(ratio(engines, other, suite, query))
        print(f"against {suite.name} {query.number}: {by_suite[suite.name][-1]:.3f}", flush=True)
    for name, ratios in by_suite.items():
        print(f"{name}: {statistics.geometric_mean(ratios):.3f} times the time of {other}")
