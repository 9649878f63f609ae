"""What the builders of MERGE, OPTIMIZE and ALTER TABLE need of a `Table`."""

from typing import Protocol

from photic import _native
from photic._engine import Named
from photic._result import Written


class Target(Protocol):
    """The table that a statement changes, which is `t` in its SQL."""

    def _change(self, statement: str, on: _native.Engine | None = None, **others: Named) -> Written:
        """Runs `statement`, in which `others` have their names."""

    def _column(self, name: str) -> str:
        """A column or a struct's field, quoted for SQL."""

    def _column_names(self) -> list[str]: ...
