"""What is left to Spark, and errors, which are Spark's own."""

import pytest
from pyspark.errors import ArithmeticException

from harness import OFF, assert_native, compare, explained, operators, settings


@pytest.mark.both
def test_explain_shows_the_nodes_and_the_reasons_before_a_query_runs(spark):
    [(plan,)] = spark.sql("explain select k, sum(sin(f)) from big where n > 0 group by k").collect()
    assert "PhoticFilter" in plan
    assert "Fallback: HashAggregate: Photic does not run SIN" in plan


def test_the_setting_turns_it_off(spark):
    with settings(spark, OFF):
        frame = spark.sql("select k, count(*) from big group by k")
        assert len(frame.collect()) == 201
        assert "Photic" not in explained(frame)
    with (
        settings(spark, {"spark.photic.enabled": "no"}),
        pytest.raises(Exception, match="true or false"),
    ):
        spark.sql("select 1").collect()


@pytest.mark.parametrize(
    "query", ["select id % 3, count(*) from range(9) group by 1", "select * from tiny"]
)
def test_a_plan_that_would_not_gain_is_left_alone(spark, query):
    frame, _ = compare(spark, query)
    assert not any(name.startswith("Photic") for name in operators(frame))


def test_a_legacy_setting_leaves_functions_to_spark(spark):
    with settings(spark, {"spark.sql.legacy.timeParserPolicy": "LEGACY"}):
        frame, _ = compare(spark, "select date_format(at, 'yyyy u') from tiny")
        assert "spark.sql.legacy.timeParserPolicy" in explained(frame)


@pytest.mark.both
@pytest.mark.parametrize(
    ("query", "error"),
    [
        ("select n / t from big", "DIVIDE_BY_ZERO"),
        ("select id from big where n / t > 0 and t <> 0", "DIVIDE_BY_ZERO"),
        ("select n / t > 0 or t = 0 from big", "DIVIDE_BY_ZERO"),
        ("select max(int(s)) from big", "CAST_INVALID_INPUT"),
        ("select sum(n + 4000000000000000000) from big", "ARITHMETIC_OVERFLOW"),
        ("select sum(cast(9e33 as decimal(38, 4)) + abs(t)) from big", "ARITHMETIC_OVERFLOW"),
        ("select a[2] from small", "INVALID_ARRAY_INDEX"),
        (
            "select x.id from (select * from big where n / t > 0) x join tiny y on x.id = y.id",
            "DIVIDE_BY_ZERO",
        ),
    ],
)
def test_an_error_is_sparks_and_goes_with_ansi_mode(spark, query, error):
    frame, found = compare(spark, query)
    assert found == error
    assert "Fallback" not in explained(frame)
    with settings(spark, {"spark.sql.ansi.enabled": "false"}):
        assert_native(spark, query)


@pytest.mark.parametrize(
    "expression",
    [
        "to_utc_timestamp(at, s)",
        r"s like '\\u%'",
        "date_format(at, s)",
        "overlay(s, '', -2147483648)",
    ],
)
def test_arguments_that_spark_takes_in_its_own_way(spark, expression):
    with settings(spark, {"spark.sql.ansi.enabled": "false"}):
        compare(spark, f"select {expression} from tiny where id = 1")


def test_an_error_names_its_place_in_the_query(spark):
    with pytest.raises(ArithmeticException, match=r"select id, n / t from big\n +\^{5}"):
        spark.sql("select id, n / t from big").collect()


@pytest.mark.parametrize(
    "query",
    [
        "select t, sum(n) / max(t) from big group by t having max(t) <> 0",
        "select q from (select id, n / t q from big) x join tiny y on x.id = y.id",
        "select id from big where t <> 0 and n / t > 0",
        "select k / (t + 40) from tiny where n is null limit 1",
        "select id from tiny where 1 / (t + 40) < 0 limit 2",
    ],
)
def test_what_spark_never_computes_does_not_fail(spark, query):
    _, rows = compare(spark, query)
    assert isinstance(rows, list)
    assert rows


def test_strings_that_are_not_utf8(spark, tmp_path):
    rows = "select string(unhex(h)) s from values ('61ff62'), ('c3'), ('61e96263'), ('6162') t(h)"
    spark.sql(rows).write.parquet(str(tmp_path / "t"))
    spark.read.parquet(str(tmp_path / "t")).createOrReplaceTempView("odd")
    query = "select hex(s), hex(upper(s)), length(s), hex(substr(s, 1, 2)), s like '__', hex(lpad(s, 5, '*')), count(*) from odd group by s"
    assert_native(spark, query, "HashAggregate")


def test_nested_strings_that_are_not_utf8(spark, tmp_path):
    rows = "select string(unhex(h)) s from values ('61ff62'), ('c3'), ('6162') t(h)"
    nested = "s, array(s, 'x') a, map(s, s) m, named_struct('f', s, 'g', array(s)) r"
    spark.sql(f"select {nested} from ({rows})").write.parquet(str(tmp_path / "t"))
    spark.read.parquet(str(tmp_path / "t")).createOrReplaceTempView("odd")
    texts = ["a[0]", "m[s]", "r.f", "array(s, r.g[0])[1]", "concat_ws('-', a)", "array_max(a)"]
    texts += ["split(s, 'a')[0]", "map_keys(m)[0]", "item"]
    columns = [*(f"hex({it})" for it in texts), "array_contains(a, s)", "hash(r)"]
    shuffled = "select /*+ repartition(2, s) */ *, struct(s) made from odd"
    query = f"select {', '.join(columns)}, hex(made.s) from ({shuffled}) lateral view explode(a) as item"
    assert len(assert_native(spark, query, "Generate", "Exchange")) == 6


@pytest.mark.parametrize("window", ["", "over (partition by g)", "over (order by id)"])
def test_a_running_total_that_overflows_and_comes_back(spark, tmp_path, window):
    rows = "select 1 g, * from values (1, 9223372036854775807), (2, 1), (3, -5) t(id, n)"
    spark.sql(rows).coalesce(1).write.parquet(str(tmp_path / "t"))
    frame, found = compare(spark, f"select sum(n) {window} from parquet.`{tmp_path / 't'}`")
    assert found == "ARITHMETIC_OVERFLOW"
    assert "Fallback" not in explained(frame)


@pytest.mark.parametrize("keys", ["", "group by id % 3", "group by rollup(id % 3)"])
def test_floats_are_added_as_spark_adds_them(spark, keys):
    x = "(id % 7 - 3) * 1e15 + id / 7"
    query = f"select sum({x}), avg({x}), stddev({x}), var_pop(f), avg(id * id * id * id) from big {keys}"
    with settings(spark, OFF):
        expected = spark.sql(query).collect()
    assert sorted(assert_native(spark, query, "HashAggregate")) == sorted(expected)


def test_a_view_keeps_the_mode_that_it_was_made_in(spark):
    with settings(spark, {"spark.sql.ansi.enabled": "false"}):
        spark.sql("create or replace temp view lax as select n / t q, tinyint(n) c from big")
    assert_native(spark, "select * from lax", "Project")


def test_a_subquerys_value_that_photic_refuses(spark):
    query = r"select count(*) from big where s rlike (select concat('\\X', max(t) % 2) from tiny)"
    assert_native(spark, query, "Filter")


def test_a_setting_that_changes_after_planning(spark):
    with settings(spark, {"spark.sql.adaptive.enabled": "false"}):
        frame = spark.sql("select upper(s) from tiny")
        assert "PhoticProject" in explained(frame)
        with settings(spark, {"spark.sql.legacy.timeParserPolicy": "LEGACY"}):
            assert len(frame.collect()) == 12


@pytest.mark.parametrize("terms", range(38, 44))
def test_an_expression_about_as_deep_as_photic_takes(spark, terms):
    _, rows = compare(spark, f"select id from tiny sort by {' + '.join(['f'] * terms)}")
    assert len(rows) == 12
