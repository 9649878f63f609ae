"""A session, whose names outlast a call."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from photic import _native
from photic import _spelling as spell
from photic._engine import Frame, Location, engine, stream_of
from photic._result import Result
from photic._specs import Parameters
from photic._statements import as_table, run_script
from photic._table import Table, named
from photic.errors import InvalidInputError

if TYPE_CHECKING:
    import pyarrow
    from typing_extensions import Self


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
        self._warehouse = None if warehouse is None else os.fspath(warehouse)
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
        return run_script(self._session.sql, query, params, tables, self._storage)

    def register(self, name: str, table: Table | Frame | Location) -> None:
        """Names a `Table`, a frame or a location, for as long as the connection lasts."""
        self._session.register(name, named(as_table(table, self._storage), f"table `{name}`"))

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
        import pyarrow as pa

        def call(stream: object, rows: int) -> _native.Batches:
            arguments = pa.RecordBatchReader.from_stream(_Exported(stream)).read_next_batch()
            result = function(*arguments.columns)
            if not isinstance(result, pa.Array | pa.ChunkedArray):
                result = pa.array(result, return_type)
            if len(result) != rows:
                raise ValueError(f"it gave {len(result)} values for {rows} rows")
            return _native.Batches(stream_of(pa.table([result.cast(return_type)], ["result"]), name))

        types = pa.schema((str(at), it) for at, it in enumerate([*parameters, return_type]))
        empty = _native.Batches(stream_of(types.empty_table(), name))
        self._session.create_function(name, empty, call, side_effects)

    def close(self) -> None:
        """Lets go of its tables in memory and its frames. Results stay readable."""
        if self._process == os.getpid():
            self._opened = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"photic.connect({'' if self._warehouse is None else repr(self._warehouse)})"

    @property
    def _session(self) -> _native.Connection:
        if self._opened is None or self._process != os.getpid():
            raise InvalidInputError("the connection is closed, or is another process's; connect again")
        return self._opened


class _Exported:
    """A stream's capsule, as pyarrow takes one."""

    def __init__(self, stream: object) -> None:
        self._stream = stream

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._stream
