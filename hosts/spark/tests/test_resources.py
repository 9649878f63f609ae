"""Memory, cancelled tasks, panics and lost executors."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest
from py4j.protocol import Py4JJavaError
from pyspark import InheritableThread

from harness import compare, nodes, outcome, settings

WIDE = "select x.id * 100 + y.id id, concat(x.id, repeat('-', 60), y.id) s from big x, small y where y.id < 100"


def held(spark):
    """The native runs that are open, and the execution memory that Spark has granted."""
    manager = spark._jvm.org.apache.spark.SparkEnv.get().memoryManager()
    return spark._jvm.photic.spark.Native.running(), manager.executionMemoryUsed()


def wait_until(test):
    deadline = time.monotonic() + 120
    while not test():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(
    ("node", "query"),
    [
        (
            "HashAggregate",
            f"select count(*), sum(n) from (select s, max(id) n from ({WIDE}) group by s)",
        ),
        (
            "Window",
            f"select sum(r * id % 7) from (select id, rank() over (order by s) r from ({WIDE}))",
        ),
        (
            "ShuffledHashJoin",
            f"with w as ({WIDE}) select /*+ merge(b) */ sum(a.id - b.id + 1) from w a join w b on a.s = b.s",
        ),
    ],
)
def test_operators_spill_within_sparks_memory(spark, node, query):
    with settings(spark, {"spark.sql.shuffle.partitions": "1"}):
        frame, rows = compare(spark, query)
    assert rows[0][0] > 0
    ran = [
        it
        for it in nodes(frame._jdf.queryExecution().executedPlan())
        if it.nodeName() == f"Photic{node}"
    ]
    assert sum(it.metrics().apply("spillSize").value() for it in ran) > 0
    assert held(spark) == (0, 0)


@pytest.mark.both
def test_a_killed_task_frees_everything(spark):
    endless = "select x.id, count(*) from big x, big y, big z where x.n + y.n <> z.n group by 1"
    found = []

    def query():
        spark.sparkContext.setJobGroup("endless", "")
        found.append(outcome(spark.sql(endless)))

    thread = InheritableThread(query, session=spark)
    thread.start()
    wait_until(lambda: all(held(spark)))
    while thread.is_alive():
        spark.sparkContext.cancelJobGroup("endless")
        thread.join(0.2)
    # Adaptive execution reports stages that are cancelled at the same moment together.
    assert found in (["SPARK_JOB_CANCELLED"], ["STAGE_MATERIALIZATION_MULTIPLE_FAILURES"])
    wait_until(lambda: held(spark) == (0, 0))


def test_a_result_that_is_not_read_to_its_end_is_freed(spark):
    assert len(spark.sql("select k, count(*) from big group by k limit 3").collect()) == 3
    wait_until(lambda: held(spark) == (0, 0))


def test_a_panic_fails_its_task_and_not_the_jvm(spark):
    package = spark._jvm.org.apache.spark.sql.execution.photic
    rows = (
        spark.sql("select id from big where id > 0")._jdf.queryExecution().executedPlan().execute()
    )
    no_such_column = {"project": [{"expr": {"column": 9}, "type": "long", "id": 0, "reads": [9]}]}
    step = package.Step.limit(0, spark._jvm.scala.Option.empty())
    step = step.copy(json.dumps(no_such_column), step.expressions(), step.metrics())
    broken = rows.andThen(spark._jvm.PythonUtils.toSeq([step]), rows.types())
    with pytest.raises(Py4JJavaError, match="Photic failed: .*index out of bounds"):
        broken.count()
    assert held(spark) == (0, 0)
    assert spark.sql("select count(*) from big where id > 0").first()[0] == 8999


@pytest.mark.full
def test_a_cluster_that_loses_an_executor(tmp_path):
    subprocess.run(
        [sys.executable, Path(__file__).with_name("lost_executor.py"), tmp_path], check=True
    )
