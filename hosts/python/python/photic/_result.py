"""What a statement gives back."""

from __future__ import annotations

import html
import shutil
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any

from photic import _native
from photic._engine import whole_number
from photic._progress import progress_bar

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

# How many rows a result shows of itself.
SHOWN_ROWS = 20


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


def warn_of_notes(notes: Iterable[str]) -> None:
    for note in notes:
        warnings.warn(note, UserWarning, stacklevel=4)


def with_plain_strings(schema: pyarrow.Schema) -> pyarrow.Schema:
    """Many of pyarrow's functions take no views."""
    import pyarrow as pa

    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    return pa.schema(field.with_type(plain.get(field.type, field.type)) for field in schema)


def as_pandas(rows: pyarrow.Table) -> pandas.DataFrame:
    import pandas
    import pyarrow as pa

    frame = rows.to_pandas()
    for at, column in enumerate(rows.columns):
        if pa.types.is_integer(column.type) and column.null_count:
            nullable = str(column.type).replace("uint", "UInt").replace("int", "Int")
            frame.isetitem(at, pandas.api.types.pandas_dtype(nullable).__from_arrow__(column))
    return frame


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

        with progress_bar():
            rows = pa.table(self)
        for at, field in enumerate(with_plain_strings(rows.schema)):
            rows = rows.set_column(at, field, rows.column(at).cast(field.type))
        return rows

    def to_pandas(self) -> pandas.DataFrame:
        """Integers beside a NULL take pandas's nullable types, since a float would round them."""
        return as_pandas(self.to_pyarrow_table())

    def to_polars(self) -> polars.DataFrame:
        import polars

        with progress_bar():
            return polars.DataFrame(self)


class Result(Readable):
    """The rows of a statement. Past the first 64 MiB they are computed as they are read, once."""

    written: Written | None
    """What the statement committed, if it changed a table."""

    def __init__(self, rows: _native.ResultRows, sources: Iterable[_native.Table] = ()) -> None:
        """`sources` may have reached the rows through an earlier statement."""
        self._rows, self._read, report = rows, [*rows.sources(), *sources], rows.written()
        self.written = None if report is None else written_from(report)
        self._cursor: Iterator[tuple[Any, ...]] | None = None
        warn_of_notes(rows.notes())

    @property
    def columns(self) -> list[str]:
        return self._rows.names()

    def fetchall(self) -> list[tuple[Any, ...]]:
        """The rows as tuples of Python's own values, but for any that have just been fetched.

        The next fetch starts from the first row again.
        """
        rows, self._cursor = self._cursor or self._tuples(), None
        with progress_bar():
            return list(rows)

    def fetchmany(self, size: int = 1) -> list[tuple[Any, ...]]:
        """The next `size` rows, or as many as are left."""
        self._cursor = self._cursor or self._tuples()
        return list(islice(self._cursor, whole_number(size, "size")))

    def fetchone(self) -> tuple[Any, ...] | None:
        """The next row, or None after the last."""
        return next(iter(self.fetchmany()), None)

    def show(self, max_rows: int = SHOWN_ROWS, max_width: int | None = None) -> None:
        """Prints the first rows as a table, cut to the terminal's width unless one is given."""
        print(self._text(max_rows, max_width))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._rows.stream()

    def __arrow_c_schema__(self) -> object:
        return self._rows.schema()

    def _sources(self) -> list[_native.Table]:
        return self._read

    def _batches(self) -> Iterator[_native.Batches]:
        return self._rows.batches()

    def _tuples(self) -> Iterator[tuple[Any, ...]]:
        return (row for batch in self._rows.batches() for row in batch.tuples())

    def _text(self, max_rows: int, max_width: int | None) -> str:
        if not self.columns:
            return repr(self.written) if self.written else "Done"
        width = whole_number(max_width or shutil.get_terminal_size((120, 0)).columns, "max_width")
        head = self._rows.head(whole_number(max_rows, "max_rows"))
        return head.text(self._rows.count(), width).rstrip()

    def __repr__(self) -> str:
        return self._text(SHOWN_ROWS, None)

    def _repr_html_(self) -> str | None:
        if not self.columns:
            return None
        if self.columns == ["plan_type", "plan"]:
            return f"<pre>{html.escape(repr(self))}</pre>"
        names, *rows = zip(*self._rows.head(SHOWN_ROWS).cells(), strict=True)
        lines = [_html_row("th", names), *(_html_row("td", row) for row in rows)]
        count = self._rows.count()
        size = "more rows" if count is None else f"{count} row{'s' * (count != 1)}"
        shown = "" if count == len(rows) else f" ({len(rows)} shown)"
        return f"<table>{''.join(lines)}</table><small>{size}{shown}</small>"


def _html_row(tag: str, cells: Iterable[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{html.escape(it)}</{tag}>" for it in cells) + "</tr>"
