"""The medallion example is killed again and again, and still ends with the batch query's rows."""

import os
import random
import signal
import subprocess
import time
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest
from deltalake import write_deltalake

from engines import TIMEOUT_SECONDS, Refusal, Table

EXAMPLE = Path(__file__).parents[2] / "examples" / "medallion" / "run"

EVENTS = """read_json('{}/events/*.jsonl',
    columns = {{id: 'bigint', revision: 'bigint', shop: 'text', amount: 'text'}})"""
SILVER = """select distinct on (id) id, revision, lower(trim(shop)), try_cast(trim(amount) as decimal(10, 2))
    from {} where id is not null order by id, revision desc"""
GOLD = (
    "select shop, count(*), sum(coalesce(amount, 0)) from ({}) t(id, r, shop, amount) group by shop"
)


class Example:
    def __init__(self, binary, folder):
        self.binary, self.folder = binary, folder

    def start(self, hop, first, last):
        settings = {"BINARY": self.binary, "FIRST_FILE": first, "EVENT_FILES": last}
        environment = os.environ | {f"PHOTIC_{name}": str(it) for name, it in settings.items()}
        return subprocess.Popen(
            [EXAMPLE, self.folder, hop], env=environment, stderr=subprocess.PIPE, process_group=0
        )

    def finish(self, hop, first, last):
        """Returns how long it took."""
        started, process = time.monotonic(), self.start(hop, first, last)
        errors = process.communicate(timeout=TIMEOUT_SECONDS)[1]
        assert process.returncode == 0, errors.decode()
        return time.monotonic() - started

    def kill(self, hop, first, last, after):
        """Returns whether it was still running."""
        process = self.start(hop, first, last)
        try:
            process.wait(after)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
        errors = process.communicate()[1]
        assert process.returncode in (0, -signal.SIGKILL), errors.decode()
        return process.returncode != 0


def rows(table):
    return sorted((tuple(row.values()) for row in table.to_pylist()), key=repr)


@pytest.mark.parametrize("kills", [8, pytest.param(100, marks=pytest.mark.full)])
def test_each_hop_is_exactly_once_however_it_is_killed(photic, deltalake, tmp_path, kills):
    example, moments, most = Example(photic.binary, tmp_path), random.Random(1), 3 * kills
    hops = ["bronze", "silver", "gold"]
    example.finish("events", 1, most)
    spans = {hop: example.finish(hop, 1, 1) for hop in hops}

    # Each round brings a new file, so that each hop has work to be killed in.
    killed, last = dict.fromkeys(hops, 0), 1
    while min(killed.values()) < kills:
        last += 1
        assert last <= most, f"the hops keep ending before they are killed: {killed}"
        for hop in hops:
            was_killed = example.kill(hop, last, last, moments.uniform(0, spans[hop]))
            killed[hop] += was_killed
            # A backlog makes the moments fall in later micro-batches too.
            if hop == "bronze" or moments.random() < 0.3:
                spans[hop] = max(0.8 * spans[hop], example.finish(hop, last, last))
    for hop in hops:
        example.finish(hop, last, last)

    for unused in range(last + 1, most + 1):
        (tmp_path / "events" / f"{unused}.jsonl").unlink()
    events = EVENTS.format(tmp_path)
    silver = SILVER.format(events)
    for hop, query in zip(hops, [f"from {events}", silver, GOLD.format(silver)], strict=True):
        expected = sorted(duckdb.sql(query).fetchall(), key=repr)
        for reader in (photic, deltalake):
            [found] = reader.select(Table(str(tmp_path / hop)), ["select * from t"])
            assert rows(found) == expected, hop


def test_a_stream_follows_another_engine_and_outlives_its_checkpoint(photic, deltalake, table):
    target = Table(f"{table.location}-copy", table.options)
    command = photic.command(
        table, "stream", table.location, target.location, "--app-id=a", "--once"
    )
    for value in range(3):
        deltalake.append(table, pa.table({"n": [value]}))
        deltalake.open(table).optimize.compact()
        photic.run(command)
        deltalake.open(target).create_checkpoint()
    assert rows(deltalake.select(target, ["select * from t"])[0]) == [(0,), (1,), (2,)]


@pytest.mark.parametrize("engine", ["deltalake", pytest.param("spark", marks=pytest.mark.full)])
def test_another_engines_restore_rewinds_and_its_overwrite_stops(
    photic, deltalake, on_disk, engine, request
):
    target = Table(f"{on_disk.location}-copy")
    spark = request.getfixturevalue("spark") if engine == "spark" else None
    command = photic.command(
        on_disk, "stream", on_disk.location, target.location, "--app-id=a", "--once"
    )

    def stream(value, *flags):
        deltalake.append(on_disk, pa.table({"n": [value]}))
        photic.run([*command, *flags])
        return [n for (n,) in rows(deltalake.select(target, ["select * from t"])[0])]

    stream(1)
    stream(2)
    if spark:
        spark.sql(target, "restore {t} to version as of 0")
    else:
        deltalake.open(target).restore(0)
    assert stream(3) == [1, 2, 3]

    if spark:
        spark.sql(target, "insert overwrite {t} values (0)")
    else:
        write_deltalake(target.location, pa.table({"n": [0]}), mode="overwrite")
    with pytest.raises(Refusal, match="overwrote"):
        stream(4)
    assert stream(5, "--allow-target-overwrites") == [0, 4, 5]

    if spark:
        spark.sql(target, "delete from {t}")
    else:
        deltalake.open(target).delete()
    with pytest.raises(Refusal, match="emptied"):
        stream(6)
