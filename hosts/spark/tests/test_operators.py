"""Each operator runs natively, and gives Spark's rows."""

import pytest

from harness import assert_native, compare, explained, nodes, operators, settings

SHUFFLED = {"spark.sql.autoBroadcastJoinThreshold": "-1"}
JOINS = ["inner", "left", "right", "full", "semi", "anti"]


@pytest.mark.both
def test_every_type_crosses_as_rows_and_as_blocks(spark):
    assert (
        len(assert_native(spark, "select /*+ repartition(5, k, s) */ * from big", "Exchange"))
        == 9000
    )


@pytest.mark.both
def test_every_type_comes_in_from_sparks_rows(spark):
    query = "select /*+ merge(o) */ * from (select /*+ coalesce(1) */ * from small) o join tiny using (k)"
    frame, _ = compare(spark, query)
    assert {"Coalesce", "PhoticShuffledHashJoin"} <= set(operators(frame))


@pytest.mark.parametrize("key", ["k", "n, s", "d", "w", "f", "day, at, b, t", "a, r"])
def test_a_row_goes_to_the_partition_that_spark_gives_it(spark, key):
    query = (
        f"select id, spark_partition_id() from (select /*+ repartition(7, {key}) */ * from small)"
    )
    assert_native(spark, query, "Exchange")


@pytest.mark.both
@pytest.mark.parametrize(
    "query",
    [
        (
            "select k, count(*), count(n, s), sum(n), sum(d), sum(w), sum(f), avg(n), avg(d), avg(w),"
            " min(s), max(day), stddev(f), var_pop(n), bool_and(b), sum(n) filter (where b)"
            " from big group by k"
        ),
        "select count(*), sum(d), avg(w), max(s), variance(f) from big where n > 5000",
        "select b, count(distinct k), avg(d) from big group by b",
        "select count(distinct k), sum(distinct d), max(s) from big",
        "select b, s, grouping_id(), sum(d), count(*) from big group by cube (b, s)",
        "select distinct f, a, r from small",
        "select id % 3, first(s), last(d), first(n, true) from tiny group by 1",
    ],
)
def test_aggregates(spark, query):
    assert_native(spark, query, "HashAggregate")


def test_a_rollup_of_no_rows_has_none(spark):
    query = "select b, count(*) from big where n % 2 > 5 group by rollup (b)"
    with settings(spark, {"spark.sql.adaptive.enabled": "false"}):
        assert assert_native(spark, query, "Expand") == []


def test_either_engine_finishes_the_others_aggregate(spark):
    measures = "count(n), sum(d), sum(w), avg(d), avg(f), stddev(f), min(s)"
    frame, _ = compare(spark, f"select k, sin(count(*)), {measures} from big group by k")
    assert {"PhoticHashAggregate", "SortAggregate"} <= set(operators(frame))
    frame, _ = compare(spark, f"select k, sum(sin(f)), {measures} from big group by k")
    assert {"PhoticHashAggregate", "SortAggregate"} <= set(operators(frame))


@pytest.mark.parametrize("kind", JOINS)
def test_shuffled_joins(spark, kind):
    query = f"select * from small x {kind} join (select k, s, n from big where id < 900) y"
    with settings(spark, SHUFFLED):
        assert_native(spark, f"{query} on x.k = y.k and x.n < y.n", "ShuffledHashJoin")


@pytest.mark.both
@pytest.mark.parametrize(
    ("query", "join"),
    [
        (
            "select * from small x left join tiny y on x.k <=> y.k and x.s = y.s",
            "BroadcastHashJoin",
        ),
        ("select id from big where k not in (select t from tiny)", "BroadcastHashJoin"),
        (
            "select id from small where t not in (select k from tiny) or b",
            "BroadcastNestedLoopJoin",
        ),
        (
            "select id from big x where b or exists (select 1 from tiny where k = x.k)",
            "BroadcastHashJoin",
        ),
        ("select x.id, y.id from small x left join tiny y on x.n < y.n", "BroadcastNestedLoopJoin"),
        (
            "select /*+ shuffle_replicate_nl(y) */ x.id, y.id from small x, small y where x.n < y.t",
            "CartesianProduct",
        ),
    ],
)
def test_other_joins(spark, query, join):
    assert_native(spark, query, join)


@pytest.mark.both
@pytest.mark.parametrize("values", ["(1, 'a'), (1, 'b'), (null, 'c')", "('1', 'a'), ('1', 'b')"])
def test_a_join_reads_sparks_broadcast(spark, values):
    key = "s" if "('1'" in values else "k"
    query = f"select id, v from big join (values {values}) o(key, v) on {key} = key"
    sparks = ["BroadcastExchange", "LocalTableScan"]
    assert assert_native(spark, query, "BroadcastHashJoin", sparks=sparks)


@pytest.mark.both
def test_sparks_join_reads_photics_broadcast(spark):
    query = "select /*+ broadcast(y) */ x.id, y.* from range(400) x join small y on x.id = y.n"
    assert_native(spark, query, "BroadcastExchange", sparks=["Range", "BroadcastHashJoin"])


@pytest.mark.both
@pytest.mark.parametrize(
    "order",
    [
        "s desc nulls first, w, id",
        "f nulls last, b desc, id limit 40 offset 7",
        "at, id offset 8990",
    ],
)
def test_sorts(spark, order):
    with settings(spark, {"spark.sql.adaptive.coalescePartitions.enabled": "false"}):
        assert_native(spark, f"select * from big order by {order}", is_ordered=True)


def test_an_order_that_spark_takes_from_its_merge_join_is_kept(spark):
    query = "select x.k from big x join small y on x.k = y.k sort by x.k"
    with settings(spark, SHUFFLED | {"spark.sql.shuffle.partitions": "1"}):
        assert_native(spark, query, "ShuffledHashJoin", "Sort", is_ordered=True)


@pytest.mark.both
@pytest.mark.parametrize(
    "query",
    [
        (
            "select id, rank() over w, dense_rank() over w, percent_rank() over w, cume_dist() over w,"
            " sum(d) over w, avg(d) over w, count(s) over w from big window w as (partition by b order by k)"
        ),
        (
            "select id, row_number() over w, ntile(4) over w, lag(s, 2, 'x') over w, lead(n) ignore nulls"
            " over w, nth_value(a, 2) over w from small window w as (partition by k % 3 order by id)"
        ),
        (
            "select id, max(s) over (order by id rows between 3 preceding and 1 following),"
            " last(n, true) over (order by id), sum(n) over (order by day range 9 preceding) from small"
        ),
        "select * from (select k, id, rank() over (partition by k order by n desc) r from big) where r < 3",
    ],
)
def test_windows(spark, query):
    assert_native(spark, query, "Window")


@pytest.mark.both
@pytest.mark.parametrize(
    "generator", ["explode(a)", "posexplode_outer(a)", "explode_outer(m)", "inline(array(r, r))"]
)
def test_generators(spark, generator):
    assert_native(spark, f"select id, {generator} from small", "Generate")


@pytest.mark.both
def test_unions_keep_their_partitions(spark):
    part = "select /*+ repartition(4, k) */ k, n from"
    assert_native(
        spark, f"select k, sum(n) from (({part} big) union all ({part} small)) group by k", "Union"
    )
    numbered = "select id, monotonically_increasing_id(), spark_partition_id() from"
    assert_native(spark, f"{numbered} big union all {numbered} small", "Union")


def test_limits(spark):
    query = (
        "select sum(id) from (select id from (select id from tiny limit 9 offset 2) where id > 3)"
    )
    assert_native(spark, query, "GlobalLimit")


@pytest.mark.both
@pytest.mark.parametrize("is_adaptive", ["true", "false"])
def test_subqueries_and_exchanges_are_reused(spark, is_adaptive):
    query = """with g as (select k, sum(n) total from big where n > (select avg(n) from small) group by k)
        select /*+ merge(y) */ * from g x join g y on x.k = y.k and x.total >= y.total"""
    with settings(spark, {"spark.sql.adaptive.enabled": is_adaptive}):
        frame, _ = compare(spark, query)
    assert "ReusedExchange" in explained(frame)
    assert all(name.startswith("Photic") for name in operators(frame))


def test_a_skewed_partition_is_split(spark):
    skew = {
        "spark.sql.adaptive.skewJoin.skewedPartitionThresholdInBytes": "1",
        "spark.sql.adaptive.skewJoin.skewedPartitionFactor": "1",
        "spark.sql.adaptive.advisoryPartitionSizeInBytes": "1k",
    }
    query = "select x.id, x.s, y.id from big x join small y on if(x.id > 500, 1, x.k) = y.k"
    with settings(spark, SHUFFLED | skew):
        frame, _ = compare(spark, query)
    assert "skewed" in explained(frame)
    assert "PhoticShuffledHashJoin" in operators(frame)


@pytest.mark.both
def test_sparks_bloom_filter_runs_in_the_scan(spark):
    always = {"spark.sql.optimizer.runtime.bloomFilter.applicationSideScanSizeThreshold": "0"}
    with settings(spark, SHUFFLED | always):
        frame, rows = compare(
            spark, "select x.id from big x join small y on x.n = y.n where y.id < 9"
        )
    tests = [
        it
        for it in nodes(frame._jdf.queryExecution().executedPlan())
        if "might_contain" in it.simpleString(99)
    ]
    [test] = [it for it in tests if it.nodeName() == "PhoticFilter"]
    assert len(rows) <= test.metrics().apply("numOutputRows").value() < 900


def test_each_node_counts_its_rows_and_its_time(spark):
    frame = spark.sql("select b, count(*) from big join tiny using (b) group by b")
    frame.collect()
    found = {}
    for node in nodes(frame._jdf.queryExecution().executedPlan()):
        if node.nodeName().startswith("Photic"):
            found.setdefault(node.nodeName().strip(), node.metrics())
    assert found["PhoticHashAggregate"].apply("numOutputRows").value() == 2
    assert found["PhoticBroadcastHashJoin"].apply("numOutputRows").value() == 2250 * 3 + 4500 * 6
    assert found["PhoticBroadcastHashJoin"].apply("nativeTime").value() > 0
    assert found["PhoticScan parquet"].apply("bytesRead").value() > 0
    assert found["PhoticScan parquet"].apply("numFiles").value() == 3


@pytest.mark.parametrize(
    "query",
    [
        "select * from numbered order by pmod(id * 7919, 30011), id limit 5",
        "select * from numbered order by id desc nulls first limit 5000",
        "select * from (select *, explode(array(1, 2)) from numbered) join tiny using (id)",
        """select sum(v * (i % 1000)) from (select v, monotonically_increasing_id() i from
            (select x.id * 300 + y.id v from big x, small y where y.id < 40 order by 1 desc))""",
        """select /*+ repartition(2, k) */ distinct k, i from (select k, monotonically_increasing_id() i
            from (select /*+ merge(y) */ x.k from big x join small y on x.k = y.k sort by x.k))""",
    ],
)
def test_rows_are_numbered_as_spark_numbers_them(spark, tmp_path, query):
    spark.range(30_000, 0, -1, 1).write.parquet(str(tmp_path / "t"))
    rows = spark.read.parquet(str(tmp_path / "t"))
    rows.selectExpr("id", "monotonically_increasing_id() i").createOrReplaceTempView("numbered")
    # Spark 4.2 keeps a shuffle of such numbers to itself, to check it after a retry.
    sparks = ["Exchange"] if "repartition" in query and not spark.version.startswith("4.1") else []
    with settings(spark, {"spark.sql.shuffle.partitions": "1"}):
        assert assert_native(spark, query, "Project", sparks=sparks)


def test_sparks_join_waits_for_photics_broadcast(spark):
    query = "select /*+ broadcast(y) */ x.id from range(400) x join small y on x.id = y.id"
    with settings(spark, {"spark.sql.adaptive.enabled": "false"}):
        assert spark.sql(query)._jdf.queryExecution().toRdd().count() == 300
