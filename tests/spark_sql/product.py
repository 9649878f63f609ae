"""Photic's outcomes, from a debug build. `PHOTIC_BINARY` may name another command."""

import json
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from cases import ERROR, PANIC, Case

BUILT = Path(__file__).resolve().parents[2] / "target/debug"
COMMAND = os.environ.get("PHOTIC_BINARY", str(BUILT / "photic"))
PANIC_STATUS = 101


def outcomes(expressions: list[Case]) -> list[str]:
    lines = "".join(f"{case}\n" for case in expressions)
    run = subprocess.run(
        [BUILT / "examples/evaluate"],
        input=lines,
        stdout=subprocess.PIPE,
        encoding="utf-8",
        check=True,
    )
    return run.stdout.split("\n")[:-1]


def rows(query: str, views: Sequence[str]) -> str:
    command = [COMMAND, "sql", "--dialect", "spark", "--format", "json"]
    run = subprocess.run(
        command,
        input=";\n".join([*views, query]),
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    if run.returncode != 0:
        return PANIC if run.returncode == PANIC_STATUS else f"{ERROR} {run.stderr.strip()}"
    return "\n".join(sorted(str(*json.loads(line).values()) for line in run.stdout.splitlines()))
