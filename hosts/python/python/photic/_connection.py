"""A session, whose names outlast a call."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from photic import _native
from photic import _spelling as spell
from photic._engine import Frame, Location, engine
from photic._parameters import Parameters
from photic._result import Result
from photic._statements import run_script
from photic._table import Table, named
from photic.errors import InvalidInputError, PhoticError

if TYPE_CHECKING:
    import pyarrow
    from typing_extensions import Self

    from photic._function import Function


def connect(
    warehouse: Location | None = None, *, storage_options: Mapping[str, str] | None = None
) -> Connection:
    """Starts a session, with the settings that `configure` has by now.

    With a `warehouse`, which is a folder or a URL, its schemas, tables and views are kept there.
    With none, they last as long as the connection.
    """
    return Connection(warehouse, storage_options)


class Connection:
    """A session. Threads may share one, and take turns."""

    def __init__(self, warehouse: Location | None, storage: Mapping[str, str] | None) -> None:
        # DuckDB's and SQLite's name for no file must not become a folder.
        self._warehouse = (
            None if warehouse is None or warehouse == ":memory:" else os.fsdecode(warehouse)
        )
        self._functions: dict[str, Function] = {}
        self._storage, self._process = dict(storage or {}), os.getpid()
        self._opened: _native.Connection | None = _native.Connection(
            engine(), self._warehouse, self._storage
        )

    def sql(
        self, query: str, /, *, params: Parameters | None = None, **tables: Table | Frame | Location
    ) -> Result:
        """Runs statements, separated by `;`, and gives the rows of the last.

        `params` are the values of `:name`, or in order of each `?`. Each other keyword names a
        `Table`, a frame or a location, for this call.
        """
        try:
            result = run_script(self._session.sql, query, params, tables, self._storage)
        except PhoticError as error:
            for name, function in list(self._functions.items()):
                if f"the function `{name}` failed" in str(error):
                    error.__cause__, function.failure = function.failure, None
            raise
        self._check_saved(result._rows.unsaved(), tables)
        return result

    def register(self, name: str, table: Table | Frame | Location) -> None:
        """Names a `Table`, a frame or a location, for as long as the connection lasts.

        Each statement sees the newest version of a Delta table that is given by its location.
        """
        self._session.register(name, named(table, f"table `{name}`"))

    def table(self, name: str) -> Table:
        """Opens a Delta table by its name, such as `sales` or `shop.orders`."""
        whole = ".".join(map(spell.name, name.split(".")))
        [(location,)] = self.sql(f"select location from (describe detail {whole})").fetchall()
        if location.startswith("memory:"):
            raise InvalidInputError(f"`{name}` is only in memory; query it with sql()")
        return Table(location, None, self._storage)

    def create_function(
        self,
        name: str,
        function: Callable[..., Any],
        parameters: Sequence[pyarrow.DataType],
        return_type: pyarrow.DataType,
        *,
        side_effects: bool = False,
    ) -> None:
        """Lets SQL call `function`, with a pyarrow array of some thousand values for each parameter.

        It returns an array of as many. NULLs are among the values. Unless it has `side_effects`,
        it may be called once for equal arguments, or for rows that the query goes on to drop.
        """
        from photic._function import Function

        call = Function(function, parameters, return_type)
        self._session.create_function(name, len(parameters), call.no_result(), call, side_effects)
        self._functions[name.lower()] = call

    def close(self) -> None:
        """Lets go of its tables in memory and its frames. Results stay readable."""
        if self._process == os.getpid():
            self._opened, self._functions = None, {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"photic.connect({'' if self._warehouse is None else repr(self._warehouse)})"

    def _check_saved(self, unsaved: str | None, names_of_call: Iterable[str]) -> None:
        """`unsaved` is what the last statement made or changed in memory, as in "table `t`"."""
        if unsaved is None:
            return
        if any(unsaved.lower() == f"table `{name.lower()}`" for name in names_of_call):
            cause = f"{unsaved} was a name for this call only, and is gone"
            raise InvalidInputError(f"{cause}; give the table and the keyword different names")
        if self._warehouse is not None:
            cause = f"{unsaved} is only in memory, and not in the warehouse"
            warnings.warn(f"{cause}; choose a name that is not registered", stacklevel=3)

    @property
    def _session(self) -> _native.Connection:
        if self._opened is None or self._process != os.getpid():
            raise InvalidInputError(
                "the connection is closed, or is another process's; connect again"
            )
        return self._opened
