"""Runs one query on one engine, in a process of its own so that its peak memory is known."""

import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from suites import Query, Suite

HERE = Path(__file__).resolve().parent

PHOTIC = "photic"
BASELINE = "photic-datafusion"
ORACLE = "duckdb"
PEERS = (ORACLE, "polars", "datafusion")
ENGINES = (PHOTIC, *PEERS, BASELINE)

# A peer that takes this many times as long as another cannot be the fastest, so it is not timed.
FAR = 3
FAR_BEHIND = f"over {FAR} times behind another peer"


class Failure(Exception):
    """An engine failed, or gave a wrong answer."""


@dataclass(frozen=True)
class Timing:
    """The median run, and the process's peak resident memory."""

    milliseconds: float
    peak_mib: float


@dataclass(frozen=True)
class Engines:
    """How to reach every engine."""

    python: Path
    binary: Path
    threads: int
    runs: int
    memory_limit: str | None
    # The peers read the same texts, and they sort NULLs and quote names as this dialect does.
    dialect: str = "datafusion"

    def answer(
        self, engine: str, suite: Suite, query: Query, file: Path, most_seconds: float | None
    ) -> float:
        """Writes the engine's answer to `file` as an Arrow stream. Gives the milliseconds taken."""
        command = [*self._command(engine, suite, query, self.threads), "-o", file]
        if engine not in PEERS:
            command += self._limit()
        if engine not in PEERS:
            command += ["--format", "arrow", "--stats"]
        log, _ = _run(command, query.sql, most_seconds)
        if engine == PHOTIC and (fallbacks := json.loads(log[-1])["fallbacks"]):
            raise Failure(f"{fallbacks} fallbacks")
        return _milliseconds(log)[0]

    def compare(self, engine: str, query: Query, actual: Path, expected: Path) -> None:
        """Raises unless `actual` agrees with the oracle, and with the published answer if any."""
        job = {
            "actual": str(actual),
            "expected": str(expected),
            "order": query.order(),
            "published": query.published,
            "strict": engine == PHOTIC,
        }
        _run([self.python, HERE / "compare.py"], json.dumps(job))

    def time(self, engine: str, suite: Suite, query: Query, threads: int) -> Timing:
        """Times the query from its text to its last Arrow batch, after one warm-up."""
        command = [*self._command(engine, suite, query, threads), *self._limit()]
        if engine not in PEERS:
            command += ["--format", "none", "--stats"]
        log, peak_mib = _run(command, ";\n".join([query.sql] * (1 + self.runs)))
        return Timing(statistics.median(_milliseconds(log)[1:]), peak_mib)

    def describe(self) -> str:
        """The machine, the method and the peers' versions."""
        pins = dict(pin.split("==") for pin in (HERE / "requirements.txt").read_text().split())
        versions = ", ".join(f"{peer} {pins[peer]}" for peer in PEERS)
        limit = f", a limit of {self.memory_limit}" if self.memory_limit else ""
        return (
            f"{_processor()}, {self.threads} threads{limit}; {versions}. "
            f"Each time is the median of {self.runs} runs after a warm-up, in milliseconds."
        )

    def _limit(self) -> list[str]:
        return ["--memory-limit", self.memory_limit] if self.memory_limit else []

    def _command(self, engine: str, suite: Suite, query: Query, threads: int) -> list[str | Path]:
        command: list[str | Path] = [self.python, HERE / "peers.py", engine]
        if engine not in PEERS:
            command = [self.binary, "sql", "--engine", engine.removeprefix("photic-")]
            command = ["env", f"PHOTIC_DIALECT={self.dialect}", *command]
        command += ["--threads", str(threads)]
        for table in suite.tables_of(query):
            command += ["-t", f"{table}={suite.folder / table}"]
        return command


def _milliseconds(log: list[str]) -> list[float]:
    return [json.loads(line)["elapsed_ms"] for line in log if line.startswith("{")]


def _run(
    command: Sequence[str | Path], stdin: str, most_seconds: float | None = None
) -> tuple[list[str], float]:
    """The lines of the command's standard error, and its peak memory in MiB."""
    with tempfile.TemporaryFile("w+") as source, tempfile.TemporaryFile("w+") as log:
        source.write(stdin)
        source.seek(0)
        process = subprocess.Popen(command, stdin=source, stderr=log)
        timer = threading.Timer(most_seconds or threading.TIMEOUT_MAX, process.kill)
        timer.daemon = True
        timer.start()
        _, status, usage = os.wait4(process.pid, 0)
        is_late = timer.finished.is_set()
        timer.cancel()
        process.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        lines = log.read().strip().splitlines()
    if is_late:
        raise Failure(FAR_BEHIND)
    if process.returncode != 0:
        raise Failure(" ".join(lines[-2:]) or f"exit status {process.returncode}")
    return lines, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(models, platform.machine())
