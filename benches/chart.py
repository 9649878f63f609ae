"""Draws the README's chart from the tables of docs/performance.md.

python3 benches/chart.py > docs/speed.svg
"""

import re
from pathlib import Path

FIGURES = Path(__file__).parents[1] / "docs/performance.md"

# Each group's title, and each of its bars' label and the first cell of its row in FIGURES.
GROUPS = {
    "Queries, against the fastest of DuckDB, Polars and DataFusion": {
        "TPC-H, scale 10": "tpch-10",
        "TPC-DS, scale 10": "tpcds-10",
        "Web analytics": "web",
    },
    "Delta tables, against deltalake": {
        "Write a table": "Write `lineitem` at scale 1",
        "Upsert 1% of its rows": "Upsert 1% of `orders`, rewriting",
        "Compact 1,000 files": "Compact 1,000 files",
    },
    "Spark with the plug-in, against Spark alone": {
        "TPC-H, scale 10": "TPC-H",
        "TPC-DS, scale 10": "TPC-DS, in Spark's 103 texts",
    },
}

# In pixels.
WIDTH, MARGIN, LINE, BAR_START, LONGEST_BAR = 600, 16, 21, 170, 370
INK, FAINT, BAR = "#1d2730", "#5b6770", "#0b7a8c"


def speedup(page: str, row: str) -> float:
    """The first ratio, such as `2.60x`, in the first row of a table that starts with this cell."""
    found = re.search(rf"^\| {re.escape(row)} \|.*?(\d+\.\d+)x", page, re.MULTILINE)
    if not found:
        raise SystemExit(f"{FIGURES} has no row `{row}` with a ratio; update GROUPS")
    return float(found[1])


def text(x: float, y: int, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y}"{style and " "}{style}>{words}</text>'


def chart(page: str) -> str:
    ratios = {row: speedup(page, row) for bars in GROUPS.values() for row in bars.values()}
    scale, y, shapes = LONGEST_BAR / max(ratios.values()), 0, []
    for title, bars in GROUPS.items():
        y += LINE + 6
        shapes.append(text(MARGIN, y, title, 'font-weight="bold"'))
        for label, row in bars.items():
            y += LINE
            length = ratios[row] * scale
            shapes += [
                text(BAR_START - 8, y, label, 'text-anchor="end"'),
                f'<path d="M{BAR_START} {y - 12}h{length:.0f}v15H{BAR_START}z" fill="{BAR}"/>',
                f'<path d="M{BAR_START + scale:.0f} {y - 12}v15" stroke="#fff" stroke-width="2"/>',
                text(BAR_START + length + 6, y, f"{ratios[row]:.2f}x"),
            ]
    y += LINE + 6
    caption = "How many times faster Photic is, on two cores. The white mark is the other's speed."
    shapes.append(text(MARGIN, y, caption, f'fill="{FAINT}" font-size="12"'))
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + MARGIN}" '
        f'font-family="sans-serif" font-size="13" fill="{INK}">'
    )
    # It brings its own background, so that it can be read on a dark page too.
    background = '<rect width="100%" height="100%" rx="8" fill="#fff"/>'
    return "\n".join([opening, background, *shapes, "</svg>"])


if __name__ == "__main__":
    print(chart(FIGURES.read_text(encoding="utf-8")))
