"""Compares random SQL on Photic and on DuckDB. See docs/internals/testing.md."""

import argparse
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from random import Random

import duckdb
import photic
from photic.errors import PhoticError

from queries import Queries, for_engine
from tables import Table, random_table

STATEMENTS_A_SEED = 100
SHARE_OF_CHANGES = 0.1

Row = tuple[object, ...]


class Engines:
    """The same tables in both."""

    def __init__(self, tables: list[Table], folder: Path, is_in_sparks_sql: bool) -> None:
        self.duckdb = duckdb.connect(config={"threads": 1})
        photic.configure(dialect="spark" if is_in_sparks_sql else "datafusion")
        if is_in_sparks_sql:
            self.duckdb.execute("set default_null_order = 'nulls_first_on_asc_last_on_desc'")
        for table in tables:
            create = f"create table {table.declaration()}"
            inserts = [f"insert into {table.name} values {batch}" for batch in table.batches]
            self.duckdb.execute(";".join([create, *inserts]))
            photic.sql(
                ";".join([f"{create} location '{folder / table.name}' {table.clauses}", *inserts])
            )
        self.tables = {table.name: photic.Table(folder / table.name) for table in tables}

    def ours(self, sql: str) -> list[Row]:
        result = photic.sql(
            for_engine(sql, 0), storage_options=None, params=None, **self.tables
        ).to_pyarrow_table()
        return list(zip(*(column.to_pylist() for column in result.columns), strict=True))

    def theirs(self, sql: str) -> list[Row]:
        return self.duckdb.execute(for_engine(sql, 1)).fetchall()

    def compare(self, sql: str, is_sorted: bool, then: str | None) -> tuple[str, str]:
        """An outcome and its details. For a change, `then` reads what it left."""
        self.duckdb.begin()
        try:
            theirs = self.theirs(sql)
            theirs = self.theirs(then) if then else theirs
            ours = self.ours(sql)
            ours = self.ours(then) if then else ours
        except (duckdb.Error, PhoticError) as error:
            self.duckdb.rollback()
            if isinstance(error, duckdb.Error):
                return "refused by DuckDB", str(error)
            return "different", str(error)
        self.duckdb.commit()
        if not then and not are_same(ours, theirs, is_sorted):
            theirs = self.theirs_unoptimized(sql)
        outcome = "same" if are_same(ours, theirs, is_sorted) else "different"
        return outcome, f"Photic: {ours}\nDuckDB: {theirs}"

    def theirs_unoptimized(self, sql: str) -> list[Row]:
        """DuckDB's optimizer has faults too: in seed 1121 it drops a HAVING."""
        self.duckdb.execute("pragma disable_optimizer")
        rows = self.theirs(sql)
        self.duckdb.execute("pragma enable_optimizer")
        return rows


def are_same(ours: list[Row], theirs: list[Row], is_sorted: bool) -> bool:
    return ours == theirs if is_sorted else Counter(ours) == Counter(theirs)


def outcomes(seed: int) -> Iterator[tuple[str, str]]:
    """Of the statements of one seed, up to a change after which the tables differ."""
    random = Random(seed)
    tables = [random_table(name, random, is_target=name == "t") for name in "tabc"]
    queries = Queries(random, tables)
    with tempfile.TemporaryDirectory() as folder:
        engines = Engines(tables, Path(folder), is_in_sparks_sql=seed % 2 == 0)
        for number in range(STATEMENTS_A_SEED):
            if queries.chance(SHARE_OF_CHANGES):
                sql, is_sorted, then = queries.change(tables[0]), False, "select * from t"
            else:
                query = queries.statement()
                sql, is_sorted, then = query.sql, query.is_sorted, None
            outcome, details = engines.compare(sql, is_sorted, then)
            yield outcome, f"seed {seed}, statement {number}: {for_engine(sql, 0)}\n{details}"
            if then and outcome == "different":
                return


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("statements", type=int, help="how many to compare")
    parser.add_argument("--seed", type=int, default=0, help="the first")
    parser.add_argument("--verbose", action="store_true", help="print the refusals too")
    arguments = parser.parse_args()

    counts: Counter[str] = Counter()
    seed = arguments.seed
    while counts["same"] + counts["different"] < arguments.statements:
        for outcome, report in outcomes(seed):
            counts[outcome] += 1
            if outcome == "different" or (arguments.verbose and outcome != "same"):
                print(f"{outcome}: {report}\n", flush=True)
        seed += 1
        if counts.total() > 2 * (counts["same"] + counts["different"]) + STATEMENTS_A_SEED:
            sys.exit(f"most statements are refused: {dict(counts)}")
    print(f"seeds {arguments.seed} to {seed - 1}: {dict(counts)}")
    skipped = counts.total() - counts["same"] - counts["different"]
    print(f"{counts['same']} passed, {counts['different']} failed, {skipped} skipped")
    return int(counts["different"] > 0)


if __name__ == "__main__":
    sys.exit(main())
