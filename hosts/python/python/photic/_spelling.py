"""Puts names and values into SQL, so that they stay what they are."""

import math
from collections.abc import Iterable
from datetime import date, datetime, timezone, tzinfo
from decimal import Decimal
from numbers import Integral

from photic._engine import has_backslash_escapes
from photic.errors import InvalidInputError


def name(text: str) -> str:
    return "`" + text.replace("`", "``") + "`"


def names(all: str | Iterable[str]) -> str:
    return ", ".join(map(name, as_list(all)))


def column(text: str, columns: Iterable[str]) -> str:
    """A name is a column's if one has it. Otherwise its dots lead into structs."""
    is_whole = text.lower() in map(str.lower, columns)
    return ".".join(map(name, [text] if is_whole else text.split(".")))


def expression(sql: str) -> str:
    """The line break ends any comment."""
    return f"({sql}\n)"


def where(predicate: str | None) -> str:
    return "" if predicate is None else f"where {expression(predicate)}"


def literal(value: object) -> str:
    match value:
        case None:
            return "null"
        case bool() | Integral():
            return str(value)
        case float():
            return f"cast('{float(value)!r}' as double)"
        case Decimal() if math.isfinite(value):
            return f"{value:f}"
        case str():
            escaped = value.replace("\\", "\\\\") if has_backslash_escapes() else value
            return "'" + escaped.replace("'", "''") + "'"
        case bytes():
            return f"x'{value.hex()}'"
        case datetime():
            return f"timestamp '{value.isoformat()}'"
        case date():
            return f"date '{value.isoformat()}'"
        case list() | tuple():
            return f"[{', '.join(map(literal, value))}]"
        case dict():
            pairs = (f"{literal(key)}, {literal(member)}" for key, member in value.items())
            return f"named_struct({', '.join(pairs)})"
    raise InvalidInputError(f"{value!r} has no spelling in SQL; give an expression instead")


def declared(column: str, sql_type: str) -> str:
    """Arrow's types print as names that SQL takes for others, as `int8` does."""
    if not isinstance(sql_type, str):
        raise TypeError(f"the type of {column} is {sql_type!r}; give it in SQL, as in 'bigint'")
    return f"{column} {sql_type}"


def as_list(names: str | Iterable[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def instant(time: datetime | str, zone: tzinfo | None = timezone.utc) -> datetime:
    """A time with no zone of its own is in `zone`."""
    try:
        if isinstance(time, str):
            time = datetime.fromisoformat(time.replace("Z", "+00:00"))
    except ValueError:
        raise InvalidInputError(f"{time!r} is no time; write it as 2026-01-31T12:00:00Z") from None
    if not isinstance(time, datetime):
        raise TypeError(f"{time!r} is no version or time; give a number, a datetime or its text")
    return time if time.tzinfo else time.replace(tzinfo=zone)
