"""Tables with features that only Spark can make: Photic reads them, and Spark reads Photic's writes."""

import base64
import os

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import logs
from answers import Filter, assert_reads, assert_same, filters
from engines import Refusal, Table
from samples import every_type, numbered

full = pytest.mark.full

VECTORS = "'delta.enableDeletionVectors' = true"


def create(properties="", layout="partitioned by (part)", count=12):
    """Makes a table of `numbered` rows, in which each later commit writes a checkpoint."""
    properties = ", ".join(filter(None, ["'delta.checkpointInterval' = 1", properties]))
    return f"""
        create table {{t}} using delta {layout} tblproperties ({properties})
        as select id, int(id % 3) as part, concat('row ', id) as text from range({count})"""


def rows_of(spark, table):
    return spark.select(table, ["select * from t"])[0]


def renumbered(rows, offset):
    return rows.set_column(0, "id", pc.add(rows["id"], offset))


def assert_both_ways(photic, spark, table):
    """Photic reads Spark's table and changes it. Spark reads that from Photic's checkpoint."""
    rows = rows_of(spark, table)
    assert_reads(photic, table, rows, filters(rows))

    added = renumbered(rows, 100)
    photic.write(table, added, "--mode=append")
    replacement = renumbered(rows.filter(pc.field("id") < 2), 104)
    photic.write(table, replacement, "--mode=overwrite", "--replace-where=id between 4 and 105")
    logs.keep_only_the_checkpoint(table)
    is_kept = (pc.field("id") < 4) | (pc.field("id") > 105)
    rows = pa.concat_tables([rows.filter(is_kept), added.filter(is_kept), replacement])
    assert_reads(spark, table, rows, filters(replacement.slice(0, 1), ["="])[2::3])
    assert_reads(photic, table, rows, filters(rows))


def mapped(mode):
    return f"""
        create table {{t}} (
            id long, part int, `odd name,=` string, gone int,
            point struct<x: int, y: int>, points array<struct<x: int>>,
            by_name map<string, struct<x: int>>
        ) using delta partitioned by (part)
        tblproperties ('delta.checkpointInterval' = 1, 'delta.columnMapping.mode' = '{mode}');
        insert into {{t}} select id, id % 3, concat('row ', id), 7,
            struct(id, -id), array(struct(id)), map('a', struct(id)) from range(12);
        alter table {{t}} rename column part to region;
        alter table {{t}} rename column point.x to z;
        alter table {{t}} rename column points.element.x to z;
        alter table {{t}} drop columns (gone, point.y);
        alter table {{t}} add columns (gone int, point.x int)"""


WIDENED = """
    create table {t} (
        id long, part int, small byte, whole int, ratio float, day date, money decimal(5, 2),
        count int, measure int, point struct<x: short>, list array<int>, by_key map<int, float>
    ) using delta partitioned by (part)
    tblproperties ('delta.checkpointInterval' = 1, 'delta.enableTypeWidening' = true,
        'delta.feature.timestampNtz' = 'supported');
    insert into {t} select id, id % 3, -id, 2147483647 - id, id / 10, date '2024-02-28' + int(id),
        id / 4, id, id, struct(id), array(id), map(id, id / 10) from range(6);
    alter table {t} alter column part type long, small type int, whole type long,
        ratio type double, day type timestamp_ntz, money type decimal(25, 4),
        count type decimal(12, 2), measure type double, point.x type long,
        list.element type long, by_key.key type long, by_key.value type double;
    insert into {t} select id, 3000000000, 70000, 3000000000, 0.1d, timestamp_ntz '2024-03-01 12:00',
        1e20 + 0.0001, 0.25, 0.5d, struct(3000000000), array(3000000000), map(3000000000, 0.1d)
        from range(6, 8)"""

FEATURES = {
    "deletion vectors": f"{create(VECTORS)}; delete from {{t}} where id in (1, 3, 10)",
    "mapping by name": mapped("name"),
    "mapping by id": mapped("id"),
    "mapping turned on later": create()
    + "; alter table {t} set tblproperties ('delta.columnMapping.mode' = 'name')"
    + "; alter table {t} rename column text to label",
    "type widening": WIDENED,
    "v2 checkpoints": create("'delta.checkpointPolicy' = 'v2'") + "; delete from {t} where id = 1",
    "struct statistics": create(
        "'delta.checkpoint.writeStatsAsJson' = false, 'delta.checkpoint.writeStatsAsStruct' = true"
    )
    + "; delete from {t} where id = 1",
    "in-commit timestamps": create("'delta.enableInCommitTimestamps' = true"),
    "row tracking": create("'delta.enableRowTracking' = true"),
    "clustering": create(layout="cluster by (id)"),
}


@full
@pytest.mark.parametrize("feature", FEATURES)
def test_each_feature_both_ways(photic, spark, on_disk, feature):
    spark.sql(on_disk, FEATURES[feature])
    if logs.checkpoint_files(on_disk):
        logs.keep_only_the_checkpoint(on_disk)
    assert_both_ways(photic, spark, on_disk)


def test_many_features_at_once_both_ways(photic, spark, on_disk):
    properties = f"""{VECTORS}, 'delta.columnMapping.mode' = 'name',
        'delta.checkpointPolicy' = 'v2', 'delta.enableTypeWidening' = true,
        'delta.enableInCommitTimestamps' = true, 'delta.enableRowTracking' = true"""
    script = f"""{create(properties, layout="")};
        delete from {{t}} where id in (1, 10);
        alter table {{t}} alter column part type long"""
    spark.sql(on_disk, script)
    logs.keep_only_the_checkpoint(on_disk)
    assert_both_ways(photic, spark, on_disk)

    # Spark can go on from there.
    rows = rows_of(spark, on_disk)
    spark.sql(on_disk, "delete from {t} where id in (2, 107)")
    assert_reads(photic, on_disk, rows.filter(~pc.field("id").isin([2, 107])))


@full
@pytest.mark.parametrize("mapping", ["name", "id"])
def test_spark_changes_a_table_that_photic_made_with_many_features(photic, spark, on_disk, mapping):
    properties = ["checkpointInterval=1", "checkpointPolicy=v2", f"columnMapping.mode={mapping}"]
    properties += ["checkpoint.writeStatsAsStruct=true", "checkpoint.writeStatsAsJson=false"]
    switches = ["DeletionVectors", "InCommitTimestamps", "RowTracking", "ChangeDataFeed"]
    properties += [f"enable{switch}=true" for switch in switches]
    first, *others = every_type()
    photic.write(on_disk, first, *(f"--property=delta.{each}" for each in properties))
    photic.write(on_disk, pa.concat_tables(others), "--mode=append")
    logs.keep_only_the_checkpoint(on_disk)

    spark.sql(on_disk, "delete from {t} where id = 3")
    assert logs.actions(on_disk, "add")[0]["deletionVector"]["cardinality"] == 1
    rows = pa.concat_tables([first, *others]).filter(pc.field("id") != 3)
    assert_reads(spark, on_disk, rows)
    assert_reads(photic, on_disk, rows, filters(rows, ["="]))


@full
def test_vectors_with_every_container(photic, spark, on_disk):
    """Each 65,536 rows have a container: an array if few are gone, a bitmap if many, or runs."""
    count = 200_000
    condition = "id in (0, 7, 199999) or (id between 65536 and 131071 and id % 3 = 0)"
    with spark.setting("parquet.block.size", str(256 * 1024)):
        spark.sql(on_disk, create(VECTORS, layout="", count=count))
    spark.sql(on_disk, f"delete from {{t}} where {condition}")
    spark.sql(on_disk, "delete from {t} where id between 140000 and 190000")
    [add] = logs.actions(on_disk, "add")
    assert 8192 < add["deletionVector"]["sizeInBytes"] < 8192 + 100

    gone = {0, 7, 199_999, *range(65_538, 131_072, 3), *range(140_000, 190_001)}
    rows = numbered([each for each in range(count) if each not in gone])
    where = [Filter(("id",), pa.int64(), ">", 131_000), Filter(("part",), pa.int32(), "=", 0)]
    where += [Filter(("id",), pa.int64(), "=", each) for each in (7, 8, 99_999, 100_000, 190_001)]
    assert_reads(photic, on_disk, rows, where)
    summary = "select count(*) as n, min(id) as least, max(id) as most from t"
    assert photic.select(on_disk, [summary])[0].to_pylist() == [
        {"n": len(rows), "least": 1, "most": 199_998}
    ]


def z85(data):
    base85 = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
    ours = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
    return base64.b85encode(data, pad=True).decode().translate(str.maketrans(base85, ours))


@full
@pytest.mark.parametrize("storage", ["inline", "absolute"])
def test_vectors_of_each_storage_kind(photic, spark, on_disk, storage):
    """No statement makes these in a table's own folder, so Spark's vector is described anew."""
    spark.sql(on_disk, f"{create(VECTORS, layout='')}; delete from {{t}} where id in (1, 3, 10)")
    [add] = logs.actions(on_disk, "add")
    [file] = on_disk.folder.rglob("deletion_vector_*.bin")
    vector = dict(add["deletionVector"])
    if storage == "inline":
        # In a file, the bitmap follows its length in four bytes.
        bitmap = file.read_bytes()[vector.pop("offset") + 4 :][: vector["sizeInBytes"]]
        vector |= {"storageType": "i", "pathOrInlineDv": z85(bitmap)}
    else:
        file = file.rename(on_disk.folder / "moved vector.bin")
        vector |= {"storageType": "p", "pathOrInlineDv": file.as_uri()}
    remove = {key: add[key] for key in ("path", "deletionVector", "dataChange")}
    logs.commit(on_disk, [{"remove": remove}, {"add": add | {"deletionVector": vector}}])

    assert_reads(spark, on_disk, numbered([0, 2, 4, 5, 6, 7, 8, 9, 11]))
    assert_both_ways(photic, spark, on_disk)


@full
def test_a_shallow_clone_is_read_only_with_leave(photic, spark, on_disk, tmp_path):
    spark.sql(on_disk, f"{create(VECTORS)}; delete from {{t}} where id < 3")
    clone = Table(str(tmp_path / "clone"))
    spark.sql(clone, f"create table {{t}} shallow clone delta.`{on_disk.location}`")
    assert {add["deletionVector"]["storageType"] for add in logs.actions(clone, "add")} == {"p"}

    with pytest.raises(Refusal, match="outside"):
        photic.select(clone, ["select * from t"])
    [rows] = photic.select(clone, ["select * from t"], "--allow-external-files")
    assert_same(rows, numbered(range(3, 12)))


@full
@pytest.mark.parametrize(
    ("policy", "top_level", "ending", "parts"),
    [
        ("classic", "json", ".parquet", 3),
        ("v2", "json", ".json", 1),
        ("v2", "parquet", ".parquet", 1),
    ],
)
def test_checkpoints_in_several_files(photic, spark, on_disk, policy, top_level, ending, parts):
    spark.sql(on_disk, create(f"'delta.checkpointPolicy' = '{policy}'"))
    with (
        spark.setting("spark.databricks.delta.checkpoint.partSize", "2"),
        spark.setting("spark.databricks.delta.checkpointV2.topLevelFileFormat", top_level),
    ):
        spark.sql(on_disk, "delete from {t} where id < 3")
    assert [file.suffix for file in logs.checkpoint_files(on_disk)] == [ending] * parts
    logs.keep_only_the_checkpoint(on_disk)
    rows = numbered(range(3, 12))
    assert_reads(photic, on_disk, rows, filters(rows))


@full
def test_in_commit_timestamps_decide_time_travel(photic, spark, on_disk):
    spark.sql(on_disk, create("'delta.enableInCommitTimestamps' = true", count=1))
    photic.write(on_disk, numbered([1]), "--mode=append")
    spark.sql(on_disk, "insert into {t} values (2, 2, 'row 2')")
    photic.write(on_disk, numbered([3]), "--mode=append")
    # As after a copy of the table, the files' own times mean nothing.
    for version in range(4):
        os.utime(logs.commit_file(on_disk, version), (0, 0))

    history = spark.sql(on_disk, "describe history {t}").sort_by("version")
    times = history["timestamp"].to_pylist()
    assert times == sorted(set(times)) and times[0].year > 1970
    for version, time in enumerate(times):
        clause = f"timestamp as of '{time.replace(tzinfo=None)}'"
        expected = numbered(range(version + 1))
        assert_same(photic.select(on_disk, [f"select * from t {clause}"])[0], expected)
        assert_same(spark.sql(on_disk, f"select * from {{t}} {clause}"), expected)


@full
def test_row_ids_are_unique_and_last(photic, spark, on_disk):
    def row_ids():
        return spark.sql(on_disk, "select id, _metadata.row_id from {t} order by id")["row_id"]

    spark.sql(on_disk, create("'delta.enableRowTracking' = true"))
    first = row_ids().to_pylist()
    photic.write(on_disk, numbered(range(12, 24)), "--mode=append")
    logs.keep_only_the_checkpoint(on_disk)
    spark.sql(on_disk, "insert into {t} values (24, 0, 'row 24')")
    last = row_ids().to_pylist()
    assert last[:12] == first
    assert len(set(last) - {None}) == 25


@full
def test_the_change_feed_shows_our_writes(photic, spark, on_disk):
    spark.sql(on_disk, create("'delta.enableChangeDataFeed' = true", count=3))
    photic.write(on_disk, numbered([3]), "--mode=append")
    photic.write(on_disk, numbered([4]), "--mode=overwrite", "--replace-where=part = 1")
    query = f"""select _commit_version, _change_type, id
        from table_changes_by_path('{on_disk.location}', 1) order by 1, 2, 3"""
    changes = [tuple(row.values()) for row in spark.sql(on_disk, query).to_pylist()]
    assert changes == [(1, "insert", 3), (2, "delete", 1), (2, "insert", 4)]


RULES = {
    "not null": ("text string not null", "", None, "text"),
    "varchar": ("text varchar(3)", "", "too long", "text"),
    "check": ("text string", "; alter table {t} add constraint tiny check (id < 0)", "a", "tiny"),
}


@full
@pytest.mark.parametrize("rule", RULES)
def test_a_row_that_breaks_a_rule_is_refused_by_name(photic, spark, on_disk, rule):
    column, more, text, name = RULES[rule]
    spark.sql(on_disk, f"create table {{t}} (id long, {column}) using delta{more}")
    before = set(on_disk.folder.rglob("*"))
    row = pa.table({"id": [1], "text": pa.array([text], pa.string())})
    with pytest.raises(Refusal, match=name):
        photic.write(on_disk, row, "--mode=append")
    assert set(on_disk.folder.rglob("*")) == before


@full
def test_a_merge_that_changed_no_row_has_no_changes(photic, spark, on_disk):
    merge = """merge into {t} t using (select 1 as id) s on t.id = s.id
        when matched and t.text <> concat('row ', s.id) then delete
        when not matched then insert (id) values (s.id)"""
    spark.sql(on_disk, create("'delta.enableChangeDataFeed' = true", count=6) + ";" + merge)
    commit = (on_disk.folder / "_delta_log" / f"{1:020}.json").read_text()
    assert '"remove"' in commit and '"cdc"' not in commit
    assert len(photic.select(on_disk, ["select * from table_changes('t', 1)"])[0]) == 0


@full
def test_spark_reads_a_table_after_our_set_not_null(photic, spark, on_disk):
    photic.write(on_disk, numbered(range(3)), "--property=delta.enableDeletionVectors=true")
    first = on_disk.folder / "_delta_log" / f"{0:020}.json"
    first.write_text(first.read_text().replace('"invariants",', ""))
    first.with_suffix(".crc").unlink()
    photic.sql(on_disk, "alter table t alter column id set not null")
    assert len(rows_of(spark, on_disk)) == 3


@full
def test_spark_alters_our_table_with_odd_names(photic, spark, deltalake, on_disk):
    rows = pa.table({"Order ID": [1, 2], "count(*)": [3, 4], "a=b c": ["x", "y"]})
    photic.write(on_disk, rows, "--partition-by=a=b c", "--property=delta.checkpointInterval=1")
    photic.write(on_disk, rows, "--mode=append")
    deltalake.append(on_disk, rows, ["a=b c"])
    spark.sql(on_disk, "alter table {t} add column more int")
    for reader, quote in [(spark, "`"), (photic, "`"), (deltalake, '"')]:
        query = "select sum(`count(*)`) n from t where `Order ID` = 2 and `a=b c` = 'y'"
        assert reader.select(on_disk, [query.replace("`", quote)])[0].to_pylist() == [{"n": 12}]


@full
def test_spark_skips_files_by_statistics_that_we_kept_only_as_a_struct(photic, spark, on_disk):
    properties = ["delta.checkpointInterval=1", "delta.checkpoint.writeStatsAsJson=false"]
    photic.write(on_disk, numbered([1]), *[f"--property={it}" for it in properties])
    photic.write(on_disk, numbered([2]), "--mode=append")
    logs.keep_only_the_checkpoint(on_disk)
    # A query that opened this file would fail.
    for file in on_disk.folder.glob("part-*.parquet"):
        if pq.read_table(file)["id"].to_pylist() == [1]:
            file.unlink()
    for reader in (spark, photic):
        assert len(reader.select(on_disk, ["select * from t where id = 2"])[0]) == 1
