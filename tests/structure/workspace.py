"""The workspace's rules: its layers, no circles, and little hidden API."""

import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from structure import python, rust
from structure.circles import circles

# What lies right below each crate, by folder. A crate may depend on anything below it.
LAYERS: dict[str, list[str]] = {
    "kernels": [],
    "store": [],
    "parquet": [],
    "expr": ["kernels"],
    "sql": ["expr"],
    "plan": ["expr"],
    "operators": ["plan"],
    "scan": ["expr", "parquet", "store"],
    "txlog": ["kernels", "parquet", "store"],
    ".": ["operators", "scan", "sql", "txlog"],
    "formats": ["."],
    "integrations": ["."],
    "hosts/datafusion": ["formats", "integrations"],
    "hosts/adbc": ["hosts/datafusion"],
    "hosts/adbc/protoc": [],
    "hosts/cli": ["hosts/datafusion"],
    "hosts/python": ["hosts/datafusion"],
    "hosts/spark": ["operators", "scan"],
    "tests/reference": ["plan"],
    "benches": [".", "tests/reference"],
}
MAX_HIDDEN_ITEMS = 15

Manifest = dict[str, Any]


def faults(root: Path, only: Sequence[str] = ()) -> list[str]:
    """Every breach of the rules, in the crates whose folders are given or else in all."""
    members = [".", *read_manifest(root)["workspace"]["members"]]
    manifests = {folder: read_manifest(root / folder) for folder in members}
    folders = {manifest["package"]["name"]: folder for folder, manifest in manifests.items()}
    found, hidden = [], []
    for folder in [Path(each).as_posix() for each in only] or members:
        if folder not in manifests:
            found.append(f"{folder} holds no crate of the workspace")
            continue
        name = manifests[folder]["package"]["name"]
        found += layering_faults(folder, manifests[folder], folders)
        for file in (root / folder / "src/lib.rs", root / folder / "src/main.rs"):
            if file.exists():
                found += circles(name, rust.imports(file, root))
        for file in (root / folder).glob("python/*/__init__.py"):
            found += circles(f"Python's {file.parent.name}", python.imports(file.parent, root))
        for file in sorted((root / folder / "src").rglob("*.rs")):
            hidden += [f"    {file.relative_to(root)}:{line}" for line in rust.hidden_items(file)]
    if len(hidden) > MAX_HIDDEN_ITEMS:
        heading = f"{len(hidden)} items are doc(hidden), and at most {MAX_HIDDEN_ITEMS} may be"
        found.append("\n".join([heading, *hidden]))
    return found


def read_manifest(folder: Path) -> Manifest:
    return tomllib.loads((folder / "Cargo.toml").read_text(encoding="utf-8"))


def layering_faults(folder: str, manifest: Manifest, folders: dict[str, str]) -> Iterator[str]:
    """Tests may use any crate of ours, but DataFusion only in a host."""
    name = manifest["package"]["name"]
    if folder not in LAYERS:
        yield f"{name} is in no layer; add {folder} to LAYERS in tests/structure/workspace.py"
        return
    needed = dependencies(manifest, "dependencies") | dependencies(manifest, "build-dependencies")
    for other in sorted(needed | dependencies(manifest, "dev-dependencies")):
        brings_datafusion = other.startswith("datafusion") or is_host(folders.get(other, ""))
        if brings_datafusion and not is_host(folder):
            yield f"{name} depends on {other}, but only hosts may depend on DataFusion"
        elif other in needed and other in folders and folders[other] not in below(folder):
            yield f"{name} depends on {other}, which is not below it"


def dependencies(manifest: Manifest, kind: str) -> set[str]:
    return {
        entry.get("package", name) if isinstance(entry, dict) else name
        for table in (manifest, *manifest.get("target", {}).values())
        for name, entry in table.get(kind, {}).items()
    }


def is_host(folder: str) -> bool:
    return folder.startswith("hosts/")


def below(folder: str) -> set[str]:
    return {each for lower in LAYERS[folder] for each in (lower, *below(lower))}
