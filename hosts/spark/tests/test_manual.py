"""The manual's examples run as they are written, in a process that has no Spark yet."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]


@pytest.mark.both
@pytest.mark.parametrize("page", ["docs/spark.md", "docs/guides/spark.md"])
def test_a_page_on_spark(page, tmp_path):
    example = "".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))
    package = shutil.copytree(Path(os.environ["PHOTIC_PACKAGE"], "photic"), tmp_path / "photic")
    shutil.copy(os.environ["PHOTIC_SPARK_JAR"], package / "spark/photic-spark.jar")
    local = {
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_SUBMIT_ARGS": "--conf spark.ui.enabled=false pyspark-shell",
    }
    script = f"lake = {str(tmp_path)!r}\n{example}"
    shown = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | local, text=True
    )
    assert "PhoticHashAggregate" in shown
    assert "Fallback" not in shown
