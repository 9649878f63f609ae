"""On two executors, each a process of its own on loopback."""

import os
import sys
from contextlib import contextmanager
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import pyarrow as pa
import pytest
from pyspark import TaskContext
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

import photic
import photic.spark
from helpers import ids, rows, run_examples
from photic.spark._session import zone_name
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


def overwrite(frame, path, **options):
    frame.write.format("photic").mode("overwrite").save(str(path), **options)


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
            return Dying(self.options, schema, overwrite, self.registration)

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


@contextmanager
def setting(spark, key, value):
    before = spark.conf.get(key)
    spark.conf.set(key, value)
    try:
        yield
    finally:
        spark.conf.set(key, before)


def test_a_dynamic_overwrite_never_wipes_other_partitions(spark, path):
    before = pa.table({"id": [1, 2], "part": [1, 2]})
    photic.write(path, before, partition_by="part")
    new = spark.sql("select 3L id, 1L part")

    with setting(spark, "spark.sql.sources.partitionOverwriteMode", "DYNAMIC"):
        for frame in (new, new.filter("false")):
            with pytest.raises(Exception, match="overwrites whole tables"):
                overwrite(frame, path)
        assert rows(photic.Table(path)) == rows(before)
        overwrite(new, path, partitionOverwriteMode="static")
    with pytest.raises(Exception, match="overwrites whole tables"):
        overwrite(new, path, partitionOverwriteMode="dynamic")
    assert rows(photic.Table(path)) == [(3, 1)]


def test_an_overwrite_from_an_old_read_of_the_table_is_a_conflict(spark, path):
    photic.write(path, ids(1))
    loaded = read(spark, photic.Table(path))
    create = "create or replace temporary view v using photic options (path '{}')".format
    spark.sql(create(path))
    spark.sql("insert into v values (2)")
    with pytest.raises(Exception, match="loaded at version 0 and is now at 1"):
        spark.sql("insert overwrite v select id * 10 from v")
    with pytest.raises(Exception, match="loaded at version 0 and is now at 1"):
        overwrite(loaded.filter("id > 0"), path, replaceVersion=1)
    spark.sql(f"create temporary view typed (id long) using photic options (path '{path}')")
    with pytest.raises(Exception, match="has its own schema"):
        spark.sql("insert overwrite typed select * from typed")
    assert rows(photic.Table(path)) == [(1,), (2,)]

    spark.sql(f"create temporary view again using photic options (path '{path}', replaceVersion 1)")
    spark.sql("insert overwrite again select id * 10 from again")
    with pytest.raises(Exception, match="loaded at version 1 and is now at 2"):
        spark.sql("insert overwrite again select id * 10 from again")
    assert rows(photic.Table(path)) == [(10,), (20,)]
    first = read(spark, photic.Table(path), versionAsOf=0)
    overwrite(first, path, replaceVersion=2)
    assert rows(photic.Table(path)) == [(1,)]


def test_an_overwrite_with_rows_computed_from_an_old_read_is_a_conflict(spark, path):
    photic.write(path, ids(1))
    computed = read(spark, photic.Table(path)).selectExpr("id * 10 as id")
    photic.write(path, ids(2), mode="append")
    assert read(spark, photic.Table(path)).count() == 2
    computed.createOrReplaceTempView("computed")
    spark.sql(f"create temporary view fresh using photic options (path '{path}')")
    with pytest.raises(Exception, match="at version 0, and it is now at 1"):
        spark.sql("insert overwrite fresh select * from computed")
    with pytest.raises(Exception, match="at version 0, and it is now at 1"):
        overwrite(computed, path)
    with pytest.raises(Exception, match="is at version 1, but replaceVersion is 0"):
        overwrite(computed, path, replaceVersion=0)
    assert rows(photic.Table(path)) == [(1,), (2,)]

    overwrite(computed, path, replaceVersion="any")
    assert rows(photic.Table(path)) == [(10,)]


def test_a_new_read_does_not_excuse_an_old_one(spark, path):
    photic.write(path, ids(1))
    old = read(spark, photic.Table(path)).selectExpr("id * 10 as id")
    overwrite(old, path)
    new = read(spark, photic.Table(path))
    assert new.count() == 1
    for stale in (old, new.limit(0).union(old)):
        with pytest.raises(Exception, match="at version 0, and it is now at 1"):
            overwrite(stale, path)
    overwrite(new.selectExpr("id * 10 as id"), path, replaceVersion=1)
    assert rows(photic.Table(path)) == [(100,)]


def test_averages_and_sums_are_sparks_own(spark, path):
    columns = {
        "large": (pa.int64(), [2**63 - 1] * 3),
        "cents": (pa.decimal128(9, 2), ["0.01", "0.01", "0.03"]),
        "whole": (pa.decimal128(12, 0), ["-1", "-1", "0"]),
        "price": (pa.decimal128(20, 6), ["0.000001", "1", "1"]),
        "fine": (pa.decimal128(38, 18), ["1e-18", "1", "10000000000"]),
        "ratio": (pa.float32(), [0.1, 0.25, 3.0]),
    }
    arrays = {name: pa.array([*values, None]).cast(to) for name, (to, values) in columns.items()}
    given = pa.table({"k": [1, 1, 1, 2], "part": [1, 1, 2, 2], **arrays})
    photic.write(path, given, partition_by="part")
    calls = [f"avg({name})" for name in columns] + ["sum(cents)", "sum(price)"]
    named = {f"a{at}": call for at, call in enumerate(calls)}
    ours = photic.spark.aggregate(spark, str(path), named, "k", splitSize=1)
    theirs = spark.createDataFrame(given).groupBy("k")
    theirs = theirs.agg(*(F.expr(call).alias(name) for name, call in named.items()))
    assert (ours.dtypes, sorted(ours.collect())) == (theirs.dtypes, sorted(theirs.collect()))


@pytest.fixture
def hours(path):
    """Every fifth hour of ten days, in a file a day."""
    start = datetime(2026, 1, 25, tzinfo=timezone.utc)
    times = [start + timedelta(hours=hour) for hour in range(0, 240, 5)]
    local = [time.replace(tzinfo=None) for time in times]
    given = pa.table({"id": range(48), "ts": times, "ntz": local, "s": [{"ts": t} for t in times]})
    photic.write(path, given.append_column("day", [[t.day for t in times]]), partition_by="day")
    return given


TIME_CONDITIONS = [
    "ts >= '2026-01-31 09:00:00'",
    "ts < timestamp '2026-01-31 09:00:00'",
    "ts > timestamp '2026-01-31 09:00:00+01:00'",
    "ts < date '2026-01-31'",
    "ts between '2026-01-30' and '2026-01-31'",
    "ts in ('2026-01-25 14:00:00', '2026-01-25 10:00:00')",
    "ts < cast('2026-01-31 09:00:00' as timestamp)",
    "ts < to_timestamp('2026-01-31 09:00:00')",
    "cast(ts as date) = '2026-01-31'",
    "date_trunc('month', ts) = '2026-02-01'",
    "extract(hour from ts) < 9",
    "ts + interval '1' month < '2026-02-28 12:00:00'",
    "s.ts < '2026-01-31'",
    "ntz >= '2026-01-31 09:00:00'",
    "ntz >= timestamp '2026-01-31 09:00:00'",
    "ntz > ts",
    "date_trunc('day', now()) = cast(current_date as timestamp)",
]


def test_times_are_read_in_the_sessions_zone(spark, path, hours):
    own = spark.createDataFrame(
        hours, "id long, ts timestamp, ntz timestamp_ntz, s struct<ts timestamp>"
    )
    columns = ", ".join(f"{it} as c{at}" for at, it in enumerate(TIME_CONDITIONS))
    reader = spark.read.format("photic").option
    with setting(spark, "spark.sql.session.timeZone", "Asia/Tokyo"):
        ours = reader("sql", f"select id, {columns} from t").load(str(path))
        own.createOrReplaceTempView("own")
        theirs = spark.sql(f"select id, {columns} from own")
        assert sorted(ours.collect()) == sorted(theirs.collect())

        # In Tokyo this starts in the file of the 30th.
        day = "ts >= '2026-01-31' and ts < '2026-02-01'"
        frame = read(spark, photic.Table(path), predicate=day, columns="id, ts")
        assert sorted(frame.collect()) == sorted(own.filter(day).select("id", "ts").collect())
        assert frame.rdd.getNumPartitions() == 3
        with pytest.raises(Exception, match="give the option timeZone"):
            frame.rdd.count()
        assert read(spark, photic.Table(path), predicate="id < 2").rdd.count() == 2

        keys = {"d": "cast(ts as date)"}
        counts = photic.spark.aggregate(spark, str(path), {"n": "count(*)"}, keys, predicate=day)
        assert counts.collect() == [(date(2026, 1, 31), 5)]
    named = read(spark, photic.Table(path), predicate=day, timeZone="GMT+9").rdd
    assert (named.getNumPartitions(), named.count()) == (2, 5)


def test_a_partition_time_with_no_offset_is_in_the_sessions_zone(spark, path):
    noon = datetime(2026, 1, 31, 12, tzinfo=timezone.utc)
    photic.write(path, pa.table({"id": [1], "ts": [noon]}), partition_by=["ts"])
    commit = path / "_delta_log" / f"{0:020}.json"
    commit.write_text(commit.read_text().replace("T12:00:00.000000Z", " 04:00:00"))
    with setting(spark, "spark.sql.session.timeZone", "America/Los_Angeles"):
        frame = read(spark, photic.Table(path), predicate="ts = '2026-01-31T12:00:00Z'")
        assert frame.selectExpr("unix_seconds(ts)").collect() == [(noon.timestamp(),)]


def test_time_travel_is_in_the_sessions_zone_or_refused(spark, path):
    for version, hour in enumerate([0, 6]):
        photic.write(path, ids(version), mode="append")
        time = datetime(2026, 1, 31, hour, tzinfo=timezone.utc).timestamp()
        os.utime(path / "_delta_log" / f"{version:020}.json", (time, time))
    photic.write(path, ids(2), mode="append")
    table, noon = photic.Table(path), "2026-01-31 12:00:00"
    assert read(spark, table, timestampAsOf=noon, timeZone="Asia/Tokyo").count() == 1
    in_tokyo = setting(spark, "spark.sql.session.timeZone", "Asia/Tokyo")
    with in_tokyo, pytest.raises(Exception, match="give it an offset"):
        read(spark, table, timestampAsOf=noon).count()


def test_javas_zones_have_arrows_names():
    names = ["Asia/Tokyo", "JST", "Z", "GMT+9", "-0530", "UTC+5:30"]
    arrows = ["Asia/Tokyo", "Asia/Tokyo", "UTC", "+09:00", "-05:30", "+05:30"]
    assert list(map(zone_name, names)) == arrows


def test_the_spark_page(spark, tmp_path):
    run_examples("reference/spark-source.md", spark=spark, lake=str(tmp_path))
