"""Scans of Parquet files and of Delta tables."""

import os
import uuid
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import s3
from harness import assert_native, compare, explained, nodes, settings


def delta(spark, path, properties, clause=""):
    table = f"delta.`{path}`"
    spark.sql(
        f"create table {table} using delta {clause} tblproperties ({properties})"
        " as select id, k, s, d, r, t, int(id % 3) p from big"
    )
    return table


@pytest.mark.both
def test_splits_of_a_file_give_each_row_once(spark, tmp_path):
    pq.write_table(pa.table({"x": range(50_000)}), tmp_path / "f.parquet", row_group_size=3000)
    query = f"""select spark_partition_id(), x, _metadata.row_index, _metadata.file_name
        from parquet.`{tmp_path}` where x % 500 = 1"""
    with settings(spark, {"spark.sql.files.maxPartitionBytes": "40000"}):
        rows = assert_native(spark, query, "Scan parquet")
    assert len(rows) == 100
    assert len({row[0] for row in rows}) > 4


@pytest.mark.both
@pytest.mark.parametrize("mapping", ["none", "name", "id"])
def test_deletion_vectors_column_mapping_and_widened_types(spark, tmp_path, mapping):
    features = "delta.enableDeletionVectors = true, delta.enableTypeWidening = true"
    table = delta(
        spark, tmp_path, f"{features}, delta.columnMapping.mode = '{mapping}'", "partitioned by (p)"
    )
    spark.sql(f"delete from {table} where id % 10 = 3")
    spark.sql(f"alter table {table} alter column k type double, d type decimal(20, 5)")
    if mapping != "none":
        spark.sql(f"alter table {table} rename column r.x to z")
    assert any(tmp_path.glob("deletion_vector*"))
    rows = assert_native(
        spark, f"select *, input_file_name() from {table} where p > 0 and t > 0", "Scan parquet"
    )
    assert len(rows) == sum(n % 10 != 3 and n % 3 > 0 and n % 100 > 50 for n in range(9000))


def test_row_tracking_and_the_change_feed(spark, tmp_path):
    features = ["enableDeletionVectors", "enableRowTracking", "enableChangeDataFeed"]
    table = delta(spark, tmp_path, ", ".join(f"delta.{it} = true" for it in features))
    spark.sql(f"update {table} set s = 'new' where id % 50 = 0")
    spark.sql(f"delete from {table} where id % 70 = 0")
    assert_native(
        spark, f"select id, s, _metadata.row_id, _metadata.row_commit_version from {table}"
    )
    changes = spark.read.format("delta").options(readChangeFeed=True, startingVersion=1)
    _, rows = compare(spark, lambda: changes.load(str(tmp_path)).groupBy("_change_type").count())
    assert dict(rows) == {"update_preimage": 180, "update_postimage": 180, "delete": 129}


@pytest.mark.both
@pytest.mark.parametrize("is_adaptive", ["true", "false"])
def test_dynamic_partition_pruning(spark, tmp_path, is_adaptive):
    table = delta(spark, tmp_path, "a = 'b'", "partitioned by (p)")
    query = f"select sum(x.id) from {table} x join tiny y on x.p = y.k where y.id = 1"
    with settings(spark, {"spark.sql.adaptive.enabled": is_adaptive}):
        frame, _ = compare(spark, query)
    ran = nodes(frame._jdf.queryExecution().executedPlan())
    [scan] = [it for it in ran if "dynamicpruningexpression" in it.simpleString(99)]
    assert scan.nodeName().startswith("PhoticScan")
    assert scan.metrics().apply("numPartitions").value() == 1


@pytest.mark.parametrize(
    ("stored", "wanted", "error"),
    [
        (
            {"x": pa.array([1], pa.int64())},
            "x int",
            "FAILED_READ_FILE.PARQUET_COLUMN_DATA_TYPE_MISMATCH",
        ),
        ({"x": [1], "X": [2]}, "x long", "FAILED_READ_FILE.NO_HINT"),
        ({"x": pa.array([200], pa.uint8())}, "x short", None),
        ({"x": [b"bytes"]}, "x string", None),
        ({"y": [1]}, "x long", None),
        ({"x": [{"other": 1}]}, "x struct<a: int>", None),
    ],
)
def test_a_file_that_is_not_as_its_schema_says(spark, tmp_path, stored, wanted, error):
    pq.write_table(pa.table(stored), tmp_path / "f.parquet")
    files = spark.read.schema(wanted).parquet(str(tmp_path))
    frame, found = compare(spark, lambda: files.groupBy("x").count())
    assert found == error if error else len(found) == 1
    assert "PhoticScan" in explained(frame)


@pytest.mark.parametrize("damage", ["gone", "footer", "page"])
def test_a_damaged_file_gives_sparks_error(spark, tmp_path, damage):
    file = tmp_path / "f.parquet"
    pq.write_table(pa.table({"x": range(5000)}), file)
    files, whole = spark.read.parquet(str(tmp_path)), file.read_bytes()
    if damage == "gone":
        file.unlink()
    else:
        file.write_bytes(
            whole[:-20] + bytes(20) if damage == "footer" else whole[:4] + bytes(200) + whole[204:]
        )
    _, error = compare(spark, lambda: files.selectExpr("sum(x)"))
    assert error.startswith("FAILED_READ_FILE")


def test_damage_that_only_hadoops_checksums_show(spark, tmp_path):
    rows = spark.range(1000, 2000, numPartitions=1).write
    rows.options(compression="none", **{"parquet.page.write-checksum.enabled": "false"})
    rows.parquet(str(tmp_path / "t"))
    [file] = (tmp_path / "t").glob("*.parquet")
    files = spark.read.parquet(str(tmp_path / "t"))
    file.write_bytes(file.read_bytes().replace((1500).to_bytes(8, "little"), bytes(8)))
    _, error = compare(spark, lambda: files.selectExpr("sum(id)"))
    assert error.startswith("FAILED_READ_FILE")


def test_an_odd_path_and_old_dates(spark, tmp_path):
    path = str(tmp_path / "a b%20é#1")
    modes = {f"spark.sql.parquet.{it}RebaseModeInWrite": "LEGACY" for it in ("datetime", "int96")}
    with settings(spark, modes):
        old = "select date '1000-03-01' d, timestamp '1500-06-01 10:00:00' t, 'x/y z' p"
        spark.sql(old).write.partitionBy("p").parquet(path)
    columns = ["string(d)", "string(t)", "p", "input_file_name()"]
    [row] = assert_native(
        spark, lambda: spark.read.parquet(path).selectExpr(*columns), "Scan parquet"
    )
    assert row[:3] == ("1000-03-01", "1500-06-01 10:00:00", "x/y z")


@pytest.mark.s3
def test_s3_with_the_sessions_hadoop_credentials(spark, tmp_path):
    binary = Path(os.environ["PHOTIC_PEERS"], "conda/bin/minio")
    with s3.minio(binary, tmp_path) as port:
        keys = s3.storage_options(port)
        hadoop = {
            "fs.s3a.endpoint": f"http://127.0.0.1:{port}",
            "fs.s3a.endpoint.region": "us-east-1",
            "fs.s3a.path.style.access": "true",
            "fs.s3a.aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
            "fs.s3a.access.key": keys["aws_access_key_id"],
            "fs.s3a.secret.key": keys["aws_secret_access_key"],
        }
        with settings(spark, hadoop):
            table = delta(
                spark, f"s3a://{s3.BUCKET}/{uuid.uuid4()}", "delta.enableDeletionVectors = true"
            )
            spark.sql(f"delete from {table} where id % 10 = 3")
            assert (
                len(assert_native(spark, f"select * from {table} where id >= 0", "Scan parquet"))
                == 8100
            )


def test_old_times_from_a_writer_that_named_no_zone(spark, tmp_path):
    times = pa.array([-62135600400 * 10**6], pa.timestamp("us", "UTC"))
    written_by = {"org.apache.spark.version": "2.4.8"}
    pq.write_table(pa.table({"t": times}, metadata=written_by), tmp_path / "f.parquet")
    zones = spark._jvm.java.util.TimeZone
    before = zones.getDefault()
    zones.setDefault(zones.getTimeZone("America/Los_Angeles"))
    try:
        assert_native(spark, f"select unix_micros(t) from parquet.`{tmp_path}`", "Scan parquet")
    finally:
        zones.setDefault(before)
