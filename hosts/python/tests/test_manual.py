"""The manual's examples run as they are written."""

from helpers import run_examples


def test_the_python_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples("python.md")
