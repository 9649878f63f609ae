"""Random expressions over edge values: operators and casts, and known calls with other constants."""

import random
import re
from bisect import bisect
from collections.abc import Iterator

from cases import Case

ZONES = ["UTC", "America/Los_Angeles", "Asia/Kolkata"]

INTEGERS = [
    "0",
    "1",
    "-1",
    "2",
    "3",
    "7",
    "-3",
    "12",
    "40",
    "64",
    "100",
    "127Y",
    "-128Y",
    "300S",
    "5L",
]
HUGE = ["2147483647", "-2147483648", "9223372036854775807", "-9223372036854775808"]
FRACTIONS = [
    *["0.0", "0.5", "-1.5", "2.50", "0.001", "99.995", "12345678901234567890.123456789"],
    *["0e0", "-0e0", "1e0", "2.5e0", "-7.25e0", "1e-7", "1e10", "1e300", "0.1F", "3.5F"],
    *["double('nan')", "double('inf')", "double('-inf')", "cast(1 as decimal(38, 18))"],
]
TEXTS = [
    *["''", "' '", "'a'", "'abc'", "'A b_c'", "'é日本😀'", "','", "'a,b,,c'", "'%'", "'.'", "'ß'"],
    *[
        "'0'",
        "'1'",
        "'-2'",
        "' 12 '",
        "'1.5'",
        "'1e2'",
        "'true'",
        "'NaN'",
        "'null'",
        "'{}'",
        "'[1]'",
    ],
    *["'2024-02-29'", "'2024-3-1'", "'2024-03-10 02:30:00'", "'2024-11-03T01:30:00.5Z'", "'2024'"],
]
TIMES = [
    *["date '2024-02-29'", "date '1969-12-31'", "date '2023-01-01'", "date '9999-12-31'"],
    *["timestamp '2024-03-10 01:59:59.999999'", "timestamp '2024-11-03 01:30:00'"],
    *["timestamp '1969-12-31 23:59:59.5'", "timestamp_ntz '2024-03-10 02:30:00'"],
]
INTERVALS = ["interval 1 day", "interval -90 minutes", "interval 1.5 seconds", "interval 13 months"]
OTHERS = ["true", "false", "x'00ff'", "x'6162'", "array(1, null, 3)", "array('b', 'a')", "array()"]
NULLS = ["null", "int(null)", "string(null)"]
ANY = INTEGERS + HUGE + FRACTIONS + TEXTS + TIMES + INTERVALS + OTHERS + NULLS

OPERATORS = ["+", "-", "*", "/", "%", "div", "||", "=", "<", ">=", "<=>", "&", "<<", ">>>"]
CHOICES = ["coalesce({}, {})", "greatest({}, {})", "nullif({}, {})", "array({}, {})", "{} in ({})"]
TYPES = [
    *["boolean", "tinyint", "int", "bigint", "float", "double", "decimal(5, 2)", "decimal(38, 10)"],
    *["string", "binary", "date", "timestamp", "timestamp_ntz", "array<string>"],
]

CONSTANT = re.compile(
    r"(?P<time>\b(?:date|timestamp\w*) ?'[^']*')|(?P<interval>\binterval\b[^,)]*)"
    r"|(?P<text>\b[rx]'[^']*'|'(?:[^'\\]|\\.)*'|\"[^\"]*\")"
    r"|(?P<fraction>-?\b\d+\.\d+\w*)|(?P<integer>-?\b\d+[YSL]?\b)",
    re.IGNORECASE,
)
ALIKE = {
    "time": TIMES,
    "interval": INTERVALS,
    "text": TEXTS,
    "fraction": FRACTIONS,
    "integer": INTEGERS,
}

# A huge count would have these fill memory.
SIZED = re.compile(
    "repeat|space|pad|sequence|insert|randstr|format|printf|round|ceil|floor", re.IGNORECASE
)


# With so many places on the ring, a call's share of the cases is within about an eighth of even.
PLACES = 64


class Calls:
    """Draws by consistent hashing: a new call takes its share, and other seeds keep their cases."""

    def __init__(self, calls: list[str]) -> None:
        chances = {call: random.Random(call) for call in calls}
        self.ring = sorted(
            (it.random(), call) for call, it in chances.items() for _ in range(PLACES)
        )

    def draw(self, chance: random.Random) -> str:
        return self.ring[bisect(self.ring, (chance.random(), "")) % len(self.ring)][1]


def cases(calls: list[str], count: int, seed: int) -> Iterator[Case]:
    known = Calls(calls)
    for number in range(seed, seed + count):
        chance = random.Random(number)
        sql = made_up(chance, 2) if number % 3 == 0 else varied(chance, known.draw(chance))
        yield Case(sql, is_ansi=chance.random() < 0.6, zone=chance.choice(ZONES))


def made_up(chance: random.Random, depth: int) -> str:
    def operand() -> str:
        is_leaf = depth == 1 or chance.random() < 0.8
        return chance.choice(ANY) if is_leaf else f"({made_up(chance, depth - 1)})"

    forms = [
        f"{{}} {chance.choice(OPERATORS)} {{}}",
        f"{chance.choice(['cast', 'cast', 'try_cast'])}({{}} as {chance.choice(TYPES)})",
        chance.choice(CHOICES),
    ]
    return chance.choices(forms, weights=[3, 2, 1])[0].format(operand(), operand())


def varied(chance: random.Random, call: str) -> str:
    """`call`, with one or two of its constants changed. Most keep their kind."""
    for _ in range(chance.choice([1, 1, 2])):
        if constants := list(CONSTANT.finditer(call)):
            old = chance.choice(constants)
            values = ALIKE[old.lastgroup or "text"] if chance.random() < 0.7 else ANY
            if SIZED.search(call):
                values = [it for it in values if it in INTEGERS + TEXTS + NULLS] or NULLS
            call = call[: old.start()] + chance.choice(values) + call[old.end() :]
    return call
