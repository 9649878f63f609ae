"""Another library's filter, as a condition that lets Photic skip files and rows.

The condition holds for every row that the filter keeps, and perhaps for more. The library still
applies its own filter, so whatever is not understood here is simply left out.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Protocol

from photic import _spelling as spell

if TYPE_CHECKING:
    from photic._result import Result

ANY_ROW = "true"

_MIRRORED = {"=": "=", "<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

# The values that a column of each kind compares with alike in every library.
_KINDS = {"integer": int, "text": str, "date": date, "decimal": Decimal, "boolean": bool}


@dataclass(frozen=True)
class Column:
    name: str


@dataclass(frozen=True)
class Constant:
    value: object


@dataclass
class Condition:
    """Spells the parts of a condition, and keeps their values as parameters."""

    kinds: dict[str, str]
    """That of each column: one of `_KINDS`, "instant", "local time", "double", or any other word."""
    values: dict[str, object] = field(default_factory=dict)

    def compare(self, left: object, operator: str, right: object) -> str:
        if isinstance(left, Constant) and isinstance(right, Column):
            return self.compare(right, _MIRRORED[operator], left)
        if isinstance(left, Column) and isinstance(right, Constant) and self._fits(left, right.value):
            return f"{spell.name(left.name)} {operator} {self._parameter(right.value)}"
        return ANY_ROW

    def among(self, column: object, values: Sequence[object]) -> str:
        if isinstance(column, Column) and values and all(self._fits(column, it) for it in values):
            return f"{spell.name(column.name)} in ({', '.join(map(self._parameter, values))})"
        return ANY_ROW

    def null(self, column: object, is_null: bool) -> str:
        if isinstance(column, Column) and column.name in self.kinds:
            return f"{spell.name(column.name)} is {'' if is_null else 'not '}null"
        return ANY_ROW

    @staticmethod
    def join(operator: str, parts: Sequence[object]) -> str:
        return "(" + f" {operator} ".join(it if isinstance(it, str) else ANY_ROW for it in parts) + ")"

    def _fits(self, column: Column, value: object) -> bool:
        kind = self.kinds.get(column.name)
        if isinstance(value, datetime):
            return kind == ("instant" if value.tzinfo else "local time")
        if kind == "double":
            # This is false of NaN too.
            return isinstance(value, float | int) and type(value) is not bool and abs(value) < 2**53
        return kind in _KINDS and type(value) is _KINDS[kind]

    def _parameter(self, value: object) -> str:
        self.values[name := f"p{len(self.values)}"] = value
        return f":{name}"


class Scannable(Protocol):
    """What the other library's source needs of a `Table`."""

    def _kinds(self) -> dict[str, str]: ...

    def _scan(self, columns: Sequence[str], where: str, values: dict[str, object]) -> Result:
        """Rows that are computed as they are read."""
