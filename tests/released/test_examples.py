"""A program that follows the last release's docs still works.

An example runs as it is written, given the files and tables that it names, and with stand-ins for
its servers. Commands that build, test or measure Photic are not run; what they name must exist.
"""

import json
import re
import shlex
import subprocess
import uuid
from itertools import pairwise
from pathlib import Path

import photic
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import s3
from release import ROOT, examples, files

SALES = pa.table({"id": [1, 2], "region": ["east", "west"], "amount": [9.5, 3.25]})

TOOLING = re.compile(
    r"^(?:\w+=\S+ )*((?:cargo|pip|maturin|python3|benches|tests|fuzz)\b.*)", re.MULTILINE
)

# For the Rust examples that are no whole programs. `CODE` is the example.
PROGRAMS = {
    "docs/commits.md": """CODE
        fn main() {
            let table = photic::Table::open_blocking("data/t").unwrap();
            let emptied = photic::block_on(truncate(table.snapshot())).unwrap();
            assert_eq!(photic::block_on(emptied.files()).unwrap().len(), 0);
        }""",
    "docs/stores.md": """use photic::{Location, StorageOptions, Table};
        #[tokio::main]
        async fn main() -> photic::Result<()> { CODE assert_eq!(table.version(), 0); Ok(()) }""",
    "docs/streams.md": """CODE
        fn main() -> Result<()> {
            photic::block_on(copy_clicks(&Table::open_blocking("data/t")?))?;
            Table::open_blocking("data/clicks").map(drop)
        }""",
}


def with_stand_ins(example, request):
    """Makes what the example reads, and gives its code with our servers in place of its own."""
    Path("may.csv").write_text("id,region,amount\n1,east,9.5\n2,west,3.25\n")
    Path("late.csv").write_text("id,region,amount\n3,east,0.5\n")
    pq.write_table(SALES, "may.parquet")
    photic.write("data/t", pa.table({"url": ["b", "a"], "kind": ["click", "view"]}))
    sales = f"s3://{s3.BUCKET}/{uuid.uuid4()}"
    if "s3://lake/sales" in example.code.replace("photic write s3://", ""):
        photic.write(sales, SALES)
    stand_ins = {
        "s3://lake/sales": sales,
        "eu-west-1": s3.REGION,
        "AWS_ACCESS_KEY_ID=...": f"AWS_ACCESS_KEY_ID={s3.KEY}",
        "AWS_SECRET_ACCESS_KEY=...": f"AWS_SECRET_ACCESS_KEY={s3.SECRET}",
        "/mnt/scratch": ".",
    }
    if "PHOTIC_CATALOG" in example.code:
        catalog = request.getfixturevalue("catalog")
        stand_ins |= {
            "https://catalog.example.com": catalog.url,
            "TOKEN=...": f"TOKEN={catalog.admin}",
            "shop.gold": catalog.new_schema(),
            "analysts": catalog.new_user()[0],
        }
    code = re.sub("|".join(map(re.escape, stand_ins)), lambda it: stand_ins[it[0]], example.code)
    elsewhere = re.search(rf"\b(?:https?://(?!{s3.HOST}:)|gs://|az://|abfss://)\S*", code)
    assert not elsewhere, "it needs a stand-in on loopback"
    return code


@pytest.mark.parametrize("example", examples("rust"), ids=str)
def test_rust(example, request, run_rust):
    code = with_stand_ins(example, request)
    program = "CODE" if "fn main" in code else PROGRAMS.get(example.page, "fn main() { CODE }")
    run_rust(program.replace("CODE", code))


RUST_FILES = {
    name: text
    for name, text in files("examples", "operators/examples").items()
    if name.endswith(".rs")
}


@pytest.mark.parametrize("name", RUST_FILES)
def test_rust_file(name, run_rust):
    run_rust(RUST_FILES[name], *(["0.001"] if name == "examples/tpch.rs" else []))


@pytest.mark.parametrize("example", examples("python"), ids=str)
def test_python(example, request, tmp_path):
    names = {"photic": photic, "frame": SALES, "lake": str(tmp_path)}
    if "spark" in example.code:
        names["spark"] = request.getfixturevalue("spark")
    exec(compile(with_stand_ins(example, request), str(example), "exec"), names)  # noqa: S102


@pytest.mark.parametrize(
    "example", [it for it in examples("sh") if TOOLING.sub("", it.code).strip()], ids=str
)
def test_shell(example, request):
    script = TOOLING.sub("", with_stand_ins(example, request))
    subprocess.run(["bash", "-euo", "pipefail", "-c", script], check=True)


def test_the_medallion_script():
    for name, text in files("examples/medallion").items():
        Path(Path(name).name).write_text(text)
    shown = subprocess.check_output(["bash", "run", "lake"], text=True)
    assert "oslo" in shown.lower()


@pytest.mark.parametrize(
    "command", dict.fromkeys(line for it in examples("sh") for line in TOOLING.findall(it.code))
)
def test_what_a_tooling_command_names_exists(command):
    words = shlex.split(command, comments=True)
    metadata = subprocess.check_output(
        ["cargo", "metadata", "--no-deps", "--format-version=1"], cwd=ROOT
    )
    packages = json.loads(metadata)["packages"]
    known = {it["name"] for package in packages for it in (package, *package["targets"])}
    assert {name for flag, name in pairwise(words) if flag in ("-p", "--example")} <= known

    paths = [ROOT / word.rpartition("subdirectory=")[2] for word in words if "/" in word]
    assert all(path.exists() for path in paths)
    if "benches/" in command:
        scripts = (paths[0] if paths[0].is_dir() else paths[0].parent).glob("*.py")
        source = "".join(script.read_text() for script in scripts)
        assert all(f'"{word}"' in source for word in words if word.startswith("--"))
