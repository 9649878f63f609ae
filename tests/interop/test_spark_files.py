"""Photic reads the bare Parquet that Spark writes, and Spark the folders that Photic converts."""

import json
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import pairwise
from pathlib import Path
from zipfile import ZipFile

import pyarrow as pa
import pyarrow.parquet as pq
import pyspark
import pytest

import samples
from answers import assert_reads, assert_same, filters
from engines import Refusal, Table

pytestmark = pytest.mark.full

DAYS = [(1, 1, 2), (1000, 2, 28), (1000, 3, 1), (1582, 10, 4), (1582, 10, 16), (1883, 1, 1)]
DAYS += [(1899, 12, 30), (1900, 1, 2), (2024, 2, 29)]


@pytest.mark.parametrize(
    ("stored_as", "zone"),
    [
        ("INT96", "UTC"),
        ("INT96", "America/Los_Angeles"),
        ("TIMESTAMP_MICROS", "Asia/Kolkata"),
        ("TIMESTAMP_MILLIS", "Australia/Sydney"),
    ],
)
def test_the_legacy_calendar(stored_as, zone, photic, spark, on_disk):
    times = [datetime(*day, 12, 0, 0, 5000, UTC) for day in DAYS]
    columns = {"id": range(len(DAYS)), "day": [date(*day) for day in DAYS], "at": times}
    rows = pa.table({**columns, "nested": [{"at": time} for time in times]})
    with (
        spark.setting("spark.sql.parquet.datetimeRebaseModeInWrite", "LEGACY"),
        spark.setting("spark.sql.parquet.int96RebaseModeInWrite", "LEGACY"),
        spark.setting("spark.sql.parquet.outputTimestampType", stored_as),
    ):
        spark.session.conf.set("spark.sql.session.timeZone", zone)
        try:
            writer = spark.session.createDataFrame(rows).write.option("maxRecordsPerFile", 1)
            writer.parquet(on_disk.location)
        finally:
            spark.session.conf.set("spark.sql.session.timeZone", "UTC")
    [found] = photic.select(on_disk, ["select * from t"])
    assert_same(found.cast(rows.schema), rows)

    photic.sql(Table(""), f"convert to delta '{on_disk.location}'")
    assert_reads(photic, on_disk, rows, filters(rows, ["=", ">"]))


def test_the_legacy_calendar_in_every_zone_is_as_sparks_tables_have_it(photic, tmp_path):
    [jar] = Path(pyspark.__file__).parent.glob("jars/spark-sql-api*.jar")
    with ZipFile(jar) as files:
        zones = json.loads(files.read("julian-gregorian-rebase-micros.json"))
    refused = 0
    for at, zone in enumerate(zones):
        # From each switch, in seconds, a difference holds until the next.
        spans = zip(pairwise(zone["switches"]), zone["diffs"], strict=False)
        stored = {(start + end) // 2: diff for (start, end), diff in spans if end - start > 10**6}
        rows = pa.table({"at": pa.array(list(stored), pa.timestamp("s", "UTC"))})
        marks = {"org.apache.spark.legacyDateTime": "", "org.apache.spark.timeZone": zone["tz"]}
        pq.write_table(rows.replace_schema_metadata(marks), file := tmp_path / f"{at}.parquet")
        try:
            [found] = photic.select(Table(str(file)), ["select * from t"])
        except Refusal as refusal:
            refused += 1
            assert zone["tz"] in str(refusal)
            continue
        millis = [(second + diff) * 1000 for second, diff in stored.items()]
        assert found["at"].cast(pa.int64()).to_pylist() == millis, zone["tz"]
    assert refused < len(zones) / 10


def test_a_streams_folder_has_only_what_it_committed(photic, spark, on_disk, tmp_path):
    source, rows = tmp_path / "source", samples.numbered(range(3))
    source.mkdir()
    for at in range(len(rows)):
        pq.write_table(rows.slice(at, 1), source / f"{at}.parquet")
    stream = spark.session.readStream.schema("id long, part int, text string")
    stream = stream.option("maxFilesPerTrigger", 1).parquet(str(source))
    with spark.setting("spark.sql.streaming.fileSink.log.compactInterval", "2"):
        writer = stream.writeStream.partitionBy("text").trigger(availableNow=True)
        writer = writer.option("checkpointLocation", str(tmp_path / "checkpoint"))
        writer.start(on_disk.location, format="parquet").awaitTermination()
    assert (on_disk.folder / "_spark_metadata" / "1.compact").exists()
    pq.write_table(rows.drop_columns("text"), on_disk.folder / "text=row 0" / "failed.parquet")
    assert_reads(photic, on_disk, rows)


def test_spark_reads_the_odd_types_that_convert_takes(photic, spark, on_disk):
    columns = {
        "id": pa.array([1]),
        **{f"u{bits}": pa.array([2**bits - 1], f"uint{bits}") for bits in (8, 16, 32, 64)},
        "fixed": pa.array([b"ab"], pa.binary(2)),
        "uuid": pa.array([uuid.UUID(int=7).bytes], pa.uuid()),
        "json": pa.array(["{}"], pa.json_()),
        "seconds": pa.array([1], pa.timestamp("s")),
        "date64": pa.array([date(2024, 2, 29)], pa.date64()),
        "decimal256": pa.array([Decimal("1.5")], pa.decimal256(30, 1)),
        "coded": pa.array(["a"]).dictionary_encode(),
        "pair": pa.array([[1, 2]], pa.list_(pa.int32(), 2)),
    }
    on_disk.folder.mkdir()
    pq.write_table(pa.table(columns), on_disk.folder / "a.parquet")
    photic.sql(Table(""), f"convert to delta '{on_disk.location}'")
    [ours], [sparks] = (engine.select(on_disk, ["select * from t"]) for engine in (photic, spark))
    assert_same(ours, sparks)
