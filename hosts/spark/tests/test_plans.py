"""Random plans under random settings, with the plug-in on against off."""

import random
from collections import Counter

from harness import compare, operators, settings

QUICK_CASES = 12

# Every relation has the same columns, so any step can follow any other.
COLUMNS = "k, n, s, d, w, f, day, b"
KEYS = ["k", "k", "n", "s", "d", "w", "f", "day", "b", "k % 3"]
CONDITIONS = [
    *["k < 90", "n > 0", "b", "s like '%1'", "d between -20 and 300", "w is not null", "f >= 0"],
    *["day < date '2024-09-01'", "k in (1, 2, 3, 7, 14)", "n is null or not b", "length(s) > 3"],
    "n > (select avg(n) from small)",
]
VALUES = {
    "k": ["k % 7", "int(n % 100)", "length(s)", "dayofweek(day)", "coalesce(k, 0)"],
    "n": ["n - k", "abs(n) % 50", "if(b, n, null)", "bigint(d)", "try_add(n, 1)"],
    "s": ["upper(s)", "substr(s, 2, 14)", "concat(left(s, 20), k)", "string(d)", "nullif(s, '1')"],
    "d": ["-d", "try_cast(d / 3 as decimal(9, 3))", "try_cast(f as decimal(9, 3))"],
    "w": ["abs(w)", "cast(d * d as decimal(38, 4))"],
    "f": ["-f", "double(k) / 2", "greatest(f, 0d)"],
    "day": ["day + 1", "last_day(day)", "trunc(day, 'month')"],
    "b": ["not b", "k > n", "s <=> '1'"],
}
# The means and sums are cast back, and those of floats are of quarters, which add up exactly.
MEASURES = {
    "k": ["int(count(*))", "int(count(distinct k))", "min(k)", "int(count(s) filter (where b))"],
    "n": ["sum(n) % 1000", "count(distinct n)", "max(n)"],
    "s": ["min(s)", "max(s)"],
    "d": ["try_cast(sum(d) as decimal(9, 3))", "cast(avg(d) as decimal(9, 3))", "max(d)"],
    "w": ["cast(avg(w) as decimal(38, 4))", "sum(w) % 1000003", "min(w)"],
    "f": ["sum(f)", "max(f)", "sum(distinct f)"],
    "day": ["min(day)", "max(day)"],
    "b": ["bool_or(b)", "every(b)"],
}
HINTS = ["", "merge(y)", "shuffle_hash(x)", "shuffle_hash(y)", "broadcast(x)", "broadcast(y)"]
SETTINGS = {
    "spark.sql.ansi.enabled": ["true", "false"],
    "spark.sql.adaptive.enabled": ["true", "true", "false"],
    "spark.sql.adaptive.coalescePartitions.enabled": ["true", "false"],
    "spark.sql.autoBroadcastJoinThreshold": ["-1", "20k", "10m"],
    "spark.sql.shuffle.partitions": ["1", "2", "5"],
}


class Plans:
    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.pick = self.chance.choice

    def relation(self, depth):
        if depth == 0:
            return f"select {COLUMNS} from {self.pick(['big', 'small', 'small', 'tiny'])}"
        steps = [self.filter, self.project, self.aggregate, self.join, self.join, self.window]
        steps += [self.combine, self.top, self.explode, self.subquery, self.in_spark]
        return self.pick(steps)(
            *(f"({self.relation(depth - it)})" for it in (1, self.chance.randint(1, depth)))
        )

    def filter(self, rows, _):
        terms = self.chance.sample(CONDITIONS, 2)
        return f"select * from {rows} where ({terms[0]}) {self.pick(['and', 'or'])} ({terms[1]})"

    def project(self, rows, _):
        columns = (
            f"{self.pick([name, self.pick(each)])} as {name}" for name, each in VALUES.items()
        )
        return f"select {', '.join(columns)} from {rows}"

    def in_spark(self, rows, _):
        """A step that Photic leaves to Spark."""
        return f"select * from {rows} where coalesce(cos(k), 1) > -0.9"

    def aggregate(self, rows, _):
        keys = self.chance.sample(list(MEASURES), self.chance.randint(0, 3))
        columns = (
            it if it in keys else f"{self.pick(each)} as {it}" for it, each in MEASURES.items()
        )
        form = self.pick(["{}", "{}", "rollup({})", "cube({})"]).format(", ".join(keys))
        return f"select {', '.join(columns)} from {rows}" + (f" group by {form}" if keys else "")

    def join(self, left, right):
        kind = self.pick(["inner", "left", "right", "full", "semi", "anti"])
        keys = [
            "k",
            *self.chance.sample(["s", "d", "day", "b", "f", "w"], self.chance.randint(0, 1)),
        ]
        terms = [f"x.{it} {self.pick(['=', '=', '<=>'])} y.{it}" for it in keys]
        terms += self.chance.sample(
            ["x.n < y.n", "x.b or y.b", "x.s <> y.s"], self.chance.randint(0, 1)
        )
        sides = "x" if kind in ("semi", "anti") else "xy"
        columns = ", ".join(f"{self.pick(sides)}.{name}" for name in VALUES)
        # Few of the right's rows share a key, which keeps results small.
        right = f"(select * from {right} order by hash({COLUMNS}), {COLUMNS} limit 60)"
        on = " and ".join(f"({it})" for it in terms)
        hint = f"/*+ {it} */" if (it := self.pick(HINTS)) else ""
        return f"select {hint} {columns} from {left} x {kind} join {right} y on {on}"

    def subquery(self, rows, other):
        forms = ["k in (select k from {})", "n not in (select n from {} where n > 0)"]
        forms += ["b or exists (select 1 from {} y where y.k = x.k and y.n > x.n)"]
        return f"select * from {rows} x where {self.pick(forms).format(other)}"

    def window(self, rows, _):
        over = f"over (partition by {self.pick(KEYS)} order by {self.order(self.pick(KEYS))})"
        rank = f"{self.pick(['rank()', 'dense_rank()'])} {over}"
        columns = f"{rank} k, sum(n) {over} % 999 n, max(s) {over} s, d, w, f, day, b"
        return f"select * from (select {columns} from {rows})" + self.pick(["", " where k <= 3"])

    def combine(self, left, right):
        return f"{left} {self.pick(['union all', 'union', 'intersect', 'except'])} {right}"

    def top(self, rows, _):
        return (
            f"select * from {rows} order by {self.total_order()} limit {self.pick([1, 50, 5000])}"
        )

    def explode(self, rows, _):
        items = f"{self.pick(['', 'outer'])} explode(if(b, array(k, 1), null)) as item"
        return f"select item k, n, s, d, w, f, day, b from {rows} lateral view {items}"

    def order(self, key):
        return f"{key} {self.pick(['asc', 'desc'])} nulls {self.pick(['first', 'last'])}"

    def total_order(self):
        return ", ".join(map(self.order, self.chance.sample(list(VALUES), len(VALUES))))


def test_random_plans(spark, request):
    count, first = (
        request.config.getoption("cases") or QUICK_CASES,
        request.config.getoption("seed"),
    )
    ran, faults = Counter(), []
    for seed in range(first, first + count):
        plans = Plans(seed)
        query, is_ordered = plans.relation(plans.pick([2, 3])), plans.chance.random() < 0.3
        if is_ordered:
            query = f"select * from ({query}) order by {plans.total_order()}"
        values = {key: plans.pick(each) for key, each in SETTINGS.items()}
        with settings(spark, values):
            try:
                frame, rows = compare(spark, query, is_ordered=is_ordered)
            except AssertionError as fault:
                faults.append(seed)
                print(f"seed {seed}, with {values}: {str(fault)[:3000]}", flush=True)
                continue
        ran.update([rows] if isinstance(rows, str) else set(operators(frame)))
    print(dict(ran))
    assert not faults
    assert ran["PhoticScan parquet"] > count / 2
