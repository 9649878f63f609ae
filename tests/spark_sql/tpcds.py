"""TPC-DS in Spark's own texts, which both engines run unchanged on the same files."""

import json
import math
import subprocess
import sys
from pathlib import Path

import pyarrow as pa

from oracle import Oracle
from product import COMMAND

ROOT = Path(__file__).resolve().parents[2]
SUITE = "tpcds-1"
DATA = ROOT / "target/race/data" / SUITE

Row = tuple[object, ...]


def tables() -> list[Path]:
    return [it for it in DATA.iterdir() if any(it.glob("*.parquet"))]


def expected(oracle: Oracle, query: Path) -> pa.Table:
    file = oracle.folder / SUITE / f"{query.stem}.arrow"
    if not file.exists():
        spark = oracle.for_large_tables()
        for table in tables() if not spark.catalog.tableExists("item") else ():
            spark.read.parquet(str(table)).createTempView(table.name)
        rows = spark.sql(query.read_text().strip().removesuffix(";")).toArrow()
        file.parent.mkdir(exist_ok=True)
        with pa.ipc.new_stream(file, rows.schema) as stream:
            stream.write_table(rows)
    return pa.ipc.open_stream(file).read_all()


def kinds(table: pa.Table) -> list[str]:
    return [str(it.type).removesuffix("_view") for it in table.schema]


def rows_of(table: pa.Table) -> list[Row]:
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


def are_equal(ours: list[Row], theirs: list[Row]) -> bool:
    """A sum of floats depends on its order."""

    def same(a: object, b: object) -> bool:
        are_floats = isinstance(a, float) and isinstance(b, float)
        return a == b or (are_floats and math.isclose(a, b, rel_tol=1e-9))  # type: ignore[arg-type]

    pairs = zip(ours, theirs, strict=True)
    return len(ours) == len(theirs) and all(all(map(same, *pair)) for pair in pairs)


def verdict(query: Path, theirs: pa.Table) -> str:
    names = [f"-t{table.name}={table}" for table in tables()]
    command = [COMMAND, "sql", "--format=arrow", "--stats", *names]
    run = subprocess.run(command, input=query.read_bytes(), capture_output=True, check=False)
    if run.returncode != 0:
        return f"wrong: {run.stderr.decode().strip()}"
    ours = pa.ipc.open_stream(run.stdout).read_all()
    if fallbacks := json.loads(run.stderr)["fallbacks"]:
        return f"wrong: {fallbacks} fallbacks"
    if kinds(ours) != kinds(theirs):
        return f"wrong: the types are {kinds(ours)}, and not {kinds(theirs)}"
    own, others = rows_of(ours), rows_of(theirs)
    if are_equal(own, others):
        return "same"
    if are_equal(sorted(own, key=str), sorted(others, key=str)):
        return "same rows in another order"
    return f"wrong: {next((it for it in own if it not in others), 'a row')} is not Spark's"


def compare(oracle: Oracle) -> int:
    """Gives the exit status."""
    subprocess.run(
        [sys.executable, ROOT / "benches/race", "--suites", SUITE, "--data-only"], check=True
    )
    queries = sorted((DATA / "queries/spark").glob("q*.sql"))
    answers = [expected(oracle, query) for query in queries]
    verdicts = list(map(verdict, queries, answers))
    for query, found in zip(queries, verdicts, strict=True):
        if found != "same":
            print(f"{query.stem}: {found}")
    empty = sum(answer.num_rows == 0 for answer in answers)
    print(f"Of {len(queries)}, {verdicts.count('same')} are the same. {empty} have no rows.")
    return int(any(it.startswith("wrong") for it in verdicts))
