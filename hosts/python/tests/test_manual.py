"""The manual's examples run as they are written."""

import pytest
from pyspark.sql import SparkSession

import photic.spark
from helpers import run_examples


def test_the_python_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples("python.md")


def test_configure_adds_the_plug_in_to_what_a_builder_has(tmp_path):
    builder = SparkSession.builder.config("spark.jars", "own.jar").config("spark.plugins", "Own")
    jar = tmp_path / "a,b.jar"
    with pytest.raises(FileNotFoundError, match="hosts/spark/build"):
        photic.spark.configure(builder, jar)
    jar.touch()
    options = photic.spark.configure(photic.spark.configure(builder, jar), jar)._options
    assert options["spark.jars"] == f"own.jar,file://{tmp_path}/a%2Cb.jar"
    assert options["spark.plugins"] == "Own,photic.spark.PhoticPlugin"
