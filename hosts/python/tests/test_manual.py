"""The manual's examples run as they are written, and print what it says.

Each page runs in an empty folder: first its `sh` and `sql` blocks, in order, and then its `python`
blocks as one program. A `text` block straight after an example is a part of what that prints.
The `rust` blocks are doctests.
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from pyspark.sql import SparkSession

import photic.spark

ROOT = Path(__file__).parents[3]
PAGES = ["README.md", *sorted(str(it.relative_to(ROOT)) for it in ROOT.glob("docs/**/*.md"))]
BINARY = Path(os.environ.get("PHOTIC_BINARY", ROOT / "target/debug/photic"))
DRIVER = Path(os.environ.get("PHOTIC_ADBC_DRIVER", ROOT / "target/debug/libphotic_adbc.so"))

BLOCK = re.compile(r"^```(\w+)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.DOTALL | re.MULTILINE)

# Lines that install, build, test or measure Photic. tests/install/run installs it in each way.
TOOLING = re.compile(
    r"^(\w+=\S+ )*(cargo |pip |maturin |python3 benches|(benches|hosts|tests|fuzz)/).*\n",
    re.MULTILINE,
)

# The blocks that are not run here, and why.
ELSEWHERE = {
    ("docs/guides/spark.md", "python"): "needs the jar; hosts/spark/tests/test_manual.py runs it",
    ("docs/internals/architecture.md", "sql"): "needs TPC-H's tables, and is not for a user",
    ("docs/internals/testing.md", "sh"): "these are the test suites themselves",
    ("docs/reference/catalog.md", "sh"): "needs Unity Catalog; tests/released/run starts one",
    ("docs/reference/spark-source.md", "python"): "needs a cluster; test_spark.py runs it",
    ("docs/reference/stores.md", "sh"): "needs S3; tests/released/run starts MinIO",
    ("docs/spark.md", "python"): "needs the jar; hosts/spark/tests/test_manual.py runs it",
    ("docs/spark.md", "sh"): "needs a release jar, and a job of the reader's own",
}


def blocks(page, *languages):
    return [
        (language, code, shown)
        for language, code, shown in BLOCK.findall((ROOT / page).read_text())
        if language in languages and (page, language) not in ELSEWHERE
    ]


def as_shell(language, code):
    if language == "sql":
        return f"photic sql --warehouse lake {shlex.quote(code)}\n"
    return TOOLING.sub("", code)


def check(command, examples, folder):
    environment = {key: value for key, value in os.environ.items() if "PHOTIC_" not in key}
    environment["PATH"] = f"{BINARY.parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        command,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout
    for _, _, shown in examples:
        assert shown in done.stdout, done.stdout


def check_python(page, folder):
    if examples := blocks(page, "python"):
        program = "".join(code for _, code, _ in examples)
        program = program.replace("target/release/libphotic_adbc.so", str(DRIVER))
        check([sys.executable, "-c", program], examples, folder)


@pytest.mark.parametrize("page", [it for it in PAGES if blocks(it, "sh", "sql", "python")])
def test_a_page_runs(page, tmp_path):
    examples = blocks(page, "sh", "sql")
    script = "".join(as_shell(language, code) for language, code, _ in examples)
    check(["sh", "-ec", script], examples, tmp_path)
    check_python(page, tmp_path)


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_the_first_python_needs_no_command(page, tmp_path):
    check_python(page, tmp_path)


def test_no_example_is_forgotten():
    sources = (ROOT / "src/lib.rs").read_text()
    sources += (ROOT / "formats/src/lib.rs").read_text()
    sources += (ROOT / "hosts/datafusion/src/lib.rs").read_text()
    found = {(it, block[0]) for it in PAGES for block in BLOCK.findall((ROOT / it).read_text())}
    assert set(ELSEWHERE) <= found
    assert {language for _, language in found} <= {"sh", "sql", "python", "rust", "text", "toml"}
    assert [page for page, it in found if it == "rust" and f'/{page}")]' not in sources] == []


def test_configure_adds_the_plug_in_to_what_a_builder_has(tmp_path):
    builder = SparkSession.builder.config("spark.jars", "own.jar").config("spark.plugins", "Own")
    jar = tmp_path / "a,b.jar"
    with pytest.raises(FileNotFoundError, match="hosts/spark/build"):
        photic.spark.configure(builder, jar)
    jar.touch()
    options = photic.spark.configure(photic.spark.configure(builder, jar), jar)._options
    assert options["spark.jars"] == f"own.jar,file://{tmp_path}/a%2Cb.jar"
    assert options["spark.plugins"] == "Own,photic.spark.PhoticPlugin"
