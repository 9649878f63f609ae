"""A writer is stopped at each step in turn.

Every time, the table must be readable, with all of the batch or none, and a retry must leave the
batch there once. The commit is one that also writes a checkpoint.
"""

import itertools
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pytest

import s3
from answers import assert_reads
from engines import TIMEOUT_SECONDS, Deltalake, Photic, Table
from samples import numbered

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs LD_PRELOAD and /proc")

OLD, NEW = numbered([0, 1]), numbered([3, 4])


@dataclass
class Change:
    """A batch to write to a table of the `OLD` rows."""

    photic: Photic
    deltalake: Deltalake
    mode: str

    def prepare(self, table):
        every_commit = "--property=delta.checkpointInterval=1"
        self.photic.write(table, OLD, "--partition-by=part", every_commit)

    def command(self, table):
        batch = ["--app-id=loader", "--batch-id=1"]
        return self.photic.write_command(table, NEW, f"--mode={self.mode}", *batch)

    def check_and_retry(self, table):
        """Returns whether the first try had landed."""
        changed = pa.concat_tables([OLD, NEW]) if self.mode == "append" else NEW
        has_landed = self.deltalake.open(table).version() == 1
        for reader in (self.photic, self.deltalake):
            assert_reads(reader, table, changed if has_landed else OLD)

        self.photic.run(self.command(table))
        assert self.deltalake.open(table).version() == 1
        assert_reads(self.photic, table, changed)
        return has_landed


@pytest.fixture(params=["append", pytest.param("overwrite", marks=pytest.mark.full)])
def change(request, photic, deltalake):
    return Change(photic, deltalake, request.param)


@pytest.fixture(scope="module")
def faults(tmp_path_factory):
    library = tmp_path_factory.mktemp("faults") / "faults.so"
    source = Path(__file__).with_name("faults.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-Wall", "-o", library, source, "-ldl"], check=True)
    return library


def run(command, **environment):
    options = {"capture_output": True, "text": True, "timeout": TIMEOUT_SECONDS}
    return subprocess.run(command, env=os.environ | environment, check=False, **options)


def assert_reported_truly(writer, has_landed):
    if writer.returncode == 0:
        assert has_landed
    else:
        assert writer.returncode == 1, writer.stderr
        assert "No space left on device" in writer.stderr


@on_linux
@pytest.mark.parametrize("fault", ["kill", "full"])
def test_a_fault_at_each_step_on_disk(change, faults, fault, on_disk, tmp_path):
    change.prepare(on_disk)
    outcomes = set()
    for step in itertools.count(1):
        table = Table(str(shutil.copytree(on_disk.folder, tmp_path / f"step-{step}")))
        plan = {"FAULT": fault, "FAULT_STEP": str(step), "FAULT_FOLDER": table.location}
        writer = run(change.command(table), LD_PRELOAD=str(faults), **plan)
        if "fault\n" not in writer.stderr:
            assert writer.returncode == 0, writer.stderr
            break
        has_landed = change.check_and_retry(table)
        outcomes.add(has_landed)
        if fault == "kill":
            assert writer.returncode == -signal.SIGKILL
        else:
            assert_reported_truly(writer, has_landed)
    assert outcomes == {False, True}


@on_linux
@pytest.mark.full
def test_a_real_disk_that_fills(change, on_disk, tmp_path):
    """The disk is a tmpfs that only the writer sees, with one more free page each time."""
    private = ["unshare", "--map-root-user", "--mount"]
    disk = tmp_path / "disk"
    disk.mkdir()
    if not shutil.which("unshare") or run([*private, "mount", "-ttmpfs", "none", disk]).returncode:
        pytest.skip("this user may not mount a tmpfs")
    script = """
        mount -t tmpfs -o size=1m none "$DISK" && cp -a "$BEFORE" "$DISK/table" || exit 9
        free=$(df --block-size=1 --output=avail "$DISK" | tail -1)
        head --bytes=$((free - PAGES * $(getconf PAGESIZE))) /dev/zero >"$DISK/ballast"
        "$@"; status=$?
        cp -a "$DISK/table" "$AFTER" && exit $status
    """
    change.prepare(on_disk)
    command = [*private, "sh", "-c", script, "sh", *change.command(Table(f"{disk}/table"))]
    outcomes = set()
    for pages in range(16):
        table = Table(str(tmp_path / f"pages-{pages}"))
        places = {"DISK": str(disk), "BEFORE": on_disk.location, "AFTER": table.location}
        writer = run(command, PAGES=str(pages), **places)
        has_landed = change.check_and_retry(table)
        outcomes.add(has_landed)
        assert_reported_truly(writer, has_landed)
    assert outcomes == {False, True}


class Trap:
    """Lets the server do the `step`th request that changes it, and withholds the answer."""

    def __init__(self, step, is_fatal):
        self.step, self.is_fatal = step, is_fatal
        self.steps = itertools.count(1)
        self.has_sprung = False

    def run(self, cloud, change, table):
        with s3.proxy(cloud.port, self.gate) as port:
            command = change.command(replace(table, options=cloud.options_at(port)))
            self.writer = subprocess.Popen(command)
            return self.writer.wait(TIMEOUT_SECONDS)

    def gate(self, request):
        request.forward()
        if request.method in ("GET", "HEAD") or next(self.steps) != self.step:
            return True
        self.has_sprung = True
        if self.is_fatal:
            self.writer.kill()
        return False


@pytest.mark.parametrize("is_fatal", [True, False], ids=["kill", "lost answer"])
def test_a_fault_at_each_step_in_a_cloud(change, is_fatal, cloud):
    outcomes = set()
    for step in itertools.count(1):
        table = cloud.new_table()
        change.prepare(table)
        trap = Trap(step, is_fatal)
        status = trap.run(cloud, change, table)
        assert status == (-signal.SIGKILL if trap.has_sprung and is_fatal else 0)
        if not trap.has_sprung:
            break
        outcomes.add(change.check_and_retry(table))
    assert outcomes == ({False, True} if is_fatal else {True})
