"""Variants, clones, dropped features and the log's shortcuts, made by one engine and used by the other."""

import json

import duckdb
import pyarrow.parquet as pq
import pytest

import logs
from answers import assert_same
from engines import Refusal, Table

full = pytest.mark.full

VECTORS = "delta.enableDeletionVectors = true"
TRACKING = "delta.enableRowTracking = true"
V2 = "delta.checkpointPolicy = 'v2'"


@pytest.fixture
def run(photic, spark):
    """Runs a script in which `{t}` is the table, and gives Spark's rows for the last statement."""

    def run(engine, table, script):
        if engine == "spark":
            # pyarrow cannot take what OPTIMIZE returns.
            return spark.sql(
                table, script + "; select 1" * ("optimize" in script or "reorg" in script)
            )
        script = script.replace("{t}", f"delta.`{table.location}`")
        return photic.sql(Table(""), script, "--allow-external-files")

    return run


@pytest.fixture
def agreed(photic, spark):
    """The rows of a query over `t`, which must be the same in both engines."""

    def rows(table, query="select * from t"):
        [ours] = photic.select(table, [query], "--allow-external-files")
        assert_same(ours, spark.select(table, [query])[0])
        return ours

    return rows


def other(engine):
    return "photic" if engine == "spark" else "spark"


either = pytest.mark.parametrize("first", ["photic", pytest.param("spark", marks=full)])

JSON = """case id % 4 when 0 then null when 1 then 'null' when 2 then concat('"', id, '"')
    else concat('{"a": {"b": ', id, '}, "c": [1.5, "x", {"d": null}], "e', id, '": true}') end"""
VARIANTS = "select id, to_json(v) text, v:a.b::int b, schema_of_variant(v) kind from t"


@either
def test_variants(run, agreed, on_disk, first):
    rows = f"select id, parse_json({JSON}) v from range"
    run(first, on_disk, f"create table {{t}} using delta as {rows}(8)")
    run(other(first), on_disk, f"insert into {{t}} {rows}(8, 16); delete from {{t}} where id = 3")
    assert sorted(filter(None, agreed(on_disk, VARIANTS)["b"].to_pylist())) == [7, 11, 15]


@full
def test_variants_that_spark_has_shredded(run, agreed, spark, on_disk):
    shape = "a struct<b: bigint>, c array<string>"
    with spark.setting("spark.sql.variant.forceShreddingSchemaForTest", shape):
        script = f"""create table {{t}} using delta tblproperties (delta.enableVariantShredding = true)
            as select id, parse_json({JSON}) v from range(12)"""
        run("spark", on_disk, script)
    [file] = on_disk.folder.glob("part-*.parquet")
    assert "typed_value" in str(pq.read_schema(file))
    assert len(agreed(on_disk, VARIANTS)) == 12
    run("photic", on_disk, "delete from {t} where v:a.b::int = 7")
    assert len(agreed(on_disk, VARIANTS)) == 11


def test_variants_in_the_parquet_files_of_duckdb(photic, on_disk, tmp_path):
    on_disk.folder.mkdir(parents=True)
    theirs, ours = on_disk.folder / "theirs.parquet", tmp_path / "ours.parquet"
    duckdb.sql(f"copy (select {{'a': range}}::variant v from range(4)) to '{theirs}'")
    assert "typed_value" in str(pq.read_schema(theirs))
    photic.sql(Table(""), f"copy (select v, array(v) more from '{theirs}') to '{ours}'")
    found = duckdb.sql(
        f"select typeof(v), sum(v.a::int), sum(more[1].a::int) from '{ours}' group by 1"
    )
    assert found.fetchall() == [("VARIANT", 6, 6)]

    photic.sql(Table(""), f"convert to delta '{on_disk.location}'")
    assert "variantShredding" in logs.actions(on_disk, "protocol")[0]["readerFeatures"]
    photic.sql(on_disk, f"insert into t select more[0] from '{ours}'")
    [total] = photic.select(on_disk, ["select sum(v:a::int) total from t"])
    assert total["total"].to_pylist() == [12]


def test_a_clone_of_a_warehouses_clone(photic, tmp_path):
    lake = f"--warehouse={tmp_path}/lake"
    photic.sql(Table(""), "create table t as select 7 id; create table s shallow clone t", lake)
    script = f"create table x shallow clone s location '{tmp_path}/x'; select id from x"
    assert photic.sql(Table(""), script, lake, "--format=csv").split()[-1] == b"7"


def row_ids(table):
    """The first id and the count of rows of each file."""
    files = {}
    for version in range(logs.newest_version(table) + 1):
        for remove in logs.actions(table, "remove", version):
            del files[remove["path"]]
        for add in logs.actions(table, "add", version):
            files[add["path"]] = add.get("baseRowId"), add.get("stats")
    return sorted((first, json.loads(stats)["numRecords"]) for first, stats in files.values())


def test_a_restore_across_a_new_start_of_row_tracking_repeats_no_id(run, on_disk):
    script = f"""create table {{t}} tblproperties ({TRACKING}) as select id from range(10);
        insert into {{t}} select id from range(10, 20);
        delete from {{t}} where id < 10;
        alter table {{t}} drop feature rowTracking;
        alter table {{t}} set tblproperties ({TRACKING});
        restore {{t}} to version as of 1"""
    run("photic", on_disk, script)
    assert row_ids(on_disk) == [(0, 10), (20, 10)]


def test_files_without_statistics_get_row_ids(run, on_disk):
    run("photic", on_disk, "create table {t} as select id from range(10)")
    first = logs.commit_file(on_disk, 0)
    lines = [json.loads(line) for line in first.read_text().splitlines()]
    del lines[-1]["add"]["stats"]
    first.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    clone = Table(f"{on_disk.location}-clone")
    script = f"""create table delta.`{clone.location}` deep clone {{t}} tblproperties ({TRACKING});
        alter table {{t}} set tblproperties ({TRACKING});
        delete from {{t}} where id = 1;
        restore {{t}} to version as of 0"""
    run("photic", on_disk, script)
    assert (row_ids(clone), row_ids(on_disk)) == ([(0, 10)], [(19, 10)])


@either
def test_a_shallow_clone(run, agreed, photic, tmp_path, first):
    on_disk, clone = Table(f"{tmp_path}/a+é (1)"), Table(f"{tmp_path}/clone")
    script = f"""create table {{t}} using delta partitioned by (p) tblproperties ({VECTORS})
        as select id, concat('a b/', id % 2) p from range(8);
        delete from {{t}} where id = 1;
        create table delta.`{clone.location}` shallow clone {{t}}"""
    run(first, on_disk, script)
    before = {file: file.read_bytes() for file in on_disk.folder.rglob("*") if file.is_file()}
    assert len(agreed(clone)) == 7
    with pytest.raises(Refusal, match="outside"):
        photic.sql(clone, "select * from t")
    run(other(first), clone, "delete from {t} where id = 2")
    run(first, clone, "update {t} set id = 30 where id = 3")
    run("photic", clone, "optimize {t}; vacuum {t} retain 0 hours force")
    assert sorted(agreed(clone)["id"].to_pylist()) == [0, 4, 5, 6, 7, 30]
    assert before == {it: it.read_bytes() for it in on_disk.folder.rglob("*") if it.is_file()}


@full
@pytest.mark.parametrize("first", ["photic", "spark"])
@pytest.mark.parametrize(
    ("feature", "properties"),
    [
        ("deletionVectors", VECTORS),
        ("rowTracking", TRACKING),
        ("v2Checkpoint", V2),
        ("inCommitTimestamp", "delta.enableInCommitTimestamps = true"),
    ],
)
def test_a_dropped_feature(run, agreed, on_disk, first, feature, properties):
    script = f"""create table {{t}} using delta tblproperties ({properties}) as select id from range(6);
        delete from {{t}} where id = 1;
        alter table {{t}} drop feature {feature}"""
    run(first, on_disk, script)
    assert feature not in run("spark", on_disk, "describe detail {t}")["tableFeatures"][0].as_py()
    for engine, row in [(other(first), 2), (first, 3)]:
        run(engine, on_disk, f"delete from {{t}} where id = {row}")
    assert sorted(agreed(on_disk)["id"].to_pylist()) == [0, 4, 5]


@full
@pytest.mark.parametrize("first", ["photic", "spark"])
def test_row_tracking_for_rows_that_exist(run, on_disk, first):
    script = f"""create table {{t}} using delta tblproperties ({VECTORS}) as select id from range(4);
        insert into {{t}} select id from range(4, 8);
        delete from {{t}} where id = 1;
        alter table {{t}} set tblproperties (delta.enableRowTracking = true)"""
    run(first, on_disk, script)
    query = "select id % 100 id, _metadata.row_id from {t} order by 1"
    before = run("spark", on_disk, query)
    assert len(set(before["row_id"].to_pylist()) - {None}) == 7
    run(other(first), on_disk, "update {t} set id = id + 100 where id > 5; optimize {t}")
    assert run("spark", on_disk, query) == before


@full
@pytest.mark.parametrize("first", ["photic", "spark"])
def test_a_cut_commit_is_caught_by_either_engines_checksum(run, photic, on_disk, first):
    script = """create table {t} (id long, p long) using delta partitioned by (p);
        insert into {t} values (1, 1), (2, 2)"""
    run(first, on_disk, script)
    file = logs.commit_file(on_disk, 1)
    assert json.loads(file.with_suffix(".crc").read_text())["numFiles"] == 2
    file.write_text("".join(file.read_text().splitlines(keepends=True)[:-1]))
    with pytest.raises(Refusal, match="checksum"):
        photic.sql(on_disk, "select count(*) from t")


@full
def test_spark_reads_our_compacted_log(run, spark, on_disk):
    run("photic", on_disk, "create table {t} (id long) tblproperties (delta.checkpointInterval=50)")
    run("photic", on_disk, ";".join(f"insert into {{t}} values ({n})" for n in range(7)))
    run("photic", on_disk, "delete from {t} where id = 1;" + "insert into {t} values (0);" * 4)
    log = on_disk.folder / "_delta_log"
    assert list(log.glob("*.compacted.json"))
    for file in log.glob("*.crc"):
        file.unlink()
    # Only the compacted log still has this row.
    logs.commit_file(on_disk, 7).write_text('{"commitInfo":{}}\n')
    assert run("spark", on_disk, "select sum(id) n from {t}")["n"].to_pylist() == [20]


CHANGES = [
    (
        "insert into {t} (n, s, v) select id, named_struct('a', id), parse_json(concat('[', id, ']'))"
        " from range(STEP00, STEP09)"
    ),
    "update {t} set s = named_struct('a', -n), v = parse_json('{\"k\": STEP}') where n % 4 = 1",
    "delete from {t} where n % 7 = STEP % 7",
    """merge into {t} t using (select id from range(STEP00, STEP03) union select 102) s on t.n = s.id
        when matched then update set v = null when not matched then insert (n) values (s.id)""",
    "optimize {t}",
    "insert into {t} (n) values (STEP)",
    "reorg table {t} apply (purge)",
]


@full
def test_a_table_with_every_feature_is_changed_in_turn(run, agreed, spark, on_disk):
    source = Table(f"{on_disk.location}-source")
    spark.create_with_identity(source, {"n": "long", "s": "struct<a: long>", "v": "variant"})
    properties = f"""{VECTORS}, {V2}, delta.checkpointInterval = 3, delta.enableChangeDataFeed = true,
        delta.columnMapping.mode = 'name', delta.enableInCommitTimestamps = true,
        delta.enableVariantShredding = true, delta.dataSkippingStatsColumns = 'n, s.a'"""
    run("spark", source, CHANGES[0].replace("STEP", "1"))
    script = f"""create table delta.`{source.location}-deep` deep clone {{t}};
        create table delta.`{on_disk.location}` shallow clone delta.`{source.location}-deep`"""
    run("photic", source, script)
    script = f"""alter table {{t}} set tblproperties ({properties});
        alter table {{t}} set tblproperties (delta.enableRowTracking = true);
        alter table {{t}} set tblproperties (delta.enableTypeWidening = true);
        alter table {{t}} drop feature typeWidening;
        create bloomfilter index on {{t}} for columns (n);
        fsck repair table {{t}}"""
    run("photic", on_disk, script)

    row_ids = {}
    for step in range(2, 42):
        engine = ["photic", "spark"][step % 2]
        run(engine, on_disk, CHANGES[step % len(CHANGES)].replace("STEP", str(step)))
        rows = agreed(on_disk, "select id, n, s, to_json(v) v from t")
        assert len(set(rows["id"].to_pylist())) == len(rows) > 0
        agreed(on_disk, f"select id from t where s.a < 0 or n = {step}01")
        for row in run("spark", on_disk, "select id, _metadata.row_id from {t}").to_pylist():
            assert row_ids.setdefault(row["id"], row["row_id"]) == row["row_id"], (step, engine)
    assert len(set(row_ids.values())) == len(row_ids)
    assert list(on_disk.folder.glob("_delta_log/_sidecars/*.parquet"))
