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

import nested_data
import suites
import tpcds_queries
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


def delta_type(kind: pa.DataType) -> object:
    if pa.types.is_struct(kind):
        return {"type": "struct", "fields": [delta_field(field) for field in kind]}
    if pa.types.is_map(kind):
        halves = {"keyType": delta_type(kind.key_type), "valueType": delta_type(kind.item_type)}
        return {"type": "map", **halves, "valueContainsNull": True}
    if pa.types.is_list(kind):
        return {"type": "array", "elementType": delta_type(kind.value_type), "containsNull": True}
    return DELTA_TYPES.get(kind) or f"decimal({kind.precision},{kind.scale})"


def delta_field(field: pa.Field) -> dict[str, object]:
    kind = delta_type(field.type)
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
    for at in range(footer.num_columns):
        if footer.schema.column(at).max_repetition_level > 0:
            continue
        chunks = [group.column(at).statistics for group in groups]
        known = {"nullCount": sum(chunk.null_count for chunk in chunks)}
        if all(chunk.has_min_max for chunk in chunks):
            known["minValues"] = min(chunk.min for chunk in chunks)
            known["maxValues"] = max(chunk.max for chunk in chunks)
        *structs, name = footer.schema.column(at).path.split(".")
        for kind, value in known.items():
            fields = stats[kind]
            for struct in structs:
                fields = fields.setdefault(struct, {})
            fields[name] = value
    return json.dumps({"numRecords": footer.num_rows, **stats}, default=to_json)


def write_log(table: Path) -> None:
    files = sorted(table.glob("*.parquet"))
    fields = [delta_field(field) for field in pq.read_schema(files[0])]
    protocol: dict[str, object] = {"minReaderVersion": 1, "minWriterVersion": 2}
    if '"timestamp_ntz"' in json.dumps(fields):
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


def generate(folder: Path) -> None:
    family, _, scale = folder.name.partition("-")
    if family in ("web", "nested"):
        (web_data if family == "web" else nested_data).write(folder)
        return
    program, *command = ["tpchgen-cli"] if family == "tpch" else ["tpcgen-cli", "tpcds"]
    options = ["--scale-factor", scale, "--parts", "1", "--quiet", "--output-dir", str(folder)]
    subprocess.run(
        [Path(sys.executable).parent / program, *command, "parquet", *options], check=True
    )
    if family == "tpcds":
        tpcds_queries.write(folder / suites.TPCDS_QUERIES)


def main(folder: Path) -> None:
    tables = suites.tables_in(folder)
    if not all((folder / table / FIRST_COMMIT).exists() for table in tables):
        print(f"making {folder}", flush=True)
        generate(folder)
        for table in tables:
            write_log(folder / table)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
