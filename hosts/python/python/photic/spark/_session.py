"""What a source can learn of the Spark session that uses it.

Spark plans a source in processes that see no settings, so there it has only what `register` saw. The
tasks of a SQL job get the session's present settings as local properties; those of an RDD's do not.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import datetime, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pyspark import TaskContext
from pyspark.sql import SparkSession

from photic.errors import InvalidInputError

TIME_ZONE = "spark.sql.session.timeZone"

# The commoner of the abbreviations that Java takes and the time zone database lacks.
_ABBREVIATIONS = {
    "Z": "UTC",
    "UT": "UTC",
    "PST": "America/Los_Angeles",
    "CST": "America/Chicago",
    "BET": "America/Sao_Paulo",
    "ECT": "Europe/Paris",
    "IST": "Asia/Kolkata",
    "CTT": "Asia/Shanghai",
    "JST": "Asia/Tokyo",
    "AET": "Australia/Sydney",
    "Etc/UTC": "UTC",
}


@dataclass(frozen=True)
class Registration:
    """The session as `register` saw it."""

    application: str = ""
    zone: str = "UTC"
    default_zone: str | None = None
    """That of the driver's JVM, unless a setting hid it."""

    @staticmethod
    def of(spark: SparkSession) -> Registration:
        zone = spark.conf.get(TIME_ZONE) or "UTC"
        is_default = spark.conf.get(TIME_ZONE, None) is None
        application = spark.conf.get("spark.app.id", None) or ""
        return Registration(application, zone, zone if is_default else None)

    def zone_of_task(self) -> str | None:
        """None if it cannot be known."""
        return task_setting(TIME_ZONE, self.default_zone)


def task_setting(key: str, default: str | None) -> str | None:
    """A setting of the session that runs this task. None if the task cannot see them."""
    task = TaskContext.get()
    if task is None or task.getLocalProperty("spark.sql.execution.id") is None:
        return None
    return task.getLocalProperty(key) or default


def zone_name(java: str) -> str:
    """Arrow's name for one of Java's zones: `GMT+9` is `+09:00`."""
    if found := re.fullmatch(r"(?:UTC|GMT|UT)?([+-])(\d\d?)(?::?(\d\d?))?(?::?00)?", java):
        return f"{found[1]}{found[2]:0>2}:{found[3] or 0:0>2}"
    return _ABBREVIATIONS.get(java, java)


def zone_info(java: str) -> tzinfo | None:
    name = zone_name(java)
    try:
        return datetime.strptime(name, "%z").tzinfo if name[0] in "+-" else ZoneInfo(name)
    except (ValueError, ZoneInfoNotFoundError):
        remedy = "give one such as Asia/Tokyo or +09:00"
        raise InvalidInputError(f"there is no time zone {java!r}; {remedy}") from None
