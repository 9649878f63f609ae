"""Sets Photic's Spark dialect beside Spark itself."""

import argparse
import math
import re
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import examples
import fuzzer
import product
import tpcds
from cases import ERROR, PANIC, REFUSAL, Case, has_failed
from oracle import Oracle

ROOT = Path(__file__).resolve().parents[2]
ANSWERS = ROOT / "sql/tests/spark_answers/answers.txt"
SCRIPTS = [ROOT / f"hosts/datafusion/tests/sql/spark/{it}.slt" for it in ("queries", "aggregates")]
SEPARATOR = "  =>  "
ZONE = "America/Los_Angeles"

# The values of these change from run to run, so only their types are compared.
UNSTEADY = re.compile(
    r"\b(rand\w*|uuid|uniform|shuffle|now|cur\w+|localtimestamp|aes_encrypt)\b|_timestamp\(\)",
    re.IGNORECASE,
)


def recorded() -> list[str]:
    return ANSWERS.read_text(encoding="utf-8").splitlines()


def is_case(line: str) -> bool:
    return bool(line) and not line.startswith("#")


def record(oracle: Oracle) -> None:
    def answered(sql: str) -> str:
        outcomes = (oracle.outcome(Case(sql, is_ansi, ZONE)) for is_ansi in (True, False))
        return SEPARATOR.join(
            [sql, *dict.fromkeys(ERROR if has_failed(it) else it for it in outcomes)]
        )

    lines = [answered(line.split(SEPARATOR)[0]) if is_case(line) else line for line in recorded()]
    ANSWERS.write_text("\n".join(lines) + "\n", encoding="utf-8")


def are_close(ours: str, theirs: str) -> bool:
    """Floats may differ in their last digits, as those of two Javas do."""
    own, other = (re.split(r"(\d+\.\d+)", it) for it in (ours, theirs))
    numbers = zip(own[1::2], other[1::2], strict=False)
    is_float = "double" in theirs and "decimal" not in theirs
    return (
        is_float
        and own[::2] == other[::2]
        and all(math.isclose(float(a), float(b), rel_tol=1e-14) for a, b in numbers)
    )


def verdict(case: Case, ours: str, theirs: str) -> str:
    if ours == PANIC:
        return "wrong"
    if has_failed(theirs):
        taken = "taken, though Spark refuses it" if theirs.startswith(REFUSAL) else "wrong"
        return "fails in both" if has_failed(ours) else taken
    if has_failed(ours):
        return "refused" if ours.startswith(REFUSAL) else "fails in Photic alone"
    if UNSTEADY.search(case.sql):
        ours, theirs = (re.split(r"[ {]", it)[0] for it in (ours, theirs))
    return "same" if ours == theirs or are_close(ours, theirs) else "wrong"


def report(compared: Iterable[tuple[Case, str, str]]) -> int:
    """Each item has a case, our outcome and Spark's. Gives the exit status."""
    counts: Counter[str] = Counter()
    for case, ours, theirs in compared:
        counts[found := verdict(case, ours, theirs)] += 1
        if found not in ("same", "fails in both"):
            print(f"{found}: {case}\n    Spark:  {theirs!r}\n    Photic: {ours!r}")
    print(f"Of {counts.total()}:", "; ".join(f"{count} {it}" for it, count in counts.most_common()))
    return int(counts["wrong"] > 0)


def compare_queries(oracle: Oracle, queries: list[str], views: list[str]) -> int:
    """Those that Spark cannot run are left out."""
    asked = [(case, *oracle.rows(case, views)) for case in map(Case, queries)]
    print(f"Spark answers {sum(not has_failed(it[1]) for it in asked)} of {len(asked)} queries.")
    return report(
        (case, product.rows(shown, views), theirs)
        for case, theirs, shown in asked
        if not has_failed(theirs)
    )


def compare_script(oracle: Oracle, path: Path) -> int:
    script = path.read_text(encoding="utf-8")
    views = re.findall(r"^statement ok\n(.*?)\n\n", script, re.MULTILINE | re.DOTALL)
    queries = re.findall(r"^query .*?\n(?:--.*?\n)?(.*?)\n----", script, re.MULTILINE | re.DOTALL)
    print(f"{path.name}:", end=" ")
    return compare_queries(oracle, queries, views)


def fuzz(oracle: Oracle, count: int, seed: int) -> int:
    shown = map(examples.expression, examples.statements(oracle.descriptions()))
    calls = [sql for sql in shown if not has_failed(oracle.outcome(Case(sql)))]
    calls += [line.split(SEPARATOR)[0] for line in recorded() if is_case(line)]
    cases = list(fuzzer.cases(calls, count, seed))
    return report(zip(cases, product.outcomes(cases), map(oracle.outcome, cases), strict=True))


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/spark_sql/run", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("record", help=f"write Spark's answers into {ANSWERS.name}")
    commands.add_parser("examples", help="compare Spark's own examples of its functions")
    commands.add_parser("queries", help="compare the queries in Photic's scripts")
    commands.add_parser("tpcds", help="compare TPC-DS in Spark's own texts")
    fuzzing = commands.add_parser("fuzz", help="compare random expressions")
    fuzzing.add_argument("count", type=int)
    fuzzing.add_argument("--seed", type=int, default=0, help="that of the first case")
    options, oracle = parser.parse_args(), Oracle(ROOT / "target/spark_sql")
    match options.command:
        case "record":
            record(oracle)
            return 0
        case "examples":
            return compare_queries(oracle, examples.statements(oracle.descriptions()), [])
        case "tpcds":
            return tpcds.compare(oracle)
        case "queries":
            return max(compare_script(oracle, path) for path in SCRIPTS)
        case _:
            return fuzz(oracle, options.count, options.seed)


if __name__ == "__main__":
    sys.exit(main())
