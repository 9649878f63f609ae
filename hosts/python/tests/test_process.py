"""Threads, signals and forks."""

import multiprocessing
import subprocess
import sys
import textwrap

import pytest

import photic
from helpers import rows

ENDLESS = "select sum(value % 2) from range(9e18::bigint)"
STREAM = "photic.sql('select * from range(9e18::bigint)')"


@pytest.mark.parametrize(
    "call",
    [
        f"photic.sql('{ENDLESS}')",
        "sum(1 for _ in pyarrow.RecordBatchReader.from_stream(stream))",
        "photic.write('t', stream)",
    ],
)
def test_ctrl_c_stops_a_call_that_has_let_other_threads_run(tmp_path, call):
    """The signal comes from a thread of Python's, so a call that kept the GIL would never end."""
    script = f"""
        import os, signal, threading, time
        import photic, pyarrow
        stream = {STREAM}
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            {call}
        except KeyboardInterrupt:
            print(pyarrow.table(photic.sql("select 42"))[0][0])
    """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    assert subprocess.check_output(command, cwd=tmp_path, text=True, timeout=120) == "42\n"
    assert not (tmp_path / "t" / "_delta_log").exists()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_table_works_after_a_fork(table):
    assert len(rows(table)) == 3
    child = multiprocessing.get_context("fork").Process(target=table.delete, args=["id = 1"])
    child.start()
    child.join(120)
    assert child.exitcode == 0
    assert len(rows(photic.Table(table.table_uri))) == 2


def test_deep_sql_needs_no_stack_of_the_callers(table):
    assert len(rows(table.scan(predicate=" or ".join(f"id + 1 = {n}" for n in range(1000))))) == 3
