"""Writes a DataFrame. Each task makes files, and the driver commits those of the ones that won."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

import pyarrow as pa
from pyspark.sql.datasource import DataSourceArrowWriter, WriterCommitMessage
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

from photic import _native
from photic._result import warn_of
from photic._specs import WriteSpec
from photic._statements import native_mode
from photic.errors import ConflictError, InvalidInputError, NotFoundError, UnsupportedError
from photic.spark._options import PROPERTY, Options
from photic.spark._provenance import check_journal, check_marks
from photic.spark._session import Registration, task_setting

OPTIONS = (
    "partitionBy",
    "clusterBy",
    "mergeSchema",
    "overwriteSchema",
    "partitionOverwriteMode",
    "replaceVersion",
    "targetFileSize",
    "txnAppId",
    "txnVersion",
    PROPERTY,
)


@dataclass
class Part(WriterCommitMessage):
    files: str


class Writer(DataSourceArrowWriter):
    def __init__(
        self, given: Mapping[str, str], schema: StructType, overwrite: bool, session: Registration
    ) -> None:
        self._options = options = Options(given, OPTIONS)
        app_id, batch_id = options.text("txnAppId"), options.number("txnVersion")
        if (app_id is None) != (batch_id is None):
            raise InvalidInputError("txnAppId and txnVersion go together; give both or neither")
        schema_mode = "overwrite" if options.flag("overwriteSchema") else None
        self._spec = WriteSpec(
            location=options.path,
            storage=options.storage,
            mode=native_mode("overwrite" if overwrite else "append", schema_mode),
            merge_schema=options.flag("mergeSchema"),
            partition_by=options.names("partitionBy"),
            cluster_by=options.names("clusterBy"),
            configuration={PROPERTY + key: it for key, it in options.under(PROPERTY).items()},
            predicate=None,
            target_file_size=options.size("targetFileSize"),
            batch=None if app_id is None or batch_id is None else (app_id, batch_id),
        )
        self._schema = to_arrow_schema(schema, timezone="UTC")
        write = self._write()
        # An executor has a working folder of its own.
        self._spec = replace(self._spec, location=write.location())
        self._plan = write.plan(self._schema.empty_table().__arrow_c_stream__())

        # Opened after the plan, whose commit conflicts with any later one.
        replaced = self._replaced() if overwrite else None
        if replaced and options.text("replaceVersion") != "any":
            check_marks(schema, replaced, session.application)
            if options.text("replaceVersion") is None:
                check_journal(replaced)
            else:
                _check_version(replaced, options.number("replaceVersion"))
        kind = (options.text("partitionOverwriteMode") or "").lower()
        if kind not in ("", "static", "dynamic"):
            raise InvalidInputError(f"partitionOverwriteMode is {kind!r}; give static or dynamic")
        has_partitions = replaced is not None and replaced.is_partitioned()
        if has_partitions and kind:
            _check_static(kind)
        self._heeds_session = has_partitions and not kind

    def write(self, iterator: Iterator[pa.RecordBatch]) -> Part:
        # Only a task sees the session's settings, and even a write of no rows has one.
        if self._heeds_session:
            _check_static(task_setting("spark.sql.sources.partitionOverwriteMode", "static"))
        # Spark's batches may spell their types another way than its schema does.
        first = list(islice(iterator, 1))
        schema = first[0].schema if first else self._schema
        rows = pa.RecordBatchReader.from_batches(schema, chain(first, iterator))
        return Part(self._write().part(self._plan, rows.__arrow_c_stream__()))

    def commit(self, messages: Sequence[WriterCommitMessage | None]) -> None:
        parts = _parts(messages)
        if len(parts) < len(messages):
            raise InvalidInputError("a task has reported no files; run the write again")
        like = self._schema.empty_table().__arrow_c_stream__()
        warn_of(self._write().commit(self._plan, like, parts))

    def abort(self, messages: Sequence[WriterCommitMessage | None]) -> None:
        """If every task finished, it is the commit that failed, and that may yet have landed."""
        parts = _parts(messages)
        if len(parts) < len(messages):
            self._write().discard(parts)

    def _write(self) -> _native.Write:
        return _native.Write(self._options.engine(), self._spec)

    def _replaced(self) -> _native.Table | None:
        """The table, unless it is missing or has this batch already."""
        try:
            table = self._options.engine().open(self._spec.location, None, self._spec.storage)
        except NotFoundError:
            return None
        if self._spec.batch:
            app_id, batch_id = self._spec.batch
            if (last := table.last_batch(app_id)) is not None and last >= batch_id:
                return None
        return table


def _check_version(table: _native.Table, expected: int | None) -> None:
    if table.version() != expected:
        raise ConflictError(
            f"{table.location()} is at version {table.version()}, but replaceVersion is "
            f"{expected}; read the table again, and give that version"
        )


def _check_static(kind: str | None) -> None:
    if kind is None or kind.lower() != "static":
        raise UnsupportedError(
            f"Photic overwrites whole tables, but partitionOverwriteMode is {kind or 'unknown'}; "
            "give that option as static to replace every partition"
        )


def _parts(messages: Sequence[WriterCommitMessage | None]) -> list[str]:
    return [message.files for message in messages if isinstance(message, Part)]
