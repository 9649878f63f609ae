"""Adds the plug-in to a session that is being built."""

import os
from pathlib import Path

from pyspark.sql import SparkSession

PLUGIN = "photic.spark.PhoticPlugin"

# `hosts/spark/build` leaves it here, and a package that is built afterwards has it.
PACKAGED_JAR = Path(__file__).with_name("photic-spark.jar")


def configure(
    builder: SparkSession.Builder, jar: str | os.PathLike[str] | None = None
) -> SparkSession.Builder:
    """Has the session run its queries in Photic, and returns `builder`.

    Call it last: it adds to the jars and plug-ins that `builder` has so far. `jar` is a copy of
    `photic-spark.jar`, for a package that was installed without one.
    """
    path = Path(jar or PACKAGED_JAR)
    if not path.is_file():
        raise FileNotFoundError(
            f"there is no {path}; run hosts/spark/build, and then install this package again or"
            " give the path that it prints as `jar`"
        )
    # A list of jars has commas between them, so the path goes as a URL.
    for key, added in {"spark.jars": path.resolve().as_uri(), "spark.plugins": PLUGIN}.items():
        present = [it.strip() for it in str(builder._options.get(key, "")).split(",") if it.strip()]
        builder = builder.config(key, ",".join(dict.fromkeys([*present, added])))
    return builder
