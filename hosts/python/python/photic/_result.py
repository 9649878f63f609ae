"""What a statement gives back."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from photic import _native

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

# A result of up to this size is kept, and can be read again.
KEPT_BYTES = 64 << 20


@dataclass(frozen=True, kw_only=True)
class Written:
    """What a change did."""

    version: int
    committed: bool
    """False if there was nothing to do, or the batch was in the table already."""
    rows_inserted: int = 0
    rows_updated: int = 0
    rows_deleted: int = 0
    rows_copied: int = 0
    files_added: int = 0
    files_removed: int = 0
    deletion_vectors: int = 0


def warn_of(report: _native._Report) -> None:
    for failure in report[2]:
        warnings.warn(failure, RuntimeWarning, stacklevel=2)


def written_from(report: _native._Report) -> Written:
    warn_of(report)
    figures = dict(report[1])
    return Written(committed=bool(figures.pop("committed")), **figures)


class Readable:
    """Rows that any library can take which knows Arrow's PyCapsule interface."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        raise NotImplementedError

    def _sources(self) -> list[_native.Table]:
        """The tables whose present rows these are computed from."""
        raise NotImplementedError

    def to_pyarrow_table(self) -> pyarrow.Table:
        """With text copied into plain strings, since many of pyarrow's functions take no views."""
        import pyarrow as pa

        rows, plain = (
            pa.table(self),
            {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()},
        )
        for at, field in enumerate(rows.schema):
            if (to := plain.get(field.type)) is not None:
                rows = rows.set_column(at, field.with_type(to), rows.column(at).cast(to))
        return rows

    def to_pandas(self) -> pandas.DataFrame:
        """Integers beside a NULL take pandas's nullable types, since a float would round them."""
        import pandas
        import pyarrow as pa

        rows = self.to_pyarrow_table()
        frame = rows.to_pandas()
        for at, column in enumerate(rows.columns):
            if pa.types.is_integer(column.type) and column.null_count:
                nullable = str(column.type).replace("uint", "UInt").replace("int", "Int")
                frame.isetitem(at, pandas.api.types.pandas_dtype(nullable).__from_arrow__(column))
        return frame

    def to_polars(self) -> polars.DataFrame:
        import polars

        return polars.DataFrame(self)


class Result(Readable):
    """The rows of a statement. Past the first 64 MiB they are computed as they are read, once."""

    written: Written | None
    """What the statement committed, if it changed a table."""

    def __init__(self, rows: _native.ResultRows, sources: Iterable[_native.Table] = ()) -> None:
        """`sources` may have reached the rows through an earlier statement."""
        self._rows, self._read, report = rows, [*rows.sources(), *sources], rows.written()
        self.written = None if report is None else written_from(report)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._rows.stream()

    def __arrow_c_schema__(self) -> object:
        return self._rows.schema()

    def _sources(self) -> list[_native.Table]:
        return self._read

    def __repr__(self) -> str:
        return f"<photic.Result {self.written or 'with rows for to_polars(), to_pandas() and the like'}>"
