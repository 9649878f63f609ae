"""The suites' tables and queries. TPC-H's text and answers are read from the `tpchgen` crate."""

import functools
import json
import random
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tpch_parameters

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent

TPCH_TABLES = ("customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier")
WEB_TABLES = ("hits", "users", "domains")

# The specification gives these limits in prose.
TPCH_LIMITS = {2: 100, 3: 10, 10: 20, 18: 100, 21: 100}


@dataclass(frozen=True)
class Query:
    """One statement, and its published answer if it has one."""

    number: int
    title: str
    sql: str
    published: str | None = None

    def order(self) -> list[str]:
        """The columns of the result that it is sorted by."""
        clause = re.search(r"order by([^()]*?)(limit[^()]*)?$", self.sql, re.IGNORECASE)
        if not clause and "order by" in self.sql.lower():
            raise ValueError(f"cannot tell query {self.number}'s order; sort by plain column names")
        return [key.split()[0] for key in clause[1].split(",")] if clause else []


@dataclass(frozen=True)
class Suite:
    """Queries over the tables in one folder."""

    name: str
    folder: Path
    tables: tuple[str, ...]
    queries: list[Query]

    def write_queries(self) -> None:
        """Leaves a file for each query beside the data, for profiling."""
        folder = self.folder / "queries" / self.name
        folder.mkdir(parents=True, exist_ok=True)
        for query in self.queries:
            (folder / f"{query.number}.sql").write_text(f"{query.sql};\n")


def load(name: str, data: Path, seed: int | None) -> Suite:
    folder = data.resolve() / name
    if name in ("web", "spill"):
        return Suite(name, folder.with_name("web"), WEB_TABLES, _numbered_queries(f"{name}.sql"))
    if not re.fullmatch(r"tpch-\d+(\.\d+)?", name):
        raise ValueError(f"no suite {name}; choose web, spill, or tpch- and a scale, as in tpch-1")
    return Suite(name, folder, TPCH_TABLES, _tpch_queries(float(name.removeprefix("tpch-")), seed))


@functools.cache
def cargo_metadata() -> Any:  # noqa: ANN401 - Cargo's JSON
    host = subprocess.check_output(["rustc", "--print", "host-tuple"], cwd=ROOT, text=True).strip()
    command = ["cargo", "metadata", "--format-version=1", "--filter-platform", host]
    return json.loads(subprocess.check_output(command, cwd=ROOT))


def _numbered_queries(file: str) -> list[Query]:
    found = re.findall(r"^-- (\d+)\. (.*)\n([^;]*);", (HERE / file).read_text(), re.MULTILINE)
    return [Query(int(number), title, sql) for number, title, sql in found]


def _tpch_queries(scale: float, seed: int | None) -> list[Query]:
    texts, answers = _tpchgen_constants("queries.rs"), _tpchgen_constants("answers_sf1.rs")
    parameters = tpch_parameters.validation(scale)
    if seed is not None:
        parameters = tpch_parameters.drawn(scale, random.Random(seed))
    is_published = scale == 1 and seed is None
    return [
        Query(n, "", _tpch_sql(n, texts[n], values), answers[n] if is_published else None)
        for n, values in enumerate(parameters, start=1)
    ]


def _tpchgen_constants(file: str) -> dict[int, str]:
    crate = next(each for each in cargo_metadata()["packages"] if each["name"] == "tpchgen")
    source = (Path(crate["manifest_path"]).parent / "src" / "q_and_a" / file).read_text()
    found = re.findall(r'const Q(\d+)\w*: &str = r#"(.*?)"#', source, re.DOTALL)
    return {int(number): text for number, text in found}


def _tpch_sql(number: int, template: str, values: list[object]) -> str:
    """The template as one statement that every engine accepts."""
    sql = re.sub(r":(\d+)", lambda mark: str(values[int(mark[1]) - 1]), template)
    sql = re.sub(r"interval '(\d+)' (\w+)( \(3\))?", r"interval '\1 \2'", sql)
    sql = sql.replace(":s", "").strip().rstrip(";")
    if view := re.fullmatch(r"create view (.*?) as(.*?);(.*?);.*", sql, re.DOTALL):
        sql = f"with {view[1]} as ({view[2]}\n){view[3]}"
    return f"{sql}\nlimit {TPCH_LIMITS[number]}" if number in TPCH_LIMITS else sql
