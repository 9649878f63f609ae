"""A write's resident memory stays near its limit, whatever the shape of the rows."""

import subprocess
import sys

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from engines import TIMEOUT_SECONDS

pytestmark = [pytest.mark.full, pytest.mark.skipif(sys.platform != "linux", reason="reads RSS")]

LIMIT_MIB = 128

# A child's peak starts at its parent's size, so a small parent runs the command.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10)
"""


def peak_mib(command):
    measured = [sys.executable, "-c", MEASURE, *command]
    return int(subprocess.check_output(measured, timeout=TIMEOUT_SECONDS))


def test_wide_rows_are_written_and_ordered_within_the_limit(photic, on_disk, tmp_path):
    rows = pa.table({f"c{at}": pc.random(60_000, initializer=at) for at in range(400)})
    pq.write_table(rows, tmp_path / "wide.parquet")
    table = f"--table=t={on_disk.location}"
    idle = peak_mib(photic.command(on_disk, "sql", "select 1"))
    for arguments in [
        ("write", on_disk.location, str(tmp_path / "wide.parquet")),
        ("sql", table, "optimize t zorder by (c0, c1)"),
    ]:
        peak = peak_mib(photic.command(on_disk, *arguments, f"--memory-limit={LIMIT_MIB}MiB"))
        assert peak - idle < 1.75 * LIMIT_MIB, arguments
    [found] = photic.select(on_disk, ["select * from t"])
    assert found.sort_by("c0").equals(rows.sort_by("c0"))
