"""Races at opening, appending and writing. Each checks its answers."""

import itertools
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import layout
import s3
from runs import Engines, Failure, Results, Run

DELAY_SECONDS = 0.05


def point_queries(engines: Engines, folder: Path, files: int) -> Results:
    table, row = folder / "table", layout.wanted_row(files)
    day = layout.day_of(row // layout.ROWS_A_FILE)
    expected = [{"amount": layout.amount_of(row)}]

    def checked(run: Callable[..., Run], *arguments: str | Path) -> Callable[[], Run]:
        return lambda: run(*arguments).expecting(expected)

    predicates = {"statistics": f"id = {row}", "partition": f"day = date '{day}' and id = {row}"}
    for means, predicate in predicates.items():
        query = f"select amount from t where {predicate}"
        ours = engines.at_its_best(checked(engines.photic_sql, table, query))
        theirs = engines.at_its_best(
            checked(engines.deltalake, "sql", table, query),
            checked(engines.deltalake, "scan", table, "amount", predicate),
        )
        yield f"Open {files:,} files and find a row by {means}", ours, theirs


def appends(engines: Engines, folder: Path, files: int) -> Results:
    batch = folder / "batch.parquet"
    row = files * layout.ROWS_A_FILE

    def race(version: int, job: str, checkpoints: int) -> tuple[Run, Run]:
        checked = set()

        def run(is_ours: bool) -> Run:
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                table = Path(scratch) / "table"
                shutil.copytree(folder / "table", table, copy_function=os.link)
                log = table / "_delta_log"
                for filler in range(layout.CHECKPOINT_VERSION + 1, version):
                    (log / f"{filler:020}.json").write_text('{"commitInfo":{}}\n')
                if is_ours:
                    done = engines.photic("write", table, batch, "--mode=append")
                else:
                    done = engines.deltalake(job, table, batch)
                if len(list(log.glob(f"{version:020}.checkpoint.*"))) != checkpoints:
                    raise Failure(f"version {version} should have {checkpoints} checkpoints")
                # Once is enough, and each engine checks the other.
                if is_ours not in checked:
                    checked.add(is_ours)
                    check(
                        partial(engines.deltalake, "sql") if is_ours else engines.photic_sql, table
                    )
                return done

        return engines.at_its_best(partial(run, True)), engines.at_its_best(partial(run, False))

    def check(ask: Callable[[Path, str], Run], table: Path) -> None:
        wanted = [layout.wanted_row(files), row]
        query = f"select amount from t where id = {wanted[0]} or id = {wanted[1]} order by id"
        ask(table, query).expecting([{"amount": layout.amount_of(each)} for each in wanted])

    yield "Append to it", *race(layout.CHECKPOINT_VERSION + 1, "append", checkpoints=0)
    yield "Append to it and write a checkpoint", *race(10, "append_and_checkpoint", checkpoints=1)


def checkpoints(engines: Engines, folder: Path, files: int) -> Results:
    """Each engine starts from a checkpoint of its own."""
    batch, row = folder / "batch.parquet", layout.wanted_row(files)

    def race(checkpoint: Callable[[Path], Run], *properties: str) -> Run:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            before, table = Path(scratch) / "before", Path(scratch) / "table"
            shutil.copytree(folder / "table", before, copy_function=os.link)
            listed = ", ".join(["delta.checkpointInterval = 100", *properties])
            engines.photic_sql(before, f"alter table t set tblproperties ({listed})")
            checkpoint(before)
            for _ in range(10):
                engines.photic("write", before, batch, "--mode=append")

            def afresh() -> Run:
                shutil.rmtree(table, ignore_errors=True)
                shutil.copytree(before, table, copy_function=os.link)
                return checkpoint(table)

            run = engines.at_its_best(afresh)
            for commit in sorted((table / "_delta_log").glob("*.json"))[:-1]:
                commit.unlink()
            query = (
                f"select count(*) as n from t where id = {row} or id = {files * layout.ROWS_A_FILE}"
            )
            engines.photic_sql(table, query).expecting([{"n": 11}])
            return run

    ours = partial(engines.photic_sql, query="checkpoint t")
    theirs = race(partial(engines.deltalake, "checkpoint"))
    yield "Write its checkpoint after ten appends", race(ours), theirs
    yield "The same, as a V2 checkpoint", race(ours, "delta.checkpointPolicy = 'v2'"), theirs


def lineitem(engines: Engines, folder: Path, scale: str) -> Results:
    source = folder / "lineitem.parquet"

    def race(*writers: Callable[[Path], Run]) -> Run:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            table = Path(scratch) / "table"

            def afresh(write: Callable[[Path], Run]) -> Run:
                shutil.rmtree(table, ignore_errors=True)
                return write(table)

            best = engines.at_its_best(*(partial(afresh, write) for write in writers))
            keys = ["l_orderkey", "l_linenumber"]
            engines.deltalake("same_rows", table, source, *keys).expecting([{"same": True}])
            [files] = engines.deltalake("describe_files", table).rows
            if files["codecs"] != ["SNAPPY"]:
                raise Failure(f"the files are in {files['codecs']}, not Snappy")
            return replace(best, figures={"MiB written": files["bytes"] / 2**20})

    ours = race(lambda table: engines.photic("write", table, source))
    theirs = race(
        lambda table: engines.deltalake("write", table, source, "stream"),
        lambda table: engines.deltalake("write", table, source, "whole"),
    )
    yield f"Write `lineitem` at scale {scale}", ours, theirs


def slow_storage(engines: Engines, minio: Path) -> Results:
    table = f"s3://{s3.BUCKET}/remote"
    rows = range(layout.REMOTE_FILES * layout.ROWS_A_FILE)
    spans: list[tuple[float, float]] = []

    def delay(request: s3.Request) -> bool:
        started = time.perf_counter()
        time.sleep(DELAY_SECONDS)
        request.forward()
        spans.append((started, time.perf_counter()))
        return True

    def through(port: int) -> Engines:
        options = s3.storage_options(port)
        return replace(engines, environment={key.upper(): options[key] for key in options})

    def watched(answer: int, run: Callable[..., Run], *arguments: str) -> Callable[[], Run]:
        def way() -> Run:
            spans.clear()
            return replace(run(*arguments).expecting([{"n": answer}]), figures=_traffic(spans))

        return way

    with (
        tempfile.TemporaryDirectory() as folder,
        s3.minio(minio, Path(folder)) as direct,
        s3.proxy(direct, delay) as delayed,
    ):
        through(direct).make_data("remote", table)
        slow = through(delayed)
        total = sum(map(layout.amount_of, rows))
        jobs = [
            ("Open a table on S3 and count its rows", "count(*)", len(rows), ["count", table]),
            ("Open it and sum a column", "sum(amount)", total, ["dataset_sum", table, "amount"]),
        ]
        for title, aggregate, answer, other_way in jobs:
            query = f"select {aggregate} as n from t"
            ours = slow.at_its_best(watched(answer, slow.photic_sql, table, query))
            theirs = slow.at_its_best(
                watched(answer, slow.deltalake, "sql", table, query),
                watched(answer, slow.deltalake, *other_way),
            )
            yield title, ours, theirs


def _traffic(spans: list[tuple[float, float]]) -> dict[str, float]:
    """Round trips are the longest chain of requests in which each starts after the last ended."""
    round_trips, free_at = 0, float("-inf")
    for start, end in sorted(spans, key=lambda span: span[1]):
        if start >= free_at:
            round_trips, free_at = round_trips + 1, end
    changes = sorted([(start, 1) for start, _ in spans] + [(end, -1) for _, end in spans])
    at_once = max(itertools.accumulate(change for _, change in changes))
    return {"Requests": len(spans), "Round trips": round_trips, "Most requests at once": at_once}
