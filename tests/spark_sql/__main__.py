"""Sets Photic's Spark dialect beside Spark itself."""

import argparse
import math
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import examples
import fuzzer
from cases import ERROR, REFUSAL, Case, has_failed
from oracle import Oracle

ROOT = Path(__file__).resolve().parents[2]
ANSWERS = ROOT / "sql/tests/spark_answers/answers.txt"
SEPARATOR = "  =>  "
ZONE = "America/Los_Angeles"

# The values of these change from run to run, so only their types are compared.
UNSTEADY = re.compile(r"\b(rand\w*|uuid|uniform|shuffle|now|cur\w+|localtimestamp|aes_encrypt)\b|_timestamp\(\)", re.I)


def recorded() -> list[str]:
    return ANSWERS.read_text(encoding="utf-8").splitlines()


def is_case(line: str) -> bool:
    return bool(line) and not line.startswith("#")


def record(oracle: Oracle) -> None:
    def answered(sql: str) -> str:
        outcomes = (oracle.outcome(Case(sql, is_ansi, ZONE)) for is_ansi in (True, False))
        return SEPARATOR.join([sql, *dict.fromkeys(ERROR if has_failed(it) else it for it in outcomes)])

    lines = [answered(line.split(SEPARATOR)[0]) if is_case(line) else line for line in recorded()]
    ANSWERS.write_text("\n".join(lines) + "\n", encoding="utf-8")


def are_close(ours: str, theirs: str) -> bool:
    """Floats may differ in their last digits, as those of two Javas do."""
    own, other = (re.split(r"(\d+\.\d{10,})", it) for it in (ours, theirs))
    numbers = zip(own[1::2], other[1::2], strict=False)
    is_float = "double" in theirs and "decimal" not in theirs
    return is_float and own[::2] == other[::2] and all(math.isclose(float(a), float(b), rel_tol=1e-14) for a, b in numbers)


def verdict(case: Case, ours: str, theirs: str) -> str:
    if ours == "panic":
        return "wrong"
    if has_failed(theirs):
        taken = "taken, though Spark refuses it" if theirs.startswith(REFUSAL) else "wrong"
        return "fails in both" if has_failed(ours) else taken
    if has_failed(ours):
        return "refused" if ours.startswith(REFUSAL) else "fails in Photic alone"
    if UNSTEADY.search(case.sql):
        ours, theirs = ours.split()[0], theirs.split()[0]
    return "same" if ours == theirs or are_close(ours, theirs) else "wrong"


def compare(oracle: Oracle, cases: list[Case]) -> bool:
    lines = "".join(f"{case}\n" for case in cases)
    run = subprocess.run([ROOT / "target/debug/examples/evaluate"], input=lines, stdout=subprocess.PIPE, encoding="utf-8", check=True)
    counts: Counter[str] = Counter()
    for case, ours in zip(cases, run.stdout.split("\n")[:-1], strict=True):
        theirs = oracle.outcome(case)
        counts[found := verdict(case, ours, theirs)] += 1
        if found not in ("same", "fails in both"):
            print(f"{found}: {case}\n    Spark:  {theirs}\n    Photic: {ours}")
    print(f"Of {len(cases)}:", "; ".join(f"{count} {kind}" for kind, count in counts.most_common()))
    return counts["wrong"] == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/spark_sql/run", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("record", help=f"write Spark's answers into {ANSWERS.name}")
    commands.add_parser("examples", help="compare the expressions in Spark's own examples")
    fuzz = commands.add_parser("fuzz", help="compare random expressions")
    fuzz.add_argument("count", type=int)
    fuzz.add_argument("--seed", type=int, default=0, help="that of the first case")
    options, oracle = parser.parse_args(), Oracle(ROOT / "target/spark_sql")
    if options.command == "record":
        record(oracle)
        return 0
    shown = map(examples.expression, examples.statements(oracle.descriptions()))
    cases = [case for case in map(Case, shown) if not has_failed(oracle.outcome(case))]
    if options.command == "fuzz":
        own = [line.split(SEPARATOR)[0] for line in recorded() if is_case(line)]
        cases = list(fuzzer.cases([case.sql for case in cases] + own, options.count, options.seed))
    return 0 if compare(oracle, cases) else 1


if __name__ == "__main__":
    sys.exit(main())
