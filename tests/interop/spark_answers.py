"""Asks Spark for the answer to each expression in a file, and writes the answers beside them.

Run it with the peers' interpreter: `python tests/interop/spark_answers.py FILE`.
"""

import logging
import os
import sys
from pathlib import Path

from pyspark.sql import SparkSession

SEPARATOR = "  =>  "
ZONE = "America/Los_Angeles"


def answer(spark: SparkSession, sql: str) -> str:
    """The optimizer computes constants, so no job has to run."""
    try:
        query = spark._jsparkSession.sql(f"select typeof({sql}), cast(({sql}) as string)")
        columns = query.queryExecution().optimizedPlan().expressions()
        kind, value = (columns.apply(at).eval(None) for at in (0, 1))
    except Exception:  # noqa: BLE001 (Spark has many classes of error)
        return "error"
    text = "NULL" if value is None else "'" + value.toString().replace("'", "''") + "'"
    return f"{kind.toString()} {text}"


def answered(spark: SparkSession, line: str) -> str:
    if not line or line.startswith("#"):
        return line
    sql = line.split(SEPARATOR)[0]
    answers = []
    for ansi in ("true", "false"):
        spark.conf.set("spark.sql.ansi.enabled", ansi)
        answers.append(answer(spark, sql))
    return SEPARATOR.join([sql, *dict.fromkeys(answers)])


def main() -> None:
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings: dict[str, str | bool | float | None] = {
        "spark.master": "local[1]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.ui.enabled": "false",
        "spark.log.level": "OFF",
        "spark.sql.session.timeZone": ZONE,
    }
    spark = SparkSession.builder.config(map=settings).getOrCreate()
    # Many expressions are meant to fail.
    logging.disable()
    path = Path(sys.argv[1])
    lines = [answered(spark, line) for line in path.read_text(encoding="utf-8").splitlines()]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    spark.stop()


if __name__ == "__main__":
    main()
