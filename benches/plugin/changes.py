"""Times a MERGE and a stream with the plug-in off and on, and checks that they leave the same tables."""

import shutil
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

from pyspark.sql import SparkSession

from workloads import quoted

Work = Callable[[SparkSession, Path, Path], None]


def merge(spark: SparkSession, data: Path, target: Path) -> None:
    """Updates the orders of one customer in a hundred, and inserts as many new ones."""
    spark.sql(f"""
        merge into {quoted(target)} t
        using (
            select o_orderkey + step o_orderkey, * except (o_orderkey) from {quoted(data / "orders")}
            lateral view explode(array(0, 1000000000)) as step where o_custkey % 100 = 1
        ) s
        on t.o_orderkey = s.o_orderkey
        when matched then update set o_totalprice = s.o_totalprice + 1
        when not matched then insert *
    """)


def stream(spark: SparkSession, data: Path, target: Path) -> None:
    """Keeps the revenue of each nation and day, with the totals in Spark's state store."""

    def table(name: str) -> str:
        return str(data / name)

    suppliers = spark.read.format("delta").load(table("supplier"))
    items = spark.readStream.format("delta").load(table("lineitem"))
    items.join(suppliers, items.l_suppkey == suppliers.s_suppkey).createOrReplaceTempView("items")
    totals = spark.sql("""
        select s_nationkey, l_shipdate, sum(l_extendedprice * (1 - l_discount)) revenue
        from items where l_quantity < 25 group by all
    """)
    writer = totals.writeStream.format("delta").outputMode("complete").trigger(availableNow=True)
    writer.option("checkpointLocation", str(target / "_checkpoint")).start(
        str(target)
    ).awaitTermination()


def timed(
    spark: SparkSession, work: Work, data: Path, target: Path, is_on: bool
) -> tuple[float, str]:
    """The seconds that `work` takes, and a digest of the table that it leaves."""
    spark.conf.set("spark.photic.enabled", False)
    if work is merge:
        shutil.copytree(data / "orders", target)
        spark.sql(
            f"alter table {quoted(target)} set tblproperties (delta.enableDeletionVectors = true)"
        )
    spark.conf.set("spark.photic.enabled", is_on)
    began = time.perf_counter()
    work(spark, data, target)
    seconds = time.perf_counter() - began
    spark.conf.set("spark.photic.enabled", False)
    digest = str(spark.sql(f"select count(*), bit_xor(xxhash64(*)) from {quoted(target)}").first())
    shutil.rmtree(target)
    return seconds, digest


def race(spark: SparkSession, warm_up: Path, data: Path, folder: Path, runs: int) -> None:
    print("\n| Work | spark, s | photic, s | spark over photic |\n| --- | ---: | ---: | ---: |")
    for work in (merge, stream):
        turns = [(source, is_on) for source in [warm_up, *[data] * runs] for is_on in (False, True)]
        results = [
            timed(spark, work, source, folder / f"{work.__name__}-{turn}", is_on)
            for turn, (source, is_on) in enumerate(turns)
        ][2:]
        if len({digest for _, digest in results}) > 1:
            sys.exit(f"error: the {work.__name__} leaves other rows with the plug-in than without")
        off, on = (statistics.median(seconds for seconds, _ in results[at::2]) for at in (0, 1))
        print(f"| {work.__name__} | {off:.2f} | {on:.2f} | {off / on:.2f} |", flush=True)
