"""Runs a query with the plug-in on and off, and compares what comes of it."""

import logging
import math
import os
import re
import sys
from contextlib import contextmanager
from itertools import zip_longest

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import Row, SparkSession

OFF = {"spark.photic.enabled": "false"}

# These only pass on the rows of other nodes.
PLUMBING = re.compile(
    r"AdaptiveSparkPlan|\w+QueryStage|AQEShuffleRead|Reused\w+|Subquery\w*|WholeStageCodegen.*"
    r"|InputAdapter|ColumnarToRow|CollectLimit"
)


def start(folder, more=None):
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    class_path = os.environ["DELTA_JARS"] + "/*"
    options = {
        "spark.master": "local[2]",
        "spark.plugins": "photic.spark.PhoticPlugin",
        "spark.jars": os.environ["PHOTIC_SPARK_JAR"],
        "spark.driver.extraClassPath": class_path,
        "spark.executor.extraClassPath": class_path,
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "3g",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m",
        "spark.memory.offHeap.enabled": "true",
        "spark.memory.offHeap.size": "128m",
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": "3",
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "OFF",
    }
    # Many queries are meant to fail.
    logging.disable()
    return SparkSession.builder.config(map=options | (more or {})).getOrCreate()


@contextmanager
def settings(spark, values):
    before = {key: spark.conf.get(key, None) for key in values}
    for key, value in values.items():
        spark.conf.set(key, value)
    try:
        yield
    finally:
        for key, value in before.items():
            spark.conf.unset(key) if value is None else spark.conf.set(key, value)


def nodes(plan):
    """Every node of a plan that has run, in its stages and subqueries too."""
    yield plan
    below = [plan.children(), plan.subqueries()]
    below = [each.apply(at) for each in below for at in range(each.size())]
    if plan.nodeName() == "AdaptiveSparkPlan":
        below.append(plan.executedPlan())
    elif plan.nodeName().endswith("QueryStage"):
        below.append(plan.plan())
    for node in below:
        yield from nodes(node)


def operators(frame):
    names = [node.nodeName().strip() for node in nodes(frame._jdf.queryExecution().executedPlan())]
    return [name for name in names if not PLUMBING.fullmatch(name)]


def explained(frame):
    return frame._jdf.queryExecution().simpleString()


def condition(error):
    """Spark's name for an error, such as DIVIDE_BY_ZERO, or else its class."""
    text = error.java_exception.toString() if isinstance(error, Py4JJavaError) else str(error)
    found = re.search(r"\[([A-Z_.0-9]{6,})\]", text) or re.search(
        r"failure: .*?\): ([\w.]+(?:: Photic.*)?)", text
    )
    return found[1] if found else text.splitlines()[0]


def outcome(frame):
    try:
        return frame.collect()
    except (PySparkException, Py4JJavaError) as error:
        return condition(error)


def _key(value):
    if isinstance(value, float):
        return "nan" if math.isnan(value) else f"{round(value, 12) + 0:.10g}"
    if isinstance(value, dict):
        return [_key(it) for it in value.items()]
    return [_key(it) for it in value] if isinstance(value, list | tuple | Row) else repr(value)


def comparable(rows, is_ordered=False):
    """Floats are cut to ten digits, since their sums depend on the order of the rows."""
    if isinstance(rows, str):
        return [rows]
    keys = [str(_key(row)) for row in rows]
    return keys if is_ordered else sorted(keys)


def compare(spark, query, *, is_ordered=False):
    """Asserts that both engines give the same. Returns Photic's frame, and its rows or its error."""
    make = query if callable(query) else lambda: spark.sql(query)
    with settings(spark, OFF):
        expected = outcome(make())
    frame = make()
    actual = outcome(frame)
    ours, theirs = comparable(actual, is_ordered), comparable(expected, is_ordered)
    for own, other in zip_longest(ours, theirs):
        assert own == other, f"{own}, not {other}, from {query}"
    return frame, actual


def assert_native(spark, query, *wanted, sparks=(), is_ordered=False):
    """The same rows come, from the `wanted` nodes and from none of Spark's but `sparks`."""
    frame, rows = compare(spark, query, is_ordered=is_ordered)
    assert not isinstance(rows, str), rows
    ran = operators(frame)
    assert {it for it in ran if not it.startswith("Photic")} == set(sparks), explained(frame)
    assert {f"Photic{name}" for name in wanted} <= set(ran), explained(frame)
    return rows
