"""The fuzzer of Spark's dialect, with its constants read from a Parquet file, and the plug-in on against off.

Rows are compared as the bytes that Spark holds them in, and errors by their names.
"""

import random
import re
from collections import Counter
from itertools import groupby, islice
from pathlib import Path

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException

import examples
import fuzzer
from harness import OFF, condition, settings

QUICK_CASES = 250

# The cases that share a table, and those that share a query.
CHUNK, BATCH = 100, 25

RECORDED = Path(__file__).parents[3] / "sql/tests/spark_answers/answers.txt"
ERRORS = (PySparkException, Py4JJavaError)
UNSTEADY = re.compile(
    r"rand|uuid|uniform|shuffle|now|cur\w+|localtime|_timestamp\(\)|reflect|java_", re.IGNORECASE
)
VALUE = re.compile(
    "|".join(
        [
            *map(re.escape, (it for it in fuzzer.ANY if it[-1] == ")")),
            r"\b(?:true|false)\b",
            fuzzer.CONSTANT.pattern,
        ]
    ),
    re.IGNORECASE,
)


def known_calls(spark, is_quick):
    lines = RECORDED.read_text(encoding="utf-8").splitlines()
    calls = [line.split("  =>  ")[0] for line in lines if line and not line.startswith("#")]
    if not is_quick:
        names = [name for (name,) in spark.sql("show system functions").collect()]
        texts = (spark.sql(f"describe function extended `{it}`").collect() for it in names)
        described = ["\n".join(line for (line,) in text) for text in texts]
        calls += [examples.expression(it)[1:-1] for it in examples.statements(described)]
    return [it for it in calls if not UNSTEADY.search(it)]


def over_columns(sql, columns, chance):
    """`sql` with most of its constants as columns, which are added to `columns`."""

    def column(found):
        is_typed = re.search(r"decimal\([\d, ]*$", sql[: found.start()], re.IGNORECASE)
        if is_typed or found["interval"] or chance.random() < 0.3:
            return found[0]
        return columns.setdefault(found[0], f"c{len(columns)}")

    return VALUE.sub(column, sql)


def planned(spark, sql):
    """The optimized query, or None if Spark refuses it or fails in computing its constants."""
    try:
        query = spark._jsparkSession.sql(sql).queryExecution()
        query.optimizedPlan()
    except ERRORS:
        return None
    return query


def store(spark, columns, path):
    """Makes the view `t`, of one row. A constant that cannot be stored stays in the view."""
    stored, others = [], []
    for value, name in columns.items():
        query = planned(spark, f"select {value}")
        if query:
            is_void = "void" in query.analyzed().schema().simpleString()
            (others if is_void else stored).append(f"{value} {name}")
    with settings(spark, OFF | {"spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS"}):
        spark.sql(f"select {', '.join(['0 zero', *stored])}").write.parquet(path)
    spark.read.parquet(path).selectExpr("*", *others).createOrReplaceTempView("t")


def result(spark, expressions, form=lambda row, _: bytes(row.getBytes())):
    try:
        plan = (
            spark._jsparkSession.sql(f"select {', '.join(expressions)} from t")
            .queryExecution()
            .executedPlan()
        )
        return [form(row, plan.schema()) for row in plan.executeCollect()]
    except ERRORS as error:
        return condition(error)


def differences(spark, expressions):
    with settings(spark, OFF):
        expected = result(spark, expressions)
    if result(spark, expressions) == expected and (
        len(expressions) == 1 or isinstance(expected, list)
    ):
        return []
    if len(expressions) == 1:
        return expressions
    return [it for half in (expressions[::2], expressions[1::2]) for it in differences(spark, half)]


def shown(spark, expression, engine):
    with settings(spark, engine):
        return result(spark, [expression], lambda row, schema: row.toSeq(schema).mkString())


def check_chunk(spark, cases, path, counts):
    columns = {}
    texts = [over_columns(case.sql, columns, random.Random(case.sql)) for case in cases]
    store(spark, columns, path)
    passing, failing = [], []
    for case, text in zip(cases, texts, strict=True):
        query = planned(spark, f"select {text} from t")
        if not query or not query.optimizedPlan().deterministic():
            counts["refused by Spark"] += 1
        elif "PhoticProject" not in query.executedPlan().treeString():
            counts["left to Spark"] += 1
        else:
            (passing if planned(spark, f"select {case.sql}") else failing).append(text)
    counts.update({"native, with a value": len(passing), "native, with an error": len(failing)})
    batches = [passing[at : at + BATCH] for at in range(0, len(passing), BATCH)]
    values = {name: value for value, name in columns.items()}
    for batch in batches + [[it] for it in failing]:
        for text in differences(spark, batch):
            where = {name: values[name] for name in re.findall(r"\bc\d+\b", text) if name in values}
            ours, theirs = shown(spark, text, {}), shown(spark, text, OFF)
            # A NaN has many spellings.
            if not ours == theirs == ["NaN"]:
                yield f"{text} where {where}: {ours}, not {theirs}"


def test_random_expressions(spark, tmp_path, request):
    count, seed = request.config.getoption("cases"), request.config.getoption("seed")
    cases = fuzzer.cases(known_calls(spark, count is None), count or QUICK_CASES, seed)

    def mode(case):
        return {"spark.sql.ansi.enabled": case.is_ansi, "spark.sql.session.timeZone": case.zone}

    found, counts, tables = [], Counter(), 0
    for values, group in groupby(sorted(cases, key=lambda it: str(mode(it))), mode):
        with settings(spark, values):
            while chunk := list(islice(group, CHUNK)):
                tables += 1
                for fault in check_chunk(spark, chunk, str(tmp_path / str(tables)), counts):
                    found.append(f"{values} {fault}")
                    print(found[-1], flush=True)
    print(dict(counts))
    assert not found
    assert counts["native, with a value"] > counts.total() / 10
