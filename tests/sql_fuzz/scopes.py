"""The columns that an expression can see, and the ways in which it may name them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

Kind = Literal["number", "text"]


@dataclass(frozen=True)
class Column:
    table: str | None
    """None for a key that USING has merged."""
    name: str
    kind: Kind
    is_merged: bool = False

    def __str__(self) -> str:
        return f"{self.table}.{self.name}" if self.table else self.name


@dataclass(frozen=True)
class Scope:
    columns: tuple[Column, ...] = ()
    outer: Scope | None = None
    aliases: tuple[str, ...] = ()
    """Names in the select list. DuckDB lets them hide an outer column, where the standard does not."""
    ungrouped: tuple[Column, ...] = ()
    """Columns that grouping has put out of reach. They still hide others."""

    def spellings(self, kind: Kind) -> list[str]:
        """Each unambiguous way to name one of this scope's own columns."""
        own = [column for column in self.columns if column.kind == kind]
        names = [it.name for it in self.columns + self.ungrouped if not it.is_merged]
        bare = [it.name for it in own if not it.is_merged and names.count(it.name) == 1]
        return [str(column) for column in own if column.table] + bare

    def outer_spellings(self, kind: Kind) -> list[str]:
        """The same for the query around this one."""
        return self._unhidden(self.outer.spellings(kind)) if self.outer else []

    def far_spellings(self, kind: Kind) -> list[str]:
        return self._unhidden(self.outer.outer_spellings(kind)) if self.outer else []

    def closed(self) -> Scope:
        return replace(self, outer=None)

    def _unhidden(self, spellings: list[str]) -> list[str]:
        own = self.columns + self.ungrouped
        hidden = {*self.aliases, *(it.name for it in own), *(it.table for it in own)}
        return [it for it in spellings if it.split(".")[0] not in hidden]
