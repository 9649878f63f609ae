"""Keeps an overwrite from undoing commits that its rows have not seen.

A DataFrame or a view stays at the version that it loaded, and Spark tells a writer nothing of its
input but the schema. So there are two kinds of evidence:

- Each loaded column carries the version in its metadata, which Spark keeps through filters, joins and
  renames, and copies to the rows of an INSERT into a view.
- A computed column has no metadata, so the driver also keeps a `Journal` of the versions that the
  application has read. Rows of unknown origin may come from any of those.
"""

import hashlib
import os
from pathlib import Path
from typing import Literal

from pyspark.sql.types import StructField, StructType

from photic import _native
from photic.errors import ConflictError, UnsupportedError

KEY = "photic.read"

Event = Literal["read", "overwrite", "load"]


class Journal:
    """The versions of one table that this application has read, and those that its overwrites made.

    It also numbers the loads whose rows were read.

    Spark plans each read and write in a new process on the driver, so an entry is an empty file in
    the application's scratch folder, which Spark deletes as it stops.
    """

    def __init__(self, table_id: str) -> None:
        scratch = os.environ.get("SPARK_LOCAL_DIRS", "").split(",")[0]
        if not scratch:
            raise UnsupportedError("Spark has named no scratch folder; use Spark 4.2 or later")
        self._folder = Path(scratch, "photic", hashlib.sha256(table_id.encode()).hexdigest())

    def add(self, event: Event, number: int) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        (self._folder / f"{number}.{event}").touch()

    def numbers(self, event: Event) -> set[int]:
        return {int(entry.stem) for entry in self._folder.glob(f"*.{event}")}


def marked(schema: StructType, table: _native.Table, application: str, load: int) -> StructType:
    """Other formats store metadata, so a mark counts only in the application that made it."""
    mark = {
        "table": table.id(),
        "version": table.version(),
        "application": application,
        "load": load,
    }
    return StructType([StructField(it.name, it.dataType, metadata={KEY: mark}) for it in schema])


def check_current(schema: StructType, table: _native.Table, application: str) -> None:
    """Refuses rows that were, or may have been, read from an earlier version of `table`."""
    newest, journal = table.version(), Journal(table.id())
    marks = (field.metadata.get(KEY, {}) for field in schema)
    ours = (table.id(), application)
    loads = {
        it["load"]: it["version"]
        for it in marks
        if (it.get("table"), it.get("application")) == ours
    }
    if (oldest := min(loads.values(), default=newest)) < newest:
        raise ConflictError(
            f"{table.location()} was loaded at version {oldest} and is now at {newest}, so this "
            f"overwrite would undo the commits in between; load it again, or give the option "
            f"replaceVersion as {newest} to undo them"
        )

    read = journal.numbers("read")
    unseen = set(range(min(read, default=newest) + 1, newest + 1))
    # A view lends its mark to any rows, so a mark counts only once its load has been read.
    is_from_newest = not journal.numbers("load").isdisjoint(loads)
    are_all_its_own = newest in read and unseen <= journal.numbers("overwrite")
    if unseen and not (is_from_newest or are_all_its_own):
        raise ConflictError(
            f"this application read {table.location()} at version {min(read)}, and it is now at "
            f"{newest}, so an overwrite with rows from that read would undo the commits in "
            f"between; if these rows are not from it, give the option replaceVersion as {newest}"
        )
