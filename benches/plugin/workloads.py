"""The tables and the queries of each suite. Both come from the race in `benches/race`."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from pyspark.sql import SparkSession

import make_data
import suites

DELETED = "-deleted"

# About one row in a hundred, spread over the whole table.
DELETION = "pmod(hash(l_orderkey, l_linenumber), 100) = 0"


@dataclass(frozen=True)
class Workload:
    """A suite at one scale."""

    name: str
    folder: Path
    queries: dict[str, suites.Query]

    def register(self, spark: SparkSession, source: str) -> None:
        """Makes a view of each table, and brings its files into the page cache."""
        for table in suites.tables_in(self.folder):
            path = self.folder / table
            if table == "lineitem" and self.name.endswith(DELETED):
                path = _with_deletions(spark, path)
            for file in path.glob("*.parquet"):
                with file.open("rb") as bytes_in, open(os.devnull, "wb") as nowhere:
                    shutil.copyfileobj(bytes_in, nowhere)
            frame = spark.read.format(source).load(str(path))
            frame.createOrReplaceTempView(table)
            # Delta reads its log at the first query.
            frame.limit(1).collect()


def load(name: str, data: Path, chosen: list[str] | None = None) -> Workload:
    """The suite with this name, such as `tpch-10-deleted`. Its data is made if need be."""
    folder = suites.folder_of(name.removesuffix(DELETED), data)
    make_data.main(folder)
    suite = suites.load(folder.name, folder, None)
    queries = {str(query.number): query for query in suite.queries}
    if name.startswith("tpcds"):
        queries = {}
        for query in suite.queries:
            for variant in "ab" if query.number in suites.TPCDS_PAIRS else [""]:
                queries[f"{query.number}{variant}"] = suite.for_spark(query, variant)
    return Workload(name, folder, {n: q for n, q in queries.items() if not chosen or n in chosen})


def quoted(table: Path) -> str:
    """A Delta table's path as a name in SQL."""
    return "delta.`{}`".format(str(table).replace("`", "``"))


def at_scale_one(name: str) -> str:
    return re.sub(r"-[\d.]+", "-1", name)


def _with_deletions(spark: SparkSession, table: Path) -> Path:
    """A table over the same files, some of whose rows Delta has deleted by vectors."""
    copy = table.with_name(table.name + DELETED)
    if not any(copy.glob("deletion_vector_*")):
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(table / "_delta_log", copy / "_delta_log")
        for file in table.glob("*.parquet"):
            os.link(file, copy / file.name)
        name = quoted(copy)
        spark.sql(f"alter table {name} set tblproperties (delta.enableDeletionVectors = true)")
        spark.sql(f"delete from {name} where {DELETION}")
    return copy
