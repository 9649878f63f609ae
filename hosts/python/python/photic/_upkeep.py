"""`Table.optimize` and `Table.alter`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from photic import _spelling as spell
from photic._engine import engine, whole_number
from photic._result import Written
from photic.errors import InvalidInputError

if TYPE_CHECKING:
    from photic._table import Table


# A partition column, a comparison or `in` or `not in`, and a value or a list of them.
Filters: TypeAlias = Iterable[tuple[str, str, Any]]


class Optimizer:
    """Moves rows to better files, of `target_size` bytes, in the partitions that pass all filters."""

    def __init__(self, table: Table) -> None:
        self._table = table

    def compact(
        self, partition_filters: Filters | None = None, target_size: int | None = None
    ) -> Written:
        """Joins small files and applies deletion vectors, or clusters a table that asks for it."""
        return self._optimize("", partition_filters, target_size)

    __call__ = compact

    def z_order(
        self,
        columns: str | Iterable[str],
        partition_filters: Filters | None = None,
        target_size: int | None = None,
    ) -> Written:
        """Orders the rows so that a filter on any of `columns` skips most files."""
        return self._optimize(f"zorder by ({spell.names(columns)})", partition_filters, target_size)

    def _optimize(self, order: str, filters: Filters | None, size: int | None) -> Written:
        where = spell.where(" and ".join(_condition(*it) for it in filters or ()) or None)
        on = None if size is None else engine().with_file_size(whole_number(size, "target_size"))
        return self._table._change(f"optimize t {where} {order}", on)


def _condition(column: str, operator: str, value: object) -> str:
    if operator in ("in", "not in") and isinstance(value, list | tuple | set):
        return f"{spell.name(column)} {operator} ({', '.join(map(spell.literal, value))})"
    if operator in ("=", "!=", "<", "<=", ">", ">="):
        return f"{spell.name(column)} {operator} {spell.literal(value)}"
    raise InvalidInputError(f"cannot filter by {operator!r}; give a comparison, or `in` and a list")


class Alterer:
    """Changes a table's definition. Types are in SQL, as in `"decimal(10, 2)"`."""

    def __init__(self, table: Table) -> None:
        self._table, self._column = table, table._column

    def add_columns(self, fields: Mapping[str, str]) -> Written:
        if not isinstance(fields, Mapping):
            raise TypeError("the fields are not by name; give them as in {'id': 'bigint'}")
        columns = (spell.declared(self._column(key), it) for key, it in fields.items())
        return self._alter(f"add column {column}" for column in columns)

    def rename_column(self, column: str, name: str) -> Written:
        return self._alter([f"rename column {self._column(column)} to {spell.name(name)}"])

    def drop_columns(self, columns: str | Iterable[str]) -> Written:
        return self._alter(f"drop column {self._column(it)}" for it in spell.as_list(columns))

    def add_constraint(self, constraints: Mapping[str, str]) -> Written:
        return self._alter(
            f"add constraint {spell.name(name)} check {spell.expression(condition)}"
            for name, condition in constraints.items()
        )

    def drop_constraint(self, name: str, raise_if_not_exists: bool = True) -> Written:
        leniently = "" if raise_if_not_exists else "if exists"
        return self._alter([f"drop constraint {leniently} {spell.name(name)}"])

    def set_table_properties(self, properties: Mapping[str, str]) -> Written:
        return self._alter(
            f"set tblproperties ({spell.name(key)} = {spell.literal(value)})"
            for key, value in properties.items()
        )

    def _alter(self, changes: Iterable[str]) -> Written:
        return self._table._change(f"alter table t {', '.join(changes)}")
