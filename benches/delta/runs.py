"""Runs a job on either engine, in a process of its own so that its peak memory is known."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent


class Failure(Exception):
    """An engine failed, or gave a wrong answer."""


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mib: float
    rows: list[dict[str, Any]]
    # The lines of standard error.
    log: list[str]
    # Whatever else the contest measures, by name.
    figures: dict[str, float] = field(default_factory=dict)

    def expecting(self, rows: list[dict[str, Any]]) -> "Run":
        if self.rows != rows:
            raise Failure(f"got {self.rows}, not {rows}")
        return self


# For each job, its title, Photic's run, and deltalake's if it can do the job.
Results = Iterator[tuple[str, Run, Run | None]]


@dataclass(frozen=True)
class Engines:
    """How to reach both engines."""

    binary: Path
    python: Path
    runs: int
    environment: dict[str, str] = field(default_factory=dict)

    def photic(self, *arguments: str | Path) -> Run:
        """The time is that of the whole process."""
        return self._run([self.binary, *arguments])

    def photic_sql(self, table: str | Path, query: str, *flags: str) -> Run:
        return self.photic("sql", "--format=json", "-t", f"t={table}", *flags, query)

    def deltalake(self, *arguments: str | Path) -> Run:
        """The time is that of the job alone."""
        run = self._run([self.python, HERE / "peer.py", *arguments])
        return replace(run, seconds=json.loads(run.log[-1])["seconds"])

    def make_data(self, *arguments: str | Path) -> None:
        self._run([self.python, HERE / "make_data.py", *arguments])

    def at_its_best(self, *ways: Callable[[], Run]) -> Run:
        """Warms up with each way of doing a job, and returns the median run of the fastest."""
        fastest = min(ways, key=lambda way: way().seconds)
        runs = sorted((fastest() for _ in range(self.runs)), key=lambda run: run.seconds)
        return runs[len(runs) // 2]

    def _run(self, command: Sequence[str | Path]) -> Run:
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as log:
            environment = os.environ | self.environment
            started = time.perf_counter()
            process = subprocess.Popen(command, stdout=output, stderr=log, env=environment)
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - started
            process.returncode = os.waitstatus_to_exitcode(status)
            output.seek(0)
            log.seek(0)
            lines = log.read().strip().splitlines()
            if process.returncode != 0:
                raise Failure(" ".join(lines[-2:]) or f"exit status {process.returncode}")
            peak_mib = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
            return Run(seconds, peak_mib, [json.loads(line) for line in output], lines)
