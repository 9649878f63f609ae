"""Plans from DataFusion's producer must give DataFusion's answers."""

import json
import subprocess
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from adbc_driver_manager import dbapi
from datafusion import SessionContext
from datafusion.substrait import Plan, Producer

import suites

TABLES = {
    "t": pa.table(
        {
            "id": pa.array([1, 2, 3, 4, 5, 6], pa.uint8()),
            "k": [1, 1, 2, None, 3, -7],
            "s": ["a", "B", None, "dd", "é", " x "],
            "F": [1.5, None, -2.5, 0.5, 8.0, 2.5],
            "d": [Decimal("1.10"), Decimal("2.25"), None, Decimal("-3.33"), 0, 7],
            "day": [date(2020, 1, 31), None, date(1999, 12, 31), date(2024, 2, 29), None, None],
            "at": pa.array([0, 10**18, None, 0, 1000, 0], pa.timestamp("ns", "UTC")),
        }
    ),
    "u": pa.table({"k": [1, 2, 2, None, 9], "n": ["one", "two", "deux", "none", "nine"]}),
}

QUERIES = [
    "select * from t",
    "select count(*) from t",
    "select 1 a, 'x' b",
    "select * from (values (1, 'a'), (2, null))",
    "select id from t where k > 1 or s like 'a%'",
    "select id from public.t where k is not distinct from null",
    "select id from datafusion.public.t where at > '1980-01-01'",
    "select id, n from t join u on t.k = u.k",
    "select id, n from t full join u on t.k = u.k and id > 1",
    "select a.id, b.id other from t a join t b on a.k = b.k",
    "select id from t where k in (select k from u)",
    "select k, count(*), sum(id), avg(d), min(s), count(distinct s) from t group by k",
    "select sum(k) filter (where id > 1), median(k) from t having count(*) > 1",
    "select k, s, count(*), max(id) from t group by rollup (k, s)",
    "select k, s, count(*) from t group by cube (s, k)",
    "select k, s, count(*) from t group by grouping sets ((s), (k, s), ())",
    "select id from t order by k, id",
    "select id from t order by k desc, id limit 3 offset 1",
    "select id from t order by s nulls first",
    # Spark would give doubles for the first, fail on the third, and round the last.
    'select k / 2, k % 2, "F" / 0, d / 3 from t',
    'select cast("F" as int) a, round("F"), round(d, 1), abs(k) from t',
    "select concat(s, 'x'), s || 'x', upper(s), substr(s, 0, 2), trim(s) from t",
    "select date_part('dow', day), day + interval '1 month', extract(hour from at) from t",
    "select case when k > 1 then 'x' else s end, coalesce(k, 0), k in (1, null) from t",
    "select id, rank() over (order by k), sum(k) over (partition by k order by id) from t",
    "select k from t union select k from u",
    "select k from t except select k from u",
    "select k from t intersect select k from u",
]


class Engines:
    """The driver and DataFusion, with the same tables."""

    def __init__(self, cursor, tables):
        self.cursor, self.theirs = cursor, SessionContext()
        for name, table in tables.items():
            cursor.adbc_ingest(name, table)
            self.theirs.register_record_batches(name, [table.to_batches()])

    def plan(self, sql, is_optimized=True):
        frame = self.theirs.sql(sql)
        plan = frame.optimized_logical_plan() if is_optimized else frame.logical_plan()
        return Producer.to_substrait_plan(plan, self.theirs)

    def check(self, sql, plan):
        """Gives the number of rows."""
        ours = self.cursor.execute(plan.encode()).fetch_arrow_table()
        theirs = self.theirs.sql(sql).to_arrow_table()
        assert ours.column_names == theirs.column_names
        ours, theirs = ours.to_pylist(), theirs.to_pylist()
        if "order by" not in sql.rpartition(")")[2].lower():
            ours, theirs = (sorted(rows, key=str) for rows in (ours, theirs))
        assert ours == theirs
        return len(ours)


def opened(driver, folder, tables):
    with dbapi.connect(driver, str(folder / "lake"), autocommit=True) as db, db.cursor() as cursor:
        yield Engines(cursor, tables)


@pytest.fixture(scope="module")
def engines(driver, tmp_path_factory):
    yield from opened(driver, tmp_path_factory.mktemp("substrait"), TABLES)


@pytest.fixture(scope="module")
def tpch(driver, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tpch")
    generator = Path(sys.executable).parent / "tpchgen-cli"
    subprocess.run([generator, "parquet", "-s", "0.01", "--output-dir", folder], check=True)
    tables = {name: pq.read_table(folder / f"{name}.parquet") for name in suites.TPCH_TABLES}
    yield from opened(driver, folder, tables)


@pytest.fixture(scope="module")
def tpch_queries():
    return [query.sql for query in suites.load("tpch-0.01", Path(), seed=None).queries]


@pytest.mark.parametrize("is_optimized", [False, True], ids=["as written", "optimized"])
@pytest.mark.parametrize("sql", QUERIES)
def test_a_plan_gives_its_makers_answer(engines, sql, is_optimized):
    assert engines.check(sql, engines.plan(sql, is_optimized)) > 0


@pytest.mark.parametrize("number", range(1, 23))
def test_tpch(tpch, tpch_queries, number):
    sql = tpch_queries[number - 1]
    assert tpch.check(sql, tpch.plan(sql)) > 0


def test_not_in_minds_a_null(engines):
    # Only as written. Once optimized, the plan that DataFusion gives is that of NOT EXISTS.
    sql = "select id from t where k not in (select k from u)"
    assert engines.check(sql, engines.plan(sql, is_optimized=False)) == 0


def test_grouping_says_which_set_a_row_is_of(engines):
    sql = "select k, s, grouping(s), grouping(k, s), count(*) from t group by cube (s, k)"
    assert engines.check(sql, engines.plan(sql)) == 18


def test_a_plan_that_nests_too_deeply_is_refused(engines):
    with pytest.raises(dbapi.ProgrammingError, match="nests more than 100 messages; split"):
        engines.cursor.execute(engines.plan("select k" + " + k" * 40 + " from t").encode())


def test_a_filter_in_a_read_holds(cursor, tmp_path):
    engines, sql = Engines(cursor, {}), "select n from u where k = 2"
    cursor.adbc_ingest("u", TABLES["u"])
    pq.write_table(TABLES["u"], tmp_path / "u.parquet")
    engines.theirs.register_parquet("u", tmp_path / "u.parquet")
    assert engines.check(sql, engines.plan(sql)) == 2


def test_columns_are_matched_by_name_with_the_table_as_it_is_now(cursor):
    engines, sql = Engines(cursor, TABLES), "select n, k from u"
    plan = engines.plan(sql)
    cursor.execute("create or replace table u as select 0 added, n N, int(k) k from u")
    assert engines.check(sql, plan) == 5
    assert cursor.adbc_execute_schema(plan.encode()) == TABLES["u"].select(["n", "k"]).schema
    for change, message in [
        ("create or replace table u as select 'x' n, 1.5d k", "is DOUBLE, but BIGINT in the plan"),
        ("create or replace table u as select 1 k", "no column `n`"),
        ("drop table u", "NOT_FOUND"),
    ]:
        cursor.execute(change)
        with pytest.raises(dbapi.ProgrammingError, match=message):
            cursor.execute(plan.encode())


def test_what_is_not_a_whole_plan_is_refused(cursor):
    rootless = Plan.from_json(json.dumps({"relations": [{"root": {}}]})).encode()
    for plan, message in [(b"junk", "binary form"), (b"", "no relation"), (rootless, "missing")]:
        with pytest.raises(dbapi.ProgrammingError, match=message):
            cursor.execute(plan)
    assert cursor.execute("select 1").fetchall() == [(1,)]
