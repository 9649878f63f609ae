"""Runs a suite on one engine, in a JVM of its own, and pickles the times and the rows."""

import argparse
import os
import pickle
import signal
import statistics
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from workloads import Workload

# Every engine gets these.
SETTINGS = {
    "spark.master": "local[2]",
    "spark.driver.memory": "6g",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.memory.offHeap.enabled": "true",
    "spark.memory.offHeap.size": "8g",
    "spark.sql.shuffle.partitions": "8",
    "spark.databricks.delta.snapshotPartitions": "2",
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.sql.session.timeZone": "UTC",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "ERROR",
}

PLUGIN = {"spark.plugins": "photic.spark.PhoticPlugin"}

# In the cluster, an executor is killed this far into every tenth query.
KILL_AFTER_SECONDS = 1.0

# What each engine needs besides. Comet's guide to TPC-H recommends its hash joins.
ENGINES = {
    "spark": {},
    "photic": PLUGIN,
    # These two are for their answers, and not for their times.
    "photic-cluster": PLUGIN
    | {
        "spark.master": "local-cluster[2,1,3072]",
        "spark.executor.memory": "3g",
        "spark.memory.offHeap.size": "4g",
        "spark.sql.shuffle.partitions": "200",
        "spark.shuffle.io.maxRetries": "0",
    },
    "photic-256m": PLUGIN | {"spark.memory.offHeap.size": "256m"},
    "comet": {
        "spark.plugins": "org.apache.spark.CometPlugin",
        "spark.shuffle.manager": "org.apache.spark.sql.comet.execution.shuffle.CometShuffleManager",
        "spark.comet.exec.replaceSortMergeJoin": "true",
    },
}


@dataclass(frozen=True)
class Run:
    """What an engine did with one query."""

    seconds: float
    columns: list[str]
    rows: list[tuple[Any, ...]]
    fallbacks: list[str]


def start(engine: str, class_path: str, work: Path, more: dict[str, str]) -> SparkSession:
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    os.environ["SPARK_SCALA_VERSION"] = "2.13"
    paths = {
        "spark.driver.extraClassPath": class_path,
        "spark.executor.extraClassPath": class_path,
        "spark.sql.warehouse.dir": str(work / "warehouse"),
    }
    settings = SETTINGS | ENGINES[engine] | paths | more
    return SparkSession.builder.config(map=dict(settings)).getOrCreate()


def timed(spark: SparkSession, sql: str) -> Run:
    began = time.perf_counter()
    frame = spark.sql(sql)
    rows = frame.collect()
    seconds = time.perf_counter() - began
    plan = frame._jdf.queryExecution().simpleString()
    fallbacks = [line for line in plan.splitlines() if line.startswith("Fallback: ")]
    return Run(seconds, frame.columns, [tuple(row) for row in rows], fallbacks)


def kill_an_executor(spark: SparkSession) -> None:
    gateway: Any = spark.sparkContext._gateway
    oldest_child = ["pgrep", "-o", "-P", str(gateway.proc.pid), "-f", "ExecutorBackend"]
    os.kill(int(subprocess.check_output(oldest_child)), signal.SIGKILL)
    print("killed an executor", file=sys.stderr, flush=True)


def run(spark: SparkSession, engine: str, workload: Workload, runs: int) -> dict[str, Run]:
    # Comet has no scan of Delta tables, so it reads their files.
    workload.register(spark, "parquet" if engine == "comet" else "delta")
    results = {}
    for number, (name, query) in enumerate(workload.queries.items()):
        if engine == "photic-cluster" and number % 10 == 2:
            threading.Timer(KILL_AFTER_SECONDS, kill_an_executor, [spark]).start()
        each = [timed(spark, query.sql) for _ in range(runs)]
        seconds = statistics.median_low(it.seconds for it in each)
        results[name] = next(it for it in each if it.seconds == seconds)
        print(f"{engine} {workload.name} {name}: {seconds:.2f} s", file=sys.stderr, flush=True)
    return results


def main(job: argparse.Namespace) -> None:
    spark = start(job.engine, job.class_path, job.work, job.settings)
    results = {}
    for warm_up, workload in job.workloads:
        if warm_up:
            run(spark, job.engine, warm_up, 1)
        results[workload.name] = run(spark, job.engine, workload, job.runs)
    job.output.write_bytes(pickle.dumps(results))
    spark.stop()
