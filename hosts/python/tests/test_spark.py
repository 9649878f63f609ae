"""On two executors, each a process of its own on loopback."""

import os
import sys
from datetime import date, datetime, timezone
from decimal import Decimal

import pyarrow as pa
import pytest
from pyspark import TaskContext
from pyspark.sql import SparkSession

import photic
import photic.spark
from helpers import ids, rows, run_examples
from photic.spark._source import PhoticSource
from photic.spark._write import Writer


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    quick_start = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    settings = {
        "spark.master": "local-cluster[2,1,1024]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": quick_start,
        "spark.executor.extraJavaOptions": quick_start,
        "spark.executorEnv.PYTHONPATH": os.environ.get("PYTHONPATH", ""),
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.cores.max": "2",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "OFF",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    session = SparkSession.builder.config(map=settings).getOrCreate()
    photic.spark.register(session)
    yield session
    java = session.sparkContext._gateway.proc
    session.stop()
    java.stdin.close()
    java.wait()


@pytest.fixture
def sales(path):
    """Four files, of which one has a deletion vector."""
    query = """select value id, 'a long name for part ' || (value % 4) part, nullif(value % 7, 0) n,
        cast(value / 8.0 as decimal(9, 3)) price from range(1000)"""
    features = {"delta.enableDeletionVectors": "true", "delta.columnMapping.mode": "name"}
    photic.write(path, photic.sql(query), partition_by="part", configuration=features)
    table = photic.Table(path)
    table.delete("id = 8")
    return table


def read(spark, table, **options):
    return spark.read.format("photic").options(splitSize=1, **options).load(table.table_uri)


def test_a_read_is_of_one_version_in_pruned_splits(spark, sales):
    frame, expected = read(spark, sales), rows(sales)
    sales.delete("id < 500")
    assert frame.filter("id = 3").count() == 1
    assert rows(frame.toArrow()) == expected

    pruned = read(spark, sales, versionAsOf=0, columns="n, ID", predicate="id < 2")
    assert pruned.rdd.getNumPartitions() == 2
    assert rows(pruned.toArrow()) == [(1, 1), (None, 0)]
    with pytest.raises(Exception, match="no option 'predicat'"):
        read(spark, sales, predicat="id < 2")


@pytest.mark.parametrize(("keys", "predicate"), [(["n"], "id > 3"), ([], "id < 0")])
def test_a_distributed_aggregate_is_the_single_machines(spark, sales, keys, predicate):
    calls = ["sum(price * 2)", "count(*)", "count(n)", "min(part)", "max(id)", "avg(id)"]
    named = {f"a.{at}": call for at, call in enumerate(calls)}
    frame = photic.spark.aggregate(
        spark, sales.table_uri, named, keys, predicate=predicate, splitSize=1
    )
    query = f"select {', '.join(keys + calls)} from t where {predicate} group by all"
    assert rows(frame.toArrow()) == rows(photic.sql(query, t=sales))


@pytest.mark.parametrize("call", ["sum(a) / sum(b)", "count(distinct a)", "median(a)"])
def test_what_has_no_parts_is_refused(spark, call):
    with pytest.raises(photic.InvalidInputError, match="cannot be computed in parts"):
        photic.spark.aggregate(spark, "t", {"n": call})


def test_a_write_is_exactly_once_though_a_task_dies(spark, path):
    class Dying(Writer):
        def write(self, iterator):
            part, task = super().write(iterator), TaskContext.get()
            if (task.partitionId(), task.attemptNumber()) == (1, 0):
                os._exit(1)
            return part

    class Source(PhoticSource):
        @classmethod
        def name(cls):
            return "dying"

        def writer(self, schema, overwrite):
            return Dying(self.options, schema, overwrite)

    spark.dataSource.register(Source)
    options = {"txnAppId": "job", "txnVersion": 1, "delta.columnMapping.mode": "name"}
    frame = spark.range(100, numPartitions=2)
    frame.write.format("dying").options(**options).mode("append").save(str(path))
    frame.write.format("photic").options(**options).mode("append").save(str(path))

    table = photic.Table(path)
    assert (table.version(), rows(table)) == (0, rows(ids(*range(100))))
    assert (table.detail().files, len(list(path.rglob("*.parquet")))) == (2, 3)


def test_a_write_that_fails_leaves_the_table_as_it_was(spark, path):
    photic.write(path, ids(1))
    photic.Table(path).alter.add_constraint({"small": "id < 99"})
    before = sorted(path.rglob("*"))
    with pytest.raises(Exception, match="constraint `small`"):
        spark.range(100, numPartitions=2).write.format("photic").mode("overwrite").save(str(path))
    assert sorted(path.rglob("*")) == before


def test_every_kind_of_column_goes_there_and_back(spark, path):
    record = {
        "id": 1,
        "day": date(2026, 1, 31),
        "at": datetime(2026, 1, 31, 12, tzinfo=timezone.utc),
        "local": datetime(2026, 1, 31, 12),
        "price": Decimal("1.25"),
        "bytes": b"\0",
        "nested": {"tags": ["a", None]},
    }
    given = pa.Table.from_pylist([record, {"id": 2}])
    names = pa.array([[("k", "v")], None], pa.map_(pa.string(), pa.string()))
    given = given.append_column("names", names)
    photic.write(path, given)
    writer = read(spark, photic.Table(path)).write.format("photic").mode("overwrite")
    writer.options(overwriteSchema=True, partitionBy="day").save(str(path))
    table = photic.Table(path)
    assert (table.detail().partition_columns, rows(table)) == (["day"], rows(given))


def test_a_null_struct_may_have_a_field_that_is_never_null(spark, path):
    frame = spark.sql("select if(id = 0, null, struct(id)) s from range(2)")
    frame.write.format("photic").mode("append").save(str(path))
    assert rows(photic.Table(path)) == [(None,), ({"id": 1},)]


def test_a_session_that_overwrites_by_partition_is_refused(spark, path):
    spark.conf.set("spark.sql.sources.partitionOverwriteMode", "dynamic")
    photic.spark.register(spark)
    try:
        with pytest.raises(Exception, match="overwrites whole tables"):
            spark.range(1).write.format("photic").mode("overwrite").save(str(path))
    finally:
        spark.conf.unset("spark.sql.sources.partitionOverwriteMode")
        photic.spark.register(spark)


def test_the_spark_page(spark, tmp_path):
    run_examples("spark.md", spark=spark, lake=str(tmp_path))
