import pytest

import harness
import s3
import tables


def pytest_addoption(parser):
    parser.addoption("--cases", type=int, help="how many random cases each fuzzer runs")
    parser.addoption("--seed", type=int, default=0, help="that of the first case")


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    s3.forget_real_accounts()
    folder = tmp_path_factory.mktemp("spark")
    session = harness.start(folder)
    tables.make(session, folder)
    yield session
    session.stop()
