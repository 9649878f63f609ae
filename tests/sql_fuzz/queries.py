"""Random queries, whose aliases are chosen to collide with each other and with tables and columns."""

import re
from dataclasses import dataclass, replace
from random import Random

from expressions import Expressions
from scopes import Column, Kind, Scope
from tables import Table, kind_of

ALIASES = ("t", "a", "b", "c", "x", "y")
OUTPUTS: dict[Kind, tuple[str, ...]] = {
    "number": ("id", "k", "v", "n", "m"),
    "text": ("s", "u", "w"),
}


def for_engine(sql: str, engine: int) -> str:
    """`{ours|theirs}` marks the few places where DuckDB departs from the standard."""
    return re.sub(r"\{(.*?)\|(.*?)\}", lambda both: both[engine + 1], sql)


@dataclass(frozen=True)
class Rows:
    sql: str
    columns: list[Column]
    is_sorted: bool = False


class Queries(Expressions):
    def __init__(self, random: Random, tables: list[Table]) -> None:
        super().__init__(random)
        self.tables = tables
        self.common_tables: list[Rows] = []
        self.tables_left = 0

    def begin(self) -> None:
        """Sets how large the next statement may be."""
        self.subqueries_left = self.random.choice([0, 1, 1, 1, 2, 3])
        self.tables_left = self.random.choice([0, 0, 1, 1, 2, 3])
        self.common_tables = []

    def statement(self) -> Rows:
        self.begin()
        prefix = ""
        if self.chance(0.08):
            common = self.query(None, self.kinds())
            prefix = f"with w as ({common.sql}) "
            self.common_tables = [Rows("w", common.columns)]
        rows = self.star() if self.chance(0.15) else self.query(None, self.kinds(), is_whole=True)
        return replace(rows, sql=prefix + rows.sql)

    def kinds(self) -> list[Kind]:
        return [self.kind() for _ in range(self.random.randint(1, 3))]

    def subquery(self, scope: Scope, kinds: list[Kind], is_scalar: bool) -> str:
        outer = scope if self.chance(0.8) else None
        if is_scalar:
            return f"({self.select(outer, kinds, is_scalar=True).sql})"
        query = self.query(outer, kinds).sql
        # After ANY or ALL, our parser ends a query at a parenthesis that it starts with.
        return f"(select * from ({query}) q)" if query.startswith("(") else f"({query})"

    def query(self, outer: Scope | None, kinds: list[Kind], is_whole: bool = False) -> Rows:
        if not self._takes_table(0.15):
            return self.select(outer, kinds, is_whole=is_whole)
        left, right = self.select(outer, kinds), self.select(outer, kinds)
        operator = self.random.choice(["union", "intersect", "except"]) + self.random.choice(
            ["", " all"]
        )
        return Rows(f"({left.sql}) {operator} ({right.sql})", left.columns)

    def star(self) -> Rows:
        source = self.source(None)
        scope = Scope(tuple(source.columns))
        shown = [column for column in source.columns if not column.is_merged]
        # DuckDB leaves a merged key where the left table has it.
        return Rows(
            f"select {{*|{', '.join(map(str, shown))}}} from {source.sql}{self.where(scope)}", shown
        )

    def select(
        self,
        outer: Scope | None,
        kinds: list[Kind],
        is_scalar: bool = False,
        is_whole: bool = False,
    ) -> Rows:
        names: list[str] = []
        for kind in kinds:
            names.append(self.random.choice([it for it in OUTPUTS[kind] if it not in names]))
        source = self.source(outer)
        scope = Scope(tuple(source.columns), outer, tuple(names))
        tail = f" from {source.sql}{self.where(scope)}"
        is_aggregate = self.chance(0.75 if is_scalar else 0.25)
        if is_aggregate:
            items, clauses = self.groups(scope, kinds, has_keys=not is_scalar and self.chance(0.6))
            tail += clauses
        else:
            items = [self.value(scope, kind) for kind in kinds]
            if kinds[0] == "number" and self.chance(0.2 if is_whole else 0.06):
                items[0] = self.window(scope)
            if self.chance(0.02):
                tail += f" qualify {self.window(self._qualified(scope))} < 3"
        is_distinct = self.chance(0.12)

        is_one_row = is_scalar and not is_aggregate
        is_sorted = is_one_row or self.chance(0.3 if is_whole else 0.06)
        if is_sorted:
            keys = [self.random.choice([name, str(at + 1)]) for at, name in enumerate(names)]
            hidden = [str(column) for column in source.columns if column.table]
            if not is_aggregate and not is_distinct and self.chance(0.5):
                keys.insert(0, self.random.choice(hidden))
            tail += f" order by {', '.join(key + self.direction() for key in keys)}"
            if is_one_row or not is_whole or self.chance(0.5):
                count, skip = (
                    1 if is_one_row else self.random.randint(0, 3),
                    self.random.choice([0, 0, 1]),
                )
                forms = [
                    f" limit {count} offset {skip}",
                    f" offset {skip} rows fetch first {count} rows only",
                ]
                tail += self.random.choice(forms)
        listed = ", ".join(f"{item} as {name}" for item, name in zip(items, names, strict=True))
        columns = [Column(None, name, kind) for name, kind in zip(names, kinds, strict=True)]
        return Rows(f"select {'distinct ' * is_distinct}{listed}{tail}", columns, is_sorted)

    def groups(self, scope: Scope, kinds: list[Kind], has_keys: bool) -> tuple[list[str], str]:
        """A select list, and its GROUP BY and HAVING."""
        named = [column for column in scope.columns if column.table]
        keys = (
            self.random.sample(named, self.random.randint(1, min(2, len(named))))
            if has_keys
            else []
        )
        others = tuple(column for column in scope.columns if column not in keys)
        grouped = replace(scope, columns=tuple(keys), ungrouped=others)
        items = [
            self.value(grouped, kind, 1)
            if has_keys and self.chance(0.4)
            else self.aggregate(scope, kind)
            for kind in kinds
        ]
        listed = ", ".join(map(str, keys))
        if keys and not scope.outer and self.chance(0.15):
            sets = f"grouping sets (({listed}), ({keys[-1]}), ({listed}), ())"
            listed = self.random.choice([f"rollup ({listed})", f"cube ({listed})", sets])
        clauses = f" group by {listed}" if keys else ""
        if self.chance(0.3):
            total = self.aggregate(self._qualified(scope), "number")
            clauses += f" having {total} {self.random.choice('<>=')} {self.value(self._qualified(grouped), 'number', 1)}"
        return items, clauses

    def where(self, scope: Scope) -> str:
        terms = [self.condition(scope) for _ in range(self.random.choice([0, 1, 1, 2]))]
        near = scope.spellings("number")
        far = (
            scope.far_spellings("number") if self.chance(0.15) else scope.outer_spellings("number")
        )
        if near and far:
            terms += [self.link(near, far) for _ in range(self.random.choice([1, 1, 1, 2]))]
        self.random.shuffle(terms)
        return f" where {' and '.join(terms)}" if terms else ""

    def source(self, outer: Scope | None) -> Rows:
        left = self.table(outer if self.chance(0.1) else None, [])
        while self._takes_table(0.6):
            is_last = self.chance(0.15)
            left = self.comma(left) if is_last else self.join(left)
            if is_last:
                break
        return left

    def comma(self, left: Rows) -> Rows:
        right = self.table(None, left.columns)
        return Rows(f"{left.sql}, {right.sql}", left.columns + right.columns)

    def join(self, left: Rows) -> Rows:
        kind = self.random.choice(["inner", "inner", "left", "left", "right", "full"])
        is_lateral = kind in ("inner", "left") and self.chance(0.12)
        right = self.table(Scope(tuple(left.columns)) if is_lateral else None, left.columns)
        text = f"{left.sql} {kind} join {'lateral ' * is_lateral}{right.sql}"
        columns = left.columns + right.columns
        if is_lateral:
            return Rows(f"{text} on true", columns)

        names = [column.name for column in left.columns if not column.is_merged]
        shared = [it for it in right.columns if names.count(it.name) == 1]
        if shared and self.chance(0.35):
            keys = self.random.sample(shared, self.random.randint(1, min(2, len(shared))))
            merged = [key.name for key in keys]
            rest = [replace(it, is_merged=it.is_merged or it.name in merged) for it in columns]
            first = [Column(None, key.name, key.kind) for key in keys]
            kept = [column for column in rest if column.table or not column.is_merged]
            return Rows(f"{text} using ({', '.join(merged)})", first + kept)

        both = Scope(tuple(columns))
        sides = [
            [str(it) for it in side.columns if it.table and it.kind == "number"]
            for side in (left, right)
        ]
        terms = (
            [self.link(*sides) for _ in range(self.random.choice([1, 1, 2]))] if all(sides) else []
        )
        if not terms or self.chance(0.3):
            # DuckDB takes a subquery only in the condition of an inner join.
            spare = self.subqueries_left * (kind != "inner")
            self.subqueries_left -= spare
            terms.append(self.condition(both, 1))
            self.subqueries_left += spare
        return Rows(f"{text} on {' and '.join(terms)}", columns)

    def table(self, outer: Scope | None, beside: list[Column]) -> Rows:
        """A derived table if it is to read `outer`."""
        taken = {column.table for column in beside}
        alias = self.random.choice([it for it in ALIASES if it not in taken])
        if outer or self._takes_table(0.2):
            rows = self.query(outer, self.kinds())
            return Rows(f"({rows.sql}) {alias}", [replace(it, table=alias) for it in rows.columns])
        if self.common_tables and self.chance(0.5):
            common = self.common_tables[0]
            return Rows(f"w {alias}", [replace(it, table=alias) for it in common.columns])
        table = self.random.choice(self.tables)
        if table.name not in taken and self.chance(0.5):
            return Rows(table.name, table.columns(table.name))
        return Rows(f"{table.name} {alias}", table.columns(alias))

    def change(self, target: Table) -> str:
        self.begin()
        alias = self.random.choice(ALIASES)
        scope = Scope(tuple(target.columns(alias)))
        match self.random.randrange(4):
            case 0:
                return f"delete from {target.name} as {alias} where {self.condition(scope)}"
            case 1:
                return f"update {target.name} as {alias} {self.assignment(target, scope)}{self.where(scope)}"
            case 2:
                query = self.query(None, list(map(kind_of, target.types)))
                order = ", ".join(f"{at + 1} nulls first" for at in range(len(target.types)))
                return f"insert into {target.name} select * from ({query.sql}) q order by {order} limit 3"
            case _:
                return self.merge(target, alias, scope)

    def assignment(self, target: Table, scope: Scope) -> str:
        name = self.random.choice(list(target.types))
        return f"set {name} = {self.value(scope, kind_of(name))}"

    def merge(self, target: Table, alias: str, scope: Scope) -> str:
        """The source is grouped by the keys, so that no row has two matches."""
        other = self.random.choice([it for it in ALIASES if it != alias])
        query = self.select(None, ["number", "number", "number"])
        keys = [column.name for column in query.columns[: self.random.randint(1, 2)]]
        last = query.columns[2].name
        source = f"(select {', '.join(keys)}, max({last}) as {last} from ({query.sql}) q group by {', '.join(keys)})"
        theirs = Scope(tuple(Column(other, name, "number") for name in [*keys, last]))
        both = Scope(scope.columns + theirs.columns)
        own = [str(column) for column in scope.columns if column.kind == "number"]
        tests = ["=", "is not distinct from"]
        on = [
            f"({self.random.choice(own)} {self.random.choice(tests)} {other}.{key})" for key in keys
        ]

        def clause(when: str, scope: Scope, action: str) -> str:
            condition = (
                f" and {self.condition(self._qualified(scope), 1)}" if self.chance(0.6) else ""
            )
            return f" when {when}{condition} then {action}"

        def edit(scope: Scope) -> str:
            return (
                "delete"
                if self.chance(0.3)
                else f"update {self.assignment(target, self._qualified(scope))}"
            )

        values = ", ".join(
            self.value(self._qualified(theirs), kind_of(it), 1) for it in target.types
        )
        clauses = [
            clause("matched", both, edit(both)),
            clause("not matched", theirs, f"insert values ({values})"),
            clause("not matched by source", scope, edit(scope)),
        ]
        chosen = [it for it in clauses if self.chance(0.6)] or clauses[:1]
        return f"merge into {target.name} as {alias} using {source} {other} on {' and '.join(on)}{''.join(chosen)}"

    @staticmethod
    def _qualified(scope: Scope) -> Scope:
        """For a clause in which engines differ on whether a bare name is a column's or an alias."""
        twins = tuple(replace(column, is_merged=False) for column in scope.columns)
        return replace(scope, ungrouped=scope.ungrouped + twins + twins)

    def _takes_table(self, share: float) -> bool:
        takes = self.tables_left > 0 and self.chance(share)
        self.tables_left -= takes
        return takes
