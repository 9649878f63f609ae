"""Makes a suite's Parquet files, and a Delta log over them, unless they are there already.

The log has what any Delta writer records for a file: its row count, and each column's bounds and
count of nulls. The peers read the same files and ignore it.
"""

import datetime
import decimal
import json
import subprocess
import sys
import uuid
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

import suites
import web_data

FIRST_COMMIT = Path("_delta_log") / f"{0:020}.json"

DELTA_TYPES = {
    pa.bool_(): "boolean",
    pa.int16(): "short",
    pa.int32(): "integer",
    pa.int64(): "long",
    pa.float64(): "double",
    pa.string(): "string",
    pa.string_view(): "string",
    pa.date32(): "date",
    pa.timestamp("us"): "timestamp_ntz",
}


def delta_field(field: pa.Field) -> dict[str, object]:
    kind = DELTA_TYPES.get(field.type) or f"decimal({field.type.precision},{field.type.scale})"
    return {"name": field.name, "type": kind, "nullable": field.nullable, "metadata": {}}


def to_json(value: object) -> object:
    if isinstance(value, datetime.datetime):
        return value.isoformat(timespec="milliseconds")
    # No decimal here has more digits than a float keeps.
    return float(value) if isinstance(value, decimal.Decimal) else str(value)


def file_statistics(file: Path) -> str:
    footer = pq.read_metadata(file)
    groups = [footer.row_group(group) for group in range(footer.num_row_groups)]
    stats: dict[str, Any] = {"minValues": {}, "maxValues": {}, "nullCount": {}}
    for at, name in enumerate(footer.schema.names):
        chunks = [group.column(at).statistics for group in groups]
        stats["nullCount"][name] = sum(chunk.null_count for chunk in chunks)
        if all(chunk.has_min_max for chunk in chunks):
            stats["minValues"][name] = min(chunk.min for chunk in chunks)
            stats["maxValues"][name] = max(chunk.max for chunk in chunks)
    return json.dumps({"numRecords": footer.num_rows, **stats}, default=to_json)


def write_log(table: Path) -> None:
    files = sorted(table.glob("*.parquet"))
    fields = [delta_field(field) for field in pq.read_schema(files[0])]
    protocol: dict[str, object] = {"minReaderVersion": 1, "minWriterVersion": 2}
    if any(field["type"] == "timestamp_ntz" for field in fields):
        features = {"readerFeatures": ["timestampNtz"], "writerFeatures": ["timestampNtz"]}
        protocol = {"minReaderVersion": 3, "minWriterVersion": 7, **features}
    metadata = {
        "id": str(uuid.uuid4()),
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json.dumps({"type": "struct", "fields": fields}),
        "partitionColumns": [],
        "configuration": {},
    }
    actions: list[object] = [{"protocol": protocol}, {"metaData": metadata}]
    for file in files:
        add = {
            "path": file.name,
            "partitionValues": {},
            "size": file.stat().st_size,
            "modificationTime": file.stat().st_mtime_ns // 10**6,
            "dataChange": True,
            "stats": file_statistics(file),
        }
        actions.append({"add": add})
    (table / FIRST_COMMIT).parent.mkdir(exist_ok=True)
    (table / FIRST_COMMIT).write_text("".join(f"{json.dumps(action)}\n" for action in actions))


def main(suite: str, folder: Path) -> None:
    tables = suites.WEB_TABLES if suite == "web" else suites.TPCH_TABLES
    if all((folder / table / FIRST_COMMIT).exists() for table in tables):
        return
    print(f"making {folder}", flush=True)
    if suite == "web":
        web_data.write(folder)
    else:
        generator = Path(sys.executable).parent / "tpchgen-cli"
        options = ["--scale-factor", suite.removeprefix("tpch-"), "--parts", "1", "--quiet"]
        subprocess.run([generator, "parquet", *options, "--output-dir", folder], check=True)
    for table in tables:
        write_log(folder / table)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
