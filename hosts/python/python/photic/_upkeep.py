"""`Table.optimize` and `Table.alter`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from photic import _spelling as spell
from photic._result import Written

if TYPE_CHECKING:
    from photic._table import Table


class Optimizer:
    """Moves rows to better files. `predicate` chooses whole partitions."""

    def __init__(self, table: Table) -> None:
        self._table = table

    def compact(self, *, predicate: str | None = None) -> Written:
        """Joins small files and applies deletion vectors, or clusters a table that asks for it."""
        return self._table._change(f"optimize t {spell.where(predicate)}")

    __call__ = compact

    def z_order(self, columns: str | Iterable[str], *, predicate: str | None = None) -> Written:
        """Orders the rows so that a filter on any of `columns` skips most files."""
        order = f"zorder by ({spell.names(columns)})"
        return self._table._change(f"optimize t {spell.where(predicate)} {order}")


class Alterer:
    """Changes a table's definition. Types are in SQL, as in `"decimal(10, 2)"`."""

    def __init__(self, table: Table) -> None:
        self._table, self._column = table, table._column

    def add_columns(self, fields: Mapping[str, str]) -> Written:
        return self._alter(f"add column {self._column(key)} {it}" for key, it in fields.items())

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
