"""A file that breaks its table's NOT NULL gives the right answer or an error, never a wrong one."""

import json

import pyarrow as pa
import pytest

import logs
from engines import Refusal


@pytest.mark.parametrize(
    "query",
    [
        "select count(x) from t",
        "select count(*) from t where x is null",
        "select count(*) from t where x is not null",
        "select count(*) from t where x = x",
        "select count(*) from t where x is not distinct from null",
        "select count(*) from (select x is null as gone from t) where gone",
        "select sum(case when x is null then 1 else 0 end) from t",
    ],
)
def test_the_declaration_is_not_trusted(query, photic, on_disk):
    photic.write(on_disk, pa.table({"id": [1, 2], "x": [7, None]}))
    [metadata] = logs.actions(on_disk, "metaData")
    schema = json.loads(metadata["schemaString"])
    schema["fields"][1]["nullable"] = False
    logs.commit(on_disk, [{"metaData": {**metadata, "schemaString": json.dumps(schema)}}])
    try:
        [found] = photic.select(on_disk, [query])
    except Refusal as refusal:
        assert "column `x` is NOT NULL, but is NULL in" in str(refusal)
    else:
        assert found[0].to_pylist() == [1]
