import json
import os
import subprocess
from pathlib import Path

import pytest

import emulators
import s3
import unity
from engines import TIMEOUT_SECONDS, Cloud, Deltalake, Photic, Refusal, Spark, Table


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
def on_s3(amazon):
    return amazon.new_table()


@pytest.fixture(params=["on_disk", "on_s3"])
def table(request):
    """A place for a new table, on disk and on S3."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def amazon(minio):
    return Cloud("s3", minio, s3.storage_options)


@pytest.fixture(scope="session")
def azure():
    with emulators.azurite(setting("PHOTIC_PEERS")) as port:
        yield Cloud("az", port, emulators.azure_options)


@pytest.fixture(scope="session")
def google():
    with emulators.fake_gcs(setting("PHOTIC_PEERS")) as port:
        yield Cloud("gs", port, emulators.gcs_options)


CLOUDS = ["amazon", *[pytest.param(it, marks=pytest.mark.full) for it in ["azure", "google"]]]


@pytest.fixture(params=CLOUDS)
def cloud(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["on_disk", *CLOUDS])
def anywhere(request):
    """A place for a new table, on disk and in each cloud."""
    place = request.getfixturevalue(request.param)
    return place.new_table() if isinstance(place, Cloud) else place


@pytest.fixture
def sql(photic, catalog):
    """Runs a script as the user of the catalog who has a token."""

    def run(token, script, *flags):
        done = subprocess.run(
            [photic.binary, "sql", "--format=json", script, *flags],
            env=os.environ | {"PHOTIC_CATALOG": catalog.url, "PHOTIC_CATALOG_TOKEN": token},
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
        assert not token or token not in done.stderr
        if done.returncode:
            assert done.returncode == 1, done.stderr
            raise Refusal(done.stderr)
        return [tuple(json.loads(line).values()) for line in done.stdout.splitlines()]

    return run
