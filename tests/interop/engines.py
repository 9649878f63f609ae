"""Photic, deltalake and Delta on Spark behind the same two calls.

`create` makes a table with a file for each batch and partition, and a checkpoint of its last
version. `select` runs queries in which the table is called `t`.
"""

import os
import subprocess
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder, write_deltalake
from pyspark.sql import SparkSession

from s3 import BUCKET

# Only a hang takes this long.
TIMEOUT_SECONDS = 600


@dataclass(frozen=True)
class Table:
    """Where a table is, and how to get there."""

    location: str
    options: dict[str, str] = field(default_factory=dict)

    @property
    def folder(self) -> Path:
        return Path(self.location)


@dataclass(frozen=True)
class Cloud:
    """An emulator, and the options that reach it, or a proxy of it, at a port."""

    scheme: str
    port: int
    options_at: Callable[[int], dict[str, str]]

    def new_table(self) -> Table:
        return Table(f"{self.scheme}://{BUCKET}/{uuid.uuid4()}", self.options_at(self.port))


class Refusal(Exception):
    """The `photic` command ended with an error of its own: not a panic, and not wrong usage."""


class Photic:
    def __init__(self, binary: Path, scratch: Path) -> None:
        self.binary, self.scratch = binary, scratch

    def create(
        self, table: Table, batches: Sequence[pa.Table], partition_by: Sequence[str] = ()
    ) -> None:
        layout = ["--partition-by", ",".join(partition_by)] if partition_by else []
        interval = f"delta.checkpointInterval={max(len(batches) - 1, 1)}"
        self.write(table, batches[0], *layout, "--property", interval)
        for batch in batches[1:]:
            self.write(table, batch, "--mode", "append")

    def select(self, table: Table, queries: Sequence[str], *flags: str) -> list[pa.Table]:
        streams = pa.BufferReader(self.sql(table, ";\n".join(queries), "--format=arrow", *flags))
        return [pa.ipc.open_stream(streams).read_all() for _ in queries]

    def sql(self, table: Table, script: str, *flags: str) -> bytes:
        """With no location, there is no `t` until the script makes one."""
        tables = ["-t", f"t={table.location}"] if table.location else []
        return self.run(self.command(table, "sql", *tables, *flags), script)

    def write(self, table: Table, rows: pa.Table, *flags: str) -> None:
        self.run(self.write_command(table, rows, *flags))

    def write_command(self, table: Table, rows: pa.Table, *flags: str) -> list[str]:
        return self.command(table, "write", table.location, _save(rows, self.scratch), *flags)

    def command(self, table: Table, *arguments: str) -> list[str]:
        options = [f"--storage-option={key}={value}" for key, value in table.options.items()]
        return [str(self.binary), *arguments, *options]

    def run(self, command: Sequence[str], stdin: str = "") -> bytes:
        done = subprocess.run(
            command, input=stdin.encode(), capture_output=True, timeout=TIMEOUT_SECONDS, check=False
        )
        if done.returncode == 1:
            raise Refusal(done.stderr.decode())
        assert done.returncode == 0, f"exit status {done.returncode}: {done.stderr.decode()}"
        return done.stdout


class Deltalake:
    def create(
        self, table: Table, batches: Sequence[pa.Table], partition_by: Sequence[str] = ()
    ) -> None:
        for batch in batches:
            self.append(table, batch, partition_by)
        self.open(table).create_checkpoint()

    def select(self, table: Table, queries: Sequence[str]) -> list[pa.Table]:
        session = QueryBuilder().register("t", self.open(table))
        return [pa.table(session.execute(query).read_all()) for query in queries]

    def append(self, table: Table, rows: pa.Table, partition_by: Sequence[str] = ()) -> None:
        write_deltalake(
            table.location,
            rows,
            mode="append",
            partition_by=list(partition_by) or None,
            storage_options=table.options,
        )

    def open(self, table: Table) -> DeltaTable:
        return DeltaTable(table.location, storage_options=table.options)


class Spark:
    def __init__(self, jars: Path, scratch: Path) -> None:
        os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
        settings = {
            "spark.master": "local[1]",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.memory": "2g",
            "spark.driver.extraClassPath": f"{jars}/*",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.log.level": "ERROR",
            "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
            "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
            "spark.sql.warehouse.dir": str(scratch / "warehouse"),
            "spark.sql.session.timeZone": "UTC",
            # The tables are tiny, so time goes to starting tasks and compiling code.
            "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
            "spark.sql.shuffle.partitions": "1",
            "spark.sql.codegen.wholeStage": "false",
            "spark.databricks.delta.snapshotPartitions": "1",
        }
        self.session = SparkSession.builder.config(map=settings).getOrCreate()
        self.delta_log = self.session._jvm.org.apache.spark.sql.delta.DeltaLog
        self.scratch = scratch

    def create(
        self, table: Table, batches: Sequence[pa.Table], partition_by: Sequence[str] = ()
    ) -> None:
        """Takes one commit, since each costs seconds. The batches must be of one length."""
        rows = self.session.read.parquet(_save(pa.concat_tables(batches), self.scratch))
        writer = rows.write.format("delta").option("maxRecordsPerFile", len(batches[0]))
        writer.partitionBy(*partition_by).save(table.location)
        self.checkpoint(table)

    def select(self, table: Table, queries: Sequence[str]) -> list[pa.Table]:
        self.delta_log.clearCache()
        self.session.read.format("delta").load(table.location).createOrReplaceTempView("t")
        return [self.session.sql(query).toArrow() for query in queries]

    def sql(self, table: Table, script: str) -> pa.Table:
        """Runs statements in which `{t}` is the table, and returns the rows of the last."""
        self.delta_log.clearCache()
        for statement in script.replace("{t}", f"delta.`{table.location}`").split(";"):
            result = self.session.sql(statement)
        return result.toArrow()

    def create_with_identity(self, table: Table, columns: dict[str, str]) -> None:
        """Its first column, `id`, is an identity. Only Delta's own API can declare that."""
        api, session = self.session._jvm.io.delta.tables.DeltaTable, self.session._jsparkSession
        identity = api.columnBuilder(session, "id").dataType("long").generatedAlwaysAsIdentity()
        builder = api.create(session).location(table.location).addColumn(identity.build())
        for name, kind in columns.items():
            builder = builder.addColumn(name, kind)
        builder.execute()

    @contextmanager
    def setting(self, name: str, value: str) -> Iterator[None]:
        self.session.conf.set(name, value)
        try:
            yield
        finally:
            self.session.conf.unset(name)

    def checkpoint(self, table: Table) -> None:
        self.delta_log.forTable(self.session._jsparkSession, table.location).checkpoint()

    def stop(self) -> None:
        java = self.session.sparkContext._gateway.proc
        self.session.stop()
        java.stdin.close()
        java.wait()


def _save(rows: pa.Table, folder: Path) -> str:
    file = folder / f"{uuid.uuid4()}.parquet"
    pq.write_table(rows, file)
    return str(file)
