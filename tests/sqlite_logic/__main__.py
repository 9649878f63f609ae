"""Runs a sample of SQLite's logic tests on Delta tables. See docs/internals/testing.md."""

import argparse
import contextlib
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from random import Random

import duckdb
import photic
from photic.errors import PhoticError

from records import Query, Row, Statement, records

LEAST_SHARE_RUN = 0.995


class Database:
    """DuckDB runs the statements, and its tables are copied to Delta for the queries."""

    def __init__(self, folder: Path) -> None:
        self.duckdb = duckdb.connect(config={"threads": 1, "integer_division": True})
        self.duckdb.execute("set default_null_order = 'nulls_first_on_asc_last_on_desc'")
        self.folder = folder
        self.tables: dict[str, photic.Table] | None = None
        self.views: list[str] = []

    def execute(self, statement: Statement) -> None:
        words = statement.sql.lower().split()
        # An index changes no answer.
        if "index" in words[:3]:
            return
        with contextlib.suppress(duckdb.Error):
            self.duckdb.execute(statement.sql)
            if words[:2] == ["create", "view"]:
                self.views.append(statement.sql)
            elif words[:2] == ["drop", "view"]:
                self.views = [it for it in self.views if it.lower().split()[2] != words[-1]]
            else:
                self.tables = None

    def copy(self, name: str) -> photic.Table:
        rows = self.duckdb.table(name).to_arrow_table()
        location = Path(tempfile.mkdtemp(dir=self.folder))
        photic.sql(f"create table t location '{location}' as from r", r=rows)
        return photic.Table(location)

    def ours(self, query: Query) -> list[Row]:
        if self.tables is None:
            names = self.duckdb.execute("select table_name from duckdb_tables()").fetchall()
            self.tables = {name: self.copy(name) for (name,) in names}
        sql = ";".join([*self.views, query.sql])
        result = photic.sql(
            sql, storage_options=None, params=None, **self.tables
        ).to_pyarrow_table()
        return list(zip(*(column.to_pylist() for column in result.columns), strict=True))

    def duckdb_agrees(self, query: Query) -> bool:
        try:
            return query.is_answered_by(self.duckdb.execute(query.sql).fetchall())
        except duckdb.Error:
            return False

    def judge(self, query: Query) -> tuple[str, str]:
        """An outcome and its details."""
        try:
            rows = self.ours(query)
        except PhoticError as error:
            return "refused" if self.duckdb_agrees(query) else "refused, and disputed", str(error)
        if query.is_answered_by(rows):
            return "right", ""
        outcome = "wrong" if self.duckdb_agrees(query) else "disputed"
        return outcome, f"Photic: {rows[:10]}\nSQLite: {query.expected[:10]}"


def outcomes(path: Path, count: int, random: Random) -> Iterator[tuple[str, str]]:
    """Of `count` of a file's queries."""
    listed = list(records(path))
    queries = [at for at, record in enumerate(listed) if isinstance(record, Query)]
    chosen = set(random.sample(queries, min(count, len(queries))))
    with tempfile.TemporaryDirectory() as folder:
        database = Database(Path(folder))
        for at, record in enumerate(listed[: max(chosen, default=0) + 1]):
            if isinstance(record, Statement):
                database.execute(record)
            elif at in chosen:
                outcome, details = database.judge(record)
                yield outcome, f"{path}: {record.sql}\n{details}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the tests' own, or one inside it")
    parser.add_argument("--files", type=int, default=100, help="how many to draw")
    parser.add_argument("--queries", type=int, default=100, help="how many to draw from each")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    # The other engine quotes names, sorts NULLs and converts text as this dialect does.
    photic.configure(dialect="datafusion")

    random, files = Random(arguments.seed), sorted(arguments.folder.rglob("*.test"))
    if not files:
        sys.exit(f"{arguments.folder} has no .test files; name a checkout of sqllogictest")
    counts: Counter[str] = Counter()
    for path in random.sample(files, min(arguments.files, len(files))):
        for outcome, report in outcomes(path, arguments.queries, random):
            counts[outcome] += 1
            if outcome in ("wrong", "refused", "refused, and disputed"):
                print(f"{outcome}: {report}\n", flush=True)
    share_run = 1 - (counts["refused"] + counts["refused, and disputed"]) / counts.total()
    print(f"{dict(counts)}; {share_run:.2%} ran")
    return int(counts["wrong"] > 0 or share_run < LEAST_SHARE_RUN)


if __name__ == "__main__":
    sys.exit(main())
