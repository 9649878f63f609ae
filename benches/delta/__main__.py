"""Races Photic against deltalake at opening, writing and changing Delta tables.

Run `python3 benches/delta`. It builds Photic, installs deltalake and MinIO, makes the data, checks
every answer, and prints a table.

This process uses only the standard library and stays small, because Linux counts a parent's peak
memory into that of each child. All that needs a package runs as a script in the peer's environment.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import changes
import contention
import contests
import s3
from runs import HERE, Engines, Failure, Run

ROOT = HERE.parent.parent
CONTESTS = ("open", "append", "checkpoint", "contend", "write", "s3", "merge", "compact", "cluster")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benches/delta", description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("--only", nargs="+", choices=CONTESTS, default=CONTESTS, help="default: all")
    add("--files", type=int, default=1_000_000, help="in the large table (default: a million)")
    add("--scale", default="1", help="of TPC-H's lineitem (default: 1)")
    add("--orders-scale", default="10", help="of the table that is changed (default: 10)")
    add("--runs", type=int, default=3, help="timed runs after the warm-up (default: 3)")
    add("--work", type=Path, default=ROOT / "target" / "delta", help="for peers, data and results")
    add("--binary", type=Path, help="an existing photic binary (default: build one)")
    add("--data-only", action="store_true", help="stop after installing and making the data")
    arguments = parser.parse_args()
    if arguments.files < 10 or arguments.runs < 1:
        parser.error("--files takes at least 10, and --runs at least 1")
    arguments.work = arguments.work.resolve()
    return arguments


def install_deltalake(venv: Path) -> Path:
    python = venv / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    pip = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([python, *pip, "-r", HERE / "requirements.txt"], check=True)
    return python


def install_minio(prefix: Path) -> Path:
    binary = prefix / "bin" / "minio"
    if not binary.exists():
        create = ["micromamba", "create", "--yes", "--quiet", "--channel", "conda-forge"]
        subprocess.run([*create, "--prefix", prefix, "--file", HERE / "conda.txt"], check=True)
    return binary


def build_photic() -> Path:
    subprocess.run(["cargo", "build", "--release", "-p", "photic-cli"], cwd=ROOT, check=True)
    metadata = subprocess.check_output(["cargo", "metadata", "--no-deps", "-q"], cwd=ROOT)
    return Path(json.loads(metadata)["target_directory"]) / "release" / "photic"


def data(engines: Engines, work: Path, kind: str, size: str) -> Path:
    folder = work / "data" / f"{kind}-{size}"
    if not folder.exists():
        print(f"making {folder}", file=sys.stderr)
        unfinished = folder.with_name("unfinished")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        engines.make_data(kind, unfinished, size)
        unfinished.rename(folder)
    return folder


def table_rows(title: str, ours: Run, theirs: Run | None) -> Iterator[str]:
    def measures(run: Run) -> dict[str, float]:
        memory = {"Peak MiB": run.peak_mib} if run.peak_mib else {}
        return {"Milliseconds": run.seconds * 1000, **memory, **run.figures}

    peers = measures(theirs) if theirs else {}
    for name, mine in measures(ours).items():
        ratio = f"{peers[name] / mine:.2f}x" if name in peers and mine else ""
        beside = f"{peers[name]:,.0f} | {ratio}" if name in peers else "|"
        yield f"| {title} | {name} | {mine:,.0f} | {beside} |"
        title = ""


def main() -> None:
    arguments = parse_arguments()
    work, chosen = arguments.work, set(arguments.only)
    python = install_deltalake(work / "venv")
    s3.forget_real_accounts()
    binary = arguments.binary or (Path("photic") if arguments.data_only else build_photic())
    engines = Engines(binary, python, arguments.runs)

    # Each is a generator, which does nothing until the data of all is ready.
    races = []
    on_large = {
        "open": contests.point_queries,
        "append": contests.appends,
        "checkpoint": contests.checkpoints,
    }
    for name, contest in on_large.items():
        if name in chosen:
            large = data(engines, work, "large", str(arguments.files))
            races.append(contest(engines, large, arguments.files))
    if "contend" in chosen:
        races.append(contention.updates(engines))
    if "write" in chosen:
        lineitem = data(engines, work, "lineitem", arguments.scale)
        races.append(contests.lineitem(engines, lineitem, arguments.scale))
    if "s3" in chosen:
        races.append(contests.slow_storage(engines, install_minio(work / "conda")))
    edits = {"merge": changes.merges, "compact": changes.compaction, "cluster": changes.clustering}
    for name, edit in edits.items():
        if name in chosen:
            races.append(edit(engines, data(engines, work, "orders", arguments.orders_scale)))
    if arguments.data_only:
        return

    pin = (HERE / "requirements.txt").read_text().split()[0].replace("==", " ")
    lines = [
        f"{os.cpu_count()} cores; {pin}. The median of {arguments.runs} runs after a warm-up.\n",
        "| Job | Measure | Photic | deltalake | deltalake over Photic |",
        "| --- | --- | ---: | ---: | ---: |",
    ]
    print(*lines, sep="\n", flush=True)
    for race in races:
        for result in race:
            rows = list(table_rows(*result))
            print(*rows, sep="\n", flush=True)
            lines += rows
    (work / "delta.md").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    try:
        main()
    except (Failure, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
