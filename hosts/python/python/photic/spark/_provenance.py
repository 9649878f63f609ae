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

from pyspark.sql.types import StructField, StructType

from photic import _native
from photic.errors import ConflictError, UnsupportedError

KEY = "photic.read"


class Journal:
    """The versions of one table that this application has read.

    Spark plans each read and write in a new process on the driver, so an entry is an empty file in
    the application's scratch folder, which Spark deletes as it stops.
    """

    def __init__(self, table_id: str) -> None:
        scratch = os.environ.get("SPARK_LOCAL_DIRS", "").split(",")[0]
        if not scratch:
            raise UnsupportedError("Spark has named no scratch folder; use Spark 4.2 or later")
        self._folder = Path(scratch, "photic", hashlib.sha256(table_id.encode()).hexdigest())

    def add(self, version: int) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        (self._folder / f"{version}.read").touch()

    def versions(self) -> set[int]:
        return {int(entry.stem) for entry in self._folder.glob("*.read")}


def marked(schema: StructType, table: _native.Table, application: str) -> StructType:
    """Other formats store metadata, so a mark counts only in the application that made it."""
    mark = {"table": table.id(), "version": table.version(), "application": application}
    return StructType([StructField(it.name, it.dataType, metadata={KEY: mark}) for it in schema])


def check_marks(schema: StructType, table: _native.Table, application: str) -> None:
    """Refuses rows that were read from an earlier version of `table`."""
    marks = (field.metadata.get(KEY, {}) for field in schema)
    ours = (table.id(), application)
    loaded = {it["version"] for it in marks if (it.get("table"), it.get("application")) == ours}
    newest = table.version()
    if (oldest := min(loaded, default=newest)) < newest:
        raise ConflictError(
            f"{table.location()} was loaded at version {oldest} and is now at {newest}, so this "
            f"overwrite would undo the commits in between; load it again, and give the option "
            f"replaceVersion as {newest}"
        )


def check_journal(table: _native.Table) -> None:
    """Refuses rows that may have been. Even those with a new mark may be joined to an old read."""
    newest = table.version()
    if (oldest := min(Journal(table.id()).versions(), default=newest)) < newest:
        raise ConflictError(
            f"this application read {table.location()} at version {oldest}, and it is now at "
            f"{newest}, so an overwrite with rows from that read would undo the commits in "
            f"between; if these rows are not from it, give the option replaceVersion as {newest}"
        )
