"""The files of the release that `PHOTIC_RELEASE` names, and the examples in them."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Example:
    page: str
    line: int
    code: str

    def __str__(self) -> str:
        return f"{self.page}:{self.line}"


def files(*paths: str) -> dict[str, str]:
    """The text of each file at or under `paths`."""
    release = os.environ["PHOTIC_RELEASE"]
    names = _git("ls-tree", "-r", "--name-only", release, "--", *paths).splitlines()
    return {name: _git("show", f"{release}:{name}") for name in names}


def examples(language: str) -> list[Example]:
    return [
        Example(page, text.count("\n", 0, block.start()) + 1, block[1])
        for page, text in files("README.md", "docs").items()
        for block in re.finditer(rf"^```{language}\b.*?\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    ]


def _git(*arguments: str) -> str:
    return subprocess.check_output(["git", "-C", ROOT, *arguments], encoding="utf-8")
