"""Writes the 99 queries of TPC-DS, with their validation parameters, to a JSON file.

The texts come from the package of DuckDB's extension. That loads only into the DuckDB of its own
version, so the two are installed apart from the peers, for as long as this takes.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

VERSION = "2.0.0"


def write(file: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        packages = [f"duckdb=={VERSION}", f"duckdb-extension-tpcds=={VERSION}"]
        pip = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-deps"]
        subprocess.run([sys.executable, *pip, "--target", folder, *packages], check=True)
        subprocess.run([sys.executable, __file__, folder, file], check=True)


def main(packages: Path, file: Path) -> None:
    sys.path.insert(0, str(packages))
    import duckdb

    connection = duckdb.connect()
    connection.load_extension(str(next(packages.rglob("tpcds.duckdb_extension"))))
    texts = connection.sql("select query from tpcds_queries() order by query_nr").fetchall()
    file.write_text(json.dumps([text.strip().removesuffix(";") for (text,) in texts]))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
