"""Photic on Spark's executors. The driver and every executor need this package installed."""

from pyspark.sql import SparkSession

from photic.spark._aggregate import aggregate
from photic.spark._source import NeverOverwriting, PhoticSource

__all__ = ["aggregate", "register"]


def register(spark: SparkSession) -> None:
    """Adds the format "photic", for `spark.read` and `DataFrame.write`."""
    # A source cannot see the session's settings later.
    mode = spark.conf.get("spark.sql.sources.partitionOverwriteMode") or ""
    spark.dataSource.register(NeverOverwriting if mode.lower() == "dynamic" else PhoticSource)
