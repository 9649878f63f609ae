"""Photic changes and maintains tables. The peers read each result, and go on from it.

Spark is also the oracle: it runs the same statements on a twin, whose rows and changes must match.
"""

from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import logs
from answers import assert_reads, assert_same, filters
from engines import Refusal, Table
from samples import every_type, numbered

full = pytest.mark.full

FEED = "'delta.enableChangeDataFeed' = true"
VECTORS = "'delta.enableDeletionVectors' = true"
MAPPING = "'delta.columnMapping.mode' = 'name'"
TRACKING = "'delta.enableRowTracking' = true"

SOURCE = """(select cast(n as bigint) as id, cast(n % 2 as int) as part, 'merged' as text
    from (values (0), (2), (5), (7), (20), (21)) v (n)) s"""

EDITS = [
    "delete from {t} where id in (1, 10)",
    "update {t} set part = part + 1, text = upper(text) where id % 4 = 0",
    f"""merge into {{t}} old using {SOURCE} on old.id = s.id
        when matched and s.id = 7 then delete
        when matched and s.id > 0 then update set *
        when not matched and s.id < 21 then insert *
        when not matched by source and old.id = 3 then update set text = null
        when not matched by source and old.id = 6 then delete""",
    "delete from {t} where part = 3",
]

LAYOUTS = [
    pytest.param("", [FEED], id="plain", marks=full),
    pytest.param("partitioned by (part)", [FEED], id="partitioned", marks=full),
    pytest.param("partitioned by (part)", [FEED, VECTORS], id="vectors", marks=full),
    pytest.param("partitioned by (part)", [FEED, MAPPING, TRACKING], id="mapped", marks=full),
    pytest.param("cluster by (id, text)", [FEED, VECTORS, MAPPING, TRACKING], id="all"),
]


def create(photic, table, layout="", properties=(FEED,)):
    """Twelve rows, in two commits."""
    photic.sql(
        Table("", table.options),
        f"""create table t (id bigint, part int, text string) {layout}
            location '{table.location}' tblproperties ({", ".join(properties)})""",
    )
    for ids in (range(6), range(6, 12)):
        photic.write(table, numbered(ids), "--mode=append")


def run(photic, table, script):
    photic.sql(table, script.replace("{t}", "t"))


def rows_of(engine, table):
    """pyarrow cannot sort string views."""
    [rows] = engine.select(table, ["select * from t"])
    plain = {pa.string_view(): pa.string()}
    return rows.cast(pa.schema((it.name, plain.get(it.type, it.type)) for it in rows.schema))


def tally(changes):
    names = ["_commit_version", "_change_type", "id", "part", "text"]
    return Counter(tuple(row.values()) for row in changes.select(names).to_pylist())


def our_feed(photic, table, start=1):
    return tally(photic.select(table, [f"select * from table_changes('t', {start})"])[0])


def sparks_feed(spark, table, start=1):
    query = f"select * from table_changes_by_path('{table.location}', {start})"
    return tally(spark.sql(table, query))


def row_ids(spark, table):
    rows = spark.sql(table, "select id, _metadata.row_id from {t}")
    return dict(zip(*rows.to_pydict().values(), strict=True))


@pytest.mark.parametrize(("layout", "properties"), LAYOUTS)
def test_edits_do_what_sparks_do(photic, spark, on_disk, tmp_path, layout, properties):
    twin = Table(str(tmp_path / "twin"))
    for table in (on_disk, twin):
        create(photic, table, layout, properties)
    ids = row_ids(spark, on_disk) if TRACKING in properties else {}
    run(photic, on_disk, ";".join(EDITS))
    spark.sql(twin, ";".join(EDITS))

    rows, changes = rows_of(spark, twin), sparks_feed(spark, twin)
    assert_reads(spark, on_disk, rows)
    assert sparks_feed(spark, on_disk) == changes
    for table in (on_disk, twin):
        assert_reads(photic, table, rows, filters(rows))
        assert our_feed(photic, table) == changes

    # Each takes over the other's table.
    for table in (on_disk, twin):
        run(photic, table, "optimize {t}" if "cluster" in layout else "optimize {t} zorder by (id)")
        assert {each["dataChange"] for each in logs.actions(table, "add")} == {False}
    assert_reads(spark, twin, rows)
    spark.sql(on_disk, "update {t} set text = 'last' where id = 2; optimize {t}; select 1")
    assert_reads(photic, on_disk, rows_of(spark, on_disk))
    assert our_feed(photic, on_disk) == sparks_feed(spark, on_disk)
    if ids:
        now = row_ids(spark, on_disk)
        assert len(set(now.values()) - {None}) == len(rows)
        assert {id: row_id for id, row_id in now.items() if id in ids}.items() <= ids.items()


@pytest.mark.parametrize("vectors", [False, True])
def test_deltalake_reads_our_edits_and_goes_on(photic, deltalake, table, vectors):
    create(photic, table, "partitioned by (part)", [FEED, VECTORS] if vectors else [FEED])
    run(photic, table, ";".join(EDITS))
    rows = rows_of(photic, table)
    assert sorted(rows["id"].to_pylist()) == [0, 2, 3, 4, 5, 9, 11, 20]
    assert_reads(deltalake, table, rows)

    run(photic, table, "optimize {t} zorder by (id, text); restore {t} to version as of 4")
    run(photic, table, "optimize {t}")
    deltalake.open(table).update({"text": "'last'"}, predicate="id = 2")
    rows = rows_of(deltalake, table)
    assert sorted(rows["id"].to_pylist()) == [0, 2, 3, 4, 5, 6, 7, 8, 9, 11]
    assert_reads(photic, table, rows)
    if not vectors:
        theirs = pa.table(deltalake.open(table).load_cdf(1).read_all())
        assert tally(theirs) == our_feed(photic, table)

    run(photic, table, "vacuum {t} retain 0 hours force")
    assert_reads(deltalake, table, rows)


@full
@pytest.mark.parametrize("vectors", ["false", "true"])
def test_every_type_survives_being_moved(photic, spark, on_disk, vectors):
    first, *others = every_type()
    photic.write(on_disk, first, f"--property=delta.enableDeletionVectors={vectors}")
    photic.write(on_disk, pa.concat_tables(others), "--mode=append")
    run(photic, on_disk, "update {t} set id = id + 100 where id % 2 = 0")
    run(photic, on_disk, "update {t} set id = id - 100 where id >= 100")
    rows = pa.concat_tables([first, *others])
    assert_reads(spark, on_disk, rows)
    run(photic, on_disk, 'optimize {t} zorder by ("double", string, decimal38, struct.x)')
    assert_reads(spark, on_disk, rows, filters(rows, ["="])[::5])


@full
def test_spark_follows_changes_of_columns(photic, spark, on_disk, tmp_path):
    script = f"""
        alter table {{t}} set tblproperties ({MAPPING}, 'delta.enableTypeWidening' = true);
        alter table {{t}} rename column text to label;
        alter table {{t}} add columns (text string, point struct<x int, y int>);
        update {{t}} set text = 'new', point = named_struct('x', part, 'y', 1) where id < 3;
        alter table {{t}} rename column point.x to z;
        alter table {{t}} drop column point.y;
        alter table {{t}} alter column point.z type double;
        alter table {{t}} alter column part type bigint;
        update {{t}} set part = 5000000000 where id = 4;
        alter table {{t}} drop column label;
        alter table {{t}} add columns (label string)"""
    twin = Table(str(tmp_path / "twin"))
    for table in (on_disk, twin):
        create(photic, table, "partitioned by (part)", [VECTORS])
    run(photic, on_disk, script)
    spark.sql(twin, script)
    assert_reads(spark, on_disk, rows_of(spark, twin))

    last = (
        "alter table {t} add columns (more int); update {t} set more = 1, label = 'a' where id = 1"
    )
    for table in (on_disk, twin):
        spark.sql(table, last)
    assert_reads(photic, on_disk, rows_of(spark, twin))


@full
def test_rules_bind_both_engines(photic, spark, on_disk, tmp_path):
    """Spark checks each generated value as it rewrites a row, so both must compute the same."""
    columns = """id bigint not null, at timestamp, text string,
        day date generated always as (cast(at as date)),
        label string generated always as (concat(date_format(at, 'yyyy-MM'), upper(text))),
        half double generated always as (id / 2)"""
    script = f"""create table t ({columns}) partitioned by (day) location '{on_disk.location}';
        alter table t add constraint short check (length(text) < 4 and text <> 'it''s');
        insert into t (id, at, text) values (1, '2026-01-31 23:00:00', 'é'), (2, null, 'b')"""
    photic.sql(Table(""), script)

    spark.sql(on_disk, "insert into {t} (id, at, text) values (3, timestamp '2026-03-01', 'c')")
    before = rows_of(spark, on_disk)
    spark.sql(on_disk, "update {t} set text = text")
    assert_same(rows_of(photic, on_disk), before)
    with pytest.raises(Exception, match="CHECK constraint short"):
        spark.sql(on_disk, "update {t} set text = 'long'")

    spark.sql(on_disk, "alter table {t} add constraint small check (id between 0 and 9)")
    with pytest.raises(Refusal, match="constraint `small`"):
        run(photic, on_disk, "update {t} set id = 10 where id = 3")
    run(photic, on_disk, "update {t} set id = 9, at = at + interval '1 day' where id = 1")
    [row] = spark.sql(on_disk, "select string(day), label, half from {t} where id = 9").to_pylist()
    assert list(row.values()) == ["2026-02-01", "2026-02É", 4.5]


@full
def test_rules_are_computed_as_spark_does(photic, spark, on_disk):
    rules = {
        "third decimal(14, 6)": "price / 3",
        "share decimal(21, 13)": "price / n",
        "part decimal(17, 6)": "n / 0.7",
        "month timestamp": "date_trunc('MM', at)",
        "day date": "to_date(dated)",
        "is_word boolean": r"text rlike '^\\w.\\d$'",
    }
    columns = "price decimal(10, 2), n int, at timestamp, dated string, text string"
    generated = (f"{column} generated always as ({rule})" for column, rule in rules.items())
    photic.sql(
        Table(""),
        f"""create table t ({columns}, {", ".join(generated)}) location '{on_disk.location}';
        insert into t (price, n, at, dated, text) values
            (2, 7, '2026-01-31 23:00:00', '2026-01-31T23:00:00-05:00', 'ab1' || chr(10)),
            (-0.05, 3, null, ' 2026-02-03 ', 'ab٣'), (1, -9, null, null, 'a' || chr(13) || '1')""",
    )
    stored = ", ".join(column.split()[0] for column in rules)
    computed = ", ".join(rules.values())
    ours, theirs = (spark.sql(on_disk, f"select {it} from {{t}}") for it in (stored, computed))
    assert [*ours.to_pydict().values()] == [*theirs.to_pydict().values()]


@full
def test_rules_have_sparks_types(photic, spark, on_disk):
    rules = [
        ("boolean", "f <= 0.1"),
        ("double", "f * 1.1"),
        ("double", "f + n"),
        ("double", "coalesce(f, 0.5)"),
        ("double", "exp(f)"),
        ("double", "pow(f, w)"),
        ("bigint", "ceil(f)"),
        ("boolean", "isnan(f)"),
        ("decimal(38, 17)", "w + w"),
        ("decimal(38, 6)", "w * w"),
        ("double", "cast(w as double)"),
        ("boolean", "text > 9"),
    ]
    names = [f"g{at}" for at in range(len(rules))]
    generated = (
        f"{name} {kind} generated always as ({rule})"
        for name, (kind, rule) in zip(names, rules, strict=True)
    )
    rows = (f"({n / 10}, {n}, {n}.{7**n % 10**18}, '{n}')" for n in range(1, 60))
    photic.sql(
        Table(""),
        f"""create table t (f float, n int, w decimal(38, 18), text string, {", ".join(generated)})
            location '{on_disk.location}';
        insert into t (f, n, w, text) values (null, 0, null, null), {", ".join(rows)}""",
    )
    ours, theirs = (
        spark.sql(on_disk, f"select {', '.join(it)} from {{t}} order by n")
        for it in (names, [rule for _, rule in rules])
    )
    assert ours.schema.types == theirs.schema.types
    assert [*ours.to_pydict().values()] == [*theirs.to_pydict().values()]


@full
def test_what_spark_wrote_in_another_zone_stays(photic, spark, on_disk):
    script = f"""create table {{t}} (id int, note string, at timestamp, hour timestamp,
            day date generated always as (cast(at as date)))
        using delta partitioned by (hour, day) tblproperties ({FEED});
        insert into {{t}} (id, at, hour) select id, time, time from range(4),
            (select timestamp '2026-01-31 20:00:00' as time)"""
    found = """select id from {t}
        where day = '2026-01-31' and hour = '2026-01-31 20:00:00' and at = hour order by id"""
    with (
        spark.setting("spark.sql.session.timeZone", "America/Los_Angeles"),
        spark.setting("spark.databricks.delta.write.utcTimestampPartitionValues", "false"),
    ):
        spark.sql(on_disk, script)
        assert {it["partitionValues"]["hour"] for it in logs.actions(on_disk, "add")} == {
            "2026-01-31 20:00:00"
        }
        run(
            photic,
            on_disk,
            """update {t} set note = 'a' where id = 0; delete from {t} where id = 1;
            merge into {t} using (select 2 as n) on id = n when matched then update set note = 'b';
            optimize {t}""",
        )
        assert spark.sql(on_disk, found)["id"].to_pylist() == [0, 2, 3]
        feed = f"select distinct at = hour from table_changes_by_path('{on_disk.location}', 2)"
        assert spark.sql(on_disk, feed)[0].to_pylist() == [True]


@full
def test_chars_read_and_compare_as_in_spark(photic, spark, on_disk):
    photic.sql(
        Table(""),
        f"""create table t (id int, c char(3), e char(5), v varchar(3), s string,
            inside struct<a char(2), b array<varchar(1)>>) location '{on_disk.location}';
        alter table t add column inside.n bigint;
        insert into t values (1, 'a', 'a', 'a', 'a', named_struct('a', 'x', 'n', 7))""",
    )
    spark.sql(on_disk, "insert into {t} select 2, 'a', 'a ', 'a  ', 'a  ', inside from {t}")
    with pytest.raises(Exception, match="EXCEED_CHAR_VARCHAR_LIMIT"):
        spark.sql(on_disk, "update {t} set v = 'long'")
    tests = """c; e; inside.a; inside.n; c = 'a'; c = 'a    '; c = e; c = s; c = v; v = 'a'; c > 'a';
        c in ('a', 'b'); c between 'a' and 'a'; c like 'a'; upper(c) = 'A'; c = lower('A');
        case c when 'a' then 1 else 0 end; inside.a = 'x'; nullif(c, 'a')"""
    items = (f"{item} as t{at}" for at, item in enumerate(tests.split(";")))
    query = f"select {', '.join(items)} from t order by id"
    ours, theirs = (it.select(on_disk, [query])[0].to_pylist() for it in (photic, spark))
    assert ours == theirs


@full
def test_two_changes_to_one_row_are_ambiguous_to_both(photic, spark, on_disk):
    create(photic, on_disk)
    merge = """merge into {t} old using (select * from (values (1, 1), (1, 2)) v (id, n)) s
        on old.id = s.id when matched and s.n > 0 then update set part = s.n"""
    with pytest.raises(Exception, match="MULTIPLE_SOURCE_ROW_MATCHING"):
        spark.sql(on_disk, merge)
    with pytest.raises(Refusal, match="tell them apart"):
        run(photic, on_disk, merge)


@full
def test_spark_goes_on_from_columns_with_spaces(photic, spark, on_disk):
    photic.write(on_disk, pa.table({"Order ID": [1, 2]}))
    spark.sql(on_disk, "insert into {t} values (3); delete from {t} where `Order ID` = 1")
    assert sorted(rows_of(photic, on_disk)["Order ID"].to_pylist()) == [2, 3]


@full
def test_sparks_own_parquet_keeps_its_instants(photic, spark, on_disk):
    rows = spark.session.sql("select 1 as id, timestamp '2026-01-31 12:00:00' as at")
    rows.write.mode("append").parquet(on_disk.location)
    photic.sql(Table(""), f"convert to delta '{on_disk.location}'")
    for reader in (photic, spark):
        assert_same(rows_of(reader, on_disk), rows.toArrow())
    assert rows_of(spark, on_disk).schema.field("at").type.tz


def test_both_engines_go_on_with_one_identity(photic, spark, on_disk):
    photic.sql(
        Table("", on_disk.options),
        f"""create table t (id bigint generated always as identity (start with 10 increment by 5),
            text string) location '{on_disk.location}'""",
    )
    for engine in (photic, spark, photic, spark, photic):
        insert = "insert into {t} (text) values ('a'), ('b')"
        spark.sql(on_disk, insert) if engine is spark else run(photic, on_disk, insert)
    rows = rows_of(spark, on_disk)
    assert_reads(photic, on_disk, rows)
    ids = set(rows["id"].to_pylist())
    assert len(ids) == 10 and {10, 15} < ids and all(id % 5 == 0 for id in ids)


def test_spark_goes_on_from_a_purge_and_a_repair(photic, spark, on_disk):
    create(photic, on_disk, properties=[VECTORS, MAPPING, TRACKING])
    spark.sql(on_disk, "delete from {t} where id = 1; alter table {t} drop column text")
    ids = row_ids(spark, on_disk)
    run(photic, on_disk, "reorg table {t} apply (purge); vacuum {t} retain 0 hours force")
    [kept] = on_disk.folder.rglob("*part-*.parquet")
    assert pq.read_metadata(kept).num_rows == len(ids)
    assert pa.string() not in pq.read_schema(kept).types
    assert row_ids(spark, on_disk) == ids

    spark.sql(on_disk, "insert into {t} values (20, 0)")
    kept.unlink()
    run(photic, on_disk, "fsck repair table {t}")
    assert list(row_ids(spark, on_disk)) == [20]


@full
def test_spark_reads_a_restored_and_vacuumed_table(photic, spark, on_disk):
    create(photic, on_disk, properties=[FEED, VECTORS, TRACKING])
    run(photic, on_disk, EDITS[0])
    rows, ids = rows_of(spark, on_disk), row_ids(spark, on_disk)
    spark.sql(on_disk, f"{EDITS[1]}; {EDITS[2]}")
    run(photic, on_disk, "restore {t} to version as of 3")
    assert our_feed(photic, on_disk) == sparks_feed(spark, on_disk)

    run(photic, on_disk, "vacuum {t} retain 0 hours force")
    assert len(list(on_disk.folder.rglob("part-*.parquet"))) == 2
    assert_reads(spark, on_disk, rows)
    assert row_ids(spark, on_disk) == ids
    spark.sql(on_disk, "restore {t} to version as of 3; delete from {t} where id = 0")
    assert_reads(photic, on_disk, rows.sort_by("id")[1:])


@full
def test_a_converted_folder_is_a_table_to_both_peers(photic, spark, deltalake, on_disk):
    rows = numbered(range(12)).select(["id", "text", "part"])
    pq.write_to_dataset(rows, on_disk.folder, partition_cols=["part"])
    photic.sql(Table(""), f"convert to delta '{on_disk.location}' partitioned by (part int)")
    for reader in (photic, spark, deltalake):
        assert_reads(reader, on_disk, rows, filters(rows[:2], ["="]))
    spark.sql(on_disk, "delete from {t} where id > 5")
    assert_reads(photic, on_disk, rows[:6])
