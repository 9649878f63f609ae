import os
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa
import pytest
from adbc_driver_manager import dbapi


@pytest.fixture(scope="session")
def driver():
    return Path(os.environ["PHOTIC_ADBC_DRIVER"])


@pytest.fixture
def lake(tmp_path):
    return tmp_path / "lake"


@pytest.fixture
def connect(driver, lake):
    """Opens another connection to the test's warehouse, with more options for the database."""
    with ExitStack() as opened:

        def connect(options=None):
            options = {"uri": str(lake), **(options or {})}
            return opened.enter_context(dbapi.connect(driver, db_kwargs=options, autocommit=True))

        yield connect


@pytest.fixture
def db(connect):
    return connect()


@pytest.fixture
def cursor(db):
    with db.cursor() as cursor:
        yield cursor


@pytest.fixture
def people(cursor):
    """The rows of a table of that name."""
    rows = pa.table({"id": [1, 2, 3], "name": ["Ann", None, "Cy"]})
    cursor.adbc_ingest("people", rows)
    return rows


@pytest.fixture
def rows(db):
    """Gives all the rows of a statement."""

    def rows(sql, parameters=None):
        with db.cursor() as cursor:
            return cursor.execute(sql, parameters).fetchall()

    return rows
