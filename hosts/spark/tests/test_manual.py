"""The manual's examples run as they are written, in a process that has no Spark yet."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]

# The table that the tutorial leaves behind.
TUTORIAL = """
import photic

photic.connect("lake").sql('''
    create table sales (id bigint, day date, region string, amount decimal(10, 2));
    insert into sales values
        (1, '2026-05-04', 'east', 120.50), (2, '2026-05-11', 'west', 85.25),
        (3, '2026-05-19', 'east', 42.00), (4, '2026-06-02', 'west', 15.75),
        (5, '2026-06-23', 'north', 230.00), (6, '2026-06-30', 'north', 9.99)
''')
"""


def offline(example):
    """Names the jars of Delta that are already here, in place of the package to download."""
    folder = Path(os.environ["DELTA_JARS"])
    jars = ",".join(map(str, [*folder.glob("delta-*.jar"), *folder.glob("unitycatalog-*.jar")]))
    for version in re.findall(r"io\.delta:[\w.-]+:([\d.]+)", example):
        assert f"delta-storage-{version}.jar" in jars
    return re.sub(r'"spark\.jars\.packages": "[^"]*"', f'"spark.jars": {jars!r}', example)


@pytest.mark.both
@pytest.mark.parametrize("page", ["docs/spark.md", "docs/guides/spark.md"])
def test_a_page_on_spark(page, tmp_path):
    text = (ROOT / page).read_text()
    example = "".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))
    package = shutil.copytree(Path(os.environ["PHOTIC_PACKAGE"], "photic"), tmp_path / "photic")
    shutil.copy(os.environ["PHOTIC_SPARK_JAR"], package / "spark/photic-spark.jar")
    local = {
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_SUBMIT_ARGS": "--conf spark.ui.enabled=false pyspark-shell",
    }
    script = TUTORIAL + offline(example)
    shown = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | local, text=True
    )
    for output in re.findall(r"```\n\n```text\n(.*?)```", text, re.DOTALL):
        assert output in shown
    assert "PhoticHashAggregate" in shown
    assert "Fallback" not in shown
