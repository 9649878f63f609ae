"""Random expressions that mean the same in both engines, and cannot fail."""

from abc import ABC, abstractmethod
from random import Random

from scopes import Kind, Scope
from tables import WORDS

COMPARISONS = ("=", "<>", "<", "<=", ">", ">=")


class Expressions(ABC):
    def __init__(self, random: Random) -> None:
        self.random = random
        self.subqueries_left = 0

    @abstractmethod
    def subquery(self, scope: Scope, kinds: list[Kind], is_scalar: bool) -> str:
        """A query, in parentheses, that may read `scope`."""

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def kind(self) -> Kind:
        return "text" if self.chance(0.15) else "number"

    def constant(self, kind: Kind) -> str:
        if self.chance(0.08):
            return f"cast(null as {'text' if kind == 'text' else 'int'})"
        return self.random.choice(WORDS) if kind == "text" else str(self.random.randint(0, 4))

    def column(self, scope: Scope, kind: Kind) -> str:
        outer = scope.outer_spellings(kind) if self.chance(0.04) else []
        names = outer or scope.spellings(kind)
        return self.random.choice(names) if names else self.constant(kind)

    def value(self, scope: Scope, kind: Kind, depth: int = 2) -> str:
        if self._takes_subquery(0.07):
            return self.subquery(scope, [kind], True)
        if depth == 0 or self.chance(0.65):
            return self.constant(kind) if self.chance(0.12) else self.column(scope, kind)

        def operand(of: Kind = kind) -> str:
            return self.value(scope, of, depth - 1)

        match self.random.randrange(6), kind:
            case 0, _:
                return f"coalesce({operand()}, {operand()})"
            case 1, _:
                return f"nullif({operand()}, {operand()})"
            case 2, _:
                otherwise = f" else {operand()}" if self.chance(0.7) else ""
                return (
                    f"case when {self.condition(scope, depth - 1)} then {operand()}{otherwise} end"
                )
            case 3, "number":
                return f"cast({operand()} as bigint)"
            case _, "number":
                return f"({operand()} {self.random.choice('+-')} {operand()})"
            case _:
                return f"cast({operand('number')} as text)"

    def condition(self, scope: Scope, depth: int = 2) -> str:
        kind = self.kind()

        def operand() -> str:
            return self.value(scope, kind, min(depth, 1))

        def maybe_not() -> str:
            return self.random.choice(["", "not "])

        if self._takes_subquery(0.35):
            match self.random.randrange(4):
                case 0:
                    return f"{maybe_not()}exists {self.subquery(scope, [kind], False)}"
                case 1:
                    return f"{operand()} {maybe_not()}in {self.subquery(scope, [kind], False)}"
                case 2:
                    test = f"{self.random.choice(COMPARISONS)} {self.random.choice(['any', 'all'])}"
                    return f"{operand()} {test} {self.subquery(scope, [kind], False)}"
                case _:
                    test = self.random.choice(COMPARISONS)
                    return f"{operand()} {test} {self.subquery(scope, [kind], True)}"
        match self.random.randrange(12 if depth else 8):
            case 0:
                return f"{operand()} is {maybe_not()}null"
            case 1:
                return f"({operand()} is {maybe_not()}distinct from {operand()})"
            case 2:
                return f"{operand()} {maybe_not()}in ({self.constant(kind)}, {operand()})"
            case 3:
                return f"({operand()} {maybe_not()}between {operand()} and {operand()})"
            case 8 | 9 | 10:
                terms = (self.condition(scope, depth - 1) for _ in range(2))
                return f"({self.random.choice([' and ', ' or ']).join(terms)})"
            case 11:
                inner = self.condition(scope, depth - 1)
                return self.random.choice([f"not ({inner})", f"({inner}) is null"])
            case _:
                return f"{operand()} {self.random.choice(COMPARISONS)} {operand()}"

    def link(self, near: list[str], far: list[str]) -> str:
        """A comparison of two sets of columns, as joins and correlations have."""
        sides = [self.random.choice(near), self.random.choice(far)]
        if self.chance(0.1):
            sides[0] += " + 1"
        self.random.shuffle(sides)
        test = self.random.choices(["=", "is not distinct from", "<", "<>"], [12, 4, 3, 2])[0]
        return f"({sides[0]} {test} {sides[1]})"

    def aggregate(self, scope: Scope, kind: Kind) -> str:
        scope = scope.closed()
        function = self.random.choice(["min", "max"] + ["count", "sum"] * (kind == "number"))
        if function == "count" and self.chance(0.5):
            return "count(*)"
        distinct = "distinct " if self.chance(0.15) else ""
        only = f" filter (where {self.condition(scope, 0)})" if self.chance(0.08) else ""
        return f"{function}({distinct}{self.value(scope, kind, 1)}){only}"

    def window(self, scope: Scope) -> str:
        """Its value is the same in whatever order ties come."""
        scope = scope.closed()
        keys = [f"{self.column(scope, 'number')} + 0" for _ in range(3)]
        partition = f"partition by {keys[0]}" if self.chance(0.6) else ""
        order = f" order by {keys[1]}{self.direction()}" if self.chance(0.6) else ""
        totals = ["count(*)", *(f"{it}({keys[2]})" for it in ("min", "max", "sum", "count"))]
        call = self.random.choice(["rank()", "dense_rank()", *totals])
        if order and call in totals and self.chance(0.5):
            start = self.random.choice(["unbounded preceding", "2 preceding", "current row"])
            end = self.random.choice(["unbounded following", "1 following", "current row"])
            order += f" range between {start} and {end}"
        return f"cast({call} over ({partition}{order}) as bigint)"

    def direction(self) -> str:
        return self.random.choice(
            [" nulls first", " nulls last", " desc nulls first", " desc nulls last"]
        )

    def _takes_subquery(self, share: float) -> bool:
        takes = self.subqueries_left > 0 and self.chance(share)
        self.subqueries_left -= takes
        return takes
