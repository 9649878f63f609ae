"""The options of a read or a write, and the engine that a task computes on."""

import os
from collections.abc import Collection, Mapping
from functools import cache

from pyspark import TaskContext

from photic import _native
from photic._engine import size_in_bytes
from photic._specs import Settings
from photic.errors import InvalidInputError

STORAGE, PROPERTY = "storage.", "delta."
COMMON = ("path", "memoryLimit", "spillDir")


class Options:
    """Spark passes any option on, so one that is misspelt must be refused here."""

    def __init__(self, given: Mapping[str, str], known: Collection[str]) -> None:
        self._given = {key.lower(): value for key, value in given.items()}
        names = [*COMMON, *known, STORAGE]
        for key in self._given:
            if not any(_is_named(key, name.lower()) for name in names):
                raise InvalidInputError(
                    f"there is no option {key!r}; choose from {', '.join(names)}"
                )
        if "path" not in self._given:
            raise InvalidInputError("no table is named; give load() or save() its location")
        self.path, self.storage = self._given["path"], self.under(STORAGE)

    def text(self, name: str) -> str | None:
        return self._given.get(name.lower())

    def names(self, name: str) -> list[str]:
        return [part.strip() for part in (self.text(name) or "").split(",") if part.strip()]

    def flag(self, name: str) -> bool:
        text = (self.text(name) or "false").lower()
        if text not in ("true", "false"):
            raise InvalidInputError(f"option {name} is {text!r}; give true or false")
        return text == "true"

    def number(self, name: str) -> int | None:
        text = self.text(name)
        if text is not None and not text.isdecimal():
            raise InvalidInputError(f"option {name} is {text!r}; give a whole number")
        return None if text is None else int(text)

    def size(self, name: str) -> int | None:
        text = self.text(name)
        return None if text is None else size_in_bytes(text)

    def under(self, prefix: str) -> dict[str, str]:
        given = self._given.items()
        return {key.removeprefix(prefix): value for key, value in given if key.startswith(prefix)}

    def engine(self) -> _native.Engine:
        """A task has the cores that Spark gave it, and the driver has all."""
        task = TaskContext.get()
        limits = (self.size("memoryLimit"), self.text("spillDir"))
        return _engine(os.getpid(), task.cpus() if task else None, *limits)


def _is_named(key: str, name: str) -> bool:
    return key.startswith(name) if name.endswith(".") else key == name


@cache
def _engine(
    _process: int, threads: int | None, memory_limit: int | None, spill_dir: str | None
) -> _native.Engine:
    # A read finds whether it depends on the time zone from its plan, and only this dialect's shows it.
    return _native.Engine(Settings(threads, memory_limit, spill_dir, dialect="datafusion"))
