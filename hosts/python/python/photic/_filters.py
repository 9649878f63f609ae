"""deltalake's partition filters, as SQL."""

from collections.abc import Iterable
from typing import Any, TypeAlias

from photic import _spelling as spell
from photic.errors import InvalidInputError

# A partition column, a comparison or `in` or `not in`, and a value or a list of them.
Filter: TypeAlias = tuple[str, str, Any]
# Filters that must all hold, or lists of such of which any may, or a condition in SQL.
Filters: TypeAlias = Iterable[Filter] | Iterable[list[Filter]] | str


def condition(filters: Filters | None) -> str | None:
    if isinstance(filters, str):
        return spell.expression(filters)
    if not (parts := list(filters or ())):
        return None
    if all(isinstance(it, list) and it and not isinstance(it[0], str) for it in parts):
        return "(" + " or ".join(" and ".join(map(_comparison, it)) for it in parts) + ")"
    return " and ".join(map(_comparison, parts))


def both(first: Filters | None, second: Filters | None) -> str | None:
    return " and ".join(filter(None, map(condition, (first, second)))) or None


def _comparison(filter: object) -> str:
    match filter:
        case str(column), "in" | "not in" as operator, list() | tuple() | set() as values:
            if not values:
                return spell.literal(operator == "not in")
            return f"{spell.name(column)} {operator} ({', '.join(map(spell.literal, values))})"
        # The log spells a partition of NULL as the empty string.
        case str(column), "=" | "!=" as operator, None | "":
            return f"{spell.name(column)} is {'' if operator == '=' else 'not '}null"
        case str(column), "=" | "!=" | "<" | "<=" | ">" | ">=" as operator, value:
            return f"{spell.name(column)} {operator} {spell.literal(value)}"
    raise InvalidInputError(
        f"cannot filter by {filter!r}; give a list like [('year', '>', 2020), ('id', 'in', [1, 2])]"
    )
