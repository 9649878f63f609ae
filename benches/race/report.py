"""Turns timings into Markdown tables and an SVG chart.

A speedup is taken for each query, against that query's fastest peer, and then averaged
geometrically. A peer that failed a query is left out of that query only.
"""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import geometric_mean

from engines import BASELINE, ENGINES, FAR_BEHIND, PEERS, PHOTIC, Timing

LABELS = {
    PHOTIC: "Photic",
    "duckdb": "DuckDB",
    "polars": "Polars",
    "datafusion": "DataFusion",
    BASELINE: "`--engine datafusion`",
}


@dataclass
class Result:
    """All that was measured of one query."""

    suite: str
    number: int
    title: str
    problems: dict[str, str]
    timings: dict[str, Timing] = field(default_factory=dict)
    by_threads: dict[int, Timing] = field(default_factory=dict)

    def ratio(self, slow: Sequence[str], fast: str = PHOTIC) -> float | None:
        """The time of the fastest of `slow` over that of `fast`."""
        times = [self.timings[name].milliseconds for name in slow if name in self.timings]
        is_known = times and fast in self.timings
        return min(times) / self.timings[fast].milliseconds if is_known else None

    def two_threads_over_one(self) -> float | None:
        times = self.by_threads
        return times[1].milliseconds / times[2].milliseconds if times else None


Suites = dict[str, list[Result]]


def write(results: list[Result], method: str, folder: Path) -> str:
    """Writes `race.md`, `race.svg` and the raw `race.json`, and returns the Markdown."""
    suites: Suites = {}
    for result in results:
        suites.setdefault(result.suite, []).append(result)
    chart = "![Time against Photic's, by suite](race.svg)"
    sections = [method, chart, _summary(suites)]
    sections += [f"### {name}\n\n{_queries(each)}" for name, each in suites.items()]
    markdown = "\n\n".join(sections) + "\n"

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "race.md").write_text(markdown)
    (folder / "race.svg").write_text(_chart(suites))
    (folder / "race.json").write_text(json.dumps([asdict(each) for each in results], indent=1))
    return markdown


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return geometric_mean(known) if known else None


def _times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}x"


def _amount(value: float | None) -> str:
    return "" if value is None else f"{value:,.{1 if value < 100 else 0}f}"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["---", *["---:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])


def _summary(suites: Suites) -> str:
    def row(name: str, results: list[Result]) -> list[str]:
        over_peers = [result.ratio(PEERS) for result in results]
        ratios = [
            _mean(over_peers),
            min(filter(None, over_peers), default=None),
            _mean(result.ratio([BASELINE]) for result in results),
            _mean(result.two_threads_over_one() for result in results),
            _mean(result.ratio([BASELINE], "datafusion") for result in results),
        ]
        return [name, *map(_times, ratios)]

    header = ["Suite", "Over the fastest peer", "Worst query", f"Over {LABELS[BASELINE]}"]
    header += ["Two threads over one", f"Time of {LABELS[BASELINE]} over DataFusion's"]
    summary = _table(header, (row(name, results) for name, results in suites.items()))

    pairs = zip(suites.get("tpch-1", []), suites.get("tpch-10", []), strict=False)
    growth = _mean(
        large.timings[PHOTIC].milliseconds / small.timings[PHOTIC].milliseconds
        for small, large in pairs
        if PHOTIC in small.timings
    )
    scaling = f"\n\nPhotic takes {_times(growth)} as long at scale 10 as at scale 1."
    return summary + (scaling if growth else "")


def _queries(results: list[Result]) -> str:
    names = [name for name in ENGINES if any(name in result.timings for result in results)]
    timings = [[r.timings[name] for r in results if name in r.timings] for name in names]
    rows = [
        [
            f"{r.number} {r.title}".strip(),
            *(_amount(r.timings[n].milliseconds) if n in r.timings else "" for n in names),
            _times(r.ratio(PEERS)),
        ]
        for r in results
    ]
    means = (_amount(_mean(t.milliseconds for t in each)) for each in timings)
    peaks = (_amount(max(t.peak_mib for t in each)) for each in timings)
    rows.append(["**Geometric mean**", *means, _times(_mean(r.ratio(PEERS) for r in results))])
    rows.append(["Peak memory, MiB", *peaks, ""])
    failures = "".join(
        f"\n\n{LABELS[name]} failed query {result.number}: {problem}"
        for result in results
        for name, problem in result.problems.items()
        if problem != FAR_BEHIND
    )
    return _table(["Query", *(LABELS[n] for n in names), "Over the fastest peer"], rows) + failures


def _chart(suites: Suites) -> str:
    """One group of bars a suite: each engine's time as a multiple of Photic's."""
    width, left, longest_bar, step = 640, 170, 400, 22
    groups = {
        suite: {
            LABELS[name]: ratio
            for name in (PHOTIC, *PEERS)
            if (ratio := _mean(result.ratio([name]) for result in results))
        }
        for suite, results in suites.items()
    }
    most = math.ceil(max((r for group in groups.values() for r in group.values()), default=1))
    y = 26
    shapes = [f'<text x="12" y="{y}">Time as a multiple of Photic\'s; shorter is faster</text>']
    for suite, group in groups.items():
        y += step // 2
        shapes.append(f'<text x="12" y="{y + step}" font-weight="bold">{suite}</text>')
        for label, ratio in group.items():
            y += step
            bar = round(longest_bar * ratio / most)
            color = "#0b7a8c" if label == LABELS[PHOTIC] else "#a9b4bc"
            shapes += [
                f'<text x="{left - 8}" y="{y}" text-anchor="end">{label}</text>',
                f'<rect x="{left}" y="{y - 13}" width="{bar}" height="17" fill="{color}"/>',
                f'<text x="{left + bar + 6}" y="{y}">{ratio:.1f}x</text>',
            ]
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{y + step}" '
        'font-family="sans-serif" font-size="13" fill="#1d2730">'
    )
    background = '<rect width="100%" height="100%" fill="#fff"/>'
    return "\n".join([opening, background, *shapes, "</svg>\n"])
