"""Times one way of running Photic against another, on the race's data: two builds, or two dialects.

The two take turns on each query, and swap who goes first, so that a busy spell costs both alike.
"""

import statistics

from engines import PHOTIC, Engines
from suites import Query, Suite

ROUNDS = 4


def milliseconds(engines: Engines, suite: Suite, query: Query) -> float:
    text = suite.for_spark(query) if engines.dialect == "spark" else query
    return engines.time(PHOTIC, suite, text, engines.threads).milliseconds


def ratio(own: Engines, other: Engines, suite: Suite, query: Query) -> float:
    """The median over the rounds of the first's time over the second's."""
    ratios = []
    for turn in range(ROUNDS):
        times = {
            it: milliseconds(it, suite, query) for it in [own, other][:: -1 if turn % 2 else 1]
        }
        ratios.append(times[own] / times[other])
    return statistics.median(ratios)


def report(own: Engines, other: Engines, entries: list[tuple[Suite, Query]]) -> None:
    """Prints each query's ratio, and each suite's geometric mean. Above 1, `own` is slower."""
    by_suite: dict[str, list[float]] = {}
    for suite, query in entries:
        by_suite.setdefault(suite.name, []).append(ratio(own, other, suite, query))
        print(f"against {suite.name} {query.number}: {by_suite[suite.name][-1]:.3f}", flush=True)
    for name, ratios in by_suite.items():
        rival = f"{other.binary} in the dialect {other.dialect}"
        print(f"{name}: {statistics.geometric_mean(ratios):.3f} times the time of {rival}")
