"""Makes one of the benchmark's inputs. deltalake writes every checkpoint.

Usage: make_data.py large FOLDER FILES | lineitem FOLDER SCALE | orders FOLDER SCALE | remote URL
"""

import json
import random
import subprocess
import sys
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake import DeltaTable, convert_to_deltalake, write_deltalake

import layout
from layout import ROWS_A_FILE

START = datetime(2020, 1, 1, tzinfo=UTC)


def time_of(row: int) -> datetime:
    return START + timedelta(days=row / ROWS_A_FILE / layout.FILES_A_DAY)


def rows_of(file: int) -> pa.Table:
    ids = range(file * ROWS_A_FILE, (file + 1) * ROWS_A_FILE)
    return pa.table(
        {
            "id": ids,
            "at": [time_of(row) for row in ids],
            "amount": [layout.amount_of(row) for row in ids],
            "customer": [f"customer-{layout.amount_of(row):06}" for row in ids],
            "day": [layout.day_of(file)] * ROWS_A_FILE,
        }
    )


def made_up_add(file: int, chance: random.Random) -> dict[str, object]:
    def bounds(row: int, amount: int) -> dict[str, object]:
        at = time_of(row).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        return {"id": row, "at": at, "amount": amount, "customer": f"customer-{amount:06}"}

    first, day = file * ROWS_A_FILE, layout.day_of(file)
    statistics = {
        "numRecords": ROWS_A_FILE,
        "minValues": bounds(first, chance.randrange(200)),
        "maxValues": bounds(first + ROWS_A_FILE - 1, 100_002 - chance.randrange(200)),
        "nullCount": {"id": 0, "at": 0, "amount": 0, "customer": 0},
    }
    name = uuid.UUID(int=chance.getrandbits(128))
    return {
        "path": f"day={day}/part-00000-{name}-c000.snappy.parquet",
        "partitionValues": {"day": str(day)},
        "size": chance.randrange(25_000, 30_000),
        "modificationTime": int(time_of(first).timestamp() * 1000),
        "dataChange": True,
        "stats": json.dumps(statistics, separators=(",", ":")),
    }


def large(folder: Path, files: int) -> None:
    """Only the file that has the wanted row exists, so an engine that opens another fails."""
    table = folder / "table"
    real = layout.wanted_row(files) // ROWS_A_FILE
    write_deltalake(table, rows_of(real), partition_by=["day"])
    log = table / "_delta_log"
    first = [json.loads(line) for line in (log / f"{0:020}.json").read_text().splitlines()]
    [real_add] = [action["add"] for action in first if "add" in action]

    chance, commits = random.Random(0), layout.CHECKPOINT_VERSION - 1
    for commit in range(commits):
        with (log / f"{commit + 1:020}.json").open("w") as lines:
            for file in range(files * commit // commits, files * (commit + 1) // commits):
                add = real_add if file == real else made_up_add(file, chance)
                lines.write(json.dumps({"add": add}) + "\n")
    (log / f"{layout.CHECKPOINT_VERSION:020}.json").write_text('{"commitInfo":{}}\n')
    DeltaTable(table).create_checkpoint()
    for version in range(layout.CHECKPOINT_VERSION):
        (log / f"{version:020}.json").unlink()
    pq.write_table(rows_of(files), folder / "batch.parquet")


def tpch(table: str, folder: Path, scale: str) -> Path:
    generator = Path(sys.executable).parent / "tpchgen-cli"
    options = ["--scale-factor", scale, "--tables", table, "--quiet"]
    subprocess.run([generator, "parquet", *options, "--output-dir", folder], check=True)
    return folder / f"{table}.parquet"


def orders(folder: Path, scale: str) -> None:
    """The table, a source that has 1% as many rows, and the table as that should leave it."""

    def save(name: str, rows: pa.Table, files: int) -> None:
        (folder / name).mkdir()
        for file in range(files):
            start, end = (len(rows) * at // files for at in (file, file + 1))
            pq.write_table(rows[start:end], folder / name / f"part-{file:04}.parquet")
        convert_to_deltalake(folder / name)

    generated = tpch("orders", folder, scale)
    rows = pq.read_table(generated)
    generated.unlink()
    rows = rows.cast(
        pa.schema(
            (field.name, pa.string() if field.type == pa.string_view() else field.type)
            for field in rows.schema
        )
    )
    save("large", rows, layout.LARGE_FILES)
    save("small", rows, layout.SMALL_FILES)

    # Each has another order's values. One in ten has a new key too, since TPC-H's are positive.
    chance, count = random.Random(0), len(rows) // 100
    keys = rows["o_orderkey"].take(chance.sample(range(len(rows)), count))
    keys = pc.multiply(keys, [1 if at % 10 else -1 for at in range(count)])
    source = rows.take(chance.sample(range(len(rows)), count)).set_column(0, "o_orderkey", keys)
    pq.write_table(source, folder / "source.parquet")
    pq.write_table(source[1:2], folder / "one.parquet")
    kept = rows.filter(pc.invert(pc.is_in(rows["o_orderkey"], keys.combine_chunks())))
    save("merged", pa.concat_tables([kept, source]), layout.LARGE_FILES)


def remote(url: str) -> None:
    """A partition for each file, and a commit for each of the last few."""
    first_late = layout.REMOTE_FILES - layout.REMOTE_COMMITS_AFTER_CHECKPOINT
    files = [
        rows_of(file).append_column("shard", [[file] * ROWS_A_FILE])
        for file in range(layout.REMOTE_FILES)
    ]
    write_deltalake(url, pa.concat_tables(files[:first_late]), partition_by=["shard"])
    DeltaTable(url).create_checkpoint()
    for rows in files[first_late:]:
        write_deltalake(url, rows, mode="append")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["large", folder, files]:
            large(Path(folder), int(files))
        case ["lineitem", folder, scale]:
            tpch("lineitem", Path(folder), scale)
        case ["orders", folder, scale]:
            orders(Path(folder), scale)
        case ["remote", url]:
            remote(url)
        case _:
            sys.exit(__doc__)
