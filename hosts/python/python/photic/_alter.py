"""`Table.alter`."""

from collections.abc import Iterable, Mapping

from photic import _spelling as spell
from photic._result import Written
from photic._target import Target


class Alterer:
    """Changes a table's definition. Types are in SQL, as in `"decimal(10, 2)"`."""

    def __init__(self, table: Target) -> None:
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
