"""SQL that was written for Spark, run unchanged in both engines."""

import re
from pathlib import Path

import pytest
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException

from engines import Table

HERE = Path(__file__).parent
STATEMENTS = HERE.parents[1] / "hosts/datafusion/tests/sql/spark/statements.slt"


@pytest.fixture
def session(spark):
    """Spark, with no names left from another test."""
    yield spark.session.newSession()
    for table in spark.session.catalog.listTables():
        if not table.isTemporary:
            spark.session.sql(f"drop table {table.name}")


def test_a_medallion_pipeline_leaves_the_same_tables(photic, session, deltalake, tmp_path):
    setup, batch = ((HERE / f"pipeline/{it}.sql").read_text() for it in ("setup", "batch"))
    script = setup + batch * 2
    photic.sql(Table(""), script.replace("$LAKE", str(tmp_path / "photic")))
    for statement in script.replace("$LAKE", str(tmp_path / "spark")).split(";\n")[:-1]:
        session.sql(statement)

    for name in ("bronze", "silver", "customers", "gold"):
        ours, theirs = (Table(str(tmp_path / it / name)) for it in ("photic", "spark"))
        assert columns(deltalake, ours) == columns(deltalake, theirs)
        assert rows(deltalake, ours) == rows(deltalake, theirs)
        assert len(rows(deltalake, ours)) > 3
    history = rows(deltalake, Table(str(tmp_path / "photic/customers")))
    assert {row["is_current"] for row in history} == {True, False}


def columns(deltalake, table):
    fields = deltalake.open(table).schema().fields
    return [(it.name, re.sub(r"contains_null=\w+", "", str(it.type))) for it in fields]


def rows(deltalake, table):
    return sorted(deltalake.select(table, ["select * from t"])[0].to_pylist(), key=str)


@pytest.mark.full
def test_spark_agrees_with_the_script_of_statements(session, tmp_path):
    session.conf.set("spark.sql.sources.default", "delta")
    records = STATEMENTS.read_text().replace("$FOLDER", str(tmp_path)).split("\n\n")
    faults, asked = [], 0
    for record in records:
        found = re.search(
            r"^(statement \w+|query).*\n([\s\S]*?)(?:\n----\n([\s\S]*))?\Z", record, re.MULTILINE
        )
        if not found or "skipif spark" in record:
            continue
        kind, sql, expected = found.groups()
        asked += 1
        try:
            lines = [" ".join(map(cell, row)) for row in session.sql(sql).collect()]
        except (PySparkException, Py4JJavaError) as error:
            if kind != "statement error":
                faults.append(f"{sql}\n    {str(error)[:300]}")
            continue
        if kind == "statement error" or (kind == "query" and lines != expected.splitlines()):
            faults.append(f"{sql}\n    {lines}")
    assert asked > 50
    assert not faults, "\n".join(faults)


def cell(value):
    if isinstance(value, bool):
        return str(value).lower()
    return "NULL" if value is None else str(value) or "(empty)"
