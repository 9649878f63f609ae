import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from pyspark.sql import SparkSession

import s3
import unity

PEERS = Path(os.environ["PHOTIC_PEERS"])

# What the examples name, besides the standard library.
CRATES = ("photic", "tokio", "tempfile", "futures", "rayon", "tpchgen")


@pytest.fixture(scope="session", autouse=True)
def minio(tmp_path_factory):
    """Every example finds S3 on loopback, with dummy keys."""
    s3.forget_real_accounts()
    with s3.minio(PEERS / "conda/bin/minio", tmp_path_factory.mktemp("minio")) as port:
        os.environ |= {name.upper(): value for name, value in s3.storage_options(port).items()}
        yield port


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PHOTIC_CATALOG", raising=False)


@pytest.fixture
def catalog(tmp_path_factory, minio):
    with unity.server(PEERS / "catalog", tmp_path_factory.mktemp("catalog"), minio) as server:
        yield server


@pytest.fixture
def spark():
    os.environ |= {"SPARK_LOCAL_IP": s3.HOST, "PYSPARK_PYTHON": sys.executable}
    settings = {
        "spark.master": "local[1]",
        "spark.driver.host": s3.HOST,
        "spark.driver.bindAddress": s3.HOST,
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.ui.enabled": "false",
    }
    session = SparkSession.builder.config(map=settings).getOrCreate()
    yield session
    java = session.sparkContext._gateway.proc
    session.stop()
    java.stdin.close()
    java.wait()


@pytest.fixture(scope="session")
def run_rust():
    """Links a program with the libraries that Cargo has built for the workspace, and runs it."""
    lines = Path(os.environ["PHOTIC_ARTIFACTS"]).read_text().splitlines()
    libraries = {
        message["target"]["name"]: Path(file)
        for message in map(json.loads, lines)
        for file in message.get("filenames", ())
        if file.endswith(".rlib") and message["target"]["name"].startswith(CRATES)
    }
    flags = [f"--extern={name}={file}" for name, file in libraries.items()]
    flags.append(f"-Ldependency={libraries['tokio'].parent}")

    def run(source, *arguments):
        Path("main.rs").write_text(source)
        subprocess.run(["rustc", "--edition=2024", "main.rs", *flags], check=True)
        try:
            subprocess.run(["./main", *arguments], check=True)
        finally:
            os.remove("main")

    return run
