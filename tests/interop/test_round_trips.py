"""Each peer reads what Photic writes, and Photic reads what each peer writes."""

import os

import pyarrow as pa
import pyarrow.compute as pc
import pytest

import logs
import samples
from answers import assert_reads, filters
from engines import Spark
from samples import numbered

full = pytest.mark.full

QUICK = ["photic to deltalake", "deltalake to photic"]
SLOW = ["photic to spark", "spark to photic"]

each_way = pytest.mark.parametrize(
    "pair", [*QUICK, *(pytest.param(way, marks=full) for way in SLOW)], indirect=True
)


@pytest.fixture
def pair(request):
    return [request.getfixturevalue(name) for name in request.param.split(" to ")]


@pytest.mark.parametrize("pair", ["photic to photic", *QUICK, *SLOW], indirect=True)
def test_every_type(pair, on_disk):
    writer, reader = pair
    batches = samples.every_type()
    rows = pa.concat_tables(batches)
    writer.create(on_disk, batches)
    logs.keep_only_the_checkpoint(on_disk)
    # Spark takes up to a second a query, so here it gets a few, and the rest in the next test.
    assert_reads(reader, on_disk, rows, filters(rows)[:: 37 if isinstance(reader, Spark) else 1])


@full
def test_spark_skips_no_file_of_ours_wrongly(photic, spark, on_disk):
    batches = samples.every_type()
    rows = pa.concat_tables(batches)
    photic.create(on_disk, batches)
    assert_reads(spark, on_disk, rows, filters(rows, ["=", ">"]))


@each_way
def test_awkward_partition_values(pair, on_disk):
    writer, reader = pair
    rows = samples.awkward_strings()
    # Delta cannot tell an empty partition value from a null one, so Photic refuses to write it.
    rows = rows.set_column(1, "p", pc.if_else(pc.equal(rows["p"], ""), None, rows["p"]))
    writer.create(on_disk, [rows.slice(0, 10), rows.slice(10)], partition_by=["p"])
    assert_reads(reader, on_disk, rows)
    logs.keep_only_the_checkpoint(on_disk)
    assert_reads(reader, on_disk, rows, filters(rows, ["="]))


@each_way
def test_partition_values_of_every_type(pair, on_disk):
    writer, reader = pair
    rows = samples.typed_partitions()
    writer.create(on_disk, samples.split(rows, 3), partition_by=rows.column_names[1:])
    assert_reads(reader, on_disk, rows)
    logs.keep_only_the_checkpoint(on_disk)
    assert_reads(reader, on_disk, rows, filters(rows, ["=", ">"]))


@pytest.mark.parametrize("pair", QUICK, indirect=True)
def test_awkward_partition_values_on_s3(pair, on_s3):
    writer, reader = pair
    rows = samples.awkward_strings().filter(pc.field("p") != "")
    writer.create(on_s3, [rows.slice(0, 10), rows.slice(10)], partition_by=["p"])
    assert_reads(reader, on_s3, rows, filters(rows, ["="]))


@pytest.mark.parametrize("peer", ["deltalake", pytest.param("spark", marks=full)])
def test_overwrites_and_new_columns(request, photic, on_disk, peer):
    """The peer's files have awkward paths, which each remove must repeat exactly."""
    peer = request.getfixturevalue(peer)
    rows = samples.awkward_strings().filter(pc.field("p") != "")
    peer.create(on_disk, [rows], partition_by=["p"])

    first = rows.slice(0, 1)
    photic.write(on_disk, first, "--mode=overwrite", "--replace-where=id < 12")
    assert_reads(peer, on_disk, pa.concat_tables([first, rows.slice(12)]))

    photic.write(on_disk, first, "--mode=overwrite")
    assert_reads(peer, on_disk, first)

    wider = rows.slice(1, 1).append_column("at", pa.array(samples.TIMES[:1]))
    photic.write(on_disk, wider, "--mode=append", "--merge-schema")
    both = pa.concat_tables([first, wider], promote_options="default")
    assert_reads(peer, on_disk, both, filters(both))


def test_taking_turns_with_deltalake(photic, deltalake, table):
    """Each builds on the other's commits and checkpoints, and no batch id is forgotten."""
    once = ["--mode=append", "--app-id=loader", "--batch-id=7"]
    photic.write(table, numbered([0]), "--property=delta.checkpointInterval=3", *once)
    for row in range(1, 9, 2):
        deltalake.append(table, numbered([row]))
        photic.write(table, numbered([row + 1]), "--mode=append")
    deltalake.open(table).delete("id = 1")
    deltalake.open(table).optimize.compact()
    deltalake.open(table).create_checkpoint()
    photic.write(table, numbered([0]), *once)

    for reader in (photic, deltalake):
        assert_reads(reader, table, numbered([0, *range(2, 9)]))
    [before] = photic.select(table, ["select id from t version as of 2 order by id"])
    assert before["id"].to_pylist() == [0, 1, 2]


def test_deltalake_reads_what_sql_writes(photic, deltalake, on_disk):
    script = f"""
        create table u (id bigint, part int, text string) partitioned by (part)
            location '{on_disk.location}';
        insert into u values (1, 1, 'row 1'), (2, 2, 'row 2');
        insert into u select id + 3, part, concat('row ', id + 3) from u"""
    photic.run(photic.command(on_disk, "sql"), script)
    assert_reads(deltalake, on_disk, numbered([1, 2, 4, 5]))


@pytest.mark.parametrize("peer", ["deltalake", pytest.param("spark", marks=full)])
def test_a_log_that_photic_cleaned_up(request, photic, on_disk, peer):
    photic.write(on_disk, numbered([0]), "--property=delta.checkpointInterval=2")
    for row in range(1, 4):
        photic.write(on_disk, numbered([row]), "--mode=append")
    for file in logs.commit_file(on_disk, 0).parent.iterdir():
        os.utime(file, (0, 0))
    photic.write(on_disk, numbered([4]), "--mode=append")

    assert [logs.commit_file(on_disk, at).exists() for at in range(3)] == [False, False, True]
    assert_reads(request.getfixturevalue(peer), on_disk, numbered(range(5)))


def test_history_is_the_same_in_deltalake(photic, deltalake, on_disk):
    photic.write(on_disk, numbered([0]))
    deltalake.append(on_disk, numbered([1]))
    photic.write(on_disk, numbered([2]), "--mode=overwrite")

    theirs = list(deltalake.open(on_disk).history())
    modes = [entry["operationParameters"].get("mode") for entry in theirs]
    assert modes[:2] == ["Overwrite", "Append"]
    [ours] = photic.select(on_disk, ["describe history t"])
    for name in ("version", "operation"):
        assert ours[name].to_pylist() == [entry[name] for entry in theirs]
