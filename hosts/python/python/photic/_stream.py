"""Streams one table into another."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal

from photic import _native
from photic import _spelling as spell
from photic._engine import Frame, Location, engine, size_in_bytes, whole_number
from photic._result import Written, written_from
from photic._specs import StreamSpec
from photic._table import Table, named


class Stream:
    """The rows of `source` that `target` has yet to take, each exactly once.

    Nothing happens until it is drained or followed. The target keeps the stream's offset, so to go on
    in another process, make a `Stream` with the same `app_id`.

    Args:
        sql: A query of `source`, whose rows are appended, or a `MERGE INTO target`.
        mode: What to read. With "appends", an update or a delete in the source is an error.
        max_files, max_bytes: Limits on a micro-batch. The defaults are 1,000 and 256 MiB.
        allow_schema_changes: Go on when the source's columns change, and add new ones to the target.
        allow_target_overwrites: Go on though the target was overwritten, replaced or emptied.
        partition_by, configuration: The layout and properties of a target that is missing.
        tables: Others that `sql` reads, by name.
    """

    def __init__(
        self,
        source: Table | Location,
        target: Table | Location,
        sql: str = "select * from source",
        *,
        app_id: str,
        mode: Literal["appends", "skip_changes", "change_feed", "complete"] = "appends",
        max_files: int | None = None,
        max_bytes: int | str | None = None,
        allow_schema_changes: bool = False,
        allow_target_overwrites: bool = False,
        partition_by: str | Iterable[str] | None = None,
        configuration: Mapping[str, str] | None = None,
        tables: Mapping[str, Table | Frame | Location] | None = None,
        storage_options: Mapping[str, str] | None = None,
    ) -> None:
        opened = [table for table in (source, target) if isinstance(table, Table)]
        inherited = {name: value for table in opened for name, value in table._storage.items()}
        spec = StreamSpec(
            source=_location(source),
            target=_location(target),
            storage=dict(storage_options or inherited),
            sql=sql,
            app_id=app_id,
            mode=mode,
            max_files=None if max_files is None else whole_number(max_files, "max_files"),
            max_bytes=None if max_bytes is None else size_in_bytes(max_bytes),
            allow_schema_changes=allow_schema_changes,
            allow_target_overwrites=allow_target_overwrites,
            partition_by=spell.as_list(partition_by),
            configuration=dict(configuration or {}),
        )
        others = {name: named(it, f"table `{name}`") for name, it in (tables or {}).items()}
        self._target = target if isinstance(target, Table) else None
        self._native = _native.Stream(engine(), spec, others)

    def step(self) -> Written | None:
        """Commits the next micro-batch, if there is one."""
        return self._step()[0]

    def drain(self) -> list[Written]:
        """Commits the backlog, and says what each micro-batch did."""
        commits, is_caught_up = [], False
        while not is_caught_up:
            written, is_caught_up = self._step()
            if written:
                commits.append(written)
        return commits

    def follow(self, poll_seconds: float = 0.5) -> Iterator[Written]:
        """Commits micro-batches as rows come, for as long as it is iterated."""
        while True:
            if written := self.step():
                yield written
            else:
                time.sleep(poll_seconds)

    def _step(self) -> tuple[Written | None, bool]:
        report, is_caught_up = self._native.step()
        if report and self._target:
            self._target._follow(report[0])
        return report and written_from(report), is_caught_up


def _location(table: Table | Location) -> str:
    return table.table_uri if isinstance(table, Table) else os.fspath(table)
