"""Small random tables that share their columns' names, and differ in their types."""

from dataclasses import dataclass
from random import Random

from scopes import Column, Kind

WORDS = ("''", "'a'", "'b'", "'ab'", "'B'")


@dataclass(frozen=True)
class Table:
    name: str
    types: dict[str, str]
    batches: list[str]
    """The VALUES of each insert, and so of each file."""
    clauses: str
    """What only Photic's CREATE TABLE has."""

    def columns(self, alias: str) -> list[Column]:
        return [Column(alias, name, kind_of(name)) for name in self.types]

    def declaration(self) -> str:
        return f"{self.name} ({', '.join(f'{name} {it}' for name, it in self.types.items())})"


def kind_of(name: str) -> Kind:
    return "text" if name == "s" else "number"


def random_table(name: str, random: Random, is_target: bool) -> Table:
    """A target of changes has only integers that allow NULL, so that any assignment fits."""
    names = ["id", *random.sample(["k", "v", "s"], random.randint(1, 3))]
    random.shuffle(names)
    numbers = ["int", "bigint", "bigint not null", "smallint"]
    types = {it: "bigint" if is_target else random.choice(numbers) for it in names}
    if "s" in types:
        types["s"] = "text"

    def cell(name: str) -> str:
        if "not null" not in types[name] and random.random() < 0.2:
            return "null"
        return random.choice(WORDS) if name == "s" else str(random.randint(0, 4))

    def batch() -> str:
        rows = range(random.randint(1, 5))
        return ", ".join(f"({', '.join(map(cell, names))})" for _ in rows)

    clauses = "partitioned by (id) " if random.random() < 0.15 else ""
    if is_target and random.random() < 0.5:
        clauses += "tblproperties ('delta.enableDeletionVectors' = 'true')"
    batches = [batch() for _ in range(random.choices([0, 1, 2], [1, 8, 6])[0])]
    return Table(name, types, batches, clauses)
