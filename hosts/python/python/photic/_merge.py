"""Builds a MERGE, clause by clause."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from photic import _spelling as spell
from photic._engine import Frame
from photic._result import Written

if TYPE_CHECKING:
    from photic._table import Table


class Merge:
    """What to do with each row. One takes the first clause whose `predicate`, in SQL, is true.

    `updates` has a SQL expression for each column. Nothing happens until `execute`.
    """

    def __init__(
        self, table: Table, source: Frame, on: str, aliases: tuple[str, str], merge_schema: bool
    ) -> None:
        self._table, self._source, self._target = table, source, aliases[0]
        self._words = [
            "merge with schema evolution" if merge_schema else "merge",
            f"into t as {spell.name(aliases[0])} using s as {spell.name(aliases[1])}",
            f"on {spell.expression(on)}",
        ]

    def when_matched_update(
        self, updates: Mapping[str, str], predicate: str | None = None
    ) -> Merge:
        return self._when("matched", predicate, self._update(updates))

    def when_matched_update_all(self, predicate: str | None = None) -> Merge:
        return self._when("matched", predicate, "update set *")

    def when_matched_delete(self, predicate: str | None = None) -> Merge:
        return self._when("matched", predicate, "delete")

    def when_not_matched_insert(
        self, updates: Mapping[str, str], predicate: str | None = None
    ) -> Merge:
        columns = ", ".join(map(self._column, updates))
        values = ", ".join(map(spell.expression, updates.values()))
        return self._when("not matched", predicate, f"insert ({columns}) values ({values})")

    def when_not_matched_insert_all(self, predicate: str | None = None) -> Merge:
        return self._when("not matched", predicate, "insert *")

    def when_not_matched_by_source_update(
        self, updates: Mapping[str, str], predicate: str | None = None
    ) -> Merge:
        return self._when("not matched by source", predicate, self._update(updates))

    def when_not_matched_by_source_delete(self, predicate: str | None = None) -> Merge:
        return self._when("not matched by source", predicate, "delete")

    def execute(self) -> Written:
        return self._table._change(" ".join(self._words), s=self._source)

    def _when(self, rows: str, predicate: str | None, action: str) -> Merge:
        condition = "" if predicate is None else f"and {spell.expression(predicate)}"
        self._words.append(f"when {rows} {condition} then {action}")
        return self

    def _update(self, updates: Mapping[str, str]) -> str:
        pairs = (f"{self._column(key)} = {spell.expression(sql)}" for key, sql in updates.items())
        return f"update set {', '.join(pairs)}"

    def _column(self, key: str) -> str:
        """A key may start with the target's alias."""
        return f"{spell.name(self._target)}.{self._table._column(key.removeprefix(self._target + '.'))}"
