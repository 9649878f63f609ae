"""Another library's filter, as a condition that lets Photic skip files and rows.

The condition holds for every row that the filter keeps, and perhaps for more. The library still
applies its own filter, so whatever is not understood here is simply left out.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timezone
from decimal import Context, Decimal
from typing import TYPE_CHECKING, Any, Protocol

from photic import _spelling as spell

if TYPE_CHECKING:
    from photic._result import Result

ANY_ROW = "true"

_MIRRORED = {"=": "=", "<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

# The values that a column of each kind compares with alike in every library.
_KINDS = {"integer": int, "text": str, "date": date, "boolean": bool}

# A longer list is pushed down as the range of its values, which is quick to plan.
_MAX_LISTED = 200
_MAX_PARENTHESES = 32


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
    """That of each column: one of `_KINDS`, "instant", "local time", "float", "double", a decimal
    type such as "decimal(10,2)", or any other word."""
    values: dict[str, object] = field(default_factory=dict)
    _disjunctions: set[str] = field(default_factory=set)

    def compare(self, left: object, operator: str, right: object) -> str:
        if isinstance(left, Constant) and isinstance(right, Column):
            return self.compare(right, _MIRRORED[operator], left)
        if not (isinstance(left, Column) and isinstance(right, Constant)):
            return ANY_ROW
        if (value := self._exactly(left, right.value)) is None:
            return ANY_ROW
        return f"{spell.name(left.name)} {operator} {self._parameter(value)}"

    def among(self, column: object, listed: Sequence[object]) -> str:
        if not (isinstance(column, Column) and listed):
            return ANY_ROW
        values = [self._exactly(column, it) for it in listed]
        if any(it is None for it in values):
            return ANY_ROW
        if len(values) > _MAX_LISTED:
            return self.between(column, Constant(min(values)), Constant(max(values)))
        return f"{spell.name(column.name)} in ({', '.join(map(self._parameter, values))})"

    def between(self, column: object, low: object, high: object) -> str:
        return self.join("and", [self.compare(column, ">=", low), self.compare(column, "<=", high)])

    def null(self, column: object, is_null: bool) -> str:
        if isinstance(column, Column) and column.name in self.kinds:
            return f"{spell.name(column.name)} is {'' if is_null else 'not '}null"
        return ANY_ROW

    def join(self, operator: str, parts: Sequence[object]) -> str:
        """A part is the text of a condition, a column of booleans, or something not understood."""
        texts = [
            it if isinstance(it, str) else self.compare(it, "=", Constant(True)) for it in parts
        ]
        if operator == "or":
            self._disjunctions.add(text := " or ".join(texts))
            return text
        # A statement may nest only so deep, so a long chain must stay flat.
        texts = [it if it.count("(") < _MAX_PARENTHESES else ANY_ROW for it in texts]
        return " and ".join(f"({it})" if it in self._disjunctions else it for it in texts)

    def _exactly(self, column: Column, value: object) -> Any:
        """`value` in the column's own type, or None. Each library rounds any other in its own way."""
        kind = self.kinds.get(column.name, "other")
        match value:
            case datetime(tzinfo=None):
                return value if kind == "local time" else None
            case datetime():
                return value.astimezone(timezone.utc) if kind == "instant" else None
            case bool():
                return value if kind == "boolean" else None
            case int() | float() if kind in ("float", "double"):
                return _as_float(value, kind)
            case int() | Decimal() if kind.startswith("decimal"):
                return _as_decimal(Decimal(value), kind)
            case int() if not -(2**63) <= value < 2**63:
                return None
        return value if type(value) is _KINDS.get(kind) else None

    def _parameter(self, value: object) -> str:
        self.values[name := f"p{len(self.values)}"] = value
        return f":{name}"


def _as_float(value: float, kind: str) -> float | None:
    # This is false of NaN too, which libraries order differently.
    if not abs(value) < 2**53:
        return None
    is_exact = kind == "double" or struct.unpack("f", struct.pack("f", value))[0] == value
    return float(value) if is_exact else None


def _as_decimal(value: Decimal, kind: str) -> Decimal | None:
    digits, scale = map(int, re.findall(r"\d+", kind))
    # With no traps, too many digits give NaN.
    scaled = value.quantize(Decimal(f"1e-{scale}"), context=Context(prec=digits, traps=[]))
    return scaled if scaled == value else None


class Scannable(Protocol):
    """What the other library's source needs of a `Table`."""

    def _kinds(self) -> dict[str, str]: ...

    def _scan(self, columns: Sequence[str], where: str, values: dict[str, object]) -> Result:
        """Rows that are computed as they are read, in the same order every time."""
