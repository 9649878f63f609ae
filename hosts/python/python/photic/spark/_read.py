"""Reads one version of a table. The driver prunes its files, and each task scans some of them.

Spark's `pushFilters` is not used: what it pushes for one query stays with the DataFrame, and would
drop rows from the next.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

import pyarrow as pa
from pyspark.sql.datasource import DataSourceReader, InputPartition
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from photic import _native
from photic import _spelling as spell
from photic._result import Result
from photic._specs import Script
from photic.errors import ConflictError, InvalidInputError
from photic.spark._options import Options
from photic.spark._provenance import Journal, marked
from photic.spark._session import Registration, zone_info, zone_name

OPTIONS = ("versionAsOf", "timestampAsOf", "predicate", "columns", "sql", "splitSize", "timeZone")

# Enough that starting a task, which takes Python some tens of milliseconds, is a small part of it.
SPLIT_BYTES = 256 << 20

NO_FILES = "[]"


@dataclass
class Split(InputPartition):
    value: str
    has_local_times: bool
    """Whether the table has partition times with no offset, which are in the session's zone."""


class Reader(DataSourceReader):
    def __init__(self, given: Mapping[str, str], session: Registration) -> None:
        self._session = session
        # A view's options also reach its writer, and SQL has no other way to give it one.
        self._options = options = Options(given, (*OPTIONS, "replaceVersion"))
        version, time = options.number("versionAsOf"), options.text("timestampAsOf")
        if version is not None and time:
            raise InvalidInputError("versionAsOf and timestampAsOf are both given; keep one")
        table = options.engine().open(options.path, version, options.storage)
        if time:
            zone = options.text("timeZone") or session.zone
            self._time = spell.instant(time, zone_info(zone))
            table = table.at_time(self._time)
        self._pin = (table.location(), table.version(), table.id())

        columns = spell.names(options.names("columns")) or "*"
        self._script = f"select {columns} from split {spell.where(options.text('predicate'))}"
        if query := options.text("sql"):
            self._script = f"create view t as {self._script}; {query}"
        fields = map(_plain, pa.schema(self._run(self._script, "UTC", table, NO_FILES)))
        self.schema = from_arrow_schema(pa.schema(fields), prefer_timestamp_ntz=True)
        self._is_newest = version is None and not time
        if self._is_newest:
            self.schema = marked(self.schema, table, session.application)

    def partitions(self) -> list[Split]:
        options, (_, version, table_id) = self._options, self._pin
        if self._is_newest:
            Journal(table_id).add(version)
        size = options.size("splitSize") or SPLIT_BYTES
        engine, zone = options.engine(), options.text("timeZone")
        engine = engine.in_zone(zone_name(zone)) if zone else engine
        has_local_times = self._table().has_local_partition_times()
        table = self._table(zone if has_local_times else None)
        # Only the tasks can tell which instants those times are.
        predicate = None if has_local_times and not zone else options.text("predicate")
        return [Split(split, has_local_times) for split in engine.splits(table, predicate, size)]

    def read(self, partition: InputPartition) -> Iterator[pa.RecordBatch]:
        wanted = to_arrow_schema(self.schema, timezone="UTC")
        assert isinstance(partition, Split)
        zone = self._zone(partition.has_local_times)
        table = self._table(zone if partition.has_local_times else None)
        rows = self._run(self._script, zone, table, partition.value)
        for batch in pa.RecordBatchReader.from_stream(rows):
            yield batch.cast(wanted)

    def _zone(self, has_local_times: bool) -> str:
        """The zone that a task computes in."""
        options = self._options
        zone = options.text("timeZone") or self._session.zone_of_task()
        time = options.text("timestampAsOf")
        if time and spell.instant(time, zone_info(zone) if zone else None) != self._time:
            cause = f"timestampAsOf was read as {self._time}, before the session's zone was known"
            raise InvalidInputError(f"{cause}; give it an offset, or give the option timeZone")
        if not (has_local_times or options.text("predicate") or options.text("sql")):
            return "UTC"
        if zone is None and (has_local_times or self._plan("-18:00") != self._plan("+18:00")):
            cause = (
                "this read depends on the session's time zone, which this job's tasks cannot see"
            )
            raise InvalidInputError(f"{cause}; give the option timeZone")
        return zone or "UTC"

    def _plan(self, zone: str) -> pa.Table:
        """How the predicate and the query are run in `zone`."""
        rows = f"select * from split {spell.where(self._options.text('predicate'))}"
        query = self._options.text("sql") or "select 1 from t"
        script = f"create view t as {rows}; explain {query}"
        return pa.table(self._run(script, zone, self._table(), NO_FILES))

    def _run(self, script: str, zone: str, table: _native.Table, split: str) -> Result:
        engine = self._options.engine().in_zone(zone_name(zone))
        rows, _ = engine.sql(Script(script, {}, 0, False), {"split": (table, split)}, {})
        return Result(rows)

    def _table(self, zone: str | None = None) -> _native.Table:
        storage = tuple(self._options.storage.items())
        return _open(os.getpid(), self._options.engine(), *self._pin, storage, zone)


@lru_cache(maxsize=8)
def _open(
    _process: int,
    engine: _native.Engine,
    location: str,
    version: int,
    table_id: str,
    storage: tuple[tuple[str, str], ...],
    zone: str | None,
) -> _native.Table:
    """Spark reuses its Python workers, so each reads the log once for all its tasks."""
    engine = engine.in_zone(zone_name(zone)) if zone else engine
    table = engine.open(location, version, dict(storage))
    if table.id() != table_id:
        raise ConflictError(f"{location} has been made anew since it was loaded; load it again")
    return table


# Types that Spark lacks, with one that holds their values.
_WIDER = {
    pa.string_view(): pa.string(),
    pa.binary_view(): pa.binary(),
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
}


def _plain(field: pa.Field) -> pa.Field:
    own = field.type
    if pa.types.is_struct(own):
        own = pa.struct(map(_plain, own))
    elif pa.types.is_map(own):
        own = pa.map_(_plain(own.key_field).with_nullable(False), _plain(own.item_field))
    elif pa.types.is_list(own):
        own = pa.list_(_plain(own.value_field))
    return pa.field(field.name, _WIDER.get(own, own))
