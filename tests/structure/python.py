"""Reads the imports between a Python package's modules, in functions and type checks too."""

import ast
from collections.abc import Iterator
from pathlib import Path

from structure.circles import Import


def imports(package: Path, base: Path) -> Iterator[Import]:
    """The imports within `package`, with files named from `base`."""
    files = {
        file.relative_to(package.parent).with_suffix("").parts: file
        for pattern in ("*.py", "*.pyi")
        for file in sorted(package.rglob(pattern))
    }
    modules = {parts: parts[:-1] if parts[-1] == "__init__" else parts for parts in files}
    known = set(modules.values())
    for parts, file in files.items():
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix: tuple[str, ...] = ()
                if isinstance(node, ast.ImportFrom):
                    prefix = (*parts[: -node.level], *filter(None, (node.module or "").split(".")))
                for alias in node.names:
                    path = (*prefix, *alias.name.split("."))
                    target = path if path in known else prefix
                    if target in known:
                        description = f"{file.relative_to(base)}:{node.lineno} {'.'.join(path)}"
                        yield Import(modules[parts][1:], target[1:], description)
