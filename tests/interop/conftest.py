import os
import uuid
from pathlib import Path

import pytest

import s3
import unity
from engines import Deltalake, Photic, Spark, Table


def setting(name):
    if name not in os.environ:
        pytest.exit(f"{name} is not set; start these tests with tests/interop/run")
    return Path(os.environ[name]).resolve()


def pytest_configure():
    s3.forget_real_accounts()


@pytest.fixture(scope="session")
def photic(tmp_path_factory):
    return Photic(setting("PHOTIC_BINARY"), tmp_path_factory.mktemp("inputs"))


@pytest.fixture(scope="session")
def deltalake():
    return Deltalake()


@pytest.fixture(scope="session")
def old_python():
    """The interpreter that has the readers of January 2025."""
    return setting("PHOTIC_PEERS") / "old" / "bin" / "python"


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    engine = Spark(setting("PHOTIC_PEERS") / "jars", tmp_path_factory.mktemp("spark"))
    yield engine
    engine.stop()


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    binary = setting("PHOTIC_PEERS") / "conda" / "bin" / "minio"
    with s3.minio(binary, tmp_path_factory.mktemp("minio")) as port:
        yield port


@pytest.fixture(scope="session")
def catalog(tmp_path_factory, minio):
    jars = setting("PHOTIC_PEERS") / "catalog"
    with unity.server(jars, tmp_path_factory.mktemp("catalog"), minio) as server:
        yield server


@pytest.fixture
def on_disk(tmp_path):
    return Table(str(tmp_path / "table"))


@pytest.fixture
def on_s3(minio):
    return Table(f"s3://{s3.BUCKET}/{uuid.uuid4()}", s3.storage_options(minio))


@pytest.fixture(params=["on_disk", "on_s3"])
def table(request):
    """A place for a new table, in each store."""
    return request.getfixturevalue(request.param)
