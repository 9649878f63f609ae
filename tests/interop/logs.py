"""Looks into and edits the log of a table on disk."""

import json
from pathlib import Path

from engines import Table


def commit_file(table: Table, version: int) -> Path:
    return table.folder / "_delta_log" / f"{version:020}.json"


def newest_version(table: Table) -> int:
    return max(int(file.stem) for file in _files(table, "json"))


def actions(table: Table, kind: str, version: int | None = None) -> list[dict]:
    """The actions of one kind in a commit, by default the newest."""
    file = commit_file(table, newest_version(table) if version is None else version)
    return [line[kind] for line in map(json.loads, file.read_bytes().splitlines()) if kind in line]


def commit(table: Table, lines: list[dict]) -> None:
    file = commit_file(table, newest_version(table) + 1)
    file.write_text("".join(f"{json.dumps(line)}\n" for line in lines))


def checkpoint_files(table: Table) -> list[Path]:
    """The files of the newest version's checkpoint."""
    return sorted((table.folder / "_delta_log").glob(f"{newest_version(table):020}.checkpoint.*"))


def keep_only_the_checkpoint(table: Table) -> None:
    """Cleans up the log, so that a reader has nothing but the newest checkpoint to go by."""
    assert checkpoint_files(table), "the newest version has no checkpoint"
    newest = newest_version(table)
    for file in _files(table, "*"):
        # A checksum file can list every add.
        if int(file.name[:20]) < newest or file.suffix == ".crc":
            file.unlink()


def _files(table: Table, ending: str) -> list[Path]:
    return list((table.folder / "_delta_log").glob(f"{'[0-9]' * 20}.{ending}"))
