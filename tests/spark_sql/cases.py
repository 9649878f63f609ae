"""Expressions to compute, and what an engine made of one."""

from dataclasses import dataclass

# An outcome is a type and a text, or starts with one of these. A refusal is of the expression
# itself, and an error of its values.
REFUSAL, ERROR, PANIC = "refusal", "error", "panic"


@dataclass(frozen=True)
class Case:
    sql: str
    is_ansi: bool = True
    zone: str = "UTC"

    def __str__(self) -> str:
        return f"{str(self.is_ansi).lower()} {self.zone} {self.sql}"


def has_failed(outcome: str) -> bool:
    return outcome.startswith((REFUSAL, ERROR))


def shown_as(kind: str) -> tuple[str, str]:
    """The name and the expression for a value of a type, as `answer.rs` in `sql/tests` has them."""
    if kind == "binary":
        return kind, "hex({})"
    if kind.startswith(("interval day", "interval hour", "interval minute", "interval second")):
        seconds = "cast(cast({} as interval second) as decimal(20, 6))"
        return "duration", f"bigint({seconds} * 1000000)"
    if kind.startswith("interval"):
        return "interval", "timestamp '2000-01-01' + {}"
    return kind, "{}"


def as_text(query: str, kinds: list[str]) -> str:
    """A query of one text for each row of `query`, with the types and values of its columns."""
    names = [f"c{at}" for at in range(len(kinds))]
    values = (shown_as(kind)[1].format(name) for name, kind in zip(names, kinds, strict=True))
    row = f"struct({', '.join(values)})"
    return f"select typeof({row}) || string({row}) as line from ({query}) t({', '.join(names)})"
