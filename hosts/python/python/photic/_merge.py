"""Builds a MERGE, clause by clause."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from photic import _spelling as spell
from photic._engine import Named
from photic._result import Written
from photic._target import Target
from photic.errors import InvalidInputError


class Merge:
    """What to do with each row. One takes the first clause whose `predicate`, in SQL, is true.

    `updates` has a SQL expression for each column. Nothing happens until `execute`.
    """

    def __init__(
        self, table: Target, source: Named, on: str, aliases: tuple[str, str], merge_schema: bool
    ) -> None:
        self._table, self._source = table, source
        self._target, self._source_alias = aliases
        self._words = [
            "merge with schema evolution" if merge_schema else "merge",
            f"into t as {spell.name(aliases[0])} using s as {spell.name(aliases[1])}",
            f"on {spell.expression(on)}",
        ]

    def when_matched_update(
        self, updates: Mapping[str, str], predicate: str | None = None
    ) -> Merge:
        return self._when("matched", predicate, self._update(updates))

    def when_matched_update_all(
        self, predicate: str | None = None, except_cols: Iterable[str] | None = None
    ) -> Merge:
        if except_cols:
            return self.when_matched_update(self._all_but(except_cols), predicate)
        return self._when("matched", predicate, "update set *")

    def when_matched_delete(self, predicate: str | None = None) -> Merge:
        return self._when("matched", predicate, "delete")

    def when_not_matched_insert(
        self, updates: Mapping[str, str], predicate: str | None = None
    ) -> Merge:
        columns = ", ".join(map(self._column, updates))
        values = ", ".join(map(spell.expression, updates.values()))
        return self._when("not matched", predicate, f"insert ({columns}) values ({values})")

    def when_not_matched_insert_all(
        self, predicate: str | None = None, except_cols: Iterable[str] | None = None
    ) -> Merge:
        if except_cols:
            return self.when_not_matched_insert(self._all_but(except_cols), predicate)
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

    def _all_but(self, left_out: Iterable[str]) -> dict[str, str]:
        columns = {name.lower(): name for name in self._table._column_names()}
        for name in spell.as_list(left_out):
            if columns.pop(name.lower(), None) is None:
                raise InvalidInputError(f"the table has no column `{name}`; check except_cols")
        return {it: f"{spell.name(self._source_alias)}.{spell.name(it)}" for it in columns.values()}

    def _update(self, updates: Mapping[str, str]) -> str:
        pairs = (f"{self._column(key)} = {spell.expression(sql)}" for key, sql in updates.items())
        return f"update set {', '.join(pairs)}"

    def _column(self, key: str) -> str:
        """A key may start with the target's alias."""
        return f"{spell.name(self._target)}.{self._table._column(key.removeprefix(self._target + '.'))}"
