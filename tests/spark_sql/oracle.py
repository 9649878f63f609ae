"""Spark's outcomes. They are kept on disk, so a second run need not start Spark."""

import logging
import shelve
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import pyspark
from py4j.protocol import Py4JJavaError  # type: ignore[import-untyped]
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import SparkSession
from pyspark.sql.types import DataType

from cases import ERROR, REFUSAL, Case, as_text, shown_as

OPTIONS: dict[str, str | bool | float | None] = {
    "spark.master": "local[1]",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.memory": "4g",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "OFF",
    "spark.sql.shuffle.partitions": "1",
    # Compiling a query takes far longer than running it on a few rows.
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
}


class Oracle:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.known = shelve.open(folder / f"outcomes-{pyspark.__version__}")  # noqa: SIM115
        self.settings: tuple[bool, str] | None = None

    @cached_property
    def spark(self) -> SparkSession:
        tables = {"spark.sql.warehouse.dir": str(self.folder / "tables")}
        spark = SparkSession.builder.config(map={**OPTIONS, **tables}).getOrCreate()
        # Many expressions are meant to fail.
        logging.disable()
        return spark

    def for_large_tables(self) -> SparkSession:
        self._configure(Case(""))
        for name in ("wholeStage", "factoryMode"):
            self.spark.conf.unset(f"spark.sql.codegen.{name}")
        return self.spark

    def outcome(self, case: Case) -> str:
        if str(case) not in self.known:
            self.known[str(case)] = self._ask(case)
        return str(self.known[str(case)])

    def descriptions(self) -> list[str]:
        """What `DESCRIBE FUNCTION EXTENDED` says of each built-in function."""
        if "descriptions" not in self.known:
            names = [name for (name,) in self.spark.sql("show system functions").collect()]
            answers = (self.spark.sql(f"describe function extended `{it}`") for it in names)
            self.known["descriptions"] = [
                "\n".join(it[0] for it in all.collect()) for all in answers
            ]
        return list(self.known["descriptions"])

    def rows(self, case: Case, views: Sequence[str]) -> tuple[str, str]:
        """The outcome of a query, and the query that shows its rows in that form."""
        if (key := f"{views} {case}") not in self.known:
            self._configure(case)
            try:
                for view in views:
                    self.spark.sql(view)
                shown = as_text(case.sql, [it.simpleString() for it in self._types(case.sql)])
                self.known[key] = (
                    "\n".join(sorted(row[0] for row in self.spark.sql(shown).collect())),
                    shown,
                )
            except (PySparkException, Py4JJavaError) as error:
                self.known[key] = failure(error), case.sql
        outcome, shown = self.known[key]
        return outcome, shown

    def _types(self, sql: str) -> list[DataType]:
        return [field.dataType for field in self.spark.sql(sql).schema]

    def _configure(self, case: Case) -> None:
        if self.settings != (case.is_ansi, case.zone):
            self.spark.conf.set("spark.sql.ansi.enabled", case.is_ansi)
            self.spark.conf.set("spark.sql.session.timeZone", case.zone)
            self.settings = (case.is_ansi, case.zone)

    def _ask(self, case: Case) -> str:
        self._configure(case)
        try:
            kind, text = self._computed(case.sql)
            name, form = shown_as(kind)
            if form != "{}":
                text = self._computed(form.format(f"({case.sql})"))[1]
        except (PySparkException, Py4JJavaError) as error:
            return failure(error)
        quoted = "NULL" if text is None else "'" + text.replace("'", "''") + "'"
        return f"{name} {quoted}".replace("\n", "\\n").replace("\r", "\\r")

    def _computed(self, sql: str) -> tuple[str, str | None]:
        query = self.spark._jsparkSession.sql(f"select typeof(({sql})), cast(({sql}) as string)")
        plan = query.queryExecution().optimizedPlan()
        columns = plan.expressions()
        # The optimizer computes constants, so few expressions need a job.
        if plan.deterministic() and plan.children().head().children().isEmpty():
            kind, text = (columns.apply(at).eval(None) for at in (0, 1))
            return kind.toString(), None if text is None else text.toString()
        row = query.head()
        return row.get(0), row.get(1)


def failure(error: Exception) -> str:
    cause = error.java_exception.toString() if isinstance(error, Py4JJavaError) else str(error)
    kind = REFUSAL if isinstance(error, AnalysisException) else ERROR
    return f"{kind} {cause.strip().splitlines()[0][:160]}"
