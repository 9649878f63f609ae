"""Sixteen processes write to one table at once, on disk and in each cloud."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from deltalake.exceptions import CommitFailedError

from answers import assert_reads
from engines import TIMEOUT_SECONDS
from samples import numbered

WRITERS = 16
LOST_TO_A_CONFLICT = 3

rounds = pytest.mark.parametrize("rounds", [2, pytest.param(10, marks=pytest.mark.full)])


def race(write):
    """The results of `write(writer)`, called for all writers at once."""
    start = Barrier(WRITERS)

    def run(writer):
        start.wait()
        return write(writer)

    with ThreadPoolExecutor(WRITERS) as threads:
        return list(threads.map(run, range(WRITERS)))


@pytest.fixture
def table(anywhere):
    return anywhere


@pytest.fixture
def assert_holds(photic, deltalake, table):
    def check(ids, version):
        assert deltalake.open(table).version() == version
        for reader in (photic, deltalake):
            assert_reads(reader, table, numbered(ids))

    return check


@rounds
def test_racing_appends_all_land(photic, table, assert_holds, rounds):
    def append(writer):
        for row in range(writer * rounds, (writer + 1) * rounds):
            photic.write(table, numbered([row]), "--mode=append")

    photic.write(table, numbered([-1]))
    race(append)
    assert_holds(range(-1, WRITERS * rounds), version=WRITERS * rounds)


def test_racing_appends_to_a_missing_table_all_land(photic, table, assert_holds):
    race(lambda writer: photic.write(table, numbered([writer]), "--mode=append"))
    assert_holds(range(WRITERS), version=WRITERS - 1)


@rounds
def test_a_raced_batch_lands_once(photic, deltalake, table, assert_holds, rounds):
    def append(_):
        for batch in range(rounds):
            flags = ["--mode=append", "--app-id=loader", f"--batch-id={batch}"]
            photic.write(table, numbered([batch]), *flags)

    photic.write(table, numbered([-1]))
    race(append)
    assert_holds(range(-1, rounds), version=rounds)
    assert deltalake.open(table).transaction_version("loader") == rounds - 1


def test_no_commit_is_lost_in_a_race_with_deltalake(photic, deltalake, table, assert_holds):
    if table.location.startswith(("az:", "gs:")):
        pytest.skip("deltalake needs listings that start at a name, which these emulators lack")

    def append(writer):
        """Returns the rows that were acknowledged. Only deltalake may give up."""
        landed = []
        for row in range(writer * 3, writer * 3 + 3):
            try:
                if writer % 2:
                    deltalake.append(table, numbered([row]))
                else:
                    photic.write(table, numbered([row]), "--mode=append")
            except CommitFailedError:
                continue
            landed.append(row)
        return landed

    photic.write(table, numbered([-1]))
    landed = [row for rows in race(append) for row in rows]
    assert_holds([-1, *landed], version=len(landed))


def test_racing_overwrites_leave_the_rows_of_one(photic, deltalake, table):
    def overwrite(writer):
        command = photic.write_command(table, numbered([writer]), "--mode=overwrite")
        return subprocess.run(command, timeout=TIMEOUT_SECONDS, check=False).returncode

    photic.write(table, numbered([-1]))
    statuses = race(overwrite)
    assert set(statuses) <= {0, LOST_TO_A_CONFLICT}

    winners = [[writer] for writer, status in enumerate(statuses) if status == 0]
    assert deltalake.open(table).version() == len(winners) > 0
    queries = [f"select id from t version as of {at + 1}" for at in range(len(winners))]
    assert sorted(rows["id"].to_pylist() for rows in photic.select(table, queries)) == winners


@rounds
@pytest.mark.parametrize("vectors", ["false", "true"])
def test_racing_increments_all_land(photic, deltalake, table, rounds, vectors):
    statements = [
        "update t set part = part + 1 where id = 0",
        """merge into t using (select 0 as id) s on t.id = s.id
            when matched then update set part = part + 1""",
    ]

    def status(statement):
        command = photic.command(table, "sql", "-t", f"t={table.location}", statement)
        return subprocess.run(command, timeout=TIMEOUT_SECONDS, check=False).returncode

    def work(writer):
        """One writer compacts and one appends, while the others add one to the same row."""
        others = {0: "optimize t", 1: "insert into t values (9, 0, 'more')"}
        statuses = [status(others.get(writer, statements[writer % 2])) for _ in range(rounds)]
        assert set(statuses) == {0}

    photic.write(table, numbered(range(3)), f"--property=delta.enableDeletionVectors={vectors}")
    race(work)
    query = "select sum(part) filter (where id = 0) as part, count(*) as n from t"
    for reader in (photic, deltalake):
        [answer] = reader.select(table, [query])
        assert answer.to_pylist() == [{"part": (WRITERS - 2) * rounds, "n": 3 + rounds}]


@rounds
@pytest.mark.parametrize("layout", ["", "--partition-by=part"])
def test_changes_to_other_rows_of_one_file_all_land(photic, on_disk, rounds, layout):
    def work(writer):
        for row in range(writer * rounds, (writer + 1) * rounds):
            change = "update t set text = concat(text, '!')" if row % 2 else "delete from t"
            photic.sql(on_disk, f"{change} where id = {row}" + "; optimize t" * (row % 7 == 0))

    count, vectors = WRITERS * rounds, "--property=delta.enableDeletionVectors=true"
    photic.write(on_disk, numbered(range(count + 9)), vectors, *layout.split())
    race(work)
    [rows] = photic.select(on_disk, ["select id, text like '%!' and text not like '%!!' from t"])
    changed = [(row, True) for row in range(1, count, 2)]
    untouched = [(row, False) for row in range(count, count + 9)]
    assert sorted(zip(*rows.to_pydict().values(), strict=True)) == changed + untouched
