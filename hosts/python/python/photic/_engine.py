"""The process's threads and memory budget, and how arguments reach the native half."""

import operator
import os
import re
import sys
from typing import TYPE_CHECKING, Literal, Protocol, SupportsIndex, TypeAlias, runtime_checkable

from photic import _native
from photic._specs import Settings
from photic.errors import InvalidInputError

if TYPE_CHECKING:
    import pandas

Location: TypeAlias = str | os.PathLike[str]

# What a name in SQL stands for: a location, rows, rows and the tables that they were computed from,
# or a table and whether it takes changes.
Named: TypeAlias = (
    str | _native.Batches | tuple[_native.Batches, list[_native.Table]] | tuple[_native.Table, bool]
)


@runtime_checkable
class Frame(Protocol):
    """Rows in Arrow's form: a table or frame of pyarrow, Polars, pandas or DuckDB, say."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


_settings = Settings()
# By process id, since threads do not survive a fork.
_engines: dict[int, _native.Engine] = {}


def configure(
    *,
    threads: int | None = None,
    memory_limit: int | str | None = None,
    spill_dir: Location | None = None,
    allow_external_files: bool = False,
    partition_time_zone: str | None = None,
    catalog: str | None = None,
    catalog_token: str | None = None,
    lineage: Location | None = None,
    user: str | None = None,
    dialect: Literal["spark", "datafusion"] = "spark",
    progress: bool | None = None,
) -> None:
    """Sets how later calls run. Whatever is left out goes back to its default.

    Args:
        threads: How many to compute on. The default is one a core.
        memory_limit: What all queries together may hold before they spill, in bytes or as text such
            as "512MiB". The default is 80% of the machine's memory.
        spill_dir: Where they spill. The default is the system's temporary folder.
        allow_external_files: Lets a table's log name files outside its folder.
        partition_time_zone: The zone of partition times that were written with no offset, as Spark
            may write them. The default is UTC.
        catalog, catalog_token: The Unity Catalog server of names like `catalog.schema.table` in SQL.
        lineage: A file to append OpenLineage events to, for each statement and micro-batch.
        user: Whom the history names for each commit. The default is this process's user.
        dialect: Whose SQL statements, predicates and expressions are in.
        progress: Whether long work shows a bar. By default it does in a terminal or a notebook.
    """
    global _settings
    if threads is not None and threads < 1:
        raise InvalidInputError(f"cannot compute on {threads} threads; give one or more")
    settings = Settings(
        threads=threads,
        memory_limit=None if memory_limit is None else size_in_bytes(memory_limit),
        spill_dir=None if spill_dir is None else os.path.abspath(spill_dir),
        allow_external_files=allow_external_files,
        partition_time_zone=partition_time_zone,
        catalog=catalog,
        catalog_token=catalog_token,
        lineage=None if lineage is None else os.path.abspath(lineage),
        user=user,
        dialect=dialect,
        progress=progress,
    )
    _engines[os.getpid()], _settings = _native.Engine(settings), settings


def engine() -> _native.Engine:
    process = os.getpid()
    return _engines.get(process) or _engines.setdefault(process, _native.Engine(_settings))


def shows_progress() -> bool:
    if _settings.progress is not None:
        return _settings.progress
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


def has_backslash_escapes() -> bool:
    """Whether the strings of the chosen dialect do."""
    return _settings.dialect.lower() == "spark"


def size_in_bytes(size: int | str) -> int:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([kmgt])(i?))?b?", str(size).strip().lower())
    if not found:
        raise InvalidInputError(f"{size!r} is no size; give bytes, or text such as '512MiB'")
    count, prefix, is_binary = found.groups()
    return int(float(count) * (1024 if is_binary else 1000) ** " kmgt".index(prefix or " "))


def whole_number(value: SupportsIndex, name: str) -> int:
    if (number := operator.index(value)) < 0:
        raise InvalidInputError(f"{name} is {number}; give 0 or more")
    return number


def stream_of(rows: object, name: str) -> object:
    if "pandas" in sys.modules and isinstance(rows, sys.modules["pandas"].DataFrame):
        rows = _with_named_index(rows)
    if "polars" in sys.modules and isinstance(rows, sys.modules["polars"].LazyFrame):
        # In batches if this Polars can, so that a write of any size takes little memory.
        batches = rows.collect_batches() if hasattr(rows, "collect_batches") else None
        rows = batches if isinstance(batches, Frame) else rows.collect()
    if isinstance(rows, Frame):
        return rows.__arrow_c_stream__()
    raise TypeError(
        f"{name} is a {type(rows).__name__}, which has no __arrow_c_stream__; "
        "give a table of pyarrow, Polars, pandas or DuckDB"
    )


def _with_named_index(frame: "pandas.DataFrame") -> object:
    """pandas would export an index of evenly spaced numbers as metadata, and no column."""
    import pandas
    import pyarrow

    index = frame.index
    copies = [
        at
        for at, name in enumerate(index.names)
        if name is not None
        and name in frame.columns
        and index.get_level_values(at).equals(pandas.Index(frame[name]))
    ]
    frame = frame.reset_index(level=copies, drop=True) if copies else frame
    if all(name is None for name in frame.index.names):
        return frame
    return pyarrow.Table.from_pandas(frame, preserve_index=True)
