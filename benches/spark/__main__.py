"""Races Photic against Delta on Spark, in one cluster of two executors."""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path

import photic
import photic.spark
from pyspark.sql import DataFrame, SparkSession

DISCOUNTED = "l_extendedprice * (1 - l_discount)"

# For each query of TPC-H: its aggregates, keys and predicate, which both dialects read alike.
QUERIES: dict[int, tuple[dict[str, str], list[str], str]] = {
    1: (
        {
            "sum_qty": "sum(l_quantity)",
            "sum_base_price": "sum(l_extendedprice)",
            "sum_disc_price": f"sum({DISCOUNTED})",
            "sum_charge": f"sum({DISCOUNTED} * (1 + l_tax))",
            "avg_qty": "avg(l_quantity)",
            "avg_price": "avg(l_extendedprice)",
            "avg_disc": "avg(l_discount)",
            "count_order": "count(*)",
        },
        ["l_returnflag", "l_linestatus"],
        "l_shipdate <= date '1998-09-02'",
    ),
    6: (
        {"revenue": "sum(l_extendedprice * l_discount)"},
        [],
        """l_shipdate >= date '1994-01-01' and l_shipdate < date '1995-01-01'
        and l_discount between 0.05 and 0.07 and l_quantity < 24""",
    ),
}

Rows = list[tuple[str | int | Decimal, ...]]


def lineitem(work: Path, scale: str) -> Path:
    table, source = work / f"lineitem-{scale}", work / "lineitem.parquet"
    if not (table / "_delta_log").exists():
        generator = Path(sys.executable).with_name("tpchgen-cli")
        options = [f"--scale-factor={scale}", "--tables=lineitem", f"--output-dir={work}"]
        subprocess.run([generator, "parquet", *options], check=True)
        photic.write(table, photic.sql("select * from t", t=source))
        source.unlink()
    return table


def start(jars: Path, work: Path) -> SparkSession:
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    settings = {
        "spark.master": "local-cluster[2,1,4096]",
        "spark.executor.memory": "4g",
        "spark.driver.memory": "2g",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraClassPath": f"{jars}/*",
        "spark.executor.extraClassPath": f"{jars}/*",
        "spark.executorEnv.PYTHONPATH": os.environ.get("PYTHONPATH", ""),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.warehouse.dir": str(work / "warehouse"),
        "spark.sql.shuffle.partitions": "2",
        "spark.databricks.delta.snapshotPartitions": "2",
    }
    spark = SparkSession.builder.config(map=dict(settings)).getOrCreate()
    photic.spark.register(spark)
    return spark


def race(runs: int, *ways: Callable[[], DataFrame]) -> list[float]:
    """Each way's median, from building its DataFrame to the last row. The ways take turns."""
    times: list[list[float]] = [[] for _ in ways]
    for _ in range(1 + runs):
        answers: list[Rows] = []
        for way, own in zip(ways, times, strict=True):
            started = time.perf_counter()
            answers.append(sorted(map(tuple, way().collect())))
            own.append(time.perf_counter() - started)
        if not all(is_same(answer, answers[0]) for answer in answers):
            sys.exit(f"error: the answers differ: {answers}")
    return [statistics.median(own[1:]) for own in times]


def is_same(ours: Rows, theirs: Rows) -> bool:
    """The two round an average of decimals to different places."""

    def agree(a: str | int | Decimal, b: str | int | Decimal) -> bool:
        if isinstance(a, Decimal) and isinstance(b, Decimal):
            return abs(a - b) <= Decimal("1e-6")
        return a == b

    pairs = zip(ours, theirs, strict=True)
    return all(agree(a, b) for rows in pairs for a, b in zip(*rows, strict=True))


def times_of(spark: SparkSession, table: str, number: int, runs: int) -> list[float]:
    aggregates, keys, predicate = QUERIES[number]
    items = ", ".join([*keys, *(f"{call} as {name}" for name, call in aggregates.items())])
    query = f"select {items} from delta.`{table}` where {predicate} group by all"
    return race(
        runs,
        lambda: photic.spark.aggregate(spark, table, aggregates, keys, predicate=predicate),
        lambda: spark.sql(query),
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="benches/spark/run", description=__doc__)
    parser.add_argument("--jars", type=Path, required=True, help="the folder of Delta's jars")
    parser.add_argument("--work", type=Path, required=True, help="for the data")
    parser.add_argument("--scale", default="10", help="of TPC-H (default: 10)")
    parser.add_argument("--runs", type=int, default=3, help="after the warm-up (default: 3)")
    arguments = parser.parse_args()
    work = arguments.work.resolve()
    table, spark = lineitem(work, arguments.scale), start(arguments.jars.resolve(), work)

    print("| Query | Photic | Delta on Spark | Spark over Photic |\n| --- | ---: | ---: | ---: |")
    ratios = []
    for number in QUERIES:
        ours, theirs = times_of(spark, str(table), number, arguments.runs)
        ratios.append(theirs / ours)
        print(f"| {number} | {ours * 1000:,.0f} | {theirs * 1000:,.0f} | {ratios[-1]:.2f}x |")
    print(f"| **Geometric mean** | | | {statistics.geometric_mean(ratios):.2f}x |")
    spark.stop()


if __name__ == "__main__":
    main()
