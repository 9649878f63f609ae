"""The records of a sqllogictest file, and its way of comparing a result with SQLite's."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

Row = tuple[object, ...]


@dataclass(frozen=True)
class Statement:
    sql: str


@dataclass(frozen=True)
class Query:
    sql: str
    types: str
    """A letter for each column: I, R or T."""
    order: str
    expected: list[str]

    def is_answered_by(self, rows: list[Row]) -> bool:
        if any(len(row) != len(self.types) for row in rows):
            return False
        table = [list(map(cell, row, self.types)) for row in rows]
        cells = [it for row in (sorted(table) if self.order == "rowsort" else table) for it in row]
        if self.order == "valuesort":
            cells.sort()
        digest = hashlib.md5("".join(f"{it}\n" for it in cells).encode()).hexdigest()
        return self.expected in (cells, [f"{len(cells)} values hashing to {digest}"])


def cell(value: object, letter: str) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, int | float | Decimal) and letter != "T":
        return str(int(value)) if letter == "I" else f"{value:.3f}"
    return str(value) or "(empty)"


def records(path: Path) -> Iterator[Statement | Query]:
    """Those that are meant to succeed, and are not for one named engine."""
    for block in path.read_text().split("\n\n"):
        lines = [it for it in block.splitlines() if it and not it.startswith(("#", "skipif"))]
        match lines[0].split() if lines else []:
            case ["statement", "ok"]:
                yield Statement("\n".join(lines[1:]))
            case ["query", types, order, *_]:
                end = lines.index("----") if "----" in lines else len(lines)
                yield Query("\n".join(lines[1:end]), types, order, lines[end + 1 :])
            case ["halt"]:
                return
