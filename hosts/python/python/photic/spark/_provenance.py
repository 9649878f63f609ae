"""Tells an overwrite which version of the table its rows were read from.

A DataFrame or a view stays at the version that it loaded, and Spark tells a writer nothing of its
input but the schema. So each loaded column carries the version in its metadata, which Spark keeps
through filters, joins and renames, and copies to the rows of an INSERT into a view.
"""

from pyspark.sql.types import StructField, StructType

from photic import _native
from photic.errors import ConflictError

KEY = "photic.read"


def marked(schema: StructType, table: _native.Table, application: str) -> StructType:
    """Other formats store metadata, so a mark counts only in the application that made it."""
    mark = {"table": table.id(), "version": table.version(), "application": application}
    return StructType([StructField(it.name, it.dataType, metadata={KEY: mark}) for it in schema])


def check_current(schema: StructType, table: _native.Table, application: str) -> None:
    """Refuses rows that were read from an earlier version of `table`."""
    for field in schema:
        mark = field.metadata.get(KEY, {})
        is_ours = (mark.get("table"), mark.get("application")) == (table.id(), application)
        if is_ours and mark["version"] < table.version():
            raise ConflictError(
                f"{table.location()} was loaded at version {mark['version']} and is now at "
                f"{table.version()}, so this overwrite would undo the commits in between; "
                "load it again, or with versionAsOf to undo them"
            )
