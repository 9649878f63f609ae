"""Expressions to compute, and what an engine made of one."""

from dataclasses import dataclass

# An outcome is a type and a text, or starts with one of these. A refusal is of the expression
# itself, and an error of its values.
REFUSAL, ERROR = "refusal", "error"


@dataclass(frozen=True)
class Case:
    sql: str
    is_ansi: bool = True
    zone: str = "UTC"

    def __str__(self) -> str:
        return f"{str(self.is_ansi).lower()} {self.zone} {self.sql}"


def has_failed(outcome: str) -> bool:
    return outcome.startswith((REFUSAL, ERROR))
