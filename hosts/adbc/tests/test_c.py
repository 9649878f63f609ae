"""The C example, against the header that Python's driver manager brings."""

import subprocess
from pathlib import Path

import adbc_driver_manager
import pytest


@pytest.fixture(scope="module")
def program(driver, tmp_path_factory):
    program = tmp_path_factory.mktemp("c") / "sales"
    source = Path(__file__).parent.parent / "example" / "sales.c"
    headers = Path(adbc_driver_manager.__file__).parent / "arrow-adbc"
    library = ["-L", driver.parent, "-l", "photic_adbc", f"-Wl,-rpath,{driver.parent}"]
    checks = ["-std=c11", "-Wall", "-Wextra", "-Werror"]
    subprocess.run(["cc", *checks, "-I", headers, source, *library, "-o", program], check=True)
    return program


def test_it_ingests_and_queries(program, lake, rows):
    first, second = (subprocess.check_output([program, lake], text=True) for _ in range(2))
    assert first == "ingested 4 rows\nstore 1 sold 42\nstore 2 sold 70\n"
    assert second == "ingested 4 rows\nstore 1 sold 84\nstore 2 sold 140\n"
    assert rows("select count(*) from sales") == [(8,)]


def test_it_gets_the_message_of_an_error(program, lake, cursor):
    cursor.execute("create table sales (store bigint)")
    outcome = subprocess.run([program, lake], capture_output=True, text=True, check=False)
    assert outcome.returncode == 1
    assert "no column `amount`" in outcome.stderr
