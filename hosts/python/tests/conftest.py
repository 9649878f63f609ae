import pyarrow as pa
import pytest

import photic


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table"


@pytest.fixture
def table(path):
    rows = pa.table({"id": [1, 2, 3], "Part Name": ["a", "a", "b"]})
    photic.write(path, rows, configuration={"delta.enableChangeDataFeed": "true"})
    return photic.Table(path)


@pytest.fixture(autouse=True)
def default_settings():
    yield
    photic.configure()
