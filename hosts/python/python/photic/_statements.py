"""The calls that need no open table."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Literal, cast

from photic import _native
from photic import _spelling as spell
from photic._engine import Frame, Location, Named, engine, stream_of
from photic._parameters import Parameters, are_parameters, bound
from photic._progress import progress_bar
from photic._result import Readable, Result, Written, warn_of, warn_of_notes, written_from
from photic._specs import Script, WriteSpec
from photic._table import Table, named
from photic.errors import AlreadyExistsError, InvalidInputError, NotFoundError


def sql(
    query: str,
    /,
    *,
    params: Parameters | None = None,
    storage_options: Mapping[str, str] | None = None,
    **tables: Table | Frame | Location,
) -> Result:
    """Runs statements, separated by `;`, and gives the rows of the last. No name outlasts the call.

    `params` are the values of `:name`, or in order of each `?`. Each other keyword names a `Table`, a
    frame or a location. `storage_options` are for the locations, here and in the statements.
    """
    run = partial(engine().sql, storage=dict(storage_options or {}))
    result = run_script(run, query, params, tables, storage_options)
    if what := result._rows.unsaved():
        remedy = "run this on photic.connect(), or give a table a LOCATION"
        raise InvalidInputError(f"{what} was only in memory, and is gone; {remedy}")
    return result


def run_script(
    run: Callable[[Script, dict[str, Named]], tuple[_native.ResultRows, list[_native._Report]]],
    query: str,
    params: Parameters | None,
    tables: Mapping[str, Table | Frame | Location],
    storage_options: Mapping[str, str] | None,
) -> Result:
    if not isinstance(query, str):
        raise TypeError(f"the query is a {type(query).__name__}; give SQL as text")
    if not are_parameters(params) and re.search(r"\bparams\b", query, re.IGNORECASE):
        # Any keyword could name a table before there were parameters.
        params, tables = None, {**tables, "params": cast(Frame, params)}
    if len({name.lower() for name in tables}) < len(tables):
        raise InvalidInputError("two tables have one name, ignoring case; rename one")
    script = Script(query, bound(params), is_one_statement=False)
    tables = {name: as_table(table, storage_options) for name, table in tables.items()}
    names = {name: named(table, f"table `{name}`") for name, table in tables.items()}
    with progress_bar():
        rows, reports = run(script, names)
    opened = [table for table in tables.values() if isinstance(table, Table)]
    for report in reports:
        warn_of(report)
    for changed, _, _ in filter(None, [*reports, rows.written()]):
        for table in opened:
            table._follow(changed)
    read = (table for table in tables.values() if isinstance(table, Readable))
    return Result(rows, (source for table in read for source in table._sources()))


def as_table(
    table: Table | Frame | Location, storage_options: Mapping[str, str] | None
) -> Table | Frame | Location:
    """Opens a Delta table's location, so that an overwrite can tell which version its rows are of."""
    if not isinstance(table, str | os.PathLike) or os.path.isfile(table):
        return table
    if str(table).startswith(("http://", "https://")):
        return table
    try:
        return Table(table, None, storage_options)
    except NotFoundError:
        return table


def write(
    table_or_uri: Table | Location,
    data: Frame | Location,
    *,
    mode: Literal["error", "append", "overwrite", "ignore"] = "error",
    schema_mode: Literal["merge", "overwrite"] | None = None,
    predicate: str | None = None,
    partition_by: str | Iterable[str] | None = None,
    cluster_by: str | Iterable[str] | None = None,
    configuration: Mapping[str, str] | None = None,
    target_file_size: int | None = None,
    app_id: str | None = None,
    batch_id: int | None = None,
    storage_options: Mapping[str, str] | None = None,
) -> Written:
    """Writes `data` in one commit, a batch at a time. A missing table is created.

    Args:
        data: A frame, or the path or glob of files.
        mode: What to do if the table exists.
        schema_mode: "merge" adds new columns to it. "overwrite" gives it just those of `data`.
        predicate: Makes an overwrite replace only these rows. All the new ones must meet it.
        partition_by, cluster_by, configuration: The layout and properties of a new table.
        app_id, batch_id: Make a retry safe: a batch that the app has reached is not written again.
    """
    table = table_or_uri if isinstance(table_or_uri, Table) else None
    location = table_or_uri.table_uri if isinstance(table_or_uri, Table) else table_or_uri
    if not isinstance(location, str | os.PathLike):
        given = type(location).__name__
        raise TypeError(
            f"cannot write to a {given}; give the table's path first, and then the data"
        )
    storage = dict(storage_options or (table._storage if table else {}))
    if table:
        table._check_not_fixed()
    if (app_id is None) != (batch_id is None):
        raise InvalidInputError("app_id and batch_id go together; give both or neither")
    spec = WriteSpec(
        location=os.fspath(location),
        storage=storage,
        mode=native_mode(mode, schema_mode),
        merge_schema=schema_mode == "merge",
        partition_by=spell.as_list(partition_by),
        cluster_by=spell.as_list(cluster_by),
        configuration=dict(configuration or {}),
        predicate=predicate,
        target_file_size=target_file_size,
        batch=None if app_id is None or batch_id is None else (app_id, batch_id),
    )
    rows = as_table(data, storage)
    sources = rows._sources() if isinstance(rows, Readable) else []
    if table and mode == "overwrite" and table._snapshot.has_been_queried():
        # The rows may have been through a frame, which does not say where they came from.
        sources = [*sources, *table._sources()]
    try:
        with progress_bar():
            if isinstance(rows, str | os.PathLike):
                report, notes = _native.Write(engine(), spec).load(os.fsdecode(rows), sources)
                warn_of_notes(notes)
            else:
                report = _native.Write(engine(), spec).run(stream_of(rows, "the data"), sources)
    except AlreadyExistsError:
        if mode != "ignore":
            raise
        return Written(version=Table(location, None, storage).version(), committed=False)
    if table:
        table._follow(report[0])
    return written_from(report)


def native_mode(mode: str, schema_mode: str | None) -> str:
    if mode not in ("error", "append", "overwrite", "ignore"):
        raise InvalidInputError(
            f"there is no mode {mode!r}; give error, append, overwrite or ignore"
        )
    if schema_mode not in (None, "merge", "overwrite"):
        raise InvalidInputError(f"there is no schema_mode {schema_mode!r}; give merge or overwrite")
    if schema_mode == "overwrite" and mode != "overwrite":
        raise InvalidInputError("the old rows would not fit a new schema; add mode='overwrite'")
    return "replace" if schema_mode == "overwrite" else "error" if mode == "ignore" else mode


def convert(
    uri: Location,
    partition_by: Mapping[str, str] | None = None,
    storage_options: Mapping[str, str] | None = None,
) -> Table:
    """Makes a table of a folder of Parquet files, in place. `partition_by` has SQL types by name."""
    statement = f"convert to delta {spell.literal(os.fspath(uri))}"
    if partition_by:
        columns = (spell.declared(spell.name(column), it) for column, it in partition_by.items())
        statement += f" partitioned by ({', '.join(columns)})"
    engine().sql(Script(statement), {}, dict(storage_options or {}))
    return Table(uri, storage_options=storage_options)
