"""Kills an executor between a shuffle's write and its read. It needs a Spark of its own."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import harness
import tables

folder = Path(sys.argv[1])
os.environ["SPARK_SCALA_VERSION"] = "2.13"
cluster = {
    "spark.master": "local-cluster[2,1,1024]",
    "spark.memory.offHeap.enabled": "false",
    "spark.sql.shuffle.partitions": "200",
    "spark.sql.autoBroadcastJoinThreshold": "-1",
    "spark.shuffle.io.maxRetries": "0",
}
spark = harness.start(folder, cluster)
tables.make(spark, folder)
query = "select x.s, sum(y.d), count(*) from big x join small y using (k) group by 1"
frame, expected = harness.compare(spark, query)
assert "PhoticShuffledHashJoin" in harness.operators(frame)

driver = str(spark.sparkContext._gateway.proc.pid)
executors = subprocess.check_output(
    ["pgrep", "-P", driver, "-f", "ExecutorBackend"], text=True
).split()
assert len(executors) == 2
for executor in executors:
    os.kill(int(executor), signal.SIGKILL)
    # The plan's stages have run, so this needs blocks that are gone.
    assert harness.comparable(frame.collect()) == harness.comparable(expected)
spark.stop()
