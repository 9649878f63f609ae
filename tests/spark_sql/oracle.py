"""Spark's outcomes. They are kept on disk, so a second run need not start Spark."""

import logging
import shelve
from functools import cached_property
from pathlib import Path

import pyspark
from py4j.protocol import Py4JJavaError
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import SparkSession

from cases import ERROR, REFUSAL, Case

OPTIONS: dict[str, str | bool | float | None] = {
    "spark.master": "local[1]",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "OFF",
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

    def outcome(self, case: Case) -> str:
        if str(case) not in self.known:
            self.known[str(case)] = self._ask(case)
        return str(self.known[str(case)])

    def descriptions(self) -> list[str]:
        """What `DESCRIBE FUNCTION EXTENDED` says of each built-in function."""
        if "descriptions" not in self.known:
            names = [name for (name,) in self.spark.sql("show system functions").collect()]
            answers = (self.spark.sql(f"describe function extended `{it}`") for it in names)
            self.known["descriptions"] = ["\n".join(it[0] for it in all.collect()) for all in answers]
        return list(self.known["descriptions"])

    def _ask(self, case: Case) -> str:
        if self.settings != (case.is_ansi, case.zone):
            self.spark.conf.set("spark.sql.ansi.enabled", case.is_ansi)
            self.spark.conf.set("spark.sql.session.timeZone", case.zone)
            self.settings = (case.is_ansi, case.zone)
        try:
            kind, text = self._computed(case.sql)
            name, form = shown_as(kind)
            if form != "{}":
                text = self._computed(form.format(f"({case.sql})"))[1]
        except (PySparkException, Py4JJavaError) as error:
            cause = error.java_exception.toString() if isinstance(error, Py4JJavaError) else error
            failure = REFUSAL if isinstance(error, AnalysisException) else ERROR
            return f"{failure} {str(cause).strip().splitlines()[0][:160]}"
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


def shown_as(kind: str) -> tuple[str, str]:
    """The name and the expression for a value of a type, as `answer.rs` in `sql/tests` has them."""
    if kind == "binary":
        return kind, "hex({})"
    if kind.startswith(("interval day", "interval hour", "interval minute", "interval second")):
        return "duration", "bigint(cast({}::interval second as decimal(20, 6)) * 1000000)"
    if kind.startswith("interval"):
        return "interval", "timestamp '2000-01-01' + {}"
    return kind, "{}"
