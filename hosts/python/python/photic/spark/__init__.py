"""Photic under Spark.

`configure` adds the plug-in, which runs Spark's own plans. `register` and `aggregate` are a data
source in Python, for which the driver and every executor need this package installed.
"""

from pyspark.sql import SparkSession

from photic.spark._aggregate import aggregate
from photic.spark._plugin import configure
from photic.spark._session import Registration
from photic.spark._source import PhoticSource

__all__ = ["aggregate", "configure", "register"]


def register(spark: SparkSession) -> None:
    """Adds the format "photic", for `spark.read` and `DataFrame.write`."""

    # Spark pickles a local class whole, with its attribute.
    class Registered(PhoticSource):
        registration = Registration.of(spark)

    spark.dataSource.register(Registered)
