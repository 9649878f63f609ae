"""A Delta table."""

from __future__ import annotations

import copy
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, SupportsIndex

from photic import _native
from photic import _spelling as spell
from photic._alter import Alterer
from photic._engine import Frame, Location, Named, engine, stream_of, whole_number
from photic._files import Files
from photic._filters import Filters, both, condition
from photic._merge import Merge
from photic._optimize import Optimizer
from photic._parameters import bound
from photic._progress import progress_bar
from photic._result import Readable, Result, Written, as_pandas
from photic._specs import Script
from photic.errors import InvalidInputError, NotFoundError

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow


@dataclass(frozen=True, kw_only=True)
class Detail:
    """What a table is and holds at one version."""

    id: str
    name: str | None
    description: str | None
    location: str
    version: int
    partition_columns: list[str]
    clustering_columns: list[str]
    files: int
    bytes: int
    rows: int | None
    """None unless the log has a count for every file."""
    configuration: dict[str, str]
    features: list[str]
    created_time: int | None
    """In milliseconds since 1970."""
    min_reader_version: int
    min_writer_version: int


class Table(Readable):
    """A Delta table at one version. Other writers never change what it returns.

    Its own changes start from the newest version, and move it to the result. One that was opened at
    a `version`, which is a number or a time, takes none until it is refreshed.
    """

    def __init__(
        self,
        table_uri: Location,
        version: int | datetime | str | None = None,
        storage_options: Mapping[str, str] | None = None,
    ) -> None:
        self._storage = dict(storage_options or {})
        self._open(os.fspath(table_uri), version)

    @staticmethod
    def is_deltatable(
        table_uri: Location, storage_options: Mapping[str, str] | None = None
    ) -> bool:
        """Whether there is a Delta table at this path or URL."""
        if os.path.isfile(table_uri):
            return False
        try:
            return bool(Table(table_uri, None, storage_options))
        except NotFoundError:
            return False

    @property
    def table_uri(self) -> str:
        return self._opened.location()

    def version(self) -> int:
        return self._opened.version()

    def schema(self) -> pyarrow.Schema:
        import pyarrow

        return pyarrow.schema(self)

    def detail(self) -> Detail:
        return Detail(**self._snapshot.detail())

    # deltalake has these fields under two calls.
    metadata = protocol = detail

    def file_uris(
        self,
        partition_filters: Filters | None = None,
        file_pruning_predicate: Filters | None = None,
    ) -> list[str]:
        """The paths or URLs of its data files. With deletion vectors, those hold deleted rows too.

        Either argument filters by partition columns, as `[("year", ">=", 2020)]` or in SQL.
        """
        return Files(self._snapshot).uris(both(partition_filters, file_pruning_predicate))

    def partitions(
        self,
        partition_filters: Filters | None = None,
        file_pruning_predicate: Filters | None = None,
    ) -> list[dict[str, str | None]]:
        """Each partition that has a file, with its values as text."""
        return Files(self._snapshot).partitions(both(partition_filters, file_pruning_predicate))

    def get_add_actions(self, flatten: bool = True) -> Result:
        """Each data file's `path`, `size_bytes`, `modification_time`, `num_records` and partition.

        The rows are always flat: the value of a partition column is in `partition.NAME`.
        """
        return Files(self._snapshot).add_actions()

    def count(self) -> int:
        """How many rows it has."""
        return int(self._run(Script("select count(*) from t")).fetchall()[0][0])

    def history(self, limit: int | None = None) -> list[dict[str, Any]]:
        """Each commit's `commitInfo`, newest first, with its `version`, and `timestamp` in ms."""
        limit = None if limit is None else whole_number(limit, "the limit")
        return [
            (json.loads(info) or {}) | {"version": at, "timestamp": round(time.timestamp() * 1000)}
            for at, time, info in self._snapshot.history(limit)
        ]

    def transaction_version(self, app_id: str) -> int | None:
        """The last `batch_id` that `app_id` has written."""
        return self._opened.last_batch(app_id)

    def refresh(self) -> None:
        """Moves to the newest version."""
        self._opened, self._is_fixed = self._snapshot.newest(), False

    update_incremental = refresh

    def load_as_version(self, version: int | datetime | str) -> None:
        """Moves to a version, or to the last that was committed by a time."""
        self._open(self.table_uri, version)

    def scan(
        self, columns: str | Iterable[str] | None = None, predicate: str | None = None
    ) -> Result:
        """Some columns of the rows for which `predicate`, in SQL, is true."""
        return self._select("t", columns, predicate)

    def to_pyarrow_table(
        self,
        partitions: Filters | None = None,
        columns: Iterable[str] | None = None,
        *,
        filters: Sequence[Any] | pyarrow.compute.Expression | None = None,
    ) -> pyarrow.Table:
        """`partitions` are as for `file_uris`, and `filters` as for `pyarrow.parquet.read_table`."""
        if filters is None:
            return self.scan(columns, condition(partitions)).to_pyarrow_table()
        from pyarrow.parquet import filters_to_expression

        chosen = None if columns is None else spell.as_list(columns)
        return self.to_pyarrow_dataset(partitions).to_table(chosen, filters_to_expression(filters))

    def to_pandas(
        self,
        partitions: Filters | None = None,
        columns: Iterable[str] | None = None,
        *,
        filters: Sequence[Any] | pyarrow.compute.Expression | None = None,
    ) -> pandas.DataFrame:
        return as_pandas(self.to_pyarrow_table(partitions, columns, filters=filters))

    def scan_polars(self) -> polars.LazyFrame:
        """This version, for Polars to read just the columns and the files that its query needs."""
        from photic import _polars

        return _polars.scan(self._frozen())

    def to_pyarrow_dataset(self, partitions: Filters | None = None) -> pyarrow.dataset.Dataset:
        """The same for DuckDB and pyarrow."""
        from photic import _dataset

        return _dataset.Dataset(self._frozen(), condition(partitions))

    def load_cdf(
        self,
        starting_version: int = 0,
        ending_version: int | None = None,
        starting_timestamp: datetime | str | None = None,
        ending_timestamp: datetime | str | None = None,
        columns: Iterable[str] | None = None,
        predicate: str | None = None,
    ) -> Result:
        """The change data feed. Both ends are included, and a time wins over a version."""
        ends = ((starting_version, starting_timestamp), (ending_version, ending_timestamp))
        chosen = (spell.instant(time).isoformat() if time else version for version, time in ends)
        arguments = ", ".join(spell.literal(end) for end in chosen if end is not None)
        return self._select(f"table_changes('t', {arguments})", columns, predicate)

    def delete(self, predicate: str | None = None) -> Written:
        """Deletes the rows for which `predicate` is true, or all."""
        return self._change(f"delete from t {spell.where(predicate)}")

    def update(
        self,
        updates: Mapping[str, str] | None = None,
        new_values: Mapping[str, object] | None = None,
        predicate: str | None = None,
    ) -> Written:
        """Sets columns to the SQL expressions of `updates`, and to the Python `new_values`."""
        values = [(key, spell.expression(sql)) for key, sql in (updates or {}).items()]
        values += [(key, spell.literal(value)) for key, value in (new_values or {}).items()]
        if not values:
            raise InvalidInputError("the update sets nothing; give updates or new_values")
        assignments = ", ".join(f"t.{self._column(key)} = {sql}" for key, sql in values)
        return self._change(f"update t set {assignments} {spell.where(predicate)}")

    def merge(
        self,
        source: Frame | Location,
        predicate: str,
        source_alias: str | None = None,
        target_alias: str | None = None,
        merge_schema: bool = False,
    ) -> Merge:
        """Starts a MERGE. The aliases are `source` and `target` unless given."""
        aliases = (target_alias or "target", source_alias or "source")
        return Merge(self, named(source, "the source"), predicate, aliases, merge_schema)

    @property
    def optimize(self) -> Optimizer:
        """Has `compact` and `z_order`. Calling it is `compact`."""
        return Optimizer(self)

    @property
    def alter(self) -> Alterer:
        """Has the changes of columns, constraints and properties."""
        return Alterer(self)

    def vacuum(
        self,
        retention_hours: float | None = None,
        dry_run: bool = True,
        enforce_retention_duration: bool = True,
    ) -> list[str]:
        """Lists the files that no recent version needs, and deletes them unless it is a dry run."""
        if retention_hours is not None and retention_hours < 0:
            raise InvalidInputError(f"cannot retain {retention_hours} hours; give 0 or more")
        if not dry_run:
            self._check_not_fixed()
        retention = None if retention_hours is None else timedelta(hours=retention_hours)
        return self._snapshot.vacuum(retention, dry_run, not enforce_retention_duration)

    def restore(self, target: int | datetime | str, *, force: bool = False) -> Written:
        """Gives the table what it had at a version or a time, in a new commit.

        One whose files are past the retention needs `force`, and that no vacuum runs meanwhile.
        """
        if isinstance(target, SupportsIndex):
            when = f"version as of {whole_number(target, 'the version')}"
        else:
            when = f"timestamp as of '{spell.instant(target).isoformat()}'"
        return self._change(f"restore t to {when}{' force' if force else ''}")

    def create_checkpoint(self) -> None:
        self._run(Script("checkpoint t"))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._run(Script("select * from t", kept_bytes=0)).__arrow_c_stream__()

    def __arrow_c_schema__(self) -> object:
        return self._opened.schema()

    def __repr__(self) -> str:
        return f"photic.Table({self.table_uri!r}, version={self.version()})"

    def __copy__(self) -> Table:
        twin = object.__new__(Table)
        twin.__dict__.update(self.__dict__)
        return twin

    def __getstate__(self) -> tuple[str, int, bool, dict[str, str]]:
        return self.table_uri, self.version(), self._is_fixed, self._storage

    def __setstate__(self, state: tuple[str, int, bool, dict[str, str]]) -> None:
        location, version, is_fixed, self._storage = state
        self._open(location, version)
        self._is_fixed = is_fixed

    def _open(self, location: str, version: int | datetime | str | None) -> None:
        if isinstance(version, SupportsIndex):
            opened = engine().open(location, whole_number(version, "the version"), self._storage)
        else:
            opened = engine().open(location, None, self._storage)
            opened = opened if version is None else opened.at_time(spell.instant(version))
        self._opened, self._is_fixed, self._process = opened, version is not None, os.getpid()

    @property
    def _snapshot(self) -> _native.Table:
        """One that came through a fork is opened again, since its threads stayed behind."""
        if self._process != os.getpid():
            _inherited.append(self._opened)
            self.__setstate__(self.__getstate__())
        return self._opened

    def _sources(self) -> list[_native.Table]:
        return [] if self._is_fixed else [self._snapshot]

    def _follow(self, changed: _native.Table) -> None:
        is_later = changed.version() > self.version() and changed.id() == self._opened.id()
        if is_later and changed.location() == self.table_uri and not self._is_fixed:
            self._opened = changed

    def _column(self, name: str) -> str:
        return spell.column(name, self._column_names())

    def _column_names(self) -> list[str]:
        return self._opened.column_names()

    def _select(self, rows: str, columns: Iterable[str] | None, predicate: str | None) -> Result:
        chosen = "*" if columns is None else spell.names(columns)
        return self._run(Script(f"select {chosen} from {rows} {spell.where(predicate)}"))

    def _kinds(self) -> dict[str, str]:
        return dict(zip(self._column_names(), self._opened.column_kinds(), strict=True))

    def _scan(self, columns: Sequence[str], where: str, values: dict[str, object]) -> Result:
        query = f"select {spell.names(columns)} from t where {where}"
        script = Script(query, bound(values), kept_bytes=0)
        return Result(engine().sql(script, {"t": {"in_order": self._snapshot}}, self._storage)[0])

    def _frozen(self) -> Table:
        """This version, noted as read, so that an overwrite with its rows can tell a conflict."""
        self._run(Script("select * from t where false"))
        return copy.copy(self)

    def _run(self, statement: Script, on: _native.Engine | None = None, **others: Named) -> Result:
        tables = {"t": named(self, "t"), **others}
        with progress_bar():
            rows, _ = (on or engine()).sql(statement, tables, self._storage)
        if report := rows.written():
            self._opened = report[0]
        return Result(rows)

    def _change(self, statement: str, on: _native.Engine | None = None, **others: Named) -> Written:
        self._check_not_fixed()
        written = self._run(Script(statement), on, **others).written
        assert written is not None
        return written

    def _check_not_fixed(self) -> None:
        if self._is_fixed:
            raise InvalidInputError(f"the table is fixed at version {self.version()}; refresh() it")


def named(table: object, name: str) -> Named:
    """What the native half takes for a name in SQL."""
    if isinstance(table, Table):
        return table._snapshot, not table._is_fixed
    if isinstance(table, Result):
        return _native.Batches(stream_of(table, name)), table._sources()
    if not isinstance(table, str | os.PathLike):
        return _native.Batches(stream_of(table, name))
    return os.fsdecode(table)


# To drop these would touch locks that a thread of the parent may have held.
_inherited: list[_native.Table] = []
