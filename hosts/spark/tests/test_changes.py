"""Delta's statements, streams and caches, which are made of the same plans."""

import re

import pytest

from harness import OFF, assert_native, comparable, settings


def on_and_off(spark, folder, work):
    """Does `work` in a folder for each engine. Returns the nodes that Photic ran."""
    with settings(spark, OFF):
        work(folder / "off")
    store = spark._jsparkSession.sharedState().statusStore()
    bus = spark.sparkContext._jsc.sc().listenerBus()
    bus.waitUntilEmpty()
    first = store.executionsList().last().executionId() + 1
    work(folder / "on")
    bus.waitUntilEmpty()
    runs = map(store.execution, range(first, store.executionsList().last().executionId() + 1))
    plans = "".join(it.get().physicalPlanDescription() for it in runs if it.nonEmpty())
    with settings(spark, OFF):
        on, off = (
            spark.read.format("delta").load(str(folder / it / "t")).collect()
            for it in ("on", "off")
        )
    assert on
    assert comparable(on) == comparable(off)
    return set(re.findall(r"Photic(\w+)", plans))


@pytest.mark.both
@pytest.mark.parametrize("has_vectors", ["false", "true"])
def test_merge_update_and_delete(spark, tmp_path, has_vectors):
    counts = []

    def change(folder):
        table = f"delta.`{folder / 't'}`"
        spark.sql(
            f"create table {table} using delta tblproperties (delta.enableDeletionVectors = {has_vectors})"
            " as select * from big where id % 2 = 0"
        )
        statements = [
            f"delete from {table} where k = 7",
            f"""merge into {table} t using small s on t.id = s.id when matched and s.b then delete
                when matched then update set * when not matched then insert *""",
            f"update {table} set n = n + 1 where s like 'long%'",
        ]
        counts.append([spark.sql(it).first() for it in statements])

    ran = on_and_off(spark, tmp_path, change)
    assert counts[0] == counts[1]
    assert {"Scan", "Filter"} <= ran
    assert any(name.endswith("HashJoin") for name in ran)


@pytest.mark.both
def test_a_stream_from_delta_to_delta(spark, tmp_path):
    inputs = []

    def stream(folder):
        spark.table("big").write.format("delta").save(str(folder / "source"))
        rows = (
            spark.readStream.format("delta")
            .option("maxFilesPerTrigger", 1)
            .load(str(folder / "source"))
        )
        joined = rows.where("t > 0").join(
            spark.table("tiny").select("k", "at").withColumnRenamed("at", "seen"), "k"
        )
        writer = joined.writeStream.format("delta").option(
            "checkpointLocation", str(folder / "checkpoint")
        )
        query = writer.trigger(availableNow=True).start(str(folder / "t"))
        query.awaitTermination()
        inputs.append(sum(it["numInputRows"] for it in query.recentProgress))

    assert {"Scan", "Filter", "BroadcastHashJoin"} <= on_and_off(spark, tmp_path, stream)
    assert inputs == [9000, 9000]


def test_either_engine_goes_on_from_the_others_state(spark, tmp_path):
    source, target = str(tmp_path / "source"), str(tmp_path / "t")
    measures = ["count(*) c", "sum(w) sw", "avg(d) ad", "max(s) ms", "stddev(f) sf"]

    def totals(rows):
        rows.createOrReplaceTempView("rows")
        return spark.sql(f"select k, day, {', '.join(measures)} from rows group by k, day")

    for turn, is_on in enumerate(["true", "false", "true"]):
        spark.table("big").where(f"id % 3 = {turn}").write.format("delta").mode("append").save(
            source
        )
        with settings(spark, {"spark.photic.enabled": is_on}):
            writer = totals(spark.readStream.format("delta").load(source)).writeStream.format(
                "delta"
            )
            writer = writer.outputMode("complete").option(
                "checkpointLocation", str(tmp_path / "checkpoint")
            )
            query = writer.trigger(availableNow=True).start(target)
            query.awaitTermination()
        assert ("PhoticHashAggregate" in query._jsq.explainInternal(False)) == (is_on == "true")
    with settings(spark, OFF):
        expected = totals(spark.table("big")).collect()
        assert comparable(spark.read.format("delta").load(target).collect()) == comparable(expected)


def test_a_cached_result_and_a_partitioned_write(spark, tmp_path):
    totals = spark.sql("select b, k, sum(d) total from big group by b, k").cache()
    try:
        totals.write.partitionBy("b").parquet(str(tmp_path / "out"))
    finally:
        totals.unpersist()
    [(lost,)] = assert_native(
        spark, f"select (select sum(d) from big) - sum(total) from parquet.`{tmp_path / 'out'}`"
    )
    assert lost == 0


def test_state_is_committed_though_a_join_has_nothing_to_match(spark, tmp_path):
    source = str(tmp_path / "source")
    nothing = spark.table("tiny").where("id % 2 > 5").select("k")
    for _ in range(2):
        spark.table("small").select("k").write.format("delta").mode("append").save(source)
        rows = spark.readStream.format("delta").load(source).dropDuplicates().join(nothing, "k")
        writer = rows.writeStream.format("noop").option("checkpointLocation", str(tmp_path / "c"))
        query = writer.trigger(availableNow=True).start()
        query.awaitTermination()
        assert query.lastProgress["stateOperators"][0]["numRowsTotal"] == len(
            spark.table("small").select("k").distinct().collect()
        )
