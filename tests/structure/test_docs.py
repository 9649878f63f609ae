"""The manual's links lead somewhere, each page has a link to it, and its chart is up to date."""

import re
import subprocess
import sys
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("benches/*/README.md")]


def prose(page: Path) -> str:
    return re.sub(r"(?ms)^```.*?^```$", "", page.read_text(encoding="utf-8"))


def anchors(page: Path) -> set[str]:
    """As GitHub makes them of headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings}


def links(page: Path) -> list[tuple[Path, str]]:
    """The file and the anchor of each relative link."""
    found = re.findall(r"\]\((?!\w+://)([^)#\s]*)#?([^)\s]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


class Docs(unittest.TestCase):
    def test_links_resolve(self) -> None:
        broken = [
            f"{page.relative_to(ROOT)} -> {target.name}#{anchor}"
            for page in PAGES
            for target, anchor in links(page)
            if not target.exists() or (anchor and anchor not in anchors(target))
        ]
        self.assertEqual(broken, [])

    def test_the_readme_lists_every_page(self) -> None:
        listed = {target for target, _ in links(ROOT / "README.md")}
        self.assertEqual(set(ROOT.glob("docs/**/*.md")) - listed, set())

    def test_the_chart_has_the_current_figures(self) -> None:
        drawn = subprocess.check_output([sys.executable, ROOT / "benches/chart.py"], text=True)
        remedy = "run: python3 benches/chart.py > docs/speed.svg"
        self.assertEqual((ROOT / "docs/speed.svg").read_text(), drawn, remedy)
